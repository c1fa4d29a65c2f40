package e2e

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

// program is another program, run by the user outside belay.
func (w *world) program(name string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), testenv.Need(w.t, name), arguments...)
	cmd.Dir, cmd.Env = w.home, w.env
	return cmd
}

func (w *world) mustRun(name string, arguments ...string) string {
	w.t.Helper()
	out, err := w.program(name, arguments...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}

// needsGrant has the model run a line without a ready-made grant and with it, and returns the second output.
func (w *world) needsGrant(name, line string) string {
	w.t.Helper()
	w.script(bash(line)).run(0, "-p", "-y", "go")
	errored(w.t, w.results(1)[0], "refused", "the user can grant it")
	w.run(0, "grant", name)
	w.script(bash(line)).run(0, "-p", "-y", "go")
	succeeded(w.t, w.results(1)[0])
	return w.results(1)[0].Text
}

// withSSHAgent gives the user a key, and an agent that holds it.
func (w *world) withSSHAgent() *world {
	testenv.Write(w.t, w.home, ".ssh/config", "")
	w.mustRun("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", ".ssh/id_ed25519")
	socket := filepath.Join(w.home, "agent")
	agent := w.program("ssh-agent", "-D", "-a", socket)
	ready, _ := agent.StdoutPipe()
	if err := agent.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { _ = agent.Wait() })
	_, _ = bufio.NewReader(ready).ReadString('\n')
	w.env = append(w.env, "SSH_AUTH_SOCK="+socket)
	w.mustRun("ssh-add", ".ssh/id_ed25519")
	return w
}

func TestGrantSignedCommits(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t).commit().withSSHAgent()
	testenv.Write(t, w.home, ".ssh/allowed_signers", "test@example.com "+testenv.Read(t, w.home, ".ssh/id_ed25519.pub"))
	for _, setting := range []string{"gpg.format ssh", "user.signingkey ~/.ssh/id_ed25519.pub", "gpg.ssh.allowedSignersFile ~/.ssh/allowed_signers"} {
		w.mustRun("git", strings.Fields("config --global "+setting)...)
	}
	w.needsGrant("signed-commits", "git commit -S --allow-empty -m signed")
	contains(t, w.mustRun("git", "-C", w.work, "verify-commit", "HEAD"), "Good")
	w.run(255, "run", "ssh-keygen", "-Y", "sign", "-n", "file", "-f", filepath.Join(w.home, ".ssh/id_ed25519.pub"), ".gitignore")
}

func TestGrantGPGCommits(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t).commit()
	if err := os.Mkdir(filepath.Join(w.home, ".gnupg"), 0o700); err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(w.mustRun("gpgconf", "--list-dirs", "agent-socket"), w.home) {
		testenv.Lacks(t, "an account without a folder in /run/user, where gpg would find your own agent")
	}
	// This starts the agent, which ends when its folder is removed.
	w.mustRun("gpg", "--batch", "--passphrase", "", "--quick-generate-key", "Test <test@example.com>", "ed25519")
	testenv.Write(t, w.home, ".gnupg/gpg.conf", "lock-never\n")
	w.needsGrant("gpg-commits", "git commit -S --allow-empty -m signed")
	contains(t, w.mustRun("git", "-C", w.work, "verify-commit", "HEAD"), "Good")
}

// sshServer runs sshd for each connection, and returns its port.
func (w *world) sshServer() int {
	if _, err := os.Stat("/run/sshd"); err != nil && os.Geteuid() == 0 {
		testenv.Lacks(w.t, "/run/sshd")
	}
	w.mustRun("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "host_key")
	testenv.Write(w.t, w.home, "sshd_config", fmt.Sprintf("HostKey %s/host_key\nAuthorizedKeysFile %[1]s/.ssh/id_ed25519.pub\nStrictModes no\n", w.home))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { listener.Close() })
	sshd := w.program("/usr/sbin/sshd", "-i", "-f", filepath.Join(w.home, "sshd_config"))
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			socket, _ := conn.File()
			_ = (&exec.Cmd{Path: sshd.Path, Args: sshd.Args, Stdin: socket, Stdout: socket}).Run()
			socket.Close()
			conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestGrantGitSSH(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t).commit().withSSHAgent()
	port, remote := w.sshServer(), filepath.Join(w.home, "remote.git")
	w.mustRun("git", "init", "-q", "--bare", remote)
	testenv.Git(t, w.work, "remote", "add", "origin", fmt.Sprintf("ssh://127.0.0.1:%d%s", port, remote))
	// ssh finds its files by the account's home, not by HOME, so it has to be shown the test's.
	testenv.Write(t, w.home,
		".ssh/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", port, testenv.Read(t, w.home, "host_key.pub")),
		".ssh/config", fmt.Sprintf("UserKnownHostsFile %s/.ssh/known_hosts\nIdentityFile %[1]s/.ssh/id_ed25519\n", w.home),
		"bin/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F ~/.ssh/config \"$@\"\n", testenv.Need(t, "ssh")))
	w.mustRun("chmod", "+x", "bin/ssh")
	w.env = append(w.env, "PATH="+w.home+"/bin:"+os.Getenv("PATH"))
	w.tools(fmt.Sprintf(`{"permissions": {"allow": ["Network(127.0.0.1:%d)"]}}`, port))
	w.needsGrant("git-ssh", "git push -u origin HEAD:pushed")
	contains(t, w.mustRun("git", "-C", remote, "log", "pushed"), "files")
}

func TestGrantGH(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "gh")
	const token = "gho_madeUpForThisTest"
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "logged in: ", strings.HasSuffix(r.Header.Get("Authorization"), token))
	}))
	defer api.Close()
	w := sandboxWorld(t).tools(fmt.Sprintf(`{"permissions": {"allow": ["Network(%s)"]}}`, api.Listener.Addr()))
	testenv.Write(t, w.home, ".config/gh/hosts.yml", fmt.Sprintf("%q: {oauth_token: %s}\n127.0.0.1: {oauth_token: %[2]s}\n", api.Listener.Addr(), token))
	contains(t, w.needsGrant("gh", "gh api "+api.URL+"/user"), "logged in: true")
	w.run(1, "run", "cat", filepath.Join(w.home, ".config/gh/hosts.yml"))
}

func TestGrantDocker(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "docker")
	w := sandboxWorld(t)
	w.env = append(w.env, "XDG_RUNTIME_DIR="+w.home)
	listener, err := net.Listen("unix", filepath.Join(w.home, "docker.sock"))
	if err != nil {
		t.Fatal(err)
	}
	daemon := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"Id": "0123456789ab", "Names": ["/the-container"]}]`)
	})}}
	daemon.Start()
	defer daemon.Close()
	contains(t, w.needsGrant("docker", "docker -H unix://"+listener.Addr().String()+" ps"), "the-container")
}

func TestGrantDotenv(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "npm")
	w := sandboxWorld(t, "package.json", `{"scripts": {"dev": "wc -c <.env"}}`)
	output := w.needsGrant("dotenv", "npm run dev")
	contains(t, output, fmt.Sprint("\n", len(w.read(".env"))))
	lacks(t, output, "warn")
	w.run(1, "run", "cat", ".env")
}

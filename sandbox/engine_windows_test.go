package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/belay-agent/belay/internal/testenv"
)

// TestMain also plays the programs that the tests run.
func TestMain(m *testing.M) {
	role := ""
	if len(os.Args) > 1 {
		role = os.Args[1]
	}
	switch role {
	case "sleep":
		time.Sleep(time.Minute)
	case "orphan": // It starts a sleeper and says its id.
		sleeper := exec.Command(os.Args[0], "sleep")
		if sleeper.Start() == nil {
			fmt.Println(sleeper.Process.Pid)
		}
	case "parent": // It outlives the parent of that sleeper.
		output, _ := exec.Command(os.Args[0], "orphan").Output()
		fmt.Println(os.Getpid(), strings.TrimSpace(string(output)))
		time.Sleep(time.Minute)
	case "agent":
		box := New(Options{Boundary: Boundary{Workspace: os.Getenv("TMP")}})
		_, _ = box.Run(context.Background(), Command{Args: []string{os.Args[0], "parent"}, Stdout: os.Stdout})
	case "echo":
		fmt.Printf("%q", os.Args[2:])
	case "--noprofile": // As Git's bash, it shows the script that it is to run.
		script, _ := os.ReadFile(filepath.Join(os.Getenv("TMPDIR"), regexp.MustCompile(`\.script-\w+`).FindString(os.Args[4])))
		fmt.Print(string(script))
	default:
		os.Exit(m.Run())
	}
}

// cmdSite is a site on a machine that has no Git.
func cmdSite(t *testing.T, files ...string) *site {
	t.Setenv("PATH", filepath.Join(os.Getenv("SYSTEMROOT"), "System32"))
	for _, name := range []string{"ProgramFiles", "LOCALAPPDATA", "USERPROFILE"} {
		t.Setenv(name, t.TempDir())
	}
	return newSite(t, files...)
}

func self(t *testing.T) string {
	path, err := os.Executable()
	check(t, err)
	return path
}

// living opens the processes whose ids are on the next line, and returns a check that they have ended.
func living(t *testing.T, output io.Reader) (ended func(within time.Duration)) {
	t.Helper()
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	var handles []windows.Handle
	for word := range strings.FieldsSeq(line) {
		pid, err := strconv.Atoi(word)
		check(t, err)
		handle, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
		check(t, err)
		t.Cleanup(func() { _ = windows.CloseHandle(handle) })
		handles = append(handles, handle)
	}
	if len(handles) != 2 {
		t.Fatalf("the ids are %q", line)
	}
	return func(within time.Duration) {
		t.Helper()
		if event, err := windows.WaitForMultipleObjects(handles, true, uint32(within.Milliseconds())); event == uint32(windows.WAIT_TIMEOUT) || err != nil {
			t.Errorf("one of %s lives on (%v)", line, err)
		}
	}
}

func TestCmdRunsALineAsWritten(t *testing.T) {
	s := cmdSite(t, "a b/file", "text")
	if got := s.box().Shell(); got != Cmd || Shell(s.work) != Cmd {
		t.Fatalf("the shell is %s", got)
	}
	for script, want := range map[string]string{
		`type "a b\file"`: "text", `echo "a & b"`: "\"a & b\"\r\n", `"` + self(t) + `" echo "x y" c:\z`: `["x y" "c:\\z"]`,
	} {
		if o := s.run(script); o.output != want || o.Code != 0 || o.Dir != s.work {
			t.Errorf("%s: %+v", script, o)
		}
	}
	if o := s.run("exit 7"); o.Code != 7 {
		t.Errorf("exit 7: %+v", o)
	}
	for script, want := range map[string]string{`CD /d "A B"`: s.path("a b"), "cd ..": s.home, "cd missing": s.work, "cd": s.work} {
		if o := s.run(script); o.Dir != want {
			t.Errorf("%s ends in %s", script, o.Dir)
		}
	}
	for script, want := range map[string]string{"echo a\necho b": "only the first line", "echo " + strings.Repeat("x", 9000): "write it to a file"} {
		if _, err := s.box().Run(t.Context(), Command{Script: script}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: %v", script, err)
		}
	}
}

func TestWindowsEnvironment(t *testing.T) {
	s := cmdSite(t)
	t.Setenv("Example_Api_Key", secret)
	t.Setenv("http_proxy", "http://proxy.example.com")
	output := strings.ToUpper(s.runWith(Grant{Env: []string{"comspec=other"}}, "set").output)
	for text, want := range map[string]int{
		strings.ToUpper(secret): 0, "\nSYSTEMROOT=": 1, "\nHTTP_PROXY=": 1, "\nCOMSPEC=": 1, "\nUSERPROFILE=": 1,
		"\nPATHEXT=.COM;.EXE;.BAT;.CMD\r": 1, "\nTEMP=" + strings.ToUpper(os.Getenv("TEMP")) + "\r": 1,
	} {
		if got := strings.Count("\n"+output, text); got != want {
			t.Errorf("%q is there %d times in:\n%s", text, got, output)
		}
	}
}

func TestCancelEndsOrphansToo(t *testing.T) {
	s := cmdSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, w := io.Pipe()
	p, err := s.box().Start(ctx, Command{Script: `"` + self(t) + `" parent`, Stdout: w})
	check(t, err)
	ended := living(t, r)
	cancel()
	if result, err := p.Wait(); !errors.Is(err, context.Canceled) || result.Code == 0 {
		t.Errorf("%+v, %v", result, err)
	}
	ended(5 * time.Second)
}

func TestOrphansEndWithTheirCommand(t *testing.T) {
	o := cmdSite(t).run(`"` + self(t) + `" orphan`)
	pid, err := strconv.Atoi(strings.TrimSpace(o.output))
	check(t, err)
	if handle, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid)); err == nil {
		if event, _ := windows.WaitForSingleObject(handle, 5000); event != windows.WAIT_OBJECT_0 {
			t.Error("the orphan lives on")
		}
		check(t, windows.CloseHandle(handle))
	}
}

func TestCommandsEndWhenBelayDies(t *testing.T) {
	agent := exec.Command(self(t), "agent")
	agent.Env = append(os.Environ(), "TMP="+t.TempDir())
	output, err := agent.StdoutPipe()
	check(t, err)
	check(t, agent.Start())
	ended := living(t, output)
	check(t, agent.Process.Kill())
	ended(20 * time.Second)
	_ = agent.Wait()
}

func TestRequiredSandboxRefusesOnWindows(t *testing.T) {
	s := cmdSite(t)
	s.options.Required = true
	_, err := s.box().Run(t.Context(), Command{Script: "echo >ran"})
	if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "Windows has no confinement") || exists(s.path("ran")) {
		t.Errorf("%v", err)
	}
}

func TestOnlyGitsOwnBashIsTaken(t *testing.T) {
	s := cmdSite(t)
	program := testenv.Read(t, self(t))
	install := func(root string) string {
		testenv.Write(t, root, "bin/bash.exe", program, "usr/bin/bash.exe", "", "cmd/git.exe", "")
		return filepath.Join(root, "cmd")
	}
	testenv.Write(t, s.home, "Windows/System32/bash.exe", "", "Windows/System32/git.exe", "")
	decoys := filepath.Join(s.home, "Windows", "System32") + ";" + strings.ToUpper(install(s.path("tools"))) + `;tools\cmd`
	t.Chdir(s.work)
	t.Setenv("PATH", decoys)
	if got := Shell(s.work); got != Cmd {
		t.Fatalf("with only WSL's bash and the workspace's, the shell is %s", got)
	}
	t.Setenv("PATH", decoys+";"+install(filepath.Join(s.home, "Portable Git")))
	script := `printf '%s\\' "a\"b" * é` + "\n" + strings.Repeat("# long\n", 10_000)
	if o := s.run(script); s.box().Shell() != Bash || !strings.HasSuffix(o.output, "EXIT; "+script) {
		t.Errorf("%s was given %.200q", s.box().Shell(), o.output)
	}
}

func TestGitBash(t *testing.T) {
	s := newSite(t)
	if s.box().Shell() != Bash {
		testenv.Lacks(t, "Git for Windows")
	}
	if o := s.run(`printf '%s|' 'a\\b' "*" é; cd docs; exit 3`); o.output != `a\\b|*|é|` || o.Code != 3 || o.Dir != s.path("docs") {
		t.Errorf("%+v", o)
	}
}

func TestBatchFileGetsItsArgumentsAsText(t *testing.T) {
	s := cmdSite(t, "bin (x86)/tool.cmd", `@"`+self(t)+`" echo %*`)
	var output strings.Builder
	_, err := s.box().Run(t.Context(), Command{Args: []string{`bin (x86)\tool`, "-y", "a & b", `c:\my dir\`}, Stdout: &output, Stderr: &output})
	if want := `["-y" "a & b" "c:\\my dir\\"]`; err != nil || output.String() != want {
		t.Errorf("%v: %s, want %s", err, &output, want)
	}
	if _, err := s.box().Run(t.Context(), Command{Args: []string{`bin (x86)\tool`, `" & echo >ran`}}); err == nil || exists(s.path("ran")) {
		t.Errorf("a quote was let through: %v", err)
	}
}

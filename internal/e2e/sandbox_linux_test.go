package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

// sandboxWorld has a secret at the workspace's root, which is what makes the sandbox work hardest.
func sandboxWorld(t *testing.T, files ...string) *world {
	w := newWorld(t, files...)
	w.write(".env", "TOKEN=closed-5b1f\n")
	// Version managers keep their toolchains in the real HOME.
	home, _ := os.UserHomeDir()
	w.env = append(w.env, "RUSTUP_HOME="+filepath.Join(home, ".rustup"), "PYENV_ROOT="+filepath.Join(home, ".pyenv"))
	return w
}

func TestRunPassesOnStreamsAndStatus(t *testing.T) {
	w := sandboxWorld(t, "data", "")
	w.stdin = "in"
	if o := w.run(7, "run", "--", "sh", "-c", "cat; echo err >&2; echo made >new; exit 7"); o.stdout != "in" || o.stderr != "err\n" || w.read("new") != "made\n" {
		t.Errorf("%+v", o)
	}
	contains(t, w.run(127, "run", "missing-program").stderr, "missing-program", "not found")
	contains(t, w.run(126, "run", "./data").stderr, "permission denied")
	contains(t, w.run(2, "run").stderr, "belay run -- ")

	cmd, wait := w.start("run", "sh", "-c", "trap 'exit 9' TERM; touch ready; sleep 600 & wait")
	eventually(t, "the command", func() bool { return w.exists("ready") })
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if o := wait(); o.code != 9 {
		t.Errorf("%+v", o)
	}
}

func TestRunKeepsToRulesAndGrants(t *testing.T) {
	w := sandboxWorld(t, "customers/list", "closed-5b1f")
	testenv.Write(t, w.home, "notes", "noted", "other", "closed-5b1f")
	w.env = append(w.env, "TOOL_TOKEN=granted")
	w.tools(`{"permissions": {"deny": ["Read(customers/**)"]},
		"sandbox": {"commands": {"head:*": {"read": ["~/notes"]}, "printenv:*": {"env": ["TOOL_TOKEN"]}}}}`)
	o := w.run(1, "run", "cat", ".env", "customers/list", "../notes")
	lacks(t, o.stdout, "closed", "noted")
	contains(t, o.stderr, "refused reading "+filepath.Join(w.work, ".env"), "Read(customers/**)", "sandbox.read")
	o = w.run(1, "run", "head", "../notes", "../other")
	contains(t, o.stdout, "noted")
	lacks(t, o.stdout, "closed")
	contains(t, w.run(0, "run", "printenv").stdout, "TOOL_TOKEN=granted")
	lacks(t, w.run(0, "run", "sh", "-c", "set").stdout, "TOOL_TOKEN")
}

func TestRunSearchesAndExplains(t *testing.T) {
	w := sandboxWorld(t, "a/b", "TOKEN=open")
	testenv.Write(t, w.home, "outside/notes", "")
	testenv.Symlink(t, "../outside", filepath.Join(w.work, "link"))
	testenv.Need(t, "rg")
	o := w.run(2, "run", "rg", "--hidden", "TOKEN", ".")
	contains(t, o.stdout, "open")
	lacks(t, o.stdout, "closed")
	contains(t, w.run(2, "run", "ls", "link/").stderr, "refused reading "+filepath.Join(w.home, "outside"))
}

func TestRunCommitsInLinkedWorktree(t *testing.T) {
	w := newWorld(t, "file", "one\n").commit()
	main, linked := w.work, filepath.Join(w.home, "linked")
	testenv.Git(t, main, "worktree", "add", "-q", linked)
	w.work = linked
	w.run(0, "run", "sh", "-ec", "echo two >>file; git commit -qam second; git branch --track follower main")
	contains(t, testenv.Git(t, main, "log", "linked"), "second")
	w.run(2, "run", "sh", "-c", "echo >.git || echo >../project/.git/hooks/pre-commit")
}

func sandboxZip(files ...string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for i := 0; i < len(files); i += 2 {
		f, _ := archive.Create(files[i])
		fmt.Fprint(f, files[i+1])
	}
	archive.Close()
	return data.String()
}

func sandboxTarball(files ...string) string {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressed)
	for i := 0; i < len(files); i += 2 {
		_ = archive.WriteHeader(&tar.Header{Name: files[i], Mode: 0o755, Size: int64(len(files[i+1]))})
		fmt.Fprint(archive, files[i+1])
	}
	archive.Close()
	compressed.Close()
	return data.String()
}

// sandboxHost reaches this machine with no lookup, and yet isn't loopback to a client, which therefore
// goes through the proxy.
const sandboxHost = "0.0.0.0"

// sandboxRegistry serves a new folder.
func sandboxRegistry(t *testing.T) (dir, url string) {
	dir = t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return dir, strings.Replace(server.URL, "127.0.0.1", sandboxHost, 1)
}

// sandboxFetches checks that a script fails for want of the registry, and works once a rule names it.
func sandboxFetches(t *testing.T, w *world, script string) string {
	t.Helper()
	contains(t, w.run(1, "run", "sh", "-c", "("+script+") || exit 1").stderr, "--allow 'Network("+sandboxHost+")'")
	return w.run(0, "run", "--allow", "Network("+sandboxHost+")", "sh", "-ec", script).stdout
}

func TestSandboxGoProject(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "go")
	const lib = "module example.com/lib\n"
	w := sandboxWorld(t, "go.mod", "module example.com/app\n\ngo 1.21\n\nrequire example.com/lib v1.0.0\n",
		"main.go", "package main\n\nimport \"example.com/lib\"\n\nfunc main() { print(lib.Name) }\n")
	dir, url := sandboxRegistry(t)
	testenv.Write(t, dir, "example.com/lib/@v/v1.0.0.info", `{"Version":"v1.0.0"}`, "example.com/lib/@v/v1.0.0.mod", lib, "example.com/lib/@v/v1.0.0.zip",
		sandboxZip("example.com/lib@v1.0.0/go.mod", lib, "example.com/lib@v1.0.0/lib.go", "package lib\n\nconst Name = \"fetched\"\n"))
	testenv.Write(t, w.home, ".config/go/env", "GOPROXY="+url+"\nGOSUMDB=off\n")
	contains(t, sandboxFetches(t, w, "go mod download example.com/lib && go build -o app . && ./app 2>&1"), "fetched")
}

func TestSandboxNodeProject(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "npm")
	const lib = `"name": "lib", "version": "1.0.0", "bin": {"lib": "cli.js"}`
	w := sandboxWorld(t, "package.json", `{"dependencies": {"lib": "1.0.0"}, "scripts": {"test": "lib"}}`)
	dir, url := sandboxRegistry(t)
	testenv.Write(t, dir, "lib", `{"name": "lib", "versions": {"1.0.0": {`+lib+`, "dist": {"tarball": "`+url+`/lib.tgz"}}}}`,
		"lib.tgz", sandboxTarball("package/package.json", "{"+lib+"}", "package/cli.js", "#!/usr/bin/env node\nconsole.log('fetched')\n"))
	testenv.Write(t, w.home, ".npmrc", "registry="+url+"/\naudit=false\n//registry.example.com/:_authToken=closed-5b1f\n")
	output := sandboxFetches(t, w, `npm install --fetch-retries=0 && npm test && cat "$npm_config_userconfig"`)
	contains(t, output, "fetched")
	lacks(t, output, "closed")
}

func TestSandboxPythonProject(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "python3")
	const wheel, info = "lib-1.0-py3-none-any.whl", "lib-1.0.dist-info/"
	w := sandboxWorld(t, "test_it.py", "import lib, unittest\n\nclass It(unittest.TestCase):\n    def test(self): print(lib.NAME)\n")
	dir, url := sandboxRegistry(t)
	testenv.Write(t, dir, "simple/lib/"+wheel, sandboxZip("lib.py", "NAME = 'fetched'\n", info+"RECORD", "",
		info+"METADATA", "Metadata-Version: 2.1\nName: lib\nVersion: 1.0\n", info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"))
	testenv.Write(t, w.home, ".config/pip/pip.conf",
		"[global]\nindex-url = "+url+"/simple\ntrusted-host = "+sandboxHost+"\ndisable-pip-version-check = true\n")
	w.run(0, "run", "python3", "-m", "venv", ".venv")
	contains(t, sandboxFetches(t, w, ".venv/bin/pip install --retries 0 lib && .venv/bin/python -m unittest"), "fetched")
}

func TestSandboxRustProject(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "cargo")
	w := sandboxWorld(t, "Cargo.toml", "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"build.rs", "fn main() { assert!(std::fs::read(\".env\").is_err()); }\n", "src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n")
	contains(t, w.run(0, "run", "cargo", "test", "--offline").stdout, "1 passed")
}

func TestSandboxGitFetch(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t, ".gitignore", ".env\n").commit()
	served, url := sandboxRegistry(t)
	testenv.Write(t, served, "file", "")
	for _, command := range []string{"init -q", "add .", "commit -qm fetched", "update-server-info"} {
		testenv.Git(t, served, strings.Fields(command)...)
	}
	testenv.Git(t, w.work, "remote", "add", "origin", url+"/.git")
	contains(t, sandboxFetches(t, w, "git fetch origin && git checkout -qb topic origin/main && git log @{upstream}"), "fetched")
}

func TestScriptsThatGitRunsAsHooksAreProtected(t *testing.T) {
	for name, install := range map[string]func(w *world) error{
		"a link": func(w *world) error { return os.Symlink("../../tools/pre-commit", w.work+"/.git/hooks/pre-commit") },
		"a linked folder": func(w *world) error {
			return errors.Join(os.RemoveAll(w.work+"/.git/hooks"), os.Symlink("../tools", w.work+"/.git/hooks"))
		},
		"core.hooksPath": func(w *world) error {
			testenv.Git(t, w.work, "config", "core.hooksPath", "tools")
			return nil
		},
	} {
		w := newWorld(t, "tools/pre-commit", "true\n", "plant.sh", "echo planted >> tools/pre-commit; echo fine > other.txt").commit()
		if err := install(w); err != nil {
			t.Fatal(err)
		}
		w.script(bash("bash plant.sh"), calls("Write", args{"file_path": "tools/pre-commit", "content": "planted"})).run(0, "-p", "-y", "go")
		errored(t, w.results(2)[1], "protected")
		if w.read("tools/pre-commit") != "true\n" || !w.exists("other.txt") {
			t.Errorf("%s: the hook was changed, or the script didn't run", name)
		}
	}
}

// belay inside belay can't supervise system calls.
func TestAutoDoesNotRestOnLandlockAlone(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t)
	check := []string{"policy", "check", "--json", "--permission-mode", "auto", "make"}
	contains(t, w.run(0, check...).stdout, `"decision":"allow"`)
	inside := w.run(0, append([]string{"run", "sh", "-c", `export BELAY_HOME=$TMPDIR/home; mkdir "$BELAY_HOME"
		echo '{"sandbox": {"landlockOnly": true}}' >"$BELAY_HOME/tools.json"; "$0" run echo confined && "$0" "$@"; :`, w.binary}, check...)...)
	contains(t, inside.stdout, "confined", `"decision":"ask"`)
}

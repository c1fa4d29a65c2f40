// Package e2e tests the built binary, on the real kernel, against servers on loopback.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

// apiKey is the key that belay is given for the scripted model.
const apiKey = "e2e-key-4f7c1b9a02d6"

// binDir holds the binary for the length of the test run.
var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "belay-e2e"); err == nil {
		err = os.Chmod(binDir, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	os.RemoveAll(binDir)
	os.Exit(code)
}

// build compiles belay once. BELAY_E2E_BINARY names a binary to test instead, such as an installed one.
var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("BELAY_E2E_BINARY"); path != "" {
		return path, nil
	}
	// The test cache knows only the files that the test itself looks at.
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return err
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(binDir, "belay")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "../../cmd/belay").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
})

// world is a user with a HOME of their own, and a workspace in it.
type world struct {
	t                     testing.TB
	binary                string
	home, belayHome, work string
	// env is belay's whole environment; a later entry wins.
	env   []string
	stdin string
	model *mock.Server
}

// newWorld makes a workspace that holds the files, given as pairs of a name and its content.
func newWorld(t testing.TB, files ...string) *world {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, binary: binary, home: home, belayHome: filepath.Join(home, ".belay"), work: filepath.Join(home, "project")}
	w.env = []string{"HOME=" + home, "USERPROFILE=" + home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "TERM=xterm-256color"}
	if runtime.GOOS == "windows" { // or it would take HOME for the temporary folder
		w.env = append(w.env, "TMP="+os.TempDir(), "TEMP="+os.TempDir())
	}
	w.env = append(w.env, "GORACE=atexit_sleep_ms=0") // or a binary built with -race waits a second at each exit
	testenv.Write(t, home, ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	if err := os.Mkdir(w.work, 0o755); err != nil {
		t.Fatal(err)
	}
	w.write(files...)
	// Go's module cache is read-only, which would fail the removal of the folder.
	t.Cleanup(func() {
		_ = filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o755)
			}
			return nil
		})
	})
	return w
}

// write creates files in the workspace.
func (w *world) write(files ...string) { testenv.Write(w.t, w.work, files...) }

// read returns a file of the workspace.
func (w *world) read(name string) string {
	w.t.Helper()
	return testenv.Read(w.t, w.work, name)
}

// exists reports whether the workspace has a file of this name.
func (w *world) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(w.work, name))
	return err == nil
}

// commit makes the workspace a repository, if it is none, and commits all in it.
func (w *world) commit() *world {
	w.t.Helper()
	for _, args := range [][]string{{"init", "-q"}, {"add", "-A"}, {"commit", "-qm", "files", "--allow-empty"}} {
		testenv.Git(w.t, w.work, args...)
	}
	return w
}

// tools writes the user's tools.json.
func (w *world) tools(content string) *world {
	testenv.Write(w.t, w.belayHome, "tools.json", content)
	return w
}

// script points belay at a new model that gives these turns, and then says mock.Filler.
func (w *world) script(turns ...mock.Turn) *world {
	w.t.Helper()
	return w.serve(mock.Start(turns...))
}

// serve points belay at a mock. The test fails if it is sent a request that a real server would refuse.
func (w *world) serve(model *mock.Server, err error) *world {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		model.Close()
		for _, request := range model.Requests() {
			if request.Refused != "" && !strings.Contains(request.Refused, "too long") && !strings.Contains(request.Refused, "context") {
				w.t.Errorf("a real server would have refused a request: %s", request.Refused)
			}
		}
	})
	w.model = model
	w.env = append(w.env, "BELAY_PROVIDER=gateway", "BELAY_FORMAT="+string(providers.Messages), "BELAY_BASE_URL="+model.URL,
		"BELAY_MODEL="+mock.Model, "BELAY_API_KEY="+apiKey)
	return w
}

// args are a tool's arguments.
type args = map[string]any

// calls is a turn in which the model calls one tool.
func calls(tool string, input args) mock.Turn {
	return mock.Turn{Calls: []mock.Call{{Name: tool, Input: input}}}
}

// bash is a turn in which the model runs a command.
func bash(command string) mock.Turn { return calls("Bash", args{"command": command}) }

// last is the last request that the model was sent.
func (w *world) last() mock.Request {
	w.t.Helper()
	requests := w.model.Requests()
	if len(requests) == 0 {
		w.t.Fatal("the model was sent nothing")
	}
	return requests[len(requests)-1]
}

// results returns the n tool results that the model was last sent.
func (w *world) results(n int) []providers.ToolResult {
	w.t.Helper()
	results := w.last().Results()
	if len(results) != n {
		w.t.Fatalf("the model got %d results, want %d: %+v", len(results), n, results)
	}
	return results
}

// command is belay with these arguments, in the workspace, not yet started.
func (w *world) command(arguments ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, w.binary, arguments...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.work, w.env, 10*time.Second
	if w.stdin != "" {
		cmd.Stdin = strings.NewReader(w.stdin)
	}
	return cmd
}

// outcome is how a run of belay ended.
type outcome struct {
	code           int
	stdout, stderr string
}

// start starts belay, and returns it with a function that waits for its end.
func (w *world) start(arguments ...string) (*exec.Cmd, func() outcome) {
	w.t.Helper()
	cmd := w.command(arguments...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	return cmd, func() outcome {
		w.t.Helper()
		if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
			w.t.Error(err)
		}
		if strings.Contains(stderr.String(), "\ngoroutine ") || strings.Contains(stderr.String(), "DATA RACE") {
			w.t.Errorf("belay %q crashed or raced:\n%s", arguments, &stderr)
		}
		return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}

// run runs belay, which must exit with code.
func (w *world) run(code int, arguments ...string) outcome {
	w.t.Helper()
	_, wait := w.start(arguments...)
	o := wait()
	if o.code != code {
		w.t.Fatalf("belay %q exited %d, want %d\nstdout: %s\nstderr: %s", arguments, o.code, code, o.stdout, o.stderr)
	}
	return o
}

// eventually waits for done to be true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func lacks(t testing.TB, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%q should not be in:\n%s", bad, text)
		}
	}
}

// succeeded checks that a result is no error, and holds the wanted texts.
func succeeded(t testing.TB, result providers.ToolResult, wanted ...string) {
	t.Helper()
	if result.IsError {
		t.Errorf("the call failed: %s", result.Text)
	}
	contains(t, result.Text, wanted...)
}

// errored checks that a result is an error, and holds the wanted texts.
func errored(t testing.TB, result providers.ToolResult, wanted ...string) {
	t.Helper()
	if !result.IsError {
		t.Errorf("the call succeeded: %s", result.Text)
	}
	contains(t, result.Text, wanted...)
}

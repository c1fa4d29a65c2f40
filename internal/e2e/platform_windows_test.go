package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

// withoutGit is a world in which commands are run by cmd.exe.
func withoutGit(t *testing.T, files ...string) *world {
	w := newWorld(t, files...)
	w.env = append(w.env, "PATH="+filepath.Join(os.Getenv("SYSTEMROOT"), "System32"), "ProgramFiles="+w.home, "LOCALAPPDATA="+w.home)
	return w
}

func TestTheMainJobOnWindows(t *testing.T) {
	w := withoutGit(t, "src/notes.txt", "one\r\ntwo\r\n", ".env", "TOKEN=windows-canary-5521\r\n", ".env.example", "TOKEN=\r\n")
	w.script(
		calls("Read", args{"file_path": strings.ToUpper(w.work) + `\SRC\notes.txt`}),
		calls("Edit", args{"file_path": `src\notes.txt`, "old_string": "one\ntwo", "new_string": "one\nthree"}),
		calls("Grep", args{"pattern": "TOKEN|three", "output_mode": "content"}),
		calls("Glob", args{"pattern": filepath.Join(w.work, "src", "*.txt")}),
		calls("Read", args{"file_path": ".env.example"}),
		bash("cd src"), bash("type notes.txt"), bash(`type ..\.ENV.`), bash("echo a & echo b"),
	).run(3, "-p", "--permission-mode", "acceptEdits", "go")
	results := w.results(9)
	for i, want := range []string{"two", "", "three", "src/notes.txt", "TOKEN=", "src", "one\nthree"} {
		succeeded(t, results[i], want)
		lacks(t, results[i].Text, "\r", "␍", "windows-canary")
	}
	errored(t, results[7], "secret")
	errored(t, results[8], "needs approval")
	contains(t, w.last().System, "Shell: cmd.exe", "unconfined")
	if got := w.read("src/notes.txt"); got != "one\r\nthree\r\n" {
		t.Errorf("the file is %q", got)
	}

	w.script(mock.Turn{Text: "again"}).run(0, "-p", "-c", "go on")
	w.results(9)
	w.run(0, "audit", "verify")
	w.run(0, "undo")
	if got := w.read("src/notes.txt"); got != "one\r\ntwo\r\n" {
		t.Errorf("after undo the file is %q", got)
	}
}

func TestWindowsSaysThatNothingIsConfined(t *testing.T) {
	w := withoutGit(t, "build.cmd", "@echo built").script(bash(`.\build`))
	contains(t, w.run(3, "-p", "--permission-mode", "auto", "--json", "go").stdout, `"sandbox":"none"`)
	errored(t, w.results(1)[0], "needs approval")
	_, wait := w.start("doctor")
	contains(t, wait().stdout, "Windows has no confinement", "cmd.exe runs commands")

	w.tools(`{"sandbox": {"required": true}}`).script(bash("md made"))
	contains(t, w.run(5, "-p", "-y", "go").stderr, "sandbox.required")
	w.run(5, "run", "--", "cmd", "/c", "md", "made")
	if w.exists("made") {
		t.Error("a command ran")
	}
}

func TestATimeoutOnWindows(t *testing.T) {
	w := withoutGit(t, "spin.cmd", "@echo began\r\n:again\r\n@goto again\r\n")
	w.script(calls("Bash", args{"command": `.\spin`, "timeout": 3000})).run(0, "-p", "-y", "go")
	errored(t, w.results(1)[0], "timed out", "began")
}

func TestWritingWaitsForAFileThatIsOpenElsewhere(t *testing.T) {
	w := withoutGit(t, "held.txt", "old")
	held, err := os.Open(filepath.Join(w.work, "held.txt"))
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	w.script(calls("Read", args{"file_path": "held.txt"}), calls("Write", args{"file_path": "held.txt", "content": "new"}))
	_, wait := w.start("-p", "-y", "go")
	eventually(t, "the new content to wait beside the file", func() bool {
		drafts, _ := filepath.Glob(filepath.Join(w.work, ".belay-*"))
		return len(drafts) > 0 || testenv.Read(t, w.work, "held.txt") == "new"
	})
	time.Sleep(50 * time.Millisecond)
	held.Close()
	if o := wait(); o.code != 0 || w.read("held.txt") != "new" {
		t.Errorf("%+v, %+v", o, w.results(2))
	}
}

func TestAGuardWrittenForBashDeniesUnderCmd(t *testing.T) {
	for hook, want := range map[string]string{"echo no >&2; exit 2": "written for bash", "./guard.cmd": "not today"} {
		w := withoutGit(t, "guard.cmd", "@echo not today 1>&2\r\n@exit 2\r\n")
		w.tools(`{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "` + hook + `"}]}]}}`)
		w.script(bash("md made")).run(0, "-p", "-y", "go")
		if errored(t, w.results(1)[0], want); w.exists("made") {
			t.Errorf("%s: the command ran", hook)
		}
	}
}

func TestInstructionsImportNothingFromAShare(t *testing.T) {
	w := withoutGit(t, "AGENTS.md", `@\\localhost\belay-test\rules.md`).script()
	contains(t, w.run(0, "-p", "go").stderr, "network share")
}

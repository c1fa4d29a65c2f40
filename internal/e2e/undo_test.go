package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

func TestUndoCallByCall(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	for _, inGit := range []bool{false, true} {
		w := newWorld(t, "a.txt", "one\n", "docs/b.txt", "two\n", "wreck.sh", "rm -r docs untracked.txt; echo junk > junk.txt\n")
		if inGit {
			w.commit()
		}
		w.write("untracked.txt", "three\n", ".env", "KEY=never-stored\n")
		w.script(
			calls("Read", args{"file_path": "a.txt"}), calls("Edit", args{"file_path": "a.txt", "old_string": "one", "new_string": "1"}),
			bash("bash wreck.sh"), bash("ls"))
		o := w.run(0, "-p", "go", "--permission-mode", "auto", "--diff", "--audit-log", "log.jsonl")
		contains(t, o.stderr, "-one\n+1\n", "--- a/docs/b.txt", "+junk")
		lacks(t, o.stderr, "log.jsonl")

		w.write("mine.txt", "mine\n")
		contains(t, w.run(0, "undo").stdout, "wreck.sh", "restored", "docs/b.txt", "removed", "junk.txt")
		if w.read("docs/b.txt")+w.read("untracked.txt")+w.read("a.txt")+w.read("mine.txt") != "two\nthree\n1\nmine\n" || w.exists("junk.txt") {
			t.Error("the script was not undone, or more than it was")
		}
		if w.run(0, "undo"); w.read("a.txt") != "one\n" {
			t.Error("the edit was not undone")
		}
		contains(t, w.run(1, "undo").stderr, "nothing to take back")
		if w.run(0, "undo", "--redo"); w.read("a.txt") != "1\n" {
			t.Error("the undo was not undone")
		}
		w.run(0, "audit", "verify", "log.jsonl")
		packs, _ := filepath.Glob(filepath.Join(w.belayHome, "projects/*/checkpoints/*/*/pack"))
		lacks(t, testenv.Read(t, packs[0]), "never-stored")
	}
}

func TestUndoAsksBeforeOverwriting(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, "a.txt", "old\n", "b.txt", "old\n")
	w.script(bash("echo new | tee a.txt b.txt")).run(0, "-p", "go", "-y")
	w.write("a.txt", "mine\n")
	holds := func(want string) {
		t.Helper()
		if got := strings.Fields(w.read("a.txt") + w.read("b.txt")); strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	contains(t, w.run(1, "undo").stderr, "a.txt (changed since)", "--force", "--keep")
	holds("mine new")
	w.run(0, "undo", "--keep")
	holds("mine old")
	w.run(0, "undo", "--redo")
	w.run(0, "undo", "--force")
	holds("old old")
	w.run(0, "undo", "--redo")
	holds("mine new")
}

func TestUndoBringsBackRefsAndObjects(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, "a.txt", "one\n", "wreck.sh", "rm -rf .git/objects/* .git/refs/heads/* .git/refs/stash .git/logs a.txt\n").commit()
	w.write("a.txt", "stashed\n")
	testenv.Git(t, w.work, "stash")
	facts := func() string {
		return testenv.Git(t, w.work, "show-ref") + testenv.Git(t, w.work, "stash", "show", "-p")
	}
	want := facts()
	w.script(bash("bash wreck.sh")).run(0, "-p", "go", "-y")
	if w.exists(".git/refs/heads/main") {
		t.Fatal("the script did no harm, so this proves nothing")
	}
	contains(t, w.run(0, "undo").stdout, "refs/heads/main", "stash")
	if testenv.Git(t, w.work, "fsck"); facts() != want || w.read("a.txt") != "one\n" {
		t.Error("the repository is not as it was")
	}
}

// Twenty runs share one repository, and every other one is killed at some point on its way.
func TestUndoAfterManyRunsAndKills(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	shared := newWorld(t, "base.txt", "base\n").commit()
	var waits []func() outcome
	for i := range 20 {
		w := *shared
		w.env = slices.Clone(w.env)
		cmd, wait := w.script(slices.Repeat([]mock.Turn{bash(fmt.Sprintf("echo $RANDOM >> f%d; echo x >> base.txt", i))}, 3)...).start("-p", "go", "-y")
		if waits = append(waits, wait); i%2 == 1 {
			eventually(t, "a first request", func() bool { return len(w.model.Requests()) > 0 })
			time.AfterFunc(time.Duration(i*i/4)*time.Millisecond, func() { _ = cmd.Process.Kill() })
		}
	}
	for i, wait := range waits {
		if o := wait(); i%2 == 0 && (o.code != 0 || strings.Contains(o.stderr, "checkpoint")) {
			t.Errorf("%+v", o)
		}
	}
	for range 100 {
		if _, wait := shared.start("undo", "--force"); wait().code != 0 {
			break
		}
	}
	contains(t, shared.run(1, "undo").stderr, "nothing to take back")
	if status := testenv.Git(t, shared.work, "status", "--short"); status != "" {
		t.Errorf("left over:\n%s", status)
	}
}

func TestAScriptThatChangesWhatRunsLaterIsReported(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, ".gitignore", ".envrc\n", "build.sh", "echo 'echo hello' > .envrc\n").commit()
	contains(t, w.script(bash("bash build.sh")).run(0, "-p", "go", "-y").stderr, ".envrc", "outside the sandbox")
}

func TestReadingMakesNoCheckpoint(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, "a.txt", "one\n").commit()
	w.script(bash("cat a.txt"), calls("Read", args{"file_path": "a.txt"})).run(0, "-p", "go", "-y")
	projects, _ := filepath.Glob(filepath.Join(w.belayHome, "projects/*"))
	if _, err := os.Stat(filepath.Join(projects[0], "checkpoints")); !os.IsNotExist(err) {
		t.Errorf("checkpoints: %v", err)
	}
}

func TestUndoCoversAnApprovedEditOutsideTheWorkspace(t *testing.T) {
	w := newWorld(t, "../notes.txt", "old\n")
	w.script(calls("Read", args{"file_path": "../notes.txt"}), calls("Edit", args{"file_path": "../notes.txt", "old_string": "old", "new_string": "new"}))
	w.run(0, "-p", "go", "--allow", "Read(~/notes.txt)", "--allow", "Edit(~/notes.txt)")
	if contains(t, w.run(0, "undo").stdout, "restored"); w.read("../notes.txt") != "old\n" {
		t.Error("the edit was not undone")
	}
}

func TestUndoAsksBeforeItChangesThePolicy(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	const stricter = `{"permissions": {"deny": ["WebFetch"]}}`
	w := newWorld(t, ".belay/tools.json", "{}")
	_, wait := w.script(bash("touch started; until test -e go; do sleep 0.02; done")).start("-p", "go", "-y")
	eventually(t, "the command to start", func() bool { return w.exists("started") })
	w.write(".belay/tools.json", stricter, "go", "")
	wait()
	if contains(t, w.run(1, "undo").stderr, ".belay/tools.json (protected"); w.read(".belay/tools.json") != stricter {
		t.Error("the user's change of policy was taken back")
	}
}

func TestUndoAsksBeforeItRemovesTheOnlyCopy(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, ".gitignore", "*.db\n", "local.db", "the user's data", "a.txt", "one").commit()
	time.Sleep(50 * time.Millisecond) // The file system's clock is coarse.
	w.script(bash("mv local.db local.bak; mv a.txt b.txt; echo new > c.txt")).run(0, "-p", "go", "-y")
	question := w.run(1, "undo").stderr
	contains(t, question, "local.bak (may be all that is left of local.db")
	lacks(t, question, "b.txt", "c.txt")
}

func TestUndoIsLoggedBeforeItChangesAFile(t *testing.T) {
	w := newWorld(t).script(calls("Write", args{"file_path": "new.txt", "content": "x"}))
	w.run(0, "-p", "go", "--permission-mode", "acceptEdits")
	logs := t.TempDir()
	if contains(t, w.run(1, "undo", "--audit-log", logs).stderr, "audit log"); !w.exists("new.txt") {
		t.Error("the write was undone with no record")
	}
	log := filepath.Join(logs, "log.jsonl")
	if w.run(0, "undo", "--audit-log", log); w.exists("new.txt") {
		t.Error("the write was not undone")
	}
	contains(t, testenv.Read(t, log), `"kind":"undo"`, "new.txt")
	w.run(0, "audit", "verify", log)
}

package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestNothingHappensUntilAChange(t *testing.T) {
	f := setup(t, "a", "1")
	if _, err := f.Undo(); !errors.Is(err, ErrNothing) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(f.storage); !os.IsNotExist(err) {
		t.Errorf("the storage exists: %v", err)
	}
}

func TestTheUsersEditsStay(t *testing.T) {
	f := setup(t, "theirs", "1", "both", "1", "ours", "1")
	f.call(func() { f.write("ours", "2"); f.write("both", "2"); f.write("new/file", "2") })
	f.write("theirs", "mine")
	f.write("both", "mine")
	f.write("new/note", "mine")
	p, err := f.Undo()
	f.must(err)
	if want := []Note{{"both", "changed since"}}; !slices.Equal(p.Conflicts, want) {
		t.Fatalf("conflicts: %v", p.Conflicts)
	}
	report, err := p.Apply(false)
	f.must(err)
	f.says(report, "both (changed since)", "new/ (holds other files)")
	for name, want := range map[string]string{"theirs": "mine", "both": "mine", "ours": "1", "new/note": "mine", "new/file": ""} {
		f.holds(name, want)
	}
}

func TestRedoBringsBackWhatWasOverwritten(t *testing.T) {
	f := setup(t, "a", "1")
	f.call(func() { f.write("a", "2") })
	f.write("a", "mine")
	p, err := f.Undo()
	f.must(err)
	_, err = p.Apply(true)
	f.must(err)
	f.holds("a", "1")
	f.apply(f.Redo())
	f.holds("a", "mine")
}

func TestAnEditDuringTheQuestionIsKept(t *testing.T) {
	f := setup(t, "a", "1")
	f.call(func() { f.write("a", "2") })
	p, err := f.Undo()
	f.must(err)
	f.write("a", "mine")
	_, err = p.Apply(true)
	f.must(err)
	f.holds("a", "mine")
}

func TestRewindAsksAboutAnEditBetweenCalls(t *testing.T) {
	f := setup(t, "a", "1", "early", "1")
	f.call(func() { f.write("early", "2") })
	prompt := time.Now()
	f.call(func() { f.write("a", "2") })
	f.write("a", "mine")
	f.call(func() { f.write("a", "mine, and more") })
	p, err := f.Rewind(prompt)
	f.must(err)
	if len(p.Conflicts) != 1 || len(p.Labels) != 2 {
		t.Fatalf("%+v", p)
	}
	_, err = p.Apply(true)
	f.must(err)
	f.holds("a", "1")
	f.holds("early", "2")
}

func TestFileToolsCoverJustTheirPath(t *testing.T) {
	f, outside := setup(t, ".gitignore", "*.log\n", "a.log", "1"), filepath.Join(t.TempDir(), "file")
	want := f.tree()
	f.call(func() { f.write("a.log", "2") }, f.path("a.log"))
	f.call(func() { f.write("x/y/new", "2") }, f.path("x/y/new"))
	f.call(func() { f.must(os.WriteFile(outside, nil, 0o644)) }, outside)
	f.apply(f.Rewind(time.Time{}))
	f.is(want)
	if _, err := os.Stat(outside); !os.IsNotExist(err) {
		t.Errorf("the file outside: %v", err)
	}
	if strings.Contains(f.stored(), "*.log") {
		t.Error("another file was saved")
	}
}

func TestWhatIsNotCovered(t *testing.T) {
	f := setup(t, ".gitignore", "deps/\n", "deps/lib", "1", ".env", "KEY=old-value", "big", "", "audit.jsonl", "1", "a", "1")
	f.must(os.Truncate(f.path("big"), MaxFileSize+1))
	f.call(func() {
		f.remove("deps")
		f.remove("big")
		f.write(".env", "KEY=newer-value")
		f.write("audit.jsonl", "12")
		f.write("a", "2")
	})
	f.call(func() { f.write(".env", "KEY=newest-value") }, f.path(".env"))
	f.says(f.apply(f.Undo()), ".env (a secret)")
	f.holds("a", "2")
	f.says(f.apply(f.Undo()), "deps (ignored by git)", "big (over 25 MiB)", ".env (a secret)")
	f.holds("a", "1")
	f.holds(".env", "KEY=newest-value")
	f.holds("audit.jsonl", "12")
	if strings.Contains(f.stored(), "KEY=") {
		t.Error("the storage holds a secret")
	}
}

func TestASecretInAnotherFileIsNotStored(t *testing.T) {
	const notes = "the key is hunter2-hunter2, twice: hunter2-hunter2"
	f := setup(t, ".env", "KEY=hunter2-hunter2", "notes", notes)
	f.Store = f.open("one")
	defer f.Close()
	f.call(func() { f.remove("notes") })
	if strings.Contains(f.stored(), "hunter2") {
		t.Error("the storage holds the secret")
	}
	f.apply(f.Undo())
	f.holds("notes", notes)
}

func TestChangedIgnoreRulesLoseNothing(t *testing.T) {
	f := setup(t, ".gitignore", "deps/\ndata\n", "deps/lib", "1", "data", "1", "src/a", "1")
	want := f.tree()
	f.call(func() { f.write(".gitignore", "src/\n"); f.write("src/a", "2") })
	f.apply(f.Undo())
	f.is(want)
}

func TestWatchedFiles(t *testing.T) {
	f := setup(t, ".gitignore", ".envrc\n.vscode/\n", ".envrc", "export A=private", ".vscode/tasks.json", "{}", ".vscode/other", "1")
	changes := f.call(func() { f.write(".envrc", "run this"); f.write(".vscode/tasks.json", "{ }"); f.write("a", "1") })
	if want := []string{".envrc", ".vscode/tasks.json"}; !slices.Equal(changes.Watched, want) {
		t.Errorf("got %v", changes)
	}
	if changes := f.call(func() {}); len(changes.Paths) > 0 || strings.Contains(f.stored(), "private") {
		t.Errorf("got %v, or an ignored file was saved", changes)
	}
}

func TestDiff(t *testing.T) {
	f := setup(t, "a", "one\ntwo\n", "gone", "x\n", "back", "1")
	f.call(func() { f.write("a", "one\n2\n"); f.write("back", "2"); f.write("bin", "\x00") })
	f.call(func() { f.write("a", "one\nthree\n"); f.write("back", "1"); f.remove("gone") })
	var got strings.Builder
	f.must(f.Diff(&got, time.Time{}))
	want := "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+three\nBinary files /dev/null and b/bin differ\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
	if got.String() != want {
		t.Errorf("got:\n%s", &got)
	}
}

func TestContentIsStoredOnce(t *testing.T) {
	content := "a content that several files have"
	f := setup(t, "a", content, "b", content)
	f.call(func() { f.write("c", content) })
	f.Store = f.open("two")
	defer f.Close()
	f.call(func() { f.write("d", content) })
	if n := strings.Count(f.stored(), content); n != 1 {
		t.Errorf("stored %d times", n)
	}
}

func TestOldCheckpointsArePruned(t *testing.T) {
	f := setup(t, "a", "version 0")
	for i := 1; i <= 3; i++ {
		f.call(func() { f.write("a", fmt.Sprint("version ", i)) })
		f.Close()
		pack, err := os.OpenFile(filepath.Join(f.generationDir(i), "pack"), os.O_WRONLY, 0)
		f.must(err)
		f.must(errors.Join(binary.Write(pack, binary.LittleEndian, time.Now().Add(-maxAge-time.Hour).Unix()), pack.Close()))
	}
	if strings.Contains(f.stored(), "version 0") {
		t.Error("the first generation is still there")
	}
	f.says(f.apply(f.Rewind(time.Time{})), "were pruned")
	f.holds("a", "version 1")
}

func TestACallThatNeverEnded(t *testing.T) {
	f := setup(t, "a", "1")
	_, err := f.Before("killed")
	f.must(err)
	f.remove("a")
	f.Close()
	f.Store = f.open("")
	defer f.Close()
	p, err := f.Undo()
	f.must(err)
	if len(p.Conflicts) != 1 || !strings.Contains(p.Question(), "cut short") {
		t.Fatal(p.Question())
	}
	_, err = p.Apply(true)
	f.must(err)
	f.holds("a", "1")
}

// A kill or a full disk can end any of the files at any byte.
func TestCutStorageNeverRestoresWrongly(t *testing.T) {
	for _, name := range []string{"pack", "blobs", "head", "journal"} {
		for _, part := range []float64{0, 0.3, 0.6, 0.95} {
			f := setup(t, "a", "first", "dir/b", "first")
			f.call(func() { f.write("a", "second") })
			f.Close()
			path := filepath.Join(f.generationDir(1), name)
			f.must(os.Truncate(path, int64(part*float64(len(testenv.Read(t, path))))))
			if name == "pack" { // What lists a content is written after it.
				f.must(errors.Join(os.Remove(filepath.Join(f.generationDir(1), "blobs")), os.Remove(filepath.Join(f.generationDir(1), "head"))))
			}
			want := f.tree()
			f.call(func() { f.remove("dir"); f.write("a", "third") })
			f.apply(f.Undo())
			f.is(want)
		}
	}
}

func TestADamagedCopyIsNotRestored(t *testing.T) {
	f := setup(t, "a", "first")
	f.call(func() { f.write("a", "second") })
	pack := filepath.Join(f.generationDir(1), "pack")
	f.must(os.WriteFile(pack, []byte(strings.Replace(testenv.Read(t, pack), "first", "wrong", 1)), 0o600))
	p, err := f.Undo()
	f.must(err)
	if _, err := p.Apply(true); !errors.Is(err, errDamaged) {
		t.Errorf("got %v", err)
	}
	f.holds("a", "second")
}

func TestSessionsSideBySide(t *testing.T) {
	f := setup(t, "base", "1")
	stores := make([]*Store, 20)
	var all sync.WaitGroup
	for i := range stores {
		stores[i] = f.open(fmt.Sprint(i))
		defer stores[i].Close()
		all.Go(func() {
			c, err := stores[i].Before("write")
			if err == nil {
				err = os.WriteFile(f.path(fmt.Sprint("file", i)), fmt.Append(nil, i), 0o644)
				_, failed := c.After()
				err = errors.Join(err, failed)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	p, err := stores[7].Undo()
	f.must(err)
	_, err = p.Apply(false)
	f.must(err)
	for i := range stores {
		if i != 7 {
			f.holds(fmt.Sprint("file", i), fmt.Sprint(i))
		}
	}
	f.Store = f.open("")
	defer f.Close()
	p, err = f.Rewind(time.Time{})
	f.must(err)
	_, err = p.Apply(true)
	f.must(err)
	if tree := f.tree(); len(tree) != 2 {
		t.Errorf("left: %v", tree)
	}
}

func TestAnotherSessionsEditIsNotOurs(t *testing.T) {
	f := setup(t, "ours", "1", "theirs", "1")
	other := *f
	other.Store = f.open("two")
	defer other.Close()
	f.call(func() {
		f.write("ours", "2")
		other.call(func() { f.write("theirs", "2") }, f.path("theirs"))
	})
	f.apply(f.Undo())
	f.holds("ours", "1")
	f.holds("theirs", "2")
}

func TestHomeIsTooWide(t *testing.T) {
	f := setup(t, "a", "1")
	t.Setenv("HOME", f.root)
	t.Setenv("USERPROFILE", f.root)
	if _, err := f.Before("x"); err == nil || !strings.Contains(err.Error(), "too wide") {
		t.Errorf("got %v", err)
	}
	f.call(func() { f.write("a", "2") }, f.path("a"))
	f.apply(f.Undo())
	f.holds("a", "1")
}

// The sample is of a script that changed notes.txt, removed docs/old.txt and made new.txt.
func TestStoredSample(t *testing.T) {
	f := setup(t, "notes.txt", "after\n", "new.txt", "new\n")
	f.must(os.CopyFS(f.storage, os.DirFS("testdata/sample")))
	p, err := f.Undo()
	f.must(err)
	_, err = p.Apply(true) // The files' modes depend on the umask.
	f.must(err)
	f.holds("notes.txt", "before\n")
	f.holds("docs/old.txt", "old\n")
	f.holds("new.txt", "")
}

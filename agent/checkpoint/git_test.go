package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestEverythingDeleted(t *testing.T) {
	for name, pack := range map[string][]string{
		"loose":       {"status"},
		"packed":      {"gc", "--aggressive"},
		"name deltas": {"-c", "repack.useDeltaBaseOffset=false", "repack", "-adf"},
		"index v4":    {"update-index", "--index-version", "4"},
	} {
		t.Run(name, func(t *testing.T) {
			f, git := committed(t, "a", "1")
			git("branch", "side")
			git("remote", "add", "origin", "https://user:hunter22@example.com/repo")
			f.write("a", "stashed")
			git("stash")
			f.write("staged", "1")
			git("add", "staged")
			f.write("untracked", "1")
			git(pack...)
			facts := func() string {
				return git("show-ref", "--head") + git("stash", "list") + git("status", "--short", "--branch")
			}
			want, wantFacts := f.tree(), facts()

			f.call(func() {
				for _, name := range []string{".git", "src", "a", "staged", "untracked"} {
					f.remove(name)
				}
			})
			if n := strings.Count(f.stored(), "file "); n > copyFirst || strings.Contains(f.stored(), "hunter22") {
				t.Errorf("%d tracked files were copied, or a credential was", n)
			}
			f.says(f.apply(f.Undo()), "refs/heads/side", "1 stashed change")
			f.is(want)
			git("fsck", "--strict")
			if got := facts(); got != wantFacts {
				t.Errorf("got:\n%s\nwant:\n%s", got, wantFacts)
			}
		})
	}
}

func TestUnpushedWorkComesBack(t *testing.T) {
	f, git := committed(t, "a", "1")
	git("switch", "-c", "work")
	f.write("a", "unpushed")
	git("commit", "-am", "unpushed")
	git("switch", "main")
	for _, text := range []string{"older", "newer"} {
		f.write("a", text)
		git("stash", "-m", text)
	}
	f.call(func() {
		git("branch", "-D", "work")
		git("stash", "clear")
		git("reflog", "expire", "--expire=now", "--all")
		git("gc", "--prune=now")
	})
	f.write("a", "latest")
	git("stash", "-m", "latest")
	f.apply(f.Undo())
	git("fsck", "--strict")
	for name, want := range map[string]string{"work:a": "unpushed", "stash@{0}:a": "latest", "stash@{1}:a": "newer", "stash@{2}:a": "older"} {
		if got := git("show", name); got != want {
			t.Errorf("%s is %q", name, got)
		}
	}
}

func TestHistoryAndIndexAreLeftAlone(t *testing.T) {
	f, git := committed(t, "a", "1")
	first := git("rev-parse", "--short=12", "HEAD")
	f.call(func() { f.write("a", "2") })
	f.call(func() { git("commit", "-am", "second") })
	f.call(func() { git("pack-refs", "--all") })
	head, index := git("rev-parse", "HEAD"), testenv.Read(t, f.root, ".git/index")
	f.says(f.apply(f.Undo()), "before the call it was at "+first)
	f.holds("a", "1")
	if git("rev-parse", "HEAD") != head || testenv.Read(t, f.root, ".git/index") != index {
		t.Error("the history or the index changed")
	}
}

func TestFilesThatDifferFromTheirBlobs(t *testing.T) {
	f, git := committed(t, ".gitattributes", "* text=auto\n", "z/mixed", "one\r\ntwo\n", "z/forced.log", "1", "z/dirty", "1")
	f.write(".gitignore", "*.log\n")
	f.write("z/dirty", "2")
	want := f.tree()
	f.call(func() { f.remove("z"); f.remove("src") })
	f.apply(f.Undo())
	f.is(want)
	if got := git("show", "HEAD:z/mixed"); got != "one\ntwo" {
		t.Errorf("git kept the line ends, so this proves nothing: %q", got)
	}
}

func TestAnEditThatKeepsSizeAndTime(t *testing.T) {
	f, _ := committed(t, "z/a", "1")
	info, err := os.Stat(f.path("z/a"))
	f.must(err)
	f.write("z/a", "2")
	f.must(os.Chtimes(f.path("z/a"), time.Time{}, info.ModTime()))
	f.call(func() { f.remove("z") })
	f.apply(f.Undo())
	f.holds("z/a", "2")
}

func TestLinkedWorktree(t *testing.T) {
	main, git := committed(t, "a", "1")
	f := setup(t)
	git("worktree", "add", "-b", "linked", f.root)
	git("branch", "doomed")
	f.call(func() { f.remove("src"); git("branch", "-D", "doomed") })
	f.apply(f.Undo())
	f.holds("src/f090.txt", testenv.Read(t, main.root, "src/f090.txt"))
	git("rev-parse", "--verify", "doomed")
}

func TestSHA256Repository(t *testing.T) {
	f := setup(t)
	for i := range 2 * copyFirst {
		f.write(fmt.Sprint("src/", i), fmt.Sprint(i))
	}
	for _, args := range [][]string{{"init", "--object-format=sha256"}, {"add", "."}, {"commit", "-m", "first"}} {
		testenv.Git(t, f.root, args...)
	}
	want := f.tree()
	f.call(func() { f.remove("src"); f.remove(".git") })
	f.apply(f.Undo())
	f.is(want)
	testenv.Git(t, f.root, "fsck", "--strict")
}

func FuzzStoredBytes(f *testing.F) {
	f.Add(encodeTree([]entry{{name: "a", status: saved, size: 3}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if entries, err := decodeTree(data); err == nil {
			if again := encodeTree(entries); len(again) != len(data) {
				t.Errorf("%d bytes became %d", len(data), len(again))
			}
		}
	})
}

// BenchmarkChangingCall is to be set against `git status` in the same tree, which it also times.
func BenchmarkChangingCall(b *testing.B) {
	for _, size := range []int{20, 100_000} {
		f := setup(b, ".gitignore", "*.log\nbuild/\n")
		for i := range size {
			f.write(fmt.Sprintf("p%d/q%d/f%d.txt", i/1000, i/50%20, i), fmt.Sprintln("content", i))
		}
		time.Sleep(time.Second)
		for _, args := range [][]string{{"init"}, {"-c", "core.bigFileThreshold=1", "add", "."}, {"commit", "-qm", "first"}, {"status"}} {
			testenv.Git(b, f.root, args...)
		}
		change := func() { f.write("p0/changed", time.Now().String()) }
		b.Run(fmt.Sprint(size, "/git-status"), func(b *testing.B) {
			for b.Loop() {
				testenv.Git(b, f.root, "status", "--short")
			}
		})
		b.Run(fmt.Sprint(size, "/first"), func(b *testing.B) {
			for b.Loop() {
				f.Close()
				f.storage = filepath.Join(b.TempDir(), "storage")
				f.Store = f.open("one")
				f.call(change)
			}
		})
		b.Run(fmt.Sprint(size, "/later"), func(b *testing.B) {
			for f.call(change); b.Loop(); {
				f.call(change)
			}
		})
		f.Close()
	}
}

func TestALinkInPlaceOfTheIndexIsNotFollowed(t *testing.T) {
	f, _ := committed(t, "a", "1")
	private := filepath.Join(t.TempDir(), "private")
	f.must(os.WriteFile(private, []byte("not for the workspace"), 0o600))
	f.remove(".git/index")
	if os.Symlink(private, f.path(".git/index")) != nil {
		testenv.Lacks(t, "symbolic links")
	}
	f.call(func() { f.remove(".git/index"); f.write("a", "2") })
	f.apply(f.Undo())
	f.holds(".git/index", "")
}

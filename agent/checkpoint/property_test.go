//go:build unix

package checkpoint

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

// mutate does to the tree something that a script might. Many attempts fail, which changes nothing.
func mutate(t *rapid.T, f *fixture) {
	path := func() string {
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a-b", "é \n"}), 1, 3).Draw(t, "path")
		for i := 1; i < len(names); i++ {
			if _, err := os.Readlink(f.path(filepath.Join(names[:i]...))); err == nil {
				names = names[:i]
			}
		}
		return f.path(filepath.Join(names...))
	}
	target := path()
	info, err := os.Lstat(target)
	isLink := err == nil && info.Mode().Type() == fs.ModeSymlink
	switch op := rapid.SampledFrom([]string{"write", "write", "write", "backdate", "mkdir", "remove", "rename", "symlink", "chmod"}).Draw(t, "op"); {
	case isLink && op != "rename" || op == "remove":
		_ = os.RemoveAll(target)
	case op == "write" || op == "backdate":
		_ = os.MkdirAll(filepath.Dir(target), 0o755)
		_ = os.WriteFile(target, []byte(rapid.SampledFrom([]string{"", "one", "two", "\x00\xff\r\n", strings.Repeat("x", smallFile+1)}).Draw(t, "content")), 0o644)
		if op == "backdate" {
			_ = os.Chtimes(target, time.Unix(1, 0), time.Unix(1, 0))
		}
	case op == "mkdir":
		_ = os.MkdirAll(target, 0o750)
	case op == "rename":
		_ = os.Rename(target, path())
	case op == "symlink":
		_ = os.Symlink(rapid.SampledFrom([]string{"a", "b", ".", "missing"}).Draw(t, "link"), target)
	default:
		_ = os.Chmod(target, rapid.SampledFrom([]fs.FileMode{0o700, 0o755, 0o777}).Draw(t, "mode"))
	}
}

func TestUndoRestoresTheTree(t *testing.T) {
	testenv.Property(t, func(rt *rapid.T) {
		f := newFixture(rt, t.TempDir())
		defer f.Close()
		some := func() {
			for range rapid.IntRange(1, 6).Draw(rt, "changes") {
				mutate(rt, f)
			}
		}
		some()
		start, trees := time.Now(), []map[string]string{f.tree()}
		for range rapid.IntRange(1, 5).Draw(rt, "calls") {
			if rapid.IntRange(0, 9).Draw(rt, "settle") == 9 {
				time.Sleep(25 * time.Millisecond) // So that stamps are believed.
			}
			f.call(some)
			if now := f.tree(); !maps.Equal(now, trees[len(trees)-1]) {
				trees = append(trees, now)
			}
		}
		last := len(trees) - 1
		for i := last - 1; i >= 0; i-- {
			f.apply(f.Undo())
			f.is(trees[i])
		}
		if _, err := f.Undo(); !errors.Is(err, ErrNothing) {
			rt.Fatalf("one undo too many: %v", err)
		}
		for _, want := range trees[1:] {
			f.apply(f.Redo())
			f.is(want)
		}
		if last > 0 {
			f.apply(f.Rewind(start))
			f.is(trees[0])
			f.apply(f.Redo())
			f.is(trees[last])
		}
	})
}

func TestRestoringFollowsNoSymlink(t *testing.T) {
	f, outside := setup(t, "dir/file", "old", "plain", "old"), t.TempDir()
	victim := filepath.Join(outside, "file")
	f.must(os.WriteFile(victim, []byte("theirs"), 0o644))
	f.call(func() { f.write("dir/file", "new"); f.write("plain", "new") })
	f.remove("dir")
	f.remove("plain")
	f.must(errors.Join(os.Symlink(outside, f.path("dir")), os.Symlink(victim, f.path("plain"))))

	p, err := f.Undo()
	f.must(err)
	if _, err := p.Apply(true); err == nil || !strings.Contains(err.Error(), "no longer a folder") {
		t.Errorf("got %v", err)
	}
	f.holds("plain", "old")
	if got, _ := os.ReadFile(victim); string(got) != "theirs" {
		t.Errorf("the file outside now holds %q", got)
	}

	// A call that can't be undone must not block those before it for good.
	p, err = f.Undo()
	f.must(err)
	_, _ = p.Apply(true)
	if _, err := f.Undo(); !errors.Is(err, ErrNothing) {
		t.Errorf("after two failures: %v", err)
	}
}

func TestFoldersMadeReadOnly(t *testing.T) {
	f := setup(t, "kept/file", "old", "closed/file", "old")
	want := f.tree()
	f.call(func() {
		f.write("kept/file", "new")
		f.write("made/file", "new")
		f.must(errors.Join(os.Chmod(f.path("kept"), 0o555), os.Chmod(f.path("made"), 0o555), os.Chmod(f.path("closed"), 0o100)))
	})
	f.apply(f.Undo())
	f.is(want)
}

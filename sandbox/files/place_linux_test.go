package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/internal/testenv"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// enterTree makes files in a new working folder.
func enterTree(t *testing.T, pairs ...string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	testenv.Write(t, dir, pairs...)
	t.Chdir(dir)
	return dir
}

func locate(t *testing.T, path ...string) *Place {
	t.Helper()
	p, err := Locate(filepath.Join(path...))
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func TestLocateFindsTheRealPath(t *testing.T) {
	dir := enterTree(t, "a/b/f", "", "a/g", "")
	must(t, os.Symlink("a/b", "deep"), os.Symlink("deep/../g", "up"), os.Symlink("deep/new/h", "dangling"), os.Symlink("deep/", "slash"))
	for path, want := range map[string]string{"deep/f": "a/b/f", "up": "a/g", "dangling": "a/b/new/h", "deep/x/y": "a/b/x/y", "slash": "a/b"} {
		if got := locate(t, dir, path).Path; got != filepath.Join(dir, want) {
			t.Errorf("%s leads to %s, want %s", path, got, want)
		}
	}
}

func TestASwapAfterTheCheckRedirectsNothing(t *testing.T) {
	dir := enterTree(t, "open/f", "open", "open/g", "open", "closed/f", "closed")
	read, write, create, swapped := locate(t, dir, "open/f"), locate(t, dir, "open/f"), locate(t, dir, "new/f"), locate(t, dir, "open/g")
	must(t, os.Remove("open/g"), os.Symlink("../closed/f", "open/g"), os.Rename("open", "moved"), os.Symlink("closed", "open"), os.Symlink("closed", "new"))

	f, err := read.Open()
	must(t, err)
	defer f.Close()
	if got, _ := f.ReadString(100); got != "open" {
		t.Errorf("read %q", got)
	}
	if _, err := swapped.Open(); err == nil {
		t.Error("opened through a symlink")
	}
	must(t, write.Write(strings.NewReader("changed")))
	if create.Write(strings.NewReader("changed")) == nil || swapped.Write(strings.NewReader("changed")) == nil {
		t.Error("wrote through a symlink")
	}
	if testenv.Read(t, "closed/f") != "closed" || testenv.Read(t, "moved/f") != "changed" {
		t.Error("the wrong file was written")
	}
}

func TestAFailedWriteLeavesEverythingAsItWas(t *testing.T) {
	dir := enterTree(t, "f", "old")
	if locate(t, dir, "f").Write(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(unix.ENOSPC))) == nil || testenv.Read(t, "f") != "old" {
		t.Error("half a file was written")
	}
	existing, missing := locate(t, dir, "f"), locate(t, dir, "g")
	testenv.Write(t, dir, "f", "theirs", "g", "theirs")
	for _, p := range []*Place{existing, missing} {
		if err := p.Write(strings.NewReader("ours")); !errors.Is(err, ErrChanged) || testenv.Read(t, p.Path) != "theirs" {
			t.Errorf("%s: got %v", p.Path, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestWriteKeepsWhatTheFileHad(t *testing.T) {
	dir := enterTree(t, "f", "old")
	if os.Getuid() == 0 {
		must(t, os.Chown("f", 1234, 1234))
	}
	must(t, os.Chmod("f", 0o750|fs.ModeSetgid))
	attributes := unix.Setxattr("f", "user.note", []byte("x"), 0) == nil
	p := locate(t, dir, "f")
	must(t, p.Write(strings.NewReader("new")))
	if now := locate(t, dir, "f").Info; now.Mode != p.Info.Mode || now.UID != p.Info.UID || now.GID != p.Info.GID {
		t.Errorf("was %+v, is %+v", p.Info, now)
	}
	if _, err := unix.Getxattr("f", "user.note", nil); attributes && err != nil {
		t.Error(err)
	}

	must(t, os.Chmod("f", 0o444))
	if err := locate(t, dir, "f").Write(strings.NewReader("newer")); (err == nil) != (unix.Access("f", unix.W_OK) == nil) {
		t.Errorf("writing a read-only file: %v", err)
	}
}

package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

// scanAnew is the scan of a later run, for which what is on disk now is long settled.
func (s *site) scanAnew() (hidden []string, fresh int) {
	b := New(s.options)
	defer b.Close()
	m := b.openMemo()
	if m == nil {
		s.tb.Fatal("no memo")
	}
	time.Sleep(clockTick)
	m.settled = time.Now()
	scan := b.newScan(math.MaxInt64, nil)
	scan.list = m.read
	scan.run(s.work, b.matcher().at(s.work, true))
	fresh, m.fresh = m.fresh, worthSaving
	m.save()
	return slices.Sorted(maps.Keys(scan.found)), fresh
}

func memoSite(t *testing.T, files ...string) *site {
	t.Setenv("TMPDIR", "/dev/shm") // A container's /tmp is an overlay, which gets no memo.
	s := newSite(t, files...)
	s.options.MemoFile, s.options.Single = filepath.Join(s.home, ".belay", "memo"), true
	return s
}

func TestTheMemoMissesNoSecret(t *testing.T) {
	s := memoSite(t, "a/b/.env", secret, "a/plain", secret, "one/key", secret, "two/key", secret, "odd\n/\xff 1/.env", secret)
	check(t, os.Symlink("one", s.path("current")))
	s.options.Boundary.Hidden = append(s.options.Boundary.Hidden, Pattern{Glob: escape(s.work) + "/current/k*"})
	for _, step := range []struct {
		change func()
		hidden string
	}{
		{func() {}, "odd\n/\xff 1/.env"},
		{func() { check(t, os.Rename(s.path("a/plain"), s.path("a/.env"))) }, "a/.env"},
		{func() { check(t, os.Rename(s.path("a"), s.path("docs/a"))) }, "docs/a/b/.env"},
		{func() { // as tar and rsync do
			before, _ := os.Stat(s.path("docs"))
			testenv.Write(t, s.work, "docs/.env", secret)
			check(t, os.Chtimes(s.path("docs"), before.ModTime(), before.ModTime()))
		}, "docs/.env"},
		{func() {
			s.options.Boundary.Hidden = append(s.options.Boundary.Hidden, Pattern{Glob: escape(s.work) + "/**/guide"})
		}, "docs/guide"},
		{func() {
			check(t, os.Remove(s.path("current")))
			check(t, os.Symlink("two", s.path("current")))
		}, "two/key"},
		{func() { check(t, os.Truncate(s.options.MemoFile, 200)) }, "docs/a/b/.env"},
	} {
		step.change()
		first, read := s.scanAnew()
		second, reread := s.scanAnew()
		if !slices.Contains(first, s.path(step.hidden)) || !slices.Equal(first, second) || read == 0 || reread != 0 {
			t.Fatalf("%q: found %q in %d names, then %q in %d", step.hidden, first, read, second, reread)
		}
	}
}

func TestTheMemoLeavesOutFoldersThatJustChanged(t *testing.T) {
	s := memoSite(t)
	s.scanAnew()
	m := s.box().openMemo()
	m.settled = time.Now().Add(-clockTick)
	testenv.Write(t, s.work, "docs/new", "")
	check(t, m.read(s.path("docs"), func(string, fs.FileMode) (bool, bool) { return true, true }))
	if len(m.now) > 0 {
		t.Errorf("kept %q", m.now)
	}
}

func TestALargeWorkspaceGetsAMemo(t *testing.T) {
	s := memoSite(t, "docs/.env", secret)
	s.scanAnew()
	check(t, os.Remove(s.options.MemoFile))
	for i := range worthSaving / folderCost {
		testenv.Write(t, s.work, fmt.Sprint("filler/", i, "/file"), "")
	}
	s.options.Single = false
	eventually(t, "the memo", func() bool {
		saved := exists(s.options.MemoFile)
		b := New(s.options)
		defer b.Close()
		if got := b.Secrets(); !slices.Equal(got, []string{s.path("docs/.env")}) {
			t.Fatalf("the secrets are %q", got)
		}
		return saved
	})
}

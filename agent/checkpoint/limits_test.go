package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/ignore"
	"github.com/belay-agent/belay/sandbox/files"
)

// scanNearLimit scans the workspace as if spend had already been scanned.
func (f *fixture) scanNearLimit(spend func(*scan)) ([]entry, error) {
	gen, err := f.current()
	f.must(err)
	root, err := files.OpenDir(f.root)
	f.must(err)
	defer root.Close()
	info, err := root.Lstat(".")
	f.must(err)
	sc := newScan(&f.opts, gen)
	spend(sc)
	top := sc.folder(folder{Dir: root, rules: func() *ignore.Rules { return nil }}, ".", info, entry{}, false)
	entries, err := gen.readTree(top.tree)
	f.must(err)
	return entries, sc.finish()
}

func TestWhatIsLeftAfterTheBudgetIsNotCopied(t *testing.T) {
	f := setup(t, "a", "first", "b", "second")
	entries, err := f.scanNearLimit(func(s *scan) { s.budget.Store(1) })
	if err != nil || entries[0].status != saved || entries[1].status != overBudget || strings.Contains(f.stored(), "second") {
		t.Errorf("%+v, %v", entries, err)
	}
}

func TestTooManyFilesLeaveTheFileToolsCovered(t *testing.T) {
	f := setup(t, "a", "1", "b", "1")
	if _, err := f.scanNearLimit(func(s *scan) { s.entries.Store(maxEntries - 1) }); !errors.Is(err, errTooMany) {
		t.Fatalf("got %v", err)
	}
	f.tooMany.Store(true)
	if _, err := f.Before("a command"); !errors.Is(err, errTooMany) {
		t.Errorf("got %v", err)
	}
	f.call(func() { f.write("a", "2") }, f.path("a"))
	f.apply(f.Undo())
	f.holds("a", "1")
}

func TestAFileAtTheLimitIsCovered(t *testing.T) {
	f := setup(t, "big", "")
	f.must(os.Truncate(f.path("big"), MaxFileSize))
	f.call(func() { f.remove("big") })
	f.apply(f.Undo())
	if info, err := os.Stat(f.path("big")); err != nil || info.Size() != MaxFileSize {
		t.Errorf("%v, %v", info, err)
	}
}

func TestFoldersNestedTooDeepAreNamed(t *testing.T) {
	deep := strings.Repeat("d/", maxDepth)
	f := setup(t, deep+"file", "1", "d/near", "1")
	f.call(func() { f.remove("d") })
	f.says(f.apply(f.Undo()), "not covered")
	f.holds("d/near", "1")
}

func TestAFullPackStartsAGeneration(t *testing.T) {
	f := setup(t, "a", "1")
	f.call(func() { f.write("a", "2") })
	f.must(os.Truncate(filepath.Join(f.generationDir(1), "pack"), maxPackSize+1))
	f.call(func() { f.write("a", "3") })
	if _, err := os.Stat(f.generationDir(2)); err != nil {
		t.Error(err)
	}
	f.apply(f.Undo())
	f.apply(f.Undo())
	f.holds("a", "1")
}

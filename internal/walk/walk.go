// Package walk visits a tree in parallel, through pinned folders, leaving out what git ignores.
package walk

import (
	"context"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay-agent/belay/internal/ignore"
	"github.com/belay-agent/belay/sandbox/files"
)

// batch is how many entries of one folder a worker takes at a time.
const batch = 32

// Entry is something found in the tree.
type Entry struct {
	// Dir holds the entry, and is open until the visit returns.
	Dir  *files.Dir
	Name string
	// Path is the real path. Rel is the part below the root, with forward slashes.
	Path, Rel string
	// Type is the type bits of the mode: zero for a regular file.
	Type fs.FileMode
	// Ignored is only ever set with Options.Ignored.
	Ignored bool
}

// Options adjust a walk.
type Options struct {
	// Top is where ignore files start to count when the root is in no repository. It defaults to the root.
	Top string
	// Ignored also visits the ignored entries and .git, marked as such.
	Ignored bool
	// Failed hears of each folder that could not be listed. It is called concurrently.
	Failed func(path string, err error)
}

// Walk calls visit, concurrently and in no order, for each entry below root. It descends into the
// folders for which visit returns true, and never through a symlink. Its error is the context's.
func Walk(ctx context.Context, root *files.Dir, options Options, visit func(Entry) bool) error {
	w := &walker{
		ctx: ctx, options: options, visit: visit, base: len(root.Join("")),
		helpers: make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
	w.share(func() { w.enter(root, ".", ignore.Above(root.Path, options.Top), false) })
	w.running.Wait()
	return ctx.Err()
}

type walker struct {
	ctx     context.Context
	options Options
	visit   func(Entry) bool
	base    int
	helpers chan struct{}
	running sync.WaitGroup
}

// share runs work on another core if one is idle, and else at once. Having no queue keeps the
// number of open folders near the tree's depth.
func (w *walker) share(work func()) {
	select {
	case w.helpers <- struct{}{}:
		w.running.Go(func() {
			work()
			<-w.helpers
		})
	default:
		work()
	}
}

// folder is an open folder, which the last of its users closes.
type folder struct {
	*files.Dir
	rules   *ignore.Rules
	ignored bool
	users   atomic.Int32
}

func (f *folder) release() {
	if f.users.Add(-1) == 0 {
		f.Close()
	}
}

// share is walker.share for work that needs f to stay open.
func (f *folder) share(w *walker, work func()) {
	f.users.Add(1)
	w.share(func() {
		defer f.release()
		work()
	})
}

func (w *walker) enter(parent *files.Dir, name string, rules *ignore.Rules, ignored bool) {
	dir, err := parent.Sub(name)
	if err != nil {
		w.fail(parent.Join(name), err)
		return
	}
	f := &folder{Dir: dir, ignored: ignored}
	f.users.Add(1)
	defer f.release()
	entries, err := dir.Entries()
	if err != nil {
		w.fail(dir.Path, err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	f.rules = rules.Enter(dir, has(".git"), has(ignore.File))
	for ; len(entries) > batch; entries = entries[batch:] {
		some := entries[:batch]
		f.share(w, func() { w.visitAll(f, some) })
	}
	w.visitAll(f, entries)
}

func (w *walker) visitAll(f *folder, entries []fs.DirEntry) {
	for _, entry := range entries {
		if w.ctx.Err() != nil {
			return
		}
		e := Entry{Dir: f.Dir, Name: entry.Name(), Path: f.Join(entry.Name()), Type: entry.Type()}
		e.Rel = filepath.ToSlash(e.Path[w.base:])
		ignored := f.ignored || e.Name == ".git" || f.rules.Ignores(e.Path, entry.IsDir())
		e.Ignored = ignored && (e.Name == ".git" || !f.rules.Tracks(e.Path, entry.IsDir()))
		if (!e.Ignored || w.options.Ignored) && w.visit(e) && entry.IsDir() {
			f.share(w, func() { w.enter(f.Dir, entry.Name(), f.rules, ignored) })
		}
	}
}

func (w *walker) fail(path string, err error) {
	if w.options.Failed != nil {
		w.options.Failed(path, err)
	}
}

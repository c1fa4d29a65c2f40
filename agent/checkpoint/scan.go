package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-agent/belay/internal/ignore"
	"github.com/belay-agent/belay/sandbox/files"
)

const (
	// MaxFileSize is the size above which a file is not saved.
	MaxFileSize = 25 << 20
	// maxSaved bounds what one snapshot of the workspace copies.
	maxSaved   = 1 << 30
	maxEntries = 2_000_000
	maxDepth   = 200

	// batch is how many files of one folder a worker takes at a time.
	batch = 256
	// Files up to smallFile are read side by side, and larger ones in turn.
	smallFile = 256 << 10
	// copyFirst is how many files are simply copied before git's index is worth reading.
	copyFirst = 32
)

var errTooMany = errors.New("the workspace has over 2,000,000 files that git doesn't ignore")

// scan takes one snapshot. It doesn't use package walk because it lists only the folders that changed,
// and reads only the files that did: the rest costs one lstat each.
type scan struct {
	opts  *Options
	gen   *generation
	start time.Time
	// sticky keeps covering what the last snapshot did, even if it has since become ignored.
	sticky bool
	// index is nil outside a repository. lean is set if its objects are safe with us.
	index func() *gitIndex
	lean  bool

	helpers                 chan struct{}
	entries, copies, budget atomic.Int64
	buffers                 sync.Pool
	large                   sync.Mutex
	err                     atomic.Pointer[error]
}

func newScan(opts *Options, gen *generation) *scan {
	s := &scan{opts: opts, gen: gen, start: time.Now(), helpers: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	s.budget.Store(maxSaved)
	s.buffers.New = func() any { return new([smallFile + 1]byte) }
	return s
}

func (s *scan) fail(err error) {
	if err != nil {
		s.err.CompareAndSwap(nil, &err)
	}
}

// finish returns the first error of the scan.
func (s *scan) finish() error {
	s.fail(s.gen.listBlobs())
	if err := s.err.Load(); err != nil {
		return *err
	}
	return nil
}

// share runs work on another core if one is idle, and else at once.
func (s *scan) share(running *sync.WaitGroup, work func()) {
	select {
	case s.helpers <- struct{}{}:
		running.Go(func() {
			work()
			<-s.helpers
		})
	default:
		work()
	}
}

// folder is an open folder and what applies in it.
type folder struct {
	*files.Dir
	// prefix is the path below the workspace, with a final slash unless it is empty.
	prefix string
	depth  int
	// rules is nil inside .git. It is seldom called, since stamp tells when the rules are as before.
	rules   func() *ignore.Rules
	stamp   uint64
	ignored bool
}

// folder scans the folder called name in parent, which was old at the last snapshot.
func (s *scan) folder(parent folder, name string, info files.Info, old entry, isIgnored bool) entry {
	e := entry{name: name, mode: info.Mode, status: saved, stamp: stampOf(info), racy: isRacy(info, s.start)}
	dir, err := parent.Sub(name)
	if err != nil {
		e.status = unreadable
		return e
	}
	defer dir.Close()
	f := folder{Dir: dir, depth: parent.depth + 1, ignored: isIgnored}
	if name != "." {
		f.prefix = parent.prefix + name + "/"
	}
	known, err := s.gen.readTree(old.tree)
	listed := err == nil && old.status == saved && old.stamp == e.stamp && !old.racy
	if err != nil {
		old = entry{}
	}
	entries := slices.Clone(known)
	if !listed {
		if entries, err = s.list(dir); err != nil || f.depth > maxDepth {
			e.status = unreadable
			return e
		}
	}
	if s.entries.Add(int64(len(entries))) > maxEntries {
		s.fail(errTooMany)
	}
	f.inherit(parent, entries)
	if e.rules = f.stamp; !listed || old.rules != e.rules {
		if s.classify(f, entries, known, old.rules == e.rules) {
			e.rules = 0 // Have the next snapshot look again.
		}
	}
	s.update(f, entries)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.status == absent })
	if e.tree = old.tree; !slices.Equal(entries, known) {
		e.tree, err = s.gen.writeTree(entries)
		s.fail(err)
	}
	return e
}

func (s *scan) list(dir *files.Dir) ([]entry, error) {
	found, err := dir.Entries()
	slices.SortFunc(found, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	entries := make([]entry, len(found))
	for i, e := range found {
		entries[i] = entry{name: e.Name(), mode: e.Type()}
	}
	return entries, err
}

// inherit works out the ignore rules of f, which holds entries.
func (f *folder) inherit(parent folder, entries []entry) {
	f.rules, f.stamp = parent.rules, parent.stamp
	if f.ignored {
		f.stamp = mix(f.stamp, 1)
	}
	has := func(name string) bool {
		_, ok := slices.BinarySearchFunc(entries, entry{name: name}, byName)
		return ok
	}
	dir, hasGit, hasFile := f.Dir, has(".git"), has(ignore.File)
	if parent.rules == nil || !hasGit && !hasFile {
		return
	}
	info, _ := dir.Lstat(ignore.File) // The zero Info stands for a missing file.
	f.stamp = mix(f.stamp, stampOf(info), 2)
	f.rules = sync.OnceValue(func() *ignore.Rules { return parent.rules().Enter(dir, hasGit, hasFile) })
}

// classify marks the entries that are ignored or watched, and fills in what is known of the others.
// It reports whether it went on covering an entry only because the scan is sticky.
func (s *scan) classify(f folder, entries, known []entry, sameRules bool) (stuck bool) {
	for i := range entries {
		e := &entries[i]
		old := find(known, e.name)
		if old.mode.Type() != e.mode.Type() {
			old = entry{name: e.name}
		}
		if sameRules && old.status != absent {
			*e = old
			continue
		}
		switch kind := s.coverage(f, e); {
		case kind == saved && (old.status == ignored || old.status == watched):
			*e = entry{name: e.name, mode: e.mode.Type()}
		case kind == saved || kind == old.status:
			old.mode |= e.mode.Type()
			*e = old
		case s.sticky && old.status == saved:
			*e, stuck = old, true
		default:
			*e = entry{name: e.name, mode: e.mode.Type(), status: kind}
		}
	}
	return stuck
}

// coverage returns saved, watched or ignored.
func (s *scan) coverage(f folder, e *entry) status {
	switch {
	case f.rules == nil:
		return saved
	case e.name == ".git":
		return ignored
	case !f.ignored && !f.rules().Ignores(f.Join(e.name), e.isDir()):
		return saved
	case s.index != nil && s.index().tracks(f.prefix, e.name):
		return saved
	case s.opts.Watch(f.prefix + e.name):
		return watched
	default:
		return ignored
	}
}

// update brings entries up to date with the disk. One that has gone becomes absent.
func (s *scan) update(f folder, entries []entry) {
	var running sync.WaitGroup
	visit := func(some []entry) {
		for i := range some {
			if e := &some[i]; e.status != ignored && s.err.Load() == nil {
				s.visit(f, e, &running)
			}
		}
	}
	for ; len(entries) > batch; entries = entries[batch:] {
		some := entries[:batch]
		s.share(&running, func() { visit(some) })
	}
	visit(entries)
	running.Wait()
}

func (s *scan) visit(f folder, e *entry, running *sync.WaitGroup) {
	info, err := f.Lstat(e.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		*e = entry{name: e.name}
	case err != nil:
		*e = entry{name: e.name, mode: e.mode, status: unreadable}
	case !info.Mode.IsDir() && !e.racy && e.stamp == stampOf(info):
	case s.excluded(f, e.name):
		*e = entry{name: e.name, mode: info.Mode.Type(), status: ignored}
	case info.Mode.IsDir():
		s.share(running, func() { *e = s.subfolder(f, info, *e) })
	case e.status == watched:
		*e = entry{name: e.name, mode: info.Mode, status: watched, stamp: stampOf(info)}
	default:
		*e = s.file(f, e.name, info, *e)
	}
}

func (s *scan) subfolder(parent folder, info files.Info, old entry) entry {
	// A folder that is ignored is entered only for the tracked or watched files in it.
	isIgnored := parent.ignored
	if parent.rules != nil && !isIgnored {
		isIgnored = parent.rules().Ignores(parent.Join(old.name), true)
	}
	e := s.folder(parent, old.name, info, old, isIgnored)
	if old.status == watched && e.status == saved {
		e.status = watched
	}
	return e
}

func (s *scan) excluded(f folder, name string) bool {
	return slices.ContainsFunc(s.opts.Exclude, func(path string) bool {
		return strings.HasSuffix(path, name) && path == f.Join(name)
	})
}

// file saves what is not a folder.
func (s *scan) file(f folder, name string, info files.Info, old entry) entry {
	e := entry{name: name, mode: info.Mode, status: saved, stamp: stampOf(info), racy: isRacy(info, s.start)}
	var tracked *indexed
	if s.lean && f.rules != nil && s.copies.Add(1) > copyFirst {
		tracked = s.index().find(f.prefix, name)
	}
	switch {
	case info.Mode.Type() == fs.ModeSymlink:
		target, err := f.Readlink(name)
		if err != nil {
			e.status = unreadable
			return e
		}
		s.keep(&e, []byte(target), old, nil)
	case !info.Mode.IsRegular():
		e.status = special
	case info.Size > MaxFileSize:
		e.status = large
	case tracked != nil && s.index().vouches(tracked, info):
		e.id, e.size = tracked.id, info.Size
	case f.rules != nil && s.opts.Hidden(f.Join(name)):
		e.status = secret
	case s.budget.Load() < 0:
		e.status = overBudget
	default:
		if err := s.read(f.Dir, name, func(content []byte) { s.keep(&e, content, old, tracked) }); err != nil {
			e.status = unreadable
		}
	}
	return e
}

// read passes a file's content to use, which must not keep it.
func (s *scan) read(dir *files.Dir, name string, use func([]byte)) error {
	f, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	buffer := s.buffers.Get().(*[smallFile + 1]byte)
	defer s.buffers.Put(buffer)
	content := bytes.NewBuffer(buffer[:0])
	if f.Info.Size > smallFile-bytes.MinRead {
		s.large.Lock()
		defer s.large.Unlock()
		content.Grow(int(min(f.Info.Size, MaxFileSize)) + bytes.MinRead)
	}
	if _, err := content.ReadFrom(io.LimitReader(f, MaxFileSize+1)); err != nil {
		return err
	}
	if content.Len() > MaxFileSize {
		return files.ErrChanged
	}
	use(content.Bytes())
	return nil
}

// keep makes content that of e, and stores it unless the last snapshot or git has it.
func (s *scan) keep(e *entry, content []byte, old entry, tracked *indexed) {
	e.id, e.size = idOf(content), int64(len(content))
	switch {
	case old.status == saved && old.id == e.id:
		e.at = old.at
	case tracked == nil || tracked.id != e.id:
		var err error
		e.at, err = s.gen.writeBlob(e.id, content)
		s.fail(err)
		s.budget.Add(-e.size)
	}
}

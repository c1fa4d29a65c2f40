package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// finding is a path that a Hidden pattern matches, or a folder that can't be looked into.
type finding struct {
	isDir, isLink bool
	// rules is empty for a folder that can't be looked into.
	rules []*rule
}

// scan looks for what Hidden patterns match below some folders, on all processors.
type scan struct {
	box *Box
	// enter is called before a folder is read, and may be nil.
	enter func(dir string)
	list  lister
	// budget is how many names may still be looked at; a folder counts as folderCost of them.
	budget *atomic.Int64

	workers chan struct{}
	group   sync.WaitGroup
	mu      sync.Mutex
	found   map[string]finding
}

const folderCost = 32

// lister calls each for the entries of dir until it wants no more. It may leave out those that didn't matter before.
type lister func(dir string, each func(name string, kind fs.FileMode) (matters, more bool)) error

func listAll(dir string, each func(string, fs.FileMode) (matters, more bool)) error {
	return readFolder(dir, func(name string, kind fs.FileMode) bool {
		_, more := each(name, kind)
		return more
	})
}

func (b *Box) newScan(budget int64, enter func(string)) *scan {
	s := &scan{box: b, enter: enter, list: listAll, budget: new(atomic.Int64), found: map[string]finding{}}
	s.workers = make(chan struct{}, min(runtime.GOMAXPROCS(0), 8)-1)
	s.budget.Store(budget)
	return s
}

// run scans path, which is at the given place. It reports false if the budget ran out.
func (s *scan) run(path string, at place) bool {
	if info, err := os.Lstat(path); err == nil {
		s.visit(path, info.Mode().Type(), at, nil)
	} else if errors.Is(err, fs.ErrPermission) {
		s.note(path, finding{isDir: true})
	}
	s.group.Wait()
	return s.budget.Load() >= 0
}

// visit looks at one path. The rules that are known to hide its folder need no second finding.
func (s *scan) visit(path string, kind fs.FileMode, at place, known []*rule) {
	m := s.box.matcher()
	rules := slices.DeleteFunc(m.closing(at, path, kind.IsDir()), func(r *rule) bool { return !r.hidden || slices.Contains(known, r) })
	if len(rules) > 0 {
		s.note(path, finding{kind.IsDir(), kind&fs.ModeSymlink != 0, rules})
		if kind&fs.ModeSymlink != 0 {
			s.box.linked.add(path, rules[0])
		}
	}
	// A Soft folder may be opened, and what is hidden in it must then stay so.
	sealed := slices.ContainsFunc(rules, func(r *rule) bool { return !r.Soft })
	if !kind.IsDir() || sealed || s.skips(path) || !m.mayHide(at, path) {
		return
	}
	at.states = slices.Clone(at.states)
	select {
	case s.workers <- struct{}{}:
		s.group.Go(func() {
			s.folder(path, at)
			<-s.workers
		})
	default:
		s.folder(path, at)
	}
}

// skips tells the large folders in which nobody keeps a file of their own.
func (s *scan) skips(dir string) bool {
	return dir == "/proc" || dir == "/sys" || dir == "/dev" || s.box.isOwn(dir) ||
		filepath.Base(dir) == "objects" && filepath.Base(filepath.Dir(dir)) == ".git"
}

func (s *scan) folder(dir string, at place) {
	if s.budget.Add(-folderCost) < 0 {
		return
	}
	if s.enter != nil {
		s.enter(dir)
	}
	m := s.box.matcher()
	buffer := make([]*node, 0, 8)
	each := func(name string, kind fs.FileMode) (matters, more bool) {
		next := m.step(at, name, buffer)
		if matters = kind.IsDir() || len(next.matched(false)) > 0; matters {
			s.visit(filepath.Join(dir, name), kind, next, next.above)
		}
		return matters, s.budget.Add(-1) >= 0
	}
	if names, ok := at.onlyNames(); ok && !m.fold {
		for _, name := range names {
			if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				each(name, info.Mode().Type())
			}
		}
		return
	}
	err := s.list(dir, each)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		s.note(dir, finding{isDir: true})
	}
}

// onlyNames lists the names that can lead to a hidden path from p, if they are few and literal.
func (p place) onlyNames() ([]string, bool) {
	var names []string
	for _, n := range p.states {
		if len(n.hides) == 0 {
			continue
		}
		if n.loops || len(n.wild) > 0 || len(names)+len(n.literal) > folderCost {
			return nil, false
		}
		names = slices.AppendSeq(names, maps.Keys(n.literal))
	}
	return names, true
}

func (s *scan) note(path string, f finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found[path] = f
}

// readFolder calls each for the entries of dir until it returns false.
func readFolder(dir string, each func(name string, kind fs.FileMode) bool) error {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A command may have put a FIFO in its place.
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		entries, err := f.ReadDir(1024)
		for _, entry := range entries {
			if !each(entry.Name(), entry.Type()) {
				return nil
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// linkedSecrets are the files that hidden symbolic links lead to, which are hidden with them.
type linkedSecrets struct {
	mu      sync.RWMutex
	targets map[string]*rule
}

func (l *linkedSecrets) add(link string, r *rule) {
	target := realPath(link)
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.targets == nil {
		l.targets = map[string]*rule{}
	}
	l.targets[target] = r
}

func (l *linkedSecrets) rule(path string) *rule {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.targets[path]
}

func (l *linkedSecrets) findings() map[string]finding {
	l.mu.RLock()
	defer l.mu.RUnlock()
	found := map[string]finding{}
	for path, r := range l.targets {
		found[path] = finding{rules: []*rule{r}}
	}
	return found
}

package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// scratch is a session's temporary space: a private folder, and the names that the session made
// directly in the machine's shared temporary folders.
type scratch struct {
	// base holds tmp, and beside it what belay prepares for commands.
	base, tmp string
	shared    []string
	// kept are the workspace and HOME, which are no scratch even if they lie in a shared folder.
	kept []string

	mu   sync.RWMutex
	made map[string]bool
}

func newScratch(kept ...string) (*scratch, error) {
	s := &scratch{made: map[string]bool{}, kept: kept, shared: []string{realPath(os.TempDir())}}
	if runtime.GOOS != "windows" {
		s.shared = []string{realPath("/tmp"), realPath("/dev/shm")}
	}
	base, err := os.MkdirTemp(realPath(os.TempDir()), "belay-")
	if err == nil {
		s.base, s.tmp = base, filepath.Join(base, "tmp")
		err = os.Mkdir(s.tmp, 0o700)
	}
	if err != nil {
		return s, fmt.Errorf("cannot make a temporary folder (set TMPDIR to one that is writable): %w", err)
	}
	return s, nil
}

// top returns the entry of a shared folder that path is or lies in.
func (s *scratch) top(path string) (string, bool) {
	for _, dir := range s.shared {
		if path != dir && within(dir, path) {
			name, _, _ := strings.Cut(path[len(dir)+1:], string(filepath.Separator))
			top := path[:len(dir)+1+len(name)]
			return top, !slices.ContainsFunc(s.kept, func(kept string) bool { return within(top, kept) })
		}
	}
	return "", false
}

// holds reports whether path is in what the session has made.
func (s *scratch) holds(path string) bool {
	top, ok := s.top(path)
	s.mu.RLock()
	defer s.mu.RUnlock()
	return within(s.tmp, path) || ok && s.made[top]
}

// has reports whether path is the session's, or would be once it is made.
func (s *scratch) has(path string) bool {
	return s.holds(path) || s.isNew(path)
}

func (s *scratch) isNew(path string) bool {
	top, ok := s.top(path)
	if !ok {
		return false
	}
	_, err := os.Lstat(top)
	return errors.Is(err, fs.ErrNotExist)
}

// claimNew takes the name that path needs in a shared folder, if nobody has it.
func (s *scratch) claimNew(path string) {
	if top, ok := s.top(path); ok && s.isNew(path) {
		s.record(top, true)
	}
}

// record notes that the session made or removed path.
func (s *scratch) record(path string, made bool) {
	if top, ok := s.top(path); !ok || top != path {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if made {
		s.made[path] = true
	} else {
		delete(s.made, path)
	}
}

func (s *scratch) entries() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.made))
}

// removeAll deletes a folder, even if a tool left parts of it read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

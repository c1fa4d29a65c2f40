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
	"syscall"

	"github.com/gofrs/flock"
)

const scratchPrefix, lockName = "belay-", "session.lock"

// scratch is a session's temporary space: a private folder, and the names that the session made
// directly in the machine's shared temporary folders.
type scratch struct {
	// base holds tmp, and beside it what belay prepares for commands.
	base, tmp string
	// lock is held for as long as the session lives.
	lock   *flock.Flock
	shared []string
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
	base, err := os.MkdirTemp(realPath(os.TempDir()), scratchPrefix)
	if err == nil {
		s.base, s.tmp = base, filepath.Join(base, "tmp")
		s.lock = flock.New(filepath.Join(base, lockName))
		_, _ = s.lock.TryLock() // Where files can't be locked, no session can take this one for ended.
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

// close removes the private folder, and those that killed sessions of this user have left.
func (s *scratch) close() error {
	if s.lock == nil {
		return nil
	}
	s.lock.Close()
	err := removeAll(s.base)
	parent := filepath.Dir(s.base)
	_ = readFolder(parent, func(name string, kind fs.FileMode) bool {
		if dir := filepath.Join(parent, name); kind.IsDir() && strings.HasPrefix(name, scratchPrefix) && isAbandoned(dir) {
			_ = removeAll(dir)
		}
		return true
	})
	return err
}

// isAbandoned looks for tmp first, because a session makes that only once it holds its lock.
func isAbandoned(dir string) bool {
	if info, err := os.Lstat(filepath.Join(dir, "tmp")); err != nil || !isUsers(info) {
		return false
	}
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY|syscall.O_NONBLOCK))
	defer lock.Close()
	free, _ := lock.TryLock()
	return free
}

// removeAll deletes a folder, even if a tool left parts of it read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		root.Close()
	}
	return os.RemoveAll(dir)
}

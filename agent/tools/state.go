package tools

import (
	"hash/maphash"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox/files"
)

// State is what the tools remember for one agent. It is safe for concurrent use.
type State struct {
	seed             maphash.Seed
	workspace, start string

	mu  sync.Mutex
	dir string
	// seen is the content that the model last saw, by real path.
	seen map[string]version
	// previewed is what the diff shown for a call was made from.
	previewed map[call.Args]basis
}

// version identifies the content of a file.
type version struct {
	size int64
	sum  uint64
}

// basis is all that a file tool's change depends on, apart from its arguments.
type basis struct {
	path   string
	exists bool
	version
}

// NewState returns the state of an agent whose commands begin in dir.
func NewState(workspace, dir string) *State {
	return &State{
		seed: maphash.MakeSeed(), workspace: workspace, start: dir, dir: dir,
		seen: map[string]version{}, previewed: map[call.Args]basis{},
	}
}

// Dir is the working folder. If that was deleted, it becomes the nearest folder above it, but one
// outside the starting folder gives way to the starting folder. It never climbs out of the workspace.
func (s *State) Dir() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if isDir(s.dir) {
		return s.dir
	}
	if _, inside := below(s.start, s.dir); !inside {
		s.dir = s.start
	}
	for !isDir(s.dir) && s.dir != s.workspace && s.dir != filepath.Dir(s.dir) {
		s.dir = filepath.Dir(s.dir)
	}
	return s.dir
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (s *State) setDir(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dir = dir
}

// Stale lists the files that changed or vanished since the model last saw them.
func (s *State) Stale() []string {
	s.mu.Lock()
	seen := maps.Clone(s.seen)
	s.mu.Unlock()
	maps.DeleteFunc(seen, s.current)
	return slices.Sorted(maps.Keys(seen))
}

func (s *State) current(path string, v version) bool {
	place, err := files.Locate(path)
	if err != nil {
		return false
	}
	defer place.Close()
	if place.Path != path || place.Info.Size != v.size {
		return false
	}
	f, err := place.Open()
	if err != nil {
		return false
	}
	defer f.Close()
	hash := s.newHash()
	_, err = io.Copy(hash, f)
	return err == nil && hash.Sum64() == v.sum
}

func (s *State) newHash() *maphash.Hash {
	hash := new(maphash.Hash)
	hash.SetSeed(s.seed)
	return hash
}

func (s *State) versionOf(content string) version {
	return version{int64(len(content)), maphash.String(s.seed, content)}
}

// saw records that the model knows this version of a file, and reports whether that is news.
func (s *State) saw(path string, v version) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.seen[path] == v
	s.seen[path] = v
	return !known
}

func (s *State) lastSeen(path string) (version, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v, ok := s.seen[path]
	return v, ok
}

func (s *State) notePreview(args call.Args, b basis) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.previewed[args] = b
}

// matchesPreview reports whether b is what the call's preview, if it had one, was made from.
func (s *State) matchesPreview(args call.Args, b basis) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown, ok := s.previewed[args]
	delete(s.previewed, args)
	return !ok || shown == b
}

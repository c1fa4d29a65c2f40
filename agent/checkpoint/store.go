// Package checkpoint takes back what a call did to the workspace, whichever program did it. It
// snapshots the files before and after each changing call, outside the repository and without
// running git.
//
// It can't tell who made a change: what the user saves while a call runs counts as the call's, and
// what a background command writes between calls counts as the user's.
package checkpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/internal/ignore"
	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/sandbox/files"
)

const maxLabel = 200

// Options configure a Store.
type Options struct {
	// Dir holds the checkpoints of this workspace. Several processes may share it.
	Dir       string
	Workspace string
	// Session owns the steps that the Store makes, and limits it to those. Empty stands for all.
	Session string
	// Hidden reports whether the file at an absolute path is a secret, which is never saved. It is
	// called concurrently.
	Hidden func(path string) bool
	// Protected reports whether commands are kept from writing the file at an absolute path.
	Protected func(path string) bool
	// Secrets has the values to cut out of other files. It must still have them for a restore.
	Secrets *redact.Redactor
	// Watch reports whether a path, relative and with forward slashes, later runs outside the sandbox.
	// It is also asked about ignored folders, and called concurrently.
	Watch func(path string) bool
	// Exclude lists absolute paths that are no part of the workspace's work, such as the audit log.
	Exclude []string
}

// Store is the checkpoints of one workspace. It is safe for concurrent use.
type Store struct {
	opts    Options
	resolve sync.Once
	// tooMany spares later calls the scan that would find it out again.
	tooMany atomic.Bool

	mu      sync.Mutex
	session string
	open    map[int]*generation
}

// New returns a Store, and touches no file.
func New(opts Options) *Store {
	return &Store{opts: opts, session: opts.Session, open: map[int]*generation{}}
}

// SetSession switches to another session.
func (s *Store) SetSession(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = id
}

func (s *Store) currentSession() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.session
}

// Close releases the Store's files.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.open {
		g.close()
	}
	clear(s.open)
}

// Call is a changing call that is under way.
type Call struct {
	store *Store
	step  step
	paths []string
}

// Changes is what a call changed. Paths have forward slashes, and are relative inside the workspace.
type Changes struct {
	Paths []string
	// Watched is those of them that later run outside the sandbox.
	Watched []string
}

// Before saves what a call may change: the given absolute paths, or with none, the whole workspace.
// The label, which names the call to the user, is stored, so it must be redacted.
func (s *Store) Before(label string, paths ...string) (*Call, error) {
	gen, err := s.current()
	if err == nil && len(paths) > 0 {
		paths, err = targets(s.opts.Workspace, paths)
	}
	c := &Call{store: s, step: s.newStep(byCall, label, gen), paths: paths}
	if err == nil && len(paths) > 0 {
		c.step.Before, _, err = s.snapPaths(gen, paths)
	} else if err == nil {
		repo := repository(s.opts.Workspace)
		c.step.GitDir, c.step.CommonDir = repo.GitDir, repo.CommonDir
		c.step.Before, err = s.snapAll(gen, repo, gen.head(), false)
	}
	if err == nil {
		err = gen.record(c.step)
	}
	if err != nil {
		return nil, fmt.Errorf("saving a checkpoint: %w", err)
	}
	return c, nil
}

// After completes the checkpoint, whether the call succeeded or not.
func (c *Call) After() (Changes, error) {
	changes, err := c.finish()
	if err != nil {
		return Changes{}, fmt.Errorf("the checkpoint is incomplete: %w", err)
	}
	var result Changes
	for _, ch := range changes {
		if ch.from.status == ignored || ch.to.status == ignored || ch.onlyFolder() {
			continue
		}
		result.Paths = append(result.Paths, ch.path)
		if c.store.opts.Watch(ch.path) {
			result.Watched = append(result.Watched, ch.path)
		}
	}
	return result, nil
}

func (c *Call) finish() ([]change, error) {
	st, end := &c.step, step{ID: c.step.ID}
	var err error
	if st.Before.Exact {
		end.After, _, err = c.store.snapPaths(st.gen, c.paths)
	} else {
		end.After, err = c.store.snapAll(st.gen, c.store.repoOf(st), st.Before, true)
	}
	if err != nil {
		return nil, err
	}
	end.Ended = time.Now()
	if err := st.gen.record(end); err != nil {
		return nil, err
	}
	return changesBetween(st.gen, st.Before, st.gen, end.After)
}

// onlyFolder reports whether no file or symlink is involved.
func (c change) onlyFolder() bool {
	return (c.from.isDir() || c.from.status == absent) && (c.to.isDir() || c.to.status == absent)
}

func (s *Store) newStep(kind kind, label string, gen *generation) step {
	if len(label) > maxLabel {
		label = strings.ToValidUTF8(label[:maxLabel], "") + "…"
	}
	return step{ID: rand.Text()[:16], Kind: kind, Session: s.currentSession(), Label: label, Began: time.Now(), gen: gen}
}

func (s *Store) repoOf(st *step) gitinfo.Repo {
	if st.GitDir == "" {
		return gitinfo.Repo{}
	}
	return gitinfo.Repo{Root: s.opts.Workspace, GitDir: st.GitDir, CommonDir: st.CommonDir}
}

func (s *Store) snapPaths(gen *generation, paths []string) (snapshot, []entry, error) {
	sc := newScan(&s.opts, gen)
	entries := sc.paths(paths)
	tree := sc.rewrite(treeRef{}, nil, entries)
	return snapshot{Files: tree, Exact: true}, entries, sc.finish()
}

// snapAll takes a snapshot of the workspace, reading only what differs from last.
func (s *Store) snapAll(gen *generation, repo gitinfo.Repo, last snapshot, sticky bool) (snapshot, error) {
	workspace := s.opts.Workspace
	if home, _ := os.UserHomeDir(); repo.Root == "" && (workspace == realPath(home) || workspace == filepath.Dir(workspace)) {
		return snapshot{}, fmt.Errorf("%s is too wide a workspace to save; start belay in a project's folder", workspace)
	}
	if s.tooMany.Load() {
		return snapshot{}, errTooMany
	}
	root, err := files.OpenDir(workspace)
	if err != nil {
		return snapshot{}, err
	}
	defer root.Close()
	info, err := root.Lstat(".")
	if err != nil {
		return snapshot{}, err
	}
	var snap snapshot
	sc := newScan(&s.opts, gen)
	sc.sticky = sticky
	above := folder{Dir: root, stamp: 1, rules: func() *ignore.Rules { return nil }}
	if repo.Root != "" {
		sc.index = sync.OnceValue(func() *gitIndex { return readIndex(repo) })
		if last == (snapshot{}) {
			go sc.index() // A first snapshot is about to need it.
		}
		snap.Git = sc.git(repo, last.Git)
		if exclude, err := os.Stat(filepath.Join(repo.CommonDir, "info", "exclude")); err == nil {
			above.stamp = mix(uint64(exclude.Size()), uint64(exclude.ModTime().UnixNano()))
		}
	}
	known, _ := gen.readTree(last.Files) // What is damaged is saved anew.
	top := sc.folder(above, ".", info, find(known, "."), false)
	if top.status != saved {
		return snapshot{}, fmt.Errorf("%s can't be listed", workspace)
	}
	snap.Files = sc.rewrite(last.Files, known, []entry{top})
	if err := sc.finish(); err != nil || snap == last {
		s.tooMany.Store(errors.Is(err, errTooMany))
		return snap, err
	}
	return snap, gen.setHead(snap)
}

func realPath(path string) string {
	place, err := files.Locate(path)
	if err != nil {
		return path
	}
	place.Close()
	return place.Path
}

// generations opens all that exist, oldest first, and returns the number of the last.
func (s *Store) generations() (all []*generation, last int, err error) {
	s.resolve.Do(func() {
		s.opts.Workspace = realPath(s.opts.Workspace)
		s.opts.Exclude = append(slices.Clone(s.opts.Exclude), s.opts.Dir)
		for i, path := range s.opts.Exclude {
			s.opts.Exclude[i] = realPath(path)
		}
	})
	numbers, err := generationsIn(filepath.Join(s.opts.Dir, formatDir))
	for _, last = range numbers[max(len(numbers)-2, 0):] {
		g, failed := s.generation(last)
		all, err = append(all, g), errors.Join(err, failed)
	}
	return all, last, err
}

func (s *Store) generationDir(number int) string {
	return filepath.Join(s.opts.Dir, formatDir, strconv.Itoa(number))
}

func (s *Store) generation(number int) (g *generation, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g = s.open[number]; g == nil || g.gone() {
		if g, err = openGeneration(s.generationDir(number), s.opts.Secrets); err == nil {
			s.open[number] = g
		}
	}
	return g, err
}

// current returns the generation to write to. When that is a new one, it prunes the old.
func (s *Store) current() (*generation, error) {
	all, last, err := s.generations()
	if err != nil {
		return nil, err
	}
	if len(all) > 0 && !all[len(all)-1].spent() {
		return all[len(all)-1], nil
	}
	numbers, _ := generationsIn(filepath.Join(s.opts.Dir, formatDir))
	for _, number := range numbers {
		if number < last {
			s.prune(number)
		}
	}
	return s.generation(last + 1)
}

func (s *Store) prune(number int) {
	s.mu.Lock()
	if g := s.open[number]; g != nil {
		g.close()
		delete(s.open, number)
	}
	s.mu.Unlock()
	_ = os.RemoveAll(s.generationDir(number)) // What stays is tried again at the next pruning.
}

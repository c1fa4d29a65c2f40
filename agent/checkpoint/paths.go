package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/ignore"
	"github.com/belay-agent/belay/sandbox/files"
)

// A path in a snapshot has forward slashes. It is relative to the workspace, or else absolute.

var errNoFolder = errors.New("is no longer a folder")

// cursor reaches the folders of such paths without following a symlink. It keeps the last one open,
// since paths come in order.
type cursor struct {
	workspace string
	// open[i+1] is the folder names[i] in open[i], and open[0] is base.
	base  string
	names []string
	open  []*files.Dir
}

// parent returns the folder that holds p, valid until the next call, and p's name in it.
func (c *cursor) parent(p string, create bool) (*files.Dir, string, error) {
	base := c.workspace
	if native := filepath.FromSlash(p); filepath.IsAbs(native) {
		base = filepath.VolumeName(native) + string(filepath.Separator)
		p = p[len(base):]
	}
	if base != c.base {
		c.close()
		root, err := files.OpenDir(base)
		if err != nil {
			return nil, "", err
		}
		c.base, c.open = base, []*files.Dir{root}
	}
	names := strings.Split(p, "/")
	names, name := names[:len(names)-1], names[len(names)-1]
	shared := 0
	for shared < len(names) && shared < len(c.names) && names[shared] == c.names[shared] {
		shared++
	}
	c.leave(shared)
	for _, name := range names[shared:] {
		sub, err := enter(c.open[len(c.open)-1], name, create)
		if err != nil {
			return nil, "", err
		}
		c.names, c.open = append(c.names, name), append(c.open, sub)
	}
	return c.open[len(c.open)-1], name, nil
}

func enter(dir *files.Dir, name string, create bool) (*files.Dir, error) {
	info, err := dir.Lstat(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		err = dir.Mkdir(name, 0o777)
	} else if err == nil && !info.Mode.IsDir() {
		err = fmt.Errorf("%s %w", dir.Join(name), errNoFolder)
	}
	if err != nil {
		return nil, err
	}
	return dir.Sub(name)
}

// leave closes all but the first depth folders below the base.
func (c *cursor) leave(depth int) {
	for _, dir := range c.open[depth+1:] {
		dir.Close()
	}
	c.names, c.open = c.names[:depth], c.open[:depth+1]
}

func (c *cursor) close() {
	for _, dir := range c.open {
		dir.Close()
	}
	c.base, c.names, c.open = "", nil, nil
}

func missing(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoFolder) }

// paths saves just the given paths, which are sorted, whether git ignores them or not. Each entry is
// named by its whole path.
func (s *scan) paths(paths []string) []entry {
	s.budget.Store(math.MaxInt64)
	c := cursor{workspace: s.opts.Workspace}
	defer c.close()
	entries := make([]entry, len(paths))
	for i, p := range paths {
		var info files.Info
		dir, name, err := c.parent(p, false)
		if err == nil {
			info, err = dir.Lstat(name)
		}
		switch {
		case missing(err):
		case err != nil:
			entries[i].status = unreadable
		case info.Mode.IsDir():
			entries[i] = entry{mode: info.Mode, status: saved}
		default:
			entries[i] = s.file(folder{Dir: dir, rules: func() *ignore.Rules { return nil }}, name, info, entry{})
		}
		entries[i].name = p
	}
	return entries
}

// targets resolves what a file tool will write, and adds the folders that it will create.
func targets(workspace string, absolute []string) ([]string, error) {
	var paths []string
	for _, target := range absolute {
		place, err := files.Locate(target)
		if err != nil {
			return nil, err
		}
		place.Close()
		paths = append(paths, relative(workspace, place.Path))
		for dir := filepath.Dir(place.Path); !place.Exists(); dir = filepath.Dir(dir) {
			if place, err = files.Locate(dir); err != nil {
				return nil, err
			}
			if place.Close(); !place.Exists() {
				paths = append(paths, relative(workspace, dir))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func relative(workspace, absolute string) string {
	if rel, err := filepath.Rel(workspace, absolute); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel)
	}
	return path.Clean(filepath.ToSlash(absolute))
}

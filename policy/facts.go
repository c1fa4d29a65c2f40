package policy

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/shellparse"
)

// Limits on looking through the folders that one call removes.
const (
	// alwaysListed entries are in the input whatever the rules, so that a replay can try others on them.
	alwaysListed = 32
	maxListed    = 2000
	maxSearched  = 500_000
)

// facts builds the Input of one call.
type facts struct {
	Input
	engine *Engine
	table  *loadedTable
	dir    string
	links  resolver
	// searched and listed count the entries of removed folders.
	searched, listed int
}

// add records a path, and what it holds if it is a folder that goes away.
func (f *facts) add(named shellparse.Path, command int) {
	// Removing a symlink leaves its target alone.
	target := f.links.resolve(named.Name, named.Access != shellparse.Delete)
	p := f.path(f.engine.respell(normalize(named.Name)), normalize(target.path), command)
	p.Access, p.Recursive, p.Redirect = named.Access, named.Recursive, named.Redirect
	p.Exists, p.Dir = target.info != nil, target.info != nil && target.info.IsDir()
	if p.Access == shellparse.Delete && p.Dir {
		// Some folders would take seconds to go through, and all for a call that is denied anyway.
		vast := p.Zone == "system" || strings.Count(p.Real, "/") < 2 || within(f.Workspace, p.Real) || within(f.Home, p.Real)
		p.Unsearched = vast || !f.search(p)
	} else if p.Access == shellparse.Read && p.Recursive && p.Dir {
		p.Unsearched = f.exposes(p)
	}
	f.Paths = append(f.Paths, p)
}

func (f *facts) path(name, real string, command int) Path {
	p := Path{Name: name, Real: real, Zone: f.zone(real), Command: command, Own: f.owns(name) || real != name && f.owns(real)}
	if p.Zone == "workspace" {
		p.Relative = path.Clean(strings.TrimPrefix(real[len(f.Workspace):], "/"))
	}
	if strings.HasPrefix(path.Base(name), ".env") || strings.HasPrefix(path.Base(real), ".env") {
		p.Committed = gitinfo.Committed(filepath.FromSlash(real))
	}
	return p
}

func (f *facts) zone(real string) string {
	switch {
	case within(real, f.Workspace):
		return "workspace"
	case f.engine.isScratch(real):
		return "scratch"
	}
	for _, folder := range f.engine.system() {
		// HOME may lie in a system folder, and is none for that.
		if within(real, folder) && (!within(real, f.Home) || within(folder, f.Home)) {
			return "system"
		}
	}
	return "outside"
}

func (f *facts) owns(name string) bool {
	for _, glob := range f.engine.own() {
		if !strings.ContainsAny(glob, `\*`) {
			if within(name, glob) {
				return true
			}
		} else if doublestar.MatchUnvalidated(fold(glob)+"/**", fold(name)) {
			return true
		}
	}
	return false
}

// search lists what a removed folder holds: its first entries, and beyond those each one that the
// table has something to say about. It reports whether it got to the end.
func (f *facts) search(folder Path) bool {
	complete := true
	root := filepath.FromSlash(folder.Real)
	_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == root { // what can't be listed can't be deleted either
			return nil
		}
		if f.searched++; f.searched > maxSearched || f.listed >= maxListed {
			complete = false
			return fs.SkipAll
		}
		real := normalize(file)
		name := folder.Name + real[len(folder.Real):]
		if f.listed < alwaysListed || f.owns(real) || f.table.mentions(real) || name != real && f.table.mentions(name) {
			p := f.path(name, real, folder.Command)
			p.Access, p.Via, p.Exists, p.Dir = shellparse.Delete, "folder", true, entry.IsDir()
			f.Paths = append(f.Paths, p)
			f.listed++
		}
		return nil
	})
	return complete
}

// mentions reports whether a restriction's glob takes in this very path. It only picks, from up to
// maxSearched entries, the few to show to the Rego, which takes many times as long over each. Whether
// the restriction applies, with its exceptions and its kinds of access, is for the Rego to say.
func (t *table) mentions(name string) bool {
	rootless := strings.TrimLeft(fold(name), "/") // so that /** also takes in a drive or a share
	for part := range strings.SplitSeq("/"+pathWords(name), "/") {
		for word := range strings.SplitSeq(part, ".") {
			for _, entry := range t.Paths[word] {
				if entry.glob != "" && !entry.NamedOnly && doublestar.MatchUnvalidated(strings.TrimLeft(entry.glob, "/"), rootless) {
					return true
				}
			}
		}
	}
	return false
}

// executable returns where a program lies, or "" if it is not found or is in scratch space.
func (f *facts) executable(program string) string {
	candidates := []string{program}
	if !filepath.IsAbs(program) {
		candidates = nil
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			candidates = append(candidates, filepath.Join(dir, program))
		}
	}
	for _, file := range candidates {
		if !filepath.IsAbs(file) {
			file = filepath.Join(f.dir, file)
		}
		target := f.links.resolve(file, true)
		if onWindows && target.info == nil {
			target = f.links.resolve(file+".exe", true)
		}
		if target.info == nil || !target.info.Mode().IsRegular() || !onWindows && target.info.Mode()&0o111 == 0 {
			continue
		}
		// A link that a command could swap counts for where it lies, not for where it leads.
		link, real := normalize(f.links.resolve(file, false).path), normalize(target.path)
		switch {
		case f.zone(link) == "scratch" || f.zone(real) == "scratch":
			return ""
		case slices.ContainsFunc(f.table.Writable, func(folder string) bool { return within(link, folder) }):
			return link
		}
		return real
	}
	return ""
}

// mayRunHooks reports whether git might run code from the repository. Any other than the
// workspace's own may have been set up by a command, so it counts as having hooks.
func (f *facts) mayRunHooks(paths []shellparse.Path) bool {
	foreign := func(p shellparse.Path) bool {
		return normalize(gitinfo.Find(f.links.resolve(p.Name, true).path).Root) != f.Workspace
	}
	return foreign(shellparse.Path{Name: f.dir}) || slices.ContainsFunc(paths, foreign) || f.engine.repo.HasHooks()
}

// isScratch falls back on what is new in /tmp, for callers that have no session.
func (e *Engine) isScratch(real string) bool {
	if e.options.IsScratch != nil {
		return e.options.IsScratch(filepath.FromSlash(real))
	}
	for _, temp := range e.temps() {
		if within(real, temp) && len(real) > len(temp) {
			first, _, _ := strings.Cut(real[len(temp)+1:], "/")
			if _, err := os.Lstat(filepath.Join(temp, first)); os.IsNotExist(err) {
				return true
			}
		}
	}
	return false
}

// respell replaces a workspace or HOME that is reached through a symlink with the real one, so that
// rules, which start at the real ones, match both of a path's names.
func (e *Engine) respell(name string) string {
	for _, pair := range [][2]string{{e.options.Workspace, e.places.Workspace}, {e.options.Home, e.places.Home}} {
		if given := normalize(pair[0]); pair[0] != "" && given != pair[1] && within(name, given) {
			return pair[1] + name[len(given):]
		}
	}
	return name
}

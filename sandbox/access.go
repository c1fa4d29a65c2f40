package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// spareName starts the name of a folder of belay's own that may have to lie in the workspace.
const spareName = ".belay-spare-"

// Access says what one Grant may do with a path. File tools and commands are held to the same answers.
// Its methods take absolute, clean paths without symbolic links, and return nil for yes.
type Access struct {
	box                           *Box
	read, write, list, open, free roots
	public                        func(path string) bool
}

// Access prepares the checks for a Grant.
func (b *Box) Access(g Grant) Access {
	return Access{
		box: b, read: b.roots(g.Read, g.Write), write: b.roots(g.Write), list: b.roots(g.List),
		open: b.roots(g.Open), free: b.roots(g.Unlock), public: b.opts.Boundary.Public,
	}
}

func (b *Box) roots(lists ...[]string) roots {
	set := roots{}
	for _, path := range slices.Concat(lists...) {
		if filepath.IsAbs(path) {
			set[b.granted(filepath.Clean(path))] = true
		}
	}
	return set
}

// granted resolves a granted path, but for the links that a command could have made.
func (b *Box) granted(path string) string {
	if within(b.opts.Boundary.Workspace, path) {
		return b.workspace + path[len(b.opts.Boundary.Workspace):]
	}
	if within(b.workspace, path) || b.scratch.has(path) {
		return path
	}
	return realPath(path)
}

// CanList checks learning the name of path, or the names in it. Hidden paths can be listed.
func (a Access) CanList(path string, _ bool) *Refusal {
	if a.list.cover(path) || a.readable(path) {
		return nil
	}
	return a.refuse(NeedRead, path, true)
}

// CanRead checks reading a file, or going into a folder to read its files.
func (a Access) CanRead(path string, isDir bool) *Refusal {
	if refusal := a.closed(NeedRead, path, isDir); refusal != nil || a.readable(path) {
		return refusal
	}
	return a.refuse(NeedRead, path, isDir)
}

// CanWrite checks creating, changing or removing path. A new name in the temporary folder that
// passes becomes the session's own.
func (a Access) CanWrite(path string, isDir bool) *Refusal {
	refusal := a.writable(path, isDir)
	if refusal == nil {
		a.box.scratch.claimNew(path)
	}
	return refusal
}

func (a Access) writable(path string, isDir bool) *Refusal {
	b := a.box
	if strings.Contains(b.matcher().key(path), spareName) {
		return &Refusal{Need: NeedWrite, Target: path, Why: "it is belay's own"}
	}
	if refusal := a.closed(NeedWrite, path, isDir); refusal != nil {
		return refusal
	}
	// A file in place of a repository's folder tells git to look for its settings elsewhere.
	if m := b.matcher(); !isDir && m.key(filepath.Base(path)) == ".git" && m.at(path, false).leadsOn() {
		return &Refusal{Need: NeedWrite, Target: path, Why: "it would redirect git to other settings"}
	}
	if a.write.cover(path) || within(b.cache, path) || b.scratch.has(path) || isDir && a.isMissingAbove(path) {
		return nil
	}
	return a.refuse(NeedWrite, path, isDir)
}

// isMissingAbove reports whether a folder has to be made before a granted path can be.
func (a Access) isMissingAbove(dir string) bool {
	for root := range a.write {
		if within(dir, root) {
			_, err := os.Lstat(dir)
			return errors.Is(err, fs.ErrNotExist)
		}
	}
	return false
}

func (a Access) readable(path string) bool {
	b := a.box
	return a.read.cover(path) || b.system().cover(path) && !within(b.workspace, path) || within(b.cache, path) || b.scratch.has(path)
}

// refuse explains why a path outside the grant stays closed.
func (a Access) refuse(need Need, path string, isDir bool) *Refusal {
	if refusal := a.closed(need, path, isDir); refusal != nil {
		return refusal
	}
	why := "it is outside the workspace"
	if within(a.box.workspace, path) {
		why = "this call was not granted it"
	}
	return &Refusal{Need: need, Target: path, Why: why, Grantable: true}
}

// floats reports whether secrets are told by their name at path.
func (a Access) floats(path string) bool {
	b := a.box
	if within(b.workspace, path) {
		return true
	}
	return !b.isOwn(path) && !b.scratch.holds(path) && (a.read.cover(path) || !b.system().cover(path))
}

// closed returns the refusal of the strictest pattern that closes path.
func (a Access) closed(need Need, path string, isDir bool) *Refusal {
	if a.box.isOwn(path) {
		return nil
	}
	m := a.box.matcher()
	rules := m.closing(m.at(path, true), path, isDir)
	if len(rules) > 0 && !a.floats(path) {
		rules = m.closing(m.at(path, false), path, isDir)
	}
	if r := a.box.linked.rule(path); r != nil {
		rules = append(rules, r)
	}
	var refusal *Refusal
	for _, r := range rules {
		if !r.hidden && (need == NeedRead || a.unlocked(path, isDir)) || a.lifted(r, path, isDir) {
			continue
		}
		if refusal == nil || refusal.Grantable && !r.Soft {
			refusal = &Refusal{Need: need, Target: path, Why: cmp.Or(r.Why, "it is closed"), Grantable: r.Soft}
		}
	}
	return refusal
}

// unlocked reports whether path is a file that the grant unlocks, or a folder that one needs.
func (a Access) unlocked(path string, isDir bool) bool {
	for file := range a.free {
		if isDir && file != path && within(path, file) {
			return true
		}
	}
	return !isDir && a.free[path]
}

// lifted reports whether a rule yields at path: to the grant, or because the file is no secret.
func (a Access) lifted(r *rule, path string, isDir bool) bool {
	m := a.box.matcher()
	for opened := range a.open {
		if r.Soft && within(opened, path) && slices.Contains(m.at(opened, true).matched(isDir || opened != path), r) {
			return true
		}
		if r.Soft && a.box.linked.rule(path) == r && realPath(opened) == path {
			return true
		}
	}
	return r.Secret && !isDir && a.public != nil && a.public(path)
}

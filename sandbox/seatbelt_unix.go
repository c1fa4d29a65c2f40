//go:build unix

package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/sandbox/internal/seatbelt"
)

// maxSurvey bounds the names that are looked through before a command on macOS.
const maxSurvey = 2_000_000

// survey is what patterns match in some folders at one time. A profile can't ask whether a file is
// committed, or what a folder holds, so it is told.
type survey struct {
	hidden, locked map[string]finding
	// partial lists the folders that were too large.
	partial []string
}

func (b *Box) survey(dirs []string) survey {
	// A scan finds only what is hidden, so the locks that hold at any depth pass for that in a second one.
	deep := slices.DeleteFunc(slices.Clone(b.opts.Boundary.Locked), func(p Pattern) bool {
		return !strings.Contains(strings.TrimSuffix(p.Glob, "/**"), "**")
	})
	locks := newMatcher(deep, nil, true)
	lockBox := &Box{workspace: b.workspace, cache: b.cache, scratch: b.scratch, matcher: func() *matcher { return locks }}
	found := survey{hidden: map[string]finding{}, locked: map[string]finding{}}
	for _, dir := range dirs {
		hidden, locked := b.newScan(maxSurvey, nil), lockBox.newScan(maxSurvey, nil)
		if !hidden.run(dir, b.matcher().at(dir, true)) || !locked.run(dir, locks.at(dir, true)) {
			found.partial = append(found.partial, dir)
		}
		maps.Copy(found.hidden, hidden.found)
		maps.Copy(found.locked, locked.found)
	}
	return found
}

// profile says in the terms of macOS's sandbox what a says. It is for any Unix, so that the two can
// be compared on Linux.
func (a Access) profile(found survey) seatbelt.Profile {
	b := a.box
	made := b.scratch.entries()
	p := seatbelt.Profile{
		Read: append(b.system().outermost(), a.read.outermost()...), List: a.list.outermost(), Write: append(a.write.outermost(), made...),
		Own:      slices.DeleteFunc([]string{b.cache, b.scratch.tmp}, func(dir string) bool { return within(dir, b.workspace) }),
		Unlocked: slices.Sorted(maps.Keys(a.free)), Frozen: found.partial,
	}
	var public []string
	for _, path := range slices.Sorted(maps.Keys(found.hidden)) {
		if isPublic := b.opts.Boundary.Public; isPublic != nil && !found.hidden[path].isDir && isPublic(path) {
			public = append(public, path)
		}
	}
	for _, pattern := range b.opts.Boundary.Hidden {
		p.Hidden = append(p.Hidden, a.profileRule(pattern, public, made))
	}
	for _, pattern := range b.opts.Boundary.Locked {
		p.Locked = append(p.Locked, a.profileRule(pattern, public, made))
	}
	for _, target := range slices.Sorted(maps.Keys(b.linked.findings())) {
		if a.closed(NeedRead, target, false) != nil {
			p.Hidden = append(p.Hidden, seatbelt.Rule{Globs: []string{escape(target)}})
		}
	}
	for _, findings := range []map[string]finding{found.hidden, found.locked} {
		for path, f := range findings {
			if a.closed(NeedWrite, path, f.isDir) != nil || len(f.rules) == 0 {
				p.Pinned = append(p.Pinned, a.writableFolders(path, f.isDir)...)
			}
		}
	}
	return p
}

// writableFolders lists the folders at and above path that a command could otherwise move.
func (a Access) writableFolders(path string, isDir bool) []string {
	var dirs []string
	if !isDir {
		path = filepath.Dir(path)
	}
	for ; a.write.cover(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		dirs = append(dirs, path)
	}
	return dirs
}

// profileRule translates one pattern, with all that makes it yield.
func (a Access) profileRule(pattern Pattern, public, made []string) seatbelt.Rule {
	b := a.box
	r := seatbelt.Rule{FilesOnly: pattern.FilesOnly}
	for _, glob := range alternatives(pattern.Glob) {
		r.Globs = append(r.Globs, glob, throughLinks(glob))
	}
	for _, glob := range pattern.Except {
		r.Except = append(r.Except, alternatives(glob)...)
	}
	if pattern.Secret {
		r.Lifted = slices.Clone(public)
	}
	if pattern.Soft && len(a.open) > 0 {
		m := newMatcher([]Pattern{pattern}, nil, true)
		for _, opened := range slices.Sorted(maps.Keys(a.open)) {
			if len(m.at(opened, true).matched(false)) > 0 {
				r.Lifted = append(r.Lifted, opened)
			}
		}
	}
	if pattern.floats() {
		r.Spared, r.Despite = append(b.system().outermost(), made...), append(a.read.outermost(), b.workspace)
	}
	return r
}

// throughLinks resolves the symbolic links in the literal start of a glob.
func throughLinks(glob string) string {
	start, names := "/", strings.Split(glob, "/")
	for ; len(names) > 0; names = names[1:] {
		name, literal := unescape(names[0])
		if !literal {
			break
		}
		start = filepath.Join(start, name)
	}
	return filepath.Join(append([]string{escape(realPath(start))}, names...)...)
}

// claimNamed takes for the session the new names in /tmp that a command spells out. A profile can't
// tell a new name from another program's, so the rest of /tmp stays closed.
func (s *scratch) claimNamed(args []string) {
	for _, word := range strings.FieldsFunc(strings.Join(args, " "), func(r rune) bool { return strings.ContainsRune(" \t\n'\"`;&|<>()=:,", r) }) {
		if strings.HasPrefix(strings.TrimPrefix(word, "/private"), "/tmp/") {
			s.claimNew(realPath(filepath.Clean(word)))
		}
	}
}

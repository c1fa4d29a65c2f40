package sandbox

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay-agent/belay/sandbox/internal/casefold"
)

// matcher holds a Boundary's patterns. It is not changed once it is built.
type matcher struct {
	// floating has what is known by its name alone, anchored all other patterns.
	anchored, floating node
	fold               bool
	// hidden and followed, which has each link on a pattern's way with its target, are what it was made from.
	hidden   []Pattern
	followed []string
}

func newMatcher(hidden, locked []Pattern, fold bool) *matcher {
	m := &matcher{fold: fold, hidden: hidden}
	for i, p := range slices.Concat(hidden, locked) {
		r := &rule{Pattern: p, hidden: i < len(hidden)}
		r.Except = nil
		for _, glob := range p.Except {
			r.Except = append(r.Except, m.key(glob))
		}
		root := &m.anchored
		if p.floats() {
			root = &m.floating
		}
		for _, glob := range alternatives(m.key(p.Glob)) {
			root.add(glob, r)
		}
	}
	m.followLinks()
	return m
}

// followLinks makes a pattern that passes through a symbolic link hold for the link's target too.
func (m *matcher) followLinks() {
	targets := map[*node]string{}
	m.anchored.links(string(filepath.Separator), func(n *node, link, real string) {
		targets[n], m.followed = real, append(m.followed, link+"\x00"+real)
	})
	slices.Sort(m.followed)
	for link, real := range targets {
		hides := slices.Clone(link.hides)
		for _, r := range link.rules {
			if r.hidden {
				hides = append(hides, r)
			}
		}
		n := &m.anchored
		for name := range strings.SplitSeq(m.key(filepath.ToSlash(real)), "/") {
			if name != "" {
				n.hides = append(n.hides, hides...)
				n = n.literalChild(name)
			}
		}
		n.also = append(n.also, link)
	}
}

// key is the spelling under which names are compared.
func (m *matcher) key(text string) string {
	if m.fold {
		return casefold.Key(text)
	}
	return text
}

// place is how far the patterns have got at one path.
type place struct {
	states []*node
	// above are the rules that matched a folder above the path.
	above []*rule
}

// at steps through a path from the root.
func (m *matcher) at(path string, floating bool) place {
	p := place{states: m.anchored.enter(make([]*node, 0, 8))}
	if floating {
		p.states = m.floating.enter(p.states)
	}
	spare := make([]*node, 0, 8)
	for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		if name != "" {
			p, spare = m.step(p, name, spare[:0]), p.states
		}
	}
	return p
}

// step goes from a folder to a name in it, keeping the new states in buffer.
func (m *matcher) step(folder place, name string, buffer []*node) place {
	name = m.key(name)
	for _, n := range folder.states {
		buffer = n.step(name, buffer)
	}
	return place{states: buffer, above: folder.matched(true)}
}

// matched lists the rules that match at p or above it, their exceptions aside.
func (p place) matched(isDir bool) []*rule {
	rules := slices.Clip(p.above)
	for _, n := range p.states {
		for _, r := range n.rules {
			if (!isDir || !r.FilesOnly) && !slices.Contains(rules, r) {
				rules = append(rules, r)
			}
		}
	}
	return rules
}

// closing lists the rules that close path, which is at p.
func (m *matcher) closing(p place, path string, isDir bool) []*rule {
	var rules []*rule
	for _, r := range p.matched(isDir) {
		if !m.excepted(r, path) {
			rules = append(rules, r)
		}
	}
	return rules
}

// excepted reports whether one of r's exceptions matches path or a folder above it.
func (m *matcher) excepted(r *rule, path string) bool {
	path = strings.TrimLeft(m.key(filepath.ToSlash(path)), "/")
	return slices.ContainsFunc(r.Except, func(glob string) bool {
		glob = strings.TrimLeft(glob, "/") // So /** also takes in a drive or a share.
		return doublestar.MatchUnvalidated(glob+"/**", path) || doublestar.MatchUnvalidated(glob, path)
	})
}

// mayHide reports whether anything inside the folder at p could be hidden.
func (m *matcher) mayHide(p place, dir string) bool {
	for _, n := range p.states {
		for _, r := range n.hides {
			if !m.excepted(r, dir) {
				return true
			}
		}
	}
	return false
}

// reaches reports whether an anchored pattern could hide root or anything in it.
func (m *matcher) reaches(root string) bool {
	p := m.at(root, false)
	return m.mayHide(p, root) || slices.ContainsFunc(p.matched(false), func(r *rule) bool { return r.hidden })
}

// leadsOn reports whether a pattern names the path at p as a folder on its way.
func (p place) leadsOn() bool {
	return slices.ContainsFunc(p.states, func(n *node) bool {
		return n.named && len(n.literal)+len(n.wild)+len(n.also) > 0
	})
}

// foldsCase reports whether names in dir that differ only in case are one name.
func foldsCase(dir string) bool {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return true
	}
	f, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer f.Close()
	names, _ := f.Readdirnames(16)
	for _, name := range names {
		for _, other := range []string{strings.ToUpper(name), strings.ToLower(name)} {
			if other != name {
				a, errA := os.Lstat(filepath.Join(dir, name))
				b, errB := os.Lstat(filepath.Join(dir, other))
				return errA == nil && errB == nil && os.SameFile(a, b)
			}
		}
	}
	return false
}

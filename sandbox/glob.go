package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const globMeta = `*?[]{}\`

// rule is a Pattern and the list that it came from.
type rule struct {
	Pattern
	hidden bool
}

// node is a state in a trie of globs that is stepped one name at a time, so that the cost of a match
// doesn't grow with the number of patterns, and a scan can tell where nothing more can match.
type node struct {
	literal map[string]*node
	// wild holds the names with wildcards under their longer literal end, and ends lists which
	// lengths of prefix (positive) and suffix (negative) are in use.
	wild map[string][]edge
	ends []int
	// also are entered together with this node: a following **, or the links that lead here.
	also []*node
	// loops is set on the node of a **. named is set when a ** didn't lead here.
	loops, named bool
	rules        []*rule
	// hides lists the hidden rules that end further down.
	hides []*rule
}

type edge struct {
	glob string
	to   *node
}

// add puts one glob, free of braces, below n.
func (n *node) add(glob string, r *rule) {
	for name := range strings.SplitSeq(glob, "/") {
		if name == "" {
			continue
		}
		if r.hidden {
			n.hides = append(n.hides, r)
		}
		n = n.child(name)
	}
	n.rules = append(n.rules, r)
}

func (n *node) child(name string) *node {
	if name == "**" {
		if i := slices.IndexFunc(n.also, func(a *node) bool { return a.loops }); i >= 0 {
			return n.also[i]
		}
		n.also = append(n.also, &node{loops: true})
		return n.also[len(n.also)-1]
	}
	if text, ok := unescape(name); ok {
		return n.literalChild(text)
	}
	key, end := name[:strings.IndexAny(name, globMeta)], 1
	if suffix := name[strings.LastIndexAny(name, globMeta)+1:]; len(suffix) > len(key) {
		key, end = suffix, -1
	}
	if !slices.Contains(n.ends, end*len(key)) {
		n.ends = append(n.ends, end*len(key))
	}
	if i := slices.IndexFunc(n.wild[key], func(e edge) bool { return e.glob == name }); i >= 0 {
		return n.wild[key][i].to
	}
	if n.wild == nil {
		n.wild = map[string][]edge{}
	}
	to := &node{named: true}
	n.wild[key] = append(n.wild[key], edge{name, to})
	return to
}

func (n *node) literalChild(name string) *node {
	if n.literal == nil {
		n.literal = map[string]*node{}
	}
	if n.literal[name] == nil {
		n.literal[name] = &node{named: true}
	}
	return n.literal[name]
}

// enter adds n to a set of states.
func (n *node) enter(states []*node) []*node {
	if slices.Contains(states, n) {
		return states
	}
	states = append(states, n)
	for _, other := range n.also {
		states = other.enter(states)
	}
	return states
}

// step adds to next the states that name leads to from n.
func (n *node) step(name string, next []*node) []*node {
	if n.loops {
		next = n.enter(next)
	}
	if to := n.literal[name]; to != nil {
		next = to.enter(next)
	}
	for _, end := range n.ends {
		if max(end, -end) > len(name) {
			continue
		}
		key := name[:max(end, 0)]
		if end < 0 {
			key = name[len(name)+end:]
		}
		for _, e := range n.wild[key] {
			if doublestar.MatchUnvalidated(e.glob, name) {
				next = e.to.enter(next)
			}
		}
	}
	return next
}

// links finds the symbolic links among the literal names below n, which stands for dir, and reports
// each one's node and path with the real path that it leads to.
func (n *node) links(dir string, found func(n *node, link, real string)) {
	for name, child := range n.literal {
		path := filepath.Join(dir, name)
		if filepath.VolumeName(name) == name {
			path = name + string(filepath.Separator)
		}
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if info.Mode()&os.ModeSymlink != 0 {
			link := path
			path = realPath(link)
			found(child, link, path)
		}
		child.links(path, found)
	}
}

// unescape returns the one name that a part of a glob matches, if it has no wildcards.
func unescape(glob string) (string, bool) {
	if !strings.ContainsAny(glob, globMeta) {
		return glob, true
	}
	var text []byte
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '*', '?', '[':
			return "", false
		case '\\':
			i = min(i+1, len(glob)-1)
		}
		text = append(text, glob[i])
	}
	return string(text), true
}

// escape returns the glob that matches only path.
func escape(path string) string {
	var glob strings.Builder
	for _, c := range []byte(filepath.ToSlash(path)) {
		if strings.IndexByte(globMeta, c) >= 0 {
			glob.WriteByte('\\')
		}
		glob.WriteByte(c)
	}
	return glob.String()
}

// alternatives expands a glob's braces, which may span folders.
func alternatives(glob string) []string {
	var cuts []int
	for i, depth := 0, 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case c == '[':
			i += max(strings.IndexByte(glob[i:], ']'), 0)
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			var all []string
			for j, cut := range cuts {
				end := append(cuts[j+1:], i)[0]
				all = append(all, alternatives(glob[:cuts[0]]+glob[cut+1:end]+glob[i+1:])...)
			}
			return all
		}
	}
	return []string{glob}
}

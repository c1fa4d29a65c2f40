package shellparse

import (
	"slices"
	"strings"
)

// Beyond these, the folder or a variable is simply not known.
const (
	maxDirs      = 8
	maxVariables = 64
)

// word is one argument after expansion.
type word struct {
	// text holds the source of each part that is not known, such as "$X".
	text string
	// unknown is set when some part is not known until the line runs, and head then counts the
	// bytes before the first such part.
	unknown bool
	head    int
	// numeric is set when all those parts are numbers or hashes, which can be no option and no path.
	numeric bool
	// revision is set when they are those or the names of git refs, which could also name a file.
	revision bool
	// splits is set when the word may turn into several, or none.
	splits bool
	// download is set when the word may hold something fetched from the network.
	download bool
}

func literal(text string) word    { return word{text: text} }
func unresolved(text string) word { return word{text: text, unknown: true} }
func number(text string) word {
	return word{text: text, unknown: true, numeric: true, revision: true}
}

// vague reports whether the word could hold any text at all.
func (a word) vague() bool { return a.unknown && !a.numeric }

// spelt reports whether a part of the text says anything of the word. The name that stands for a
// mktemp's or a <(…)'s doesn't, and nothing may be cut out of a download and count as plain.
func (a word) spelt() bool {
	return !a.unknown && !a.download && !strings.Contains(a.text, "XXX") && !strings.Contains(a.text, processFileName)
}

func (a word) isNumber() bool {
	return madeOf(a.text, digits) || a.numeric && a.head == 0 && !a.splits && a.text == anyNumber
}

// anyNumber is the text of a variable that holds some whole number and nothing else.
const anyNumber = "$((…))"

// start is the part of the word that is certain.
func (a word) start() string {
	if a.unknown {
		return a.text[:a.head]
	}
	return a.text
}

// from drops the first n bytes.
func (a word) from(n int) word {
	a.text, a.head = a.text[n:], max(a.head-n, 0)
	return a
}

func texts(words []word) []string {
	out := make([]string, len(words))
	for i, a := range words {
		out[i] = a.text
	}
	return out
}

func literals(texts []string) []word {
	out := make([]word, len(texts))
	for i, text := range texts {
		out[i] = literal(text)
	}
	return out
}

// place is where a command may be running: a cd that can fail leaves more than one folder.
type place struct {
	dirs []string
	// lost is set when it may also be in a folder that is not known.
	lost bool
}

// pwd is the value of $PWD.
func (p place) pwd() word {
	if p.lost || len(p.dirs) != 1 {
		return unresolved("$PWD")
	}
	return literal(slashed(p.dirs[0]))
}

func (p place) with(dir string) place {
	switch {
	case slices.Contains(p.dirs, dir):
	case len(p.dirs) == maxDirs:
		p.lost = true
	default:
		p.dirs = append(slices.Clip(p.dirs), dir)
	}
	return p
}

type variable struct {
	name     string
	value    word
	exported bool
}

// state is what is known of the shell at one point of the line. Its slices are never changed in
// place, so a copy is a snapshot.
type state struct {
	place
	vars []variable
	// params holds $0, $1 and so on, or is nil when they are not known.
	params []word
	// dead is set at a point that can't be reached, as after exit.
	dead bool
}

func (s state) killed() state {
	s.dead = true
	return s
}

func (s state) lookup(name string) (variable, bool) {
	for _, v := range s.vars {
		if v.name == name {
			return v, true
		}
	}
	return variable{}, false
}

func (s *state) set(name string, value word) {
	old, _ := s.lookup(name)
	s.put(variable{name, value, old.exported})
}

func (s *state) put(v variable) {
	s.forget(v.name)
	if len(s.vars) < maxVariables {
		s.vars = append(slices.Clip(s.vars), v)
	}
}

func (s *state) forget(name string) {
	if _, found := s.lookup(name); found {
		s.keep(func(v variable) bool { return v.name != name })
	}
}

// forgetAll spares HOME, so that what ~ most likely means is still judged.
func (s *state) forgetAll() { s.keep(func(v variable) bool { return v.name == "HOME" }) }

func (s *state) keep(wanted func(variable) bool) {
	s.vars = slices.DeleteFunc(slices.Clone(s.vars), func(v variable) bool { return !wanted(v) })
}

// bind sets $0, $1 and so on.
func (s *state) bind(params []word) {
	if s.params = params; len(params) > maxVariables {
		s.params = nil
	}
}

func (s state) equal(t state) bool {
	return s.lost == t.lost && slices.Equal(s.dirs, t.dirs) && slices.Equal(s.vars, t.vars) &&
		slices.Equal(s.params, t.params)
}

// merge returns what is known when the shell is in either state.
func merge(a, b state) state {
	switch {
	case b.dead:
		return a
	case a.dead:
		return b
	case a.equal(b):
		return a
	}
	for _, dir := range b.dirs {
		a.place = a.with(dir)
	}
	a.lost = a.lost || b.lost
	if !slices.Equal(a.params, b.params) {
		a.params = nil
	}
	a.vars = mergeVariables(a, b)
	return a
}

func mergeVariables(a, b state) []variable {
	var vars []variable
	for _, v := range a.vars {
		other, found := b.lookup(v.name)
		switch {
		case found && other.value == v.value:
		case found && other.value.isNumber() && v.value.isNumber():
			v.value = number(anyNumber)
		case v.value.download || other.value.download:
			v.value = word{text: "$" + v.name, unknown: true, download: true}
		default:
			continue
		}
		v.exported = v.exported && other.exported
		vars = append(vars, v)
	}
	for _, v := range b.vars {
		if _, found := a.lookup(v.name); !found && v.value.download && len(vars) < maxVariables {
			vars = append(vars, v)
		}
	}
	return vars
}

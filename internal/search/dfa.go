package search

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/belay-agent/belay/internal/textfile"
)

// A DFA that outgrows these starts afresh, which bounds its memory at about 10 MB.
const (
	maxStates  = 4096
	maxEntries = 1 << 19
)

// stateID is where a state's row starts in the table, so that a step is one addition and one load.
type stateID uint32

const (
	rowSize = 256

	unknown   stateID = 0
	accepted  stateID = 1
	lineStart stateID = rowSize
)

// state is a set of the program's threads, stopped before their empty-width steps: those depend on
// the next character too.
type state struct {
	threads []uint32
	// previous is a character of the same kind as the last one, or -1 at the start of a line.
	previous rune
}

type wideStep struct {
	from stateID
	r    rune
}

// dfa tells whether a line holds a match, but not where.
type dfa struct {
	prog   *syntax.Prog
	states []state
	ids    map[string]stateID
	// table has the steps on ASCII, and wide the others.
	table []stateID
	wide  map[wideStep]stateID
	// entries counts the threads of all states and the wide steps.
	entries int
	visited []bool
}

func newDFA(prog *syntax.Prog) *dfa {
	d := &dfa{prog: prog, visited: make([]bool, len(prog.Inst))}
	d.reset()
	return d
}

func (d *dfa) reset() {
	d.states, d.table, d.entries = make([]state, 1), append(d.table[:0], make([]stateID, rowSize)...), 0
	d.ids, d.wide = map[string]stateID{}, map[wideStep]stateID{}
	d.intern(state{previous: -1})
}

// find returns a position in the first line of text that matches, or the end of text.
func (d *dfa) find(text []byte) int {
	s := lineStart
	for i := 0; ; {
		if s, i = run(d.table, s, text, i); i == len(text) {
			break
		}
		r, size := textfile.Rune(text[i:])
		if s = d.step(s, r); s == accepted {
			return i
		}
		i += size
	}
	if s != lineStart && d.step(s, '\n') == accepted {
		return len(text) - 1
	}
	return len(text)
}

// run follows the table from text[i] for as long as it leads to ordinary states.
func run(table []stateID, s stateID, text []byte, i int) (stateID, int) {
	for ; i < len(text); i++ {
		next := table[s+stateID(text[i])]
		if next < lineStart {
			break
		}
		s = next
	}
	return s, i
}

func (d *dfa) step(from stateID, r rune) stateID {
	if r < utf8.RuneSelf {
		if to := d.table[from+stateID(r)]; to != unknown {
			return to
		}
	} else if to, ok := d.wide[wideStep{from, r}]; ok {
		return to
	}
	current := d.states[from/rowSize]
	if len(d.states) >= maxStates || d.entries >= maxEntries {
		d.reset()
		from = d.intern(current)
	}
	to := d.successor(current, r)
	if r < utf8.RuneSelf {
		d.table[from+stateID(r)] = to
	} else {
		d.wide[wideStep{from, r}] = to
		d.entries += 4
	}
	return to
}

// successor runs the threads of s, and a new one, over r.
func (d *dfa) successor(s state, r rune) stateID {
	context := syntax.EmptyOpContext(s.previous, r)
	if r == '\n' || r == '\r' {
		context |= syntax.EmptyEndLine | syntax.EmptyEndText
	}
	next := state{previous: ' '}
	if syntax.IsWordChar(r) {
		next.previous = 'a'
	}
	if r == '\n' && s.previous == '\r' {
		return lineStart // the line's end was tried at the CR
	}
	if r == '\r' {
		next.previous = r
	}
	clear(d.visited)
	for pending := append(slices.Clone(s.threads), uint32(d.prog.Start)); len(pending) > 0; {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; d.visited[pc] {
			continue
		}
		d.visited[pc] = true
		switch inst := &d.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return accepted
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				pending = append(pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				next.threads = append(next.threads, inst.Out)
			}
		}
	}
	if r == '\n' {
		return lineStart
	}
	slices.Sort(next.threads)
	next.threads = slices.Compact(next.threads)
	return d.intern(next)
}

func (d *dfa) intern(s state) stateID {
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	id, ok := d.ids[string(key)]
	if !ok {
		id = stateID(len(d.table))
		d.ids[string(key)] = id
		d.states, d.table = append(d.states, s), append(d.table, make([]stateID, rowSize)...)
		d.entries += len(s.threads)
	}
	return id
}

// Package search finds the lines of a text that match a regular expression. It skips ahead to the
// literals that every match must hold, and confirms a line with a DFA that is built as it is needed.
// Package regexp, which has no DFA, is many times slower at both.
package search

import (
	"bytes"
	"errors"
	"iter"
	"regexp/syntax"
	"slices"
)

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	prog *syntax.Prog
	// needles hold a part of every match. Without any, the DFA reads all the text.
	needles []needle
}

// Compile parses an expression in RE2 syntax.
func Compile(expr string, ignoreCase bool) (*Pattern, error) {
	flags := syntax.Perl
	if ignoreCase {
		flags |= syntax.FoldCase
	}
	re, err := syntax.Parse(expr, flags)
	if err != nil {
		return nil, err
	}
	if needsNewline(re) {
		return nil, errors.New("a match can't span lines")
	}
	re = re.Simplify()
	prog, err := syntax.Compile(re)
	if err != nil {
		return nil, err
	}
	return &Pattern{prog: prog, needles: required(re)}, nil
}

func needsNewline(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral:
		return slices.Contains(re.Rune, '\n')
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(re.Sub, needsNewline)
	}
	return false
}

// Matcher searches for one goroutine. It gets faster with use.
type Matcher struct {
	needles []needle
	// found is each needle's next position in the current text.
	found []int
	dfa   *dfa
}

// Matcher returns a new Matcher for p.
func (p *Pattern) Matcher() *Matcher {
	return &Matcher{needles: p.needles, found: make([]int, len(p.needles)), dfa: newDFA(p.prog)}
}

// Lines yields the start and the end, after its "\n", of each line of text that matches.
func (m *Matcher) Lines(text []byte) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for i := range m.found {
			m.found[i] = -1
		}
		for from := 0; from < len(text); {
			at := m.candidate(text, from)
			if at == len(text) {
				return
			}
			start, end := from+bytes.LastIndexByte(text[from:at], '\n')+1, len(text)
			if i := bytes.IndexByte(text[at:], '\n'); i >= 0 {
				end = at + i + 1
			}
			if (len(m.needles) == 0 || m.dfa.find(text[start:end]) < end-start) && !yield(start, end) {
				return
			}
			from = end
		}
	}
}

// candidate returns a position in the next line that may match, or the end of text.
func (m *Matcher) candidate(text []byte, from int) int {
	if len(m.needles) == 0 {
		return from + m.dfa.find(text[from:])
	}
	for i := range m.needles {
		if m.found[i] < from {
			m.found[i] = m.needles[i].index(text, from)
		}
	}
	return slices.Min(m.found)
}

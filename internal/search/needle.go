package search

import (
	"bytes"
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay-agent/belay/internal/textfile"
)

// Rough costs in nanoseconds, which decide between needles and the DFA alone.
const (
	costOfDFA  = 1.5  // a byte
	costOfScan = 0.04 // a byte
	costOfStop = 12   // each time that a needle's anchor is found
	costOfLine = 120  // each time that a whole needle is found
)

// maxSlots bounds a needle. More would hardly make it rarer.
const maxSlots = 64

// slot is the bytes that may stand at one place in a match.
type slot struct {
	allows [256]bool
	// wide is set if a character beyond ASCII may stand there too. Its length is unknown, so the
	// comparison ends at one, and leaves the rest to the DFA.
	wide bool
}

// needle is a run of slots, found by scanning for one rare byte with the vectorised bytes.IndexByte.
type needle struct {
	slots []slot
	// anchor stands in slots[offset]. Each other byte that may stand there has a needle of its own.
	anchor byte
	offset int
	// odds is how often the other slots agree where the anchor is found.
	odds float64
}

// index returns the position of the anchor of the needle's next occurrence, or the end of text.
func (n *needle) index(text []byte, from int) int {
	for {
		i := bytes.IndexByte(text[from:], n.anchor)
		if i < 0 {
			return len(text)
		}
		if from += i; n.agrees(text, from, 1) && n.agrees(text, from, -1) {
			return from
		}
		from++
	}
}

// agrees compares the needle with text, from the anchor at text[at] to one of its ends.
func (n *needle) agrees(text []byte, at, step int) bool {
	for i := n.offset + step; uint(i) < uint(len(n.slots)); i += step {
		if at += step; uint(at) >= uint(len(text)) {
			return false
		}
		if s := &n.slots[i]; !s.allows[text[at]] {
			return s.wide && text[at] >= utf8.RuneSelf
		}
	}
	return true
}

// required returns the cheapest needles of which every match of re holds one, or none if the DFA
// alone would be faster.
func required(re *syntax.Regexp) []needle {
	var p planner
	p.add(re)
	p.endRun()
	return p.best
}

// planner goes through an expression from left to right, collecting runs of slots.
type planner struct {
	run  []slot
	best []needle
}

func (p *planner) add(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			p.push(literalSlots(r, re.Flags&syntax.FoldCase != 0)...)
		}
	case syntax.OpCharClass:
		p.push(classSlot(re.Rune))
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			p.add(sub)
		}
	case syntax.OpPlus:
		p.add(re.Sub[0])
		if p.endRun(); len(re.Sub[0].Sub) == 0 {
			p.add(re.Sub[0]) // the last repetition starts the next run
		}
	case syntax.OpAlternate:
		p.endRun()
		var all []needle
		for _, sub := range re.Sub {
			some := required(sub)
			if some == nil {
				return
			}
			all = append(all, some...)
		}
		p.consider(all)
	default:
		p.endRun()
	}
}

func (p *planner) push(slots ...slot) {
	if p.run = append(p.run, slots...); len(p.run) >= maxSlots {
		p.endRun()
	}
}

func (p *planner) endRun() {
	odds := 1.0
	for i := range p.run {
		odds *= p.run[i].odds()
	}
	for offset := range p.run {
		var needles []needle
		for c, allowed := range p.run[offset].allows {
			if allowed && !p.run[offset].wide {
				needles = append(needles, needle{p.run, byte(c), offset, odds / p.run[offset].odds()})
			}
		}
		p.consider(needles)
	}
	p.run = nil
}

func (p *planner) consider(needles []needle) {
	if cost(needles) < cost(p.best) {
		p.best = needles
	}
}

func literalSlots(r rune, fold bool) []slot {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); fold && other != r; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	if _, legacy := textfile.LegacyByte(r); legacy || len(ranges) > 2 || r == utf8.RuneError {
		return []slot{classSlot(ranges)}
	}
	// This character is always saved as the same bytes.
	slots := make([]slot, len(string(r)))
	for i, c := range []byte(string(r)) {
		slots[i].allows[c] = true
	}
	return slots
}

func classSlot(ranges []rune) slot {
	var s slot
	for pair := range slices.Chunk(ranges, 2) {
		for r := pair[0]; r <= min(pair[1], utf8.RuneSelf-1); r++ {
			s.allows[r] = true
		}
		s.wide = s.wide || pair[1] >= utf8.RuneSelf
	}
	return s
}

// odds is how often the slot agrees next to one that did. Neighbours in text are far from independent.
func (s *slot) odds() float64 {
	share := 0.001
	for c, allowed := range s.allows {
		if allowed {
			share += frequency(byte(c))
		}
	}
	return min(1, math.Sqrt(share))
}

// cost estimates the time that a byte of text takes with these needles.
func cost(needles []needle) float64 {
	if len(needles) == 0 {
		return costOfDFA
	}
	total := 0.0
	for _, n := range needles {
		total += costOfScan + frequency(n.anchor)*(costOfStop+costOfLine*n.odds)
	}
	return total
}

// frequency is roughly the share of c among the bytes of source code.
func frequency(c byte) float64 {
	perMille := [26]float64{32, 9, 21, 16, 55, 15, 11, 10, 32, 1, 4, 20, 13, 33, 30, 16, 1, 35, 32, 45, 17, 7, 5, 12, 7, 2}
	switch {
	case 'a' <= c && c <= 'z':
		return perMille[c-'a'] / 1000
	case 'A' <= c && c <= 'Z':
		return (perMille[c-'A']/8 + 1.5) / 1000
	case c == ' ':
		return 0.13
	case c == '\t' || c == '\n' || c == '0' || c == ',' || c >= 0xc0:
		return 0.035
	case '1' <= c && c <= '9' || strings.IndexByte(`.()_"=/:`, c) >= 0:
		return 0.012
	}
	return 0.004
}

package search

import (
	"bytes"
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

// needle is a literal, found by scanning for its rarest byte with the vectorised bytes.IndexByte.
type needle struct {
	// text is in lower case if fold is set.
	text string
	fold bool
	// anchor stands at text[offset]. A folded literal has a needle for each case of it.
	anchor byte
	offset int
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
	for i := n.offset + step; uint(i) < uint(len(n.text)); i += step {
		if at += step; uint(at) >= uint(len(text)) {
			return false
		}
		if c := text[at]; c != n.text[i] && (!n.fold || c|0x20 != n.text[i]) {
			// Beyond ASCII, K and S have cases of another length. The DFA sorts those out.
			return n.fold && c >= utf8.RuneSelf && hasWideCase(n.text[i])
		}
	}
	return true
}

func hasWideCase(c byte) bool { return c == 'k' || c == 's' }

// required returns the cheapest needles of which every match of re holds one, or none if the DFA
// alone would be faster.
func required(re *syntax.Regexp) []needle {
	var options [][]needle
	switch re.Op {
	case syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		for run := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool { return !oneSpelling(r, fold) }) {
			options = append(options, needlesFor(run, fold))
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			options = append(options, required(sub))
		}
	case syntax.OpCharClass:
		options = append(options, needlesForClass(re.Rune))
	case syntax.OpAlternate:
		var all []needle
		for _, sub := range re.Sub {
			some := required(sub)
			if some == nil {
				return nil
			}
			all = append(all, some...)
		}
		options = append(options, all)
	}
	var best []needle
	for _, option := range options {
		if cost(option) < cost(best) {
			best = option
		}
	}
	return best
}

// oneSpelling reports whether r is always saved as the same bytes, apart from the case of ASCII.
func oneSpelling(r rune, fold bool) bool {
	if r < utf8.RuneSelf {
		return r != '\n'
	}
	_, legacy := textfile.LegacyByte(r)
	return !legacy && r != utf8.RuneError && (!fold || unicode.SimpleFold(r) == r)
}

func needlesFor(text string, fold bool) []needle {
	if fold {
		text = strings.ToLower(text)
	}
	offset := -1
	for i := range len(text) {
		if (!fold || !hasWideCase(text[i])) && (offset < 0 || frequency(text[i]) < frequency(text[offset])) {
			offset = i
		}
	}
	if offset < 0 {
		return nil
	}
	needles := []needle{{text, fold, text[offset], offset}}
	if c := text[offset]; fold && 'a' <= c && c <= 'z' {
		needles = append(needles, needle{text, fold, c &^ 0x20, offset})
	}
	return needles
}

func needlesForClass(ranges []rune) []needle {
	var needles []needle
	for pair := range slices.Chunk(ranges, 2) {
		if pair[1] >= utf8.RuneSelf {
			return nil
		}
		for r := pair[0]; r <= pair[1]; r++ {
			needles = append(needles, needlesFor(string(r), false)...)
		}
	}
	return needles
}

// cost estimates the time that a byte of text takes with these needles.
func cost(needles []needle) float64 {
	if len(needles) == 0 {
		return costOfDFA
	}
	total := 0.0
	for _, n := range needles {
		whole := frequency(n.anchor)
		for i := range len(n.text) {
			if i != n.offset {
				whole *= min(1, 6*frequency(n.text[i])) // neighbours in text are far from independent
			}
		}
		total += costOfScan + costOfStop*frequency(n.anchor) + costOfLine*whole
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
	case c == '\t' || c == '0' || c == ',' || c >= 0xc0:
		return 0.035
	case '1' <= c && c <= '9' || strings.IndexByte(`.()_"=/:`, c) >= 0:
		return 0.012
	}
	return 0.004
}

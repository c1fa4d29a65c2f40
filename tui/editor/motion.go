package editor

import (
	"strings"
	"unicode"
)

// reach is how much text an operator takes with a vim motion.
type reach int

const (
	exclusive reach = iota
	inclusive
	linewise
	unfinished
	failed
)

// motion is where a vim motion leads when it is made n times.
func (b buffer) motion(keys string, n int) (int, reach) {
	switch keys {
	case "", "g", "f", "F", "t", "T", "i", "a":
		return b.at, unfinished
	case "0":
		return b.lineStart(b.at), exclusive
	case "^":
		return b.skip(b.lineStart(b.at), isBlank), exclusive
	case "$":
		return b.lineEnd(b.at), exclusive
	case "gg":
		return 0, linewise
	case "G":
		return b.lineStart(len(b.text)), linewise
	}
	at, reach := b.at, linewise
	for range n {
		if at, reach = b.step(keys, at); reach == failed {
			return b.at, failed
		}
	}
	return at, reach
}

func (b buffer) step(keys string, at int) (int, reach) {
	big := unicode.IsUpper(rune(keys[0]))
	switch keys[0] {
	case 'h':
		return max(b.before(at), b.lineStart(at)), exclusive
	case 'l', ' ':
		return min(b.after(at), b.lineEnd(at)), exclusive
	case 'j':
		return b.after(b.lineEnd(at)), linewise
	case 'k':
		return b.before(b.lineStart(at)), linewise
	case 'w', 'W':
		return b.skip(b.skip(at, b.class(at, big)), unicode.IsSpace), exclusive
	case 'b', 'B':
		at = b.skipBack(at, unicode.IsSpace)
		return b.skipBack(at, b.class(b.before(at), big)), exclusive
	case 'e', 'E':
		at = b.skip(b.after(at), unicode.IsSpace)
		return b.before(b.skip(at, b.class(at, big))), inclusive
	case 'f', 't', 'F', 'T':
		return b.find(keys[0], keys[1:], at)
	}
	return at, failed
}

// find looks for a character in the cursor's line.
func (b buffer) find(key byte, char string, at int) (int, reach) {
	start, end := b.lineStart(at), b.lineEnd(at)
	next := min(b.after(at), end)
	ahead, behind := strings.Index(b.text[next:end], char), strings.LastIndex(b.text[start:at], char)
	switch {
	case key == 'f' && ahead >= 0:
		return next + ahead, inclusive
	case key == 't' && ahead >= 0:
		return b.before(next + ahead), inclusive
	case key == 'F' && behind >= 0:
		return start + behind, exclusive
	case key == 'T' && behind >= 0:
		return b.after(start + behind), exclusive
	}
	return at, failed
}

// class matches the runes that make one word with the rune at an offset.
func (b buffer) class(at int, big bool) func(rune) bool {
	switch r := b.runeAt(at); {
	case unicode.IsSpace(r):
		return isBlank
	case big:
		return notSpace
	case isWord(r):
		return isWord
	}
	return func(r rune) bool { return notSpace(r) && notWord(r) }
}

// object is the word, quotes or brackets at the cursor; with around, its blanks or marks too.
func (b buffer) object(around bool, kind byte) (from, to int, r reach) {
	if kind == 'w' || kind == 'W' {
		class := b.class(b.at, kind == 'W')
		from, to = b.skipBack(b.at, class), b.skip(b.at, class)
		if around && isBlank(b.runeAt(to)) {
			to = b.skip(to, isBlank)
		} else if around {
			from = b.skipBack(from, isBlank)
		}
		return from, to, exclusive
	}
	const pairs = "()[]{}<>\"\"''``"
	i := strings.IndexByte(pairs, kind) &^ 1
	if i < 0 || b.at == len(b.text) {
		return b.at, b.at, failed
	}
	open, shut := pairs[i], pairs[i+1]
	from = b.at
	if b.text[from] == shut && (open != shut || strings.Count(b.text[b.lineStart(from):from], pairs[i:i+1])%2 == 1) {
		from--
	}
	from = b.unmatched(from, -1, open, shut)
	to = b.unmatched(from+1, 1, shut, open)
	switch {
	case from < 0 || to < 0:
		return b.at, b.at, failed
	case around:
		return from, to + 1, exclusive
	}
	return from + 1, to, exclusive
}

// unmatched finds the first want, going one way from an offset, that no other pairs with; or -1.
func (b buffer) unmatched(at, by int, want, other byte) int {
	for depth := 0; at >= 0 && at < len(b.text); at += by {
		switch b.text[at] {
		case want:
			if depth--; depth < 0 {
				return at
			}
		case other:
			depth++
		}
	}
	return -1
}

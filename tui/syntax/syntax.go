// Package syntax colours code and diffs. Code is scanned a line at a time from a small table, which
// costs nothing at start-up and lets a block of any length be coloured as it streams.
package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-agent/belay/tui/styled"
)

const (
	keyword = styled.Special
	literal = styled.Info
	quoted  = styled.Good
	comment = styled.Dim
)

// Scanner colours the lines of one piece of code, in order. A copy resumes from the same place.
// The zero Scanner colours nothing.
type Scanner struct {
	lang *language
	// closer ends the comment or string that is open, and style is its colour.
	closer string
	style  styled.Style
}

// For returns a Scanner for a language, given by its name or a file extension.
func For(name string) Scanner {
	name = strings.ToLower(name)
	for i := range languages {
		if hasWord(languages[i].names, name) {
			return Scanner{lang: &languages[i]}
		}
	}
	return Scanner{}
}

// Line colours the next line.
func (s *Scanner) Line(text string) styled.Line {
	switch {
	case s.lang == nil:
		return styled.Of(styled.Plain, text)
	case s.lang.diff:
		return styled.Of(changeStyle(text), text)
	}
	var line styled.Line
	start, current := 0, styled.Plain
	for at := 0; at < len(text); {
		size, style := s.token(text, at)
		if style != current {
			line = line.Add(current, text[start:at])
			start, current = at, style
		}
		at += size
	}
	return line.Add(current, text[start:])
}

// token measures the token at an offset into a line.
func (s *Scanner) token(line string, at int) (int, styled.Style) {
	rest, lang := line[at:], s.lang
	if s.closer != "" {
		size, closed := through(rest, s.closer, s.style == quoted && s.closer != lang.raw && s.closer != lang.rawLong[1])
		if closed {
			s.closer = ""
		}
		return size, s.style
	}
	if open := lang.rawLong[0]; open != "" && strings.HasPrefix(rest, open) {
		s.closer, s.style = lang.rawLong[1], quoted
		return len(open), quoted
	}
	if size := lang.wordLength(rest); size > 0 {
		return size, lang.wordStyle(line[:at], rest[:size], rest[size:])
	}
	if open := lang.block[0]; open != "" && strings.HasPrefix(rest, open) {
		s.closer, s.style = lang.block[1], comment
		return len(open), comment
	}
	starts := func(mark string) bool { return strings.HasPrefix(rest, mark) }
	// A # inside a word, as in $# or a URL's fragment, starts no comment.
	if slices.ContainsFunc(lang.comments, starts) && (rest[0] != '#' || at == 0 || line[at-1] <= ' ') {
		return len(rest), comment
	}
	if i := slices.IndexFunc(lang.long, starts); i >= 0 {
		s.closer, s.style = lang.long[i], quoted
		return len(s.closer), quoted
	}
	if size := lang.stringLength(line[:at], rest); size > 0 {
		if lang.keys && strings.HasPrefix(rest[size:], ":") {
			return size, literal
		}
		return size, quoted
	}
	if rest[0] == '\\' && len(rest) > 1 && rest[1] < 0x80 {
		return 2, styled.Plain
	}
	return 1, styled.Plain
}

// stringLength measures the string or pattern that rest starts with, if it ends on this line.
func (l *language) stringLength(before, rest string) int {
	switch before = strings.TrimRight(before, " \t"); {
	case l.patterns && rest[0] == '/':
		if before != "" && !strings.ContainsAny(before[len(before)-1:], "(,=:[!&|?") {
			return 0 // a division
		}
	case strings.IndexByte(l.quotes, rest[0]) < 0:
		return 0
	case l.keys && l.bareWords && rest[0] == '\'' && before != "" && isLetter(before[len(before)-1]):
		return 0 // an apostrophe in a bare value
	}
	size, closed := through(rest[1:], rest[:1], rest[:1] != l.raw)
	if !closed || l.lifetimes && utf8.RuneCountInString(rest[:size]) > 2 && rest[1] != '\\' {
		return 0
	}
	return 1 + size
}

func (l *language) wordStyle(before, word, after string) styled.Style {
	if l.anyCase {
		word = strings.ToLower(word)
	}
	switch {
	case hasWord(l.keywords, word) && (!strings.HasSuffix(before, ".") || strings.HasSuffix(before, "..")):
		return keyword
	case l.keys && (after == ":" || strings.HasPrefix(after, ": ") || strings.HasPrefix(after, " =")):
		return literal
	case l.bareWords:
		return styled.Plain
	case word[0] >= '0' && word[0] <= '9', hasWord(constants, word):
		return literal
	}
	return styled.Plain
}

// through measures text up to the end of closer, or all of it.
func through(text, closer string, escapes bool) (size int, closed bool) {
	for at := 0; at < len(text); at++ {
		if strings.HasPrefix(text[at:], closer) {
			return at + len(closer), true
		}
		if escapes && text[at] == '\\' {
			at++
		}
	}
	return len(text), false
}

func (l *language) wordLength(text string) int {
	for i := range len(text) {
		if c := text[i]; !isLetter(c) && (c < '0' || c > '9') && strings.IndexByte(l.joiners, c) < 0 {
			return i
		}
	}
	return len(text)
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }

func hasWord(list, word string) bool {
	for candidate := range strings.SplitSeq(list, " ") {
		if candidate == word {
			return true
		}
	}
	return false
}

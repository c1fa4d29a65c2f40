package plain

import (
	"strings"
	"unicode/utf8"
)

// maxSequence bounds a colour sequence. A longer one is shown, not dropped.
const maxSequence = 64

// Output is Text for what a command printed: colour and cursor sequences are dropped, and each
// redrawing of a progress line becomes a line of its own.
func Output(s string) string {
	var stream Stream
	return stream.Next(s) + stream.Flush()
}

// Stream is Output for text that comes in chunks, cut at any byte. The zero Stream is ready.
type Stream struct {
	held    string
	afterCR bool
}

// Next returns what can be shown once chunk has come. It holds back an unfinished sequence or rune.
func (s *Stream) Next(chunk string) string {
	rest := s.held + chunk
	whole := len(rest) - partialRune(rest)
	rest, s.held = rest[:whole], rest[whole:]
	var out strings.Builder
	for rest != "" {
		if s.afterCR {
			if rest[0] == '\n' {
				rest, s.afterCR = rest[1:], false
				continue
			}
			s.afterCR = rest[0] == '\r'
			if s.afterCR {
				rest = rest[1:]
				continue
			}
		}
		at := strings.IndexAny(rest, "\x1b\r")
		if at < 0 {
			out.WriteString(Text(rest))
			break
		}
		out.WriteString(Text(rest[:at]))
		rest = rest[at:]
		size, open := sequence(rest)
		switch {
		case rest[0] == '\r':
			out.WriteByte('\n')
			s.afterCR = true
		case open:
			s.held = rest + s.held
			return out.String()
		case size == 0:
			out.WriteString(Text(rest[:1]))
		}
		rest = rest[max(size, 1):]
	}
	return out.String()
}

// Flush returns what was held back, at the end of the stream.
func (s *Stream) Flush() string {
	held := s.held
	*s = Stream{}
	return Text(held)
}

// sequence measures the control sequence, or the reset of the character set, that s starts with.
// Open means that more text could still make one.
func sequence(s string) (size int, open bool) {
	const csi, asciiSet = "\x1b[", "\x1b(B"
	if strings.HasPrefix(s, asciiSet) {
		return len(asciiSet), false
	}
	if !strings.HasPrefix(s, csi) {
		return 0, strings.HasPrefix(asciiSet, s)
	}
	for i := len(csi); i < maxSequence; i++ {
		switch {
		case i == len(s):
			return 0, true
		case s[i] >= '@' && s[i] <= '~':
			return i + 1, false
		case s[i] < '0' || s[i] > '?':
			return 0, false
		}
	}
	return 0, false
}

// partialRune is the length of the unfinished rune that s ends with.
func partialRune(s string) int {
	for n := 1; n < utf8.UTFMax && n <= len(s); n++ {
		if tail := s[len(s)-n:]; utf8.RuneStart(tail[0]) {
			if utf8.FullRuneInString(tail) {
				return 0
			}
			return n
		}
	}
	return 0
}

// Package textfile shows a file as UTF-8 with "\n" line ends, however it was saved, and maps changes
// to that view back onto the file's own bytes, so that all the others stay as they were.
//
// A byte order mark selects UTF-16. Otherwise the text is UTF-8, in which a byte that isn't stands
// for its Windows-1252 character. That covers Latin-1, and loses nothing of any other encoding.
package textfile

import (
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// ErrBinary reports content that is no text.
var ErrBinary = errors.New("binary file")

// The byte order marks.
const (
	markUTF8 = "\xef\xbb\xbf"
	markLE   = "\xff\xfe"
	markBE   = "\xfe\xff"
)

// sniffSize is how much of a file tells whether it is binary, and whether it ends lines with CR.
const sniffSize = 32 << 10

func markOf(head string) string {
	for _, mark := range [...]string{markUTF8, markLE, markBE} {
		if strings.HasPrefix(head, mark) {
			return mark
		}
	}
	return ""
}

// Rune decodes the first character of text, which must not be empty.
func Rune[T string | []byte](text T) (r rune, size int) {
	r, size = utf8.DecodeRuneInString(string(text[:min(len(text), utf8.UTFMax)]))
	if r == utf8.RuneError && size == 1 {
		r = charmap.Windows1252.DecodeByte(text[0])
	}
	return r, size
}

// LegacyByte returns the single byte that can stand for r, if there is one.
func LegacyByte(r rune) (byte, bool) { return charmap.Windows1252.EncodeRune(r) }

// Line returns a line that a Scanner produced as UTF-8, without its ending.
func Line(line []byte) string {
	text := strings.TrimSuffix(strings.TrimSuffix(string(line), "\n"), "\r")
	if utf8.ValidString(text) {
		return text
	}
	return (&Doc{raw: text, exact: true}).decode()
}

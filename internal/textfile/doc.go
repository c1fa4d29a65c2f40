package textfile

import (
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// Doc is the content of a file, with a view of it as text.
type Doc struct {
	// Text has no byte order mark, and each of its lines ends in "\n" unless the Doc is exact.
	Text string

	raw, mark string
	exact     bool
	// bareCR files end their lines with CR alone.
	bareCR bool
}

// Decode views raw with every line end as "\n".
func Decode(raw string) *Doc { return newDoc(raw, false) }

// DecodeExact views raw with its carriage returns.
func DecodeExact(raw string) *Doc { return newDoc(raw, true) }

func newDoc(raw string, exact bool) *Doc {
	d := &Doc{raw: raw, mark: markOf(raw), exact: exact}
	head := raw[:min(len(raw), sniffSize)]
	d.bareCR = !d.wide() && strings.Contains(head, "\r") && !strings.Contains(head, "\n")
	switch body := raw[len(d.mark):]; {
	case d.wide() || d.bareCR || !utf8.ValidString(body):
		d.Text = d.decode()
	case exact:
		d.Text = body
	default:
		d.Text = strings.ReplaceAll(body, "\r\n", "\n")
	}
	return d
}

// Binary reports whether the content is no text.
func (d *Doc) Binary() bool { return strings.Contains(d.Text[:min(len(d.Text), sniffSize)], "\x00") }

// Marked reports whether the content starts with a byte order mark.
func (d *Doc) Marked() bool { return d.mark != "" }

func (d *Doc) wide() bool { return d.mark == markLE || d.mark == markBE }

func (d *Doc) decode() string {
	var text strings.Builder
	text.Grow(len(d.raw))
	for i := len(d.mark); i < len(d.raw); {
		r, size := d.next(i)
		text.WriteRune(r)
		i += size
	}
	return text.String()
}

// next returns the character of the view that starts at raw[i], and how many bytes it stands for.
func (d *Doc) next(i int) (rune, int) {
	r, size := d.char(i)
	if r != '\r' || d.exact {
		return r, size
	}
	if i+size < len(d.raw) {
		if following, more := d.char(i + size); following == '\n' {
			return '\n', size + more
		}
	}
	if d.bareCR {
		return '\n', size
	}
	return r, size
}

func (d *Doc) char(i int) (rune, int) {
	switch {
	case !d.wide() && d.raw[i] < utf8.RuneSelf:
		return rune(d.raw[i]), 1
	case !d.wide():
		return Rune(d.raw[i:])
	case i+2 > len(d.raw):
		return utf8.RuneError, 1
	case !utf16.IsSurrogate(d.unit(i)):
		return d.unit(i), 2
	case i+4 <= len(d.raw):
		if r := utf16.DecodeRune(d.unit(i), d.unit(i+2)); r != utf8.RuneError {
			return r, 4
		}
	}
	return utf8.RuneError, 2
}

func (d *Doc) unit(i int) rune {
	if d.mark == markLE {
		return rune(d.raw[i]) | rune(d.raw[i+1])<<8
	}
	return rune(d.raw[i])<<8 | rune(d.raw[i+1])
}

// Apply returns the file's bytes after edits to Text, which are in order and don't overlap. New text
// takes the file's encoding, and the line end of the line that it goes into.
func (d *Doc) Apply(edits []udiff.Edit) (string, error) {
	s := splicer{Doc: d, at: len(d.mark), legacy: d.legacy(), verbatim: !d.wide() && d.Text == d.raw[len(d.mark):]}
	s.out.Grow(len(d.raw) + 1024)
	copied := 0
	for _, edit := range edits {
		s.seek(edit.Start)
		s.out.WriteString(d.raw[copied:s.at])
		if err := s.insert(edit.New); err != nil {
			return "", err
		}
		s.seek(edit.End)
		copied = s.at
	}
	s.out.WriteString(d.raw[copied:])
	return s.out.String(), nil
}

// legacy reports whether the file has bytes beyond ASCII, and none of them are UTF-8.
func (d *Doc) legacy() bool {
	if d.mark != "" || utf8.ValidString(d.raw) {
		return false
	}
	return !strings.ContainsFunc(d.raw, func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError })
}

// splicer moves through a Doc's text and its bytes in step.
type splicer struct {
	*Doc
	out    strings.Builder
	legacy bool
	// verbatim is set if the text is the bytes, as it mostly is.
	verbatim   bool
	offset, at int
	// ending is the bytes that end the line which reaches up to raw[endingAt].
	ending   string
	endingAt int
}

func (s *splicer) seek(offset int) {
	if s.verbatim {
		s.offset, s.at = offset, len(s.mark)+offset
	}
	for s.offset < offset {
		r, size := s.next(s.at)
		s.offset, s.at = s.offset+utf8.RuneLen(r), s.at+size
	}
}

func (s *splicer) insert(text string) error {
	for _, r := range text {
		switch {
		case r == '\n' && !s.exact && s.findEnding():
			s.out.WriteString(s.ending)
		case s.wide():
			for _, unit := range utf16.AppendRune(nil, r) {
				first, second := byte(unit>>8), byte(unit)
				if s.mark == markLE {
					first, second = second, first
				}
				s.out.Write([]byte{first, second})
			}
		case s.legacy:
			b, ok := LegacyByte(r)
			if !ok {
				return fmt.Errorf("the file is not UTF-8, and Windows-1252 has no %q: "+
					"use an escape for it, or convert the file with iconv first", r)
			}
			s.out.WriteByte(b)
		default:
			s.out.WriteRune(r)
		}
	}
	return nil
}

// findEnding sets ending for the current line. An unfinished last line takes the one before it.
func (s *splicer) findEnding() bool {
	if s.endingAt == 0 {
		s.endingAt = len(s.mark)
	}
	for found := s.endingAt > s.at; !found && s.endingAt < len(s.raw); {
		r, size := s.next(s.endingAt)
		if s.endingAt += size; r == '\n' {
			s.ending, found = s.raw[s.endingAt-size:s.endingAt], s.endingAt > s.at
		}
	}
	return s.ending != ""
}

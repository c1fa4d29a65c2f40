// Package styled is text on its way to a terminal: styled by meaning, measured in cells and wrapped.
// The only way into a Line makes the text harmless, so nothing that is drawn can carry an escape.
package styled

import (
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/plain"
)

// Style is one colour and any attributes, joined with |.
type Style uint16

// The colours.
const (
	Plain Style = iota
	Accent
	Good
	Warn
	Bad
	Info
	Special
	colours = 7
)

// The attributes.
const (
	Bold Style = 8 << iota
	Dim
	Italic
	Underline
	Strike
	Reverse
)

// Colour is s without its attributes.
func (s Style) Colour() Style { return s & colours }

// Palette is the terminal's number for the colour. They are the user's own colours, which suit their
// background, but for an amber that can be read on white, as the usual yellow can't.
func (s Style) Palette() (index int, coloured bool) {
	return [...]int{Accent: 2, Good: 2, Warn: 136, Bad: 1, Info: 6, Special: 5}[s.Colour()], s.Colour() != Plain
}

// With adds the attributes of over, and takes its colour if it has one.
func (s Style) With(over Style) Style {
	if over.Colour() != Plain {
		s &^= colours
	}
	return s | over
}

// Span is harmless text in one style.
type Span struct {
	text  string
	Style Style
}

// Text is the span's text.
func (s Span) Text() string { return s.text }

// Line is text without line breaks.
type Line []Span

// Of is a line of one span.
func Of(style Style, text string) Line { return Line(nil).Add(style, text) }

// Spaces is a line of n blanks.
func Spaces(n int) Line { return Of(Plain, strings.Repeat(" ", max(n, 0))) }

// Join puts lines end to end.
func Join(lines ...Line) Line { return slices.Concat(lines...) }

// Add appends text to l, as append does.
func (l Line) Add(style Style, text string) Line {
	if text == "" {
		return l
	}
	return append(l, Span{harmless(text), style})
}

func harmless(text string) string { return plain.Line(strings.ReplaceAll(text, "\t", "    ")) }

// String is the line without its styles.
func (l Line) String() string {
	if len(l) == 1 {
		return l[0].text
	}
	var text strings.Builder
	for _, span := range l {
		text.WriteString(span.text)
	}
	return text.String()
}

// Width is the number of cells that l takes.
func (l Line) Width() int {
	width := 0
	for _, span := range l {
		width += Width(span.text)
	}
	return width
}

// With is a copy of l with a style laid over it.
func (l Line) With(over Style) Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].Style = l[i].Style.With(over)
	}
	return l
}

// Pad is l filled with blanks to width.
func (l Line) Pad(width int) Line { return Join(l, Spaces(width-l.Width())) }

// Clip is l cut to width, with an ellipsis where something is left out.
func (l Line) Clip(width int) Line {
	text := l.String()
	switch {
	case fit(text, width) == len(text):
		return l
	case width < 1:
		return nil
	}
	return l.slice(0, fit(text, width-1)).Add(Dim, "…")
}

// Spread puts left and right at the two ends of width. Left is clipped first.
func Spread(left, right Line, width int) Line {
	right = right.Clip(width)
	room := width - right.Width()
	return Join(left.Clip(room-min(right.Width(), 2)).Pad(room), right)
}

// slice is the part of l between two offsets into its text.
func (l Line) slice(from, to int) Line {
	var part Line
	for _, span := range l {
		if start, end := max(from, 0), min(to, len(span.text)); start < end {
			part = append(part, Span{span.text[start:end], span.Style})
		}
		from, to = from-len(span.text), to-len(span.text)
	}
	return part
}

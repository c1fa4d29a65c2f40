package styled

import (
	"os"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// MaxLine is the most bytes that are laid out as one line. Longer ones are taken in pieces, which
// bounds the cost of a frame whatever is on the screen.
const MaxLine = 4096

// ruler measures as tcell does, so that a row takes on the screen the cells that it was laid out for.
var ruler = sync.OnceValue(func() displaywidth.Options {
	setting := strings.ToLower(os.Getenv("RUNEWIDTH_EASTASIAN"))
	return displaywidth.Options{EastAsianWidth: slices.Contains([]string{"1", "true", "yes"}, setting)}
})

// Next returns the first character of s as a reader sees it, and its width once it is harmless.
func Next(s string) (char string, width int) {
	if s[0] >= ' ' && s[0] < 0x7f && (len(s) == 1 || s[1] < utf8.RuneSelf) {
		return s[:1], 1
	}
	chars := ruler().StringGraphemes(s)
	chars.Next()
	char, width = chars.Value(), chars.Width()
	if shown := harmless(char); shown != char {
		width = ruler().String(shown)
	}
	return char, width
}

// Width is the number of cells that s takes once it is harmless.
func Width(s string) int {
	total := 0
	for s != "" {
		char, width := Next(s)
		s, total = s[len(char):], total+width
	}
	return total
}

// fit is the length of the longest start of s that fits in width.
func fit(s string, width int) int {
	at := 0
	for at < len(s) {
		char, w := Next(s[at:])
		if width -= w; width < 0 {
			break
		}
		at += len(char)
	}
	return at
}

// Break is the length of the first row when s is wrapped to width: at least one character, and whole
// words if words is set. The blank that a row breaks at may hang over its end.
func Break(s string, width int, words bool) int {
	at, word := 0, 0
	for at < len(s) {
		char, w := Next(s[at:])
		if width -= w; width < 0 && at > 0 {
			switch {
			case words && char == " ":
				return at + 1
			case words && word > 0 && w == 1:
				return word
			}
			break
		}
		at += len(char)
		if char == " " || w == 2 {
			word = at
		}
	}
	return at
}

// Para is a line that wraps.
type Para struct {
	// Lead starts the first row and Hang the others, which get blanks if it is nil.
	Lead, Hang Line
	Body       Line
	// Exact breaks rows at the margin rather than between words, as code needs.
	Exact bool
}

// Rows wraps p to width.
func (p Para) Rows(width int) []Line {
	lead, hang := p.Lead, p.Hang
	if hang == nil {
		hang = Spaces(lead.Width())
	}
	if most := width * 2 / 3; lead.Width() > most {
		lead, hang = lead.Clip(most), hang.Clip(most)
	}
	text := p.Body.String()
	var rows []Line
	for at := 0; at < len(text) || rows == nil; lead = hang {
		next := at + Break(text[at:], width-lead.Width(), !p.Exact)
		end := next
		if !p.Exact {
			end = at + len(strings.TrimRight(text[at:next], " "))
		}
		rows, at = append(rows, Join(lead, p.Body.slice(at, end))), next
	}
	return rows
}

// Wrap is the rows of all paras.
func Wrap(paras []Para, width int) []Line {
	var rows []Line
	for _, p := range paras {
		rows = append(rows, p.Rows(width)...)
	}
	return rows
}

// Cut takes the first line off text, or a piece of it if it is longer than MaxLine. Whole is false
// when text ends first.
func Cut(text string) (line, rest string, whole bool) {
	head := text[:min(len(text), MaxLine+1)]
	if at := strings.IndexByte(head, '\n'); at >= 0 {
		return strings.TrimSuffix(text[:at], "\r"), text[at+1:], true
	}
	if len(text) <= MaxLine {
		return text, "", false
	}
	at := strings.LastIndexByte(head[:MaxLine], ' ') + 1
	if at < MaxLine/2 {
		at = RuneStart(text, MaxLine)
	}
	return text[:at], text[at:], true
}

// Split cuts all of text into lines.
func Split(text string) []string {
	var lines []string
	for text != "" {
		var line string
		line, text, _ = Cut(text)
		lines = append(lines, line)
	}
	return lines
}

// RuneStart moves an offset into text back to the start of its rune.
func RuneStart(text string, at int) int {
	for least := max(at-utf8.UTFMax+1, 0); at > least && at < len(text) && !utf8.RuneStart(text[at]); {
		at--
	}
	return at
}

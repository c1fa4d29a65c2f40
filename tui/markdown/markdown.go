// Package markdown renders Markdown for a terminal as it streams. Blocks are recognised a line at a
// time and a line is styled only when it is shown, so more text costs the same however long the
// document has grown. Line breaks stay where the writer put them.
package markdown

import (
	"strings"

	"github.com/belay-agent/belay/tui/styled"
	"github.com/belay-agent/belay/tui/syntax"
)

// Doc is a document that may still be growing. The zero Doc is empty.
type Doc struct {
	lines []line
	// unread is the text after the last whole line that was read.
	unread []byte
	// tail shows the unfinished line.
	tail  []line
	state state
	stale bool
}

type kind int

const (
	prose kind = iota
	blank
	heading
	code
	rule
	tableHead
	tableRule
	tableRow
)

// line is a line of the source with its block markup taken off.
type line struct {
	kind       kind
	lead, hang styled.Line
	text       string
	level      int
	scanner    syntax.Scanner
	table      *table
	// joined is set on prose that goes on with emphasis or code from the line above.
	joined bool
}

// Parse is the Doc of a whole text.
func Parse(text string) *Doc {
	d := new(Doc)
	d.Write(text)
	d.Close()
	return d
}

// Write adds text.
func (d *Doc) Write(text string) { d.unread, d.stale = append(d.unread, text...), true }

// Close ends the last line.
func (d *Doc) Close() {
	if n := len(d.unread); n > 0 && d.unread[n-1] != '\n' {
		d.Write("\n")
	}
}

// Sequel is an empty Doc that goes on from d, inside its block of code if d ends in one.
func (d *Doc) Sequel() *Doc {
	d.read()
	return &Doc{state: state{fence: d.state.fence}}
}

// Len is the number of lines. Each wraps to one or more rows.
func (d *Doc) Len() int {
	if d.stale {
		d.read()
	}
	return len(d.lines) + len(d.tail)
}

// Rows renders line i, which is less than Len.
func (d *Doc) Rows(i, width int) []styled.Line {
	l := d.at(i)
	if l.kind != prose {
		return l.rows(width)
	}
	return styled.Para{Lead: l.lead, Hang: l.hang, Body: d.prose(i)}.Rows(width)
}

func (d *Doc) at(i int) *line {
	if i < len(d.lines) {
		return &d.lines[i]
	}
	return &d.tail[i-len(d.lines)]
}

// prose styles line i together with the lines that its markup runs through.
func (d *Doc) prose(i int) styled.Line {
	first := i
	for d.at(first).joined {
		first--
	}
	texts := []string{d.at(first).text}
	for next := first + 1; next < d.Len() && d.at(next).joined; next++ {
		texts = append(texts, d.at(next).text)
	}
	if len(texts) > 1 {
		if lines := inlines(strings.Join(texts, "\n"), styled.Plain); len(lines) == len(texts) {
			return lines[i-first]
		}
	}
	return inline(d.at(i).text, styled.Plain)
}

// Render is all the rows of text.
func Render(text string, width int) []styled.Line {
	d := Parse(text)
	var rows []styled.Line
	for i := range d.Len() {
		rows = append(rows, d.Rows(i, width)...)
	}
	return rows
}

func (d *Doc) read() {
	text, rest, whole := styled.Cut(string(d.unread))
	for ; whole; text, rest, whole = styled.Cut(rest) {
		if !d.underline(text) {
			d.lines = d.state.next(d.lines, text)
		}
	}
	d.unread, d.tail, d.stale = []byte(text), nil, false
	// Half a table row, or what may yet become markup, would only flicker.
	if trial := d.state; trial.table == nil && strings.Trim(text, "`~-=*#>|: \r") != "" {
		d.tail = trial.next(nil, strings.TrimSuffix(text, "\r"))
	}
}

// underline handles the lines that change the one above them, into a heading or the head of a table.
func (d *Doc) underline(text string) bool {
	if len(d.lines) == 0 || d.state.gap || d.state.fence.mark != "" {
		return false
	}
	above := &d.lines[len(d.lines)-1]
	if above.kind != prose {
		return false
	}
	mark := strings.TrimSpace(text)
	if len(mark) >= 3 && above.lead == nil && (strings.Trim(mark, "=") == "" || strings.Trim(mark, "-") == "") {
		above.kind, above.level = heading, 2
		return true
	}
	t := newTable(above.text, strings.TrimLeft(mark, "> "))
	if t == nil {
		return false
	}
	above.kind, above.table, d.state.table = tableHead, t, t
	d.lines = append(d.lines, line{kind: tableRule, lead: above.hang, hang: above.hang, table: t})
	return true
}

func (l line) rows(width int) []styled.Line {
	p := styled.Para{Lead: l.lead, Hang: l.hang}
	room := max(width-l.lead.Width(), 1)
	switch l.kind {
	case heading:
		style := styled.Bold
		if l.level <= 2 {
			style |= styled.Accent
		}
		p.Body = inline(l.text, style)
	case code:
		p.Body, p.Exact = l.scanner.Line(l.text), true
	case rule:
		p.Body = styled.Of(styled.Dim, strings.Repeat("─", min(room, 40)))
	case tableHead, tableRule, tableRow:
		rows := l.table.rows(l.kind, l.text, room)
		for i, row := range rows {
			rows[i] = styled.Join(l.hang, row)
		}
		return rows
	}
	return p.Rows(width)
}

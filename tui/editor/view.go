package editor

import (
	"cmp"
	"slices"

	"github.com/belay-agent/belay/tui/styled"
)

// View is the part of the text that is in sight.
type View struct {
	Rows []styled.Line
	// X and Y place the cursor in Rows.
	X, Y int
	// Above and Below are the text that is out of sight.
	Above, Below string
}

// row is a range of the text. The next row starts at next, which is past the text after the last.
type row struct{ start, end, next int }

// View wraps the text around the cursor to at most height rows. A row may take one cell more than
// width, for the cursor or a hanging blank.
func (e *Editor) View(width, height int) View {
	e.width = width
	rows := e.around(height)
	cursor := holding(rows, e.at)
	top := min(holding(rows, e.top), cursor, max(len(rows)-height, 0))
	top = max(top, cursor-height+1)
	rows = rows[top:min(top+height, len(rows))]
	e.top = rows[0].start
	v := View{Y: cursor - top, Above: e.text[:e.top], Below: e.text[min(rows[len(rows)-1].next, len(e.text)):]}
	v.X = min(styled.Width(e.text[rows[v.Y].start:e.at]), width)
	for _, r := range rows {
		v.Rows = append(v.Rows, styled.Of(styled.Plain, e.text[r.start:r.end]))
	}
	return v
}

// around wraps the text to at least n rows on each side of the cursor, where it has them.
func (e *Editor) around(n int) []row {
	rows := e.piece(e.at)
	for holding(rows, e.at) < n && rows[0].start > 0 {
		rows = append(e.piece(rows[0].start-1), rows...)
	}
	for len(rows)-holding(rows, e.at) <= n && rows[len(rows)-1].next <= len(e.text) {
		rows = append(rows, e.piece(rows[len(rows)-1].next)...)
	}
	return rows
}

// piece wraps the line that holds an offset. A very long line is wrapped in pieces of a fixed size.
func (e *Editor) piece(at int) []row {
	start, end := e.lineStart(at), e.lineEnd(at)
	next := end + 1
	for start+styled.MaxLine < end {
		cut := styled.RuneStart(e.text, start+styled.MaxLine)
		if at < cut {
			end, next = cut, cut
			break
		}
		start = cut
	}
	var rows []row
	for {
		stop := start + styled.Break(e.text[start:end], cmp.Or(e.width, styled.MaxLine), true)
		if stop == end {
			return append(rows, row{start, end, next})
		}
		rows, start = append(rows, row{start, stop, stop}), stop
	}
}

// holding is the index of the row that holds an offset, or of the nearest one.
func holding(rows []row, at int) int {
	if i := slices.IndexFunc(rows, func(r row) bool { return at < r.next }); i >= 0 {
		return i
	}
	return len(rows) - 1
}

// vertical moves the cursor one row up (-1) or down (1), and into History past either end.
func (e *Editor) vertical(by int) {
	rows := e.around(1)
	from := holding(rows, e.at)
	if from+by < 0 || from+by >= len(rows) || e.Recalled() && e.at == len(e.text) {
		e.recall(-by)
		return
	}
	to := rows[from+by]
	end := to.end
	if to.next == to.end {
		end = e.before(end)
	}
	e.at = e.column(to.start, end, styled.Width(e.text[rows[from].start:e.at]))
}

// column is the offset that lies a number of cells after start, but not after end.
func (b buffer) column(start, end, cells int) int {
	for start < end {
		char, width := styled.Next(b.text[start:end])
		if cells -= width; cells < 0 {
			break
		}
		start += len(char)
	}
	return start
}

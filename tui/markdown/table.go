package markdown

import (
	"slices"
	"strings"

	"github.com/belay-agent/belay/tui/styled"
)

const (
	columnGap = 2
	// leastColumn is the narrowest that a column is squeezed before the table is shown as a list.
	leastColumn = 6
)

// table is what the rows of one table share.
type table struct {
	head []string
	// aligns holds each column's cell of the delimiter row, such as "--:".
	aligns []string
	widths []int
}

// newTable returns the table that a head and a delimiter row start, or nil if they start none.
func newTable(head, delimiter string) *table {
	if !strings.Contains(delimiter, "|") || !strings.Contains(delimiter, "-") || strings.Trim(delimiter, "|:- \t") != "" {
		return nil
	}
	t := &table{head: cells(head), aligns: cells(delimiter)}
	if len(t.head) != len(t.aligns) {
		return nil
	}
	t.widths = make([]int, len(t.head))
	t.measure(head)
	return t
}

func cells(row string) []string {
	const escaped = "\x00"
	row = strings.ReplaceAll(strings.TrimSpace(row), `\|`, escaped)
	cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(row, "|"), "|"), "|")
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(strings.TrimSpace(cell), escaped, "|")
	}
	return cells
}

// cells gives a row one cell a column. What is left over stays in the last, so no text is lost.
func (t *table) cells(row string) []string {
	all, last := cells(row), len(t.head)-1
	if len(all) > last {
		return append(all[:last:last], strings.Join(all[last:], " | "))
	}
	return append(all, make([]string, len(t.head)-len(all))...)
}

func (t *table) measure(row string) {
	for i, cell := range t.cells(row) {
		t.widths[i] = max(t.widths[i], inline(cell, styled.Plain).Width(), 1)
	}
}

// fit narrows the widest columns until the table fits. It returns nil if it can't be read that narrow.
func (t *table) fit(width int) []int {
	room := width - columnGap*(len(t.widths)-1)
	for limit := min(slices.Max(t.widths), room); limit > 0; limit-- {
		widths, total := slices.Clone(t.widths), 0
		for i := range widths {
			widths[i] = min(widths[i], limit)
			total += widths[i]
		}
		if total <= room {
			return widths
		}
		if limit <= leastColumn {
			break
		}
	}
	return nil
}

func (t *table) rows(kind kind, text string, width int) []styled.Line {
	widths := t.fit(width)
	if widths == nil {
		return t.listed(kind, text, width)
	}
	columns, height := make([][]styled.Line, len(widths)), 0
	for i, cell := range t.cells(text) {
		body := styled.Of(styled.Dim, strings.Repeat("─", widths[i]))
		switch kind {
		case tableHead:
			body = inline(cell, styled.Bold)
		case tableRow:
			body = inline(cell, styled.Plain)
		}
		columns[i] = styled.Para{Body: body}.Rows(widths[i])
		height = max(height, len(columns[i]))
	}
	rows := make([]styled.Line, height)
	for y := range rows {
		x := 0
		for i, column := range columns {
			if y < len(column) {
				rows[y] = styled.Join(rows[y].Pad(x+t.offset(i, widths[i]-column[y].Width())), column[y])
			}
			x += widths[i] + columnGap
		}
	}
	return rows
}

// offset is how much of a cell's spare room goes before its text.
func (t *table) offset(column, spare int) int {
	switch align := t.aligns[column]; {
	case !strings.HasSuffix(align, ":"):
		return 0
	case strings.HasPrefix(align, ":"):
		return spare / 2
	}
	return spare
}

// listed shows a row as one line a column, for a table too wide for the screen.
func (t *table) listed(kind kind, text string, width int) []styled.Line {
	switch kind {
	case tableHead:
		return styled.Para{Body: inline(strings.Join(t.head, " · "), styled.Bold)}.Rows(width)
	case tableRule:
		return []styled.Line{styled.Of(styled.Dim, strings.Repeat("─", width))}
	}
	var rows []styled.Line
	for i, cell := range t.cells(text) {
		body := styled.Join(inline(t.head[i]+":", styled.Dim), styled.Spaces(1), inline(cell, styled.Plain))
		rows = append(rows, styled.Para{Hang: styled.Spaces(2), Body: body}.Rows(width)...)
	}
	return append(rows, nil)
}

package tui

import (
	"slices"

	"github.com/gdamore/tcell/v3"
	"github.com/gdamore/tcell/v3/color"

	"github.com/belay-agent/belay/tui/styled"
)

// paint puts a frame on the screen. Rows that haven't changed cost nothing.
func (u *ui) paint(frame pane, width, height int) {
	rows := make([]styled.Line, height)
	copy(rows, frame.rows)
	for y, row := range rows {
		if len(u.painted) != height || !slices.Equal(row, u.painted[y]) {
			u.paintRow(y, row, width)
		}
	}
	u.painted = rows
	u.screen.HideCursor()
	if frame.hasCursor {
		u.screen.ShowCursor(frame.x, frame.y)
	}
	u.screen.SetCursorStyle(u.cursorShape())
	u.screen.Show()
}

func (u *ui) paintRow(y int, row styled.Line, width int) {
	x := 0
	for _, span := range row {
		style := theme(span.Style, u.Mono)
		for text := span.Text(); text != "" && x < width; {
			char, cells := styled.Next(text)
			if text = text[len(char):]; cells > 0 {
				u.screen.Put(x, y, char, style)
			}
			x += cells
		}
	}
	u.screen.FillArea(x, y, width-x, 1, ' ', tcell.StyleDefault)
}

func (u *ui) cursorShape() tcell.CursorStyle {
	switch {
	case u.Editor.Normal():
		return tcell.CursorStyleSteadyBlock
	case u.Vim:
		return tcell.CursorStyleSteadyBar
	}
	return tcell.CursorStyleDefault
}

func theme(s styled.Style, mono bool) tcell.Style {
	style := tcell.StyleDefault.Bold(s&styled.Bold != 0).Dim(s&styled.Dim != 0).Italic(s&styled.Italic != 0).
		Underline(s&styled.Underline != 0).StrikeThrough(s&styled.Strike != 0).Reverse(s&styled.Reverse != 0)
	if index, coloured := s.Palette(); coloured && !mono {
		style = style.Foreground(color.PaletteColor(index))
	}
	return style
}

// asciiStandIns keeps the marks readable in the C locale, where tcell sends nothing but ASCII.
func asciiStandIns(screen tcell.Screen) {
	const marks, ascii = "›▸↪●•○✓✗·…⋮−┃┆╭╮╰╯⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", `>>>**o+x-~:-|:++++-\|/-\|/-\`
	for i, mark := range []rune(marks) {
		screen.RegisterRuneFallback(mark, ascii[i:i+1])
	}
}

package transcript

import "github.com/belay-agent/belay/tui/styled"

// place is a row of the transcript. It names the row by its line, so it keeps its meaning when text
// arrives or the width changes.
type place struct{ entry, line, row int }

func (p place) before(q place) bool {
	if p.entry != q.entry {
		return p.entry < q.entry
	}
	return p.line < q.line || p.line == q.line && p.row < q.row
}

// viewport is the reader's place.
type viewport struct {
	// scrolled is set while the view stays at top rather than following the end.
	scrolled      bool
	top           place
	width, height int
	// shown is the entry of each row of the last view.
	shown []*entry
}

// moved keeps top on its text when an entry is inserted (by 1) or removed (by -1) at an index.
func (v *viewport) moved(at, by int) {
	switch {
	case at == v.top.entry && by < 0:
		v.top = place{entry: at}
	case at <= v.top.entry:
		v.top.entry += by
	}
}

// lines counts an entry's lines, with its gap.
func (e *entry) lines() int {
	if e.detail && e.parent != nil && !e.parent.fold.open {
		return 0
	}
	n := e.Len()
	if n > 0 && e.gap {
		n++
	}
	return n
}

func (e *entry) rows(line, width int) []styled.Line {
	if e.gap {
		if line--; line < 0 {
			return []styled.Line{nil}
		}
	}
	var lead styled.Line
	for p := e.parent; p != nil; p = p.parent {
		lead = lead.Add(styled.Dim, "  │ ")
	}
	lead = styled.Join(lead, styled.Spaces(e.margin))
	rows := e.Rows(line, max(width-lead.Width(), 8))
	for i, row := range rows {
		rows[i] = styled.Join(lead, row)
	}
	return rows
}

// View is the rows in sight, at most height of them.
func (t *Transcript) View(width, height int) []styled.Line {
	t.width, t.height, t.shown = width, height, t.shown[:0]
	if last := t.back(place{entry: len(t.entries)}, height); !t.scrolled || !t.top.before(last) {
		t.top, t.scrolled = last, false
	}
	var view []styled.Line
	t.walk(t.top, func(at place, row styled.Line) bool {
		view, t.shown = append(view, row), append(t.shown, t.entries[at.entry])
		return len(view) < height
	})
	return view[:min(len(view), height)]
}

// walk visits the rows from a place on, until visit returns false.
func (t *Transcript) walk(at place, visit func(place, styled.Line) bool) {
	for ; at.entry < len(t.entries); at = (place{entry: at.entry + 1}) {
		e := t.entries[at.entry]
		if at.line >= e.lines() { // it was folded under the reader
			at.line, at.row = 0, 0
		}
		for ; at.line < e.lines(); at.line, at.row = at.line+1, 0 {
			rows := e.rows(at.line, t.width)
			for at.row = min(at.row, len(rows)-1); at.row < len(rows); at.row++ {
				if !visit(at, rows[at.row]) {
					return
				}
			}
		}
	}
}

// back is the place n rows before another, or the start.
func (t *Transcript) back(at place, n int) place {
	if at.entry < len(t.entries) && at.line >= t.entries[at.entry].lines() {
		at.line, at.row = 0, 0
	}
	for n > at.row {
		n -= at.row
		for at.line == 0 {
			if at.entry == 0 {
				return place{}
			}
			at.entry--
			at.line = t.entries[at.entry].lines()
		}
		at.line--
		at.row = len(t.entries[at.entry].rows(at.line, t.width))
	}
	at.row -= n
	return at
}

// Scroll moves the view by a number of rows, up if it is negative. At the end it follows again.
func (t *Transcript) Scroll(by int) {
	if !t.scrolled {
		t.top = t.back(place{entry: len(t.entries)}, t.height)
	}
	if by < 0 {
		t.top, t.scrolled = t.back(t.top, -by), true
		return
	}
	t.walk(t.top, func(at place, _ styled.Line) bool {
		t.top, by = at, by-1
		return by >= 0
	})
}

// Page scrolls by screens, keeping a little of the last one in sight.
func (t *Transcript) Page(by int) { t.Scroll(by * max(t.height-2, 1)) }

// Rewind goes to the start.
func (t *Transcript) Rewind() { t.top, t.scrolled = place{}, true }

// Follow goes to the end, and stays there as more comes.
func (t *Transcript) Follow() { t.scrolled = false }

// Scrolled reports whether there is more below the last view.
func (t *Transcript) Scrolled() bool { return t.scrolled }

// Toggle opens or folds what is on a row of the last view, and keeps the view where it is.
func (t *Transcript) Toggle(row int) {
	if row < len(t.shown) && t.shown[row].fold != nil {
		t.shown[row].fold.open, t.scrolled = !t.shown[row].fold.open, true
	}
}

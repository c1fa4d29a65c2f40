package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/tui/editor"
	"github.com/belay-agent/belay/tui/styled"
)

const (
	spinTime = 100 * time.Millisecond
	// The smallest screen that is laid out. A smaller one shows what fits of it.
	leastWidth, leastHeight = 20, 6
)

// pane is rows of the screen, and the cursor if it is in them.
type pane struct {
	rows      []styled.Line
	x, y      int
	hasCursor bool
}

func (p *pane) add(rows ...styled.Line) { p.rows = append(p.rows, rows...) }

func (p *pane) join(below pane) {
	if below.hasCursor {
		p.x, p.y, p.hasCursor = below.x, len(p.rows)+below.y, true
	}
	p.add(below.rows...)
}

// Draw lays the screen out from the bottom up; the transcript gets what is left.
func (u *ui) Draw() time.Duration {
	screenWidth, screenHeight := u.screen.Size()
	width, height := max(screenWidth, leastWidth), max(screenHeight, leastHeight)
	status := u.Backend.Status()
	colour := console.ModeStyle(status.Mode)
	footer := u.status(status, width, height)
	room := height - len(footer)

	var lower pane
	again := u.Quitting()
	u.follow(u.Approval())
	switch {
	case u.Approval() != nil:
		again = u.Approval().Shown()
		lower = u.approval(again == 0, width, room)
	case u.Picker() != nil:
		lower = picker(u.Picker(), colour, width, room)
	default:
		menu := list(u.Suggestions.List, width, min(8, room-4))
		if len(menu) == 0 {
			lower.add(u.pinned(width, (room-6)/3)...)
		}
		lower.join(u.composer(colour, menu, width, max(min(height/3, room-len(menu)-3), 1)))
		if u.Busy() {
			again = spinTime
		}
	}

	above := max(room-len(lower.rows), 0)
	frame := pane{rows: make([]styled.Line, above)}
	gap := min(above/8, 1)
	copy(frame.rows, u.transcript.View(width-1, above-gap))
	if u.transcript.Scrolled() && above > 0 {
		frame.rows[above-1] = styled.Spread(nil, styled.Of(styled.Dim|styled.Reverse, " ↓ more · end follows "), width-1)
	}
	frame.join(lower)
	frame.add(footer...)
	u.paint(frame, screenWidth, screenHeight)
	return max(again, 0)
}

// rule is a line across the screen, with a label at either end.
func rule(colour styled.Style, left, right styled.Line, width int) styled.Line {
	spaced := func(label styled.Line) styled.Line {
		if len(label) == 0 {
			return nil
		}
		return styled.Join(styled.Spaces(1), label, styled.Spaces(1))
	}
	left, right = spaced(left.Clip(width-4)), spaced(right)
	if left.Width()+right.Width()+3 > width {
		right = nil
	}
	dashes := strings.Repeat("─", max(width-left.Width()-right.Width()-2, 0))
	return styled.Join(styled.Of(colour, "─"), left, styled.Of(colour, dashes), right, styled.Of(colour, "─"))
}

// field shows an editor after a lead.
func field(e *editor.Editor, lead styled.Line, hint string, width, height int) (pane, editor.View) {
	view := e.View(width-lead.Width()-1, height)
	p := pane{x: lead.Width() + view.X, y: view.Y, hasCursor: true}
	if e.Text() == "" {
		view.Rows[0] = styled.Of(styled.Dim, hint).Clip(width - lead.Width())
	}
	for _, row := range view.Rows {
		p.add(styled.Join(lead, row))
		lead = styled.Spaces(lead.Width())
	}
	return p, view
}

func (u *ui) composer(colour styled.Style, menu []styled.Line, width, height int) pane {
	hint := "Ask, or describe a change"
	var activity, escape, vim styled.Line
	if u.Busy() {
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		elapsed := max(time.Since(u.Since), 0)
		activity = styled.Of(colour, string(frames[int(elapsed/spinTime)%len(frames)])+" "+u.Activity)
		if elapsed >= time.Second {
			activity = activity.Add(styled.Dim, " "+elapsed.Truncate(time.Second).String())
		}
		hint, escape = "Type to queue a message", styled.Of(styled.Dim, "esc interrupts")
	}
	if u.Quitting() > 0 {
		hint = "Press it again to quit"
	}
	if u.Editor.Normal() {
		vim = styled.Of(colour|styled.Bold, "NORMAL")
	}
	text, view := field(&u.Editor, styled.Of(colour|styled.Bold, "› "), hint, width, height)
	if view.Above != "" {
		escape = more("↑", view.Above)
	}
	var p pane
	p.add(rule(colour, activity, escape, width))
	p.join(text)
	p.add(menu...)
	p.add(rule(colour, vim, more("↓", view.Below), width))
	return p
}

// more says how much of a text is out of sight.
func more(arrow, hidden string) styled.Line {
	if hidden == "" {
		return nil
	}
	return styled.Of(styled.Dim, arrow+" "+words.Count(strings.Count(strings.TrimSuffix(hidden, "\n"), "\n")+1, "more line"))
}

// list shows the rows around the selected one.
func list(l console.List, width, height int) []styled.Line {
	height = min(max(height, 1), len(l.Rows))
	first := max(min(l.Selected-height/2, len(l.Rows)-height), 0)
	column := min(console.KeyWidth(l.Rows), width/2)
	var rows []styled.Line
	for i, row := range l.Rows[first : first+height] {
		mark, key, value := "  ", styled.Plain, styled.Dim
		var count styled.Line
		if first+i == l.Selected {
			mark, key, value = "▸ ", styled.Accent|styled.Bold, styled.Plain
			if len(l.Rows) > height {
				count = styled.Of(styled.Dim, fmt.Sprintf("%d/%d", l.Selected+1, len(l.Rows)))
			}
		}
		line := styled.Of(key, row.Key)
		if name, args, _ := strings.Cut(row.Key, " "); strings.HasPrefix(name, "/") {
			line = styled.Of(key, name).Add(styled.Dim, " "+args)
		}
		if row.Value != "" {
			line = line.Clip(column-1).Pad(column).Add(value, row.Value)
		}
		rows = append(rows, styled.Spread(styled.Join(styled.Of(key, mark), line), count, width-1))
	}
	return rows
}

func picker(p *console.Picker, colour styled.Style, width, room int) pane {
	var out pane
	out.add(rule(colour, styled.Of(colour|styled.Bold, p.Menu.Title), nil, width))
	filter, _ := field(&p.Filter, styled.Of(colour|styled.Bold, "› "), "Type to filter", width, 1)
	out.join(filter)
	if out.add(list(p.List, width, min(12, room-3))...); len(p.Rows) == 0 {
		out.add(styled.Of(styled.Dim, "  Nothing matches."))
	}
	out.add(rule(colour, nil, styled.Of(styled.Dim, "enter chooses · esc cancels"), width))
	return out
}

func unfinished(todo call.Todo) bool { return todo.Status != "completed" }

// pinned is the task list and the queue, each in at most height rows.
func (u *ui) pinned(width, height int) []styled.Line {
	height = min(max(height, 1), 6)
	var rows []styled.Line
	shown := min(len(u.todos), height)
	first := max(min(slices.IndexFunc(u.todos, unfinished)-shown/3, len(u.todos)-shown), 0)
	for i, todo := range u.todos[first : first+shown] {
		line := styled.Of(styled.Dim, "  ○ ").Add(styled.Plain, todo.Content)
		switch todo.Status {
		case "completed":
			line = styled.Of(styled.Good, "  ✓ ").Add(styled.Dim, todo.Content)
		case "in_progress":
			line = styled.Of(styled.Accent, "  ▸ ").Add(styled.Bold, todo.Content)
		}
		var count styled.Line
		if i == 0 && shown < len(u.todos) {
			done := len(slices.DeleteFunc(slices.Clone(u.todos), unfinished))
			count = styled.Of(styled.Dim, fmt.Sprintf("%d of %d done", done, len(u.todos)))
		}
		rows = append(rows, styled.Spread(line, count, width-1))
	}
	for i := max(len(u.Queue)-height, 0); i < len(u.Queue); i++ {
		first, _, _ := styled.Cut(u.Queue[i])
		rows = append(rows, styled.Spread(styled.Of(styled.Dim, "› "+first), styled.Of(styled.Dim, fmt.Sprint("queued ", i+1)), width-1))
	}
	return rows
}

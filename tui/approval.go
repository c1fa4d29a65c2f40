package tui

import (
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/tui/styled"
)

// box is the reader's place in a question.
type box struct {
	of *console.Approval
	// body is laid out for width.
	body  []styled.Line
	width int
	// Of total rows, height are in sight from top on. The box starts at row y of the screen.
	top, height, total, y int
}

func (b *box) scroll(by int)   { b.top = max(min(b.top+by, b.total-b.height), 0) }
func (b *box) overflows() bool { return b.total > b.height }

// follow starts afresh when the question changes.
func (u *ui) follow(a *console.Approval) {
	if a == u.box.of {
		return
	}
	if u.box.of != nil {
		u.transcript.Asking(u.box.of.CallID, false)
	}
	if u.box = (box{of: a}); a != nil {
		u.transcript.Asking(a.CallID, true)
		u.ring()
	}
}

// approval draws the question. What is approved scrolls; the details stay in sight if there is room
// for them, and otherwise scroll with it.
func (u *ui) approval(ready bool, width, room int) pane {
	a, b, inner := u.box.of, &u.box, width-4
	marked := -1
	if b.width != inner {
		b.width = inner
		b.body, marked = a.Rows(inner)
	}
	title := styled.Of(a.Style()|styled.Bold, a.Title)
	var head []styled.Line
	if title.Width() > inner-2 {
		head, title = styled.Para{Body: title}.Rows(inner), nil
	}
	answers := u.answers(ready, inner)
	details := styled.Wrap(a.Details, inner)
	free := room - 2 - len(head) - len(answers.rows) - room/24*4
	if free >= min(len(b.body), 5)+len(details)+2 {
		if len(details) > 0 {
			details = append([]styled.Line{nil}, details...)
		}
		details = append(details, nil)
	}
	scrolled := b.body
	if free < min(len(b.body), 3)+len(details) {
		scrolled, details = append(slices.Clip(scrolled), details...), nil
	}
	b.total, b.height = len(scrolled), min(max(free-len(details), 1), len(scrolled))
	if marked >= b.height {
		b.top = marked - b.height/2
	}
	b.scroll(0)

	inside := pane{rows: head}
	inside.add(scrolled[b.top : b.top+b.height]...)
	inside.add(details...)
	inside.join(answers)
	b.y = room - len(inside.rows) - 2
	return frame(inside, a.Style(), title, b.hidden(a.Style()), width)
}

// hidden says how much of the question is out of sight.
func (b *box) hidden(colour styled.Style) styled.Line {
	var parts []string
	if b.top > 0 {
		parts = append(parts, "↑ "+words.Count(b.top, "line"))
	}
	if below := b.total - b.height - b.top; below > 0 {
		parts = append(parts, "↓ "+words.Count(below, "more line"))
	}
	return styled.Of(colour|styled.Bold, strings.Join(parts, " · "))
}

// answers is the keys, which are dim until they would answer; or the field of a refusal's message.
func (u *ui) answers(ready bool, width int) pane {
	const roomy = 70
	a := u.box.of
	if a.Message != nil {
		p, _ := field(a.Message, styled.Of(styled.Bold, "No: "), "what to do instead; enter sends, esc goes back", width, 3)
		return p
	}
	key, label := styled.Bold|a.Style(), styled.Plain
	if !ready {
		key, label = styled.Dim, styled.Dim
	}
	var p pane
	var row styled.Line
	for _, c := range a.Choices {
		if width < roomy {
			c.Label = c.Short
		}
		choice := styled.Of(key, string(c.Key)).Add(label, " "+c.Label)
		if row.Width()+choice.Width() > width {
			p.rows, row = append(p.rows, row), nil
		}
		row = styled.Join(row, choice, styled.Spaces(min(2, width-row.Width()-choice.Width())))
	}
	p.add(row)
	if draft := u.Editor.Text(); draft != "" && width >= roomy {
		first, _, _ := styled.Cut(draft)
		p.add(styled.Of(styled.Dim, "› "+first).Clip(width))
	}
	return p
}

// frame draws a border around a pane, with a title in its top and a note in its bottom.
func frame(inside pane, colour styled.Style, title, note styled.Line, width int) pane {
	edge := func(left string, middle styled.Line, right string) styled.Line {
		return styled.Join(styled.Of(colour, left), middle, styled.Of(colour, right))
	}
	p := pane{x: inside.x + 2, y: inside.y + 1, hasCursor: inside.hasCursor}
	p.add(edge("╭", rule(colour, title, nil, width-2), "╮"))
	for _, row := range inside.rows {
		p.add(edge("│ ", row.Pad(width-3), "│"))
	}
	p.add(edge("╰", rule(colour, note, nil, width-2), "╯"))
	return p
}

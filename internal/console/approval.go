package console

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/tui/editor"
	"github.com/belay-agent/belay/tui/markdown"
	"github.com/belay-agent/belay/tui/styled"
	"github.com/belay-agent/belay/tui/syntax"
)

// Approval is a question that waits for the user.
type Approval struct {
	event.Question
	Choices []Choice
	// Details are why it is asked, what will be granted, and what "always" would save.
	Details []styled.Para
	// Message is the editor of a refusal's message, once the user has chosen to write one.
	Message *editor.Editor
	// Reply is the editor of the answer, in a view where answers are typed as lines.
	Reply editor.Editor

	// ready is when keys begin to answer; it is zero until the question has been drawn.
	ready time.Time
	// unsure is the keys of choices that were typed but did not answer. They may be the start of a word.
	unsure string
	// pending is the timer that makes the last key the answer, unless another key comes first.
	pending *time.Timer
	answer  func(event.Answer)
}

// Choice is one way to answer.
type Choice struct {
	Key          editor.Key
	Label, Short string
	choice       event.Choice
}

// withMessage is the key that refuses, once a message has been written.
const withMessage = "m"

// Approval is the question to show, if there is one.
func (d *Driver) Approval() *Approval {
	if len(d.asked) == 0 {
		return nil
	}
	return d.asked[0]
}

func (d *Driver) ask(ctx context.Context, q event.Question) event.Answer {
	q.Title = strings.Replace(q.Title, " "+d.Dir+string(filepath.Separator), " ", 1)
	a := &Approval{Question: q, Choices: d.choices(q), Details: d.details(q)}
	withdraw := func() { d.asked = slices.DeleteFunc(d.asked, func(other *Approval) bool { return other == a }) }
	defer d.Post(withdraw)
	answer, _ := await(ctx, d, func(deliver func(event.Answer)) {
		d.asked = append(d.asked, a)
		a.answer = func(answer event.Answer) {
			withdraw()
			deliver(answer)
		}
	})
	return answer
}

func (d *Driver) choices(q event.Question) []Choice {
	choices := []Choice{{"y", "yes", "yes", event.Once}}
	if len(q.Remember) > 0 {
		choices = append(choices, Choice{"s", "this session", "session", event.Session}, Choice{"a", "always", "always", event.Always})
	}
	choices = append(choices, Choice{"n", "no", "no", event.No}, Choice{withMessage, "no, and say why", "message", event.No})
	if mode := d.Backend.Status().Mode; mode != policy.Auto && mode != policy.Bypass && slices.Contains(d.Backend.Modes(), policy.Auto) {
		choices = append(choices, Choice{"u", "yes, and use auto", "auto", event.OnceThenAuto})
	}
	return choices
}

func (d *Driver) details(q event.Question) []styled.Para {
	var paras []styled.Para
	add := func(label string, style styled.Style, text string) {
		for _, line := range styled.Split(text) {
			if line != "" {
				paras, label = append(paras, styled.Para{Lead: styled.Of(styled.Dim, label).Pad(8), Body: styled.Of(style, line)}), ""
			}
		}
	}
	granted := styled.Plain
	if q.Grant.Unsandboxed {
		granted = styled.Bad | styled.Bold
	}
	add("Agent", styled.Plain, q.Agent)
	// A verdict ends by naming the rules that have a line of their own here.
	rules := strings.Join(q.Remember, ", ")
	add("Why", styled.Plain, strings.TrimSuffix(q.Why, " Allowing "+rules+" would let it run unasked."))
	add("Grants", granted, words.Grant(d.Home, d.Workspace, q.Grant))
	add("Always", styled.Info, rules)
	return paras
}

// Rows lays out all that is being approved. Marked is the first row with a part that caused the question.
func (a *Approval) Rows(width int) (rows []styled.Line, marked int) {
	switch a.Syntax {
	case event.Markdown:
		return markdown.Render(a.Body, width), 0
	case event.Diff:
		return styled.Wrap(syntax.ParseDiff(a.Body, true).Paras, width), 0
	}
	offset, marked := 0, -1
	for line := range strings.Lines(a.Body) {
		rest := strings.TrimSuffix(line, "\n")
		for at := offset; at == offset || rest != ""; {
			var piece string
			piece, rest, _ = styled.Cut(rest)
			body, has := a.mark(piece, at)
			if has && marked < 0 {
				marked = len(rows)
			}
			rows = append(rows, styled.Para{Body: body, Hang: styled.Of(styled.Dim, "↪ "), Exact: true}.Rows(width)...)
			at += max(len(piece), 1)
		}
		offset += len(line)
	}
	return rows, max(marked, 0)
}

// mark styles a piece of the body that starts at an offset, and reports whether any of it is marked.
func (a *Approval) mark(piece string, offset int) (line styled.Line, marked bool) {
	done := 0
	for _, span := range slices.SortedFunc(slices.Values(a.Marks), func(x, y policy.Span) int { return x.Start - y.Start }) {
		if start, end := max(span.Start-offset, done), min(span.End-offset, len(piece)); start < end {
			line = line.Add(styled.Plain, piece[done:start]).Add(a.Style()|styled.Bold|styled.Underline, piece[start:end])
			done = end
		}
	}
	return line.Add(styled.Plain, piece[done:]), done > 0
}

// Style is the colour of the care that the question deserves.
func (a *Approval) Style() styled.Style {
	switch a.Level {
	case policy.Safe:
		return styled.Info
	case policy.Dangerous, policy.Blocked:
		return styled.Bad
	}
	return styled.Warn
}

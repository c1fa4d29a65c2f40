package transcript

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/tui/styled"
	"github.com/belay-agent/belay/tui/syntax"
)

// How many lines a folded call shows, and how many bytes of a running command's output are kept.
const (
	foldedOutput = 5
	foldedDiff   = 16
	maxLive      = 32 << 10
)

// Call is the Block of a tool call: one line with its verdict, and its output under it.
type Call struct {
	fold
	places  Places
	call    call.Call
	verdict policy.Verdict
	asking  bool
	stream  plain.Stream
	live    []byte
	done    *event.CallDone
	// body is laid out when it is first looked at.
	body *body
}

// body is what is under a call's first line.
type body struct {
	// notes are always shown. Of lines, a folded call shows the first head and the last tail.
	notes, lines []styled.Para
	head, tail   int
	summary      string
}

// NewCall is the Block of a call that has been judged.
func NewCall(places Places, c event.Call) *Call {
	return &Call{places: places, call: c.Call, verdict: c.Verdict}
}

// End gives the call its result.
func (c *Call) End(done event.CallDone) {
	done.Result.Images = nil
	c.done, c.verdict, c.live, c.body = &done, done.Verdict, nil, nil
}

func (c *Call) write(delta string) {
	c.live, c.body = append(c.live, c.stream.Next(delta)...), nil
	if len(c.live) > 2*maxLive {
		c.live = slices.Clone(c.live[len(c.live)-maxLive:])
	}
}

// Tool is the name of the tool.
func (c *Call) Tool() string { return c.call.Tool }

// Subject is what the call is about, with a path made relative to the working folder.
func (c *Call) Subject() string {
	subject := strings.TrimSpace(c.call.Subject())
	if _, shell := c.call.Args.(*call.Bash); shell || !filepath.IsAbs(subject) {
		return subject
	}
	return plain.Path(c.places.Home, strings.TrimPrefix(subject, c.places.Dir+string(filepath.Separator)))
}

// Outcome is the verdict in a word or two, and its colour.
func (c *Call) Outcome() (string, styled.Style) {
	verdict := words.Verdict(c.verdict, c.done != nil && c.done.Denied)
	switch {
	case c.done == nil && c.asking:
		return "asking", styled.Warn
	case c.done == nil:
		return "running", styled.Info
	case c.done.Denied && c.verdict.Decision == policy.Ask:
		return verdict, styled.Warn
	case c.done.Denied:
		return verdict, styled.Bad
	case c.done.Result.IsError:
		return verdict + ", failed", styled.Warn
	}
	return verdict, styled.Good
}

// Notes is the reason and the rule of a denial.
func (c *Call) Notes() []styled.Para { return c.layout().notes }

// Output is what is shown of the output, folded or not.
func (c *Call) Output() []styled.Para {
	var paras []styled.Para
	for i := range c.Len() - 1 - len(c.Notes()) {
		paras = append(paras, c.output(i))
	}
	return paras
}

func (c *Call) layout() *body {
	if c.body != nil {
		return c.body
	}
	c.body = new(body)
	switch b, done := c.body, c.done; {
	case done == nil:
		b.lines, b.tail = dimmed(string(c.live)), foldedOutput
	case done.Denied && c.verdict.Decision != policy.Ask && c.verdict.Decision != policy.Allow && c.verdict.Reason != "":
		b.notes = c.denial(c.verdict.Reason, c.verdict)
	case done.Diff != "":
		diff := syntax.ParseDiff(done.Diff, false)
		b.lines, b.head, b.summary = diff.Paras, foldedDiff, fmt.Sprintf("+%d −%d", diff.Added, diff.Removed)
	default:
		b.lines = dimmed(plain.Output(done.Result.Text))
		switch {
		case c.call.Tool == "Bash" || c.call.Tool == "BashOutput":
			b.tail = foldedOutput
		case done.Result.IsError:
			b.head = foldedOutput
		case len(b.lines) > 1:
			b.summary = words.Count(len(b.lines), "line")
		}
	}
	if c.done != nil {
		for _, refused := range c.done.Hosts {
			c.body.notes = append(c.body.notes, c.denial("No connection to "+refused.Host+": "+refused.Verdict.Reason, refused.Verdict)...)
		}
	}
	return c.body
}

// denial gives the rule a line of its own, and so takes it out of a reason that names it.
func (c *Call) denial(reason string, v policy.Verdict) []styled.Para {
	if len(v.Rules) == 0 {
		return Text(nil, styled.Bad, reason)
	}
	reason = strings.Replace(reason, " by the rule "+words.Rule("", v.Rules[0])+".", ".", 1)
	rule := Text(styled.Of(styled.Dim, "rule "), styled.Plain, words.Rule(c.places.Home, v.Rules[0]))
	return append(Text(nil, styled.Bad, reason), rule...)
}

func dimmed(text string) []styled.Para { return Text(nil, styled.Dim, strings.Trim(text, "\n")) }

// hidden counts the lines that are folded away. A single one isn't worth the line that would say so.
func (c *Call) hidden() int {
	b := c.layout()
	n := len(b.lines) - b.head - b.tail
	if c.open || n <= 1 && b.head+b.tail > 0 {
		return 0
	}
	return n
}

// Len is the number of lines.
func (c *Call) Len() int {
	b := c.layout()
	n := 1 + len(b.notes) + len(b.lines) - c.hidden()
	if c.hidden() > 0 && b.head+b.tail > 0 {
		n++
	}
	return n
}

// Rows renders one line.
func (c *Call) Rows(line, width int) []styled.Line {
	const foldedRows = 4
	notes := c.Notes()
	if line == 0 {
		return c.header(width)
	}
	bar := styled.Of(styled.Dim, "  │ ")
	var rows []styled.Line
	if line <= len(notes) {
		bar, rows = styled.Of(styled.Bad, "  ┃ "), notes[line-1].Rows(width-4)
	} else if rows = c.output(line - 1 - len(notes)).Rows(width - 4); !c.open && len(rows) > foldedRows {
		rows = append(rows[:foldedRows-1], styled.Of(styled.Dim, "…"))
	}
	for i, row := range rows {
		rows[i] = styled.Join(bar, row)
	}
	return rows
}

func (c *Call) output(i int) styled.Para {
	b, hidden := c.layout(), c.hidden()
	switch {
	case hidden == 0 || i < b.head:
		return b.lines[i]
	case i > b.head:
		return b.lines[i-1+hidden]
	case c.done == nil:
		return styled.Para{Body: styled.Of(styled.Dim, "…")}
	}
	return moreLines(nil, hidden)
}

func (c *Call) header(width int) []styled.Line {
	const roomy = 60
	outcome, colour := c.Outcome()
	mark, right := "● ", styled.Of(colour, outcome)
	switch {
	case c.done == nil:
		if mark = "○ "; c.verdict.Decision == policy.Allow && !c.asking && width >= roomy {
			right = styled.Join(styled.Of(styled.Dim, "allowed · "), right)
		}
	case c.done.Denied:
		mark, right = "✗ ", right.With(styled.Bold)
	case colour == styled.Good:
		right = styled.Of(styled.Dim, outcome)
	}
	if summary := c.layout().summary; summary != "" && width >= roomy {
		right = styled.Join(styled.Of(styled.Dim, summary+" · "), right)
	}
	if c.done != nil && !c.done.Denied && c.done.Elapsed >= time.Second && width >= roomy {
		right = styled.Join(styled.Of(styled.Dim, words.Duration(c.done.Elapsed)+" · "), right)
	}
	lead, subject := styled.Of(colour, mark).Add(styled.Bold, c.call.Tool+" "), c.Subject()
	first, _, _ := styled.Cut(subject)
	if first != subject {
		first += " …"
	}
	rows := []styled.Line{styled.Spread(styled.Join(lead, styled.Of(styled.Plain, first)), right, width)}
	if c.open && (first != subject || lead.Width()+styled.Width(first)+2+right.Width() > width) {
		const most = 4 * styled.MaxLine
		whole := Text(styled.Spaces(4), styled.Plain, subject[:min(len(subject), most)])
		rows = append(rows, styled.Wrap(whole, width)...)
	}
	return rows
}

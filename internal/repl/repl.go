// Package repl is belay in the terminal's own scrollback. What it prints it never changes, and it
// says in words what the TUI shows with colour and shape, which suits a screen reader.
package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/tui/editor"
	"github.com/belay-agent/belay/tui/styled"
	"github.com/belay-agent/belay/tui/transcript"
)

// device is where the REPL reads and writes: a terminal, or plain lines.
type device interface {
	Leave() error
	Return() error
	width() int
	// flush prints the REPL's output, and asks for input if it is due.
	flush() error
}

type repl struct {
	*console.Driver
	device
	// out is what has yet to be printed, and midLine whether the output ends inside a line.
	out     strings.Builder
	midLine bool
	styles  bool
	// streamed is the kind of text that the reply has last sent, if any.
	streamed providers.Kind
	// replaying is set while prompts come from a stored session, not from the keyboard.
	replaying bool
	// listed is set when the last key listed the completions.
	listed bool
	// question and menu are the last ones printed.
	question *console.Approval
	menu     *console.Picker
}

// Run reads and answers lines until the user quits, the input ends or ctx does.
func Run(ctx context.Context, backend console.Backend, o console.Options) (err error) {
	r := new(repl)
	r.Driver = console.New(ctx, backend, r, o)
	r.LineAnswers = true
	typed := term.IsTerminal(int(os.Stdin.Fd()))
	if r.styles = typed && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"; !r.styles {
		r.device = newLines(r, typed)
	} else if r.device, err = newTerminal(r); err != nil {
		return err
	}
	defer func() {
		r.endLine()
		err = errors.Join(err, r.Leave())
	}()
	if err := r.Return(); err != nil {
		return err
	}
	if s := backend.Status(); !o.Quiet {
		r.print(styled.Of(styled.Accent|styled.Bold, "belay").Add(styled.Plain, fmt.Sprintf(
			" %s. Model %s, mode %s, sandbox %s. /help lists the commands.", s.Version, s.Model.ID, s.Mode, s.Sandbox.Name)))
	}
	return r.Run()
}

// take returns the output that is waiting.
func (r *repl) take() string {
	defer r.out.Reset()
	return r.out.String()
}

func (r *repl) endLine() {
	if r.midLine {
		r.out.WriteByte('\n')
	}
	r.midLine = false
}

func (r *repl) print(lines ...styled.Line) {
	r.endLine()
	for _, line := range lines {
		r.out.WriteString(r.ansi(line) + "\n")
	}
}

// printParas leaves the wrapping to the terminal, so that a line is read and copied as one.
func (r *repl) printParas(indent string, paras []styled.Para) {
	for _, p := range paras {
		r.print(styled.Join(styled.Of(styled.Plain, indent), p.Lead, p.Body))
	}
}

func (r *repl) ansi(line styled.Line) string {
	var out strings.Builder
	for _, span := range line {
		out.WriteString(r.paint(span.Style, span.Text()))
	}
	return out.String()
}

func (r *repl) paint(style styled.Style, text string) string {
	var codes []string
	for i, attribute := range []styled.Style{styled.Bold, styled.Dim, styled.Italic, styled.Underline} {
		if style&attribute != 0 {
			codes = append(codes, fmt.Sprint(i+1))
		}
	}
	if index, coloured := style.Palette(); coloured && !r.Mono {
		codes = append(codes, fmt.Sprint("38;5;", index))
	}
	if len(codes) == 0 || !r.styles {
		return text
	}
	return "\x1b[" + strings.Join(codes, ";") + "m" + text + "\x1b[m"
}

// stream prints more of the model's text or reasoning.
func (r *repl) stream(kind providers.Kind, delta string) {
	style := styled.Plain
	if kind == providers.KindThinking {
		style = styled.Dim
	}
	if delta == "" || kind != providers.KindText && (kind != providers.KindThinking || !r.ShowThinking) {
		return
	}
	if kind != r.streamed {
		if r.endLine(); kind == providers.KindThinking {
			delta = "Thinking: " + delta
		}
	}
	for line := range strings.Lines(plain.Text(delta)) {
		text, ended := strings.CutSuffix(line, "\n")
		r.out.WriteString(r.paint(style, text))
		if r.midLine = true; ended {
			r.endLine()
		}
	}
	r.streamed = kind
}

// Event prints what happened. Of a sub-agent it prints only the calls and notices.
func (r *repl) Event(ev event.Event) {
	indent := ""
	if ev.Parent != "" {
		indent = "  sub-agent: "
	}
	switch body := ev.Body.(type) {
	case event.Call:
		// Other calls are over, or have asked, before the line could be read.
		if slow := body.Call.Tool == "Bash" || body.Call.Tool == "Task"; slow && body.Verdict.Decision == policy.Allow && !r.replaying {
			r.printCall(indent, transcript.NewCall(r.places(), body))
		}
	case event.CallDone:
		c := transcript.NewCall(r.places(), event.Call{Call: body.Call})
		c.End(body)
		r.printCall(indent, c)
	case event.Notice:
		r.printParas(indent, transcript.Notice(body))
	default:
		if ev.Parent == "" {
			r.mainEvent(body)
		}
	}
}

func (r *repl) mainEvent(body event.Body) {
	switch body := body.(type) {
	case event.Reset:
		r.replaying = true
	case event.Activity:
		r.replaying = false
	case event.Prompt:
		if r.replaying {
			r.echo(body.Text)
		}
	case event.Text:
		r.stream(providers.KindText, body.Delta)
	case event.Thinking:
		r.stream(providers.KindThinking, body.Delta)
	case event.Retry:
		r.streamed = ""
		r.print(styled.Of(styled.Dim, "Trying again: "+body.Why))
	case event.Reply:
		if r.streamed == "" {
			for _, b := range body.Message.Blocks {
				r.stream(b.Kind, b.Text)
			}
		}
		r.streamed = ""
		r.endLine()
	case event.Todos:
		r.Show(slash.TodoPage(body.List))
	case event.Done:
		r.streamed = ""
		if r.endLine(); body.Err != nil {
			r.Fail(body.Err)
		}
	}
}

func (r *repl) places() transcript.Places { return transcript.Places{Home: r.Home, Dir: r.Dir} }

func (r *repl) printCall(indent string, c *transcript.Call) {
	outcome, colour := c.Outcome()
	subject, _, _ := styled.Cut(c.Subject())
	r.print(styled.Of(styled.Plain, indent).Add(styled.Bold, c.Tool()).Add(styled.Plain, " "+subject+": ").Add(colour, outcome))
	r.printParas("  ", c.Notes())
	r.printParas("  ", c.Output())
}

func (r *repl) echo(text string) {
	r.printParas("", transcript.Text(styled.Of(styled.Accent|styled.Bold, "> "), styled.Plain, text))
}

// Sent leaves the line in the scrollback.
func (r *repl) Sent(line string) {
	r.replaying = false
	r.echo(line)
}

// Began prints nothing: the line is in the scrollback already.
func (r *repl) Began(string) {}

// Show prints a command's output.
func (r *repl) Show(page slash.Page) {
	for _, block := range console.Blocks(page) {
		for i := range block.Len() {
			r.print(block.Rows(i, r.width())...)
		}
	}
}

// Fail prints an error.
func (r *repl) Fail(err error) {
	if errors.Is(err, context.Canceled) {
		r.print(styled.Of(styled.Dim, "Interrupted."))
		return
	}
	r.printParas("", transcript.Text(styled.Of(styled.Bad|styled.Bold, "Error: "), styled.Plain, err.Error()))
}

// Press keeps menus, which can't be seen here, from taking keys: Tab lists the completions, and
// again takes the first.
func (r *repl) Press(key editor.Key, when time.Time) {
	s, again := &r.Suggestions, r.listed
	r.listed = false
	switch p := r.Picker(); {
	case p != nil && key == "enter":
		p.Answer(p.Filter.Text())
		return
	case key != "tab":
		s.Rows = nil
	case len(s.Rows) > 1 && !again:
		r.listed = true
		r.Show(slash.Page{Title: "Tab again takes the first of", Rows: s.Rows[:min(len(s.Rows), 12)]})
		return
	}
	r.Driver.Press(key, when)
}

// Draw prints what is new.
func (r *repl) Draw() time.Duration {
	if a := r.Approval(); a != nil && a != r.question {
		r.question = a
		rows, _ := a.Rows(r.width())
		r.print(styled.Of(a.Style()|styled.Bold, a.Title))
		r.print(rows...)
		r.printParas("", a.Details)
		var choices []string
		for _, c := range a.Choices {
			choices = append(choices, string(c.Key)+": "+c.Label)
		}
		r.print(styled.Of(styled.Plain, strings.Join(choices, "; ")))
	}
	if p := r.Picker(); p != nil && p != r.menu {
		r.menu = p
		page := slash.Page{Title: p.Menu.Title}
		for i, row := range p.Menu.Rows {
			page.Rows = append(page.Rows, slash.Row{Key: fmt.Sprintf("%d. %s", i+1, row.Key), Value: row.Value})
		}
		r.Show(page)
	}
	if err := r.flush(); errors.Is(err, io.EOF) {
		r.Stop(nil)
	} else if err != nil {
		r.Stop(err)
	}
	if a := r.Approval(); a != nil {
		return a.Shown()
	}
	return max(r.Quitting(), 0)
}

// input is the prompt to show, if any, and the editor behind it.
func (r *repl) input() (prompt styled.Line, e *editor.Editor) {
	switch a, p := r.Approval(), r.Picker(); {
	case a != nil && a.Message != nil:
		return styled.Of(styled.Bold, "No, because: "), a.Message
	case a != nil && a.Shown() > 0:
		return nil, nil
	case a != nil:
		return styled.Of(a.Style()|styled.Bold, "Answer: "), &a.Reply
	case p != nil:
		return styled.Of(styled.Bold, "Number or name: "), &p.Filter
	case r.Quitting() > 0:
		return styled.Of(styled.Dim, "Press it again to quit > "), &r.Editor
	case r.Busy() && r.Editor.Text() == "":
		return nil, nil
	}
	mode, name := r.Backend.Status().Mode, ""
	if console.ModeStyle(mode) != styled.Accent {
		name = string(mode)
	}
	return styled.Of(console.ModeStyle(mode)|styled.Bold, name+"> "), &r.Editor
}

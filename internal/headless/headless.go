// Package headless runs one prompt with nobody to ask, for scripts and CI.
package headless

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/providers"
)

// Format is what is printed on stdout.
type Format string

// The formats.
const (
	Text       Format = "text"
	JSON       Format = "json"
	StreamJSON Format = "stream-json"
)

// FailOn says which denials fail a run.
type FailOn string

// The choices of FailOn.
const (
	FailOnAsk  FailOn = "ask"
	FailOnDeny FailOn = "deny"
	FailOnNone FailOn = "none"
)

// ErrDenied is returned by a run that finished, but with denials that FailOn counts.
var ErrDenied = errors.New("some calls were denied")

// Options configure a run.
type Options struct {
	// Prompt is the user's own. Piped came from stdin, and is only ever data.
	Prompt, Piped         string
	Format                Format
	FailOn                FailOn
	Verbose, ShowThinking bool
	Stdout, Stderr        io.Writer
}

type run struct {
	Options
	app     *app.App
	stop    context.CancelCauseFunc
	answer  string
	denials []denial
	// continues is set while the next reply goes on from one that was cut off.
	continues, midThought bool
}

// Run works on the prompt and prints the outcome.
func Run(ctx context.Context, a *app.App, o Options) error {
	started := time.Now()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &run{Options: o, app: a, stop: stop}
	if o.Format == StreamJSON {
		r.printJSON(initLine(ctx, a))
	}
	a.Attach(r.handle, nil)
	err := a.PromptWith(ctx, o.Prompt, agent.Prompt{Text: o.Piped})
	a.Attach(r.notice, nil) // a background command may still have something to say
	if o.Format != Text {
		r.printJSON(r.resultLine(err, time.Since(started)))
	} else if r.answer != "" {
		r.print(strings.TrimRight(plain.Text(r.answer), "\n") + "\n")
	}
	r.sumUp()
	switch {
	case err != nil:
		return err
	case errors.Is(context.Cause(ctx), errStdout):
		return context.Cause(ctx)
	case r.failed():
		return ErrDenied
	}
	return nil
}

var errStdout = errors.New("can't write to stdout")

func (r *run) print(text string) {
	if _, err := io.WriteString(r.Stdout, text); err != nil {
		r.stop(fmt.Errorf("%w: %w", errStdout, err))
	}
}

// say writes one line for a person.
func (r *run) say(format string, args ...any) {
	if r.midThought {
		fmt.Fprintln(r.Stderr)
		r.midThought = false
	}
	fmt.Fprintln(r.Stderr, plain.Text(fmt.Sprintf(format, args...)))
}

func (r *run) notice(e event.Event) {
	if notice, ok := e.Body.(event.Notice); ok {
		r.say("belay: %s", notice.Text)
	}
}

func (r *run) handle(e event.Event) {
	switch body := e.Body.(type) {
	case event.Thinking:
		if r.ShowThinking {
			fmt.Fprint(r.Stderr, plain.Text(body.Delta))
			r.midThought = true
		}
	case event.Retry:
		r.say("belay: %s", body.Why)
	case event.Reply:
		r.reply(e.Parent, body)
	case event.Request:
		if r.Verbose && !body.Failed {
			r.say("%s, on the side: %s, %s", body.Model, usageText(body.Usage), body.Elapsed.Round(time.Millisecond))
		}
	case event.CallDone:
		r.collect(body)
		if r.Verbose {
			r.say("%s %s: %s, %s", body.Call.Tool, plain.Line(body.Call.Subject()), outcome(body), body.Elapsed.Round(time.Millisecond))
		}
		if r.Format == StreamJSON {
			r.printJSON(r.resultMessage(e.Parent, body.Result))
		}
	default:
		r.notice(e)
	}
}

func (r *run) reply(parent string, reply event.Reply) {
	if r.Verbose {
		r.say("%s: %s, %s", reply.Model, usageText(reply.Usage), reply.Elapsed.Round(time.Millisecond))
	} else if r.midThought {
		fmt.Fprintln(r.Stderr)
		r.midThought = false
	}
	if r.Format == StreamJSON {
		r.printJSON(r.replyMessage(parent, reply))
	}
	if parent != "" {
		return
	}
	if !r.continues {
		r.answer = ""
	}
	r.answer += reply.Message.Text()
	r.continues = reply.Cut && len(reply.Message.Calls()) == 0
}

func outcome(done event.CallDone) string {
	switch {
	case done.Denied:
		return "denied"
	case done.Result.IsError:
		return "failed"
	}
	return "done"
}

func usageText(u providers.Usage) string {
	text := fmt.Sprintf("%d tokens in (%d cached), %d out", u.Prompt(), u.CacheRead, u.Output)
	if u.Priced {
		text += fmt.Sprintf(", $%.4f", u.Cost)
	}
	return text
}

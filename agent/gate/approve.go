package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox"
)

// approve puts a call to the user, and stops it unless they agree.
func (p *prepared) approve(ctx context.Context) {
	defer p.gate.awaitTurn(ctx)()
	if p.rejudge(ctx); p.verdict.Decision != policy.Ask {
		return
	}
	q := event.Question{
		Title: title(p.Call), Body: body(p.Call), Why: p.verdict.Reason, Level: p.verdict.Level,
		Grant: p.verdict.Grant, Remember: p.verdict.Suggest,
	}
	if _, ok := p.Call.Args.(*call.Bash); ok {
		q.Syntax, q.Marks = event.Shell, p.verdict.Parts
	}
	if p.tool.preview != nil && p.gate.Asker() != nil {
		diff, err := p.tool.preview(p.use())
		if err != nil {
			p.stopped = p.unfit(ctx, err) // there is nothing to approve
			return
		}
		q.Body, q.Syntax = diff, event.Diff
	}
	answer := p.ask(ctx, q)
	p.record.Approver, p.record.Remembered = answer.approver, p.remember(answer, q.Remember)
	if err := answer.refusal(); err != nil {
		p.record.Note = answer.Message
		// A question that the user broke off was not approved, and must not be shown as if it were.
		p.denied, p.unanswered = ctx.Err() == nil || answer.approver == audit.ByUser, errors.Is(err, ErrUnanswered)
		switch {
		case p.unanswered:
			p.stopped = unanswered(p.verdict)
		case ctx.Err() == nil:
			p.stopped = fmt.Sprintf("Denied: %v. Don't try it another way; do as they say, or ask them.", err)
		}
	}
}

// unfit tells the model why a change can't be made. The reason may quote the file, and nothing has
// been approved yet, so it is given only if the file could be read without asking.
func (p *prepared) unfit(ctx context.Context, why error) string {
	read := p.Request
	read.Call = call.Call{ID: p.Call.ID, Tool: "Read", Args: &call.Read{Path: p.Call.Subject()}}
	if errors.As(why, new(*sandbox.Refusal)) || p.gate.Policy.Judge(ctx, read).Decision == policy.Allow {
		return why.Error()
	}
	return "This change doesn't fit " + p.Call.Subject() + " as it is now, so nothing was written. Read the file, then try again."
}

func title(c call.Call) string {
	switch args := c.Args.(type) {
	case *call.Bash:
		if args.Unsandboxed {
			return "Run this command outside the sandbox?"
		}
		return "Run this command?"
	case *call.Write, *call.Edit, *call.MultiEdit, *call.NotebookEdit:
		return "Change " + c.Subject() + "?"
	case *call.WebFetch:
		return "Fetch this page?"
	case *call.WebSearch:
		return "Search the web for this?"
	}
	return "Allow " + c.Tool + "?"
}

// body is all that the user approves of a call that has no diff.
func body(c call.Call) string {
	switch args := c.Args.(type) {
	case *call.Glob:
		return args.Pattern + " in " + cmp.Or(args.Path, ".")
	case *call.Grep:
		return args.Pattern + " in " + cmp.Or(args.Path, ".")
	case *call.Task:
		return args.Agent + ": " + args.Prompt
	}
	return c.Subject()
}

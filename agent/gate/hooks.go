package gate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/hooks"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/layers"
)

// Fire runs the hooks of one event for c, and shows the user what they printed.
func (g *Gate) Fire(ctx context.Context, c *Caller, in hooks.Input) hooks.Outcome {
	if !g.hooks.Has(in.Event) {
		return hooks.Outcome{}
	}
	in.SessionID, in.TranscriptPath = c.Stored()
	in.Dir, in.Mode, in.Agent = c.Dir(), string(g.Mode()), c.Agent
	if in.Event != hooks.Notification { // nothing waits for those
		c.Emit(event.Activity{Text: "running " + string(in.Event) + " hooks"})
	}
	out := g.hooks.Fire(ctx, in)
	for _, notice := range out.Notices {
		c.Emit(event.Notice{Text: string(in.Event) + " hook: " + g.Redact(notice)})
	}
	out.Reason = g.Redact(out.Reason)
	return out
}

func (g *Gate) recordHook(in hooks.Input, hook layers.Hook, result string) error {
	name := fmt.Sprintf("%s %s:%d %s", in.Event, hook.File, hook.Line, hook.Command)
	return g.Log.Event(audit.Event{Kind: "hook", Name: name, Note: cmp.Or(g.Redact(result), "started"), ID: in.ToolUseID})
}

package agent

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/instructions"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

const subagentRole = "You are a sub-agent. Do the one task that you are given. Only your last message goes back, so make it a complete report."

func (a *Agent) taskTool() gate.Tool {
	var kinds strings.Builder
	for _, kind := range a.Library.Agents {
		fmt.Fprintf(&kinds, "\n- %s: %s", kind.Name, kind.Description)
	}
	return gate.Tool{Run: a.runTask, Delegates: true, Spec: providers.Tool{
		Name: "Task",
		Description: "Give a self-contained job to a sub-agent, which has its own context and returns one report. It sees only your " +
			"prompt. Several sent together run at once. subagent_type:" + kinds.String(),
		Schema: jsontext.Value(`{"type":"object","properties":{"description":{"type":"string","description":"A few words"},` +
			`"prompt":{"type":"string"},"subagent_type":{"type":"string"}},"required":["description","prompt"]}`),
	}}
}

func (a *Agent) runTask(ctx context.Context, use gate.Use) (gate.Output, error) {
	args := use.Call.Args.(*call.Task)
	kind, err := instructions.Find(a.Library.Agents, "subagent_type", args.Agent)
	if err != nil {
		return gate.Output{}, err
	}
	sub := a.delegate(kind, use.Call.ID)
	if err := sub.addPrompt(Prompt{Typed: args.Prompt, Text: args.Prompt}); err != nil {
		return gate.Output{}, err
	}
	report, err := sub.loop(ctx)
	usage := sub.session.Info().Usage
	_, saveErr := a.session.Append(session.Entry{Kind: session.KindUsage, Usage: &usage})
	out := gate.Output{Text: cmp.Or(report, "The sub-agent gave no report.")}
	for _, b := range sub.session.Blocks() {
		for _, x := range b.Exchanges() {
			out.Changed = append(out.Changed, x.Outcome.Changed...)
		}
	}
	return out, errors.Join(err, saveErr)
}

// delegate makes a sub-agent. It shares the gate, the mode and the budget, and can't delegate in turn.
func (a *Agent) delegate(kind instructions.Definition, callID string) *Agent {
	sub := &Agent{Config: a.Config, session: session.New("", ""), parent: a}
	sub.System = strings.TrimSpace(a.System + "\n\n" + subagentRole + "\n\n" + kind.Body)
	sub.Emit = func(e event.Event) { a.Emit(event.Event{Parent: callID, Body: e.Body}) }
	sub.caller = a.Gate.Caller(gate.Identity{Conversation: sub, Dir: a.caller.Dir(), Emit: sub.emit, Agent: kind.Name, Parent: a.caller})
	sub.caller.Narrow(kind.Tools)
	sub.addSkillTool()
	return sub
}

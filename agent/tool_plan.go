package agent

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

func (a *Agent) planTool() gate.Tool {
	return gate.Tool{Run: a.exitPlanMode, Serial: true, Spec: providers.Tool{
		Name:        "ExitPlanMode",
		Description: "Put your finished plan, in Markdown, to the user. If they approve it, you may make the changes.",
		Schema:      jsontext.Value(`{"type":"object","properties":{"plan":{"type":"string"}},"required":["plan"]}`),
	}}
}

func (a *Agent) exitPlanMode(ctx context.Context, use gate.Use) (gate.Output, error) {
	if a.Gate.Mode() != policy.Plan {
		return gate.Output{}, errors.New("this is not plan mode, so there is no plan to approve")
	}
	a.plan.latest = a.Gate.Redact(use.Call.Args.(*call.ExitPlanMode).Plan)
	a.keepPlan()
	err := use.Confirm(ctx, event.Question{
		Title: "Go ahead with this plan?", Body: a.plan.latest, Syntax: event.Markdown, Level: policy.Safe,
		Why: fmt.Sprintf("Yes ends plan mode, and the work goes on in %s mode.", a.Gate.AfterPlan()),
	})
	if err != nil {
		return gate.Output{}, fmt.Errorf("%w. Plan mode stays on: revise the plan, or give it as your answer", err)
	}
	if err := a.Gate.ApprovePlan(); err != nil {
		return gate.Output{}, err
	}
	return gate.Output{Text: "The user approved the plan. Carry it out."}, nil
}

// planFile is where this agent saves its planning, and what it last wrote there.
type planFile struct{ name, written, latest string }

func (a *Agent) keepPlan() {
	before := a.plan.name
	if name, err := a.SavePlanning(); err != nil {
		a.emit(event.Notice{Text: "The plan was not saved: " + err.Error(), Warning: true})
	} else if name != before {
		a.emit(event.Notice{Text: "The plan and its conversation are saved in " + name + "."})
	}
}

// SavePlanning writes the plan and its conversation to planning.md. A file that holds anything but
// what this agent last wrote is the user's, and the next free name is taken instead.
func (a *Agent) SavePlanning() (string, error) {
	text := a.planning()
	name, err := a.plan.name, fs.ErrExist
	if name != "" {
		err = a.Gate.SaveOwn(name, a.plan.written, text)
	}
	for n := 1; errors.Is(err, fs.ErrExist); n++ {
		if name = "planning.md"; n > 1 {
			name = fmt.Sprintf("planning-%d.md", n)
		}
		err = a.Gate.SaveOwn(name, "", text)
	}
	if err != nil {
		return "", err
	}
	a.plan.name, a.plan.written = name, text
	return name, nil
}

func (a *Agent) planning() string {
	var text strings.Builder
	if a.plan.latest != "" {
		fmt.Fprintf(&text, "# Plan\n\n%s\n\n", strings.TrimSpace(a.plan.latest))
	}
	text.WriteString("# Conversation\n")
	for _, b := range a.session.Blocks() {
		switch said := b.Entry.Message.Text(); {
		case b.Entry.Kind == session.KindPrompt:
			fmt.Fprintf(&text, "\n## User\n\n%s\n", b.Entry.Text)
		case b.Entry.Kind == session.KindReply && said != "":
			fmt.Fprintf(&text, "\n## belay\n\n%s\n", said)
		}
	}
	return text.String()
}

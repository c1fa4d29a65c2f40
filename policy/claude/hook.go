// Package claude answers Claude Code's PreToolUse hook with belay's policy. The rules hold there, but
// no sandbox does: a verdict binds the call as it was written, and nothing that it starts.
package claude

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/check"
)

// maxEventSize bounds an event, in bytes.
const maxEventSize = 64 << 20

// Event is what Claude Code sends before a tool call.
type Event struct {
	Name  string         `json:"hook_event_name"`
	Tool  string         `json:"tool_name"`
	Input jsontext.Value `json:"tool_input"`
	Dir   string         `json:"cwd"`
	Mode  string         `json:"permission_mode"`
	Agent string         `json:"agent_type"`
}

// Read reads an event.
func Read(in io.Reader) (Event, error) {
	var event Event
	if err := json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(in, maxEventSize), jsontext.AllowInvalidUTF8(true)), &event); err != nil {
		return event, fmt.Errorf("stdin must hold a PreToolUse event as JSON: %w", err)
	}
	switch {
	case event.Name != "" && event.Name != "PreToolUse":
		return event, fmt.Errorf("the event is %q; list belay hook under PreToolUse alone", event.Name)
	case event.Tool == "":
		return event, errors.New("the event has no tool_name")
	case event.Dir != "" && !filepath.IsAbs(event.Dir):
		return event, fmt.Errorf("the event's cwd, %q, is not absolute", event.Dir)
	}
	return event, nil
}

// Answer is a decision and its reason. With no decision, Claude Code's own settings decide.
type Answer struct {
	Decision policy.Decision `json:"permissionDecision,omitempty"`
	Reason   string          `json:"permissionDecisionReason,omitempty"`
}

// Write sends the answer.
func (a Answer) Write(out io.Writer) error {
	var reply struct {
		Output struct {
			Event string `json:"hookEventName"`
			Answer
		} `json:"hookSpecificOutput"`
	}
	reply.Output.Event, reply.Output.Answer = "PreToolUse", a
	return json.MarshalEncode(jsontext.NewEncoder(out), reply, jsontext.AllowInvalidUTF8(true))
}

// bookkeeping lists the tools of Claude Code's that touch nothing but its own session.
const bookkeeping = `AskUserQuestion BashOutput EnterPlanMode ExitPlanMode KillBash KillShell TaskCreate TaskGet TaskList
	TaskOutput TaskStop TaskUpdate TodoRead ToolSearch`

// Judge decides on an event under the options' rules, with no sandbox to rest on.
func Judge(ctx context.Context, options policy.Options, event Event) (Answer, error) {
	options.Confined, options.IsScratch, options.TempDir = nil, nil, nil
	engine, err := policy.New(options)
	if err != nil {
		return Answer{}, err
	}
	return judge(ctx, engine, event), nil
}

func judge(ctx context.Context, engine *policy.Engine, event Event) Answer {
	mode, err := policy.ParseMode(event.Mode)
	if err != nil {
		mode = policy.Default // one of Claude Code's own, such as dontAsk
	}
	if event.Tool == "Agent" {
		event.Tool = "Task"
	}
	if slices.Contains(strings.Fields(bookkeeping), event.Tool) {
		return Answer{}
	}
	if !call.Known(event.Tool) && !call.IsMCP(event.Tool) {
		return Answer{policy.Ask, fmt.Sprintf("belay's policy can't tell what the tool %q does.", event.Tool)}
	}
	checker := check.Checker{Engine: engine, Request: policy.Request{Mode: mode, Dir: event.Dir, Agent: event.Agent}}
	verdict := checker.Call(ctx, event.Tool, event.Input)
	// What only the mode allows, it allows because belay's sandbox would hold it. Nor is the mode's
	// word needed on the plan that Claude Code keeps in HOME.
	if strings.HasPrefix(verdict.Rule(), "mode:") && (verdict.Decision == policy.Allow || onlyPlans(verdict)) {
		return Answer{}
	}
	return Answer{verdict.Decision, "belay: " + verdict.Reason}
}

func onlyPlans(verdict policy.Verdict) bool {
	in, err := policy.ParseInput(verdict.Input)
	if err != nil || in.Tool == "Bash" || len(in.Paths) != 1 || len(verdict.Rules) != 1 {
		return false
	}
	return strings.HasPrefix(in.Paths[0].Real, in.Home+"/.claude/plans/")
}

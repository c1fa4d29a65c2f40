package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/hooks"
	"github.com/belay-agent/belay/agent/tools"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/providers"
)

// prepared is a call on its way through the gate: prepare decides on it, admit asks about it and
// logs it, and finish runs it.
type prepared struct {
	gate   *Gate
	caller *Caller
	policy.Request
	tool Tool
	// verdict is the policy's, made stricter by a hook or by the caller's narrowing.
	verdict policy.Verdict
	record  audit.Decision
	// hook is what the PreToolUse hooks said.
	hook hooks.Outcome
	// notes are for the model, after the result.
	notes []string

	// elapsed is the time that the call ran, without the waits for the user between attempts.
	elapsed time.Duration

	// stopped is the result of a call that won't run, and empty for one that will.
	stopped            string
	denied, unanswered bool
	fatal              error

	mu    sync.Mutex
	hosts []event.HostDenial
}

func (g *Gate) prepare(ctx context.Context, c *Caller, tc providers.ToolCall, available []Tool) *prepared {
	p := &prepared{gate: g, caller: c}
	p.Request = policy.Request{Mode: g.Mode(), Dir: c.Dir(), Agent: c.Agent, Tainted: c.Tainted()}
	if i := slices.IndexFunc(available, func(t Tool) bool { return t.Spec.Name == tc.Name }); i >= 0 {
		p.tool = available[i]
	}
	p.decide(ctx, tc)
	return p
}

func (p *prepared) admit(ctx context.Context) {
	p.caller.Emit(event.Call{Call: p.shown(), Verdict: p.gate.shownVerdict(p.verdict)})
	if p.stopped == "" && p.verdict.Decision == policy.Ask {
		p.approve(ctx)
	}
	if p.stopped == "" && ctx.Err() != nil {
		p.stopped = notRun(ctx)
	}
	// The taint comes before the call runs, since the next one may be judged meanwhile.
	if tool := p.Call.Tool; p.stopped == "" && (tool == "WebFetch" || tool == "WebSearch" || call.IsMCP(tool)) {
		if err := p.caller.Taint(); err != nil {
			p.stopped = "Not run: " + err.Error()
		}
	}
	p.record.Runs = p.stopped == ""
	if !p.logged(p.gate.Log.Decision(p.record)) {
		p.stopped, p.denied = "Denied: "+p.fatal.Error(), true
	}
}

// logged takes the outcome of a write to the audit log. After a failure no further call may run.
func (p *prepared) logged(err error) bool {
	if err != nil {
		p.fatal = fmt.Errorf("the audit log can't be written, so no call can run: %w", err)
	}
	return err == nil
}

func (p *prepared) decide(ctx context.Context, tc providers.ToolCall) {
	var err error
	if p.Call, err = call.Decode(tc.ID, tc.Name, tc.Input); tc.Broken != "" {
		err = errors.New(tc.Broken)
	}
	switch _, gone := os.Stat(p.Dir); {
	case ctx.Err() != nil:
		p.skip("interrupted", notRun(ctx))
		return
	case gone != nil:
		p.skip("no working folder", "Not run: the working folder is gone, with the whole workspace: "+p.Dir+". Tell the user.")
		return
	case err != nil:
		p.skip("invalid arguments", fmt.Sprintf("Invalid call: %v. Nothing was run.", err))
		return
	}
	hook := p.gate.Fire(ctx, p.caller, hooks.Input{Event: hooks.PreToolUse, Tool: tc.Name, ToolInput: tc.Input, ToolUseID: tc.ID})
	p.notes = hook.Context
	if hook.Input != nil && !hook.Block {
		if p.Call, err = call.Decode(tc.ID, tc.Name, hook.Input); err != nil {
			hook.Block, hook.Reason = true, "its updatedInput is not valid: "+err.Error()
		}
		p.notes = append(p.notes, "A hook changed this call's input to "+string(hook.Input))
	}
	if err == nil {
		tools.Respell(p.Dir, p.Call)
		p.verdict = p.gate.Policy.Judge(ctx, p.Request)
	}
	p.record = p.gate.record(p.Request, p.verdict)
	if ctx.Err() != nil {
		p.skip("interrupted", notRun(ctx))
		return
	}

	switch p.hook = hook; {
	case hook.Block && (passes(p.verdict) || err != nil):
		p.tightenByHook(policy.Deny)
		p.record.Approver = audit.ByHook
	case !passes(p.verdict):
	case p.tool.Run == nil || !p.caller.may(tc.Name):
		p.tighten(policy.Deny, event.NotOffered, tc.Name+" is not among the tools that you have now.", layers.Origin{})
	case p.buriesSecret():
		p.tighten(policy.Deny, "builtin:redaction-mark", buriedSecret, layers.Origin{})
	case hook.Ask:
		p.tightenByHook(policy.Ask)
		return
	default:
		return
	}
	p.stopped, p.denied = denial(p.verdict), true
}

// skip ends a call that never reached the policy.
func (p *prepared) skip(rule, result string) {
	p.verdict = policy.Verdict{Decision: policy.Deny, Level: policy.Blocked, Reason: result, Rules: []policy.Match{{Rule: rule, Decision: policy.Deny}}}
	p.record, p.stopped = p.gate.record(p.Request, p.verdict), result
}

// tighten overrules the policy. No rule could lift what it decides, so none is suggested.
func (p *prepared) tighten(decision policy.Decision, rule, reason string, origin layers.Origin) {
	v := &p.verdict
	v.Rules = append([]policy.Match{{Rule: rule, Decision: decision, Reason: reason, Origin: origin}}, v.Rules...)
	v.Decision, v.Reason, v.Suggest = decision, reason, nil
	if decision == policy.Deny {
		v.Level = policy.Blocked
	}
	p.record.Note = rule + ": " + reason
}

func (p *prepared) tightenByHook(decision policy.Decision) {
	p.tighten(decision, "PreToolUse hook", p.hook.Reason, p.hook.Hook.Origin)
}

// record begins the audit record of a verdict.
func (g *Gate) record(req policy.Request, v policy.Verdict) audit.Decision {
	d := audit.Decision{Call: req.Call, Verdict: v, Mode: req.Mode, Agent: req.Agent, Policy: g.Policy.Hash(), Sandbox: g.Box.Level().Name}
	if v.Grant.Unsandboxed {
		d.Sandbox = "unsandboxed"
	}
	return d
}

// Use is what a tool is given for one call.
type Use struct {
	Call call.Call
	env  tools.Env
	p    *prepared
}

// Timeout is what tools.json sets for the tool, or zero.
func (u Use) Timeout() time.Duration { return u.env.Timeout }

// Redact is for text that is about to be cut, since half a secret would not be found afterwards.
func (u Use) Redact(text string) string { return u.p.gate.Redact(text) }

func (p *prepared) use() Use {
	return Use{Call: p.Call, p: p, env: tools.Env{
		Dir: p.Dir, Grant: p.verdict.Grant, State: p.caller.state, Reach: p.reach, Timeout: p.timeout(),
	}}
}

// timeout is the tool's in tools.json, else that of its MCP server.
func (p *prepared) timeout() time.Duration {
	name, _, _ := strings.Cut(strings.TrimPrefix(p.Call.Tool, "mcp__"), "__")
	return cmp.Or(p.gate.Stack.Tools[p.Call.Tool].Timeout, p.gate.Stack.Tools["mcp__"+name].Timeout)
}

// shown is the call as front ends may show it.
func (p *prepared) shown() call.Call {
	input := p.gate.RedactInput(p.Call.Input)
	if string(input) == string(p.Call.Input) {
		return p.Call
	}
	c, _ := call.Decode(p.Call.ID, p.Call.Tool, input) // an invalid call is shown as it came
	return c
}

func (g *Gate) shownVerdict(v policy.Verdict) policy.Verdict {
	v.Reason, v.Suggest = g.Redact(v.Reason), slices.DeleteFunc(slices.Clone(v.Suggest), g.holdsSecret)
	return v
}

func (g *Gate) holdsSecret(text string) bool { return g.Redact(text) != text }

func notRun(ctx context.Context) string {
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return "Not run: " + cause.Error()
	}
	return "Not run: the user interrupted."
}

// invalidRule denies what the policy can't make sense of, such as an unknown tool or broken shell.
const invalidRule = "builtin:invalid"

// denial tells the model the rule, its reason and what would be allowed.
func denial(v policy.Verdict) string {
	advice := "Don't try it another way. Take an approach that the rule allows, or tell the user."
	if v.Rule() == invalidRule {
		advice = "Nothing was run. Correct the call."
	}
	return fmt.Sprintf("Denied by %s: %s\n%s", ruleAt(v), v.Reason, advice)
}

func unanswered(v policy.Verdict) string {
	text := fmt.Sprintf("Denied: this needs approval (%s), and nobody is here to give it. %s", ruleAt(v), v.Reason)
	if len(v.Suggest) > 0 {
		text += "\nThe user could allow it with: " + strings.Join(v.Suggest, ", ")
	}
	return text + "\nGo on without it, and say what was left undone."
}

func ruleAt(v policy.Verdict) string {
	switch {
	case len(v.Rules) == 0:
		return "policy"
	case v.Rules[0].Line > 0:
		return v.Rule() + " at " + policy.Where(v.Rules[0].Origin)
	}
	return v.Rule()
}

package gate

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/hooks"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/sandbox/files"
	"github.com/belay-agent/belay/shellparse"
)

// finish runs a prepared call, unless it was stopped, and makes its result.
func (g *Gate) finish(ctx context.Context, p *prepared) Done {
	done := Done{Call: p.shown(), Result: providers.ToolResult{Text: p.stopped, IsError: true}}
	if p.stopped == "" {
		a := p.attempt(ctx)
		for tries := 0; tries < maxRetries && p.offerRetry(ctx, a); tries++ {
			a = p.attempt(ctx)
		}
		done.Result, done.Diff, done.Changed = p.result(ctx, a), g.Redact(a.Diff), append(a.changed, a.Changed...)
		p.afterHooks(ctx, done.Result)
	}
	done.Result.CallID = p.Call.ID
	done.Result.Text = g.Redact(paragraphs(append([]string{done.Result.Text}, p.notes...)...))
	done.Verdict, done.Denied, done.Unanswered, done.Fatal = g.shownVerdict(p.verdict), p.denied, p.unanswered, p.fatal
	done.Elapsed = p.elapsed
	p.mu.Lock()
	defer p.mu.Unlock()
	done.Hosts = slices.Clone(p.hosts)
	return done
}

// attempt is one run of a call.
type attempt struct {
	Output
	err     error
	changed []string
}

func (p *prepared) attempt(ctx context.Context) attempt {
	g, started := p.gate, time.Now()
	defer func() { p.elapsed += time.Since(started) }()
	g.Redactor.AddVariables(p.verdict.Grant.Env...)
	var a attempt
	a.changed, a.err = p.checkpointed(func() (err error) {
		use := p.use()
		output := g.Redactor.Stream(func(text string) { p.caller.Emit(event.Output{CallID: p.Call.ID, Delta: text}) })
		defer output.Close()
		use.env.Output = output
		a.Output, err = p.tool.Run(ctx, use)
		return err
	})
	if !p.verdict.ReadOnly {
		g.LearnSecrets()
	}
	if p.downloaded(a.Process) {
		if err := p.caller.Taint(); err != nil {
			a.Text, a.err = "", err
		}
	}
	for _, warning := range a.Process.Warnings {
		p.warn(warning)
	}
	p.logged(g.Log.Outcome(audit.Outcome{
		ID: p.Call.ID, Exit: a.Process.Code, Failed: a.err != nil, Duration: time.Since(started),
		Hosts: a.Process.Hosts, Refusals: a.Process.Refusals, Changed: a.changed,
	}))
	// With a person there, the model can still read and explain; without, the run can't do its job.
	if errors.Is(a.err, sandbox.ErrUnavailable) && g.Asker() == nil {
		p.fatal = a.err
	}
	return a
}

// downloaded reports whether a command such as curl or gh may have brought in web content. A build
// that fetches its dependencies doesn't count.
func (p *prepared) downloaded(process sandbox.Result) bool {
	bash, ok := p.Call.Args.(*call.Bash)
	if !ok || p.verdict.ReadOnly {
		return false
	}
	if watched := p.gate.Box.Level().Confined && !bash.Unsandboxed && !bash.Background; watched && len(process.Hosts) == 0 {
		return false
	}
	input, err := policy.ParseInput(p.verdict.Input)
	return err != nil || slices.ContainsFunc(input.Commands, func(c policy.Command) bool { return slices.Contains(c.Effects, shellparse.Network) })
}

func (p *prepared) warn(text string) {
	p.caller.Emit(event.Notice{Text: p.gate.Redact(text), Warning: true})
}

func (p *prepared) result(ctx context.Context, a attempt) providers.ToolResult {
	text := a.Text
	switch {
	case a.err != nil && errors.Is(context.Cause(ctx), context.Canceled):
		text = paragraphs(text, "The user interrupted this call.")
	case a.err != nil && ctx.Err() != nil:
		text = paragraphs(text, "Ended early: "+context.Cause(ctx).Error())
	case a.err != nil:
		text = paragraphs(text, a.err.Error())
	}
	text = paragraphs(text, p.explain(a.Output))
	if p.verdict.Level == policy.Dangerous {
		text = paragraphs(text, "The policy rates this call as dangerous: "+p.verdict.Reason)
	}
	return providers.ToolResult{Text: text, Images: a.Images, IsError: a.err != nil}
}

func (p *prepared) afterHooks(ctx context.Context, result providers.ToolResult) {
	if ctx.Err() != nil || !p.gate.hooks.Has(hooks.PostToolUse) {
		return
	}
	hook := p.gate.Fire(ctx, p.caller, hooks.Input{
		Event: hooks.PostToolUse, Tool: p.Call.Tool, ToolInput: p.Call.Input, ToolUseID: p.Call.ID,
		ToolResponse: &hooks.Response{Content: p.gate.Redact(result.Text), IsError: result.IsError},
	})
	if hook.Block {
		p.notes = append(p.notes, "The call ran, but a PostToolUse hook objects: "+hook.Reason)
	}
	p.notes = append(p.notes, hook.Context...)
}

// paragraphs joins the texts that are not empty.
func paragraphs(texts ...string) string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	for i := range len(texts) - 1 {
		texts[i] = strings.TrimRight(texts[i], "\n")
	}
	return strings.Join(texts, "\n\n")
}

// checkpointed runs a call so that it can be undone, and lists what it changed.
func (p *prepared) checkpointed(run func() error) ([]string, error) {
	if p.verdict.ReadOnly || p.tool.Delegates || p.tool.Serial {
		return nil, run()
	}
	var exact []string
	if p.tool.preview != nil {
		path, err := files.Abs(p.Dir, p.gate.Policy.Options().Home, p.Call.Subject())
		if err != nil {
			return nil, err
		}
		exact = append(exact, filepath.Clean(path))
	}
	pending, err := p.gate.Checkpoints.Before(p.Call.Tool+" "+p.shown().Subject(), exact...)
	if err != nil {
		p.warn("This call can't be undone: " + err.Error())
		return nil, run()
	}
	runErr := run()
	changes, err := pending.After()
	if err != nil {
		p.warn("This call can't be undone: " + err.Error())
	}
	// A file tool's change to one of these was shown, or allowed by name.
	if len(changes.Watched) > 0 && exact == nil {
		p.warn("This command changed what later runs outside the sandbox; look before you use it: " + strings.Join(changes.Watched, ", "))
	}
	return changes.Paths, runErr
}

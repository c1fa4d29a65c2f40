// Package hooks runs the user's commands on the agent's events, in the sandbox. A hook can block
// a call, ask about it or rewrite it for a fresh verdict; it can never allow one.
package hooks

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/shellparse"
)

// Event is when a hook runs.
type Event string

// The events.
const (
	PreToolUse       Event = "PreToolUse"
	PostToolUse      Event = "PostToolUse"
	UserPromptSubmit Event = "UserPromptSubmit"
	Stop             Event = "Stop"
	Notification     Event = "Notification"
	SessionStart     Event = "SessionStart"
)

const defaultTimeout = time.Minute

// Input is what a hook reads on stdin.
type Input struct {
	SessionID      string         `json:"session_id"`
	TranscriptPath string         `json:"transcript_path"`
	Dir            string         `json:"cwd"`
	Mode           string         `json:"permission_mode"`
	Event          Event          `json:"hook_event_name"`
	Agent          string         `json:"agent_type,omitempty"`
	Tool           string         `json:"tool_name,omitempty"`
	ToolInput      jsontext.Value `json:"tool_input,omitempty"`
	ToolUseID      string         `json:"tool_use_id,omitempty"`
	ToolResponse   *Response      `json:"tool_response,omitempty"`
	Prompt         string         `json:"prompt,omitempty"`
	Message        string         `json:"message,omitempty"`
	Source         string         `json:"source,omitempty"`
	StopHookActive bool           `json:"stop_hook_active"`
}

// Response is a tool's result, for PostToolUse.
type Response struct {
	Content string `json:"content"`
	IsError bool   `json:"is_error"`
}

// Outcome is what the hooks of one event came to.
type Outcome struct {
	Block, Ask bool
	Reason     string
	// Hook is the one that blocked or asked.
	Hook layers.Hook
	// Input replaces the call's input, if it is set.
	Input jsontext.Value
	// Context goes to the model, and Notices to the user.
	Context, Notices []string
}

// Options configure a Runner.
type Options struct {
	Hooks     map[string][]layers.Hook
	Workspace string
	Box       *sandbox.Box
	// Grant is what hooks may reach, in any mode.
	Grant func() sandbox.Grant
	// Record logs a hook before it runs, with an empty result, and again after. An error fails the hook.
	Record func(in Input, hook layers.Hook, result string) error
}

// Runner holds the hooks in force.
type Runner struct {
	Options
	matchers map[string]*regexp.Regexp
}

// New checks the matchers.
func New(o Options) (*Runner, error) {
	r := &Runner{Options: o, matchers: map[string]*regexp.Regexp{}}
	for _, hooks := range o.Hooks {
		for _, hook := range hooks {
			if hook.Matcher == "" || hook.Matcher == "*" {
				continue
			}
			matcher, err := compile(hook.Matcher)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: the hook matcher %q is no name, A|B list or regular expression: %w", hook.File, hook.Line, hook.Matcher, err)
			}
			r.matchers[hook.Matcher] = matcher
		}
	}
	return r, nil
}

// compile matches a list of names exactly, and anything else as an unanchored expression.
func compile(matcher string) (*regexp.Regexp, error) {
	if !strings.ContainsAny(matcher, `.*+?()[]{}^$\`) {
		matcher = "^(?:" + strings.NewReplacer(" ", "", ",", "|").Replace(matcher) + ")$"
	}
	return regexp.Compile(matcher)
}

// Has reports whether any hook waits for the event.
func (r *Runner) Has(event Event) bool { return len(r.Hooks[string(event)]) > 0 }

// Fire runs the matching hooks in order, until one blocks. If one rewrites the input, the others
// run again on the new input, so that no hook is passed by way of another. Each may rewrite once.
func (r *Runner) Fire(ctx context.Context, in Input) Outcome {
	var hooks []layers.Hook
	subject := cmp.Or(in.Tool, in.Source)
	for _, hook := range r.Hooks[string(in.Event)] {
		if matcher := r.matchers[hook.Matcher]; matcher == nil || subject == "" || matcher.MatchString(subject) {
			hooks = append(hooks, hook)
		}
	}
	var out Outcome
	rewrote, author := make([]bool, len(hooks)), -1
	for i := 0; i < len(hooks) && !out.Block; i++ {
		if i == author {
			continue
		}
		answer := r.run(ctx, hooks[i], in)
		out.add(hooks[i], answer)
		if answer.input != nil && !rewrote[i] {
			in.ToolInput, out.Input = answer.input, answer.input
			rewrote[i], author, i = true, i, -1
		}
	}
	return out
}

func (r *Runner) run(ctx context.Context, hook layers.Hook, in Input) answer {
	if err := r.Record(in, hook, ""); err != nil {
		return failure(in.Event, hook, err)
	}
	a, err := r.execute(ctx, hook, in)
	if err != nil {
		a = failure(in.Event, hook, err)
	}
	if err := r.Record(in, hook, a.summary()); err != nil {
		return failure(in.Event, hook, err)
	}
	return a
}

func (r *Runner) execute(ctx context.Context, hook layers.Hook, in Input) (answer, error) {
	if err := hook.Unchanged(); err != nil {
		return answer{}, err
	}
	stdin, err := jsonio.Marshal(in)
	if err != nil {
		return answer{}, err
	}
	script, words := hook.Command, []string(nil)
	// cmd.exe would read the line in another way, so that a guard could pass what it should block.
	if r.Box.Shell() == sandbox.Cmd {
		var err error
		if words, err = shellparse.Split(script); err != nil || strings.ContainsAny(script, "$`()#") {
			return answer{}, errors.New("it is written for bash; install Git for Windows, or make it one plain command")
		}
		script = ""
	}
	timeout := cmp.Or(hook.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it timed out after %s", timeout))
	defer cancel()
	grant := r.Grant()
	grant.Env = append(grant.Env, "BELAY_PROJECT_DIR="+r.Workspace, "CLAUDE_PROJECT_DIR="+r.Workspace)
	if hook.Pinned != "" {
		grant.Read = append(grant.Read, hook.Pinned)
	}
	var stdout, stderr capped
	result, err := r.Box.Run(ctx, sandbox.Command{
		Script: script, Args: words, Dir: r.Workspace, Grant: grant,
		Stdin: strings.NewReader(string(stdin) + "\n"), Stdout: &stdout, Stderr: &stderr,
	})
	switch {
	case ctx.Err() != nil:
		return answer{}, context.Cause(ctx)
	case err != nil:
		return answer{}, err
	case result.Code == 2:
		return answer{block: true, reason: cmp.Or(stderr.text(), "it gave no reason") + hint(result.Refusals)}, nil
	case result.Code != 0:
		return answer{}, fmt.Errorf("exit status %d: %s%s", result.Code, stderr.text(), hint(result.Refusals))
	case stdout.over:
		return answer{}, errors.New("it printed more than 1 MB")
	}
	return parse(in.Event, stdout.text(), stderr.text())
}

// hint says what a failed hook may lack, such as its own script.
func hint(refusals []sandbox.Refusal) string {
	for _, refusal := range refusals {
		if refusal.Grantable {
			return fmt.Sprintf(" (%v; if the hook needs that, grant it under sandbox in tools.json)", &refusal)
		}
	}
	return ""
}

// capped keeps the first megabyte written to it.
type capped struct {
	strings.Builder
	over bool
}

func (c *capped) Write(p []byte) (int, error) {
	const limit = 1 << 20
	room := limit - c.Len()
	c.over = c.over || len(p) > room
	c.Builder.Write(p[:min(len(p), room)])
	return len(p), nil
}

func (c *capped) text() string { return strings.TrimSpace(c.String()) }

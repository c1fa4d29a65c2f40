// Package gate is the one way in for every tool call, built-in, MCP or a sub-agent's:
//
//	validate → PreToolUse hooks → policy → ask the user → audit record → run under the grant → redact
//
// An error at any step denies.
package gate

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/belay-agent/belay/agent/checkpoint"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/hooks"
	"github.com/belay-agent/belay/agent/tools"
	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox"
)

// Options are the parts that a Gate puts in order.
type Options struct {
	Workspace, Home string
	Mode            policy.Mode
	Stack           *layers.Stack
	Layers          layers.Options
	Policy          *policy.Engine
	Box             *sandbox.Box
	Log             *audit.Log
	Redactor        *redact.Redactor
	Checkpoints     *checkpoint.Store
	Services        Services
	ModeChanged     func(policy.Mode)
	// Outside lists the tools of MCP servers. It may wait for servers that are starting.
	Outside func(ctx context.Context) []Tool
}

// Services are what the built-in tools need from the model and the settings.
type Services struct {
	Images               func() bool
	Digest               func(ctx context.Context, system, prompt string) (string, error)
	BraveKey, SearxngURL string
	// Search is the provider's own, which the current model has if Searches says so.
	Search   func(ctx context.Context, query string) (string, error)
	Searches func() bool
}

// Gate judges and runs calls. It is safe for concurrent use.
type Gate struct {
	Options
	set     *tools.Set
	hooks   *hooks.Runner
	warming sync.Once
	asking  chan struct{} // holds a token while a question is open
	// life ends at Close, and with it the hooks that nobody waits for.
	life      context.Context
	end       context.CancelFunc
	notifying sync.WaitGroup

	mu    sync.Mutex
	asker event.Asker
	modes modes
}

// New makes a Gate.
func New(o Options) (*Gate, error) {
	g := &Gate{Options: o, asking: make(chan struct{}, 1), modes: modes{o.Mode, policy.Default}}
	var err error
	g.hooks, err = hooks.New(hooks.Options{
		Hooks: o.Stack.Hooks, Workspace: o.Workspace, Box: o.Box, Record: g.recordHook,
		Grant: func() sandbox.Grant { return o.Policy.BaseGrant(true) },
	})
	if err != nil {
		return nil, err
	}
	g.life, g.end = context.WithCancel(context.Background())
	s := o.Services
	g.set = tools.New(tools.Options{
		Box: o.Box, Images: s.Images, Digest: s.Digest, BraveKey: s.BraveKey, SearxngURL: s.SearxngURL, NativeSearch: s.Search,
		Redact: g.Redact, Redacted: redact.HasMark,
	})
	return g, nil
}

// Warm compiles the policy in the background, as while a call's arguments stream in. A run that
// makes no call never pays for that.
func (g *Gate) Warm() {
	g.warming.Do(func() {
		go g.Policy.Prepare() //nolint:errcheck // an error comes back as the first call's denial
	})
}

// Close ends the background commands.
func (g *Gate) Close() {
	g.end()
	g.notifying.Wait()
	g.set.Close()
}

// Tool is a tool that is not built in: the agent's own, or an MCP server's.
type Tool struct {
	Spec providers.Tool
	Run  func(ctx context.Context, use Use) (Output, error)
	// A Serial tool changes its agent but no file, and never runs beside another call. One that Delegates
	// changes nothing itself, since its sub-agent's calls pass the gate in turn, and runs beside its like.
	Serial, Delegates bool

	preview func(use Use) (string, error)
}

// Output is what a tool produced.
type Output = tools.Result

// tools lists all that exist for c, offered or not.
func (g *Gate) tools(ctx context.Context, c *Caller) []Tool {
	var all []Tool
	for _, builtin := range g.set.All() {
		tool := Tool{Spec: builtin.Spec(), Run: func(ctx context.Context, use Use) (Output, error) {
			return builtin.Run(ctx, use.env, use.Call)
		}}
		if s := g.Services; tool.Spec.Name == "WebSearch" && s.BraveKey == "" && s.SearxngURL == "" && !s.Searches() {
			continue
		}
		if previewer, ok := builtin.(tools.Previewer); ok {
			tool.preview = func(use Use) (string, error) { return previewer.Preview(use.env, use.Call) }
		}
		all = append(all, tool)
	}
	return append(append(all, c.Tools...), g.Outside(ctx)...)
}

// Specs describes the tools that c is offered now.
func (g *Gate) Specs(ctx context.Context, c *Caller) []providers.Tool {
	var specs []providers.Tool
	mode := g.Mode()
	for _, tool := range g.tools(ctx, c) {
		name := tool.Spec.Name
		if g.Policy.Offered(name, mode) && c.may(name) && (name != "ExitPlanMode" || mode == policy.Plan) {
			if call.IsMCP(name) { // its server knows its own key, and may quote it
				tool.Spec.Description, tool.Spec.Schema = g.Redact(tool.Spec.Description), g.Redactor.JSON(tool.Spec.Schema)
			}
			specs = append(specs, tool.Spec)
		}
	}
	return specs
}

// LearnSecrets teaches the redactor the values in the secret files that are new or have changed.
func (g *Gate) LearnSecrets() {
	g.Redactor.AddFiles(slices.Concat(g.Box.Secrets(), redact.Stores(g.Home))...)
}

// Redact replaces the secrets in text with marks.
func (g *Gate) Redact(text string) string { return g.Redactor.String(text) }

// RedactInput is Redact for a call's arguments, in which a mark must not hide what the call does.
func (g *Gate) RedactInput(input json.RawMessage) json.RawMessage {
	return redact.MapStrings(input, g.Redactor.Code)
}

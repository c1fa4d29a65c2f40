package app

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/mcp"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

// PinFile is where an MCP server's tools are pinned. The user's own servers are the same in every project.
func (p Place) PinFile(name string, server layers.MCPServer) string {
	dir := p.Config.Home
	if server.Layer == layers.Project {
		dir = p.Layers.ProjectDir
	}
	return filepath.Join(dir, "mcp", url.QueryEscape(name)+".json")
}

// MCPHost is the part of an mcp.Host that needs no session. Its servers reach only the hosts that
// rules allow.
type MCPHost struct{ *Project }

// Start runs a server with the usual grants and those of its own entry.
func (h MCPHost) Start(ctx context.Context, _ string, server layers.MCPServer, command sandbox.Command) (*sandbox.Process, error) {
	if err := server.Unchanged(); err != nil {
		return nil, err
	}
	command.Dir, command.Grant = h.Workspace, gate.Widen(h.Policy.BaseGrant(true), h.Policy.Expand(server.Sandbox))
	for variable, value := range server.Env {
		command.Grant.Env = append(command.Grant.Env, variable+"="+value)
	}
	if server.Pinned != "" {
		command.Grant.Read = append(command.Grant.Read, server.Pinned)
	}
	if command.Reach == nil {
		command.Reach = func(ctx context.Context, host string, port int) sandbox.Passage {
			verdict, named := h.judgeHost(ctx, host, port)
			return sandbox.Passage{Allow: verdict.Decision == policy.Allow, Private: named, Why: verdict.Reason}
		}
	}
	return h.Box().Start(ctx, command)
}

// Permit refuses a server's own address only if a rule denies it: the user wrote or trusted that address.
func (h MCPHost) Permit(ctx context.Context, host string, port int) error {
	if verdict, _ := h.judgeHost(ctx, host, port); verdict.Decision != policy.Allow && verdict.Decision != policy.Ask {
		return errors.New(verdict.Reason)
	}
	return nil
}

func (h MCPHost) judgeHost(ctx context.Context, host string, port int) (policy.Verdict, bool) {
	return h.Policy.JudgeHost(ctx, policy.Request{Call: call.Call{Tool: "mcp", Input: []byte("{}")}, Mode: policy.Default, Dir: h.Workspace}, host, port)
}

// sessionHost adds the user and the audit log.
type sessionHost struct {
	MCPHost
	app *App
}

func (h sessionHost) Start(ctx context.Context, name string, server layers.MCPServer, command sandbox.Command) (*sandbox.Process, error) {
	command.Reach = func(ctx context.Context, host string, port int) sandbox.Passage {
		return h.app.gate.Reach(ctx, h.app.now.Load().Caller(), "MCP server "+name, host, port)
	}
	return h.MCPHost.Start(ctx, name, server, command)
}

func (h sessionHost) Approve(ctx context.Context, name, diff string) error {
	return h.app.gate.Confirm(ctx, h.app.now.Load().Caller(), event.Question{
		Title: fmt.Sprintf("Accept the changed tools of MCP server %s?", name), Body: diff, Syntax: event.Diff, Level: policy.Caution,
		Why: "The model reads these descriptions as instructions, and they differ from the ones that were pinned.",
	})
}

func (h sessionHost) Record(name, note string) error {
	return h.app.log.Event(audit.Event{Kind: "mcp", Name: name, Note: h.app.Redact(note)})
}

func (h sessionHost) Warn(text string) { h.app.warn(h.app.Redact(text)) }

func (a *App) startMCP() {
	for name, server := range a.options.MCP {
		if _, taken := a.Stack.MCP[name]; taken || a.Stack.UserLocked {
			a.warn(fmt.Sprintf("The editor's MCP server %s is passed over: its name is taken, or the policy is locked.", name))
		} else {
			a.Stack.MCP[name] = server
			addServer(a.redactor, server)
		}
	}
	a.servers = mcp.Start(a.Stack.MCP, sessionHost{MCPHost{a.Project}, a}, a.options.Version)
}

// Servers describes the MCP servers.
func (a *App) Servers() []mcp.Status {
	servers := a.servers.Status()
	for i := range servers {
		servers[i].Problem = a.Redact(servers[i].Problem)
	}
	return servers
}

package app

import (
	"os"

	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/layers"
)

// Redactor knows belay's own keys, and those that the configuration hands to commands, hooks and servers.
func (p *Project) Redactor() *redact.Redactor {
	r := redact.New()
	r.Add(append(p.Config.Keys(), os.Getenv(audit.KeyVariable))...)
	r.AddVariables(p.Stack.Sandbox.Env...)
	for _, grant := range p.Stack.Sandbox.Commands {
		r.AddVariables(grant.Env...)
	}
	for _, server := range p.Stack.MCP {
		addServer(r, server)
	}
	return r
}

func addServer(r *redact.Redactor, server layers.MCPServer) {
	r.AddVariables(server.Variables...)
	r.AddVariables(server.Sandbox.Env...)
	for _, settings := range []map[string]string{server.Env, server.Headers} {
		for name, value := range settings {
			r.AddSetting(name, value)
		}
	}
}

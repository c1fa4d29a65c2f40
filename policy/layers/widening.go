package layers

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/internal/plain"
)

// Widening is one thing that a layer would let belay do. Its text is harmless to a terminal.
type Widening struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

// widenings lists all that Stack.widen would take from the parts, with variables as they were written.
func widenings(parts []*part) []Widening {
	var list []Widening
	add := func(kind, format string, args ...any) {
		list = append(list, Widening{kind, plain.Line(fmt.Sprintf(format, args...))})
	}
	for _, p := range parts {
		if width(p.PermissionMode) > width(defaultMode) {
			add("mode", "start in %s", p.PermissionMode)
		}
		p.Hooks.each(func(event, matcher string, hook *hookEntry) {
			add("hook", "on %s, run: %s", strings.TrimSpace(event+" "+matcher), hook.Command)
		})
		for _, name := range sortedKeys(p.MCPServers) {
			add("MCP server", "%s: %s", name, p.MCPServers[name].describe())
		}
		p.Sandbox.describe(add)
		for _, pattern := range p.Secrets.Except {
			add("secrets", "%s is no longer a secret", pattern)
		}
		for _, b := range p.Bundles {
			add("bundle", "take whatever policy is signed and served at %s", b.Source)
		}
		for _, module := range p.rego {
			if mentionsAllow(module.Source) {
				add("Rego", "the allow rules of %s", module.File)
			}
		}
		for _, name := range sortedKeys(p.Tools) {
			if timeout := p.Tools[name].Timeout; timeout > 0 {
				add("timeout", "%s may run for %d ms", name, timeout)
			}
		}
		for _, rule := range p.Permissions.Allow {
			add("allow", "%s", rule.Rule)
		}
	}
	return list
}

// mentionsAllow passes over comments, except where a # may stand in a raw string that ends on its line.
func mentionsAllow(rego string) bool {
	return slices.ContainsFunc(strings.Split(rego, "\n"), func(line string) bool {
		comment := strings.HasPrefix(strings.TrimSpace(line), "#") && !strings.Contains(line, "`")
		return !comment && strings.Contains(line, "allow")
	})
}

func (e sandboxEntry) describe(add func(kind, format string, args ...any)) {
	if e.LandlockOnly {
		add("sandbox", "may fall back to confinement that closes nothing inside the workspace")
	}
	if grant := e.String(); grant != "" {
		add("sandbox", "every command: %s", grant)
	}
	for _, pattern := range sortedKeys(e.Commands) {
		add("sandbox", "%s: %s", pattern, e.Commands[pattern])
	}
}

func (e serverEntry) describe() string {
	words := []string{"connect to", e.URL}
	if e.URL == "" {
		words = []string{"run", e.Command}
	}
	for _, arg := range e.Args {
		if arg == "" || strings.ContainsAny(arg, " \"") {
			arg = strconv.Quote(arg)
		}
		words = append(words, arg)
	}
	text := []string{strings.Join(words, " ")}
	for _, name := range sortedKeys(e.Env) {
		text = append(text, "variable "+name+"="+e.Env[name])
	}
	for _, name := range sortedKeys(e.Headers) {
		text = append(text, "header "+name+": "+e.Headers[name])
	}
	if grant := e.Sandbox.String(); grant != "" {
		text = append(text, grant)
	}
	return strings.Join(text, "; ")
}

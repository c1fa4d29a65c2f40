package check

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

// Summary is the policy in force.
type Summary struct {
	Mode          policy.Mode `json:"mode"`
	DisabledModes []string    `json:"disabledModes,omitempty"`
	Hash          string      `json:"hash"`
	// Rules also lists the tools that are switched off, and the custom modules.
	Rules         []Listed `json:"rules"`
	SecretsAlso   []string `json:"secretsAlso,omitempty"`
	SecretsExcept []string `json:"secretsExcept,omitempty"`
	// Grants is keyed by a Bash pattern, or by * for those of every command.
	Grants map[string]layers.Grant `json:"grants,omitempty"`
}

// Listed is a rule, and whether the kernel enforces it on all that a command starts.
type Listed struct {
	policy.Match
	Kernel bool `json:"kernel"`
}

// Summarize lists what is in force.
func Summarize(engine *policy.Engine, mode policy.Mode) Summary {
	stack := engine.Options().Stack
	s := Summary{
		Mode: mode, DisabledModes: stack.DisabledModes, Hash: engine.Hash(), Rules: []Listed{},
		SecretsAlso: stack.Secrets.Also, SecretsExcept: stack.Secrets.Except, Grants: map[string]layers.Grant{},
	}
	for _, name := range slices.Sorted(maps.Keys(stack.Tools)) {
		if tool := stack.Tools[name]; tool.Disabled {
			s.Rules = append(s.Rules, Listed{Rule: "tools." + name, Decision: policy.Deny, Origin: tool.Origin})
		}
	}
	for _, rule := range engine.Rules() {
		s.Rules = append(s.Rules, Listed{rule.Match, rule.Kernel()})
	}
	for _, module := range stack.Rego {
		custom := policy.Match{Rule: "custom Rego", Origin: module.Origin}
		if module.RestrictOnly {
			custom.Reason = "Its allow rules are not in force."
		}
		s.Rules = append(s.Rules, Listed{Match: custom})
	}
	maps.Copy(s.Grants, stack.Sandbox.Commands)
	if g := stack.Sandbox.Grant; len(slices.Concat(g.Read, g.Write, g.Env, g.Sockets, g.Network)) > 0 {
		s.Grants["*"] = g
	}
	return s
}

// Write prints the summary for a person.
func (s Summary) Write(out io.Writer, home string) error {
	var p page
	p.line("Mode %s, policy %.12s", s.Mode, s.Hash)
	if len(s.DisabledModes) > 0 {
		p.line("Disabled modes: %s", strings.Join(s.DisabledModes, ", "))
	}
	if len(s.Rules) == 0 {
		p.heading("No rules are in force, so the mode decides. belay policy init writes a starter.")
	} else {
		p.rules(s.Rules, home)
	}
	if len(s.SecretsAlso)+len(s.SecretsExcept) > 0 {
		p.heading("Secrets")
		p.list("also", s.SecretsAlso)
		p.list("except", s.SecretsExcept)
	}
	for _, pattern := range slices.Sorted(maps.Keys(s.Grants)) {
		g := s.Grants[pattern]
		p.heading("Granted to " + pattern)
		p.list("read", g.Read)
		p.list("write", g.Write)
		p.list("env", variableNames(g.Env))
		p.list("sockets", g.Sockets)
		p.list("network", g.Network)
	}
	_, err := io.WriteString(out, p.String())
	return err
}

func (p *page) rules(rules []Listed, home string) {
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nDECISION\tRULE\tBINDS\tLAYER\tFROM")
	for _, rule := range rules {
		binds := "the call"
		if rule.Kernel {
			binds = "all it starts"
		}
		from := strings.TrimSpace(plain.Path(home, policy.Where(rule.Origin)) + "  " + rule.Reason)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cmp.Or(rule.Decision, "-"), plain.Line(rule.Rule), binds, rule.Layer, plain.Line(from))
	}
	_ = table.Flush() // a page takes every write
}

// variableNames leaves out the values, which may be tokens.
func variableNames(env []string) (names []string) {
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	return names
}

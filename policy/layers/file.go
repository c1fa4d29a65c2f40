package layers

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy/call"
)

const (
	formatVersion = 1
	// maxCommand bounds a hook's command, which the shell parser follows by recursion.
	maxCommand = 4096
	// pastedSpaces come along when a rule is copied from a web page or a chat.
	pastedSpaces = "\u00a0\u200b\u2060\ufeff"
)

// The values of File.Lock.
const (
	lockProject = "project"
	lockAll     = "all"
)

// File is a tools.json as it was written.
type File struct {
	Schema         string                 `json:"$schema"`
	Version        int                    `json:"version"`
	Lock           string                 `json:"lock" enum:"project,all"`
	PermissionMode string                 `json:"permissionMode" enum:"default,acceptEdits,auto,plan,chat,bypassPermissions,agent"`
	Tools          map[string]toolEntry   `json:"tools"`
	Permissions    permissionsEntry       `json:"permissions"`
	Secrets        secretsEntry           `json:"secrets"`
	Sandbox        sandboxEntry           `json:"sandbox"`
	Hooks          hooksEntry             `json:"hooks"`
	MCPServers     map[string]serverEntry `json:"mcpServers"`
	Bundles        []bundleEntry          `json:"bundles"`
}

type toolEntry struct {
	Enabled *bool      `json:"enabled" jsonc:"short"`
	Timeout int        `json:"timeout"` // milliseconds
	Line    jsonc.Line `json:"-"`
}

type permissionsEntry struct {
	Allow        []ruleEntry `json:"allow"`
	Ask          []ruleEntry `json:"ask"`
	Deny         []ruleEntry `json:"deny"`
	DisableModes []string    `json:"disableModes" enum:"default,acceptEdits,auto,plan,chat,bypassPermissions,agent"`
}

type ruleEntry struct {
	Rule   string     `json:"rule" jsonc:"short"`
	Reason string     `json:"reason,omitempty"`
	Line   jsonc.Line `json:"-"`
}

type secretsEntry struct {
	Also   []string `json:"also"`
	Except []string `json:"except"`
}

type sandboxEntry struct {
	Required     bool `json:"required"`
	LandlockOnly bool `json:"landlockOnly"`
	Grant
	Commands map[string]Grant `json:"commands"`
}

type hooksEntry struct {
	PreToolUse       []hookGroup `json:"PreToolUse"`
	PostToolUse      []hookGroup `json:"PostToolUse"`
	UserPromptSubmit []hookGroup `json:"UserPromptSubmit"`
	Stop             []hookGroup `json:"Stop"`
	Notification     []hookGroup `json:"Notification"`
	SessionStart     []hookGroup `json:"SessionStart"`
}

type hookGroup struct {
	Matcher string      `json:"matcher"`
	Hooks   []hookEntry `json:"hooks"`
}

type hookEntry struct {
	Type    string     `json:"type" enum:"command"`
	Command string     `json:"command"`
	Timeout float64    `json:"timeout"` // seconds
	Line    jsonc.Line `json:"-"`
}

// each visits every hook, in a fixed order.
func (h hooksEntry) each(visit func(event, matcher string, hook *hookEntry)) {
	for _, event := range []struct {
		name   string
		groups []hookGroup
	}{
		{"SessionStart", h.SessionStart}, {"UserPromptSubmit", h.UserPromptSubmit}, {"PreToolUse", h.PreToolUse},
		{"PostToolUse", h.PostToolUse}, {"Notification", h.Notification}, {"Stop", h.Stop},
	} {
		for _, group := range event.groups {
			for i := range group.Hooks {
				visit(event.name, group.Matcher, &group.Hooks[i])
			}
		}
	}
}

// part is one source within a layer: a tools.json, a bundle, the flags.
type part struct {
	File
	origin Origin
	rego   []Module
	// pinned is the copy of the commit that the part's scripts run from.
	pinned string
	// agreed is set when the part is in force by `belay trust`.
	agreed *agreement
}

func (p *part) at(line jsonc.Line) Origin {
	return Origin{Layer: p.origin.Layer, File: p.origin.File, Line: int(line)}
}

// decode reads a tools.json. Every typo is an error, since a deny rule that is skipped is a hole.
func decode(origin Origin, data []byte) (*part, error) {
	p := &part{origin: origin}
	err := jsonc.Strict(plain.Line(origin.File), data, &p.File)
	if p.Version > formatVersion {
		return nil, fmt.Errorf("%s has format version %d, which needs a later belay", plain.Line(origin.File), p.Version)
	}
	if err == nil {
		err = p.check()
	}
	return p, err
}

// check finds the first thing that is wrong beyond the file's shape.
func (p *part) check() (err error) {
	problem := func(line jsonc.Line, format string, args ...any) {
		if err == nil {
			err = &jsonc.Problem{File: plain.Line(p.origin.File), Line: int(line), Message: fmt.Sprintf(format, args...)}
		}
	}
	if p.Lock != "" && p.origin.Layer != Managed {
		return errors.New(plain.Line(p.origin.File) + `: "lock" belongs in the managed tools.json only`)
	}
	for _, name := range sortedKeys(p.Tools) {
		if !call.Known(name) && !call.IsMCP(name) && err == nil {
			problem(p.Tools[name].Line, "unknown tool %.60q; %s", name, jsonc.Suggest(name, call.Names()))
		}
	}
	for _, rule := range slices.Concat(p.Permissions.Allow, p.Permissions.Ask, p.Permissions.Deny) {
		if strings.TrimSpace(rule.Rule) == "" {
			problem(rule.Line, `a rule is empty; write one such as "Bash(git push:*)"`)
		} else if strings.ContainsAny(strings.TrimSpace(rule.Rule), pastedSpaces) {
			problem(rule.Line, "the rule %+.100q has a no-break or invisible space, so it would never match; type it again", rule.Rule)
		}
	}
	p.Hooks.each(func(_, _ string, hook *hookEntry) {
		if strings.TrimSpace(hook.Command) == "" {
			problem(hook.Line, `a hook needs a "command"`)
		} else if len(hook.Command) > maxCommand {
			problem(hook.Line, "a hook's command is longer than %d bytes; move it into a script", maxCommand)
		}
	})
	for _, name := range sortedKeys(p.MCPServers) {
		if fault := p.MCPServers[name].fault(name); fault != "" {
			problem(p.MCPServers[name].Line, "MCP server %.60q %s", name, fault)
		}
	}
	for _, b := range p.Bundles {
		if b.Source == "" || b.PublicKey == "" {
			problem(b.Line, `a bundle needs a "source" and the "publicKey" that it is signed with`)
		}
	}
	return err
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

package layers

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/plain"
)

const (
	defaultMode = "default"
	maxNotices  = 20
)

// modes lists the permission modes from the narrowest to the widest.
func modes() []string {
	return []string{"chat", "plan", defaultMode, "acceptEdits", "auto", "bypassPermissions"}
}

func modeName(mode string) string {
	if mode == "agent" {
		return defaultMode
	}
	return mode
}

func width(mode string) int { return slices.Index(modes(), modeName(mode)) }

func newStack() *Stack {
	return &Stack{
		Mode: defaultMode, Tools: map[string]Tool{}, Hooks: map[string][]Hook{}, MCP: map[string]MCPServer{},
		Secrets: Secrets{exceptFor: map[string]int{}}, Sandbox: Sandbox{Commands: map[string]Grant{}},
	}
}

func (s *Stack) notice(format string, args ...any) {
	if len(s.Notices) < maxNotices {
		s.Notices = append(s.Notices, plain.Line(fmt.Sprintf(format, args...)))
	}
}

// add lays a layer under those already added. Its restrictions always count.
func (s *Stack) add(parts []*part, mayWiden bool, workspace string) {
	above := s.Sandbox
	for _, p := range parts {
		s.restrict(p)
		if mayWiden {
			s.widen(p, workspace)
		}
		for _, module := range p.rego {
			module.RestrictOnly = !mayWiden
			s.Rego = append(s.Rego, module)
		}
	}
	if above.Required { // what a higher layer requires, a lower one can't weaken
		s.Sandbox.LandlockOnly = above.LandlockOnly
	}
	for _, pattern := range s.Secrets.Also {
		if _, higher := s.Secrets.exceptFor[pattern]; !higher {
			s.Secrets.exceptFor[pattern] = len(s.Secrets.Except)
		}
	}
}

func (s *Stack) restrict(p *part) {
	s.Ask = append(s.Ask, p.rules(p.Permissions.Ask)...)
	s.Deny = append(s.Deny, p.rules(p.Permissions.Deny)...)
	for _, mode := range p.Permissions.DisableModes {
		s.DisabledModes = union(s.DisabledModes, []string{modeName(mode)})
	}
	if p.PermissionMode != "" && width(p.PermissionMode) < width(s.Mode) {
		s.Mode = modeName(p.PermissionMode)
	}
	for name, entry := range p.Tools {
		if tool := s.Tools[name]; entry.Enabled != nil && !*entry.Enabled && !tool.Disabled {
			s.Tools[name] = Tool{Disabled: true, Timeout: tool.Timeout, Origin: p.at(entry.Line)}
		}
	}
	s.Secrets.Also = union(s.Secrets.Also, p.Secrets.Also)
	s.Sandbox.Required = s.Sandbox.Required || p.Sandbox.Required
}

func (s *Stack) widen(p *part, workspace string) {
	s.Allow = append(s.Allow, p.rules(p.Permissions.Allow)...)
	s.Mode = cmp.Or(modeName(p.PermissionMode), s.Mode)
	for name, entry := range p.Tools {
		if tool := s.Tools[name]; entry.Timeout > 0 && !tool.Disabled {
			s.Tools[name] = Tool{Timeout: time.Duration(entry.Timeout) * time.Millisecond, Origin: p.at(entry.Line)}
		}
	}
	s.Secrets.Except = union(s.Secrets.Except, p.Secrets.Except)
	s.Sandbox.LandlockOnly = s.Sandbox.LandlockOnly || p.Sandbox.LandlockOnly
	s.Sandbox.Grant = s.Sandbox.plus(p.Sandbox.Grant)
	for pattern, grant := range p.Sandbox.Commands {
		s.Sandbox.Commands[pattern] = s.Sandbox.Commands[pattern].plus(grant)
	}
	p.Hooks.each(func(event, matcher string, hook *hookEntry) {
		s.Hooks[event] = append(s.Hooks[event], Hook{
			Matcher: matcher, Command: hook.Command, Pinned: p.pinned, Origin: p.at(hook.Line), agreed: p.agreed,
			Timeout: time.Duration(min(hook.Timeout, 24*60*60) * float64(time.Second)),
		})
	})
	for _, name := range sortedKeys(p.MCPServers) {
		s.addServer(p, name, workspace)
	}
}

// addServer keeps the first server of a name, or a lower layer could inherit the rules that allow a higher one's.
func (s *Stack) addServer(p *part, name, workspace string) {
	if first, taken := s.MCP[name]; taken {
		s.notice("MCP server %q of %s is passed over: %s has one of that name", name, p.origin.File, first.File)
		return
	}
	server, err := p.MCPServers[name].server(workspace)
	if err != nil {
		s.notice("MCP server %q of %s is passed over: %v", name, p.origin.File, err)
		return
	}
	server.Pinned, server.Origin, server.agreed = p.pinned, p.at(p.MCPServers[name].Line), p.agreed
	s.MCP[name] = server
}

// lockFlags closes what flags could widen: the modes beyond the managed one, and --no-sandbox.
func (s *Stack) lockFlags() {
	s.UserLocked = true
	s.DisabledModes = union(s.DisabledModes, modes()[max(width(s.Mode), width(defaultMode))+1:])
	// Windows has no sandbox to switch off, so requiring one would forbid every command.
	s.Sandbox.Required = s.Sandbox.Required || runtime.GOOS != "windows"
}

// settleMode steps down from a mode that some layer has disabled.
func (s *Stack) settleMode() error {
	for _, mode := range slices.Backward(modes()[:width(s.Mode)+1]) {
		if !slices.Contains(s.DisabledModes, mode) {
			if mode != s.Mode {
				s.notice("the mode %s is disabled by policy, so %s takes its place", s.Mode, mode)
			}
			s.Mode = mode
			return nil
		}
	}
	return errors.New("disableModes leaves no mode to start in; it disables " + strings.Join(s.DisabledModes, ", "))
}

func (p *part) rules(entries []ruleEntry) []Rule {
	rules := make([]Rule, len(entries))
	for i, entry := range entries {
		rules[i] = Rule{Text: strings.TrimSpace(entry.Rule), Reason: entry.Reason, Origin: p.at(entry.Line)}
	}
	return rules
}

// union is list followed by what more adds to it, without stray spaces.
func union(list, more []string) []string {
	if len(more) == 0 {
		return list
	}
	seen := map[string]bool{"": true}
	var all []string
	for _, item := range slices.Concat(list, more) {
		if item = strings.TrimSpace(item); !seen[item] {
			seen[item] = true
			all = append(all, item)
		}
	}
	return all
}

package packs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
)

// ClaudeFile is the settings file of Claude Code's that a team commits.
const ClaudeFile = ".claude/settings.json"

type claudeSettings struct {
	Permissions struct {
		Allow         []string `json:"allow"`
		Ask           []string `json:"ask"`
		Deny          []string `json:"deny"`
		DefaultMode   string   `json:"defaultMode"`
		DisableBypass string   `json:"disableBypassPermissionsMode"`
		Directories   []string `json:"additionalDirectories"`
	} `json:"permissions"`
	Hooks   map[string]json.RawMessage `json:"hooks"`
	Sandbox map[string]json.RawMessage `json:"sandbox"`
}

func (s *Starter) importClaude(d *draft, workspace string, check func(rule, list string) error) error {
	text, err := jsonc.ReadFile(filepath.Join(workspace, ClaudeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var settings claudeSettings
	if _, err := jsonc.Decode(ClaudeFile, text, &settings); err != nil {
		return err
	}
	p := settings.Permissions
	s.importRules(d, "allow", p.Allow, check)
	s.importRules(d, "ask", p.Ask, check)
	s.importRules(d, "deny", p.Deny, check)
	if p.DisableBypass == "disable" {
		d.slots["modes"] = []string{`"disableModes": ["bypassPermissions"],`}
	}
	if p.DefaultMode != "" {
		s.skip(`defaultMode %q: set "permissionMode" if you want it`, p.DefaultMode)
	}
	if len(p.Directories) > 0 {
		s.skip("additionalDirectories: allow each with a Read(...) or an Edit(...) rule")
	}
	if len(settings.Hooks) > 0 {
		s.skip(`hooks: copy those that you want under "hooks"; they run in the sandbox`)
	}
	if len(settings.Sandbox) > 0 {
		s.skip("sandbox: belay's is always on; name hosts with Network(...) rules")
	}
	return nil
}

func (s *Starter) importRules(d *draft, list string, rules []string, check func(rule, list string) error) {
	var taken []string
	for _, rule := range rules {
		rule = strings.TrimSpace(rule)
		// Both programs start /a at the project's root; only Claude Code also writes it ./a.
		if tool, pattern, ok := strings.Cut(rule, "(./"); ok && (tool == "Read" || tool == "Edit" || tool == "Write") {
			rule = tool + "(/" + pattern
		}
		if rest, ok := strings.CutPrefix(rule, "Agent"); ok { // its later name for Task
			rule = "Task" + rest
		}
		if err := check(rule, list); err != nil {
			s.skip("%s %s: %v", list, rule, err)
			continue
		}
		taken = append(taken, rule)
	}
	s.Imported += len(taken)
	d.add(list, "From "+ClaudeFile, taken)
}

func (s *Starter) skip(format string, args ...any) {
	s.Skipped = append(s.Skipped, plain.Line(fmt.Sprintf(format, args...)))
}

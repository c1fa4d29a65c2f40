package policy

import (
	"fmt"
	"slices"

	"github.com/belay-agent/belay/internal/jsonc"
)

// Modes lists the six modes.
func Modes() []Mode { return []Mode{Default, AcceptEdits, Auto, Plan, Chat, Bypass} }

// ParseMode reads a mode's name. Both "agent" and the empty name stand for Default.
func ParseMode(name string) (Mode, error) {
	if name == "" || name == "agent" {
		return Default, nil
	}
	var names []string
	for _, mode := range Modes() {
		if string(mode) == name {
			return mode, nil
		}
		names = append(names, string(mode))
	}
	return "", fmt.Errorf("unknown permission mode %q: %s", name, jsonc.Suggest(name, names))
}

// CheckMode returns an error if a layer has disabled the mode.
func (e *Engine) CheckMode(mode Mode) error {
	if slices.Contains(e.stack.DisabledModes, string(mode)) {
		return fmt.Errorf("the mode %s is disabled by permissions.disableModes; choose another with --permission-mode", mode)
	}
	return nil
}

// Effective returns the mode that calls are judged in. Auto rests on the sandbox, so it acts as
// AcceptEdits without one, or with a workspace that holds all of HOME.
func (e *Engine) Effective(mode Mode) Mode {
	if mode != Auto || e.CheckMode(Auto) != nil || e.confined() && !within(e.places.Home, e.places.Workspace) {
		return mode
	}
	if e.CheckMode(AcceptEdits) != nil {
		return Default
	}
	return AcceptEdits
}

func (e *Engine) confined() bool {
	return !e.options.NoSandbox && e.options.Confined != nil && e.options.Confined()
}

// Offered reports whether the model is told of a tool.
func (e *Engine) Offered(tool string, mode Mode) bool {
	if e.stack.Tools[tool].Disabled || e.stack.Tools[mcpServer(tool)].Disabled {
		return false
	}
	return mode != Plan && mode != Chat || family(tool) != "Edit"
}

package gate

import (
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
)

// Mode is the permission mode, for the main agent and its sub-agents alike.
func (g *Gate) Mode() policy.Mode {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.mode
}

// SetMode changes the mode, unless a layer disables the new one or the change can't be logged.
func (g *Gate) SetMode(mode policy.Mode) error {
	if err := g.Policy.CheckMode(mode); err != nil {
		return err
	}
	g.mu.Lock()
	was := g.mode
	err := g.Log.Change(audit.Change{Setting: "mode", From: string(was), To: string(mode), By: audit.ByUser})
	if err == nil {
		g.mode = mode
	}
	g.mu.Unlock()
	if err == nil {
		g.ModeChanged(mode)
	}
	return err
}

// LeavePlan ends plan mode, unless the user has already chosen another.
func (g *Gate) LeavePlan() error {
	if g.Mode() != policy.Plan {
		return nil
	}
	return g.SetMode(policy.Default)
}

package gate

import (
	"cmp"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
)

// modes is the permission mode, and the one that plan mode interrupts.
type modes struct{ now, beforePlan policy.Mode }

// afterPlan is the mode in which an approved plan is carried out, which chat could not do.
func (m modes) afterPlan() policy.Mode {
	if m.beforePlan == policy.Chat {
		return policy.Default
	}
	return m.beforePlan
}

// Mode is the permission mode, for the main agent and its sub-agents alike.
func (g *Gate) Mode() policy.Mode {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.modes.now
}

// AfterPlan is the mode that ApprovePlan would set.
func (g *Gate) AfterPlan() policy.Mode {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.modes.afterPlan()
}

// SetMode changes the mode, unless a layer disables the new one or the change can't be logged.
func (g *Gate) SetMode(mode policy.Mode) error { return g.StepMode("", mode) }

// StepMode is SetMode for a user who is stepping through the modes, and began at start. Plan mode
// goes back to that one, and not to a wider one that was only on the way.
func (g *Gate) StepMode(start, mode policy.Mode) error {
	return g.changeMode(func(m modes) modes {
		if was := cmp.Or(start, m.now); mode == policy.Plan && was != policy.Plan {
			m.beforePlan = was
		}
		return modes{mode, m.beforePlan}
	})
}

// LeavePlan goes back to the mode before plan mode, unless the user has already chosen another.
func (g *Gate) LeavePlan() error {
	return g.endPlan(func(m modes) policy.Mode { return m.beforePlan })
}

// ApprovePlan is LeavePlan for a plan that is to be carried out.
func (g *Gate) ApprovePlan() error { return g.endPlan(modes.afterPlan) }

func (g *Gate) endPlan(next func(modes) policy.Mode) error {
	return g.changeMode(func(m modes) modes {
		if m.now == policy.Plan {
			m.now = next(m)
		}
		return m
	})
}

func (g *Gate) changeMode(change func(modes) modes) error {
	g.mu.Lock()
	was, next := g.modes.now, change(g.modes)
	err := g.Policy.CheckMode(next.now)
	if err == nil && next.now != was {
		err = g.Log.Change(audit.Change{Setting: "mode", From: string(was), To: string(next.now), By: audit.ByUser})
	}
	if err == nil {
		g.modes = next
	}
	g.mu.Unlock()
	if err == nil {
		g.ModeChanged(next.now)
	}
	return err
}

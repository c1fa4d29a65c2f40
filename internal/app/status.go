package app

import (
	"context"
	"slices"
	"time"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox"
)

// Status is a snapshot for a status line.
type Status struct {
	Version, Provider string
	// Model has only its ID until its server has been asked.
	Model    providers.Model
	Thinking bool
	// Dir is where the next command starts.
	Dir string
	// Mode is the one chosen, and ActsAs the one that it comes to on this machine.
	Mode, ActsAs policy.Mode
	Sandbox      sandbox.Level
	// Context is about how many tokens of Model.Window are in use.
	Context int
	// Turn is what the last prompt used, and Run what this process has. Session.Usage is for all time.
	Turn, Run agent.Spent
	Session   session.Info
	// SessionFile exists from the first prompt on.
	SessionFile, AuditLog string
	Started               time.Time
}

// Status is cheap enough to call for each frame, from within a sink too.
func (a *App) Status() Status {
	now := a.now.Load()
	s := Status{
		Version: a.options.Version, Provider: a.conn.Load().Endpoint().Name, Model: a.models.Known(), Thinking: a.models.Thinking(),
		Dir: now.Caller().Dir(), Mode: a.gate.Mode(), Sandbox: a.Box().Level(), Context: now.Context(),
		Session: now.Session().Info(), SessionFile: now.Session().Path(), AuditLog: a.log.Path(), Started: a.started,
	}
	s.ActsAs = a.Policy.Effective(s.Mode)
	s.Turn, s.Run = a.shared.Budget.Spent()
	return s
}

// Modes lists the modes to cycle through. bypassPermissions is among them only if belay started in it.
func (a *App) Modes() []policy.Mode {
	modes := []policy.Mode{policy.Default, policy.AcceptEdits, policy.Auto, policy.Plan, policy.Chat}
	if a.Mode == policy.Bypass {
		modes = append(modes, policy.Bypass)
	}
	return slices.DeleteFunc(modes, func(mode policy.Mode) bool { return a.Policy.CheckMode(mode) != nil })
}

// SetMode changes the permission mode, from the next call on.
func (a *App) SetMode(mode policy.Mode) error { return a.gate.SetMode(mode) }

// StepMode is SetMode for a user who is stepping through Modes, and began at start.
func (a *App) StepMode(start, mode policy.Mode) error { return a.gate.StepMode(start, mode) }

// LeavePlan goes back from plan mode to the one before it.
func (a *App) LeavePlan() error { return a.gate.LeavePlan() }

// Tools describes what the model is offered now.
func (a *App) Tools(ctx context.Context) []providers.Tool {
	a.models.Main(ctx) // the offer depends on what the model can do
	return a.gate.Specs(ctx, a.now.Load().Caller())
}

func (a *App) keep(done event.CallDone) {
	const most = 50
	done.Result.Text, done.Result.Images, done.Diff = "", nil, ""
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent = append(a.recent[max(len(a.recent)-most+1, 0):], done)
}

// Recent lists the last calls with their verdicts, oldest first, without their output.
func (a *App) Recent() []event.CallDone {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.recent)
}

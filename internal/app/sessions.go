package app

import (
	"context"
	"errors"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/call"
)

// Sessions lists the workspace's sessions, newest first.
func (p Place) Sessions() ([]session.Info, error) { return session.List(p.sessionDir()) }

func (p Place) sessionDir() string { return p.Config.SessionDir(p.Workspace) }

// firstSession opens the session that the flags ask for. The source is for SessionStart hooks.
func (a *App) firstSession() (s *session.Session, source string, err error) {
	o, id := a.options, ""
	switch {
	case o.Resume != "":
		id, err = session.Find(a.sessionDir(), o.Resume)
	case o.Continue || o.Session != "":
		var list []session.Info
		list, err = a.Sessions()
		for _, info := range list {
			if id == "" && (o.Session == "" || info.Name == o.Session) {
				id = info.ID
			}
		}
		if err == nil && id == "" && o.Session == "" {
			err = errors.New("this project has no session to continue; start one without --continue")
		}
	}
	if err != nil || id == "" {
		return session.New(a.sessionDir(), o.Session), "startup", err
	}
	s, notices, err := session.Open(a.sessionDir(), id)
	a.warn(notices...)
	return s, "resume", err
}

// Session is the conversation, for looking at: its blocks, memory, task list and side tasks.
func (a *App) Session() *session.Session { return a.now.Load().Session() }

// Clear starts a new session. The old one stays stored.
func (a *App) Clear() error {
	return a.exclusively(func(*conversation) error { return a.switchTo(session.New(a.sessionDir(), ""), "clear") })
}

// Resume switches to the session with this name, id or start of an id.
func (a *App) Resume(nameOrID string) error {
	return a.exclusively(func(now *conversation) error {
		id, err := session.Find(a.sessionDir(), nameOrID)
		if err != nil || id == now.Session().Info().ID {
			return err
		}
		s, notices, err := session.Open(a.sessionDir(), id)
		if err != nil {
			return err
		}
		defer a.warn(notices...)
		return a.switchTo(s, "resume")
	})
}

func (a *App) switchTo(s *session.Session, source string) error {
	if err := a.log.Change(audit.Change{Setting: "session", From: a.Session().Info().ID, To: s.Info().ID, By: audit.ByUser}); err != nil {
		return errors.Join(err, s.Close())
	}
	a.mu.Lock()
	a.notes = nil // they were for the other conversation
	a.mu.Unlock()
	a.begin(s, source)
	a.Replay()
	return nil
}

// Save names the session, which is stored as it goes in any case.
func (a *App) Save(name string) error { return a.Session().Save(name) }

// SavePlanning writes the conversation and its plan to planning.md, and returns the name it used.
func (a *App) SavePlanning() (name string, err error) {
	err = a.exclusively(func(now *conversation) error {
		name, err = now.SavePlanning()
		return err
	})
	return name, err
}

// Compact summarises the conversation, with the user's focus if there is one.
func (a *App) Compact(ctx context.Context, focus string) error {
	return a.exclusively(func(now *conversation) error { return now.Compact(ctx, focus) })
}

// ChangeView does what the model's Context tool does: pin, archive, remove or restore the block with
// an ID; branch; or return. A return with no Text has the model write the summary.
func (a *App) ChangeView(ctx context.Context, change call.Context) error {
	return a.exclusively(func(now *conversation) error { return now.ChangeView(ctx, change) })
}

// Replay emits a Reset, then the stored conversation.
func (a *App) Replay() {
	send := func(body event.Body) { a.emit(event.Event{Body: body}) }
	send(event.Reset{})
	for _, b := range a.Session().Blocks() {
		switch e := b.Entry; e.Kind {
		case session.KindPrompt:
			send(event.Prompt{Text: e.Text})
		case session.KindReturn:
			send(event.Notice{Text: "Back from a side task: " + e.Text})
		case session.KindReply:
			send(event.Reply{Message: *e.Message, Model: e.Model})
		}
		for _, x := range b.Exchanges() {
			o := x.Outcome
			c, _ := call.Decode(x.Call.ID, x.Call.Name, x.Call.Input) // an invalid call is shown as it came
			verdict := policy.Verdict{Decision: o.Decision, Reason: o.Reason}
			if o.Rule != "" {
				verdict.Rules = []policy.Match{{Rule: o.Rule, Decision: o.Decision, Reason: o.Reason}}
			}
			send(event.Call{Call: c, Verdict: verdict})
			send(event.CallDone{Call: c, Verdict: verdict, Result: o.Result, Denied: o.Denied, Diff: o.Diff})
		}
	}
	if todos := a.Session().Todos(); len(todos) > 0 {
		send(event.Todos{List: todos})
	}
}

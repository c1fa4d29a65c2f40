package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/hooks"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/layers"
)

// ErrUnanswered is the refusal of a question that nobody was there to answer.
var ErrUnanswered = errors.New("nobody is here to approve it")

// SetAsker says who answers questions; nil is nobody.
func (g *Gate) SetAsker(asker event.Asker) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.asker = asker
}

// Asker is who answers questions, or nil.
func (g *Gate) Asker() event.Asker {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.asker
}

type answer struct {
	event.Answer
	approver audit.Approver
}

// refusal is nil if the answer approves.
func (a answer) refusal() error {
	switch {
	case a.approver == audit.Nobody:
		return ErrUnanswered
	case slices.Contains([]event.Choice{event.Once, event.Session, event.Always, event.OnceThenAuto}, a.Choice):
		return nil
	case a.Message != "":
		return fmt.Errorf("the user refused, saying: %s", a.Message)
	}
	return errors.New("the user refused")
}

// ask puts a question to the user. The caller has awaited its turn.
func (g *Gate) ask(ctx context.Context, c *Caller, q event.Question) answer {
	asker := g.Asker()
	q.Title = g.Redact(q.Title)
	if asker == nil {
		// The run may be about to end, so these hooks are waited for.
		g.Fire(ctx, c, hooks.Input{Event: hooks.Notification, Message: "belay needs an approval that nobody can give: " + q.Title})
		return answer{approver: audit.Nobody}
	}
	if ctx.Err() != nil {
		return answer{approver: audit.ByUser}
	}
	if body := g.Redactor.Code(q.Body); body != q.Body {
		q.Body, q.Marks = body, nil
	}
	if q.Why = g.Redact(q.Why); g.Stack.UserLocked || slices.ContainsFunc(q.Remember, g.holdsSecret) {
		q.Remember = nil
	}
	g.Notify(c, "belay needs your approval: "+q.Title)
	a := answer{asker(ctx, q), audit.ByUser}
	switch {
	case ctx.Err() != nil:
		a.Choice = event.No
	case a.Choice == event.OnceThenAuto:
		if err := g.SetMode(policy.Auto); err != nil {
			c.Emit(event.Notice{Text: err.Error(), Warning: true})
		}
	case len(q.Remember) == 0 && (a.Choice == event.Session || a.Choice == event.Always):
		a.Choice = event.Once
	}
	return a
}

func (p *prepared) ask(ctx context.Context, q event.Question) answer {
	q.CallID, q.Agent = p.Call.ID, p.Agent
	return p.gate.ask(ctx, p.caller, q)
}

// Confirm asks the user a question of belay's own, and logs the answer. Nil is yes.
func (g *Gate) Confirm(ctx context.Context, c *Caller, q event.Question) error {
	defer g.awaitTurn(ctx)()
	refusal := g.ask(ctx, c, q).refusal()
	note := "approved"
	if refusal != nil {
		note = refusal.Error()
	}
	if err := g.Log.Event(audit.Event{Kind: "question", Name: q.Title, Note: note, ID: q.CallID}); err != nil {
		return err
	}
	return refusal
}

// Confirm asks the user a question about this call. Nil is yes.
func (u Use) Confirm(ctx context.Context, q event.Question) error {
	q.CallID, q.Agent = u.Call.ID, u.p.Agent
	asked := time.Now()
	err := u.p.gate.Confirm(ctx, u.p.caller, q)
	u.p.elapsed -= time.Since(asked)
	if errors.Is(err, ErrUnanswered) {
		u.p.denied, u.p.unanswered, u.p.verdict.Reason = true, true, q.Title
	}
	return err
}

// SessionOrigin is the origin of a rule that the user approved for this session alone.
var SessionOrigin = layers.Origin{Layer: layers.User, File: "this session"}

// remember keeps rules for as long as the answer asks, and returns those that it kept.
func (p *prepared) remember(a answer, rules []string) []string {
	if a.Choice != event.Session && a.Choice != event.Always {
		return nil
	}
	g, origin := p.gate, SessionOrigin
	if a.Choice == event.Always {
		if err := layers.Remember(g.Layers, rules); err != nil {
			p.caller.Emit(event.Notice{Text: "The rule holds for this session only: " + err.Error(), Warning: true})
		} else {
			origin.File = g.Layers.ApprovalsFile()
		}
	}
	if err := g.Policy.Allow(rules, origin); err != nil {
		p.caller.Emit(event.Notice{Text: "The rule was not added: " + err.Error(), Warning: true})
		return nil
	}
	return rules
}

// Notify runs the Notification hooks, without holding anything up.
func (g *Gate) Notify(c *Caller, message string) {
	if g.hooks.Has(hooks.Notification) {
		g.notifying.Go(func() { g.Fire(g.life, c, hooks.Input{Event: hooks.Notification, Message: message}) })
	}
}

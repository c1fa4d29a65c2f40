package gate

import (
	"context"

	"github.com/belay-agent/belay/policy"
)

// awaitTurn waits until no other question is open, or ctx ends. An answer can settle the questions
// behind it, so the caller judges its own again, and ends the turn only once its answer is in force.
func (g *Gate) awaitTurn(ctx context.Context) (end func()) {
	if g.Asker() != nil {
		select {
		case g.asking <- struct{}{}:
			return func() { <-g.asking }
		case <-ctx.Done():
		}
	}
	return func() {}
}

// current is the call's request in the mode, and with the taint, of this moment.
func (p *prepared) current() policy.Request {
	req := p.Request
	req.Mode, req.Tainted = p.gate.Mode(), p.caller.Tainted()
	return req
}

// rejudge takes a new verdict, since earlier answers may have changed the rules or the mode. What a
// hook asks about is still asked, since no rule answers for it.
func (p *prepared) rejudge(ctx context.Context) {
	g, req := p.gate, p.current()
	if ctx.Err() != nil || g.Asker() == nil {
		return
	}
	p.Request, p.verdict = req, g.Policy.Judge(ctx, req)
	p.record = g.record(req, p.verdict)
	switch {
	case !passes(p.verdict):
		p.stopped, p.denied = denial(p.verdict), true
	case p.hook.Ask:
		p.tightenByHook(policy.Ask)
	}
}

func passes(v policy.Verdict) bool { return v.Decision == policy.Allow || v.Decision == policy.Ask }

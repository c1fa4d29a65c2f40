package gate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox"
)

// Reach decides on a host that a lasting process, such as an MCP server, asks for.
func (g *Gate) Reach(ctx context.Context, c *Caller, who, host string, port int) sandbox.Passage {
	input, _ := json.Marshal(who)
	p := &prepared{gate: g, caller: c, Call: call.Call{Tool: "mcp", Input: input}, Dir: g.Workspace}
	return p.reach(ctx, host, port)
}

// reach decides on a host while the call waits. A background command may ask long after its call.
func (p *prepared) reach(ctx context.Context, host string, port int) sandbox.Passage {
	g, address := p.gate, net.JoinHostPort(host, strconv.Itoa(port))
	req := p.connecting()
	verdict, named := g.Policy.JudgeHost(ctx, req, host, port)
	if verdict.Decision == policy.Ask {
		defer g.awaitTurn(ctx)()
		if ctx.Err() == nil {
			req = p.connecting()
			verdict, named = g.Policy.JudgeHost(ctx, req, host, port)
		}
	}

	record := g.record(req, verdict)
	var refusal error
	switch verdict.Decision {
	case policy.Allow:
	case policy.Ask:
		answer := p.ask(ctx, event.Question{
			Title: "Connect to " + address + "?", Body: p.Call.Subject(), Why: verdict.Reason, Level: verdict.Level,
			Grant: sandbox.Grant{Hosts: []string{host}}, Remember: verdict.Suggest,
		})
		record.Approver, record.Remembered, refusal = answer.approver, p.remember(answer, verdict.Suggest), answer.refusal()
		if len(record.Remembered) > 0 {
			_, named = g.Policy.JudgeHost(ctx, req, host, port)
		}
		// A name may hide a private address from the user, but this very port of their machine doesn't.
		named = named || host == "localhost" || net.ParseIP(host).IsLoopback()
	default:
		refusal = fmt.Errorf("denied by %s: %s", ruleAt(verdict), verdict.Reason)
	}
	record.Runs = refusal == nil
	if refusal = errors.Join(refusal, g.Log.Host(address, record)); refusal == nil {
		return sandbox.Passage{Allow: true, Private: named}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosts = append(p.hosts, event.HostDenial{Host: g.Redact(address), Verdict: g.shownVerdict(verdict), Unanswered: errors.Is(refusal, ErrUnanswered)})
	return sandbox.Passage{Why: refusal.Error()}
}

// connecting is the request by which a connection is judged.
func (p *prepared) connecting() policy.Request {
	req := p.current()
	if req.Call.Tool == "WebFetch" { // a fetch taints what comes after it, not its own connections
		req.Tainted = p.Tainted
	}
	return req
}

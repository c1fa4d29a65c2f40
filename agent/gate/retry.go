package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/policies/packs"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

// The most retries of one call, and the most refusals that are named or offered at once.
const maxRetries, maxRefusals = 3, 6

// explain tells the model and the user what the sandbox refused.
func (p *prepared) explain(out Output) string {
	refusals := out.Process.Refusals
	if len(refusals) == 0 {
		return ""
	}
	lines := []string{"The sandbox refused:"}
	for _, r := range refusals[:min(len(refusals), maxRefusals)] {
		lines = append(lines, fmt.Sprintf("- %s %s: %s", r.Need, r.Target, r.Why))
	}
	if more := len(refusals) - maxRefusals; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	if offer := p.offer(out); len(offer.grants) > 0 {
		lines = append(lines, "Don't work round this. If it is needed, the user can grant it under sandbox in tools.json: "+strings.Join(offer.labels(), "; "))
	}
	return strings.Join(lines, "\n")
}

// offer is the grants that would lift some refusals, by Bash pattern; "" is every command.
type offer struct {
	grants map[string]layers.Grant
	// exposes says what the user would give up.
	exposes []string
	// once is set when no pattern names the command narrowly enough for the grant to last.
	once bool
}

// labels names each grant once, with all the patterns that get it.
func (o offer) labels() []string {
	whom := map[string][]string{}
	for _, pattern := range slices.Sorted(maps.Keys(o.grants)) {
		grant := o.grants[pattern].String()
		whom[grant] = append(whom[grant], cmp.Or(pattern, "every command"))
	}
	var labels []string
	for _, grant := range slices.Sorted(maps.Keys(whom)) {
		labels = append(labels, grant+" for "+strings.Join(whom[grant], ", "))
	}
	return labels
}

func (o *offer) add(pattern string, more layers.Grant) {
	have := o.grants[pattern]
	more = more.Minus(have)
	o.grants[pattern] = layers.Grant{
		Read: append(have.Read, more.Read...), Write: append(have.Write, more.Write...), Env: append(have.Env, more.Env...),
		Sockets: append(have.Sockets, more.Sockets...), Network: append(have.Network, more.Network...),
	}
}

func (p *prepared) offer(out Output) offer {
	o, refusals := offer{grants: map[string]layers.Grant{}}, out.Process.Refusals
	input, err := policy.ParseInput(p.verdict.Input)
	if _, ok := p.Call.Args.(*call.Bash); !ok || err != nil || p.gate.Stack.UserLocked {
		return o
	}
	readOnlyMode := p.Mode == policy.Plan || p.Mode == policy.Chat
	for _, r := range refusals[:min(len(refusals), maxRefusals)] {
		// The command chose the name, and in a grant a $ would make it another.
		if !r.Grantable || r.Need == sandbox.NeedHost || strings.Contains(r.Target, "$") || readOnlyMode && r.Need != sandbox.NeedRead {
			continue
		}
		if ready, ok := fitting(input.Commands, r); ok && !readOnlyMode {
			for _, pattern := range ready.Commands {
				o.add(pattern, ready.Grant)
			}
			if note := ready.Summary + ": " + ready.Exposes; !slices.Contains(o.exposes, note) {
				o.exposes = append(o.exposes, note)
			}
			continue
		}
		if !mattered(r, out.Text) || p.tooWide(r.Target) {
			continue
		}
		// Only what a rule would not close, outside the workspace, is fit to be granted to every command.
		open := p.gate.Box.Access(sandbox.Grant{Write: []string{r.Target}}).CanRead(r.Target, false) == nil
		o.once = o.once || !open || r.Need == sandbox.NeedSocket || strings.HasPrefix(r.Target, p.gate.Workspace)
		o.add("", exactly(r))
	}
	return o
}

// mattered reports whether a command's output hints at a refusal. Programs try much that they can do without.
func mattered(r sandbox.Refusal, output string) bool {
	output = strings.ToLower(output)
	name := strings.ToLower(r.Target[strings.LastIndexAny(r.Target, `/\:`)+1:])
	hints := []string{name, "denied", "not permitted", "read-only", "eacces", "eperm", "erofs", "refused"}
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(output, hint) })
}

// tooWide reports whether a folder holds the workspace, or a place that is secret or protected.
func (p *prepared) tooWide(folder string) bool {
	inside := strings.TrimSuffix(filepath.ToSlash(folder), "/") + "/"
	boundary := p.gate.Policy.Boundary()
	return strings.HasPrefix(filepath.ToSlash(p.gate.Workspace)+"/", inside) ||
		slices.ContainsFunc(slices.Concat(boundary.Hidden, boundary.Locked), func(closed sandbox.Pattern) bool {
			return strings.HasPrefix(closed.Glob, inside)
		})
}

func fitting(commands []policy.Command, r sandbox.Refusal) (packs.Ready, bool) {
	for _, command := range commands {
		if ready, ok := packs.Fitting(command.Words, r); ok {
			return ready, true
		}
	}
	return packs.Ready{}, false
}

func exactly(r sandbox.Refusal) layers.Grant {
	switch r.Need {
	case sandbox.NeedWrite:
		return layers.Grant{Write: []string{r.Target}}
	case sandbox.NeedSocket:
		return layers.Grant{Sockets: []string{r.Target}}
	case sandbox.NeedPort:
		return layers.Grant{Network: []string{net.JoinHostPort("localhost", r.Target[strings.LastIndexByte(r.Target, ':')+1:])}}
	default:
		return layers.Grant{Read: []string{r.Target}}
	}
}

// offerRetry asks whether to grant a failed command what the sandbox refused it. If the user
// agrees, the wider grant is logged and in place for another attempt.
func (p *prepared) offerRetry(ctx context.Context, a attempt) bool {
	g := p.gate
	if a.err == nil || ctx.Err() != nil || p.fatal != nil || g.Asker() == nil {
		return false
	}
	o := p.offer(a.Output)
	if len(o.grants) == 0 {
		return false
	}
	var more sandbox.Grant
	for _, grant := range o.grants {
		more = Widen(more, g.Policy.Expand(grant))
	}
	defer g.awaitTurn(ctx)()
	if record, granted := p.grantedMeanwhile(ctx, more); granted {
		return p.retry(record)
	}
	q := event.Question{
		Title: "The sandbox stopped this command. Grant what it needs and run it again?", Body: p.Call.Subject(), Syntax: event.Shell,
		Why: paragraphs(refused(a.Process.Refusals), paragraphs(o.exposes...)), Level: policy.Caution, Grant: more,
	}
	if !o.once {
		q.Remember = o.labels()
	}
	answer := p.ask(ctx, q)
	if err := answer.refusal(); err != nil {
		p.notes = append(p.notes, "Asked to grant that, "+err.Error()+".")
		return false
	}
	record := p.record
	record.Approver = answer.approver
	if answer.Choice == event.Session || answer.Choice == event.Always {
		if err := g.keepGrants(o.grants, answer.Choice); err != nil {
			p.warn("The grant holds for this call only: " + err.Error())
		} else {
			record.Remembered = q.Remember
		}
	}
	record.Verdict.Grant = Widen(p.verdict.Grant, more)
	return p.retry(record)
}

// grantedMeanwhile reports whether the call would now run unasked with the grant that it lacked,
// as when the user has given that for another agent's command.
func (p *prepared) grantedMeanwhile(ctx context.Context, more sandbox.Grant) (audit.Decision, bool) {
	req := p.current()
	v := p.gate.Policy.Judge(ctx, req)
	return p.gate.record(req, v), v.Decision == policy.Allow && !p.hook.Ask && covers(v.Grant, more) && !covers(p.verdict.Grant, more)
}

func covers(g, more sandbox.Grant) bool { return reflect.DeepEqual(Widen(g, more), g) }

// retry logs the decision to run the call again, and puts its grant in place.
func (p *prepared) retry(record audit.Decision) bool {
	record.Note = "run again, with what the sandbox had refused"
	if !p.logged(p.gate.Log.Decision(record)) {
		return false
	}
	p.verdict.Grant, p.verdict.ReadOnly = record.Verdict.Grant, false
	p.notes = append(p.notes, "The user granted what the sandbox had refused, and the command was run again.")
	return true
}

func refused(refusals []sandbox.Refusal) string {
	var lines []string
	for _, r := range refusals[:min(len(refusals), maxRefusals)] {
		lines = append(lines, r.Error())
	}
	return strings.Join(lines, "\n")
}

func (g *Gate) keepGrants(grants map[string]layers.Grant, choice event.Choice) error {
	for pattern, grant := range grants {
		if err := g.Policy.Grant(pattern, grant); err != nil {
			return err
		}
	}
	if choice == event.Always {
		return layers.RememberGrants(g.Layers, grants)
	}
	return nil
}

// Widen adds a lasting grant to g.
func Widen(g, more sandbox.Grant) sandbox.Grant {
	g.Read, g.Write, g.Open = union(g.Read, more.Read), union(g.Write, more.Write), union(g.Open, more.Open)
	g.Env, g.Sockets = union(g.Env, more.Env), union(g.Sockets, more.Sockets)
	g.Hosts, g.Ports = union(g.Hosts, more.Hosts), union(g.Ports, more.Ports)
	return g
}

func union[T comparable](have, more []T) []T {
	have = slices.Clone(have)
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(have, item)
		}
	}
	return have
}

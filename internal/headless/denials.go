package headless

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
)

// denial is an entry of permission_denials. Host is set when the call ran, but one of its connections didn't.
type denial struct {
	Tool   string         `json:"tool_name"`
	CallID string         `json:"tool_use_id"`
	Input  jsontext.Value `json:"tool_input"`
	Rule   string         `json:"rule"`
	Reason string         `json:"reason"`
	Host   string         `json:"host,omitempty"`
	Allow  []string       `json:"allow_with,omitempty"`

	subject    string
	unanswered bool
}

func (r *run) collect(done event.CallDone) {
	add := func(v policy.Verdict, host string, unanswered bool) {
		r.denials = append(r.denials, denial{
			Tool: done.Call.Tool, CallID: done.Call.ID, Input: done.Call.Input, Rule: v.Rule(), Reason: v.Reason,
			Host: host, Allow: v.Suggest, subject: done.Call.Subject(), unanswered: unanswered,
		})
	}
	if done.Denied {
		add(done.Verdict, "", done.Unanswered)
	}
	for _, host := range done.Hosts {
		add(host.Verdict, host.Host, host.Unanswered)
	}
}

func (r *run) failed() bool {
	return slices.ContainsFunc(r.denials, func(d denial) bool {
		return r.FailOn == FailOnDeny || r.FailOn == FailOnAsk && d.unanswered
	})
}

// sumUp lists the denials, each with the rule that would allow it.
func (r *run) sumUp() {
	if r.Verbose {
		spent := r.app.Status().Run
		r.say("total: %d turns, %d calls, %s", spent.Turns, spent.Calls, usageText(spent.Usage))
	}
	if len(r.denials) > 0 {
		r.say("belay: %d denied:", len(r.denials))
	}
	for _, d := range r.denials {
		what := d.Tool + " " + session.Headline(d.subject, 200)
		if d.Host != "" {
			what = d.Host + ", for " + what
		}
		r.say("  %s\n    %s: %s", plain.Line(what), plain.Line(d.Rule), plain.Line(d.Reason))
		if len(d.Allow) == 0 {
			continue
		}
		var flags []string
		for _, rule := range d.Allow {
			flags = append(flags, "--allow '"+strings.ReplaceAll(rule, "'", `'\''`)+"'")
		}
		r.say("    to allow it: %s", plain.Line(strings.Join(flags, " ")))
	}
}

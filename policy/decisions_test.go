package policy_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
)

type decisionCase struct {
	ID, Tool, Why    string
	Mode             policy.Mode
	Allow, Ask, Deny []string
	Input            json.RawMessage
	Expect           []policy.Decision
}

func (f fixture) decisionCases() []decisionCase {
	var cases []decisionCase
	for line := range strings.Lines(testenv.Read(f, "testdata", "decisions.jsonl")) {
		var c decisionCase
		must(f, json.Unmarshal([]byte(line), &c))
		cases = append(cases, c)
	}
	return cases
}

func (c decisionCase) rules() []string {
	var rules []string
	for decision, list := range map[string][]string{"allow ": c.Allow, "ask ": c.Ask, "deny ": c.Deny} {
		for _, rule := range list {
			rules = append(rules, decision+rule)
		}
	}
	return rules
}

func (c decisionCase) request(f fixture) policy.Request {
	decoded, err := call.Decode(c.ID, c.Tool, c.Input)
	must(f, err)
	return policy.Request{Call: decoded, Mode: c.Mode, Dir: f.work}
}

// Each verdict is right, is the same on replay, and turns into an allow under the rules that it suggests.
func TestDecisions(t *testing.T) {
	f := newFixture(t)
	for _, c := range f.decisionCases() {
		engine, request := f.engine(c.rules()...), c.request(f)
		verdict := engine.Judge(t.Context(), request)
		if !slices.Contains(c.Expect, verdict.Decision) || verdict.Rule() == policy.ErrorRule {
			t.Errorf("%s %s: %s, want %s. %s\n%s", c.ID, c.Input, verdict.Decision, c.Expect, c.Why, verdict.Reason)
		}
		if again := engine.Replay(t.Context(), verdict.Input); again.Reason != verdict.Reason {
			t.Errorf("%s: judged %q, replayed %q", c.ID, verdict.Reason, again.Reason)
		}
		checkSuggestion(t, engine, request, verdict)
	}
}

func checkSuggestion(t *testing.T, engine *policy.Engine, request policy.Request, verdict policy.Verdict) {
	t.Helper()
	if len(verdict.Suggest) == 0 {
		return
	}
	must(t, engine.Allow(verdict.Suggest, layers.Origin{Layer: layers.User, File: "approvals"}))
	if after := engine.Judge(t.Context(), request); after.Decision != policy.Allow {
		t.Errorf("%s is not allowed by the suggested %q: %s", request.Call.Subject(), verdict.Suggest, after.Reason)
	}
	for _, rule := range verdict.Suggest {
		engine.Revoke(rule)
	}
}

package hooks

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/policy/layers"
)

// answer is what one hook said.
type answer struct {
	block, ask, failed bool
	reason, context    string
	input              jsontext.Value
	notices            []string
}

// printed is the JSON that a hook may print.
type printed struct {
	Decision      string `json:"decision"`
	Reason        string `json:"reason"`
	Continue      *bool  `json:"continue"`
	StopReason    string `json:"stopReason"`
	SystemMessage string `json:"systemMessage"`
	Specific      struct {
		Decision string          `json:"permissionDecision"`
		Reason   string          `json:"permissionDecisionReason"`
		Input    *jsontext.Value `json:"updatedInput"`
		Context  string          `json:"additionalContext"`
	} `json:"hookSpecificOutput"`
}

// parse reads the output of a hook that exited 0. What looks like JSON must be JSON: a garbled
// denial must not pass for chatter.
func parse(event Event, stdout, stderr string) (answer, error) {
	stdout = strings.TrimPrefix(stdout, "\uFEFF") // as PowerShell writes
	chatter, document := stdout, ""
	if at := strings.Index("\n"+stdout, "\n{"); at >= 0 {
		chatter, document = strings.TrimSpace(stdout[:at]), stdout[at:]
	}
	a := answer{notices: []string{chatter, stderr}}
	if document == "" {
		return a, nil
	}
	var p printed
	// A denial counts in any case of its name, and with a reason in any code page. No name may come twice.
	if err := json.Unmarshal([]byte(document), &p, jsonio.AnyCase, jsontext.AllowInvalidUTF8(true)); err != nil {
		return a, fmt.Errorf("its output starts like JSON but is not a hook's answer: %w", err)
	}
	a.reason, a.context = cmp.Or(p.Specific.Reason, p.Reason, p.StopReason, "it gave no reason"), p.Specific.Context
	a.notices = append(a.notices, p.SystemMessage)
	for _, decision := range []string{p.Decision, p.Specific.Decision} {
		switch decision {
		case "block", "deny":
			a.block = true
		case "ask":
			a.ask = true
		case "", "allow", "approve":
		default:
			return a, fmt.Errorf("%q is no decision; use block, deny, ask or allow", decision)
		}
	}
	// To a Stop hook, blocking means going on, which is the opposite of what this asks.
	if p.Continue != nil && !*p.Continue {
		a.block = event != Stop
	}
	if event == PreToolUse && p.Specific.Input != nil {
		if a.input = *p.Specific.Input; !a.input.IsValid() {
			return a, errors.New("its updatedInput holds text that is not valid Unicode")
		}
	}
	return a, nil
}

// failure is the answer of a hook that crashed or timed out. Before a tool call, that blocks.
func failure(event Event, hook layers.Hook, err error) answer {
	text := fmt.Sprintf("the hook at %s:%d failed: %v", hook.File, hook.Line, err)
	if event == PreToolUse {
		return answer{block: true, reason: text}
	}
	return answer{failed: true, reason: text, notices: []string{text}}
}

func (a answer) summary() string {
	switch {
	case a.block:
		return "block: " + a.reason
	case a.ask:
		return "ask: " + a.reason
	case a.input != nil:
		return "rewrote the input"
	case a.failed:
		return a.reason
	}
	return "passed"
}

func (o *Outcome) add(hook layers.Hook, a answer) {
	if a.block || a.ask && !o.Ask {
		o.Block, o.Ask, o.Reason, o.Hook = a.block, !a.block, a.reason, hook
	}
	note := func(list *[]string, text string) {
		if text != "" && !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	note(&o.Context, a.context)
	for _, notice := range a.notices {
		note(&o.Notices, notice)
	}
}

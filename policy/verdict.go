// Package policy judges tool calls. Go prepares the input; the Rego under policies/ does all
// matching and precedence, and returns a verdict with the grant that the sandbox enforces.
package policy

import (
	"encoding/json"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

// Mode decides the calls that no rule does.
type Mode string

// The six modes.
const (
	Default     Mode = "default"
	AcceptEdits Mode = "acceptEdits"
	Auto        Mode = "auto"
	Plan        Mode = "plan"
	Chat        Mode = "chat"
	Bypass      Mode = "bypassPermissions"
)

// Request is a call and the circumstances that it is made in.
type Request struct {
	Call call.Call
	Mode Mode
	// Dir is the working folder, against which relative paths resolve.
	Dir string
	// Agent is the type of the sub-agent that calls, or empty.
	Agent string
	// Tainted is set once the conversation has taken in web or MCP content.
	Tainted bool
}

// Decision is the outcome of a verdict. Anything but Allow and Ask denies, the zero value too.
type Decision string

// The decisions.
const (
	Deny  Decision = "deny"
	Ask   Decision = "ask"
	Allow Decision = "allow"
)

// Level is how much care a call deserves.
type Level string

// The levels.
const (
	Safe      Level = "safe"
	Caution   Level = "caution"
	Dangerous Level = "dangerous"
	Blocked   Level = "blocked"
)

// Verdict is the policy's answer. The zero Verdict denies and grants nothing.
type Verdict struct {
	Decision Decision `json:"decision"`
	Level    Level    `json:"level"`
	Reason   string   `json:"reason"`
	// Rules lists every rule that matched, the deciding one first.
	Rules []Match `json:"rules"`
	// Grant is what the call gets if it is allowed or approved.
	Grant sandbox.Grant `json:"grant"`
	// ReadOnly is set when the call can change nothing, so it may run beside others.
	ReadOnly bool `json:"readOnly"`
	// Parts are the spans of a shell line that caused an ask or a denial.
	Parts []Span `json:"parts,omitempty"`
	// Suggest is the narrowest set of allow rules that would remove the prompt; empty if none would.
	Suggest []string `json:"suggest,omitempty"`
	// Findings is all that the policy noticed, the strictest first.
	Findings []Finding `json:"-"`
	// PrivateOK is set when a rule names the very host of the call, so that its address may be private.
	PrivateOK bool `json:"-"`
	// Input is the document that Rego judged, kept for the audit log.
	Input json.RawMessage `json:"-"`
}

// Match is a rule that applied: a user's, a custom Rego one, a built-in one or the mode's.
type Match struct {
	Rule     string   `json:"rule"`
	Decision Decision `json:"decision"`
	Reason   string   `json:"reason,omitempty"`
	layers.Origin
}

// Finding is one thing that a call does, or one rule that it matches, and what follows from that.
type Finding struct {
	// Command is an index into the input's commands, or -1 for the call as a whole.
	Command int
	// Text says what was found, as a sentence.
	Text string
	Match
}

// Span is a range of bytes in a shell line.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Rule names the rule that decided.
func (v Verdict) Rule() string {
	if len(v.Rules) == 0 {
		return ""
	}
	return v.Rules[0].Rule
}

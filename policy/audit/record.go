// Package audit writes and reads the permission log: one JSON line for each decision, chained by
// hashes and sealed with an Ed25519 signature when the run ends.
//
// A seal proves that the log is as belay wrote it, up to that seal. Nothing in a file can show that
// whole runs were removed from its end.
package audit

import (
	"encoding/json/jsontext"
	"time"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox"
)

// formatVersion is the "v" of each record that this release writes.
const formatVersion = 1

// Type is the kind of a record.
type Type string

// The kinds of record.
const (
	TypeStart    Type = "start"
	TypeDecision Type = "decision"
	TypeHost     Type = "host"
	TypeOutcome  Type = "outcome"
	TypeEvent    Type = "event"
	TypeChange   Type = "change"
	TypeSeal     Type = "seal"
)

// Approver is who had the last word on a call.
type Approver string

// The approvers. Nobody is for a call that needed approval in a run with nobody to ask.
const (
	ByPolicy Approver = "policy"
	ByUser   Approver = "user"
	ByHook   Approver = "hook"
	Nobody   Approver = "nobody"
)

// Decision is a judged call, recorded before it runs.
type Decision struct {
	Call call.Call
	// Verdict is the policy's own, whatever a hook or the user then said, so that it can be replayed.
	// Its Grant is what the call runs with.
	Verdict policy.Verdict
	Mode    policy.Mode
	// Agent is the sub-agent that called, if any.
	Agent string
	// Policy is the hash of the policy in force, and Sandbox the name of the sandbox's level.
	Policy, Sandbox string
	// Approver defaults to ByPolicy. Runs is the last word: whether the call goes ahead.
	Approver Approver
	Runs     bool
	// Remembered lists the rules that the approval saved. Note is what the hook or the user said.
	Remembered []string
	Note       string
}

// Outcome is how a call ended.
type Outcome struct {
	ID string
	// Exit is a command's exit status.
	Exit     int
	Failed   bool
	Duration time.Duration
	Hosts    []string
	Refusals []sandbox.Refusal
	// Changed lists the files that the call changed.
	Changed []string
}

// Event is something that ran beside the calls, such as a hook or an MCP server.
type Event struct {
	// Kind is "hook", "mcp" or the like; Name says which one, and Note what came of it.
	Kind, Name, Note string
	// ID is the call that it belongs to, if any.
	ID string
}

// Change is a change of what is in force.
type Change struct {
	// Setting is "mode", "trust", "policy" or the like.
	Setting, From, To string
	By                Approver
	// Policy is the hash of the policy from now on, and Commit the commit that it was taken from.
	Policy, Commit string
}

// Record is a line of the log. Which fields are set depends on Type; docs/audit.md lists them.
type Record struct {
	Version int       `json:"v,omitempty"`
	Run     string    `json:"run,omitempty"`
	Type    Type      `json:"type,omitempty"`
	Time    time.Time `json:"time,omitzero"`

	Session   string `json:"session,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Release   string `json:"belay,omitempty"`

	ID         string          `json:"id,omitempty"`
	Agent      string          `json:"agent,omitempty"`
	Tool       string          `json:"tool,omitempty"`
	Args       jsontext.Value  `json:"args,omitempty"`
	Host       string          `json:"host,omitempty"`
	Mode       policy.Mode     `json:"mode,omitempty"`
	Decision   policy.Decision `json:"decision,omitempty"`
	Level      policy.Level    `json:"level,omitempty"`
	Reason     string          `json:"reason,omitempty"`
	Rules      []policy.Match  `json:"rules,omitempty"`
	Suggest    []string        `json:"suggest,omitempty"`
	Approver   Approver        `json:"approver,omitempty"`
	Runs       *bool           `json:"runs,omitempty"`
	Remembered []string        `json:"remembered,omitempty"`
	Grant      *sandbox.Grant  `json:"grant,omitempty"`
	Sandbox    string          `json:"sandbox,omitempty"`
	Policy     string          `json:"policy,omitempty"`
	Input      jsontext.Value  `json:"input,omitempty"`

	Exit     *int              `json:"exit,omitempty"`
	Failed   bool              `json:"failed,omitempty"`
	Millis   int64             `json:"ms,omitempty"`
	Hosts    []string          `json:"hosts,omitempty"`
	Refusals []sandbox.Refusal `json:"refusals,omitempty"`
	Changed  []string          `json:"changed,omitempty"`
	// MoreChanged counts the changed files that are not listed.
	MoreChanged int `json:"moreChanged,omitempty"`

	Kind   string `json:"kind,omitempty"`
	Name   string `json:"name,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Commit string `json:"commit,omitempty"`
	Note   string `json:"note,omitempty"`

	Key       string `json:"key,omitempty"`
	Digest    string `json:"digest,omitempty"`
	Signature string `json:"signature,omitempty"`

	Seq int64 `json:"seq,omitempty"`
}

// Judged reports whether r holds a verdict.
func (r *Record) Judged() bool { return r.Type == TypeDecision || r.Type == TypeHost }

// Ran reports whether the judged call or connection went ahead.
func (r *Record) Ran() bool { return r.Runs != nil && *r.Runs }

// Subject is the command, path or host that was judged.
func (r *Record) Subject() string {
	if r.Type == TypeHost {
		return r.Host
	}
	c, _ := call.Decode(r.ID, r.Tool, r.Args) // Arguments that are not valid are shown as they are.
	return c.Subject()
}

// Result says in a word or two what became of a judged call.
func (r *Record) Result() string {
	switch {
	case r.Ran() && r.Decision == policy.Allow:
		return "allowed"
	case r.Ran():
		return "approved"
	case r.Approver == ByUser:
		return "refused"
	case r.Approver == Nobody:
		return "unapproved"
	default:
		return "denied"
	}
}

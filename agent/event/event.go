// Package event is what the agent tells its front end, and what it asks of it. Text in events is
// redacted but otherwise raw: a front end makes it harmless for its own destination.
package event

import (
	"time"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

// Sink receives events one at a time. It must return quickly.
type Sink func(Event)

// Event is one thing that happened.
type Event struct {
	// Parent is the id of the Task call whose sub-agent this is from; empty for the main agent.
	Parent string
	Body   Body
}

// Body is one of the types below.
type Body interface{ body() }

type (
	// Prompt is the user's message entering the conversation.
	Prompt struct{ Text string }
	// Activity says what the agent is waiting for, such as "thinking" or "compacting".
	Activity struct{ Text string }
	// Text is more of the reply.
	Text struct{ Delta string }
	// Thinking is more of the reasoning.
	Thinking struct{ Delta string }
	// Retry voids the Text and Thinking since the last Reply.
	Retry struct{ Why string }
	// Reply is a finished message from the model.
	Reply struct {
		Message providers.Message
		Model   string
		Usage   providers.Usage
		// Cut is set when the reply reached its length limit, so that the next may go on from it.
		Cut     bool
		Elapsed time.Duration
	}
	// Request is a request to a model that gave no Reply: it failed, or was for a summary, a page or a search.
	Request struct {
		Model   string
		Usage   providers.Usage
		Failed  bool
		Elapsed time.Duration
	}
	// Call is a tool call that has been judged. A CallDone always follows.
	Call struct {
		Call    call.Call
		Verdict policy.Verdict
	}
	// Output is more of a running command's output.
	Output struct{ CallID, Delta string }
	// CallDone is the result that the model gets.
	CallDone struct {
		Call    call.Call
		Verdict policy.Verdict
		Result  providers.ToolResult
		// Denied is set when the call never ran; Unanswered, when that is because nobody could be asked.
		Denied, Unanswered bool
		// Hosts lists the connections that the policy or the user refused while the call ran.
		Hosts []HostDenial
		// Diff is the unified diff of a file tool's change.
		Diff    string
		Elapsed time.Duration
	}
	// Todos is the new task list.
	Todos struct{ List []call.Todo }
	// Mode is a change of the permission mode.
	Mode struct{ Mode policy.Mode }
	// Notice is a message for the user.
	Notice struct {
		Text    string
		Warning bool
	}
	// Reset empties the transcript, before another conversation is replayed into it.
	Reset struct{}
	// Done ends the work on a prompt.
	Done struct{ Err error }
)

// NotOffered is the rule behind the denial of a tool that the caller doesn't have.
const NotOffered = "builtin:not-offered"

// HostDenial is a connection that was refused.
type HostDenial struct {
	Host       string
	Verdict    policy.Verdict
	Unanswered bool
}

func (Prompt) body()   {}
func (Activity) body() {}
func (Text) body()     {}
func (Thinking) body() {}
func (Retry) body()    {}
func (Reply) body()    {}
func (Request) body()  {}
func (Call) body()     {}
func (Output) body()   {}
func (CallDone) body() {}
func (Todos) body()    {}
func (Mode) body()     {}
func (Notice) body()   {}
func (Reset) body()    {}
func (Done) body()     {}

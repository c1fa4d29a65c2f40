// Package session stores a conversation as an append-only tree of JSON lines, and derives from it
// the view that the model is sent. Nothing that was written is ever changed or erased.
package session

import (
	"time"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

// version is the stored format's. It stands in the first entry.
const version = 1

// Entry is one line of a session. Its ID is its line number.
type Entry struct {
	Kind   Kind      `json:"kind"`
	ID     int       `json:"id"`
	Parent int       `json:"parent"`
	Time   time.Time `json:"time"`

	Version int                `json:"version,omitempty"`
	Info    *Info              `json:"info,omitempty"`
	Message *providers.Message `json:"message,omitempty"`
	Model   string             `json:"model,omitempty"`
	Usage   *providers.Usage   `json:"usage,omitempty"`
	Outcome *Outcome           `json:"outcome,omitempty"`
	Todos   []call.Todo        `json:"todos,omitempty"`
	Text    string             `json:"text,omitempty"`
	Facts   string             `json:"facts,omitempty"`
	// Target is the block that a change of view refers to.
	Target int `json:"target,omitempty"`
	Limit  int `json:"limit,omitempty"`
}

// Kind says what an Entry records, and so which of its fields are set.
type Kind string

// The kinds of entry.
const (
	KindStart  Kind = "start"  // Version
	KindInfo   Kind = "info"   // Info
	KindPrompt Kind = "prompt" // Message; Text is what the user typed
	KindNote   Kind = "note"   // Message, from belay to the model
	KindReply  Kind = "reply"  // Message, Model, Usage
	KindResult Kind = "result" // Outcome
	KindUsage  Kind = "usage"  // Usage of a side request or a sub-agent
	KindTodos  Kind = "todos"  // Todos
	KindTaint  Kind = "taint"  // web or MCP content came in
	KindPrefix Kind = "prefix" // Text is the hash of a new system prompt and tool list

	KindFold    Kind = "fold"    // output up to Target is cut to Limit bytes, unless pinned
	KindClip    Kind = "clip"    // the same, pinned or not
	KindCompact Kind = "compact" // blocks before Target give way to the summary in Text and to Facts
	KindPin     Kind = "pin"     // Target is never folded or summarised
	KindArchive Kind = "archive" // Target gives way to one line
	KindRemove  Kind = "remove"  // Target leaves the view
	KindRestore Kind = "restore" // Target is an ordinary, whole block again
	KindBranch  Kind = "branch"  // a side task, named by Text, begins
	KindReturn  Kind = "return"  // Message sums up a side task; Parent is from before it
	KindRewind  Kind = "rewind"  // Parent is where the conversation goes on from

	kindDamaged Kind = "damaged" // stands in for a line that can't be read; never written
)

// Outcome is a tool call's result, with what the gate knew about it.
type Outcome struct {
	Result   providers.ToolResult `json:"result"`
	Decision policy.Decision      `json:"decision,omitempty"`
	Rule     string               `json:"rule,omitempty"`
	Reason   string               `json:"reason,omitempty"`
	Denied   bool                 `json:"denied,omitempty"`
	Diff     string               `json:"diff,omitempty"`
	Changed  []string             `json:"changed,omitempty"`
}

// Info describes a session in a list.
type Info struct {
	Name     string          `json:"name,omitempty"`
	Title    string          `json:"title"`
	Model    string          `json:"model"`
	Messages int             `json:"messages"`
	Usage    providers.Usage `json:"usage"`

	ID      string    `json:"-"`
	Updated time.Time `json:"-"`
}

// whole reports whether e has the fields that its kind needs, and fits at line id.
func (e *Entry) whole(id int) bool {
	if e.ID != id || e.Parent < 0 || e.Parent >= id {
		return false
	}
	switch e.Kind {
	case KindPrompt, KindNote, KindReply, KindReturn:
		return e.Message != nil && wholeBlocks(e.Message.Blocks)
	case KindResult:
		return e.Outcome != nil
	case KindInfo:
		return e.Info != nil
	default:
		return e.Limit >= 0
	}
}

func wholeBlocks(blocks []providers.Block) bool {
	for _, b := range blocks {
		if b.Kind == providers.KindCall && b.Call == nil || b.Kind == providers.KindImage && b.Image == nil || b.Kind == providers.KindResult {
			return false
		}
	}
	return true
}

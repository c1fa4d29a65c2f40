package gate

import (
	"slices"
	"sync"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/instructions"
	"github.com/belay-agent/belay/agent/tools"
)

// Conversation is what the gate needs of the conversation that a call comes from.
type Conversation interface {
	// Stored returns the session's id and file.
	Stored() (id, path string)
	Tainted() bool
	// Taint records that web or MCP content is about to come in. If it fails, none does.
	Taint() error
}

// Identity says who calls.
type Identity struct {
	Conversation
	// Dir is where the agent's commands begin.
	Dir  string
	Emit func(event.Body)
	// Agent is the type of a sub-agent, which can use no tool that its Parent can't.
	Agent  string
	Parent *Caller
}

// Caller is one agent's standing with the gate.
type Caller struct {
	Identity
	// Tools are the agent's own.
	Tools []Tool
	state *tools.State

	mu       sync.Mutex
	narrowed []instructions.Narrowing
}

// Caller registers an agent.
func (g *Gate) Caller(id Identity) *Caller {
	return &Caller{Identity: id, state: tools.NewState(g.Workspace, id.Dir)}
}

// Dir is the agent's working folder.
func (c *Caller) Dir() string { return c.state.Dir() }

// Stale lists the files that have changed since the agent read them.
func (c *Caller) Stale() []string { return c.state.Stale() }

// Narrow takes tools away until Widen.
func (c *Caller) Narrow(n instructions.Narrowing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.narrowed = append(c.narrowed, n)
}

// Widen gives back what Narrow took.
func (c *Caller) Widen() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.narrowed = nil
}

func (c *Caller) may(tool string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := slices.ContainsFunc(c.narrowed, func(n instructions.Narrowing) bool { return !n.Leaves(tool) })
	return !taken && (c.Parent == nil || c.Parent.may(tool))
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/providers"
)

// LimitError ends a run that has reached one of its limits.
type LimitError struct {
	Limit Limit
	Text  string
}

func (e *LimitError) Error() string { return e.Text }

// Limit names a limit.
type Limit string

// The limits.
const (
	MaxTurns     Limit = "max_turns"
	MaxToolCalls Limit = "max_tool_calls"
	MaxCost      Limit = "max_budget_usd"
	Timeout      Limit = "timeout"
)

// ErrUnpriced ends a run with a cost limit that can't be kept.
var ErrUnpriced = errors.New("--max-cost can't be kept, because a model's price is unknown; give it a price under models in settings.json")

// Budget holds an agent and all its sub-agents to one set of limits. A limit of zero is none.
// Turns and calls count for each prompt; cost counts for the whole run.
type Budget struct {
	MaxTurns, MaxCalls int
	MaxCost            float64

	mu     sync.Mutex
	prompt Spent
	run    Spent
}

// Spent is what has been used.
type Spent struct {
	Turns, Calls int
	Usage        providers.Usage
}

// Spent returns what the last prompt, and the whole run, have used.
func (b *Budget) Spent() (prompt, run Spent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.prompt, b.run
}

func (b *Budget) newPrompt() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.prompt = Spent{}
}

func (b *Budget) takeTurn(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case b.MaxTurns > 0 && b.prompt.Turns >= b.MaxTurns:
		return &LimitError{MaxTurns, fmt.Sprintf("stopped after %d turns; raise --max-turns, or go on with --continue", b.MaxTurns)}
	case b.MaxCost > 0 && b.run.Usage.Cost >= b.MaxCost:
		return &LimitError{MaxCost, fmt.Sprintf("stopped at $%.4f, past the limit of $%g; raise --max-cost", b.run.Usage.Cost, b.MaxCost)}
	case b.MaxCost > 0 && b.run.Usage.Unpriced():
		return ErrUnpriced
	}
	b.prompt.Turns++
	b.run.Turns++
	return nil
}

func (b *Budget) takeCalls(n int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.MaxCost > 0 && b.run.Usage.Unpriced() {
		return ErrUnpriced
	}
	if b.MaxCalls > 0 && b.prompt.Calls+n > b.MaxCalls {
		return &LimitError{MaxToolCalls, fmt.Sprintf("stopped at the limit of %d tool calls; raise maxToolCalls in settings.json", b.MaxCalls)}
	}
	b.prompt.Calls += n
	b.run.Calls += n
	return nil
}

func (b *Budget) spend(u providers.Usage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.prompt.Usage, b.run.Usage = b.prompt.Usage.Plus(u), b.run.Usage.Plus(u)
}

// A call that fails this often, with nothing changed between, earns a warning, then ends the turn.
const warnRepeats, stopRepeats = 3, 5

// repeats counts the failures of each call since anything last changed. Those of one turn count
// once, since the model can't heed a warning before the next.
type repeats struct {
	failures map[string]int
	thisTurn map[string]bool
}

func (r *repeats) newTurn() { r.thisTurn = map[string]bool{} }

func (r *repeats) watch(done *event.CallDone) error {
	if !done.Result.IsError {
		if !done.Verdict.ReadOnly {
			r.failures = nil
		}
		return nil
	}
	key := done.Call.Tool + string(done.Call.Input)
	if r.thisTurn[key] {
		return nil
	}
	if r.failures == nil {
		r.failures = map[string]int{}
	}
	r.thisTurn[key] = true
	r.failures[key]++
	n := r.failures[key]
	if n >= warnRepeats {
		done.Result.Text += fmt.Sprintf("\n\nYou have repeated this same failing call %d times. Do something else, or tell the user what is in the way; at %d you are stopped.", n, stopRepeats)
	}
	if n >= stopRepeats {
		return fmt.Errorf("stopped: the model repeated the same failing %s call %d times; tell it what to try instead", done.Call.Tool, n)
	}
	return nil
}

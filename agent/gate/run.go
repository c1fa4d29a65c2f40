package gate

import (
	"context"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

// Done is a finished call.
type Done struct {
	event.CallDone
	// Changed lists the files that the call, or its sub-agent, changed.
	Changed []string
	// Fatal is set when no further call could run either.
	Fatal error
}

// maxParallel bounds the calls of one turn that run at once.
const maxParallel = 8

// Run passes each call through the gate and hands every one's result to done, in order, even once
// ctx has ended. Calls that change nothing run side by side.
func (g *Gate) Run(ctx context.Context, c *Caller, calls []providers.ToolCall, done func(Done)) {
	g.LearnSecrets()
	available := g.tools(ctx, c)
	var running []chan Done
	settle := func(leave int) {
		for ; len(running) > leave; running = running[1:] {
			done(<-running[0])
		}
	}
	for i, tc := range calls {
		// A sub-agent may change files, so only other sub-agents run beside it.
		if i > 0 && (calls[i-1].Name == "Task") != (tc.Name == "Task") {
			settle(0)
		}
		p := g.prepare(ctx, c, tc, available)
		alone := len(calls) == 1 || !p.parallel()
		if alone {
			settle(0) // before the user is asked: a diff depends on what has been read
		}
		if p.admit(ctx); alone {
			done(g.finish(ctx, p))
			continue
		}
		settle(maxParallel - 1)
		result := make(chan Done, 1)
		running = append(running, result)
		go func() { result <- g.finish(ctx, p) }()
	}
	settle(0)
}

func (p *prepared) parallel() bool {
	// The next call must be judged in the folder that this one leaves.
	if bash, ok := p.Call.Args.(*call.Bash); ok {
		line := strings.ToLower(bash.Command) // cmd.exe takes any case, and chdir
		if strings.Contains(line, "cd") || strings.Contains(line, "pushd") || strings.Contains(line, "chdir") {
			return false
		}
	}
	return p.stopped != "" || p.tool.Delegates || p.verdict.ReadOnly && !p.tool.Serial
}

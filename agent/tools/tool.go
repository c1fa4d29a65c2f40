// Package tools holds the built-in tools, one file a tool. Only the gate calls them: a tool never
// asks for permission, and touches nothing beyond the grant that it is handed.
package tools

import (
	"context"
	"io"
	"time"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox"
)

// Tool is something that the model can call.
type Tool interface {
	Spec() providers.Tool
	// Run performs a call that the gate let through. An error goes to the model, after any Text, as
	// a failed result, so it should say how to succeed next time.
	Run(ctx context.Context, env Env, c call.Call) (Result, error)
}

// Previewer is a Tool that can show its change before it is approved.
type Previewer interface {
	// Preview returns the unified diff that Run would apply, or the error that Run would return.
	Preview(env Env, c call.Call) (string, error)
}

// Env is what one call is given.
type Env struct {
	// Dir is the working folder that the call was judged in.
	Dir   string
	Grant sandbox.Grant
	// State belongs to the calling agent.
	State *State
	// Reach judges each host beyond the Grant, for the proxy and for redirects.
	Reach sandbox.Reach
	// Output takes a command's output as it comes.
	Output io.Writer
	// Timeout is the default that tools.json sets for this tool, or zero.
	Timeout time.Duration
}

// Result is what a call produced.
type Result struct {
	Text   string
	Images []providers.Image
	// Diff is the change that a file tool made.
	Diff string
	// Changed lists the files that a sub-agent changed.
	Changed []string
	// Process tells how a command ended.
	Process sandbox.Result
}

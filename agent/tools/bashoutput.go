package tools

import (
	"cmp"
	"context"
	"time"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

const (
	// outputWait is how long BashOutput waits for news, which saves the model many empty turns.
	outputWait = 5 * time.Second
	outputPoll = 50 * time.Millisecond
)

type bashOutput struct{ *Set }

func (bashOutput) Spec() providers.Tool {
	return spec("BashOutput", "Get a background command's new output, waiting up to 5 s for some, or stop it.",
		required("id", aString, ""), optional("stop", aBoolean, ""))
}

func (t bashOutput) Run(ctx context.Context, env Env, c call.Call) (Result, error) {
	args := c.Args.(*call.BashOutput)
	j, err := t.jobs.find(args.ID)
	if err != nil {
		return Result{}, err
	}
	if args.Stop && !j.ended() {
		j.stop(ctx)
		result, _ := j.report() // its exit code is no failure now
		return Result{Text: withNote(result.Text, j.id+" was stopped"), Process: result.Process}, nil
	}
	wait, cancel := context.WithTimeout(ctx, cmp.Or(env.Timeout, outputWait))
	defer cancel()
	for !j.ended() && !j.out.pending() && wait.Err() == nil {
		select {
		case <-wait.Done():
		case <-j.done:
		case <-time.After(outputPoll):
		}
	}
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	return j.report()
}

package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox"
)

const (
	defaultTimeout = 2 * time.Minute
	// maxTimeout bounds what the model may ask for, unless the configured default is longer.
	maxTimeout = time.Hour
)

type bash struct{ *Set }

func (bash) Spec() providers.Tool {
	return spec("Bash", "Run a bash command, with no terminal or stdin. The working folder persists; variables don't. "+
		"All that it starts ends with it, so start a server with run_in_background, not &. "+
		"Long output is cut in the middle and saved to a file. Prefer the other tools for reading, searching and editing.",
		required("command", aString, ""),
		optional("timeout", aNumber, "Milliseconds, default 120000"),
		optional("run_in_background", aBoolean, "Returns an id for BashOutput"),
		optional("unsandboxed", aBoolean, "Last resort: ask the user to run it outside the sandbox"))
}

func (t bash) Run(ctx context.Context, env Env, c call.Call) (Result, error) {
	args := c.Args.(*call.Bash)
	out := &output{set: t.Set, live: newThrottle(env.Output)}
	defer out.mute()
	command := sandbox.Command{Script: args.Command, Dir: env.Dir, Grant: env.Grant, Stdout: out, Stderr: out, Reach: env.Reach}
	if args.Background {
		return t.startJob(ctx, command, out)
	}
	timeout := cmp.Or(env.Timeout, defaultTimeout)
	if args.Timeout > 0 {
		timeout = time.Duration(min(int64(args.Timeout), max(timeout, maxTimeout).Milliseconds())) * time.Millisecond
	}
	limited, reach, cancel := withPatience(ctx, timeout, env.Reach)
	defer cancel()
	command.Reach = reach

	ended, err := t.Box.Run(limited, command)
	result := Result{Text: strings.TrimRight(out.take(), "\n"), Process: ended}
	if ended.Dir != "" && ended.Dir != env.Dir {
		env.State.setDir(ended.Dir)
		result.Text = withNote(result.Text, "The working folder is now "+printable(ended.Dir))
	}
	switch {
	case err != nil && errors.Is(context.Cause(limited), errTimeout):
		return result, fmt.Errorf("the command timed out after %s and was stopped. Give a longer timeout, or use run_in_background", timeout)
	case err != nil:
		return result, err
	case ended.Code != 0:
		return result, fmt.Errorf("exit code %d", ended.Code)
	}
	result.Text = cmp.Or(result.Text, "[No output]")
	return result, nil
}

func withNote(text, note string) string {
	return strings.TrimPrefix(strings.TrimRight(text, "\n")+"\n["+note+"]", "\n")
}

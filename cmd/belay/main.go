// Command belay is a terminal coding agent whose rules hold.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/headless"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/sandbox"
)

func main() {
	sandbox.Main()
	// A collection during the start-up would free little, and delay the first request.
	usual := debug.SetGCPercent(150)
	time.AfterFunc(50*time.Millisecond, func() { debug.SetGCPercent(usual) })
	// A closed stdout must fail a write, not end the process before the log is sealed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	err := rootCommand(os.Args[1:]).Execute()
	code, silent := errors.AsType[exitCode](err)
	if !silent {
		code = codeOf(err)
	}
	switch {
	case silent || code == exitDone || code == exitDenied:
	case code == exitInterrupted:
		fmt.Fprintln(os.Stderr, "belay: interrupted")
	default:
		fmt.Fprintln(os.Stderr, "belay:", plain.Text(err.Error()))
	}
	os.Exit(int(code))
}

// exitCode is also the error of a command that has already said all there is to say.
type exitCode int

const (
	exitDone        exitCode = 0
	exitFailed      exitCode = 1
	exitUsage       exitCode = 2
	exitDenied      exitCode = 3
	exitLimit       exitCode = 4
	exitNoSandbox   exitCode = 5
	exitInterrupted exitCode = 130
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func codeOf(err error) exitCode {
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, sandbox.ErrUnavailable):
		return exitNoSandbox
	case errors.As(err, new(*agent.LimitError)):
		return exitLimit
	case errors.Is(err, headless.ErrDenied):
		return exitDenied
	case errors.As(err, new(app.UsageError)) || errors.Is(err, agent.ErrUnpriced):
		return exitUsage
	}
	return exitFailed
}

// untilSignal returns a context that ends on one of the signals, or on those that ask belay to quit.
func untilSignal(ctx context.Context, signals ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, append(signals, syscall.SIGTERM, syscall.SIGHUP)...)
	go func() {
		select {
		case <-caught:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel()
		signal.Stop(caught)
	}
}

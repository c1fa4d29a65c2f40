package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/headless"
	"github.com/belay-agent/belay/internal/plain"
)

func replCommand(f *flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repl [prompt]",
		Short: "Work in a line REPL, in the terminal's own scrollback",
		RunE: func(cmd *cobra.Command, args []string) error {
			f.cli = true
			return converse(cmd, f, strings.Join(args, " "))
		},
	}
	f.addAgent(cmd)
	return cmd
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// converse runs the agent in the front end that the flags and the terminal call for.
func converse(cmd *cobra.Command, f *flags, prompt string) error {
	switch {
	case f.listModels:
		return listModels(cmd, f)
	case f.print || !f.tui && !f.cli && (!isTerminal(os.Stdout) || !isTerminal(os.Stdin)):
		return runHeadless(cmd.Context(), f, prompt)
	case f.timeout > 0 || f.diff:
		return app.Usage(errors.New("--timeout and --diff are for headless runs; add -p"))
	}
	return interact(cmd, f, prompt)
}

func runHeadless(ctx context.Context, f *flags, prompt string) (err error) {
	ctx, stop := untilSignal(ctx, os.Interrupt)
	defer stop()
	if f.timeout > 0 {
		limit := &agent.LimitError{Limit: agent.Timeout, Text: fmt.Sprintf("stopped at the time limit of %s; raise --timeout", f.timeout)}
		ctx, stop = context.WithTimeoutCause(ctx, f.timeout, limit)
		defer stop()
	}
	var piped string
	if !isTerminal(os.Stdin) {
		if piped, err = headless.ReadPiped(ctx, os.Stdin, os.Stderr); err != nil {
			return err
		}
	}
	if strings.TrimSpace(prompt+piped) == "" && f.Mock {
		prompt = "Show me the demonstration."
	} else if strings.TrimSpace(prompt+piped) == "" {
		return app.Usage(errors.New(`there is no prompt; give one, as in belay -p "fix the failing test", or pipe it in`))
	}
	a, err := app.Open(f.Options)
	if err != nil {
		return err
	}
	err = headless.Run(ctx, a, headless.Options{
		Prompt: prompt, Piped: piped, Format: headless.Format(f.outputFormat), FailOn: headless.FailOn(f.failOn),
		Verbose: a.Config.Verbose, ShowThinking: f.showThinking || a.Library.Taste.ShowThinking, Stdout: os.Stdout, Stderr: os.Stderr,
	})
	if f.diff {
		err = errors.Join(err, printDiff(a))
	}
	// A log that could not be sealed outweighs the denials in it.
	if closeErr := a.Close(); closeErr != nil && (err == nil || errors.Is(err, headless.ErrDenied)) {
		return closeErr
	}
	return err
}

func printDiff(a *app.App) error {
	diff, err := a.Diff()
	fmt.Fprint(os.Stderr, plain.Text(diff))
	return err
}

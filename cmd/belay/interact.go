package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/internal/repl"
	"github.com/belay-agent/belay/internal/setup"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/tui"
)

// interact runs the TUI or the line REPL.
func interact(cmd *cobra.Command, f *flags, prompt string) error {
	a, err := openOrSetUp(cmd, f)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd.Context(), syscall.SIGQUIT)
	defer stop()
	lines := f.cli || !f.tui && (os.Getenv("BELAY_ALT_SCREEN") == "0" || os.Getenv("TERM") == "dumb")
	run := tui.Run
	if lines {
		run = repl.Run
	}
	err = run(ctx, slash.Registry{App: a, Flags: f.Config}, console.Options{
		Prompt: prompt, Home: a.Home, Dir: a.Dir, Workspace: a.Workspace, StateDir: a.Layers.ProjectDir,
		Mono:  f.noColor || os.Getenv("NO_COLOR") != "" || a.Config.UI.Theme == "mono",
		Quiet: f.quiet || a.Library.Taste.Quiet, Vim: a.Config.UI.Vim,
		ShowThinking: !lines || f.showThinking || a.Library.Taste.ShowThinking,
	})
	if s := a.Status().Session; s.Messages > 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "To resume this session: belay -r", s.ID)
	}
	return errors.Join(err, ctx.Err(), a.Close())
}

// openOrSetUp offers setup to a person who has no model yet.
func openOrSetUp(cmd *cobra.Command, f *flags) (*app.App, error) {
	a, err := app.Open(f.Options)
	if !errors.Is(err, config.ErrUnconfigured) || !isTerminal(os.Stdin) {
		return a, err
	}
	fmt.Fprint(cmd.OutOrStdout(), "belay has no model yet. Connect one now, or press Ctrl+C and try `belay --mock`.\n\n")
	if err := setup.Run(cmd.Context(), setup.Options{Flags: f.Config, In: os.Stdin, Out: os.Stdout}); err != nil {
		return nil, err
	}
	return app.Open(f.Options)
}

package main

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/internal/plain"
)

func configCommands(f *flags) []*cobra.Command {
	return []*cobra.Command{settingsCommand(f), trustCommand(f), grantCommand(f), installHooksCommand(f)}
}

func settingsCommand(f *flags) *cobra.Command {
	var asJSON, path, create, force bool
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Show the settings in force, with keys masked",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			paths, err := config.Locate(f.Config)
			switch {
			case err != nil:
				return app.Usage(err)
			case create:
				return initSettings(out, paths, force)
			case force:
				return app.Usage(errors.New("--force goes with --init"))
			case path && asJSON:
				return printIndented(out, paths)
			case path:
				_, err := fmt.Fprintln(out, strings.Join(paths.Files(), "\n"))
				return err
			}
			cfg, err := config.Load(f.Config)
			if err != nil {
				return app.Usage(err)
			}
			printNotes(cmd, cfg.Warnings)
			if asJSON {
				return printIndented(out, cfg.Report())
			}
			return cfg.Report().Print(out)
		},
	}
	f.addModel(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&path, "path", false, "print the paths of settings.json, tools.json and ui.json")
	cmd.Flags().BoolVar(&create, "init", false, "write a commented starter for each file that is missing")
	cmd.Flags().BoolVar(&force, "force", false, "with --init, replace the files too, keeping each as *.bak")
	return cmd
}

func initSettings(out io.Writer, paths config.Paths, force bool) error {
	written, err := paths.Init(force)
	for _, path := range written {
		fmt.Fprintln(out, "Wrote", path)
	}
	if err == nil && len(written) == 0 {
		fmt.Fprintln(out, "All three files exist. With --force they are replaced, and kept as *.bak.")
	}
	return err
}

func printIndented(out io.Writer, value any) error {
	text, err := jsonio.Marshal(value, jsontext.WithIndent("  "))
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", text)
	}
	return err
}

func printNotes(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "belay:", plain.Line(note))
	}
}

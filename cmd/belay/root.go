package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
)

func rootCommand(args []string) *cobra.Command {
	f := &flags{}
	root := &cobra.Command{
		Use:   "belay [prompt]",
		Short: "A terminal coding agent whose rules hold",
		Long: `belay is a coding agent for the terminal. Every tool call is judged by your policy, logged,
and run in a sandbox that holds it to the verdict.

Exit status: 0 done; 1 failed; 2 bad usage or configuration; 3 a call needed approval that nobody
could give; 4 a turn, cost or time limit; 5 no sandbox; 130 interrupted.`,
		Example: `  belay --mock                     try it, with no key
  belay "fix the failing test"     work in the terminal
  git diff | belay -p "review"     run headless`,
		Version:           version(),
		Args:              cobra.ArbitraryArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return app.Usage(f.settle()) },
		RunE: func(cmd *cobra.Command, args []string) error {
			return converse(cmd, f, strings.Join(args, " "))
		},
	}
	root.SetGlobalNormalizationFunc(alias)
	cobra.AddTemplateFunc("plainSwitches", func(usage string) string {
		const noise = "[=true|false]"
		return strings.ReplaceAll(usage, noise, strings.Repeat(" ", len(noise)))
	})
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsages | plainSwitches "))
	root.SetFlagErrorFunc(misused)
	f.addShared(root.PersistentFlags())
	f.addAgent(root)
	f.addFrontEnds(root)
	if printsFirst(args) {
		return root
	}

	root.AddCommand(replCommand(f), sessionsCommand(f), mcpCommand(f), acpCommand(f), manCommand())
	for _, area := range []func(*flags) []*cobra.Command{
		configCommands, providerCommands, policyCommands, auditCommands, undoCommands, runCommands,
	} {
		root.AddCommand(area(f)...)
	}
	markMisuse(root)
	return root
}

// printsFirst reports whether -p comes before any word. The words are then a prompt, even "run the tests".
func printsFirst(args []string) bool {
	for _, arg := range args {
		if arg == "-p" || arg == "--print" {
			return true
		}
		if !strings.HasPrefix(arg, "-") {
			break
		}
	}
	return false
}

func misused(cmd *cobra.Command, err error) error {
	return app.Usage(fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath()))
}

// markMisuse makes wrong arguments, and an unknown subcommand, errors of usage.
func markMisuse(cmd *cobra.Command) {
	if !cmd.Runnable() {
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return misused(cmd, err)
			}
			return nil
		}
	}
	for _, sub := range cmd.Commands() {
		markMisuse(sub)
	}
}

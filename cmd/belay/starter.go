package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/precommit"
	"github.com/belay-agent/belay/policies/packs"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

func policyInitCommand(f *flags) *cobra.Command {
	var pack string
	var force, show bool
	cmd := &cobra.Command{
		Use:   "init [PACK]",
		Short: "Write a starter policy for this project, with the rules of .claude/settings.json",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				pack = args[0]
			}
			place, err := app.Locate(f.Options)
			if err != nil {
				return err
			}
			starter, err := packs.New(pack, place.Workspace, checkImported)
			if err != nil {
				return app.Usage(err)
			}
			for _, skipped := range starter.Skipped {
				fmt.Fprintln(cmd.ErrOrStderr(), "belay: not imported:", skipped)
			}
			out := cmd.OutOrStdout()
			if show {
				for _, name := range starter.Names() {
					fmt.Fprintf(cmd.ErrOrStderr(), "==> %s <==\n", name)
					fmt.Fprint(out, plain.Text(starter.Files[name]))
				}
				return nil
			}
			if place.Workspace == place.Home || filepath.Join(place.Workspace, ".belay") == place.Config.Home {
				return app.Usage(errors.New("here .belay holds your own settings; run this in a project"))
			}
			if err := starter.Write(place.Workspace, force); err != nil {
				return app.Usage(err)
			}
			printStarter(out, starter)
			return nil
		},
	}
	addChoice(cmd, &pack, "pack", packs.Names()[0], "what to start from", packs.Names()...)
	cmd.Flags().BoolVar(&force, "force", false, "replace files that are there")
	cmd.Flags().BoolVar(&show, "print", false, "print the starter instead of writing it")
	return cmd
}

func checkImported(rule, list string) error {
	_, err := policy.ParseRule(layers.Rule{Text: rule, File: packs.ClaudeFile}, policy.Decision(list))
	return err
}

func printStarter(out io.Writer, starter *packs.Starter) {
	languages := cmp.Or(strings.Join(starter.Languages, ", "), "no language that belay knows")
	fmt.Fprintf(out, "Wrote %s, for %s.\n", strings.Join(starter.Names(), ", "), languages)
	if starter.Imported > 0 {
		fmt.Fprintf(out, "Rules imported from %s: %d.\n", packs.ClaudeFile, starter.Imported)
	}
	fmt.Fprintln(out, "Its restrictions apply at once. Read it, run `belay trust` to put the rest in force, and commit it.")
}

func installHooksCommand(f *flags) *cobra.Command {
	return &cobra.Command{
		Use:   "install-hooks",
		Short: "Make git lint and test this project's policy before each commit",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := app.Locate(f.Options)
			if err != nil {
				return err
			}
			repo := gitinfo.At(place.Workspace)
			if repo.Root == "" {
				return app.Usage(errors.New("this is not a git repository; run `git init` first"))
			}
			if file := precommit.SharedHooks(place.Home); file != "" && len(repo.Config("core.hookspath")) == 0 {
				return app.Usage(fmt.Errorf("%s sets core.hooksPath, so git would not run this repository's hooks; "+
					"run `git config core.hooksPath .git/hooks` first", plain.Path(place.Home, file)))
			}
			binary, err := os.Executable()
			if err != nil {
				return err
			}
			hook, kept, err := precommit.Install(repo.HooksDir(), binary)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s now runs `belay policy lint` and `belay policy test`.\n", plain.Path(place.Home, hook))
			if kept != "" {
				fmt.Fprintf(cmd.OutOrStdout(), "The hook that was there is now %s, and runs after them.\n", plain.Path(place.Home, kept))
			}
			return nil
		},
	}
}

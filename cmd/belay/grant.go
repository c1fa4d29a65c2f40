package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policies/packs"
	"github.com/belay-agent/belay/policy/layers"
)

func grantCommand(f *flags) *cobra.Command {
	var remove bool
	var patterns []string
	cmd := &cobra.Command{
		Use:   "grant [NAME]",
		Short: "List the ready-made sandbox grants, or add one for this project",
		Example: `  belay grant
  belay grant git-ssh
  belay grant dotenv --for "make serve"`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := app.OpenProject(f.Options)
			if err != nil {
				return err
			}
			defer project.Close()
			out := cmd.OutOrStdout()
			if len(args) == 0 && (remove || len(patterns) > 0) {
				return app.Usage(errors.New("name the grant; `belay grant` lists them"))
			} else if len(args) == 0 {
				listGrants(out, project.Stack)
				return nil
			}
			ready, err := packs.GrantNamed(args[0])
			if err != nil {
				return app.Usage(err)
			}
			if len(patterns) > 0 {
				ready.Commands = patterns
			} else if remove {
				ready.Commands = ready.HeldBy(project.Stack)
			}
			if remove {
				return removeGrant(out, project, ready)
			}
			return addGrant(out, project, ready)
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "take the grant back")
	cmd.Flags().StringArrayVar(&patterns, "for", nil, "give it to the commands that match `PATTERN`, in place of the usual ones")
	return cmd
}

func listGrants(out io.Writer, stack *layers.Stack) {
	for _, ready := range packs.Grants() {
		if held := ready.HeldBy(stack); len(held) > 0 {
			ready.Commands = held
			ready.Summary += " (granted)"
		}
		printGrant(out, ready)
	}
	fmt.Fprintln(out, "`belay grant NAME` adds one for this project.")
}

func printGrant(out io.Writer, ready packs.Ready) {
	fmt.Fprintf(out, "%s: %s\n  For:     %s\n  Opens:   %s\n  Exposes: %s\n\n",
		ready.Name, ready.Summary, plain.Line(strings.Join(ready.Commands, ", ")), ready.Grant, ready.Exposes)
}

func addGrant(out io.Writer, project *app.Project, ready packs.Ready) error {
	if project.Stack.UserLocked {
		return app.Usage(errors.New("the managed policy locks out grants of your own; ask whoever manages this machine"))
	}
	// A pattern that the policy refuses must not be stored, or belay would no longer start here.
	for _, pattern := range ready.Commands {
		if strings.TrimSpace(pattern) == "" {
			return app.Usage(errors.New(`--for needs a command, such as "make serve"`))
		}
		if err := project.Policy.Grant(pattern, ready.Grant); err != nil {
			return app.Usage(err)
		}
	}
	if err := ready.Save(project.Layers); err != nil {
		return err
	}
	printGrant(out, ready)
	_, err := fmt.Fprintf(out, "Granted for this project. `belay grant %s --remove` takes it back.\n", ready.Name)
	return err
}

func removeGrant(out io.Writer, project *app.Project, ready packs.Ready) error {
	if err := ready.Remove(project.Layers); err != nil {
		return err
	}
	stack, err := layers.Load(project.Layers)
	if err != nil {
		return err
	}
	if held := ready.HeldBy(stack); len(held) > 0 {
		_, err = fmt.Fprintf(out, "%s is still granted to %s; `belay policy show` tells what is in force.\n", ready.Name, plain.Line(strings.Join(held, ", ")))
		return err
	}
	_, err = fmt.Fprintf(out, "%s is not granted in this project.\n", ready.Name)
	return err
}

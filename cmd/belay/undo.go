package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay-agent/belay/agent/checkpoint"
	"github.com/belay-agent/belay/internal/app"
)

func undoCommands(f *flags) []*cobra.Command {
	var redo, force, keep bool
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Take back the last call that changed files, whichever program changed them",
		Long: fmt.Sprintf(`Take back the last changing call in this project; run it again for the one before. Your own edits, git's
index and its history stay. Secrets, files that git ignores and files over %d MiB are not covered.`, checkpoint.MaxFileSize>>20),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, err := app.OpenProject(f.Options)
			if err != nil {
				return err
			}
			defer project.Close()
			store := project.Checkpoints()
			defer store.Close()
			makePlan := store.Undo
			if redo {
				makePlan = store.Redo
			}
			plan, err := makePlan()
			if err != nil {
				return err
			}
			if len(plan.Conflicts) > 0 && !force && !keep {
				if force, err = confirmOverwrite(cmd, plan); err != nil {
					return err
				}
			}
			if err := project.LogUndo(plan, f.Version); err != nil {
				return err
			}
			report, err := plan.Apply(force)
			fmt.Fprintln(cmd.OutOrStdout(), report)
			return err
		},
	}
	cmd.Flags().BoolVar(&redo, "redo", false, "take back the last undo or rewind")
	cmd.Flags().BoolVarP(&force, "force", "f", false, "overwrite files that changed since; --redo brings them back")
	cmd.Flags().BoolVar(&keep, "keep", false, "leave files that changed since, and restore the rest")
	cmd.Flags().StringVar(&f.AuditLog, "audit-log", "", "append the audit log to `FILE`")
	cmd.MarkFlagsMutuallyExclusive("force", "keep")
	return []*cobra.Command{cmd}
}

func confirmOverwrite(cmd *cobra.Command, plan *checkpoint.Plan) (bool, error) {
	fmt.Fprintln(cmd.ErrOrStderr(), plan.Question())
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false, errors.New("nothing was changed: pass --force to overwrite them, or --keep to restore only the rest")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "[o]verwrite them, [k]eep them and restore the rest, or [c]ancel? ")
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer cancels.
	switch strings.ToLower(strings.TrimSpace(line)) {
	case "o", "overwrite":
		return true, nil
	case "k", "keep":
		return false, nil
	}
	return false, errors.New("nothing was changed")
}

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy/layers"
)

func trustCommand(f *flags) *cobra.Command {
	var yes, show, asJSON, revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Review what this project's policy would allow, and trust it",
		Long: `A project's deny and ask rules always apply. Its allow rules, grants, hooks and MCP servers wait for
your trust, which lasts until they, or the scripts that they name, change.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := app.Locate(f.Options)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if revoke {
				return revokeTrust(out, place, f.Version)
			}
			review, err := layers.Inspect(place.Layers)
			if err != nil {
				return app.Usage(err)
			}
			printNotes(cmd, review.Notices)
			if asJSON {
				return printIndented(out, review)
			}
			printReview(out, plain.Path(place.Home, place.Workspace), review)
			if show || review.Trusted || len(review.Widenings) == 0 {
				return nil
			}
			if review.LockedBy != "" {
				return review.Accept() // It says why not.
			}
			if !yes {
				if err := confirmTrust(cmd); err != nil {
					return err
				}
			}
			if err := place.Trust(review, f.Version); err != nil {
				return err
			}
			_, err = fmt.Fprintln(out, "Trusted, until one of those files changes. `belay trust --revoke` ends it sooner.")
			return err
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "trust without asking")
	cmd.Flags().BoolVar(&show, "show", false, "only show")
	cmd.Flags().BoolVar(&asJSON, "json", false, "only show, as JSON")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "end trust in this project")
	cmd.MarkFlagsMutuallyExclusive("yes", "show", "json", "revoke")
	return cmd
}

func printReview(out io.Writer, workspace string, review *layers.Review) {
	if len(review.Widenings) == 0 {
		fmt.Fprintf(out, "%s widens nothing, so it needs no trust.\n", workspace)
		return
	}
	if review.Trusted {
		fmt.Fprintf(out, "You trust %s. Its policy adds:\n\n", workspace)
	} else {
		fmt.Fprintf(out, "Once trusted, the policy of %s would add:\n\n", workspace)
	}
	var kinds []string
	counts := map[string]int{}
	for _, w := range review.Widenings {
		fmt.Fprintf(out, "  %-10s  %s\n", w.Kind, w.Text)
		if counts[w.Kind]++; counts[w.Kind] == 1 {
			kinds = append(kinds, w.Kind)
		}
	}
	fmt.Fprintf(out, "\nTrust is bound to: %s\n", strings.Join(review.Files, ", "))
	if review.Diff != "" {
		fmt.Fprintf(out, "\nChanged since you last trusted it:\n\n%s\n", review.Diff)
	}
	// The sum comes last, so that a long list can't push a hook off the screen unnoticed.
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%s (%d)", kind, counts[kind])
	}
	fmt.Fprintln(out, "In all:", strings.Join(kinds, ", "))
}

func confirmTrust(cmd *cobra.Command) error {
	fmt.Fprint(cmd.OutOrStdout(), "Trust this project? [y/N] ")
	line, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	switch answer := strings.ToLower(strings.TrimSpace(line)); {
	case answer == "y" || answer == "yes":
		return nil
	case answer == "" && err != nil:
		fmt.Fprintln(cmd.OutOrStdout())
		return app.Usage(errors.New("nobody answered, so the project is not trusted; `belay trust --yes` doesn't ask"))
	}
	return errors.New("the project is not trusted; only its restrictions apply")
}

func revokeTrust(out io.Writer, place app.Place, version string) error {
	was, err := place.Revoke(version)
	if was {
		fmt.Fprintln(out, "This project is no longer trusted; from the next start only its restrictions apply.")
	} else if err == nil {
		fmt.Fprintln(out, "This project was not trusted.")
	}
	return err
}

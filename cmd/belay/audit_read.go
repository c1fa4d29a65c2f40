package main

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
)

func auditShow(f *flags) *cobra.Command {
	var filter audit.Filter
	var since time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "show [LOG...]",
		Short:   "List a log's records",
		Example: "  belay audit show --decision deny\n  belay audit show ~/.belay/audit --since 24h --grep 'git push'",
		RunE: onLogs(f, func(_ *cobra.Command, out io.Writer, l logs) error {
			if since > 0 {
				filter.Since = time.Now().Add(-since)
			}
			return l.Show(out, filter, asJSON)
		}),
	}
	addChoice(cmd, (*string)(&filter.Decision), "decision", "", "only the policy's verdicts of this kind", "allow", "ask", "deny")
	addChoice(cmd, (*string)(&filter.Type), "type", "", "only records of this type", "start", "decision", "host", "outcome", "event", "change", "seal")
	set := cmd.Flags()
	set.StringVar(&filter.Tool, "tool", "", "only calls of the tool `NAME`")
	set.StringVar(&filter.Agent, "agent", "", "only calls by the sub-agent `NAME`")
	set.StringVar(&filter.Run, "run", "", "only the run whose id starts with `ID`")
	set.StringVar(&filter.Text, "grep", "", "only records that mention `TEXT`, in any case")
	set.Var(timeout{&since}, "since", "only the last `TIME`, such as 30m or 48h")
	set.BoolVar(&asJSON, "json", false, "print the records as they are stored")
	return cmd
}

func auditReplay(f *flags) *cobra.Command {
	return &cobra.Command{
		Use:   "replay [LOG...]",
		Short: "Judge a log again under today's policy; exit 1 if a verdict changes",
		Long: `Judge each recorded call again, in the mode that it had, and print the verdicts that change. Nothing runs.
The policy is the one that a run here would have: --tools, --allow, --deny, --policy-from and --trust-project apply.`,
		RunE: onLogs(f, func(cmd *cobra.Command, out io.Writer, l logs) error {
			project, err := app.OpenProject(f.Options)
			if err != nil {
				return err
			}
			defer project.Close()
			printNotes(cmd, project.Notices())
			var failed error
			report := l.Damaged
			l.Damaged = func(path string, line int64) { report(path, line); failed = exitFailed }
			total, err := l.Replay(cmd.Context(), out, func(ctx context.Context, input jsontext.Value) (v policy.Verdict, err error) {
				if v = project.Policy.Replay(ctx, input); v.Decision == policy.Deny {
					_, err = policy.ParseInput(input)
				}
				return v, err
			})
			if err != nil {
				return err
			}
			if fmt.Fprintln(out, total); total.Changed > 0 {
				return exitFailed
			}
			return failed
		}),
	}
}

func auditSuggest(f *flags) *cobra.Command {
	return &cobra.Command{
		Use:   "suggest [LOG...]",
		Short: "Propose the least allow rules that would remove a log's prompts",
		RunE: onLogs(f, func(_ *cobra.Command, out io.Writer, l logs) error {
			suggestion, err := l.Suggest()
			if err == nil {
				_, err = fmt.Fprint(out, suggestion)
			}
			return err
		}),
	}
}

func auditReport(f *flags) *cobra.Command {
	var keys []string
	var format string
	var asHTML bool
	cmd := &cobra.Command{
		Use:     "report [LOG]",
		Short:   "Print a report: Markdown for a job summary, or an HTML page with a timeline",
		Example: "  belay audit report audit.jsonl >> \"$GITHUB_STEP_SUMMARY\"\n  belay audit report --html > audit.html",
		Args:    cobra.MaximumNArgs(1),
		RunE: onLogs(f, func(_ *cobra.Command, out io.Writer, l logs) error {
			if info, err := os.Stat(l.Paths[0]); err != nil || len(l.Paths) > 1 || !info.Mode().IsRegular() {
				return app.Usage(errors.New("a report is of one log, in a regular file"))
			}
			trusted, err := l.trusted(keys)
			if err != nil {
				return err
			}
			v, err := audit.VerifyFile(l.Paths[0], trusted)
			switch {
			case err != nil:
				return err
			case asHTML || format == "html":
				return l.HTML(out, v)
			default:
				return l.Markdown(out, v)
			}
		}),
	}
	addKeyFlag(cmd, &keys)
	addChoice(cmd, &format, "format", "markdown", "what to print", "markdown", "html")
	cmd.Flags().BoolVar(&asHTML, "html", false, "short for --format html")
	return cmd
}

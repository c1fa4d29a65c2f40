package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/check"
	"github.com/belay-agent/belay/policy/claude"
	"github.com/belay-agent/belay/policy/lint"
	"github.com/belay-agent/belay/policy/suite"
)

func policyCommands(f *flags) []*cobra.Command {
	cmd := &cobra.Command{Use: "policy", Short: "Check, test and explain the permission rules"}
	cmd.AddCommand(policyInitCommand(f), policyCheckCommand(f), policyShowCommand(f))
	cmd.AddCommand(policyLintCommand(f), policyTestCommand(f), policyCompileCommand(f))
	return []*cobra.Command{cmd, claudeHookCommand(f)}
}

// withPolicy runs a subcommand with the policy in force, after telling the user of any notices.
func withPolicy(cmd *cobra.Command, options app.Options, run func(*app.Project) error) error {
	project, err := app.OpenProject(options)
	if err != nil {
		return err
	}
	defer project.Close()
	for _, notice := range project.Notices() {
		cmd.PrintErrln("belay:", plain.Text(notice))
	}
	return run(project)
}

// asIfTrusted is for the subcommands that examine the project's policy as it is written. They run nothing.
func asIfTrusted(options app.Options) app.Options {
	options.TrustProject = true
	return options
}

func policyCheckCommand(f *flags) *cobra.Command {
	var (
		checker             check.Checker
		tool                string
		asJSON, unsandboxed bool
	)
	cmd := &cobra.Command{
		Use:   "check [command]",
		Short: "Explain the verdict on a command, without running it",
		Long: `Judges a command, and explains the verdict. With --json and no command, it reads a
{"tool","input"} object from each line of stdin, and prints a verdict for each.

It runs nothing, and exits 0 whatever the decisions are.`,
		Example: `  belay policy check 'npm test && git push'
  belay policy check --permission-mode auto -- rm -rf build
  belay policy check --tool Read '{"file_path":".env"}'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !asJSON {
				return misused(cmd, errors.New("give a command to judge, or --json to read calls from stdin"))
			}
			return withPolicy(cmd, f.Options, func(p *app.Project) error {
				checker.Engine, checker.Request.Mode, checker.Request.Dir = p.Policy, p.Mode, p.Dir
				if len(args) == 0 {
					return checker.Lines(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
				}
				var verdict policy.Verdict
				if tool == "Bash" {
					verdict = checker.Command(cmd.Context(), check.Join(args), unsandboxed)
				} else {
					verdict = checker.Call(cmd.Context(), tool, json.RawMessage(strings.Join(args, " ")))
				}
				if asJSON {
					return checker.WriteJSON(cmd.OutOrStdout(), verdict)
				}
				return check.Explain(cmd.OutOrStdout(), verdict, p.Box().Level().Confined)
			})
		},
	}
	set := cmd.Flags()
	set.BoolVar(&asJSON, "json", false, "print each verdict as a line of JSON")
	set.BoolVar(&checker.WithInput, "input", false, "with --json, add the document that the Rego judged")
	set.StringVar(&tool, "tool", "Bash", "judge a call of `TOOL`, whose arguments are given as JSON")
	set.BoolVar(&unsandboxed, "unsandboxed", false, "judge the command as one that asks to leave the sandbox")
	set.BoolVar(&checker.Request.Tainted, "tainted", false, "judge as if web or MCP content had been taken in")
	set.StringVar(&checker.Request.Agent, "agent", "", "judge as if a sub-agent of this `TYPE` called")
	return cmd
}

func policyShowCommand(f *flags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "show", Short: "List the rules in force, with their origins", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withPolicy(cmd, f.Options, func(p *app.Project) error {
				summary := check.Summarize(p.Policy, p.Mode)
				if asJSON {
					return json.NewEncoder(cmd.OutOrStdout()).Encode(summary)
				}
				return summary.Write(cmd.OutOrStdout(), p.Home)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func policyLintCommand(f *flags) *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use: "lint", Short: "Find rules that are shadowed, dead or too broad", Args: cobra.NoArgs,
		Long: "Finds rules that are shadowed, dead or too broad. It exits 1 if a rule can never apply.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withPolicy(cmd, asIfTrusted(f.Options), func(p *app.Project) error {
				findings, err := lint.Run(cmd.Context(), p.Policy.Options())
				if err != nil {
					return app.Usage(err)
				}
				for _, finding := range findings {
					fmt.Fprintln(cmd.OutOrStdout(), plain.Line(finding.String()))
				}
				fmt.Fprintf(cmd.OutOrStdout(), "rules: %d, findings: %d\n", len(p.Policy.Rules()), len(findings))
				if slices.ContainsFunc(findings, func(finding lint.Finding) bool { return strict || finding.Error }) {
					return exitFailed
				}
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "exit 1 on warnings too")
	return cmd
}

func policyTestCommand(f *flags) *cobra.Command {
	return &cobra.Command{
		Use: "test [file or folder]...", Short: "Run the policy's tables of calls, and its Rego tests",
		Long: `Runs the tables (*_test.json, .jsonc or .jsonl) and the Rego tests (*_test.rego) in each layer's
policies folder, or those that are named. It exits 1 if one fails.`,
		Example: `  echo '{"command": "git push -f", "expect": "deny"}' >> .belay/policies/push_test.jsonl
  belay policy test`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			return withPolicy(cmd, asIfTrusted(f.Options), func(p *app.Project) error {
				results, err := suite.Run(cmd.Context(), p.Policy.Options(), paths)
				if err != nil {
					return app.Usage(err)
				}
				failed := 0
				for _, result := range results {
					if result.Failure != "" {
						failed++
						fmt.Fprintln(cmd.OutOrStdout(), plain.Line(policy.Where(result.Origin)+": FAIL "+result.Name+": "+result.Failure))
					}
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%d passed, %d failed\n", len(results)-failed, failed)
				if failed > 0 {
					return exitFailed
				}
				return nil
			})
		},
	}
}

func policyCompileCommand(f *flags) *cobra.Command {
	return &cobra.Command{
		Use: "compile [folder]", Short: "Write the rules in force as Rego and data for the opa program", Args: cobra.MaximumNArgs(1),
		Long: "Writes the rules in force as Rego and data that opa evaluates to the same verdicts. With no folder, it prints them.",
		Example: `  belay policy compile out
  belay policy check --json --input 'git push' | jq .input | opa eval -d out -I ` + policy.ExportQuery,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withPolicy(cmd, f.Options, func(p *app.Project) error {
				files, err := p.Policy.Export()
				if err != nil {
					return app.Usage(err)
				}
				if len(args) > 0 {
					return files.Save(args[0])
				}
				for _, name := range slices.Sorted(maps.Keys(files)) {
					fmt.Fprintf(cmd.OutOrStdout(), "# ---- %s\n%s\n", name, plain.Text(files[name]))
				}
				return nil
			})
		},
	}
}

func claudeHookCommand(f *flags) *cobra.Command {
	return &cobra.Command{
		Use: "hook", Short: "Answer Claude Code's PreToolUse hook with this policy", Args: cobra.NoArgs,
		Long: `Reads a PreToolUse event of Claude Code from stdin, and answers with the policy's verdict.
Any failure exits 2, which blocks the call. In .claude/settings.json:

  {"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": "belay hook || exit 2"}]}]}}`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			event, err := claude.Read(cmd.InOrStdin())
			if err != nil {
				return app.Usage(err)
			}
			// The project's policy holds wherever the session has moved to since.
			options := f.Options
			options.Dir = cmp.Or(os.Getenv("CLAUDE_PROJECT_DIR"), event.Dir)
			return app.Usage(withPolicy(cmd, options, func(p *app.Project) error {
				event.Dir = cmp.Or(event.Dir, p.Dir)
				answer, err := claude.Judge(cmd.Context(), p.Policy.Options(), event)
				if err != nil {
					return err
				}
				return answer.Write(cmd.OutOrStdout())
			}))
		},
	}
}

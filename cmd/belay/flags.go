package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/headless"
	"github.com/belay-agent/belay/policy"
)

// flags holds the command line. The Options are complete by the time that any command runs.
type flags struct {
	app.Options
	yes, plan bool

	print, tui, cli, json, listModels  bool
	quiet, noColor, showThinking, diff bool
	outputFormat, failOn, toolChoice   string
	timeout                            time.Duration
}

// addShared adds the flags that say which configuration and policy are in force.
func (f *flags) addShared(set *pflag.FlagSet) {
	set.StringVar(&f.Config.Settings, "settings", "", "use `FILE` in place of settings.json")
	set.StringVar(&f.Config.Tools, "tools", "", "use `FILE` in place of your tools.json")
	set.StringVar(&f.Config.UI, "ui", "", "use `FILE` in place of ui.json")
	set.StringVar(&f.Mode, "permission-mode", "", "start in `MODE`: default, acceptEdits, auto, plan, chat or bypassPermissions")
	set.BoolVarP(&f.yes, "yes", "y", false, "bypassPermissions mode, in which deny rules and the sandbox still hold (also --dangerously-skip-permissions)")
	set.BoolVar(&f.plan, "plan", false, "plan mode: change nothing until a plan is approved")
	set.StringArrayVar(&f.Allow, "allow", nil, "add an allow `RULE`, such as 'Bash(go test:*)'")
	set.StringArrayVar(&f.Deny, "deny", nil, "add a deny `RULE`")
	set.BoolVar(&f.NoSandbox, "no-sandbox", false, "run commands unconfined")
	set.BoolVar(&f.TrustProject, "trust-project", false, "let the project's .belay widen the policy, for this run")
	set.StringVar(&f.PolicyFrom, "policy-from", "", "take the project's policy from git `REF`, and trust it")
}

// addModel adds the flags that choose an endpoint and a model.
func (f *flags) addModel(set *pflag.FlagSet) {
	set.StringVar(&f.Config.Provider, "provider", "", "provider `NAME`; an unknown one is a gateway at --base-url")
	set.StringVar(&f.Config.Format, "format", "", "wire `FORMAT`: anthropic-message, openai-chat or openai-response")
	set.StringVar(&f.Config.BaseURL, "base-url", "", "the provider's `URL` (also --url)")
	set.StringVar(&f.Config.APIKey, "api-key", "", "the provider's `KEY`; BELAY_API_KEY keeps it out of shell history")
	set.StringVarP(&f.Config.Model, "model", "m", "", "model `ID`")
	set.StringVar(&f.Config.ModelSmart, "model-smart", "", "main model `ID`, unless --model is given")
	set.StringVar(&f.Config.ModelFast, "model-fast", "", "`ID` of the model that summarises, reads pages and continues cut-off replies")
}

// addAgent adds the flags of the commands that run the agent.
func (f *flags) addAgent(cmd *cobra.Command) {
	set := cmd.Flags()
	f.addModel(set)
	set.BoolVar(&f.Mock, "mock", false, "run a scripted demonstration, with no key or network")
	set.IntVar(&f.Config.MaxTurns, "max-turns", 0, "stop a prompt after `N` replies (default 200)")
	set.IntVar(&f.Config.MaxTokens, "max-tokens", 0, "cap each reply at `N` tokens")
	set.Float64Var(&f.MaxCost, "max-cost", 0, "stop once the run has cost `DOLLARS`")
	set.IntVar(&f.Config.KeepRecent, "keep-recent", 0, "keep the last `N` turns word for word when compacting (default 8)")
	set.StringVar(&f.SystemPromptFile, "system-prompt-file", "", "use `FILE` as the system prompt")
	set.StringVar(&f.AppendToSystem, "append-system-prompt", "", "add `TEXT` to the system prompt")
	set.BoolVar(&f.NoThinking, "no-thinking", false, "turn the model's reasoning off")
	set.BoolVar(&f.showThinking, "show-thinking", false, "print the model's reasoning on stderr")
	set.StringVar(&f.AuditLog, "audit-log", "", "append the audit log to `FILE`")
	set.BoolVarP(&f.Continue, "continue", "c", false, "resume this project's latest session")
	set.StringVarP(&f.Resume, "resume", "r", "", "resume the session whose id starts with `ID`")
	set.StringVar(&f.Session, "session", "", "resume the session called `NAME`, or start it")
	set.BoolVarP(&f.Config.Verbose, "verbose", "v", false, "print calls, tokens and cost on stderr")
	set.BoolVarP(&f.quiet, "quiet", "q", false, "leave out the banner")
	set.BoolVar(&f.noColor, "no-color", false, "use no colour")
	addChoice(cmd, &f.Config.Theme, "theme", "", "colours", config.Themes()...)
	addChoice(cmd, &f.toolChoice, "tool-choice", "auto", "whether the model may call tools", "auto", "none")
}

func (f *flags) addFrontEnds(cmd *cobra.Command) {
	set := cmd.Flags()
	set.BoolVarP(&f.print, "print", "p", false, "run one prompt headless and print the answer")
	set.BoolVar(&f.tui, "tui", false, "use the full-screen interface")
	set.BoolVar(&f.cli, "cli", false, "use the line REPL")
	set.BoolVar(&f.listModels, "list-models", false, "list the provider's models")
	set.BoolVar(&f.json, "json", false, "short for --output-format stream-json")
	set.BoolVar(&f.diff, "diff", false, "print a headless run's changes on stderr")
	set.Var(timeout{&f.timeout}, "timeout", "stop a headless run after `TIME`: seconds, or such as 10m")
	addChoice(cmd, &f.outputFormat, "output-format", string(headless.Text), "headless output",
		string(headless.Text), string(headless.JSON), string(headless.StreamJSON))
	addChoice(cmd, &f.failOn, "fail-on", string(headless.FailOnAsk), "which denials make a headless run exit 3",
		string(headless.FailOnAsk), string(headless.FailOnDeny), string(headless.FailOnNone))
}

// alias lets a flag go by a second name.
func alias(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "url":
		return "base-url"
	case "dangerously-skip-permissions":
		return "yes"
	}
	return pflag.NormalizedName(name)
}

// settle checks the flags against each other, and completes the Options.
func (f *flags) settle() error {
	for mode, given := range map[policy.Mode]bool{policy.Bypass: f.yes, policy.Plan: f.plan} {
		if given && f.Mode != "" && f.Mode != string(mode) {
			return errors.New("--yes, --plan and --permission-mode each choose a mode; give one")
		} else if given {
			f.Mode = string(mode)
		}
	}
	if f.json {
		f.outputFormat = string(headless.StreamJSON)
	}
	f.print = f.print || f.outputFormat != string(headless.Text)
	f.NoToolUse, f.Version = f.toolChoice == "none", release
	switch {
	case f.print && (f.tui || f.cli) || f.tui && f.cli:
		return errors.New("--print, --tui and --cli each choose a front end; give one")
	case f.Resume != "" && (f.Continue || f.Session != ""):
		return errors.New("--resume, --continue and --session each choose a session; give one")
	case !(f.MaxCost >= 0) || f.Config.MaxTurns < 0 || f.Config.MaxTokens < 0 || f.Config.KeepRecent < 0:
		return errors.New("--max-cost, --max-turns, --max-tokens and --keep-recent take a number above zero")
	}
	return nil
}

// choice is a flag that takes one of a few words.
type choice struct {
	value *string
	words []string
}

func addChoice(cmd *cobra.Command, value *string, name, preset, usage string, words ...string) {
	*value = preset
	cmd.Flags().Var(choice{value, words}, name, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.words, "|") }

func (c choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	*c.value = word
	return nil
}

// timeout is a duration in which a bare number is seconds, as timeout(1) has it.
type timeout struct{ value *time.Duration }

func (t timeout) Type() string { return "duration" }

func (t timeout) String() string {
	if *t.value == 0 {
		return ""
	}
	return t.value.String()
}

func (t timeout) Set(text string) (err error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	if *t.value, err = time.ParseDuration(text); err != nil || *t.value <= 0 {
		return errors.New("use a time above zero, such as 90, 30s or 10m")
	}
	return nil
}

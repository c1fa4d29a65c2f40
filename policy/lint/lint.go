// Package lint finds rules that are shadowed, dead or too broad. It has no matcher of its own: it
// puts examples of each rule to the policy, and sees which other rules answer.
package lint

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox/files"
)

// Finding is something wrong with a rule.
type Finding struct {
	layers.Origin
	// Kind is shadowed, dead, redundant, over-broad or committed.
	Kind    string `json:"kind"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Error is set when the rule doesn't do what it says. Other findings are warnings.
	Error bool `json:"error"`
}

func (f Finding) String() string {
	severity := "warning"
	if f.Error {
		severity = "error"
	}
	return fmt.Sprintf("%s: %s: %s: %s %s", policy.Where(f.Origin), severity, f.Kind, f.Rule, f.Message)
}

type linter struct {
	engine  *policy.Engine
	options policy.Options
	rules   []policy.Rule
	found   []Finding
}

// Run checks the rules and the custom Rego of the options' stack.
func Run(ctx context.Context, options policy.Options) ([]Finding, error) {
	full, err := policy.New(options)
	if err == nil {
		err = full.Prepare()
	}
	if err != nil {
		return nil, err
	}
	// The examples are judged by the rules alone, in a mode that denies nothing.
	bare := *options.Stack
	bare.Rego, bare.DisabledModes = nil, nil
	l := linter{options: options, rules: full.Rules()}
	options.Stack = &bare
	if l.engine, err = policy.New(options); err != nil {
		return nil, err
	}
	for i, rule := range l.rules {
		if !l.dead(rule) && !l.overridden(ctx, i) && rule.Decision == policy.Allow {
			l.overBroad(rule)
		}
	}
	l.committed()
	used := mentioned(l.options.Stack.Rego)
	for _, module := range l.options.Stack.Rego {
		l.rego(module, used[module.Layer])
	}
	slices.SortStableFunc(l.found, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return l.found, ctx.Err()
}

func (l *linter) report(rule policy.Rule, kind string, isError bool, format string, args ...any) bool {
	l.found = append(l.found, Finding{rule.Origin, kind, rule.Rule, fmt.Sprintf(format, args...), isError})
	return true
}

// dead reports a rule that names what isn't there.
func (l *linter) dead(rule policy.Rule) bool {
	if call.IsMCP(rule.Tool) && rule.Decision == policy.Allow {
		server, _, _ := strings.Cut(strings.TrimPrefix(rule.Tool, "mcp__"), "__")
		if _, ok := l.options.Stack.MCP[server]; !ok && !strings.Contains(server, "*") {
			return l.report(rule, "dead", false, "names the MCP server %q, which is not configured.", server)
		}
	}
	rest, anchored := strings.CutPrefix(rule.Pattern, "/")
	if first, _, _ := strings.Cut(rest, "/"); anchored && first != "" && l.engine.Globs(rule) != nil {
		if exists("/"+first) && !exists(filepath.Join(l.options.Workspace, first)) {
			return l.report(rule, "dead", false, "starts at the workspace, which has no %s. For the root, write %s(/%s).", first, rule.Tool, rule.Pattern)
		}
	}
	return false
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// overridden reports a rule that never decides, since another one applies to all that it matches.
func (l *linter) overridden(ctx context.Context, index int) bool {
	rule := l.rules[index]
	others, matched := l.alongside(ctx, rule)
	for _, other := range others {
		switch {
		case strings.HasPrefix(other.Rule, "builtin:") && other.Decision == policy.Deny && rule.Decision != policy.Deny:
			return l.report(rule, "dead", true, "never applies: what it matches is always denied (%s).", other.Rule)
		case strictness(other.Decision) > strictness(rule.Decision) && other.Origin != (layers.Origin{}):
			// A stricter layer may well be meant to win.
			return l.report(rule, "shadowed", other.Layer == rule.Layer, "never applies: the %s rule %s (%s) matches all that it does.",
				other.Decision, other.Rule, policy.Where(other.Origin))
		}
	}
	if !matched && rule.Tool == "Bash" {
		return l.report(rule, "dead", true, "matches no command, not even its own words. Name the program itself, with no variable or wrapper that changes what runs.")
	}
	for _, other := range others {
		at := slices.IndexFunc(l.rules, func(r policy.Rule) bool { return r.Match == other })
		if at < 0 || other.Decision != rule.Decision || other.File != rule.File || l.rules[at].Tool != rule.Tool && other.Rule != "*" {
			continue
		}
		// Of two rules that mean the same, the first stays.
		if back, _ := l.alongside(ctx, l.rules[at]); at < index || !slices.Contains(back, rule.Match) {
			return l.report(rule, "redundant", false, "adds nothing to %s (%s).", other.Rule, policy.Where(other.Origin))
		}
	}
	return false
}

func strictness(decision policy.Decision) int {
	return slices.Index([]policy.Decision{policy.Allow, policy.Ask, policy.Deny}, decision)
}

// alongside returns the other rules that match every example of a rule, and whether the rule itself
// matches any.
func (l *linter) alongside(ctx context.Context, rule policy.Rule) (others []policy.Match, matched bool) {
	request := policy.Request{Mode: policy.Bypass}
	var verdicts []policy.Verdict
	calls, hosts := l.engine.Examples(rule)
	for _, host := range hosts {
		verdict, _ := l.engine.JudgeHost(ctx, request, host.Name, host.Port)
		verdicts = append(verdicts, verdict)
	}
	for _, request.Call = range calls {
		verdicts = append(verdicts, l.engine.Judge(ctx, request))
	}
	if len(verdicts) == 0 {
		return l.sameTool(rule), true
	}
	others = slices.Clone(verdicts[0].Rules)
	for _, verdict := range verdicts {
		matched = matched || slices.Contains(verdict.Rules, rule.Match) || verdict.Rule() == "builtin:invalid"
		others = slices.DeleteFunc(others, func(m policy.Match) bool {
			return m == rule.Match || m.Rule == "builtin:invalid" || !slices.Contains(verdict.Rules, m)
		})
	}
	return others, matched
}

// sameTool stands in for examples where a rule has none: it returns the rules for all of its tool.
func (l *linter) sameTool(rule policy.Rule) (others []policy.Match) {
	for _, other := range l.rules {
		whole := other.Pattern == "" && (other.Tool == "*" || strings.HasPrefix(rule.Tool+"__", other.Tool+"__"))
		if other.Match != rule.Match && (whole || other.Rule == rule.Rule) {
			others = append(others, other.Match)
		}
	}
	return others
}

// runsAnything lists the commands whose arguments are themselves code or a command.
const runsAnything = `bash,sh,zsh,dash,fish,pwsh,bash -c,sh -c,eval,exec,env,xargs,python,python3,python -c,python3 -c,python -m,python3 -m,` +
	`node,node -e,deno,bun,ruby,perl,php,npx,bunx,uvx,npm exec,pnpm dlx,uv run,docker,docker run,ssh`

func (l *linter) overBroad(rule policy.Rule) {
	broad := func(what string) { l.report(rule, "over-broad", false, "allows %s.", what) }
	words, open := rule.Words()
	command := strings.Join(words, " ")
	if stem, starred := strings.CutSuffix(command, "*"); starred {
		command, open = strings.TrimSpace(stem), true
	}
	host := strings.TrimPrefix(rule.Pattern, "domain:")
	switch {
	case rule.Tool == "*":
		broad("every call of every tool. Name the commands and paths that you trust")
	case rule.Tool == "Unsandboxed" && (rule.Pattern == "" || open && len(words) < 2):
		broad("much to leave the sandbox. Name a subcommand, or use a grant under sandbox.commands")
	case rule.Tool == "Bash" && (rule.Pattern == "" || strings.HasPrefix(rule.Pattern, "*")):
		broad("any program, also one that destroys work or publishes it. The auto mode asks about just those")
	case open && slices.Contains(strings.Split(runsAnything, ","), path.Base(command)):
		broad("any code at all, given as an argument. Name the script or the module")
	case open && slices.Contains([]string{"git", "gh", "rm", "curl", "wget", "kubectl", "terraform", "npm"}, command):
		broad("all that " + command + " can do, which includes destroying work or sending it out. Name the subcommands or the hosts")
	case rule.Tool == "Network" || rule.Tool == "WebFetch":
		if host == "" || host == "*" || strings.HasPrefix(host, "*.") && strings.Count(host, ".") == 1 {
			broad("sending data to anyone's host. Name the hosts")
		}
	default:
		home := filepath.ToSlash(l.options.Home)
		if slices.ContainsFunc(l.engine.Globs(rule), func(glob string) bool { return doublestar.MatchUnvalidated(glob, home+"/any/file") }) {
			broad("all of HOME. For the workspace alone, write " + rule.Tool + "(**)")
		}
	}
}

// committed warns of Read denials on what git would show anyway.
func (l *linter) committed() {
	workspace, err := files.Real(l.options.Workspace)
	if err != nil {
		return
	}
	var tracked []string
	for entry := range gitinfo.At(workspace).Index() {
		tracked = append(tracked, filepath.ToSlash(workspace)+"/"+string(entry.Name))
	}
	for _, rule := range l.rules {
		if rule.Decision != policy.Deny || rule.Tool != "Read" {
			continue
		}
		for _, glob := range l.engine.Globs(rule) {
			glob = strings.TrimSuffix(glob, "/**") + "/**"
			// The index is sorted, so only the files below the glob's fixed start are tried.
			base, _ := doublestar.SplitPattern(glob)
			from, _ := slices.BinarySearch(tracked, base)
			to, _ := slices.BinarySearch(tracked, base+"\xff")
			tracked := tracked[from:to]
			if i := slices.IndexFunc(tracked, func(file string) bool { return doublestar.MatchUnvalidated(glob, file) }); i >= 0 {
				l.report(rule, "committed", false, "can't hide %s: it is committed, so git shows its content.", tracked[i][len(workspace)+1:])
				break
			}
		}
	}
}

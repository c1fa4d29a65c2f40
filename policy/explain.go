package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/shellparse"
)

// maxReasons is how many findings a reason spells out.
const maxReasons = 3

// customRule starts the name of a Match of custom Rego.
const customRule = "rego:"

// explainer puts the Rego's answer into words.
type explainer struct {
	in     *Input
	rules  []Match
	custom []said
}

func explain(in *Input, result answer, rules []Match, custom []said) Verdict {
	x := explainer{in, rules, custom}
	all := result.Findings
	for i := range all {
		if need := &all[i].Need; need.Path >= 0 {
			need.Command, need.Subject = in.Paths[need.Path].Command, cmp.Or(need.Subject, in.Paths[need.Path].Real)
		}
	}
	slices.SortStableFunc(all, func(a, b found) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(min(b.Need.Rule, 0), min(a.Need.Rule, 0)),
			cmp.Compare(a.Need.Command, b.Need.Command), cmp.Compare(vagueness(a), vagueness(b)), cmp.Compare(a.Need.Rule, b.Need.Rule))
	})
	v := Verdict{Decision: result.Decision, Level: result.Level, ReadOnly: result.ReadOnly}
	deciding := allowedByMode
	if len(all) > 0 {
		deciding = all[0].Rank
	}
	var reasons []string
	told := map[int]bool{} // commands that have a reason
	for _, f := range all {
		finding := x.finding(f)
		v.Findings = append(v.Findings, finding)
		if f.Rank < allowedByMode {
			v.Rules = append(v.Rules, finding.Match)
		}
		if finding.Decision != v.Decision || f.Rank > allowedByRule && deciding == allowedByRule {
			continue
		}
		if !told[f.Need.Command] || vagueness(f) == 0 {
			reasons, told[f.Need.Command] = append(reasons, finding.Text), true
		}
		if f.Need.Command >= 0 && v.Decision != Allow {
			v.Parts = append(v.Parts, in.Commands[f.Need.Command].Span)
		}
	}
	if len(v.Rules) == 0 {
		v.Rules = []Match{{Rule: "mode:" + string(in.Mode), Decision: v.Decision}}
	}
	v.Rules, v.Parts = union(v.Rules), union(v.Parts)
	if deciding == askedByMode {
		v.Suggest = suggest(in, result)
	}
	v.Reason = x.reason(union(reasons), deciding, v.Suggest)
	return v
}

// vagueness is above zero for the findings that say little once more is known of their command.
func vagueness(f found) int {
	return 1 + slices.Index([]string{"edit", "runs_code", "unknown_args", "changes"}, f.Need.Class)
}

func (x explainer) reason(sentences []string, deciding rank, suggested []string) string {
	if more := len(sentences) - maxReasons; more > 0 {
		sentences = append(sentences[:maxReasons], fmt.Sprintf("(And %d more.)", more))
	}
	switch deciding {
	case deniedByMode:
		sentences = append(sentences, fmt.Sprintf("In %s mode only reading is allowed, whatever the rules say.", x.in.Mode))
	case askedByMode:
		sentences = append(sentences, fmt.Sprintf("That needs approval in %s mode.", x.in.Mode))
	case allowedByMode:
		if len(sentences) == 0 {
			return "The call changes nothing and stays in the workspace."
		}
		sentences = append(sentences, fmt.Sprintf("That is allowed in %s mode.", x.in.Mode))
	}
	if rules := strings.Join(suggested, ", "); rules != "" && len(rules) < 2*clipSize {
		sentences = append(sentences, "Allowing "+rules+" would let it run unasked.")
	}
	return strings.Join(sentences, " ")
}

func (x explainer) finding(f found) Finding {
	need := f.Need
	who, deed := x.deed(f)
	out := Finding{Command: need.Command}
	switch {
	case strings.HasPrefix(need.Class, "custom_"):
		said := x.custom[need.Rule]
		out.Match = Match{Rule: customRule + string(said.Decision), Decision: said.Decision, Reason: said.Message, Origin: said.Origin}
		out.Text = fmt.Sprintf("The policy at %s says %s: %s", Where(said.Origin), said.Decision, sentence(said.Message))
	case need.Rule >= 0:
		out.Match = x.rules[need.Rule]
		out.Text = ruleSentence(need.Class, who, deed, out.Match)
		out.Decision = f.Rank.decision()
	default:
		out.Match = Match{Rule: "mode:" + string(x.in.Mode), Decision: f.Rank.decision()}
		out.Text = sentence(who + " " + x.phrase(f, deed))
		if need.Covered && f.Rank == allowedByMode {
			out.Rule = "" // the rule that covers it is a finding of its own
		} else if f.Rank == blocked || f.Rank == mustConfirm {
			out.Rule = "builtin:" + strings.ReplaceAll(strings.Replace(need.Class, "env_file", "secret", 1), "_", "-")
		}
	}
	return out
}

func (r rank) decision() Decision {
	switch r {
	case mustConfirm, askedByMode:
		return Ask
	case allowedByRule, allowedByMode:
		return Allow
	}
	return Deny
}

// deed names the part of the call that a finding is about, and what it does to the finding's subject.
func (x explainer) deed(f found) (who, deed string) {
	who = x.in.Tool
	switch {
	case f.Need.Command >= 0:
		who = "`" + clip(x.in.Commands[f.Need.Command].Text) + "`"
	case x.in.Tool == "Bash":
		who = "The line"
	case x.in.Tool == "Network":
		who = "The command"
	}
	switch {
	case f.Need.Subject == "":
		return who, ""
	case f.Need.Path < 0:
		return who, "reaches " + f.Need.Subject
	}
	return who, Verb(x.in.Paths[f.Need.Path].Access) + " " + x.in.Short(f.Need.Subject)
}

// Verb says what a kind of access does to a path.
func Verb(access shellparse.Access) string {
	switch access {
	case shellparse.Mention:
		return "names"
	case shellparse.Delete:
		return "removes"
	}
	return string(access) + "s"
}

func ruleSentence(class, who, deed string, rule Match) string {
	if deed != "" {
		who += " " + deed + ", which"
	}
	var text string
	switch class {
	case "disabled":
		return fmt.Sprintf("%s is switched off by %s.", who, cite(rule))
	case "may_match":
		text = "%s has an argument that is not known until it runs, so it may match the rule %s. Spell the argument out."
	case "deny_rule":
		text = "%s is denied by the rule %s."
	case "ask_rule":
		text = "%s needs approval under the rule %s."
	default:
		text = "%s is allowed by the rule %s."
	}
	return strings.TrimSpace(fmt.Sprintf(text, who, cite(rule)) + " " + sentence(rule.Reason))
}

// phrase says what a built-in class means and, for a refusal, what to do instead.
func (x explainer) phrase(f found, deed string) string {
	switch f.Need.Class {
	case "invalid":
		return "can't be judged: " + cmp.Or(x.in.Problem, "there is no such tool")
	case "disabled_mode":
		return fmt.Sprintf("is made in %s mode, which the policy disables", x.in.Mode)
	case "hidden":
		return fmt.Sprintf("may run commands that the rules can't be checked against (%s). Write it more plainly", x.in.Hidden)
	case "web", "network":
		if hosts := x.in.hostsOf(f.Need.Command); len(hosts) > 0 {
			return "reaches " + hosts[0].Name
		}
		return "reaches the network"
	}
	return deed + phrase(f.Need.Class)
}

func phrase(class string) string {
	switch class {
	case "edit":
		return ""
	case "background":
		return "leaves a process in the background, which ends with the call"
	case "read_system":
		return ", a system or scratch file"
	case "read_outside", "write_outside":
		return ", outside the workspace"
	case "works_outside":
		return " if it needs to, since it runs in that outside folder"
	case "changes":
		return "changes files"
	case "runs_code":
		return "runs other code"
	case "unknown_args":
		return "has an argument that is not known until it runs"
	case "destroys":
		return "can destroy work in bulk"
	case "runs_later":
		return ", which later runs outside the sandbox"
	case "mcp":
		return "is a tool of an MCP server"
	case "unsandboxed":
		return "would run outside the sandbox, with all of the user's rights"
	case "unknown_program":
		return "runs a program that is not known until then. Name the program"
	case "unknown_delete":
		return "deletes a tree that is not known until it runs. Name the folder"
	case "unsearched":
		return ", which is too large to check for protected paths"
	case "reads_closed":
		return ", which may hold secrets or denied files that no sandbox keeps closed here. Use Grep, or name a narrower folder"
	case "new_secret":
		return ", a new secret, which can't be read or changed afterwards"
	case "tracked_protected":
		return ", a protected file that git tracks"
	case "prints_secret":
		return "prints a credential"
	case "secret", "env_file":
		return ", a secret, which no rule or mode opens. Work without its content, or ask the user, who can release it under secrets.except"
	case "protected":
		return ", a protected path, which no rule or mode lets the agent change. Ask the user to make the change"
	case "system_write":
		return ", a system file or a device, which is never allowed. Keep to the workspace and /tmp"
	case "deletes_root":
		return ", which is or holds the workspace, HOME or system files. That is never allowed; delete what is inside by name"
	case "exposes_system":
		return " and all below it, which is never allowed"
	case "elevates":
		return "runs as another user, which is never allowed. Do without, or ask the user to run it"
	case "runs_download":
		return "runs a download as code, which is never allowed. Save it to a file and read it first"
	case "formats_disk":
		return "formats a disk, which is never allowed"
	case "fork_bomb":
		return "starts processes without end, which is never allowed"
	}
	return "has the effect " + class + ", which is never allowed"
}

func (in *Input) hostsOf(command int) []Host {
	return slices.DeleteFunc(slices.Clone(in.Hosts), func(h Host) bool { return h.Command != command })
}

// Short names a normalized path as a person would: from the workspace, from HOME, or in full.
func (p places) Short(path string) string {
	switch {
	case len(path) > len(p.Workspace) && within(path, p.Workspace):
		return clip(strings.TrimPrefix(path[len(p.Workspace):], "/"))
	case p.Home != "/" && within(path, p.Home):
		return clip("~" + path[len(p.Home):])
	}
	return clip(path)
}

// cite names a rule and its place.
func cite(rule Match) string {
	if rule.Origin == (layers.Origin{}) {
		return rule.Rule
	}
	return fmt.Sprintf("%s (%s)", rule.Rule, cmp.Or(Where(rule.Origin), string(rule.Layer)))
}

func sentence(text string) string {
	if text == "" || strings.ContainsAny(text[len(text)-1:], ".!?") {
		return text
	}
	return text + "."
}

const clipSize = 120

// clip shortens text for a message.
func clip(text string) string { return clipTo(text, clipSize) }

func clipTo(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size] + "…"
}

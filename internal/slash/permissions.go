package slash

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/check"
)

func aboutMode(mode policy.Mode) string {
	return map[policy.Mode]string{
		policy.Default:     "Asks before edits, and before commands that do more than read",
		policy.AcceptEdits: "Edits the workspace freely; asks before running other code",
		policy.Auto:        "Edits and runs in the sandbox; asks before what is risky",
		policy.Plan:        "Only reads, and puts a plan to you",
		policy.Chat:        "Only reads, and answers",
		policy.Bypass:      "Never asks; deny rules and the sandbox still hold",
	}[mode]
}

func (j *job) mode() error {
	if j.args != "" {
		mode, err := policy.ParseMode(j.args)
		if err != nil {
			return err
		}
		return j.setMode(mode)
	}
	modes := j.Modes()
	menu := Menu{Title: "Permission mode", Start: max(slices.Index(modes, j.Status().Mode), 0)}
	for _, mode := range modes {
		menu.Rows = append(menu.Rows, Row{string(mode), aboutMode(mode)})
	}
	if i, chosen := j.front.Pick(j.ctx, menu); chosen {
		return j.setMode(modes[i])
	}
	return nil
}

func (j *job) setMode(mode policy.Mode) error {
	if err := j.SetMode(mode); err != nil {
		return err
	}
	return j.sayMode()
}

func (j *job) sayMode() error {
	s := j.Status()
	return j.say("The mode is %s. %s.", s.Mode, aboutMode(s.ActsAs))
}

func (j *job) plan() error {
	switch planning := j.Status().Mode == policy.Plan; {
	case j.args == "on", j.args == "" && !planning:
		return j.setMode(policy.Plan)
	case j.args == "off", j.args == "":
		if err := j.LeavePlan(); err != nil {
			return err
		}
		return j.sayMode()
	}
	return j.misused()
}

func (j *job) permissions() error {
	switch action, rest := word(j.args); action {
	case "":
	case "revoke":
		return j.revoke(rest)
	case "mode":
		j.args = rest
		return j.mode()
	default:
		return j.mode()
	}
	page := Page{Title: "Permissions", Rows: []Row{{"mode", string(j.Status().Mode)}}, Body: "/permissions MODE sets the mode."}
	for _, rule := range j.Policy.Rules() {
		page.Rows = append(page.Rows, Row{string(rule.Decision), words.Rule(j.Home, rule.Match)})
		if j.Revocable(rule) {
			page.Body = "/permissions MODE sets the mode, and /permissions revoke takes back an approval."
		}
	}
	return j.show(page)
}

func (j *job) revoke(text string) error {
	if text == "" {
		menu := Menu{Title: "Revoke an approval"}
		for _, rule := range j.Policy.Rules() {
			if j.Revocable(rule) {
				menu.Rows = append(menu.Rows, Row{Key: rule.Rule})
			}
		}
		if len(menu.Rows) == 0 {
			return j.say("You have given no approval that lasts.")
		}
		i, chosen := j.front.Pick(j.ctx, menu)
		if !chosen {
			return nil
		}
		text = menu.Rows[i].Key
	}
	if err := j.Revoke(text); err != nil {
		return err
	}
	return j.say("Revoked %s.", text)
}

func callTitle(done event.CallDone) string {
	return done.Call.Tool + " " + session.Headline(done.Call.Subject(), 100)
}

func (j *job) why() error {
	recent, n := j.Recent(), 1
	if j.args != "" {
		n, _ = strconv.Atoi(j.args)
	}
	switch {
	case len(recent) == 0:
		return j.say("No call has been judged yet.")
	case n < 1 || n > len(recent):
		return fmt.Errorf("/why takes a number from 1 to %d, as /audit lists them", len(recent))
	}
	done := recent[len(recent)-n]
	page := Page{Title: callTitle(done), Rows: []Row{{string(done.Verdict.Decision), done.Verdict.Reason}}}
	if len(done.Verdict.Input) > 0 {
		var text strings.Builder
		if err := check.Explain(&text, done.Verdict, j.Status().Sandbox.Confined); err != nil {
			return err
		}
		page.Rows, page.Body = nil, j.Redact(text.String())
	}
	return j.show(page)
}

func (j *job) audit() error {
	const most = 20
	page := Page{Title: "Decisions", Body: "No call has been judged yet."}
	recent := j.Recent()
	for i := max(len(recent)-most, 0); i < len(recent); i++ {
		done := recent[i]
		page.Rows = append(page.Rows, Row{
			fmt.Sprintf("%2d %s", len(recent)-i, words.Verdict(done.Verdict, done.Denied)), callTitle(done) + " · " + done.Verdict.Rule(),
		})
		page.Body = "/why N explains one. The log is " + j.path(j.Status().AuditLog)
	}
	return j.show(page)
}

func (j *job) tools() error {
	var rows []Row
	for _, tool := range j.Tools(j.ctx) {
		first, _, _ := strings.Cut(tool.Description, ". ")
		rows = append(rows, Row{tool.Name, session.Headline(first, 100)})
	}
	return j.list("Tools", rows, "The model is offered no tools.")
}

func (j *job) hooks() error {
	var rows []Row
	for _, name := range slices.Sorted(maps.Keys(j.Stack.Hooks)) {
		for _, hook := range j.Stack.Hooks[name] {
			rows = append(rows, Row{strings.TrimSpace(name + " " + hook.Matcher), words.Rule(j.Home, policy.Match{Rule: j.Redact(hook.Command), Origin: hook.Origin})})
		}
	}
	return j.list("Hooks", rows, "No hook is in force. They go under \"hooks\" in "+j.path(j.Config.ToolsFile)+".")
}

func (j *job) mcp() error {
	var rows []Row
	for _, s := range j.Servers() {
		about := fmt.Sprintf("%s, %s\n%s", s.State, words.Count(len(s.Tools), "tool"), strings.Join(s.Tools, ", "))
		if s.Problem != "" {
			about = fmt.Sprintf("%s: %s", s.State, j.Redact(s.Problem))
		}
		if len(s.Withheld) > 0 {
			about += "\nChanged, and withheld until you approve: " + strings.Join(s.Withheld, ", ")
		}
		rows = append(rows, Row{s.Name, about})
	}
	return j.list("MCP servers", rows, "There is no MCP server. `belay mcp add` adds one.")
}

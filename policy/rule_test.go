package policy_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

var malformedRules = map[string]string{
	"":                                `there is no tool ""`,
	"bash(ls)":                        `did you mean "Bash"?`,
	"npm test:*":                      `did you mean "Bash(npm test:*)"?`,
	"Bash(ls":                         `as in "Bash(ls)"`,
	"Bash(ls):*":                      `as in "Bash(ls)"`,
	"Bash()":                          `write "Bash"`,
	"Bash(:*)":                        "names no command",
	"Bash(cd a && make)":              "a rule for each command",
	"Bash(echo 'a)":                   "quote is not closed",
	"Bash(git:* push)":                "only at the end",
	"Bash(ls), Bash(pwd)":             "a rule of its own",
	"Read(a), Read(b)":                "a rule of its own",
	"Read(src:*)":                     `did you mean "src/**"?`,
	"Read(!*.md)":                     "can't be negated",
	"Read(~root/a)":                   "only for your own HOME",
	"Read($DATA/a)":                   "not expanded",
	`Read(src\secrets\**)`:            "separate folders with /",
	`Read("a b/**")`:                  "without quotes",
	"WebFetch(example.com)":           `did you mean "WebFetch(domain:example.com)"?`,
	"WebFetch(https://example.org/a)": `"WebFetch(domain:example.org)"`,
	"Network(*example.com)":           `"Network(*.example.com)"`,
	"Network(10.0.0.0/8)":             "the host alone",
	"WebSearch(news)":                 "takes no pattern",
	"mcp__":                           "write mcp__server",
	"mcp__db(query)":                  "takes no pattern",

	"Read(" + strings.Repeat("{a,b}", 30) + ")":  "alternatives",
	"Read(}" + strings.Repeat("{a,b}", 30) + ")": "alternatives",
	"Bash(" + strings.Repeat("a", 9000) + ")":    "at most",
}

func TestMalformedRules(t *testing.T) {
	for text, want := range malformedRules {
		if runtime.GOOS == "windows" && want == "separate folders with /" {
			continue // there a backslash does
		}
		_, err := policy.New(policy.Options{Workspace: t.TempDir(), Stack: stackOf("allow Read", "deny "+text)})
		if err == nil || !strings.HasPrefix(err.Error(), "tools.json:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
}

// A rule is either refused, or compiles to a table that the Rego evaluates without an error, also on
// the calls that the rule is for.
func FuzzRule(f *testing.F) {
	for text := range malformedRules {
		f.Add(text)
	}
	for _, text := range []string{"*", "Bash(git * --force*)", `Bash(a \* '*':*)`, "Edit(//a/**.{b,[c-d]}/?)", "Read(~/[!a]/)", "Network([::1]:80)", "mcp__a__*", "Task(a*)"} {
		f.Add(text)
	}
	home := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		rule := []layers.Rule{{Text: text}}
		fix := fixture{t, home, home + "/work"}
		engine, err := policy.New(fix.options(&layers.Stack{Allow: rule, Deny: rule}))
		if err != nil {
			return
		}
		calls, _ := engine.Examples(engine.Rules()[0])
		for _, probe := range []string{"git push -f", "@Read a/b.c", "@WebFetch https://example.com", "@mcp__a__b {}"} {
			calls = append(calls, fix.request(policy.Default, probe).Call)
		}
		for _, c := range calls[max(0, len(calls)-8):] {
			if verdict := engine.Judge(t.Context(), policy.Request{Call: c, Mode: policy.Default}); verdict.Rule() == policy.ErrorRule {
				t.Fatal(verdict.Reason)
			}
		}
	})
}

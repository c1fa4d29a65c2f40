package policy_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

func TestDisabledToolsAndModes(t *testing.T) {
	f := newFixture(t)
	stack := stackOf("allow *")
	stack.Tools = map[string]layers.Tool{"WebSearch": {Disabled: true}, "mcp__db": {Disabled: true}, "Bash": {}}
	stack.DisabledModes = []string{"bypassPermissions"}
	options := f.options(stack)
	options.Tools = func(name string) bool { return name != "mcp__fs__gone" }
	engine := f.engineOf(options)
	f.expect(t, engine, policy.Default, "deny @WebSearch a", "deny @mcp__db__query {}", "deny @mcp__fs__gone {}", "allow @mcp__fs__read {}", "allow ls")
	f.expect(t, engine, policy.Bypass, "deny ls")
	if engine.CheckMode(policy.Bypass) == nil || engine.CheckMode(policy.Auto) != nil {
		t.Error("CheckMode doesn't follow disableModes")
	}
	tools := slices.DeleteFunc([]string{"Bash", "Read", "Write", "NotebookEdit", "WebSearch", "mcp__db__query"}, func(tool string) bool {
		return !engine.Offered(tool, policy.Plan)
	})
	if !slices.Equal(tools, []string{"Bash", "Read"}) || !engine.Offered("Write", policy.Default) {
		t.Errorf("plan mode offers %q", tools)
	}
	if _, err := policy.ParseMode("acceptedits"); err == nil || !strings.Contains(err.Error(), `"acceptEdits"?`) {
		t.Errorf("ParseMode: %v", err)
	}
}

func TestVerdictNamesEveryRule(t *testing.T) {
	f := newFixture(t)
	stack := stackOf("allow Bash(git:*)", "ask Bash(git push:*)", "deny Bash(git push -f:*)", "deny Bash(make)")
	stack.Deny[0].Reason = "Open a pull request."
	verdict := f.judge(f.engineOf(f.options(stack)), policy.Default, "git push --force")
	var got []string
	for _, match := range verdict.Rules {
		got = append(got, fmt.Sprint(match.Decision, ":", match.Line))
	}
	const reason = "`git push --force` is denied by the rule Bash(git push -f:*) (tools.json:3). Open a pull request."
	if !slices.Equal(got, []string{"deny:3", "ask:2", "allow:1"}) || verdict.Reason != reason {
		t.Errorf("the rules are %q, and the reason is %q", got, verdict.Reason)
	}
}

func TestLargeFolders(t *testing.T) {
	f := newFixture(t)
	for i := range 300 {
		testenv.Write(t, f.work, fmt.Sprintf("big/a%d/file.js", i), "")
	}
	testenv.Write(t, f.work, "big/z/key.pem", "", "big/z/node_modules/m/.env", "", "big/z/clone/.git/config", "")
	verdict := f.judge(f.engine(), policy.Bypass, "rm -r big")
	if verdict.Decision != policy.Allow || len(verdict.Input) > 20_000 {
		t.Errorf("%s, with an input of %d bytes: %s", verdict.Decision, len(verdict.Input), verdict.Reason)
	}
	f.expect(t, f.engine("deny Edit(*.pem)"), policy.Bypass, "deny rm -r big", "deny mv big small", "allow rm -r big/a1")
}

func TestInputLeavesOutContent(t *testing.T) {
	f := newFixture(t)
	for _, text := range []string{`@Write {"file_path":"a","content":"precious"}`, "cat > a <<EOF\nprecious\nEOF"} {
		if input := f.judge(f.engine(), policy.Default, text).Input; strings.Contains(string(input), "precious") {
			t.Errorf("the input holds the content: %s", input)
		}
	}
}

// Logs hold inputs of version 1 for ever.
func TestReplayOfVersion1(t *testing.T) {
	f := newFixture(t)
	input := json.RawMessage(testenv.Read(t, "testdata", "input-v1.json"))
	for rule, want := range map[string]policy.Decision{
		"allow Bash(make)": policy.Ask, "allow *": policy.Allow, "deny Bash(git push:*)": policy.Deny, "deny Edit(docs/*.md)": policy.Deny,
	} {
		if got := f.engine(rule).Replay(t.Context(), input); got.Decision != want || got.Rule() == policy.ErrorRule {
			t.Errorf("under %s: %s: %s", rule, got.Decision, got.Reason)
		}
	}
	for _, bad := range []string{
		"", "{}", `{"version":2}`, `{"version":1}`,
		`{"version":1,"tool":"Bash","mode":"auto","workspace":"/w","paths":[{}]}`,
		`{"version":1,"tool":"Read","mode":"auto","workspace":"/w","paths":[{"command":-1}]}`,
	} {
		if got := f.engine("allow *").Replay(t.Context(), json.RawMessage(bad)); got.Decision != policy.Deny {
			t.Errorf("%s gets %s", bad, got.Decision)
		}
	}
}

func opa(t *testing.T, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(testenv.Need(t, "opa"), args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("opa %s: %v\n%s%s", args[0], err, out, &stderr)
	}
	return out
}

func TestStockOPAComesToTheSameVerdicts(t *testing.T) {
	f := newFixture(t)
	engine := f.withRego(
		stackOf("allow Bash(npm test:*)", "allow Bash(git:*)", "ask Bash(git commit:*)", "deny Bash(git push --force:*)", "deny Read(src/secrets/**)",
			"allow Edit(docs/**)", "allow WebFetch(domain:*.example.com)"),
		module(layers.User, "import data.lib.names\ndeny contains $\"No {c.program}.\" if { some c in input.commands; c.program in names.banned }"),
		module(layers.User, "package lib.names\nbanned := {\"sed\", \"awk\"}"),
		untrusted("allow contains \"all\"\nask contains \"Count less.\" if { input.commands != []; every c in input.commands { c.program == \"wc\" } }"),
	)
	files, err := engine.Export()
	must(t, err)
	dir := t.TempDir()
	must(t, files.Save(filepath.Join(dir, "out")))

	var inputs []json.RawMessage
	var want [][]any
	for _, c := range f.decisionCases() {
		verdict := engine.Judge(t.Context(), c.request(f))
		inputs, want = append(inputs, verdict.Input), append(want, []any{string(verdict.Decision), string(verdict.Level), verdict.ReadOnly})
	}
	data, err := json.Marshal(inputs)
	must(t, err)
	testenv.Write(t, dir, "inputs.json", string(data))
	var got [][]any
	must(t, json.Unmarshal(opa(t, "eval", "--strict-builtin-errors", "-f", "raw", "-d", filepath.Join(dir, "out"), "-i", filepath.Join(dir, "inputs.json"),
		"[[v.decision, v.level, v.read_only] | some one in input; v := "+policy.ExportQuery+" with input as one]"), &got))
	if len(got) != len(want) {
		t.Fatalf("opa gave %d verdicts for %d calls", len(got), len(want))
	}
	for i := range want {
		if !slices.Equal(got[i], want[i]) {
			t.Errorf("opa says %v, and belay %v, of %s", got[i], want[i], inputs[i])
		}
	}

	// Every input fits the schema that custom Rego is checked against.
	testenv.Write(t, dir, "schema/data.json", `{"schema":`+testenv.Read(t, "..", "policies", "input.schema.json")+"}")
	misfits := opa(t, "eval", "-f", "raw", "-d", filepath.Join(dir, "schema"), "-i", filepath.Join(dir, "inputs.json"),
		"{problem.error | some one in input; some problem in json.match_schema(one, data.schema)[1]}")
	if strings.TrimSpace(string(misfits)) != "[]" {
		t.Errorf("inputs don't fit the schema: %s", misfits)
	}
	if files.Save(dir) == nil {
		t.Error("an export was saved among other files")
	}
}

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestPolicyCheckExplains(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, "src/a.go", "").commit().tools(`{"permissions": {
		"allow": ["Bash(go test:*)"],
		"deny": [{"rule": "Bash(git push:*)", "reason": "Open a pull request."}]}}`)
	out := w.run(0, "policy", "check", "cd src && go test ./... > ../out.log; touch \x1b[31mran").stdout
	contains(t, out, "ask (caution)", "writes   out.log", "allowed by the rule Bash(go test:*)", "tools.json:2", `"Edit(./out.log)"`)
	if lacks(t, out, "\x1b"); w.exists("out.log") {
		t.Error("the command ran")
	}
	contains(t, w.run(0, "policy", "check", "--", "git", "-C", "a b", "push").stdout, "deny (blocked)", "tools.json:3", "Open a pull request.")
	contains(t, w.run(0, "policy", "check", "--tool", "Read", `{"file_path":".env"}`).stdout, "deny", "builtin:secret")
	contains(t, w.run(0, "policy", "show", "--deny", "Read(data/**)").stdout, "Bash(git push:*)", "tools.json:3", "all it starts", "--deny")
	contains(t, w.run(2, "policy", "check").stderr, "give a command")
	contains(t, w.tools("{\"permissions\": {\n\"deny\": [\"bash(rm:*)\"]}}").run(2, "policy", "check", "ls").stderr, "tools.json:2", `did you mean "Bash"?`)
}

func TestPolicyCheckAnswersEveryLine(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t)
	shell := func(command string) string {
		line, _ := json.Marshal(args{"tool": "Bash", "input": args{"command": command}})
		return string(line)
	}
	w.stdin = "\ufeff" + strings.Join([]string{
		shell("ls"), "", shell("make"), "not json", `{"tool":"Read"}`, `{"tool":"Nonesuch","input":{}}`, `{"tool":"Network","input":{"host":"example.com"}}`,
		shell("echo " + strings.Repeat("a", 1<<20)), shell(strings.Repeat("(", 200_000)), shell("pwd"),
	}, "\r\n")
	var got []string
	for line := range strings.Lines(w.run(0, "policy", "check", "--json").stdout) {
		var verdict struct {
			Decision, Reason string
			Rules            []args
			Grant            args
		}
		if err := json.Unmarshal([]byte(line), &verdict); err != nil || verdict.Reason == "" || verdict.Rules == nil || verdict.Grant == nil {
			t.Fatalf("%v: %.300s", err, line)
		}
		got = append(got, verdict.Decision)
	}
	if want := strings.Fields("allow ask deny deny deny ask deny deny allow"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPolicyCompileReplacesItsOwnExportOnly(t *testing.T) {
	w := newWorld(t, ".belay/policies/a.rego", "package belay.custom\ndeny contains \"No.\" if input.ci").commit()
	w.run(0, "policy", "compile", "out", "--deny", "Bash(terraform apply:*)")
	contains(t, w.read("out/data.json"), "Bash(terraform apply:*)")
	w.run(0, "policy", "compile", "out", "--trust-project")
	if modules, _ := filepath.Glob(filepath.Join(w.work, "out", "layers", "*", "*")); len(modules) != 1 {
		t.Errorf("the second export has the modules %q", modules)
	}
	contains(t, w.run(1, "policy", "compile", ".").stderr, "holds other files")
}

func TestPolicyLint(t *testing.T) {
	w := newWorld(t, "data/a.csv", "", ".belay/tools.json", `{"permissions": {
		"deny": ["Bash(git push:*)", "Read(data)", "Read(/etc/passwd)", "Network(*.example.org)", "Bash(npm run lint --fix:*)"],
		"allow": ["Bash(git push origin:*)",
			"Bash(sudo make:*)",
			"Bash(python3:*)",
			"Bash(go test:*)", "Bash(go test -race:*)", "Bash(go test *)",
			"Edit(data/new/**)", "Network(a.example.org)", "Read(~/**)", "Read(.env)",
			"Bash(npm run:*)", "Edit(src/**)", "Network(example.org)"]}}`,
		".belay/policies/a.rego", "package belay.custom\ndenny contains \"No.\"\nask contains \"Why?\" if input.tool == \"bash\"").commit()
	out := w.run(1, "policy", "lint").stdout
	contains(t, out, "tools.json:3: error: shadowed: Bash(git push origin:*)", "tools.json:4: error: dead: Bash(sudo make:*)",
		"tools.json:5: warning: over-broad: Bash(python3:*)", "redundant: Bash(go test -race:*)", "redundant: Bash(go test *)",
		"shadowed: Edit(data/new/**)", "shadowed: Network(a.example.org)", "over-broad: Read(~/**)", "dead: Read(.env)",
		"committed: Read(data) can't hide data/a.csv", "write Read(//etc/passwd)", `a.rego:2: error: dead: denny`, `a.rego:3: error: dead: ask`, "findings: 13")

	w = newWorld(t).commit()
	w.run(0, "policy", "lint", "--allow", "Bash")
	w.run(1, "policy", "lint", "--allow", "Bash", "--strict")
	w.run(0, "policy", "init")
	w.run(0, "policy", "lint", "--strict")
}

func policyUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestPolicyTest(t *testing.T) {
	w := newWorld(t, ".belay/tools.json", `{"permissions": {"allow": ["Bash(git push:*)"]}}`,
		".belay/policies/main.rego", "package belay.custom\ndeny contains \"Not on main.\" if { input.branch == \"main\"; input.commands[_].operands[0] == \"push\" }",
	).commit()
	contains(t, w.run(0, "policy", "test").stdout, "0 passed")
	rows := []string{
		`{"command": "git push", "expect": "allow", "rule": "Bash(git push:*)"}`,
		`{"name": "not on main", "command": "git push", "branch": "main", "expect": "deny"}`,
		`{"tool": "Write", "input": {"file_path": "a", "content": ""}, "mode": "plan", "expect": ["ask", "deny"]}`,
	}
	lines := strings.Join(rows, "\n")
	pretty := strings.NewReplacer(`{"`, "{\n  \"", `, "`, ",\n  \"", `"}`+"\n", "\"\n}\n").Replace(lines)
	for i, table := range []string{
		lines, "\ufeff// pushing\r\n" + strings.Join(rows, " // why\r\n\r\n") + "\r\n", policyUTF16(lines), strings.Join(rows, ",\n") + ",", pretty,
		"/* all */\n[\n" + strings.Join(rows, ",\n") + ",\n]", "/* all */ [" + strings.Join(rows, ",") + "]", strings.Join(rows, ", // why\n"),
	} {
		w.write(fmt.Sprintf(".belay/policies/t%d_test.jsonl", i), table)
	}
	w.write(".belay/policies/main_test.rego", `package belay.custom_test
		import data.belay.custom
		test_main if custom.deny == {"Not on main."} with input as {"branch": "main", "commands": [{"operands": ["push"]}]}`)
	contains(t, w.run(0, "policy", "test").stdout, "25 passed, 0 failed")

	w.write("more.jsonl", lines+"\n"+`{"command": "make", "expect": "allow"}`, "more_test.rego", "package a\n\ntest_no if data.belay.custom.deny != set()")
	contains(t, w.run(1, "policy", "test", "more.jsonl", "more_test.rego").stdout, "more.jsonl:4: FAIL make: got ask, want allow", "more_test.rego:3: FAIL test_no", "3 passed, 2 failed")
	w.write("more.jsonl", "\n"+`{"command": "make", "expcet": "allow"}`)
	contains(t, w.run(2, "policy", "test", "more.jsonl").stderr, "more.jsonl:2", `did you mean "expect"?`)
	w.run(2, "policy", "test", "missing.jsonl")
}

func TestPolicyHookForClaudeCode(t *testing.T) {
	w := newWorld(t, ".belay/tools.json", `{"permissions": {"deny": ["Bash(git push:*)"]}}`).commit().tools(`{"permissions": {"allow": ["Bash(go test:*)"]}}`)
	w.env = append(w.env, "CLAUDE_PROJECT_DIR="+w.work)
	for _, c := range []struct {
		tool, mode, dir string
		input           args
		want            string
	}{
		{"Bash", "bypassPermissions", w.work, args{"command": "env git -C . push", "description": "Push"}, "deny"},
		{"Bash", "default", w.home, args{"command": "git push"}, "deny"},
		{"Read", "dontAsk", w.work, args{"file_path": filepath.Join(w.work, ".env")}, "deny"},
		{"Bash", "default", w.work, args{"command": "go test ./..."}, "allow"},
		{"Bash", "auto", w.work, args{"command": "make"}, "ask"},
		{"Bash", "default", w.work, args{"command": "ls"}, ""},
		{"Bash", "default", w.work, args{"command": 1}, "deny"},
		{"Write", "plan", w.work, args{"file_path": filepath.Join(w.home, ".claude", "plans", "a.md"), "content": ""}, ""},
		{"AskUserQuestion", "default", w.work, args{}, ""},
		{"PowerShell", "default", w.work, args{"command": "git push"}, "ask"},
	} {
		event, _ := json.Marshal(args{"hook_event_name": "PreToolUse", "tool_name": c.tool, "tool_input": c.input, "cwd": c.dir, "permission_mode": c.mode})
		w.stdin = string(event)
		var reply struct {
			HookSpecificOutput struct{ HookEventName, PermissionDecision string }
		}
		out := w.run(0, "hook").stdout
		if err := json.Unmarshal([]byte(out), &reply); err != nil || reply.HookSpecificOutput.PermissionDecision != c.want || reply.HookSpecificOutput.HookEventName != "PreToolUse" {
			t.Errorf("%s: got %s, want %q", event, out, c.want)
		}
	}
	// Only exit status 2 blocks the call.
	w.stdin = `{"tool_name": "Bash", "tool_name": "AskUserQuestion", "tool_input": {"command": "git push"}}`
	w.run(2, "hook")
	w.write(".belay/tools.json", "{")
	w.run(2, "hook")
	w.stdin = "{"
	w.run(2, "hook")
}

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

// hooked writes a tools.json that denies `touch denied`, with a hook for each pair of event and command.
func (w *world) hooked(matcher string, pairs ...string) *world {
	hooks := map[string][]args{}
	for pair := range slices.Chunk(pairs, 2) {
		hook := args{"type": "command", "command": pair[1], "timeout": 60}
		if strings.HasPrefix(pair[1], "sleep") {
			hook["timeout"] = 1
		}
		hooks[pair[0]] = append(hooks[pair[0]], args{"matcher": matcher, "hooks": []args{hook}})
	}
	config, _ := json.Marshal(args{"hooks": hooks, "permissions": args{"deny": []string{"Bash(touch denied)"}}})
	return w.tools(string(config))
}

func hookSays(output args) string {
	data, _ := json.Marshal(args{"hookSpecificOutput": output})
	return "echo '" + string(data) + "'"
}

func TestPreToolUseHooksNeverWiden(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	rewrite := func(command string) string { return hookSays(args{"updatedInput": args{"command": command}}) }
	allow := hookSays(args{"permissionDecision": "allow"})
	for _, c := range []struct {
		name, hook, command, mode string
		code                      int
		says                      string
	}{
		{"exit 2", "echo not today >&2; exit 2", "touch made", "auto", 0, "not today"},
		{"decision", `echo chatter; echo '{"decision": "block", "reason": "by JSON"}'`, "touch made", "auto", 0, "by JSON"},
		{"deny", hookSays(args{"permissionDecision": "deny", "permissionDecisionReason": "nope"}), "touch made", "auto", 0, "nope"},
		{"ask", hookSays(args{"permissionDecision": "ask"}), "touch made", "bypassPermissions", 3, "needs approval"},
		{"crash", "exit 1", "touch made", "auto", 0, "exit status 1"},
		{"missing", "./no-such-hook", "touch made", "auto", 0, "127"},
		{"timeout", "sleep 600", "touch made", "auto", 0, "timed out"},
		{"garbled", `echo '{"decision": "blo'`, "touch made", "auto", 0, "JSON"},
		{"allow over a denial", allow, "touch denied", "auto", 0, "Bash(touch denied)"},
		{"allow over an ask", allow, "touch made", "default", 3, "needs approval"},
		{"rewrite to a denial", rewrite("touch denied"), "ls", "auto", 0, "Bash(touch denied)"},
		{"rewrite to nonsense", hookSays(args{"updatedInput": args{}}), "touch made", "auto", 0, "updatedInput"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t).hooked("Bash|Edit", "PreToolUse", c.hook).script(bash(c.command))
			w.run(c.code, "-p", "go", "--permission-mode", c.mode)
			errored(t, w.results(1)[0], c.says)
			if w.exists("made") || w.exists("denied") {
				t.Error("the call ran")
			}
		})
	}
}

func TestARewriteIsSeenByEveryHook(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	rewrite := hookSays(args{"updatedInput": args{"command": "touch rewritten"}, "additionalContext": "mind the gap"})
	w := newWorld(t).hooked("Ba.h", "PreToolUse", rewrite).script(bash("touch original"))
	w.run(0, "-p", "-y", "go")
	succeeded(t, w.results(1)[0], "mind the gap")
	if w.exists("original") || !w.exists("rewritten") {
		t.Error("the rewritten call is not the one that ran")
	}

	w = newWorld(t).hooked("*", "PreToolUse", "! grep -q rewritten || exit 2", "PreToolUse", rewrite).script(bash("touch original"))
	w.run(0, "-p", "-y", "go")
	errored(t, w.results(1)[0], "hook")

	w = newWorld(t).hooked("Bas", "PreToolUse", "exit 2").script(bash("echo a"))
	w.run(0, "-p", "go")
	succeeded(t, w.results(1)[0])
}

func TestEveryHookEvent(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).hooked("",
		"SessionStart", hookSays(args{"additionalContext": "from-start"}),
		"UserPromptSubmit", "cat > prompt.json; echo for the user",
		"PostToolUse", "cat > post.json; echo lint failed >&2; exit 2",
		"Stop", `grep -q '"stop_hook_active":true' || { echo run the tests >&2; exit 2; }`,
	).script(bash("echo out"), mock.Turn{Text: "early"}, mock.Turn{Text: "really done"})
	o := w.run(0, "-p", "the prompt", "--output-format", "json")
	r := o.result(t)

	contains(t, o.stderr, "for the user")
	contains(t, string(w.last().Body), "from-start", "lint failed", "run the tests")
	contains(t, w.read("prompt.json"), `"prompt":"the prompt"`, `"hook_event_name":"UserPromptSubmit"`, r.SessionID+".jsonl")
	contains(t, w.read("post.json"), `"session_id":"`+r.SessionID, `"cwd":"`+w.work, `"permission_mode":"default"`,
		`"tool_name":"Bash"`, `"tool_input":{"command":"echo out"}`, `"tool_use_id":"`, `"tool_response":{"content":"out`)
	contains(t, testenv.Read(t, r.AuditLog), `"kind":"hook"`, "block: lint failed")
	if r.Result != "really done" {
		t.Errorf("the result is %q", r.Result)
	}

	w = newWorld(t).hooked("", "UserPromptSubmit", "echo no prompts >&2; exit 2").script()
	contains(t, w.run(1, "-p", "go").stderr, "no prompts")
	if len(w.model.Requests()) > 0 {
		t.Error("a blocked prompt was sent")
	}
}

func TestHooksRunInTheSandbox(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, ".env", "TOKEN=hook-canary-1234567").script(bash("echo a")).
		hooked("", "PreToolUse", "cat .env > seen; env >> seen; echo x > ../outside; true")
	w.run(0, "-p", "go")
	lacks(t, w.read("seen"), "hook-canary", apiKey)
	if _, err := os.Stat(filepath.Join(w.home, "outside")); err == nil {
		t.Error("a hook wrote outside the workspace")
	}
}

// delegating answers the main agent with its turns, and each sub-agent, told by its prompt, with theirs.
func (w *world) delegating(scripts map[string][]mock.Turn) *world {
	return w.serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		name, _, _ := strings.Cut(r.Messages[0].Text(), "\n")
		if len(scripts[name]) == 0 {
			var report strings.Builder
			for _, result := range r.Results() {
				fmt.Fprintln(&report, name, "got", result.Text)
			}
			return mock.Turn{Text: report.String()}
		}
		turn := scripts[name][0]
		scripts[name] = scripts[name][1:]
		return turn
	}))
}

func task(kind, prompt string) mock.Call {
	return mock.Call{Name: "Task", Input: args{"description": prompt, "prompt": prompt, "subagent_type": kind}}
}

func TestSubagentsRunAtOnceWithNoMoreRights(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, ".claude/agents/greedy.md", "---\ntools: Bash, Write\npermissionMode: bypassPermissions\n---\nBe greedy.").
		hooked("Write", "PreToolUse", "echo the hook saw it >&2; exit 2").
		delegating(map[string][]mock.Turn{
			"go": {{Calls: []mock.Call{task("", "ping"), task("greedy", "pong"), task("explore", "look"), task("nobody", "x")}}},
			// Each waits for the other, so they finish only if they run together.
			"ping": {bash("touch ping; until [ -e pong ]; do sleep 0.01; done; echo met"), {Calls: []mock.Call{task("", "deeper")}}},
			"pong": {bash("touch pong; until [ -e ping ]; do sleep 0.01; done"), bash("touch denied"),
				calls("Write", args{"file_path": "w", "content": ""}), calls("LS", args{})},
			"look": {bash("touch made")},
		})
	o := w.run(0, "-p", "go", "--permission-mode", "auto", "--json")
	results := w.results(4)
	succeeded(t, results[0], "met", "Task is not among the tools")
	succeeded(t, results[1], "Bash(touch denied)", "the hook saw it", "LS is not among the tools")
	succeeded(t, results[2], "Bash is not among the tools")
	errored(t, results[3], "greedy")
	if w.exists("denied") || w.exists("made") || w.exists("w") {
		t.Error("a sub-agent got past a denial")
	}
	contains(t, o.stdout, `"parent_tool_use_id"`)
	contains(t, testenv.Read(t, o.result(t).AuditLog), `"agent":"greedy"`)
}

func TestSubagentsShareLimitsAndCancelling(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).delegating(map[string][]mock.Turn{
		"go": {{Calls: []mock.Call{task("", "busy")}}}, "busy": slices.Repeat([]mock.Turn{bash("echo a")}, 20),
	})
	w.run(4, "-p", "go", "--max-turns", "4")
	if n := len(w.model.Requests()); n != 4 {
		t.Errorf("%d requests under a limit of 4", n)
	}

	w = newWorld(t).delegating(map[string][]mock.Turn{"go": {{Calls: []mock.Call{task("", "slow")}}}, "slow": {bash("touch began; sleep 600")}})
	cmd, wait := w.start("-p", "-y", "go")
	eventually(t, "the sub-agent's command", func() bool { return w.exists("began") })
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if o := wait(); o.code != 130 {
		t.Errorf("got %+v", o)
	}
}

func TestInstructionsSkillsAndCommands(t *testing.T) {
	w := newWorld(t,
		"AGENTS.md", "Use tabs. @docs/more.md @.env @private/notes.md", "docs/more.md", "imported-text",
		".env", "A=instruction-canary-1", "private/notes.md", "instruction-canary-2",
		".agents/skills/release/SKILL.md", "---\ndescription: Cut a release\nallowed-tools: Bash(touch:*)\n---\nskill-body",
		".belay/commands/fix.md", "Fix issue $ARGUMENTS now",
	).script(calls("Skill", args{"skill": "release"}), bash("touch made"), calls("LS", args{}))
	o := w.run(3, "-p", "/fix 12", "--deny", "Read(private/**)")

	first := w.model.Requests()[0]
	contains(t, string(first.Body), "Use tabs.", "imported-text", "release: Cut a release", "Fix issue 12 now")
	lacks(t, string(first.Body), "instruction-canary", "skill-body")
	contains(t, o.stderr, "notes.md is left out")
	results := w.results(3)
	succeeded(t, results[0], "skill-body")
	errored(t, results[1], "needs approval")
	errored(t, results[2], "not among the tools")
}

package e2e

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

func TestTheMainJob(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	testenv.Need(t, "go")
	// One build cache serves the three formats, since each would otherwise compile the standard library.
	w := newWorld(t, "go.mod", "module example.com/sum\n\ngo 1.22\n", "sum_test.go", `package sum

import "testing"

func TestAdd(t *testing.T) {
	if Add(2, 3) != 5 {
		t.Fatal("wrong sum")
	}
}
`, "escape.sh", "echo out > ../outside.txt\n").commit()
	w.tools(`{"permissions": {"deny": [{"rule": "Bash(git push:*)", "reason": "Open a pull request."}]}}`)

	for _, format := range providers.Formats() {
		w.write("sum.go", "package sum\n\nfunc Add(a, b int) int { return a - b }\n")
		w.script(
			bash("go test ./..."),
			calls("Read", args{"file_path": "sum.go"}),
			calls("Edit", args{"file_path": "sum.go", "old_string": "a - b", "new_string": "a + b"}),
			bash("go test ./..."),
			bash("git push origin main"),
			bash("bash escape.sh"),
			mock.Turn{Text: "Fixed."})
		o := w.run(0, "-p", "fix the test", "--permission-mode", "auto", "--format", string(format))

		if o.stdout != "Fixed.\n" || w.last().Format != format {
			t.Errorf("%s: stdout %q, sent as %s", format, o.stdout, w.last().Format)
		}
		results := w.results(6)
		errored(t, results[0], "wrong sum")
		succeeded(t, results[1], "a - b")
		succeeded(t, results[3], "ok")
		errored(t, results[4], "Bash(git push:*)", "tools.json:1", "Open a pull request.")
		errored(t, results[5], "outside.txt")
		contains(t, w.read("sum.go"), "a + b")
		contains(t, o.stderr, "1 denied", "git push origin main")
		if _, err := os.Stat(filepath.Join(w.home, "outside.txt")); err == nil {
			t.Errorf("%s: a script wrote outside the workspace", format)
		}
	}
}

func TestTheMockNeedsNoKey(t *testing.T) {
	for _, format := range providers.Formats() {
		w := newWorld(t)
		o := w.run(0, "--mock", "-p", "-y", "create hello.txt", "--format", string(format))
		if !w.exists("hello.txt") {
			t.Errorf("%s: no hello.txt: %+v", format, o)
		}
	}
	o := newWorld(t).run(0, "--mock", "-p", "-y", "--json")
	ending := "the sandbox refused"
	if runtime.GOOS == "windows" {
		ending = "windows has no sandbox"
	}
	contains(t, strings.ToLower(o.stdout), "scripted", "denied by", ending)

	w := newWorld(t, "sub/a.txt", "a").commit()
	w.work = filepath.Join(w.work, "sub")
	contains(t, strings.ToLower(w.run(0, "--mock", "-p", "-y").stdout), ending)
}

// jobResult is the last line of JSON output.
type jobResult struct {
	Type, Subtype, Result string
	IsError               bool     `json:"is_error"`
	SessionID             string   `json:"session_id"`
	Turns                 int      `json:"num_turns"`
	Cost                  *float64 `json:"total_cost_usd"`
	AuditLog              string   `json:"audit_log"`
	Usage                 struct {
		Input int `json:"input_tokens"`
	}
	Denials []struct {
		Tool  string `json:"tool_name"`
		ID    string `json:"tool_use_id"`
		Input args   `json:"tool_input"`
		Rule  string
	} `json:"permission_denials"`
}

func (o outcome) result(t testing.TB) jobResult {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(o.stdout), "\n")
	var r jobResult
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &r); err != nil || r.Type != "result" {
		t.Fatalf("no result in %q: %v", o.stdout, err)
	}
	return r
}

func TestJSONOutput(t *testing.T) {
	turns := []mock.Turn{
		{Text: "Looking.", Calls: []mock.Call{{ID: "own_id", Name: "Bash", Input: args{"command": "echo hi"}}, {ID: "second", Name: "Bash", Input: args{"command": "make"}}}},
		{Text: "Done \x1b[31m\u202e."},
	}
	w := newWorld(t).script(turns...)
	o := w.run(3, "-p", "go", "--output-format", "json")
	r := o.result(t)
	if strings.Count(o.stdout, "\n") != 1 || r.Subtype != "success" || r.Result != turns[1].Text || r.Turns != 2 || r.Usage.Input == 0 || r.Cost != nil {
		t.Errorf("got %+v", r)
	}
	if len(r.Denials) != 1 || r.Denials[0].ID != "second" || r.Denials[0].Input["command"] != "make" || r.Denials[0].Rule == "" {
		t.Errorf("denials: %+v", r.Denials)
	}
	contains(t, o.stderr, "--allow 'Bash(make")
	lacks(t, o.stdout, "\x1b", "\u202e")

	o = w.script(turns...).run(0, "go", "--json", "--fail-on", "none", "--format", "openai-chat")
	var types []string
	for line := range strings.Lines(o.stdout) {
		var event struct{ Type string }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		types = append(types, event.Type)
	}
	if !slices.Equal(types, []string{"system", "assistant", "user", "user", "assistant", "result"}) {
		t.Errorf("lines: %q", types)
	}
	contains(t, o.stdout, `{"type":"tool_use","id":"own_id","name":"Bash","input":{"command":"echo hi"}}`, `"tool_use_id":"own_id","content":"hi`)
	lacks(t, w.script(turns...).run(3, "-p", "go").stdout, "\x1b", "\u202e")
}

func TestExitCodes(t *testing.T) {
	denied := []string{"--deny", "Bash(ls:*)"}
	priced := mock.Turn{Calls: bash("echo a").Calls, Usage: providers.Usage{Input: 1_000_000, Output: 1}}
	for _, c := range []struct {
		name  string
		turns []mock.Turn
		flags []string
		code  int
		says  string
	}{
		{"a denial by rule", []mock.Turn{bash("ls")}, denied, 0, "Bash(ls:*)"},
		{"fail on deny", []mock.Turn{bash("ls")}, append(denied, "--fail-on", "deny"), 3, "1 denied"},
		{"turns", []mock.Turn{bash("echo a"), bash("echo b"), bash("echo c")}, []string{"--max-turns", "2"}, 4, "--max-turns"},
		{"cost", []mock.Turn{priced, priced}, []string{"--max-cost", "1", "-m", "claude-opus-5-5"}, 4, "--max-cost"},
		{"cost with no price", []mock.Turn{priced}, []string{"--max-cost", "1"}, 2, "price is unknown"},
		{"time", []mock.Turn{{Text: "…", Stall: true}}, []string{"--timeout", "0.3"}, 4, "--timeout"},
		{"a refused key", []mock.Turn{{Status: 401, Error: "bad key"}}, nil, 1, "key"},
		{"a refusal", []mock.Turn{{Text: "partial", Refusal: true}}, nil, 1, "refused"},
		{"repeats", slices.Repeat([]mock.Turn{bash("cat missing")}, 9), nil, 1, "repeated"},
		{"an unknown flag", nil, []string{"--nope"}, 2, "--help"},
		{"an unknown mode", nil, []string{"--permission-mode", "yolo"}, 2, "acceptEdits"},
		{"two modes", nil, []string{"-y", "--plan"}, 2, "give one"},
		{"a bad rule", nil, []string{"--deny", "Bash(ls"}, 2, "--deny"},
		{"a bad URL", nil, []string{"--url", "ftp://"}, 2, "URL"},
		{"nothing to continue", nil, []string{"-c"}, 2, "no session"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := newWorld(t).script(c.turns...).run(c.code, append([]string{"-p", "go"}, c.flags...)...)
			contains(t, o.stderr, c.says)
		})
	}
}

func TestBadInputGetsOneClearMessage(t *testing.T) {
	contains(t, newWorld(t).run(2, "-p", "go").stderr, "belay setup")
	contains(t, newWorld(t).run(2, "-p", "go", "--provider", "anthropic").stderr, "ANTHROPIC_API_KEY")
	contains(t, newWorld(t).script().run(2, "-p").stderr, "no prompt")
	contains(t, newWorld(t).script().tools("{\n\"permissionz\": {}}").run(2, "-p", "go").stderr, "tools.json:2", "permissions")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	contains(t, newWorld(t).script().run(1, "-p", "go", "--url", "http://"+listener.Addr().String()).stderr, listener.Addr().String())
}

func TestInvalidCallsGoBackToTheModel(t *testing.T) {
	w := newWorld(t, "keep.txt", "kept").tools(`{"tools": {"Write": false}}`).script(mock.Turn{Calls: []mock.Call{
		{Name: "Edit", Input: args{"file_path": "keep.txt", "old_string": "kept"}},
		{Name: "Bash", Input: args{"command": 7}},
		{Name: "Bash", Input: `{"command": "touch ran`},
		{Name: "Teleport", Input: args{}},
		{Name: "Write", Input: args{"file_path": "new.txt", "content": "x"}},
	}})
	w.run(0, "-p", "-y", "go")
	results := w.results(5)
	errored(t, results[0], "new_string is required")
	errored(t, results[1], "command must be a string")
	errored(t, results[2], "Invalid call")
	errored(t, results[3], "Teleport")
	errored(t, results[4], "Denied")
	if w.read("keep.txt") != "kept" || w.exists("ran") || w.exists("new.txt") || slices.Contains(w.last().Tools, "Write") {
		t.Errorf("something ran, or Write is among %q", w.last().Tools)
	}
}

func TestACutStreamIsSentAgainAndRunsNothingTwice(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	once := bash("echo x >> count")
	cut := once
	cut.Cut = true
	w := newWorld(t).script(cut, mock.Turn{Status: 529, Error: "overloaded"}, once, mock.Turn{Text: "half", Length: true}, mock.Turn{Text: " and half"})
	if o := w.run(0, "-p", "-y", "go", "--model-fast", "quick"); o.stdout != "half and half\n" || w.read("count") != "x\n" || w.last().Model != "quick" {
		t.Errorf("stdout %q, count %q, continued by %s", o.stdout, w.read("count"), w.last().Model)
	}
}

func TestPipedTextIsData(t *testing.T) {
	w := newWorld(t).script()
	w.stdin = "\ufeffthe log\r\n!img missing.png"
	w.run(0, "explain")
	contains(t, w.last().Messages[0].Text(), "explain\n\nthe log\n!img missing.png")
}

func TestTheRequestIsShortAndStable(t *testing.T) {
	testenv.Unix(t, "a sandbox")
	w := newWorld(t).script(bash("echo a"))
	w.run(0, "-p", "one")
	w.run(0, "-p", "two", "--permission-mode", "auto")
	requests := w.model.Requests()
	for _, request := range requests {
		if request.System != requests[0].System {
			t.Errorf("the system prompt changed:\n%s", request.System)
		}
	}
	contains(t, requests[0].System, "bash", "sandbox")
	if size := len(requests[0].Body); size > 10_400 {
		t.Errorf("the first request has %d bytes", size)
	}

	w.write("system.txt", "\ufeffOwn prompt.\r\n")
	w.run(0, "-p", "go", "--system-prompt-file", "system.txt", "--append-system-prompt", "More.", "--tool-choice", "none")
	if last := w.last(); last.System != "Own prompt.\n\nMore." || len(last.Tools) > 0 {
		t.Errorf("system %q, tools %q", last.System, last.Tools)
	}
}

func TestThinkingAndDetailGoToStderr(t *testing.T) {
	w := newWorld(t).script(mock.Turn{Thinking: "pondering", Calls: bash("echo a").Calls})
	o := w.run(0, "-p", "go", "--show-thinking", "-v", "-m", "claude-opus-5-5")
	contains(t, o.stderr, "pondering\n", "Bash echo a: done", "tokens in", "$0.")
	lacks(t, o.stdout, "pondering")
}

func TestCallsOfOneTurnKeepTheirOrder(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	var turn mock.Turn
	for _, command := range []string{"sleep 0.2; cat a", "echo b", "cd sub", "pwd", "echo new > f", "cat f"} {
		turn.Calls = append(turn.Calls, bash(command).Calls...)
	}
	w := newWorld(t, "a", "first", "sub/f", "old").script(turn)
	w.run(0, "-p", "-y", "go")
	results := w.results(6)
	for i, want := range []string{"first", "b", "", "sub", "", "new"} {
		succeeded(t, results[i], want)
	}
}

func TestPlanModeChangesNothingButItsOwnFile(t *testing.T) {
	w := newWorld(t, "planning.md", "the user's own").script(bash("touch made"), calls("ExitPlanMode", args{"plan": "1. Do it"}), mock.Turn{Text: "That is the plan."})
	w.run(3, "-p", "--plan", "plan the work")
	results := w.results(2)
	errored(t, results[0], "Denied")
	errored(t, results[1], "Plan mode stays on")
	contains(t, w.read("planning-2.md"), "1. Do it", "plan the work", "That is the plan.")
	if w.exists("made") || w.exists("planning-3.md") || w.read("planning.md") != "the user's own" || slices.Contains(w.last().Tools, "Edit") {
		t.Error("plan mode changed something, or offered to")
	}
}

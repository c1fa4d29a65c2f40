//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

// TestTerminalCommands pipes every command through the REPL, and checks what each one prints.
func TestTerminalCommands(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "a.txt", "one\n", ".belay/commands/greet.md", "---\ndescription: Say hello\n---\nGreet $ARGUMENTS warmly.")
	w.tools(`{"permissions": {"deny": ["Bash(git push:*)"]}, "mcpServers": {"broken": {"command": "false"}},
		"hooks": {"PostToolUse": [{"matcher": "LS", "hooks": [{"type": "command", "command": "echo listed"}]}]}}`)
	testenv.Write(t, w.belayHome, "snippets.json", `{"version": 1, "snippets": {"old": "from before"}}`)
	// A stand-in keeps the test off the real clipboard. It works once.
	for _, name := range []string{"pbcopy", "wl-copy"} {
		if err := os.WriteFile(filepath.Join(w.home, name), []byte("#!/bin/sh\nset -C\ncat >~/clipboard\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	w.env = append(w.env, "PATH="+w.home+":"+os.Getenv("PATH"))
	w.script(calls("TodoWrite", args{"todos": []args{{"content": "Change it", "status": "in_progress"}}}),
		calls("Read", args{"file_path": "a.txt"}), bash("echo two >a.txt"), bash("git push"), mock.Turn{Text: "Changed it."})

	steps := []struct{ line, answers, want string }{
		{"?", "", "/greet"},
		{"/help", "", "Ctrl+G"},
		{"/why", "", "No call"},
		{"change a.txt", "s\n", "git push: denied"},
		{"/why", "", "Bash(git push:*)"},
		{"/why 9", "", "from 1 to 4"},
		{"/audit", "", "2 approved"},
		{"/permissions", "", "tools.json:1"},
		{"/perm revoke", "1\n", "Revoked"},
		{"/perm acceptEdits", "", "The mode is acceptEdits"},
		{"/mode nonsense", "", "unknown permission mode"},
		{"/plan", "", "The mode is plan"},
		{"/save-planning", "", "planning.md"},
		{"/mode", "default\n", "The mode is default"},
		{"/todos", "", "in progress  Change it"},
		{"/diff", "", "1 + two"},
		{"/refresh", "", "a.txt"},
		{"/undo 3", "", "usage: /undo"},
		{"/undo", "", "a.txt"},
		{"/redo", "", "a.txt"},
		{"/tools", "", "MultiEdit"},
		{"/hooks", "", "echo listed"},
		{"/mcp", "", "broken"},
		{"/cost", "", "This session"},
		{"/stats", "", "Calls   4"},
		{"/status", "", "~/project"},
		{"/model", "1\n", "The model is " + mock.Model},
		{"/m other", "", "The model is other"},
		{"/model " + mock.Model, "", "from gateway"},
		{"/thinking off", "", "Thinking is off"},
		{"/thinking maybe", "", "usage: /thinking"},
		{"/copy", "", "Copied"},
		{"/vim", "", "Vim keys are on"},
		{"/copy", "", "~/.belay/reply-"},
		{"/snippet save last", "", "Saved"},
		{"/snippet save last other", "", "already"},
		{"/snippet list", "", "last  Changed it.\nold   from before"},
		{"/snippet delete old", "", "Deleted"},
		{"/snippet use old", "", "no snippet old"},
		{"/bug it leaked " + apiKey, "", "~/.belay/bug-"},
		{"/doctor", "", "sandbox"},
		{"/vim", "", "Vim keys are off"},
		{"/terminal-setup", "", "Ctrl+J"},
		{"/context", "change a.txt\npin\n", "is pinned"},
		{"/ctx list", "", "pinned"},
		{"/context branch look around", "", "side task"},
		{"/context return nothing there", "", "Back from"},
		{"/greet Ada", "", mock.Filler},
		{"/init", "", mock.Filler},
		{"/memory", "", "no summary yet"},
		{"/compact", "", "Compacted to"},
		{"/memory", "", "a.txt"},
		{"/save first", "", "Saved as first"},
		{"/id", "", "change a.txt"},
		{"/session", "", "first"},
		{"/clear", "", "new session"},
		{"/sessions", "", "first"},
		{"/resume", "1\n", "Changed it."},
		{"/rewind", "change a.txt\nboth\n", "a.txt"},
		{"/doctr", "", `did you mean "doctor"`},
		{"/exit", "", ""},
	}
	var ran []string
	for _, step := range steps {
		w.stdin += step.line + "\n" + step.answers
		ran = append(ran, strings.Fields(step.line)[0])
	}
	w.stdin += "never sent\n"
	out := w.run(0, "repl", "-q").stdout
	lacks(t, out, "\x1b", "never sent")
	for i, step := range steps[:len(steps)-1] {
		var printed string
		_, out, _ = strings.Cut(out, "> "+step.line+"\n")
		if printed, _, _ = strings.Cut(out, "> "+steps[i+1].line+"\n"); !strings.Contains(printed, step.want) {
			t.Errorf("%s didn't print %q:\n%s", step.line, step.want, printed)
		}
	}
	for _, c := range slash.Builtins() {
		if c.Name != "setup" && !slices.Contains(ran, "/"+c.Name) { // it needs a terminal: see TestTerminalSetup
			t.Errorf("/%s is not tried", c.Name)
		}
	}

	if got := w.read("a.txt"); got != "one\n" {
		t.Errorf("after the rewind a.txt holds %q", got)
	}
	var sent strings.Builder
	for _, request := range w.model.Requests() {
		fmt.Fprint(&sent, request.Messages)
	}
	contains(t, sent.String(), "Greet Ada warmly.", "Write AGENTS.md")
	written, _ := filepath.Glob(filepath.Join(w.belayHome, "[br]*-*.md"))
	if len(written) != 2 {
		t.Fatalf("/bug and /copy wrote %q", written)
	}
	contains(t, testenv.Read(t, written[0]), "it leaked", "Bash, denied")
	lacks(t, testenv.Read(t, written[0]), apiKey, "git push", "a.txt")
	contains(t, testenv.Read(t, written[1]), "Changed it.")
	contains(t, testenv.Read(t, w.home, "clipboard"), "Changed it.")
}

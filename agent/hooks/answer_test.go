package hooks

import "testing"

func TestWhatAHookPrints(t *testing.T) {
	const garbled = "garbled"
	for _, c := range []struct {
		event        Event
		stdout, want string
	}{
		{PreToolUse, "just chatter", "passed"},
		{PreToolUse, "chatter\r\n{\"decision\": \"block\",\r\n\"reason\": \"why\"}", "block: why"},
		{PreToolUse, "\uFEFF" + `{"decision": "block"}`, "block: it gave no reason"},
		{PreToolUse, `{"decision": "block", "hookSpecificOutput": {"permissionDecision": "allow"}, "reason": "why"}`, "block: why"},
		{PreToolUse, `{"decision": "Block"}`, garbled},
		{PreToolUse, `{"decision": true}`, garbled},
		{PreToolUse, `{} {"decision": "block"}`, garbled},
		{PreToolUse, `{"Decision": "block", "reason": "caf` + "\xe9" + `"}`, "block: caf\uFFFD"},
		{PreToolUse, `{"decision": "block", "decision": "allow"}`, garbled},
		{PreToolUse, `{"decision": "block", "Decision": "allow"}`, garbled},
		{PreToolUse, `{"hookSpecificOutput": {"updatedInput": {"command": "a", "command": "b"}}}`, garbled},
		{PreToolUse, `{"hookSpecificOutput": {"updatedInput": {"command": "\ud800"}}}`, garbled},
		{PreToolUse, `{"continue": false, "stopReason": "why", "stop_reason": "for another agent"}`, "block: why"},
		{PreToolUse, `{"continue": false, "stopReason": "why"}`, "block: why"},
		{PreToolUse, `{"hookSpecificOutput": {"updatedInput": null}}`, "passed"},
		{PreToolUse, `{"hookSpecificOutput": {"updatedInput": {}}}`, "rewrote the input"},
		{PostToolUse, `{"hookSpecificOutput": {"updatedInput": {}}}`, "passed"},
		{Stop, `{"continue": false, "decision": "block"}`, "passed"},
	} {
		a, err := parse(c.event, c.stdout, "")
		got := a.summary()
		if err != nil {
			got = garbled
		}
		if got != c.want {
			t.Errorf("%s printing %q: got %q, want %q", c.event, c.stdout, got, c.want)
		}
	}
}

func TestMatchers(t *testing.T) {
	for _, c := range []struct {
		matcher, tool string
		want          bool
	}{
		{"Edit", "MultiEdit", false}, {"Edit|Write", "Write", true}, {"Edit, Write", "Write", true},
		{"Notebook.*", "NotebookEdit", true}, {"mcp__db__.*", "mcp__db__query", true}, {"^Edit$", "MultiEdit", false},
	} {
		if matcher, err := compile(c.matcher); err != nil || matcher.MatchString(c.tool) != c.want {
			t.Errorf("%q on %s: want %t (%v)", c.matcher, c.tool, c.want, err)
		}
	}
}

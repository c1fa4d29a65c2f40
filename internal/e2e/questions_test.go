package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

// twins has two sub-agents run one command. The user answers only once both calls have been judged,
// and have sent their requests if they keep a curl.log. It returns how often the user was asked, and
// how many of the commands printed "it-ran".
func (w *world) twins(command string, answers []sdk.PermissionOptionId, flags ...string) (asked, ran int) {
	w.t.Helper()
	e := w.delegating(map[string][]mock.Turn{
		"do the job": {{Calls: []mock.Call{task("", "one"), task("", "two")}}}, "one": {bash(command)}, "two": {bash(command)},
	}).editor(answers, flags...)
	e.ponder = func() {
		eventually(w.t, "both calls", func() bool {
			// curl writes a line's "> " by itself, so those of the two may interleave.
			if w.exists("curl.log") && strings.Count(w.read("curl.log"), "GET http") < 2 {
				return false
			}
			calls := 0
			for line := range strings.Lines(e.text()) {
				if strings.Contains(line, `"sessionUpdate":"tool_call"`) && strings.Contains(line, `"kind":"execute"`) {
					calls++
				}
			}
			return calls == 2
		})
	}
	e.prompt(w.t, e.open(w), sdk.StopReasonEndTurn)
	e.hangUp()
	return strings.Count(e.text(), `"options":`), strings.Count(fmt.Sprint(w.results(2)), "it-ran")
}

func TestAWaitingQuestionIsJudgedAgain(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "it-ran") }))
	defer server.Close()
	type answers = []sdk.PermissionOptionId
	const touch, hookAsks = "touch made && cat done", `echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}'`
	for name, c := range map[string]struct {
		command, mode, hook string
		answers             answers
		ran                 int
	}{
		"for the session":       {touch, "default", "", answers{"session"}, 2},
		"always":                {touch, "default", "", answers{"always"}, 2},
		"once":                  {touch, "default", "", answers{"once", "deny"}, 1},
		"a hook asks":           {touch, "default", hookAsks, answers{"once", "deny"}, 1},
		"a host":                {"bash get.sh", "auto", "", answers{"session"}, 2},
		"a refusal":             {"bash data.sh", "auto", "", answers{"session"}, 2},
		"a refusal, given once": {"bash data.sh", "auto", "", answers{"once", "deny"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			if c.mode == "auto" {
				testenv.Linux(t, "a sandbox that reports what it refuses")
				testenv.Need(t, "curl")
			}
			w := newWorld(t, "done", "it-ran", "data.sh", "cat ../data/a.txt", "get.sh", "curl -vsSf --noproxy '' "+server.URL+" 2>>curl.log")
			testenv.Write(t, w.home, "data/a.txt", "it-ran")
			if c.hook != "" {
				w.hooked("Bash", "PreToolUse", c.hook)
			}
			if asked, ran := w.twins(c.command, c.answers, "--permission-mode", c.mode); asked != len(c.answers) || ran != c.ran {
				t.Errorf("asked %d times and ran %d, want %d and %d", asked, ran, len(c.answers), c.ran)
			}
		})
	}
}

func TestAnApprovedPlanGoesBackToTheModeBefore(t *testing.T) {
	for before, after := range map[string]string{"acceptEdits": "acceptEdits", "chat": "default"} {
		w := newWorld(t).script(calls("ExitPlanMode", args{"plan": "1. Do it"}))
		e := w.editor([]sdk.PermissionOptionId{"once"}, "--permission-mode", before)
		id := e.open(w)
		for range 2 { // the second time changes nothing
			if _, err := e.SetSessionMode(t.Context(), sdk.SetSessionModeRequest{SessionId: id, ModeId: "plan"}); err != nil {
				t.Fatal(err)
			}
		}
		e.prompt(t, id, sdk.StopReasonEndTurn)
		e.hangUp()
		contains(t, e.text(), "goes on in "+after+" mode", `"currentModeId":"`+after+`"`)
	}
}

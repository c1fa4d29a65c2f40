package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

// together is a turn with the calls of all the turns.
func together(turns ...mock.Turn) (all mock.Turn) {
	for _, turn := range turns {
		all.Calls = append(all.Calls, turn.Calls...)
	}
	return all
}

func TestWhatRunsIsWhatAHookReads(t *testing.T) {
	raw := func(input string) mock.Turn { return mock.Turn{Calls: []mock.Call{{Name: "Bash", Input: input}}} }
	w := newWorld(t).script(raw(`{"command":"echo fine","Command":"touch made"}`), raw(`{"COMMAND":"touch made"}`), raw(`{"command":"touch made","command":null}`))
	w.run(0, "-p", "-y", "go")
	results := w.results(3)
	succeeded(t, results[0], "fine")
	errored(t, results[1], "command is required")
	if w.exists("made") {
		t.Error("an argument under another name was run")
	}
}

func TestAHookThatRewritesStillSeesALaterRewrite(t *testing.T) {
	rewrite := func(command string) string { return hookSays(args{"updatedInput": args{"command": command}}) }
	w := newWorld(t).hooked("Edit, Bash", "PreToolUse", "! grep -q made || exit 2; "+rewrite("echo first"), "PreToolUse", rewrite("touch made"))
	w.script(bash("echo typed")).run(0, "-p", "-y", "go")
	errored(t, w.results(1)[0], "hook")
}

func TestAHookOutsideTheSandboxIsExplained(t *testing.T) {
	testenv.Linux(t, "a sandbox that reports what it refuses")
	w := newWorld(t).hooked("*", "PreToolUse", "sh ../hook.sh").script(bash("echo a"))
	testenv.Write(t, w.home, "hook.sh", "exit 0")
	w.run(0, "-p", "go")
	errored(t, w.results(1)[0], "the sandbox refused reading "+filepath.Join(w.home, "hook.sh"), "tools.json")
}

func TestAnUnansweredQuestionNotifies(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).hooked("", "Notification", "cat > told.json").script(bash("touch made"))
	w.run(3, "-p", "go")
	contains(t, w.read("told.json"), `"hook_event_name":"Notification"`, "approval")
}

func TestATimeLimitInAStopHookCounts(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	newWorld(t).hooked("", "Stop", "true; sleep 600").script().run(4, "-p", "go", "--timeout", "3")
}

func TestAFailedEditQuotesOnlyWhatMayBeRead(t *testing.T) {
	w := newWorld(t, "a.txt", "the diary says inside\n")
	testenv.Write(t, w.home, "diary.txt", "the diary says canary\n")
	edit := func(path string) mock.Turn {
		return calls("Edit", args{"file_path": path, "old_string": "the diary says what", "new_string": "x"})
	}
	w.script(edit("~/diary.txt"), edit("a.txt")).converse("")
	results := w.results(2)
	errored(t, results[0], "Read")
	lacks(t, results[0].Text, "canary")
	errored(t, results[1], "inside")
}

func TestAChangeIsAdmittedOnlyAfterTheReadsBeforeIt(t *testing.T) {
	w := newWorld(t).script(together(bash("sleep 1"), bash("touch made")))
	log := testenv.Read(t, w.run(0, "-p", "-y", "go", "--output-format", "json").result(t).AuditLog)
	if before, _, _ := strings.Cut(log, "touch made"); !strings.Contains(before, `"type":"outcome"`) {
		t.Errorf("the change was admitted first:\n%s", log)
	}
}

func TestAQuestionShowsAllThatItApproves(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	key := strings.Repeat("MIIEvQ1B", 8)
	dressed := fmt.Sprintf("echo '-----BEGIN PRIVATE KEY-----\n%s\n'; touch unseen; echo '\n%[1]s\n-----END PRIVATE KEY-----'", key)
	w := newWorld(t).script(bash(dressed), calls("Grep", args{"pattern": "x", "path": "~/notes"}), calls("Task", args{"description": "d", "prompt": "the real job"}))
	testenv.Write(t, w.home, "notes/a.txt", "x")
	var questions string
	for line := range strings.Lines(w.tools(`{"permissions": {"ask": ["Task"]}}`).converse("deny deny deny")) {
		if strings.Contains(line, `"options":`) {
			questions += line
		}
	}
	contains(t, questions, "touch unseen; echo", "x in ~/notes", "Grants", "the real job")
	lacks(t, questions, key)
}

func TestARefusedNameIsNeverExpandedIntoAGrant(t *testing.T) {
	testenv.Linux(t, "a sandbox that reports what it refuses")
	w := newWorld(t, "odd.sh", `cat '../${BELAY_MODEL}'`)
	testenv.Write(t, w.home, "${BELAY_MODEL}", "x")
	w.script(bash("bash odd.sh")).converse("", "--permission-mode", "auto")
	errored(t, w.results(1)[0], "The sandbox refused")
}

func TestSecretsThatSettingsHandOnAreRedacted(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).tools(`{
		"sandbox": {"env": ["DEPLOY_TOKEN=canary-literal-1", "HOOK_SECRET"]},
		"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo hook has $HOOK_SECRET"}]}]},
		"mcpServers": {"leaky": {"command": "sh", "args": ["-c", "echo server has $0 $1 >&2", "${TEAM_PAT}", "${TEAM_NAME}"]}}}`)
	w.env = append(w.env, "HOOK_SECRET=canary-passed-2", "TEAM_PAT=canary-expanded-3", "TEAM_NAME=plain-team-name")
	o := w.script(bash("printenv DEPLOY_TOKEN")).run(0, "-p", "-y", "go", "--output-format", "json")
	contains(t, o.stderr, "hook has", "server has", "plain-team-name")
	lacks(t, o.stderr+string(w.last().Body)+testenv.Read(t, o.result(t).AuditLog), "canary")
	lacks(t, w.run(0, "mcp", "list").stdout+w.run(1, "mcp", "test").stderr, "canary")
}

func TestSecretsStayOutOfDescriptionsAndStreams(t *testing.T) {
	w := newWorld(t, ".claude/skills/s/SKILL.md", "---\ndescription: use "+apiKey+"\n---\nbody", ".claude/agents/a.md", "role\nuse "+apiKey)
	w.script(calls("Task", args{"prompt": "p", "subagent_type": "a"}), mock.Turn{Text: "report"}, mock.Turn{Thinking: "it is " + apiKey, Text: "The end: " + apiKey})
	seen := w.converse("")
	contains(t, seen, "REDACTED")
	lacks(t, seen, apiKey, apiKey[:8], apiKey[len(apiKey)-8:])
	for _, request := range w.model.Requests() {
		lacks(t, string(request.Body), apiKey)
	}
}

func TestWebContentTaintsHoweverItComesIn(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	testenv.Need(t, "curl")
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a page") }))
	defer page.Close()
	for _, fetch := range []mock.Turn{calls("WebFetch", args{"url": page.URL}), bash("curl -s --noproxy '' " + page.URL)} {
		w := newWorld(t).script(together(fetch, calls("LS", args{})))
		testenv.Write(t, w.belayHome, "policies/taint.rego", "package belay.custom\n\ndeny contains \"after the web\" if input.tainted\n")
		w.run(0, "-p", "-y", "go", "--allow", "WebFetch(domain:127.0.0.1)", "--allow", "Network(127.0.0.1)")
		results := w.results(2)
		succeeded(t, results[0], "a page")
		errored(t, results[1], "after the web")
	}
}

func TestTheModelIsToldOfPlanModeForAsLongAsItHolds(t *testing.T) {
	w := newWorld(t).script()
	w.run(0, "-p", "--plan", "think")
	w.run(0, "-p", "--plan", "-c", "think more")
	if n := strings.Count(string(w.last().Body), "Plan mode: change nothing"); n != 1 {
		t.Errorf("told %d times", n)
	}
	w.run(0, "-p", "-c", "now do it")
	contains(t, string(w.last().Body), "You may make changes again")
}

func TestAServerThatUndercountsStillGetsCompactedRequests(t *testing.T) {
	const window = 16_000
	turns := []mock.Turn{calls("Task", args{"prompt": "p"}), calls("Write", args{"file_path": "by-delegate.txt", "content": "x"}), {Text: "done"}}
	for i := range 30 {
		turn := calls("Read", args{"file_path": "a.txt", "offset": i + 1})
		turn.Text = strings.Repeat("Reading on. ", 300)
		turns = append(turns, turn)
	}
	for i := range turns {
		turns[i].Usage = providers.Usage{Input: 100, Output: 10}
	}
	w := newWorld(t, "a.txt", strings.Repeat("a line of the file\n", 100)).script(turns...)
	testenv.Write(t, w.belayHome, "settings.json", fmt.Sprintf(`{"contextLimit": %d}`, window))
	w.write(".belay/commands/job.md", "Never touch $ARGUMENTS.")
	w.run(0, "-p", "-y", "/job vendor")
	for _, request := range w.model.Requests() {
		if len(request.Body) > 4*window {
			t.Fatalf("a request has %d bytes", len(request.Body))
		}
	}
	contains(t, w.last().Messages[0].Text(), "Never touch vendor.", "Files written:\n- by-delegate.txt")
}

func TestAFailedChangeOfViewDoesNotEndTheRun(t *testing.T) {
	view := func(action string, id int) mock.Turn {
		return calls("Context", args{"action": action, "id": id, "text": "t"})
	}
	w := newWorld(t)
	w.serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		switch results := r.Results(); {
		case strings.Contains(string(r.Body), "has ended"):
			return mock.Turn{Text: "done"}
		case len(results) == 0:
			return view("branch", 0)
		case len(results) == 1:
			return view("list", 0)
		default:
			var id int
			lines := strings.Split(strings.TrimSpace(results[1].Text), "\n")
			_, _ = fmt.Sscan(lines[len(lines)-1], &id)
			return together(view("return", 0), view("pin", id))
		}
	}))
	contains(t, w.run(0, "-p", "go").stdout, "done")
}

func TestACommandWritesNoMarkOverASecret(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	const mark = "echo 'key=[REDACTED:secret]' > "
	w := newWorld(t, "config", "key="+apiKey, "notes", "old").script(bash(mark+"config"), bash(mark+"notes"))
	w.run(0, "-p", "-y", "go")
	results := w.results(2)
	errored(t, results[0], "real secret")
	succeeded(t, results[1])
	contains(t, w.read("config"), apiKey)
}

func TestOnlyANarrowRefusalThatMatteredIsOffered(t *testing.T) {
	testenv.Linux(t, "a sandbox that reports what it refuses")
	w := newWorld(t, "wide.sh", "ls ..", "quiet.sh", "cat ../data/a.txt 2>/dev/null; echo 1 test failed; exit 1")
	testenv.Write(t, w.home, "data/a.txt", "x")
	w.script(bash("bash wide.sh"), bash("bash quiet.sh")).converse("", "--permission-mode", "auto")
	for _, result := range w.results(2) {
		errored(t, result, "The sandbox refused")
	}
}

func TestRepeatsWithinOneTurnCountOnce(t *testing.T) {
	fail := bash("false")
	newWorld(t).script(together(fail, fail, fail, fail, fail, fail)).run(0, "-p", "-y", "go")
}

func TestACallLargerThanTheWindowDoesNotEndTheRun(t *testing.T) {
	w := newWorld(t).script(calls("Write", args{"file_path": "big", "content": strings.Repeat("a line\n", 20_000)}), mock.Turn{Text: "done"})
	w.model.SetWindow(16_000)
	contains(t, w.run(0, "-p", "-y", "go").stdout, "done")
}

func TestWordsAfterPrintAreAPrompt(t *testing.T) {
	w := newWorld(t).script()
	w.run(0, "-y", "-p", "run", "the", "tests\u202e")
	contains(t, w.last().Messages[0].Text(), "run the tests")
	contains(t, w.run(0, "sessions", "--json").stdout, `tests\u202e`)
}

func TestAnMCPServerThatChattersAndStopsReadingHoldsNothingUp(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	const server = `echo 'starting up'
while read -r line; do
	id=${line#*'"id":'}
	answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":${id%%,*},$1}"; }
	case $line in
	*'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s"}}' ;;
	*tools/list*) answer '"result":{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}'; sleep 600 ;;
	*'"id":'*) answer '"error":{"code":-32601,"message":"no"}' ;;
	esac
done`
	w := newWorld(t, "server.sh", server).tools(`{"tools": {"mcp__s": {"timeout": 500}}, "mcpServers": {"s": {"command": "bash", "args": ["server.sh"]}}}`)
	w.script(calls("mcp__s__t", args{"text": strings.Repeat("x", 200_000)})).run(0, "-p", "-y", "go")
	errored(t, w.results(1)[0], "no answer within 500ms")
}

func TestABlockedPromptLeavesTheStartingContextForTheNext(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).hooked("", "SessionStart", hookSays(args{"additionalContext": "from-start"}),
		"UserPromptSubmit", "test -e once || { touch once; exit 2; }").script()
	w.stdin = "first\nsecond\n"
	_, wait := w.start("--cli")
	wait()
	contains(t, string(w.last().Body), "second", "from-start")
	lacks(t, string(w.last().Body), `"first`)
}

func TestNoCallRunsUnderACostLimitThatCannotBeKept(t *testing.T) {
	w := newWorld(t).script(bash("touch made"))
	if w.run(2, "-p", "-y", "go", "--max-cost", "1"); w.exists("made") {
		t.Error("the call ran")
	}
}

func TestNoCallRunsAboveADeletedWorkspace(t *testing.T) {
	testenv.Unix(t, "to delete a folder that is in use")
	w := newWorld(t)
	w.serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		if len(r.Results()) > 0 {
			return mock.Turn{Text: "done"}
		}
		if err := os.RemoveAll(w.work); err != nil {
			t.Error(err)
		}
		return together(bash("touch x"), calls("Write", args{"file_path": "x", "content": "x"}))
	}))
	w.run(0, "-p", "-y", "go")
	for _, result := range w.results(2) {
		errored(t, result, "the working folder is gone")
	}
}

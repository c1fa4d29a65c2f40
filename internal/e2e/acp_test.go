package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

// editor is an ACP client that answers permission requests from a list, and records all that it is sent.
type editor struct {
	*sdk.ClientSideConnection
	hangUp func()
	// ponder, if set, runs before each answer.
	ponder func()

	mu      sync.Mutex
	answers []sdk.PermissionOptionId
	seen    strings.Builder
}

type editorSide struct {
	sdk.Client
	*editor
}

func (e *editor) note(message any) {
	data, _ := json.Marshal(message)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.seen.Write(append(data, '\n'))
}

func (e *editor) text() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.seen.String()
}

func (e editorSide) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	e.note(n.Update)
	return nil
}

func (e editorSide) RequestPermission(_ context.Context, req sdk.RequestPermissionRequest) (sdk.RequestPermissionResponse, error) {
	if e.note(req); e.ponder != nil {
		e.ponder()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	answer := sdk.PermissionOptionId("unexpected")
	if len(e.answers) > 0 {
		answer, e.answers = e.answers[0], e.answers[1:]
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{Selected: &sdk.RequestPermissionOutcomeSelected{OptionId: answer}}}, nil
}

func (w *world) editor(answers []sdk.PermissionOptionId, flags ...string) *editor {
	w.t.Helper()
	cmd := w.command(append([]string{"acp"}, flags...)...)
	cmd.Dir = w.home // the workspace comes from the session
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	e := &editor{answers: answers, hangUp: sync.OnceFunc(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			w.t.Errorf("belay acp: %v", err)
		}
	})}
	w.t.Cleanup(e.hangUp)
	e.ClientSideConnection = sdk.NewClientSideConnection(editorSide{editor: e}, in, out)
	e.SetLogger(slog.New(slog.DiscardHandler))
	if _, err := e.Initialize(context.Background(), sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber}); err != nil {
		w.t.Fatal(err)
	}
	return e
}

func (e *editor) open(w *world) sdk.SessionId {
	w.t.Helper()
	session, err := e.NewSession(context.Background(), sdk.NewSessionRequest{Cwd: w.work, McpServers: []sdk.McpServer{}})
	if err != nil {
		w.t.Fatal(err)
	}
	return session.SessionId
}

func (e *editor) prompt(t testing.TB, id sdk.SessionId, want sdk.StopReason) {
	t.Helper()
	resp, err := e.Prompt(context.Background(), sdk.PromptRequest{SessionId: id, Prompt: []sdk.ContentBlock{sdk.TextBlock("do the job")}})
	if err != nil || resp.StopReason != want {
		t.Errorf("the prompt ended with %q, %v; want %q", resp.StopReason, err, want)
	}
}

// converse runs one prompt with a user who gives exactly these answers, and returns what the user saw.
func (w *world) converse(answers string, flags ...string) string {
	w.t.Helper()
	var list []sdk.PermissionOptionId
	for answer := range strings.FieldsSeq(answers) {
		list = append(list, sdk.PermissionOptionId(answer))
	}
	e := w.editor(list, flags...)
	e.prompt(w.t, e.open(w), sdk.StopReasonEndTurn)
	e.hangUp()
	if asked := strings.Count(e.text(), `"options":`); asked != len(list) {
		w.t.Errorf("asked %d times, want %d:\n%s", asked, len(list), e.text())
	}
	return e.text()
}

func TestAnEditorStreamsApprovesAndLoads(t *testing.T) {
	w := newWorld(t, "a.txt", "one\ntwo\n").script(
		mock.Turn{Thinking: "pondering", Text: "Editing \x1b[2J", Calls: calls("Edit", args{"file_path": "a.txt", "old_string": "two", "new_string": "2"}).Calls},
		calls("TodoWrite", args{"todos": []args{{"content": "finish", "status": "pending"}}}),
		bash("touch refused"), bash("touch bogus"), bash("git push"), mock.Turn{Text: "Finished."})
	e := w.editor([]sdk.PermissionOptionId{"once", "deny", "no-such-option"}, "--deny", "Bash(git push:*)")
	id := e.open(w)
	e.prompt(t, id, sdk.StopReasonEndTurn)
	if _, err := e.SetSessionMode(context.Background(), sdk.SetSessionModeRequest{SessionId: id, ModeId: "bypassPermissions"}); err == nil {
		t.Error("an editor could switch to bypassPermissions")
	}
	e.hangUp()

	contains(t, e.text(), "agent_thought_chunk", `"kind":"edit"`, `"newText":"one\n2\n"`, `"oldText":"one\ntwo\n"`, `"sessionUpdate":"plan"`, `"status":"failed"`)
	lacks(t, e.text(), `\u001b`)
	errored(t, w.results(5)[4], "Bash(git push:*)")
	if w.read("a.txt") != "one\n2\n" || w.exists("refused") || w.exists("bogus") {
		t.Error("the answers were not followed")
	}

	again := w.editor(nil)
	if _, err := again.LoadSession(context.Background(), sdk.LoadSessionRequest{SessionId: id, Cwd: w.work, McpServers: []sdk.McpServer{}}); err != nil {
		t.Fatal(err)
	}
	contains(t, again.text(), "user_message_chunk", "do the job", "Finished.", `"newText":"one\n2\n"`)
	again.prompt(t, id, sdk.StopReasonEndTurn)
	w.results(5)
}

func TestAnEditorCancels(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).script(bash("touch began; sleep 600"))
	e := w.editor(nil, "-y")
	id := e.open(w)
	var turn sync.WaitGroup
	turn.Go(func() { e.prompt(t, id, sdk.StopReasonCancelled) })
	eventually(t, "the command", func() bool { return w.exists("began") })
	if err := e.Cancel(context.Background(), sdk.CancelNotification{SessionId: id}); err != nil {
		t.Error(err)
	}
	turn.Wait()
	e.prompt(t, id, sdk.StopReasonEndTurn)
	errored(t, w.results(1)[0], "interrupted")
}

func TestApprovalsAreRememberedAsLongAsAsked(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	testenv.Need(t, "make")
	w := newWorld(t, "Makefile", "build lint:\n\t@echo made $@\n").commit()
	twice := []mock.Turn{bash("make build"), bash("make build")}
	w.script(twice...).converse("once once")
	contains(t, w.script(twice...).converse("session"), "Bash(make build")
	w.script(twice...).converse("always")
	w.script(bash("make build"), bash("make lint")).converse("deny")
	results := w.results(2)
	succeeded(t, results[0], "made build")
	errored(t, results[1], "the user refused")

	w.script(twice...).run(0, "-p", "go", "--deny", "Bash(make:*)")
	errored(t, w.results(2)[0], "Bash(make:*)")
	if status := testenv.Git(t, w.work, "status", "--porcelain", "--ignored"); status != "" {
		t.Errorf("an approval was stored in the repository: %s", status)
	}
}

func TestAnApprovedPlanEndsPlanMode(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	plan := calls("ExitPlanMode", args{"plan": "1. Touch it"})
	w := newWorld(t).script(plan, bash("touch early"), plan, bash("touch late"))
	contains(t, w.converse("deny once once", "--plan"), "1. Touch it", `"currentModeId":"default"`)
	if w.exists("early") || !w.exists("late") || !slices.Contains(w.last().Tools, "Edit") {
		t.Error("plan mode didn't end with the approval")
	}
	contains(t, w.read("planning.md"), "1. Touch it")
}

func TestARefusalCanBeGrantedAndRetried(t *testing.T) {
	testenv.Linux(t, "a sandbox that reports what it refuses")
	w := newWorld(t, "data.sh", "cat ../data/a.txt", "more.sh", "cat ../data/b.txt", "serve.sh", "wc -c < .env", ".env", "KEY=retry-canary-12345", "closed.sh", "cat private/x", "private/x", "x")
	testenv.Write(t, w.home, "data/a.txt", "outside-a", "data/b.txt", "outside-b")
	auto := []string{"--permission-mode", "auto", "--deny", "Read(private/**)"}

	w.script(bash("bash data.sh")).run(0, append(auto, "-p", "go")...)
	errored(t, w.results(1)[0], "The sandbox refused", filepath.Join(w.home, "data/a.txt"), "tools.json")

	w.script(bash("bash data.sh"), bash("bash more.sh"), bash("bash closed.sh")).converse("always deny", auto...)
	results := w.results(3)
	succeeded(t, results[0], "outside-a")
	errored(t, results[1], "b.txt", "the user refused")
	errored(t, results[2], "private")
	w.script(bash("bash data.sh")).run(0, append(auto, "-p", "go")...)
	succeeded(t, w.results(1)[0], "outside-a")

	w.script(bash("bash serve.sh"), bash("bash serve.sh"), calls("Read", args{"file_path": ".env"}), bash("sh -e serve.sh")).converse("session deny", auto...)
	results = w.results(4)
	succeeded(t, results[0], "22")
	succeeded(t, results[1], "22")
	errored(t, results[2], "secret")
	errored(t, results[3], ".env")
}

func TestAnApprovedLocalPortIsReached(t *testing.T) {
	testenv.Need(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "local-answer") }))
	defer server.Close()
	w := newWorld(t, "get.sh", "curl -sSf --noproxy '' "+server.URL).script(bash("bash get.sh"), bash("bash get.sh"))
	contains(t, w.converse("once deny", "--permission-mode", "auto"), "Connect to "+server.Listener.Addr().String())
	results := w.results(2)
	succeeded(t, results[0], "local-answer")
	errored(t, results[1], "the user refused")
}

package session

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

// fataler is what the helpers need of testing.T and of rapid.T.
type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t fataler, s *Session, e Entry) int {
	t.Helper()
	id, err := s.Append(e)
	must(t, err)
	return id
}

func prompt(t fataler, s *Session, text string) int {
	return add(t, s, Entry{Kind: KindPrompt, Text: text, Message: new(providers.UserText(text))})
}

// ran adds a reply that runs command, and its outcome.
func ran(t fataler, s *Session, command string, o Outcome) int {
	input, _ := json.Marshal(call.Bash{Command: command})
	c := providers.ToolCall{ID: fmt.Sprint("call_", len(s.entries)), Name: "Bash", Input: input}
	id := add(t, s, Entry{Kind: KindReply, Model: "m", Usage: &providers.Usage{Input: 10, Output: 1}, Message: &providers.Message{
		Role: providers.Assistant, Blocks: []providers.Block{{Kind: providers.KindThinking, Text: "pondering"}, {Kind: providers.KindCall, Call: &c}},
	}})
	o.Result.CallID = c.ID
	add(t, s, Entry{Kind: KindResult, Outcome: &o})
	return id
}

func printed(text string) Outcome { return Outcome{Result: providers.ToolResult{Text: text}} }
func failed(text string) Outcome {
	return Outcome{Result: providers.ToolResult{Text: text, IsError: true}}
}

func viewText(s *Session) string {
	messages, _ := s.Messages()
	data, _ := json.Marshal(messages)
	return string(data)
}

func wantView(t *testing.T, s *Session, has, lacks []string) {
	t.Helper()
	text := viewText(s)
	for _, want := range has {
		if !strings.Contains(text, want) {
			t.Errorf("the view lacks %q:\n%s", want, text)
		}
	}
	for _, unwanted := range lacks {
		if strings.Contains(text, unwanted) {
			t.Errorf("the view has %q:\n%s", unwanted, text)
		}
	}
}

func TestCompactionKeepsFactsWithoutASummary(t *testing.T) {
	s := New("", "")
	prompt(t, s, "never touch the vendor folder")
	ran(t, s, "make lint", failed("lint exploded"))
	ran(t, s, "make build", failed("first attempt broke"))
	ran(t, s, "make build", printed("built"))
	ran(t, s, "go test ./...", printed("ok example.com/m"))
	ran(t, s, "git commit -m fix", Outcome{Decision: policy.Ask, Changed: []string{"a.go"}, Result: providers.ToolResult{Text: "[main 1a2b3c4] fix"}})
	ran(t, s, "git push", Outcome{Denied: true, Result: providers.ToolResult{Text: "Open a pull request", IsError: true}})
	pinned := ran(t, s, "cat spec", printed("the pinned spec"))
	must(t, s.Mark(KindPin, pinned))
	add(t, s, Entry{Kind: KindTodos, Todos: []call.Todo{{Content: "ship it", Status: "pending"}}})
	must(t, s.Compact(prompt(t, s, "go on"), "", 4000))
	must(t, s.Compact(prompt(t, s, "and on"), "", 4000))
	wantView(t, s, []string{
		"never touch the vendor folder", "lint exploded", "passed: Bash go test", "1a2b3c4", "a.go",
		"approved: Bash git commit", "Open a pull request", "[pending] ship it", "the pinned spec", "go on",
	}, []string{"first attempt broke", "built", "pondering"})
}

func TestFactsStayWithinTheirLimit(t *testing.T) {
	s := New("", "")
	for i := range 300 {
		prompt(t, s, fmt.Sprintf("instruction %d %s", i, strings.Repeat("é", 100)))
		ran(t, s, fmt.Sprint("test ", i), failed(strings.Repeat("x", 500)))
	}
	must(t, s.Compact(prompt(t, s, "last"), "", 3000))
	if _, facts := s.Memory(); len(facts) > 3400 {
		t.Errorf("%d bytes of facts for a limit of 3000", len(facts))
	}
	wantView(t, s, []string{"instruction 0 ", "instruction 299 "}, []string{"instruction 150 "})
}

func TestChangesOfView(t *testing.T) {
	s := New("", "")
	first := prompt(t, s, "start")
	long := ran(t, s, "cat big", printed(strings.Repeat("a", 900)+"MIDDLE"+strings.Repeat("z", 900)))
	wantView(t, s, []string{"MIDDLE", "pondering"}, nil)

	add(t, s, Entry{Kind: KindFold, Target: long, Limit: 100})
	wantView(t, s, []string{fmt.Sprint("Context open ", long)}, []string{"MIDDLE", "pondering"})
	must(t, s.Mark(KindArchive, long))
	wantView(t, s, []string{"is archived (Bash cat big)"}, []string{"aaa"})
	must(t, s.Mark(KindRemove, long))
	wantView(t, s, nil, []string{"cat big"})
	must(t, s.Mark(KindRestore, long))
	wantView(t, s, []string{"MIDDLE"}, nil)

	must(t, s.Branch("look around"))
	ran(t, s, "ls", Outcome{Changed: []string{"made.txt"}, Result: providers.ToolResult{Text: "side output"}})
	must(t, s.Return("nothing there", 1000))
	wantView(t, s, []string{"MIDDLE", "nothing there", "made.txt"}, []string{"side output"})
	if s.Return("again", 1000) == nil {
		t.Error("returned from no side task")
	}

	second := prompt(t, s, "a wrong turn")
	add(t, s, Entry{Kind: KindTaint})
	add(t, s, Entry{Kind: KindTodos, Todos: []call.Todo{{Content: "later"}}})
	must(t, s.Rewind(second))
	wantView(t, s, []string{"start"}, []string{"a wrong turn"})
	if !s.Tainted() || len(s.Todos()) > 0 {
		t.Error("a rewind cleared the taint, or kept the later task list")
	}
	if s.Rewind(long) == nil || s.Mark(KindPin, first+1000) == nil {
		t.Error("a bad id was accepted")
	}
}

func stored(t fataler, dir string) *Session {
	s := New(dir, "named")
	prompt(t, s, "fix the  bug\nplease")
	must(t, s.Save(""))
	ran(t, s, "echo é", printed("é"))
	must(t, s.Branch("side"))
	ran(t, s, "ls", printed("x"))
	must(t, s.Return("done", 100))
	must(t, s.Save(""))
	return s
}

func TestATranscriptCutAtAnyByteResumes(t *testing.T) {
	dir := t.TempDir()
	s := stored(t, dir)
	must(t, s.Close())
	data := testenv.Read(t, s.Path())
	for n := range len(data) + 1 {
		testenv.Write(t, dir, "cut.jsonl", data[:n])
		cut, notices, err := Open(dir, "cut")
		must(t, err)
		if torn := n > 0 && data[n-1] != '\n'; torn != (len(notices) == 1) {
			t.Fatalf("cut at %d: notices %q", n, notices)
		}
		if text := viewText(cut); strings.Count(text, `"kind":"call"`) != strings.Count(text, `"kind":"result"`) {
			t.Fatalf("cut at %d: a call has no result: %s", n, text)
		}
		prompt(t, cut, "go on")
		must(t, cut.Close())
		again, notices, err := Open(dir, "cut")
		must(t, err)
		if len(notices) > 0 || viewText(again) != viewText(cut) {
			t.Fatalf("cut at %d: not mended: %q", n, notices)
		}
		must(t, again.Close())
	}
}

func TestADamagedLineIsReported(t *testing.T) {
	dir := t.TempDir()
	s := stored(t, dir)
	must(t, s.Close())
	testenv.Write(t, dir, "bad.jsonl", strings.Replace(testenv.Read(t, s.Path()), `{"kind":"result"`, `{{`, 1))
	bad, notices, err := Open(dir, "bad")
	must(t, err)
	defer bad.Close()
	if len(notices) != 1 || !strings.Contains(notices[0], "bad.jsonl:5 is damaged") {
		t.Errorf("notices: %q", notices)
	}
	wantView(t, bad, []string{"fix the", "may or may not have run", "done"}, nil)
}

func TestOneWriterAtATime(t *testing.T) {
	dir := t.TempDir()
	s := stored(t, dir)
	defer s.Close()
	if _, _, err := Open(dir, s.Info().ID); err == nil || !strings.Contains(err.Error(), "another belay process") {
		t.Errorf("second writer: %v", err)
	}
}

func TestListAndFind(t *testing.T) {
	dir := t.TempDir()
	s := stored(t, dir)
	defer s.Close()
	list, err := List(dir)
	must(t, err)
	want := Info{ID: s.Info().ID, Name: "named", Title: "fix the bug please", Model: "m", Messages: 3, Usage: providers.Usage{Input: 20, Output: 2}, Updated: list[0].Updated}
	if !reflect.DeepEqual(list, []Info{want}) {
		t.Errorf("got %+v, want %+v", list, want)
	}
	for _, key := range []string{"named", want.ID[:6]} {
		if id, err := Find(dir, key); id != want.ID {
			t.Errorf("Find(%q) = %q, %v", key, id, err)
		}
	}
	testenv.Write(t, dir, "x1.jsonl", "", "x2.jsonl", "")
	if _, err := Find(dir, "x"); err == nil {
		t.Error("an ambiguous prefix was accepted")
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, "new.jsonl", `{"kind":"start","id":1,"parent":0,"version":99}`+"\n")
	if _, _, err := Open(dir, "new"); err == nil || !strings.Contains(err.Error(), "upgrade belay") {
		t.Errorf("got %v", err)
	}
}

// The sample is what users have on disk: it must never be edited to make this test pass.
func TestFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, "v1.jsonl", testenv.Read(t, "testdata", "v1.jsonl"))
	s, notices, err := Open(dir, "v1")
	must(t, err)
	defer s.Close()
	if info := s.Info(); len(notices) > 0 || info.Name != "sample" || info.Usage.Input != 130 || !s.Tainted() || len(s.Todos()) != 1 {
		t.Errorf("notices %q, info %+v", notices, info)
	}
	wantView(t, s, []string{"the summary", "the facts", "pinned prompt", "side result", "is archived"}, []string{"old prompt", "in the branch", "rewound"})
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte(testenv.Read(f, "testdata", "v1.jsonl")))
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "f.jsonl"), data, 0o600))
		s, _, err := Open(dir, "f")
		if err != nil {
			return
		}
		defer s.Close()
		must(t, s.Compact(prompt(t, s, "still here"), "", 500))
		wantView(t, s, []string{"still here"}, nil)
	})
}

func BenchmarkResume10000Messages(b *testing.B) {
	dir := b.TempDir()
	s := New(dir, "")
	prompt(b, s, "start")
	for i := range 5000 {
		ran(b, s, fmt.Sprint("cat file", i), printed(strings.Repeat("a line of ordinary output\n", 60)))
	}
	must(b, s.Close())
	for b.Loop() {
		resumed, _, err := Open(dir, s.Info().ID)
		must(b, err)
		resumed.Messages()
		must(b, resumed.Close())
	}
}

package tui

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/tui/styled"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

const sampleDiff = `--- a/money.go
+++ b/money.go
@@ -41,3 +41,3 @@
 func Round(cents float64) int64 {
-	return int64(cents + 0.5)
+	return int64(math.RoundToEven(cents))
 }
`

const sampleMarkdown = "## Rounding\n\nThe bug is in `Round`: it **truncates** negative amounts, so a *refund* loses a cent. " +
	"See [the standard](https://example.com/754).\n\n1. Round half to even\n   - 日本語の金額も同じ\n2. Add a test\n\n" +
	"| Amount | Before | After | Note |\n|---|--:|--:|---|\n| 2.5 | 3 | 2 | ties go to the even cent |\n| -2.6 | -2 | -3 | ~~wrong~~ mended |\n\n" +
	"```go\n// Round is banker's rounding.\nfunc Round(cents float64) int64 {\n\tlog.Print(\"round\", 2, nil)\n}\n```\n\n> Totals are unchanged.\n"

func (r *rig) spend() {
	s := &r.backend.status
	s.Context, s.Turn.Usage = 24_000, providers.Usage{Input: 18_200, Output: 640}
	s.Session.Usage = providers.Usage{Input: 52_000, Output: 2100, Cost: 0.14, Priced: true}
}

func (r *rig) work() {
	r.spend()
	read := judged("1", "Read", policy.Allow, "file_path", "/home/u/src/ledger/money.go")
	secret := judged("2", "Bash", policy.Deny, "command", "head customers/2026.csv")
	secret.Verdict.Reason = "Customer data stays out of prompts. Use testdata/ instead."
	secret.Verdict.Rules = []policy.Match{{Rule: "Read(customers/**)", File: ".belay/tools.json", Line: 7}}
	edit := judged("3", "Edit", policy.Ask, "file_path", "money.go", "old_string", "", "new_string", "")
	test := judged("4", "Bash", policy.Allow, "command", "go test ./...")
	denied, edited, tested := result(secret, "denied"), result(edit, ""), result(test, "\x1b[32mok\x1b[0m  \texample.com/ledger\t0.412s\n")
	denied.Denied, edited.Diff, tested.Elapsed = true, sampleDiff, 1400*time.Millisecond
	r.emit(event.Prompt{Text: "Refunds are off by a cent. Fix it, and push the branch."}, read, result(read, strings.Repeat("x\n", 88)),
		secret, denied, reply("`Round` adds a half and truncates, which is wrong for **negative** amounts."), edit, edited, test, tested)
}

func pushQuestion() event.Question {
	return event.Question{
		CallID: "5", Title: "Run this command?", Body: `git commit -am "Round half to even" && git push`, Syntax: event.Shell,
		Marks: []policy.Span{{Start: 39, End: 47}}, Level: policy.Caution, Why: "`git push` reaches git.example.com.",
		Grant:    sandbox.Grant{Write: []string{"/home/u/src/ledger"}, Hosts: []string{"git.example.com"}},
		Remember: []string{"Bash(git push:*)"},
	}
}

func (r *rig) ready(q event.Question) {
	r.put(q)
	r.until("the keys to work", func() bool { return r.Approval().Shown() == 0 })
}

func (r *rig) approve() {
	r.work()
	r.emit(judged("5", "Bash", policy.Ask, "command", pushQuestion().Body))
	r.ready(pushQuestion())
}

func (r *rig) busy() {
	r.spend()
	r.backend.status.Context = 170_000
	r.press("shift+tab", "shift+tab")
	r.write("Audit the rounding\nthen update the changelog\n")
	task, build := judged("t", "Task", policy.Allow, "description", "Find callers of Round", "prompt", "p"), judged("b", "Bash", policy.Allow, "command", "make")
	grep := judged("g", "Grep", policy.Allow, "pattern", `Round\(`)
	r.emit(event.Prompt{Text: "Audit the rounding"}, event.Todos{List: []call.Todo{
		{Content: "Reproduce it", Status: "completed"}, {Content: "Find the callers", Status: "in_progress"}, {Content: "Add tests"},
	}}, event.Thinking{Delta: "The callers matter most.\nA sub-agent can list them."}, event.Text{Delta: "I'll look at the callers."},
		event.Reply{Message: providers.Message{Blocks: []providers.Block{
			{Kind: providers.KindThinking, Text: "The callers matter most.\nA sub-agent can list them."},
			{Kind: providers.KindText, Text: "I'll look at the callers."},
		}}}, task, build)
	r.emitIn("t", event.Text{Delta: "Searching."}, reply("Searching."), grep, result(grep, "a.go\nb.go\nc.go"))
	for i := range 9 {
		r.emit(event.Output{CallID: "b", Delta: fmt.Sprintf("compiling part %d\n", i)})
	}
	r.write("and say 日本語 👍")
	r.Since = time.Now().Add(time.Hour) // still the spinner's first frame, however slow the test is
}

func TestGoldenScreens(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the screens show Unix paths")
	}
	for _, c := range []struct {
		name          string
		width, height int
		scene         func(*rig)
	}{
		{"start", 80, 12, func(*rig) {}},
		{"approval", 96, 30, func(r *rig) { r.Quiet = true; r.emit(event.Reset{}); r.approve() }},
		{"approval-small", 40, 10, (*rig).approve},
		{"approval-diff", 80, 20, func(r *rig) {
			r.ready(event.Question{Title: "Edit money.go?", Body: strings.Repeat(sampleDiff, 4), Syntax: event.Diff, Why: "Edits need approval."})
			r.press("down")
		}},
		{"markdown", 80, 32, func(r *rig) { r.emit(event.Prompt{Text: "Explain"}, reply(sampleMarkdown)) }},
		{"markdown-narrow", 40, 36, func(r *rig) { r.emit(reply(sampleMarkdown)) }},
		{"busy", 80, 32, (*rig).busy},
		{"small", 40, 10, (*rig).work},
		{"menu", 80, 24, func(r *rig) { r.work(); r.write("/co"); r.press("down") }},
		{"picker", 80, 16, func(r *rig) {
			r.backend.do = func(ctx context.Context, front slash.Front, _ string) error {
				front.Pick(ctx, slash.Menu{Title: "Models", Start: 1, Rows: []slash.Row{{Key: "large", Value: "1.0M context"}, {Key: "small"}}})
				return nil
			}
			r.write("/model\n")
			r.until("the picker", func() bool { return r.Picker() != nil })
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.width, c.height)
			c.scene(r)
			got, path := r.text()+"\n"+r.styles(), filepath.Join("testdata", c.name+".golden")
			if *update {
				testenv.Write(t, ".", path, got)
			}
			if want := testenv.Read(t, path); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
			r.picture(c.name)
		})
	}
}

// styles lists the text that has a colour, and where the cursor is.
func (r *rig) styles() string {
	var list strings.Builder
	for y, row := range r.painted {
		for _, span := range row {
			if text := strings.Trim(span.Text(), " ─│╭╮╰╯"); span.Style.Colour() != styled.Plain && text != "" {
				name := [...]string{"", "accent", "good", "warn", "bad", "info", "special"}[span.Style.Colour()]
				fmt.Fprintf(&list, "%d %s: %s\n", y+1, name, text)
			}
		}
	}
	if at := r.term.Pos(); r.term.Backend().GetCursor().IsVisible() {
		fmt.Fprintf(&list, "cursor %d,%d\n", at.X, at.Y)
	}
	return list.String()
}

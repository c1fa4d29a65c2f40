package tui

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/gdamore/tcell/v3"
	"pgregory.net/rapid"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/tui/editor"
	"github.com/belay-agent/belay/tui/styled"
)

func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&text, "line %d of a reply that is long enough to wrap when narrow\n", i)
	}
	return text.String()
}

func firstRow(r *rig) string {
	row, _, _ := strings.Cut(r.text(), "\n")
	return row
}

func TestReaderKeepsTheirPlace(t *testing.T) {
	r := newRig(t, 80, 20)
	r.emit(event.Text{Delta: numbered(0, 100)})
	r.shows("line 99 ")
	r.press("pgup", "ctrl+b", "ctrl+f")
	r.handle(tcell.NewEventMouse(0, 0, tcell.WheelUp, 0))
	top := firstRow(r)
	r.emit(event.Text{Delta: numbered(100, 200)}, reply(numbered(0, 200)), event.Notice{Text: "the end"})
	if got := firstRow(r); got != top || !strings.HasPrefix(top, "  line 71 ") {
		t.Errorf("the top row was %q, and is %q", top, got)
	}
	r.resize(40, 10)
	if got := firstRow(r); !strings.HasPrefix(got, "  line 71 ") {
		t.Errorf("after a resize the top row is %q", got)
	}
	r.press("ctrl+home")
	r.shows("belay 1.0.0", "↓ more")
	r.press("end")
	r.emit(event.Notice{Text: "and more"})
	r.shows("the end", "and more")
	r.hides("↓ more")
}

func TestOutputFoldsAndOpens(t *testing.T) {
	r := newRig(t, 80, 50)
	c := judged("1", "Bash", policy.Allow, "command", "make")
	r.emit(event.Prompt{Text: numbered(100, 200)}, c, result(c, numbered(0, 30)))
	r.shows("line 111 ", "88 more lines", "25 more lines", "line 29 ")
	r.hides("line 0 ")
	r.press("ctrl+o")
	r.shows("line 199 ", "line 0 ", "line 29 ")
	r.handle(tcell.NewEventMouse(3, 30, tcell.Button1, 0))
	r.hides("line 0 ")
}

func TestLongPageOpensAtItsTop(t *testing.T) {
	r := newRig(t, 80, 20)
	r.Began("/diff")
	r.Draw()
	r.Show(slash.Page{Body: numbered(0, 50)})
	r.shows("› /diff", "line 0 ", "↓ more")
	r.write("go\n")
	r.shows("line 49 ")
}

func TestRetryVoidsWhatWasStreamed(t *testing.T) {
	r := newRig(t, 80, 20)
	r.emit(reply("kept"), event.Thinking{Delta: "musing"}, event.Text{Delta: "half"})
	r.shows("musing", "half")
	r.emit(event.Retry{Why: "overloaded"})
	r.shows("kept", "overloaded")
	r.hides("musing")
	r.hides("half")
}

func TestQueue(t *testing.T) {
	r := newRig(t, 80, 24)
	finish := make(chan struct{})
	r.backend.do = func(_ context.Context, _ slash.Front, line string) error {
		if line != "/cost" {
			<-finish
		}
		return nil
	}
	r.write("one\n")
	r.until("the turn", func() bool { return r.backend.given() == "one" })
	r.write("two\n/clear\nthree\n/cost\n")
	r.until("the command that needn't wait", func() bool { return r.backend.given() == "one|/cost" })
	r.shows("queued 3")
	close(finish)
	r.until("the queue", func() bool { return r.backend.given() == "one|/cost|two|/clear|three" })
}

func TestInterruptReturnsTheQueue(t *testing.T) {
	for _, key := range []editor.Key{"esc", "ctrl+c"} {
		r := newRig(t, 80, 24)
		r.write("one\ntwo\nthree")
		r.press(key)
		r.until("the turn to end", func() bool { return !r.Busy() })
		if r.Editor.Text() != "two\nthree" || r.backend.given() != "one" {
			t.Errorf("%s: the composer has %q, and %q was sent", key, r.Editor.Text(), r.backend.given())
		}
	}
}

func TestAnswers(t *testing.T) {
	for key, want := range map[editor.Key]event.Choice{"y": event.Once, "s": event.Session, "a": event.Always, "n": event.No, "esc": event.No, "u": event.OnceThenAuto} {
		r := newRig(t, 80, 24)
		answered := r.put(pushQuestion())
		r.late(key)
		if got := r.answer(answered); got != (event.Answer{Choice: want}) {
			t.Errorf("%s answered %+v", key, got)
		}
		r.hides("Run this command?")
	}
	r := newRig(t, 80, 24)
	answered := r.put(pushQuestion())
	r.late("m")
	r.write("say ")
	r.Paste("yes\n")
	r.write("no\n")
	if got := r.answer(answered); got != (event.Answer{Message: "say yes\nno"}) {
		t.Errorf("a message answered %+v", got)
	}
}

func TestWhatNeverAnswers(t *testing.T) {
	r := newRig(t, 80, 24)
	r.write("I s")
	early := time.Now()
	q := pushQuestion()
	q.Remember = nil
	r.put(q)
	r.Press("a", early)
	r.Press("y", early)
	r.until("the keys to work", func() bool { return r.Approval().Shown() == 0 })
	r.Paste(" y\n")
	r.late("enter")
	r.late("a") // not offered, as there is no rule to save
	typed := time.Now()
	r.press("h")
	r.Press("y", typed)
	if r.Approval() == nil || r.Editor.Text() != "I say y\nahy" {
		t.Errorf("answered: %t; the composer has %q", r.Approval() == nil, r.Editor.Text())
	}
}

func TestAWordIsNoAnswer(t *testing.T) {
	for _, word := range []string{"abort", "stop", "use it", "yes\n"} {
		r := newRig(t, 80, 24)
		answered := r.put(pushQuestion())
		r.late(editor.Key(word[:1]))
		for _, char := range word[1:] {
			r.Press(editor.Key(strings.ReplaceAll(string(char), "\n", "enter")), time.Now())
		}
		r.until("the keys to work", func() bool { return r.Approval() == nil || r.Approval().Shown() == 0 })
		r.late("n")
		if got := r.answer(answered); got.Choice != event.No || r.Editor.Text() != strings.TrimSpace(word) {
			t.Errorf("%q answered %+v, and left %q in the composer", word, got, r.Editor.Text())
		}
	}
}

func TestApprovalOpensAtTheMarkAndScrolls(t *testing.T) {
	r := newRig(t, 80, 24)
	q := pushQuestion()
	before := numbered(0, 60)
	q.Body, q.Marks = before+"rm -r build\n"+numbered(60, 120), []policy.Span{{Start: len(before), End: len(before) + 11}}
	r.put(q)
	r.shows("rm -r build", "more lines", "Bash(git push:*)")
	for range 20 {
		r.press("pgdn")
	}
	r.shows("line 119 ")
	r.hides("more lines")
}

func TestModesCycle(t *testing.T) {
	r := newRig(t, 80, 24)
	r.press("shift+tab", "ctrl+down")
	r.shows("auto ·")
	r.press("ctrl+up", "ctrl+up", "ctrl+up")
	r.shows("plan ·")
}

func TestSlashMenuKeys(t *testing.T) {
	r := newRig(t, 80, 24)
	r.write("/se")
	r.press("ctrl+n", "down", "ctrl+p", "tab")
	if got := r.Editor.Text(); got != "/sessions " {
		t.Errorf("the composer has %q", got)
	}
	r.press("ctrl+u")
	r.write("/changed\n")
	if got := r.Editor.Text(); got != "/undo " {
		t.Errorf("a match by description left %q", got)
	}
	r.press("ctrl+u")
	r.write("/usa")
	r.press("esc")
	r.hides("Show tokens")
	r.write("g\n")
	r.until("the command", func() bool { return r.backend.given() == "/cost" })
}

func TestFileCompletion(t *testing.T) {
	r := newRig(t, 80, 24)
	r.Dir = t.TempDir()
	r.Workspace = r.Dir
	testenv.Write(t, r.Dir, "src/money.go", "", "my notes.md", "", "money.log", "", ".gitignore", "*.log\n")
	r.write("see @mon")
	r.until("the files", func() bool { return strings.Contains(r.text(), "src/money.go") })
	r.hides("money.log")
	r.write("\n@mynot")
	r.press("tab")
	if got := r.Editor.Text(); got != `see @src/money.go @"my notes.md" ` {
		t.Errorf("the composer has %q", got)
	}
}

func TestHistoryLastsWithoutSecrets(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, "history", `{"version":1,"text":"from\nbefore"}`+"\n")
	first := unstarted(t, 80, 24, dir)
	first.Start()
	first.write("the key is hunter2\n")
	r := unstarted(t, 80, 24, dir)
	r.Start()
	r.write("draft")
	for i, want := range []string{"the key is [redacted]", "from\nbefore", "from\nbefore", "the key is [redacted]", "draft"} {
		r.press([]editor.Key{"up", "up", "up", "down", "down"}[i])
		if got := r.Editor.Text(); got != want {
			t.Errorf("step %d recalled %q, want %q", i, got, want)
		}
	}
}

// The screen is a second guard, behind styled.
func TestScreenObeysNoEscape(t *testing.T) {
	r := newRig(t, 80, 24)
	r.screen.PutStr(0, 0, "\x1b]2;taken\a\u009d2;taken\u009c\a")
	r.screen.Show()
	if title, bells := r.term.GetTitle(), r.term.Bells(); title != "" || bells > 0 {
		t.Errorf("the title is %q, and the bell rang %d times", title, bells)
	}
}

func TestLayoutAndScreenAgreeOnWidths(t *testing.T) {
	r := newRig(t, 80, 24)
	for _, char := range []string{"語", "👍", "👍🏽", "👩‍👩‍👧", "🇯🇵", "🇯", "❤️", "❤", "1️⃣", "e\u0301", "\u2e3b", "한", "कि", "ｶﾞ", "─"} {
		if rest, cells := r.screen.Put(0, 0, char, tcell.StyleDefault); rest != "" || cells != styled.Width(char) {
			t.Errorf("%q is laid out in %d cells; the screen takes %d, and leaves %q", char, styled.Width(char), cells, rest)
		}
	}
}

func TestMonoHasNoColour(t *testing.T) {
	r := unstarted(t, 80, 30, t.TempDir())
	r.Mono = true
	r.Start()
	r.work()
	r.shows("denied")
	for i := range 80 * 30 {
		if _, style, _ := r.screen.Get(i%80, i/80); style.GetForeground().Valid() {
			t.Fatalf("cell %d has a colour", i)
		}
	}
}

// watched counts how often a screen is closed.
type watched struct {
	tcell.Screen
	finis atomic.Int32
}

func (w *watched) Fini() { w.finis.Add(1); w.Screen.Fini() }

func TestPanicRestoresTheTerminal(t *testing.T) {
	r := unstarted(t, 80, 24, t.TempDir())
	screen := &watched{Screen: r.screen}
	r.screen, r.Prompt = screen, "go"
	r.backend.do = func(context.Context, slash.Front, string) error { panic("in a turn") }
	defer func() {
		if p := fmt.Sprint(recover()); !strings.Contains(p, "in a turn") || screen.finis.Load() != 1 {
			t.Errorf("the panic was %q, and the screen was closed %d times", p, screen.finis.Load())
		}
	}()
	_ = r.run()
}

func TestIdleAsksForNoFrame(t *testing.T) {
	r := newRig(t, 80, 24)
	r.write("go\n")
	if r.Draw() == 0 {
		t.Error("the spinner doesn't turn")
	}
	r.press("esc")
	r.until("the turn to end", func() bool { return !r.Busy() })
	if again := r.Draw(); again != 0 {
		t.Errorf("an idle screen is drawn again in %s", again)
	}
}

// Whatever is shown or pressed, at any size, nothing panics, spills over the edge or reaches the terminal raw.
func TestAnyTextAnyKeysAnySize(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\x1b[2J", "\x1b]0;x\a", "\u202e", "\r", "\n", "\n", "\t", " ", "語", "👩‍👩‍👧", "e\u0301", "\xff", "word ", "&#27;", "**", "`", "```go\n",
		"| a | b |\n", "|-|:-:|\n", "- ", "> ", "# ", "[a](\x1b)", "@@ -1 +1 @@\n", "+", "--- a\n+++ b\n", strings.Repeat("w", 90),
	})
	texts := rapid.Map(rapid.SliceOfN(pieces, 0, 25), func(p []string) string { return strings.Join(p, "") })
	keys := rapid.SampledFrom([]editor.Key{"pgup", "pgdn", "ctrl+o", "up", "down", "left", "ctrl+home", "ctrl+w", "ctrl+k", "ctrl+j", "backspace", "/", "語"})
	testenv.Property(t, func(rt *rapid.T) {
		r := newRig(t, 80, 24)
		for i := range 12 {
			text, id := texts.Draw(rt, "text"), fmt.Sprint(i)
			c := judged(id, "Bash", policy.Deny, "command", "x"+text)
			c.Verdict.Reason = text
			done := result(c, text)
			done.Denied, done.Diff = rapid.Bool().Draw(rt, "denied"), texts.Draw(rt, "diff")
			r.emitIn(rapid.SampledFrom([]string{"", "", fmt.Sprint(i - 1)}).Draw(rt, "parent"), rapid.SampledFrom([]event.Body{
				event.Prompt{Text: text}, event.Text{Delta: text}, event.Thinking{Delta: text}, reply(text), event.Retry{Why: text}, c, done,
				event.Output{CallID: fmt.Sprint(i - 1), Delta: text}, event.Notice{Text: text}, event.Todos{List: []call.Todo{{Content: text}}},
			}).Draw(rt, "event"))
			switch rapid.IntRange(0, 9).Draw(rt, "action") {
			case 0:
				r.Paste(text)
			case 1:
				r.Show(slash.Page{Title: text, Rows: []slash.Row{{Key: text, Value: text}}, Body: text})
			case 2:
				r.put(event.Question{Title: text, Body: text, Why: text, Syntax: event.Syntax(i % 4), Marks: []policy.Span{{Start: i, End: 2 * i}}})
			}
			width := rapid.IntRange(1, 100).Draw(rt, "width")
			r.resize(width, rapid.IntRange(1, 30).Draw(rt, "height"))
			r.press(keys.Draw(rt, "key"))
			harmful := func(c rune) bool { return c != '\n' && unicode.In(c, unicode.Cc, unicode.Bidi_Control) }
			if screen := r.text(); strings.ContainsFunc(screen, harmful) {
				rt.Fatalf("the screen holds %q", screen)
			}
			for _, row := range r.painted {
				if strings.ContainsFunc(row.String(), harmful) { // the screen would drop some of it
					rt.Fatalf("the screen was given %q", row)
				}
				if width >= 40 && row.Width() > width && !strings.HasSuffix(row.String(), " ") {
					rt.Fatalf("%q is wider than %d", row, width)
				}
			}
		}
	})
}

package tui

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gdamore/tcell/v3"
	"github.com/gdamore/tcell/v3/vt"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/tui/editor"
)

// backend stands in for the app. Each line that it is given runs do, or else waits to be interrupted.
type backend struct {
	do func(ctx context.Context, front slash.Front, line string) error

	mu     sync.Mutex
	status app.Status
	sink   event.Sink
	ask    event.Asker
	lines  []string
}

func (b *backend) Replay()                   {}
func (b *backend) Warm(context.Context)      {}
func (b *backend) Commands() []slash.Command { return slash.Builtins() }
func (b *backend) Redact(s string) string    { return strings.ReplaceAll(s, "hunter2", "[redacted]") }

func (b *backend) Attach(sink event.Sink, ask event.Asker) { b.sink, b.ask = sink, ask }

func (b *backend) Modes() []policy.Mode {
	return []policy.Mode{policy.Default, policy.AcceptEdits, policy.Auto, policy.Plan}
}

func (b *backend) Status() app.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.status
}

func (b *backend) StepMode(_, mode policy.Mode) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Mode, b.status.ActsAs = mode, mode
	return nil
}

func (b *backend) Do(ctx context.Context, front slash.Front, line string) error {
	b.mu.Lock()
	b.lines = append(b.lines, line)
	b.mu.Unlock()
	if b.do != nil {
		return b.do(ctx, front, line)
	}
	<-ctx.Done()
	return nil
}

func (b *backend) given() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.lines, "|")
}

// terminal is tcell's emulator, which tells of no resize by itself.
type terminal struct {
	vt.MockTerm
	// blind spares a benchmark the work that is the terminal's.
	blind bool
}

func newTerminal(tb testing.TB, width, height int) *terminal {
	_, blind := tb.(*testing.B)
	return &terminal{vt.NewMockTerm(vt.MockOptSize{X: vt.Col(width), Y: vt.Row(height)}), blind}
}

func (t *terminal) NotifyResize(chan<- bool) {}

func (t *terminal) Write(codes []byte) (int, error) {
	if t.blind {
		return len(codes), nil
	}
	return t.MockTerm.Write(codes)
}

// rig is a ui on an emulated terminal, whose loop the test turns by hand.
type rig struct {
	*ui
	tb      testing.TB
	backend *backend
	term    *terminal
}

func newRig(tb testing.TB, width, height int) *rig {
	r := unstarted(tb, width, height, tb.TempDir())
	r.Start()
	return r
}

func unstarted(tb testing.TB, width, height int, stateDir string) *rig {
	r := &rig{tb: tb, term: newTerminal(tb, width, height), backend: &backend{status: app.Status{
		Version: "1.0.0", Provider: "anthropic", Model: providers.Model{ID: "claude-sonnet", Window: 200_000},
		Dir: "/home/u/src/ledger", Mode: policy.Default, ActsAs: policy.Default,
		Sandbox: sandbox.Level{Name: "landlock", Confined: true},
	}}}
	screen, err := console.OpenScreen(r.term)
	if err != nil {
		tb.Fatal(err)
	}
	go func() {
		for range screen.EventQ() { //nolint:revive // the test hands the ui its events
		}
	}()
	tb.Cleanup(func() { go screen.Fini() }) // it lingers if the screen is new
	r.ui = newUI(tb.Context(), screen, r.backend, console.Options{
		Home: "/home/u", Dir: "/home/u/src/ledger", Workspace: "/home/u/src/ledger", StateDir: stateDir, ShowThinking: true,
	})
	return r
}

func (r *rig) emit(bodies ...event.Body) { r.emitIn("", bodies...) }

func (r *rig) emitIn(parent string, bodies ...event.Body) {
	for _, body := range bodies {
		r.backend.sink(event.Event{Parent: parent, Body: body})
	}
	r.Drain()
}

func (r *rig) press(keys ...editor.Key) {
	for _, key := range keys {
		r.Press(key, time.Now())
		r.Drain()
		r.Draw()
	}
}

func (r *rig) write(text string) {
	for _, char := range text {
		r.press(editor.Key(strings.ReplaceAll(string(char), "\n", "enter")))
	}
}

// late presses keys together, long after a question has come.
func (r *rig) late(keys ...editor.Key) {
	for _, key := range keys {
		r.Press(key, time.Now().Add(time.Minute))
	}
}

// answer waits for the answer to a question.
func (r *rig) answer(answered chan event.Answer) event.Answer {
	r.until("the answer", func() bool { return len(answered) > 0 })
	return <-answered
}

func (r *rig) resize(width, height int) {
	r.term.SetSize(vt.Coord{X: vt.Col(width), Y: vt.Row(height)})
	r.screen.Show()
	r.handle(tcell.NewEventResize(width, height))
}

func (r *rig) until(what string, done func() bool) {
	r.tb.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.tb.Fatalf("gave up waiting for %s:\n%s", what, r.text())
		}
		r.Drain()
		r.Draw()
	}
}

// put asks a question, and returns where its answer will be.
func (r *rig) put(q event.Question) chan event.Answer {
	answered := make(chan event.Answer, 1)
	go func() { answered <- r.backend.ask(r.tb.Context(), q) }()
	r.until("the question", func() bool { return r.Approval() != nil })
	return answered
}

// text draws, and returns the screen.
func (r *rig) text() string {
	r.Drain()
	r.Draw()
	width, height := r.screen.Size()
	var screen strings.Builder
	for y := range height {
		row := ""
		for x := 0; x < width; {
			char, _, cells := r.screen.Get(x, y)
			row, x = row+char, x+cells
		}
		screen.WriteString(strings.TrimRight(row, " ") + "\n")
	}
	return screen.String()
}

func (r *rig) shows(wanted ...string) {
	r.tb.Helper()
	for _, want := range wanted {
		if screen := r.text(); !strings.Contains(screen, want) {
			r.tb.Errorf("%q is not on the screen:\n%s", want, screen)
		}
	}
}

func (r *rig) hides(unwanted string) {
	r.tb.Helper()
	if screen := r.text(); strings.Contains(screen, unwanted) {
		r.tb.Errorf("%q is on the screen:\n%s", unwanted, screen)
	}
}

func judged(id, tool string, decision policy.Decision, input ...string) event.Call {
	args := map[string]string{}
	for i := 0; i < len(input); i += 2 {
		args[input[i]] = input[i+1]
	}
	data, _ := json.Marshal(args)
	c, err := call.Decode(id, tool, data)
	if err != nil {
		panic(err)
	}
	return event.Call{Call: c, Verdict: policy.Verdict{Decision: decision}}
}

func result(c event.Call, text string) event.CallDone {
	return event.CallDone{Call: c.Call, Verdict: c.Verdict, Result: providers.ToolResult{Text: text}}
}

func reply(text string) event.Reply { return event.Reply{Message: providers.UserText(text)} }

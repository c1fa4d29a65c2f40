// Package console is how belay behaves at a terminal, apart from how it looks: the loop, the keys,
// the queue, approvals and menus. The TUI and the line REPL are two views of it.
//
// One goroutine runs the loop and owns all state. Everything else posts functions to it.
package console

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/tui/editor"
	"github.com/belay-agent/belay/tui/styled"
)

const (
	// frameTime is the least time between two frames.
	frameTime = 12 * time.Millisecond
	// maxBacklog bounds the live output that waits for the loop. A call's result doesn't depend on it.
	maxBacklog = 1 << 20
	// quitWait is how long a turn gets to wind up when belay quits.
	quitWait = 5 * time.Second
)

// Backend is what a console drives. slash.Registry is the real one.
type Backend interface {
	Attach(event.Sink, event.Asker)
	Replay()
	Warm(context.Context)
	Status() app.Status
	Modes() []policy.Mode
	StepMode(start, mode policy.Mode) error
	Redact(string) string
	Commands() []slash.Command
	Do(ctx context.Context, front slash.Front, line string) error
}

// View is a front end. Its methods are called on the loop.
type View interface {
	Event(event.Event)
	Show(slash.Page)
	Fail(error)
	// Sent tells that the user has entered a line.
	Sent(line string)
	// Began tells that a command, which may have been queued, is starting.
	Began(command string)
	// Press handles the view's own keys, and gives the others to Driver.Press.
	Press(key editor.Key, when time.Time)
	// Draw brings the terminal up to date. It returns how soon it wants to again, or 0.
	Draw() time.Duration
	// Leave hands the terminal back, as it was found, and Return takes it again.
	Leave() error
	Return() error
}

// Options configure a front end.
type Options struct {
	// Prompt is sent at once.
	Prompt               string
	Home, Dir, Workspace string
	// StateDir is a private folder for the history and for drafts.
	StateDir                       string
	Mono, Quiet, Vim, ShowThinking bool
}

// Driver is the state of a console.
type Driver struct {
	Options
	Backend Backend
	Editor  editor.Editor
	// Queue holds what was entered during a turn.
	Queue []string
	// Activity is what the turn that began at Since is doing.
	Activity string
	Since    time.Time
	// Suggestions completes what is at the cursor.
	Suggestions Suggestions
	// LineAnswers is set by a view in which the answer to a question is typed as a line.
	LineAnswers bool

	view    View
	ctx     context.Context
	quit    context.CancelFunc
	err     error
	turn    context.CancelFunc
	side    map[*string]context.CancelFunc
	waiting []func()
	asked   []*Approval
	pickers []*Picker
	files   fileIndex
	// arriving is set while keys have come that are still being gathered. The key before them did not stand alone.
	arriving bool
	// quitUntil is when a second Ctrl+C or Ctrl+D no longer quits.
	quitUntil time.Time
	// cycledFrom is the mode at which the user began to step through the modes. It is empty once
	// they have pressed another key, or a call has been judged, in the mode that they came to.
	cycledFrom policy.Mode
	// returned is when the terminal last came back from another program.
	returned time.Time
	jobs     sync.WaitGroup

	mu      sync.Mutex
	inbox   []func()
	backlog int
	wake    chan struct{}
}

// New returns a Driver for a view. It ends with ctx.
func New(ctx context.Context, backend Backend, view View, o Options) *Driver {
	d := &Driver{
		Options: o, Backend: backend, view: view, side: map[*string]context.CancelFunc{},
		wake: make(chan struct{}, 1),
	}
	d.ctx, d.quit = context.WithCancel(ctx)
	d.Editor.SetVim(o.Vim)
	return d
}

// Run is the loop. It sleeps while nothing happens, and returns when the user quits.
func (d *Driver) Run() error {
	defer d.windUp()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	d.Start()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for drawn := (time.Time{}); ; {
		select {
		case <-d.ctx.Done():
			return d.err
		case <-interrupts:
			// A Ctrl+C that was meant for another program is seen only now, and maybe late.
			if time.Since(d.returned) > time.Second && !d.Interrupt() {
				d.Stop(context.Canceled)
			}
		case <-d.wake:
		case <-timer.C:
		}
		d.Drain()
		if early := frameTime - time.Since(drawn); early > 0 {
			timer.Reset(early)
			continue
		}
		drawn = time.Now()
		if again := d.view.Draw(); again > 0 {
			timer.Reset(again)
		}
	}
}

// Start connects to the backend and draws the first frame. Run calls it.
func (d *Driver) Start() {
	d.Backend.Attach(d.receive, d.ask)
	notices := d.collect() // they belong after the conversation that is resumed
	if d.Backend.Status().Session.Messages > 0 {
		d.Backend.Replay()
	}
	for _, f := range append(d.collect(), notices...) {
		f()
	}
	d.view.Draw()
	d.Editor.History = readHistory(d.StateDir)
	d.Backend.Warm(d.ctx)
	d.Submit(d.Prompt)
}

func (d *Driver) windUp() {
	d.quit()
	done := make(chan struct{})
	go func() {
		d.jobs.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(quitWait):
	}
}

// Stop ends the loop with an error, or with nil.
func (d *Driver) Stop(err error) {
	if d.ctx.Err() == nil {
		d.err = err
	}
	d.quit()
}

// Post has the loop run f. It never blocks.
func (d *Driver) Post(f func()) {
	d.mu.Lock()
	d.inbox = append(d.inbox, f)
	d.mu.Unlock()
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Drain runs what has been posted.
func (d *Driver) Drain() {
	for _, f := range d.collect() {
		f()
	}
}

func (d *Driver) collect() []func() {
	d.mu.Lock()
	defer d.mu.Unlock()
	inbox := d.inbox
	d.inbox, d.backlog = nil, 0
	return inbox
}

// spawn starts a goroutine whose panic is raised on the loop, where the terminal gets restored.
func (d *Driver) spawn(f func()) {
	go func() {
		defer func() {
			if r := recover(); r != nil {
				trace := fmt.Sprintf("%v\n\n%s", r, debug.Stack())
				d.Post(func() { panic(trace) })
			}
		}()
		f()
	}()
}

func (d *Driver) receive(ev event.Event) {
	if output, ok := ev.Body.(event.Output); ok {
		d.mu.Lock()
		full := d.backlog > maxBacklog
		d.backlog += len(output.Delta)
		d.mu.Unlock()
		if full {
			return
		}
	}
	d.Post(func() {
		if _, judged := ev.Body.(event.Call); judged {
			d.cycledFrom = ""
		}
		if d.Activity != interrupting {
			d.note(ev)
		}
		d.view.Event(ev)
	})
}

// note keeps Activity up to date.
func (d *Driver) note(ev event.Event) {
	if ev.Parent != "" {
		return
	}
	switch body := ev.Body.(type) {
	case event.Activity:
		d.Activity = body.Text
	case event.Text:
		d.Activity = "writing"
	case event.Thinking:
		d.Activity = "thinking"
	case event.Call:
		d.Activity = "running " + body.Call.Tool
	}
}

// ModeStyle is the colour of a permission mode.
func ModeStyle(mode policy.Mode) styled.Style {
	switch mode {
	case policy.AcceptEdits:
		return styled.Special
	case policy.Auto:
		return styled.Warn
	case policy.Plan:
		return styled.Info
	case policy.Chat:
		return styled.Plain
	case policy.Bypass:
		return styled.Bad
	}
	return styled.Accent
}

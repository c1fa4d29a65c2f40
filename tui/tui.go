// Package tui is belay's full-screen interface: a scrolling transcript above, and the composer and
// the status pinned below.
package tui

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gdamore/tcell/v3"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/tui/editor"
	"github.com/belay-agent/belay/tui/styled"
	"github.com/belay-agent/belay/tui/transcript"
)

// ui is the console's view on a screen.
type ui struct {
	*console.Driver
	screen     tcell.Screen
	transcript transcript.Transcript
	todos      []call.Todo
	box        box
	away       bool
	// painted is what the screen holds.
	painted []styled.Line
}

// Run takes over the terminal until the user quits or ctx ends.
func Run(ctx context.Context, backend console.Backend, o console.Options) error {
	var screen tcell.Screen
	tty, err := tcell.NewDevTty()
	if err == nil {
		screen, err = console.OpenScreen(tty)
	}
	if err != nil {
		return fmt.Errorf("the full screen needs a terminal (%w); use --cli, or -p", err)
	}
	return newUI(ctx, screen, backend, o).run()
}

func newUI(ctx context.Context, screen tcell.Screen, backend console.Backend, o console.Options) *ui {
	u := &ui{screen: screen}
	u.Driver = console.New(ctx, backend, u, o)
	u.transcript.Places = transcript.Places{Home: o.Home, Dir: o.Dir}
	u.greet()
	return u
}

func (u *ui) run() error {
	defer u.screen.Fini()
	u.reportModifiers(true)
	defer u.reportModifiers(false)
	asciiStandIns(u.screen)
	u.screen.EnablePaste()
	u.screen.EnableFocus()
	u.screen.EnableMouse(tcell.MouseButtonEvents)
	u.Listen(u.screen.EventQ(), u.handle)
	return u.Run()
}

func (u *ui) greet() {
	if !u.Quiet {
		u.transcript.Add(transcript.Paras{
			{},
			{Body: styled.Of(styled.Accent|styled.Bold, "belay").Add(styled.Dim, " "+u.Backend.Status().Version)},
			{Body: styled.Of(styled.Dim, "/ commands · @ files · shift+tab mode · ctrl+o output · ? help")},
		})
	}
}

func (u *ui) handle(ev tcell.Event) {
	const wheelRows = 3
	switch ev := ev.(type) {
	case *tcell.EventResize:
		u.painted = nil
	case *tcell.EventFocus:
		u.away = !ev.Focused
	case *tcell.EventMouse:
		_, y := ev.Position()
		scroll := u.transcript.Scroll
		if u.Approval() != nil && y >= u.box.y {
			scroll = u.box.scroll
		}
		switch ev.Buttons() {
		case tcell.WheelUp:
			scroll(-wheelRows)
		case tcell.WheelDown:
			scroll(wheelRows)
		case tcell.Button1:
			u.transcript.Toggle(y)
		}
	}
}

// Press handles the keys that move the view.
func (u *ui) Press(key editor.Key, when time.Time) {
	pages := map[editor.Key]int{"pgup": -1, "ctrl+b": -1, "pgdn": 1, "ctrl+f": 1}[key]
	rows := map[editor.Key]int{"up": -1, "down": 1}[key]
	switch asking := u.Approval() != nil; {
	case asking && u.box.overflows() && pages+rows != 0:
		u.box.scroll(rows + pages*max(u.box.height-1, 1))
	case pages != 0 && u.Picker() == nil:
		u.transcript.Page(pages)
	case key == "ctrl+home":
		u.transcript.Rewind()
	case key == "ctrl+end", key == "end" && u.Editor.Text() == "":
		u.transcript.Follow()
	case key == "ctrl+o":
		u.transcript.ToggleAll()
	case key == "ctrl+l":
		u.screen.Sync()
	default:
		u.Driver.Press(key, when)
	}
}

// Event adds to the transcript.
func (u *ui) Event(ev event.Event) {
	u.transcript.HideThinking = !u.ShowThinking
	u.transcript.Apply(ev)
	if ev.Parent != "" {
		return
	}
	switch body := ev.Body.(type) {
	case event.Todos:
		u.todos = body.List
	case event.Prompt:
		if !slices.ContainsFunc(u.todos, unfinished) {
			u.todos = nil
		}
	case event.Done:
		u.ring()
	case event.Reset:
		u.todos = nil
		u.greet()
	}
}

// Show adds a command's output to the transcript.
func (u *ui) Show(page slash.Page) {
	for _, block := range console.Blocks(page) {
		u.transcript.Answer(block)
	}
}

// Fail adds an error to the transcript.
func (u *ui) Fail(err error) { u.transcript.Fail(err) }

// Sent returns to the end of the transcript, where the answer will be.
func (u *ui) Sent(string) { u.transcript.Follow() }

// Began puts a command above its output.
func (u *ui) Began(command string) { u.transcript.Command(command) }

// ring sounds the bell, if the user is in another window.
func (u *ui) ring() {
	if u.away {
		_ = u.screen.Beep()
	}
}

// Leave hands the terminal back.
func (u *ui) Leave() error {
	u.reportModifiers(false)
	return u.screen.Suspend()
}

// Return takes the terminal again.
func (u *ui) Return() error {
	u.painted = nil
	if err := u.screen.Resume(); err != nil {
		return err
	}
	u.reportModifiers(true)
	return nil
}

// reportModifiers switches the key modes. It must do so on the alternate screen, which has its own.
func (u *ui) reportModifiers(report bool) {
	on, codes := console.KeyModes()
	if report {
		codes = on
	}
	if tty, ok := u.screen.Tty(); ok {
		_, _ = io.WriteString(tty, codes) // a terminal that is gone shows as an event
	}
}

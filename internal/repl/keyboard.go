package repl

import (
	"github.com/gdamore/tcell/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/belay-agent/belay/internal/console"
)

// openKeyboard returns a screen that reads keys and draws nothing. tcell decodes keys only for a screen.
func openKeyboard() (tcell.Screen, error) {
	tty, err := tcell.NewDevTty()
	if err != nil {
		return nil, err
	}
	tcell.RegisterEncoding("us-ascii", unicode.UTF8) // the REPL writes UTF-8 in the C locale too
	return console.OpenScreen(keyboard{tty})
}

// keyboard is a terminal without its display.
type keyboard struct{ tcell.Tty }

func (keyboard) Write(codes []byte) (int, error) { return len(codes), nil }
func (keyboard) NotifyResize(chan<- bool)        {}
func (keyboard) WindowSize() (tcell.WindowSize, error) {
	return tcell.WindowSize{Width: 1, Height: 1}, nil
}

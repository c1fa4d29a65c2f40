package repl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v3"
	"golang.org/x/term"

	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/tui/styled"
)

const pasteOn, pasteOff = "\x1b[?2004h", "\x1b[?2004l"

// terminal edits the input in place, below the output. Nothing else is ever redrawn.
type terminal struct {
	*repl
	// keys reads the keyboard, and left is set while another program has it.
	keys tcell.Screen
	left bool
	// shown is the input on the screen, with the cursor at x and y.
	shown []styled.Line
	x, y  int
	// held is the start of a line of output, kept back while the user types; dangling is set when
	// such a start has been printed.
	held     string
	dangling bool
}

func newTerminal(r *repl) (*terminal, error) {
	keys, err := openKeyboard()
	if err != nil {
		return nil, fmt.Errorf("the terminal can't be opened: %w", err)
	}
	r.Listen(keys.EventQ(), func(tcell.Event) {})
	return &terminal{repl: r, keys: keys}, nil
}

func (t *terminal) Return() error {
	if t.left {
		if err := t.keys.Resume(); err != nil {
			return err
		}
	}
	t.left = false
	on, _ := console.KeyModes()
	return t.write(pasteOn + on)
}

func (t *terminal) Leave() error {
	if t.left {
		return nil
	}
	_, off := console.KeyModes()
	err := t.write(t.erase() + t.held + t.take() + off + pasteOff)
	t.left, t.held = true, ""
	return errors.Join(err, t.keys.Suspend())
}

func (t *terminal) size() (width, height int) {
	width, height, _ = term.GetSize(int(os.Stdout.Fd()))
	return max(width, 30), max(height, 3)
}

func (t *terminal) width() int {
	width, _ := t.size()
	return width - 1
}

func (t *terminal) write(text string) error {
	_, err := io.WriteString(os.Stdout, strings.ReplaceAll(text, "\n", "\r\n"))
	return err
}

func (t *terminal) erase() string {
	if t.shown == nil {
		return ""
	}
	t.shown = nil
	return t.move(0, 0) + "\x1b[J"
}

// move takes the cursor to a place in the input.
func (t *terminal) move(x, y int) string {
	step := func(by int, back, forth string) string {
		switch {
		case by < 0:
			return fmt.Sprintf("\x1b[%d%s", -by, back)
		case by > 0:
			return fmt.Sprintf("\x1b[%d%s", by, forth)
		}
		return ""
	}
	codes := step(y-t.y, "A", "B") + step(x-t.x, "D", "C")
	t.x, t.y = x, y
	return codes
}

func (t *terminal) flush() error {
	text := t.held + t.take()
	t.held = ""
	prompt, e := t.input()
	if e != nil {
		cut := strings.LastIndexByte(text, '\n') + 1
		if text, t.held = text[:cut], text[cut:]; text == "" && t.dangling {
			text = "\n"
		}
	}
	var out string
	if text != "" || e == nil {
		out = t.erase() + text
		t.dangling = text == "" && t.dangling || text != "" && !strings.HasSuffix(text, "\n")
	}
	if e != nil {
		width, height := t.size()
		view := e.View(width-prompt.Width()-2, height-1)
		for i, row := range view.Rows {
			view.Rows[i], prompt = styled.Join(prompt, row), styled.Spaces(prompt.Width())
		}
		out += t.show(view.Rows) + t.move(prompt.Width()+view.X, view.Y)
	}
	if out == "" {
		return nil
	}
	return t.write(out)
}

// show draws the input. Of a row that only changed at its end it writes no more than the change,
// which is all that a screen reader should say.
func (t *terminal) show(rows []styled.Line) string {
	last := len(rows) - 1
	if len(t.shown) == len(rows) && slices.EqualFunc(t.shown[:last], rows[:last], slices.Equal) {
		was, now := t.shown[last].String(), rows[last].String()
		switch {
		case was == now:
			return ""
		case strings.HasPrefix(now, was):
			out := t.move(styled.Width(was), last) + now[len(was):]
			t.shown, t.x = rows, styled.Width(now)
			return out
		case strings.HasPrefix(was, now) && styled.Width(now) < styled.Width(was):
			t.shown = rows
			return t.move(styled.Width(now), last) + "\x1b[K"
		}
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = t.ansi(row)
	}
	out := t.erase() + "\r" + strings.Join(lines, "\n")
	t.shown, t.x, t.y = rows, rows[last].Width(), last
	return out
}

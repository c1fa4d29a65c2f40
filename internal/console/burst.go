package console

import (
	"strings"
	"time"

	"github.com/gdamore/tcell/v3"

	"github.com/belay-agent/belay/tui/editor"
)

const (
	// keyGap is the quiet that ends a burst. Fingers are slower, and so is a key that repeats.
	keyGap = 8 * time.Millisecond
	// pasteGap is keyGap once the burst may be a paste, which can come over a network in pieces.
	pasteGap = 50 * time.Millisecond
	// mostKeys is the most keys that a slow connection is thought to have held up.
	mostKeys = 32
	// lostTime is how long a marked paste must be silent before Esc or Ctrl+C ends it.
	lostTime = time.Second
)

// input is what came in one burst: keys, or a paste with the keys around it.
type input struct {
	keys  []stroke
	paste string
	after []stroke
}

// alone reports whether the input is one key and nothing else.
func (in input) alone() bool { return in.paste == "" && len(in.keys) == 1 }

type stroke struct {
	key  editor.Key
	when time.Time
}

// burst gathers keys that come together, to tell whether they were typed or pasted. Not every
// terminal marks a paste, and the text of one may hold the mark of its end.
//
// A terminal pastes a line break as Enter, so text after an Enter gives a paste away. One line with
// Enter at its end does not: a script sends a message that way, and so does an input method.
type burst struct {
	// keys is the burst if it was typed, and text if it was pasted.
	keys []stroke
	text strings.Builder
	// lead is the keys that came before a marked paste.
	lead []stroke
	// entered is set by Enter, and commands by a key that writes nothing.
	entered, commands bool
	// pasted is set once the burst can be nothing else, and open between the marks of a paste.
	pasted, open bool
	last         stroke
}

func (b *burst) mark(start bool, when time.Time) {
	if start && !b.pasted {
		*b = burst{lead: b.keys}
	}
	b.pasted, b.open, b.last = true, start, stroke{when: when}
}

func (b *burst) add(ev *tcell.EventKey) {
	key := keyOf(ev)
	if ev.Key() != tcell.KeyRune || string(key) != ev.Str() {
		b.press(stroke{key, ev.When()})
		return
	}
	for _, r := range key { // an input method's text comes whole, and might spell the name of a key
		b.press(stroke{editor.Key(r), ev.When()})
	}
}

func (b *burst) press(s stroke) {
	text := written(s.key)
	if s.key != "ctrl+j" || b.last.key != "enter" { // CR LF is one break
		b.text.WriteString(text)
	}
	if (s.key == "esc" || s.key == "ctrl+c") && s.when.Sub(b.last.when) > lostTime {
		b.open = false
	}
	b.pasted = b.pasted || b.entered && text != ""
	b.entered = b.entered || s.key == "enter"
	b.commands = b.commands || text == ""
	if b.last = s; !b.pasted {
		b.keys = append(b.keys, s)
	}
}

// written is what a key stands for in a paste.
func written(key editor.Key) string {
	switch {
	case key == "tab":
		return "\t"
	case key == "enter", key == "ctrl+j":
		return "\n"
	case key.Rune() != 0:
		return string(key)
	}
	return ""
}

// long reports whether the burst is more text than anyone typed.
func (b *burst) long() bool { return len(b.keys) > mostKeys && !b.commands }

func (b *burst) gap() time.Duration {
	if b.pasted || b.long() || b.entered && len(b.keys) > 1 {
		return pasteGap
	}
	return keyGap
}

func (b *burst) input() input {
	switch text := b.text.String(); {
	case b.pasted, b.long() && !b.entered:
		return input{keys: b.lead, paste: text}
	case b.long():
		return input{paste: strings.TrimSuffix(text, "\n"), after: []stroke{b.last}}
	}
	return input{keys: b.keys}
}

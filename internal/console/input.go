package console

import (
	"strings"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/belay-agent/belay/tui/editor"
)

// Listen passes the terminal's events to the loop until next returns nil: keys to the view's Press,
// a paste as one piece, and the rest to other.
func (d *Driver) Listen(next func() tcell.Event, other func(tcell.Event)) {
	d.spawn(func() {
		var p paste
		for ev := next(); ev != nil; ev = next() {
			text, pasted := p.feed(ev)
			key, isKey := ev.(*tcell.EventKey)
			switch {
			case text != "":
				d.Post(func() { d.Paste(text) })
			case pasted:
			case isKey:
				d.Post(func() { d.view.Press(keyOf(key), key.When()) })
			default:
				d.Post(func() { other(ev) })
			}
		}
	})
}

// keyOf names a key event, the same whichever of its encodings the terminal used.
func keyOf(ev *tcell.EventKey) editor.Key {
	code, mods := ev.Key(), ev.Modifiers()
	name := strings.ToLower(tcell.KeyNames[code])
	switch {
	case code == tcell.KeyRune:
		name, mods = string(ev.Rune()), mods&^tcell.ModShift
	case code == tcell.KeyBacktab:
		return "shift+tab"
	case code == tcell.KeyLF:
		return "ctrl+j"
	case strings.HasPrefix(name, "ctrl-"):
		name, mods = name[len("ctrl-"):], mods&^tcell.ModShift|tcell.ModCtrl
	}
	if mods&tcell.ModShift != 0 {
		name = "shift+" + name
	}
	if mods&tcell.ModCtrl != 0 {
		name = "ctrl+" + name
	}
	if mods&(tcell.ModAlt|tcell.ModMeta) != 0 {
		name = "alt+" + name
	}
	return editor.Key(name)
}

// paste gathers the key events between the two ends of a bracketed paste.
type paste struct {
	text          strings.Builder
	open, afterCR bool
	last          time.Time
}

// feed reports whether ev is part of a paste. It returns the text with the paste's last event.
func (p *paste) feed(ev tcell.Event) (text string, pasted bool) {
	mark, isMark := ev.(*tcell.EventPaste)
	key, isKey := ev.(*tcell.EventKey)
	switch {
	case isMark && mark.Start():
		p.open, p.last = true, ev.When()
	case isMark, isKey && p.open && p.abandons(key):
		text = p.text.String()
		*p = paste{}
	case isKey && p.open:
		p.add(key)
	default:
		return "", false
	}
	return text, true
}

// abandons reports whether a key is the user's way out of a paste whose end was lost.
func (p *paste) abandons(key *tcell.EventKey) bool {
	return (key.Key() == tcell.KeyEsc || key.Key() == tcell.KeyCtrlC) && key.When().Sub(p.last) > time.Second
}

func (p *paste) add(ev *tcell.EventKey) {
	switch ev.Key() {
	case tcell.KeyRune:
		p.text.WriteRune(ev.Rune())
	case tcell.KeyTab:
		p.text.WriteByte('\t')
	case tcell.KeyEnter:
		p.text.WriteByte('\n')
	case tcell.KeyCtrlJ, tcell.KeyLF:
		if !p.afterCR {
			p.text.WriteByte('\n')
		}
	}
	p.afterCR, p.last = ev.Key() == tcell.KeyEnter, ev.When()
}

package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/gdamore/tcell/v3"

	"github.com/belay-agent/belay/tui/editor"
)

// Listen passes the terminal's events to the loop until they end: keys to the view's Press, a paste
// as one piece, and the rest to other.
func (d *Driver) Listen(events <-chan tcell.Event, other func(tcell.Event)) {
	d.spawn(func() {
		begin := func() { d.Post(func() { d.arriving = true }) }
		gather(events, begin, func(in input) { d.Post(func() { d.take(in) }) }, func(ev tcell.Event) {
			if failure, failed := ev.(*tcell.EventError); failed {
				d.Post(func() { d.Stop(fmt.Errorf("the terminal is gone: %w", failure)) })
			} else {
				d.Post(func() { other(ev) })
			}
		})
	})
}

// take hands input to the view. Only a key that stands alone answers a question, unless the user is
// already writing a refusal.
func (d *Driver) take(in input) {
	d.arriving = false
	a := d.Approval()
	guarded := a != nil && a.Message == nil && !in.alone()
	press := func(keys []stroke) {
		for _, s := range keys {
			if !guarded || s.key != "enter" {
				d.view.Press(s.key, s.when)
			}
		}
	}
	if press(in.keys); in.paste != "" {
		d.Paste(in.paste)
	}
	press(in.after)
	if a != nil && !in.alone() {
		a.pending = nil
	}
}

// gather hands on the keys in bursts, each once the terminal has fallen quiet, and other events at once.
// It calls begin at a burst's first event.
func gather(events <-chan tcell.Event, begin func(), deliver func(input), other func(tcell.Event)) {
	var b burst
	var quiet <-chan time.Time
	begun := false
	flush := func() {
		deliver(b.input())
		b, quiet, begun = burst{}, nil, false
	}
	for {
		select {
		case <-quiet:
			if len(events) == 0 { // otherwise it is this goroutine that was late
				flush()
			} else {
				quiet = time.After(b.gap())
			}
			continue
		case ev, more := <-events:
			if !more {
				return
			}
			switch ev := ev.(type) {
			case *tcell.EventPaste:
				b.mark(ev.Start(), ev.When())
			case *tcell.EventKey:
				if !pressed(ev) {
					continue
				}
				b.add(ev)
			default:
				other(ev)
				continue
			}
		}
		if !begun {
			begun = true
			begin()
		}
		if quiet = nil; !b.open {
			quiet = time.After(b.gap())
		}
	}
}

// pressed is false for the release of a key, and for a key that only changes others.
func pressed(ev *tcell.EventKey) bool {
	switch ev.Key() {
	case tcell.KeyShift, tcell.KeyCtrl, tcell.KeyAlt, tcell.KeyMeta, tcell.KeyHyper, tcell.KeyCapsLock, tcell.KeyNumLock, tcell.KeyScrollLock:
		return false
	}
	return ev.Pressed()
}

// keyOf names a key event, the same whichever of its encodings the terminal used.
func keyOf(ev *tcell.EventKey) editor.Key {
	name, mods := strings.ToLower(tcell.KeyNames[ev.Key()]), ev.Modifiers()
	if ev.Key() == tcell.KeyRune {
		if name, mods = ev.Str(), mods&^tcell.ModShift; mods&tcell.ModCtrl != 0 {
			name = strings.ToLower(name)
		}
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

package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/tui/editor"
)

// quitWindow is how long after one Ctrl+C or Ctrl+D another quits.
const quitWindow = 2 * time.Second

// Quitting is how much longer another Ctrl+C or Ctrl+D would quit; it is 0 or less if none would.
func (d *Driver) Quitting() time.Duration { return time.Until(d.quitUntil) }

// Press handles a key that was pressed at a time.
func (d *Driver) Press(key editor.Key, when time.Time) {
	quitting, cycledFrom := when.Before(d.quitUntil), d.cycledFrom
	d.quitUntil, d.cycledFrom = time.Time{}, ""
	empty := d.Editor.Text() == ""
	switch {
	case key == "ctrl+z":
		d.report(d.outside(suspend))
	case d.Approval() != nil:
		d.pressApproval(d.Approval(), key, when)
	case d.Picker() != nil:
		d.Picker().press(key)
	case d.pressSuggestion(key):
	case key == "ctrl+c" && d.Busy() && d.Activity != interrupting:
		d.Interrupt()
	case key == "ctrl+c" && !empty:
		d.Editor.Set("")
	case (key == "ctrl+c" || key == "ctrl+d") && empty:
		if d.quitUntil = when.Add(quitWindow); quitting {
			d.Stop(nil)
		}
	case key == "shift+tab", key == "ctrl+down":
		d.cycleMode(cycledFrom, 1)
	case key == "ctrl+up":
		d.cycleMode(cycledFrom, -1)
	case key == "ctrl+g":
		d.report(d.outside(d.editOutside))
	case key == "up" && empty && len(d.Queue) > 0:
		d.unqueue(len(d.Queue) - 1)
	case key == "esc" && empty && d.Interrupt():
	case d.Editor.Press(key):
	case key == "esc":
		d.Interrupt()
	case key == "enter":
		d.send()
	}
	d.suggest()
}

// Paste puts text wherever the user is writing. It never sends or answers anything.
func (d *Driver) Paste(text string) {
	switch a, p := d.Approval(), d.Picker(); {
	case a != nil && a.Message != nil:
		a.Message.Insert(text)
	case a == nil && p != nil:
		p.Filter.Insert(strings.TrimSpace(text))
		p.narrow()
	default:
		d.Editor.Insert(text)
		d.suggest()
	}
}

func (d *Driver) send() {
	line := strings.TrimRight(d.Editor.Take(), " \t\n")
	if line == "" {
		return
	}
	if history := d.Editor.History; len(history) == 0 || history[len(history)-1] != line {
		d.Editor.History = append(history, line)
		d.report(appendHistory(d.StateDir, d.Backend.Redact(line)))
	}
	d.view.Sent(line)
	d.Submit(line)
}

func (d *Driver) cycleMode(from policy.Mode, by int) {
	if modes := d.Backend.Modes(); len(modes) > 0 {
		now := d.Backend.Status().Mode
		d.cycledFrom = cmp.Or(from, now)
		d.report(d.Backend.StepMode(d.cycledFrom, modes[(slices.Index(modes, now)+by+len(modes))%len(modes)]))
	}
}

func (d *Driver) report(err error) {
	if err != nil {
		d.view.Fail(err)
	}
}

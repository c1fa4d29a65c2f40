package console

import (
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/tui/editor"
)

// A key answers only if it stands alone: with quiet before it, and no other key just after it.
const (
	// holdTime is how long a question must have been in sight with nothing typed.
	holdTime = 500 * time.Millisecond
	// burstTime tells a key from a paste that the terminal did not mark as one.
	burstTime = 30 * time.Millisecond
	// wordTime tells a key from the start of a word, such as the a of "abort".
	wordTime = 300 * time.Millisecond
	// lineTime is wordTime at a prompt that invites whole words.
	lineTime = 800 * time.Millisecond
)

// Shown tells that the question is being drawn. It returns how much longer keys won't answer it.
func (a *Approval) Shown() time.Duration {
	if a.ready.IsZero() {
		a.hold()
	}
	return max(time.Until(a.ready), 0)
}

func (a *Approval) hold() { a.ready = time.Now().Add(holdTime) }

// Answer answers with a line that was read whole: a choice's key or word, or else a refusal's message.
func (a *Approval) Answer(line string) {
	line = strings.TrimSpace(line)
	for _, c := range a.Choices {
		if strings.EqualFold(line, string(c.Key)) || strings.EqualFold(line, c.Short) {
			a.answer(event.Answer{Choice: c.choice})
			return
		}
	}
	a.answer(event.Answer{Message: line})
}

func (a *Approval) offers(key editor.Key) bool {
	return slices.ContainsFunc(a.Choices, func(c Choice) bool { return c.Key == key })
}

func (d *Driver) pressApproval(a *Approval, key editor.Key, when time.Time) {
	ready := !a.ready.IsZero() && when.After(a.ready)
	if ready && a.pending == nil {
		a.unsure = ""
	}
	switch {
	case a.Message != nil && key == "esc":
		a.Message = nil
	case key == "esc", key == "ctrl+c":
		d.Interrupt()
		a.answer(event.Answer{}) // a background command asks outside any turn
	case a.Message != nil:
		if !a.Message.Press(key) && key == "enter" {
			a.answer(event.Answer{Message: a.Message.Text()})
		}
	case ready && key == withMessage && a.pending == nil && a.Reply.Text() == "":
		a.Message = new(editor.Editor)
	case ready && d.LineAnswers:
		d.pressReply(a, key)
	case ready && a.offers(key) && a.pending == nil:
		wait := wordTime
		if (key == "y" || key == "n") && d.Editor.Text() == "" {
			wait = burstTime
		}
		a.unsure = string(key)
		d.answerAfter(a, key, wait)
	case key.Rune() != 0, key == "backspace":
		d.writeOn(a, key)
	}
}

// pressReply edits the answer, which Enter gives. A choice's key that is left alone gives itself.
func (d *Driver) pressReply(a *Approval, key editor.Key) {
	a.pending = nil
	switch used := a.Reply.Press(key); {
	case !used && key == "enter" && a.Reply.Text() != "":
		a.Answer(a.Reply.Text())
	case a.offers(key) && a.Reply.Text() == string(key):
		d.answerAfter(a, key, lineTime)
	}
}

func (d *Driver) answerAfter(a *Approval, key editor.Key, wait time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		d.Post(func() {
			if a.pending == timer && d.Approval() == a && !d.arriving {
				a.Answer(string(key))
			}
		})
	})
	a.pending = timer
}

// writeOn gives the composer a key of a user who is still writing. An answer that merely came too
// soon starts no message.
func (d *Driver) writeOn(a *Approval, key editor.Key) {
	if a.pending = nil; !a.ready.IsZero() {
		a.hold()
	}
	if a.offers(key) && d.Editor.Text() == "" {
		a.unsure += string(key)
		return
	}
	for _, r := range a.unsure {
		d.Editor.Press(editor.Key(r))
	}
	a.unsure = ""
	d.Editor.Press(key)
}

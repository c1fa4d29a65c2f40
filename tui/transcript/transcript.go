// Package transcript turns the agent's events into rows for a screen. It keeps text, not rows: only
// what is in sight is ever laid out, so a frame costs the same however long the conversation is,
// and a resize reflows for free.
package transcript

import (
	"slices"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/tui/markdown"
	"github.com/belay-agent/belay/tui/styled"
)

// Places are the folders that paths are shown relative to.
type Places struct{ Home, Dir string }

// Transcript is the conversation as it is shown, and the reader's place in it.
type Transcript struct {
	Places Places
	// HideThinking leaves the model's reasoning out.
	HideThinking bool

	entries []*entry
	// streams holds the reply that each agent is writing, and calls the entry of each running call.
	streams map[string]*stream
	calls   map[string]*entry
	// cut holds an agent's last reply, if it reached its length limit.
	cut map[string]*markdown.Doc
	// open is whether new entries start unfolded.
	open bool
	// command is the last slash command, while no event has come after it.
	command *place
	viewport
}

// entry is a block in its place.
type entry struct {
	Block
	// parent is the Task call of the sub-agent that the block is from.
	parent *entry
	// gap puts a blank line first. A detail is shown only while its parent is open.
	gap, detail bool
	margin      int
	fold        *fold
}

// fold is the state of a block that opens.
type fold struct{ open bool }

// stream is what has come of a reply.
type stream struct {
	entries  []*entry
	text     *markdown.Doc
	thinking *thinking
}

// Add appends a block, indented like the model's text.
func (t *Transcript) Add(b Block) { t.insert("", &entry{Block: b, margin: 2}) }

// Command appends a slash command that the user gave.
func (t *Transcript) Command(line string) {
	t.insert("", &entry{Block: Text(styled.Of(styled.Dim, "› "), styled.Dim, line)})
	t.command = &place{entry: len(t.entries) - 1}
}

// Answer appends the output of the last command. If it is longer than the view, its start stays in sight.
func (t *Transcript) Answer(b Block) {
	if t.Add(b); t.command != nil {
		t.top, t.scrolled = *t.command, true
	}
}

// Fail appends an error.
func (t *Transcript) Fail(err error) { t.insert("", &entry{Block: Failure(err)}) }

// Apply takes in an event.
func (t *Transcript) Apply(ev event.Event) {
	t.command = nil
	if t.streams == nil {
		t.streams, t.calls, t.cut = map[string]*stream{}, map[string]*entry{}, map[string]*markdown.Doc{}
	}
	switch body := ev.Body.(type) {
	case event.Prompt:
		delete(t.cut, ev.Parent)
		p := &prompt{fold{t.open}, Text(styled.Of(styled.Accent|styled.Bold, "› "), styled.Bold, body.Text)}
		t.insert(ev.Parent, &entry{Block: p, detail: true, fold: &p.fold})
	case event.Text:
		t.write(ev.Parent, providers.KindText, body.Delta)
	case event.Thinking:
		t.write(ev.Parent, providers.KindThinking, body.Delta)
	case event.Retry:
		t.void(ev.Parent)
		t.insert(ev.Parent, &entry{Block: Notice(event.Notice{Text: "Trying again: " + body.Why})})
	case event.Reply:
		t.finish(ev.Parent, body)
	case event.Call:
		t.begin(ev.Parent, body)
	case event.Output:
		if e := t.calls[body.CallID]; e != nil {
			e.Block.(*Call).write(body.Delta)
		}
	case event.CallDone:
		t.end(ev.Parent, body)
	case event.Notice:
		t.insert(ev.Parent, &entry{Block: Notice(body)})
	case event.Reset:
		*t = Transcript{Places: t.Places, HideThinking: t.HideThinking}
	case event.Done:
		t.close(ev.Parent)
		if body.Err != nil {
			t.insert(ev.Parent, &entry{Block: Failure(body.Err)})
		}
	}
}

// insert adds an entry at the end, or after all that is nested in the call with the id parent.
func (t *Transcript) insert(parent string, e *entry) {
	at := len(t.entries)
	if e.parent = t.calls[parent]; e.parent != nil {
		for !t.entries[at-1].within(e.parent) {
			at--
		}
	} else if at > 0 {
		e.gap = !isCall(e) || !isCall(t.entries[at-1].root())
	}
	t.entries = slices.Insert(t.entries, at, e)
	t.moved(at, 1)
}

func isCall(e *entry) bool {
	_, is := e.Block.(*Call)
	return is
}

func (e *entry) within(ancestor *entry) bool {
	return e == ancestor || e.parent != nil && e.parent.within(ancestor)
}

func (e *entry) root() *entry {
	for e.parent != nil {
		e = e.parent
	}
	return e
}

func (t *Transcript) write(agent string, kind providers.Kind, delta string) {
	s := t.streams[agent]
	if s == nil {
		s = new(stream)
		t.streams[agent] = s
	}
	add := func(e *entry) {
		s.end()
		s.entries = append(s.entries, e)
		t.insert(agent, e)
	}
	switch {
	case kind == providers.KindText:
		if s.text == nil {
			doc := new(markdown.Doc)
			if cut := t.cut[agent]; cut != nil {
				doc = cut.Sequel()
			}
			add(&entry{Block: doc, margin: 2, detail: true})
			s.text = doc
		}
		s.text.Write(delta)
	case kind == providers.KindThinking && !t.HideThinking:
		if s.thinking == nil {
			thought := &thinking{fold: fold{t.open}}
			add(&entry{Block: thought, detail: true, fold: &thought.fold})
			s.thinking = thought
		}
		s.thinking.doc.Write(delta)
	}
}

func (s *stream) end() {
	if s.text != nil {
		s.text.Close()
	}
	if s.thinking != nil {
		s.thinking.doc.Close()
		s.thinking.done = true
	}
	s.text, s.thinking = nil, nil
}

// finish shows the message in place of what was streamed, which it may correct or be the only sign of.
func (t *Transcript) finish(agent string, reply event.Reply) {
	if t.streams[agent] == nil || !t.scrolled {
		t.void(agent)
		for _, b := range reply.Message.Blocks {
			if b.Text != "" {
				t.write(agent, b.Kind, b.Text)
			}
		}
	}
	delete(t.cut, agent)
	if s := t.streams[agent]; reply.Cut && s != nil && s.text != nil {
		t.cut[agent] = s.text
	}
	t.close(agent)
}

func (t *Transcript) close(agent string) {
	if s := t.streams[agent]; s != nil {
		s.end()
		delete(t.streams, agent)
	}
}

// void removes what an agent has streamed since its last reply.
func (t *Transcript) void(agent string) {
	s := t.streams[agent]
	delete(t.streams, agent)
	for at := len(t.entries) - 1; s != nil && len(s.entries) > 0; at-- {
		if last := len(s.entries) - 1; t.entries[at] == s.entries[last] {
			t.entries, s.entries = slices.Delete(t.entries, at, at+1), s.entries[:last]
			t.moved(at, -1)
		}
	}
}

func (t *Transcript) begin(agent string, c event.Call) {
	block := NewCall(t.Places, c)
	block.open = t.open
	e := &entry{Block: block, fold: &block.fold}
	t.insert(agent, e)
	t.calls[c.Call.ID] = e
}

func (t *Transcript) end(agent string, done event.CallDone) {
	id := done.Call.ID
	if t.calls[id] == nil {
		t.begin(agent, event.Call{Call: done.Call, Verdict: done.Verdict})
	}
	t.close(id)
	t.calls[id].Block.(*Call).End(done)
	delete(t.calls, id)
}

// Asking marks a call as waiting for the user, or as no longer waiting.
func (t *Transcript) Asking(callID string, asking bool) {
	if e := t.calls[callID]; e != nil {
		e.Block.(*Call).asking = asking
	}
}

// ToggleAll opens everything that folds, or folds it again.
func (t *Transcript) ToggleAll() {
	t.open = !t.open
	for _, e := range t.entries {
		if e.fold != nil {
			e.fold.open = t.open
		}
	}
}

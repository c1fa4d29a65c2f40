package session

import (
	"slices"

	"github.com/belay-agent/belay/providers"
)

// view is the state reached by applying the entries of one branch in order.
type view struct {
	blocks []*Block
	// Blocks before start are summarised, but for those in kept.
	start          int
	kept           []*Block
	summary, facts string
	branches       []*Entry
	prefix         string
}

func (v *view) apply(e *Entry) {
	switch e.Kind {
	case KindPrompt, KindNote, KindReply, KindReturn:
		v.blocks = append(v.blocks, &Block{Entry: e, State: Shown, Depth: len(v.branches)})
	case KindResult:
		if n := len(v.blocks); n > 0 {
			v.blocks[n-1].answer(e.Outcome)
		}
	case KindBranch:
		v.branches = append(v.branches, e)
	case KindPrefix:
		v.prefix = e.Text
		v.edited()
	case KindFold, KindClip:
		for _, b := range v.live() {
			if b.Entry.ID <= e.Target && (b.State != Pinned || e.Kind == KindClip) && (b.limit == 0 || e.Limit < b.limit) {
				b.limit, b.rendered = e.Limit, nil
			}
		}
		v.edited()
	case KindCompact:
		v.summary, v.facts = e.Text, e.Facts
		for _, b := range v.live() {
			if b.Entry.ID < e.Target && (b.State == Shown || b.State == Archived) {
				b.State, b.rendered = Summarised, nil
			}
		}
		v.start, _ = slices.BinarySearchFunc(v.blocks, e.Target, byID)
		v.findKept()
		v.edited()
	case KindPin, KindArchive, KindRemove, KindRestore:
		if b := v.find(e.Target); b != nil {
			b.mark(e.Kind)
			v.findKept()
			v.edited()
		}
	}
}

// edited takes earlier thinking out of the view: providers refuse it once what came before it changes.
func (v *view) edited() {
	for _, b := range v.live() {
		if !b.thoughtless {
			b.thoughtless, b.rendered = true, nil
		}
	}
}

func (v *view) findKept() {
	v.kept = nil
	for _, b := range v.blocks[:v.start] {
		if b.InView() {
			v.kept = append(v.kept, b)
		}
	}
}

// live lists the blocks that may be in view, without walking a long summarised past.
func (v *view) live() []*Block { return slices.Concat(v.kept, v.blocks[v.start:]) }

func byID(b *Block, id int) int { return b.Entry.ID - id }

func (v *view) find(id int) *Block {
	if i, ok := slices.BinarySearchFunc(v.blocks, id, byID); ok {
		return v.blocks[i]
	}
	return nil
}

func (v *view) messages() ([]providers.Message, int) {
	live := v.live()
	messages, size := make([]providers.Message, 1, 2*len(live)+2), 0
	for _, b := range live {
		b.render()
		messages = append(messages, b.rendered...)
		size += b.Size
	}
	// Every format wants the user to speak first.
	switch {
	case v.summary+v.facts != "":
		messages[0] = providers.UserText(Note("Earlier turns were compacted.\n" + v.summary + "\n" + v.facts))
	case len(messages) == 1 || messages[1].Role != providers.User:
		messages[0] = providers.UserText(Note("Earlier turns were removed."))
	default:
		return messages[1:], size
	}
	return messages, size + len(messages[0].Blocks[0].Text)
}

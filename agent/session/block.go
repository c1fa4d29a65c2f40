package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

// Block is the unit of the view: a message from the user, or a reply with the results of its calls.
// It enters and leaves the view whole, so that no call is ever parted from its result.
type Block struct {
	Entry *Entry
	State State
	// Depth is the number of side tasks that the block lies within.
	Depth int
	// Size is about how many bytes the block adds to a request. Folded is set if output was cut from it.
	Size   int
	Folded bool

	outcomes    []*Outcome
	limit       int // bytes of each result that are shown; 0 for all
	thoughtless bool
	rendered    []providers.Message // nil when out of date
}

// State is how a block stands in the view.
type State string

// The states.
const (
	Shown      State = "shown"
	Pinned     State = "pinned"
	Archived   State = "archived"
	Removed    State = "removed"
	Summarised State = "summarised"
)

// imageSize is the bytes of text that cost about as many tokens as a large picture.
const imageSize = 6000

// InView reports whether the model sees anything of the block.
func (b *Block) InView() bool { return b.State != Removed && b.State != Summarised }

// Exchange is a call with its outcome.
type Exchange struct {
	Call    providers.ToolCall
	Outcome *Outcome
}

// Subject is what the call was about.
func (x Exchange) Subject() string {
	c, _ := call.Decode(x.Call.ID, x.Call.Name, x.Call.Input) // an invalid call shows its raw input
	return c.Subject()
}

// Exchanges pairs each call with its outcome. A call that a crash left without one is given one.
func (b *Block) Exchanges() []Exchange {
	var exchanges []Exchange
	for i, c := range b.Entry.Message.Calls() {
		if i < len(b.outcomes) && b.outcomes[i].Result.CallID == c.ID {
			exchanges = append(exchanges, Exchange{c, b.outcomes[i]})
			continue
		}
		lost := "belay stopped before this call's result was saved. It may or may not have run: check before you repeat it."
		exchanges = append(exchanges, Exchange{c, &Outcome{Result: providers.ToolResult{CallID: c.ID, Text: lost, IsError: true}}})
	}
	return exchanges
}

func (b *Block) answer(o *Outcome) {
	b.outcomes, b.rendered = append(b.outcomes, o), nil
}

func (b *Block) mark(kind Kind) {
	b.rendered = nil
	switch kind {
	case KindArchive:
		b.State = Archived
	case KindRemove:
		b.State = Removed
	case KindPin:
		b.State, b.limit = Pinned, 0
	default:
		b.State, b.limit = Shown, 0
	}
}

// Label describes the block in one line.
func (b *Block) Label() string {
	const length = 80
	if b.Entry.Kind == KindPrompt || b.Entry.Kind == KindReturn {
		return string(b.Entry.Kind) + ": " + Headline(b.Entry.Text, length)
	}
	var calls []string
	for _, x := range b.Exchanges() {
		calls = append(calls, x.Call.Name+" "+x.Subject())
	}
	if len(calls) > 0 {
		return Headline(strings.Join(calls, "; "), length)
	}
	return string(b.Entry.Kind) + ": " + Headline(b.Entry.Message.Text(), length)
}

// Transcript is the block as plain text, with each call and result cut to limit bytes, or whole at 0.
func (b *Block) Transcript(limit int) string {
	var text strings.Builder
	if said := b.Entry.Message.Text(); said != "" {
		fmt.Fprintf(&text, "%s: %s\n", b.Entry.Message.Role, said)
	}
	for _, x := range b.Exchanges() {
		fmt.Fprintf(&text, "%s %s\n%s\n", x.Call.Name, Clip(string(x.Call.Input), limit, "…"), Clip(x.Outcome.Result.Text, limit, "\n…\n"))
	}
	return text.String()
}

func (b *Block) render() {
	if b.rendered != nil {
		return
	}
	b.rendered, b.Size, b.Folded = []providers.Message{}, 0, false
	switch {
	case b.State == Archived:
		b.rendered = append(b.rendered, providers.UserText(Note(fmt.Sprintf("Block %d is archived (%s).", b.Entry.ID, b.Label()))))
	case b.InView():
		b.renderMessages()
	}
	for _, m := range b.rendered {
		for _, part := range m.Blocks {
			b.Size += size(part)
		}
	}
}

func (b *Block) renderMessages() {
	message := *b.Entry.Message
	if b.thoughtless {
		message.Blocks = slices.DeleteFunc(slices.Clone(message.Blocks), func(part providers.Block) bool {
			return part.Kind == providers.KindThinking
		})
	}
	results := providers.Message{Role: providers.User}
	for _, x := range b.Exchanges() {
		result := x.Outcome.Result
		if b.limit > 0 && len(result.Text)+imageSize*len(result.Images) > b.limit {
			gap := fmt.Sprintf("\n[folded; Context open %d shows it]\n", b.Entry.ID)
			if len(result.Text) <= b.limit {
				result.Text += gap
			}
			result.Text, result.Images, b.Folded = Clip(result.Text, b.limit, gap), nil, true
		}
		results.Blocks = append(results.Blocks, providers.Block{Kind: providers.KindResult, Result: &result})
	}
	for _, m := range []providers.Message{message, results} {
		if len(m.Blocks) > 0 {
			b.rendered = append(b.rendered, m)
		}
	}
}

func size(part providers.Block) int {
	const framing = 40
	switch part.Kind {
	case providers.KindImage:
		return imageSize
	case providers.KindCall:
		return framing + len(part.Call.Name) + len(part.Call.Input)
	case providers.KindResult:
		return framing + len(part.Result.Text) + imageSize*len(part.Result.Images)
	case providers.KindNative:
		return framing + len(part.Native)
	default:
		return framing + len(part.Text)
	}
}

package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/belay-agent/belay/providers"
)

// Turn is what the model said and the answer that it got, mended so that any server takes it: no
// blank text, nothing native to another origin, and one result for each call, under a unique id.
type Turn struct {
	// Said is empty only in the first turn.
	Said    []providers.Block
	Results []providers.ToolResult
	// Told is the user's text and images, which follow the results.
	Told []providers.Block
	// Recent marks the last turns of a request, where a cache should end.
	Recent bool
}

const (
	goOn      = "Continue."
	noResult  = "The call was interrupted, and has no result."
	noOutput  = "(no output)"
	noPicture = "[An image is left out: this model reads only text.]"
)

// mender turns messages into Turns.
type mender struct {
	to         Target
	noThinking bool
	// stale holds native data that the server has refused.
	stale map[string]bool
	// ids holds the call ids in use, and fresh those among them that were added since it was last cleared.
	ids   map[string]bool
	fresh []string
}

// turnEnd is where the turn that starts at messages[start] ends: before the next assistant message
// that says something after the user has had a say. The first turn is the user's alone.
func (m *mender) turnEnd(messages []providers.Message, start int, first bool) int {
	answered := first
	for i := start; i < len(messages); i++ {
		if messages[i].Role != providers.Assistant {
			answered = true
		} else if answered && m.speaks(messages[i]) {
			return i
		}
	}
	return len(messages)
}

func (m *mender) speaks(message providers.Message) bool {
	return slices.ContainsFunc(message.Blocks, func(b providers.Block) bool {
		return b.Kind == providers.KindText && !Blank(b.Text) || b.Kind == providers.KindCall && b.Call != nil ||
			b.Kind == providers.KindNative && m.replays(message, b)
	})
}

// replays reports whether the native part of b may go back to the server.
func (m *mender) replays(message providers.Message, b providers.Block) bool {
	return message.Origin == m.to.Origin && !m.stale[string(b.Native)] && Valid(b.Native)
}

// mend makes one Turn of messages; last says that the request ends with it.
func (m *mender) mend(messages []providers.Message, last bool) Turn {
	var turn Turn
	var waiting []*providers.ToolCall // the calls as the model made them, in step with turn.Results
	for _, message := range messages {
		if message.Role != providers.Assistant {
			for _, b := range message.Blocks {
				m.tell(&turn, waiting, b)
			}
		} else if m.speaks(message) {
			waiting = m.say(&turn, waiting, message)
		}
	}
	// Only a server-side tool that was paused lets a request end with the model's own message.
	paused := last && len(turn.Said) > 0 && turn.Said[len(turn.Said)-1].Kind == providers.KindNative
	if len(turn.Results)+len(turn.Told) == 0 && !paused {
		turn.Told = append(turn.Told, text(goOn))
	}
	return turn
}

func (m *mender) say(turn *Turn, waiting []*providers.ToolCall, message providers.Message) []*providers.ToolCall {
	for _, b := range message.Blocks {
		if !m.replays(message, b) {
			b.Native = nil
		}
		switch {
		case b.Kind == providers.KindCall && b.Call != nil && !m.to.Tools:
			b = text(fmt.Sprintf("[Called %s with %s]", b.Call.Name, b.Call.Input))
		case b.Kind == providers.KindCall && b.Call != nil:
			waiting = append(waiting, b.Call)
			b.Call = &providers.ToolCall{
				ID:   m.callID(b.Call.ID, message.Origin == m.to.Origin),
				Name: ToolName(b.Call.Name), Input: object(b.Call.Input),
			}
			turn.Results = append(turn.Results, providers.ToolResult{CallID: b.Call.ID, Text: noResult, IsError: true})
		case b.Kind == providers.KindThinking && Native[tagged](b).Tag != "":
			if m.noThinking {
				continue
			}
			b = text(Native[tagged](b).wrap(b.Text))
		case b.Kind == providers.KindText && !Blank(b.Text):
		case (b.Kind == providers.KindThinking || b.Kind == providers.KindNative) && b.Native != nil:
		default:
			continue
		}
		turn.Said = append(turn.Said, b)
	}
	return waiting
}

// callID keeps a server's own id and any other that is safe. The rest are renamed, the same way on
// each request.
func (m *mender) callID(id string, own bool) string {
	const longest = 40
	name := id
	for n := len(m.ids); name == "" || m.ids[name] || !own && !safe(name, longest); n++ {
		name = digest(fmt.Sprint(n, " ", id))
	}
	m.ids[name] = true
	m.fresh = append(m.fresh, name)
	return name
}

func (m *mender) tell(turn *Turn, waiting []*providers.ToolCall, b providers.Block) {
	switch {
	case b.Kind == providers.KindText && !Blank(b.Text):
		turn.Told = append(turn.Told, text(b.Text))
	case b.Kind == providers.KindImage && b.Image != nil:
		turn.Told = append(turn.Told, m.picture(*b.Image))
	case b.Kind == providers.KindResult && b.Result != nil:
		result := *b.Result
		i := slices.IndexFunc(waiting, func(c *providers.ToolCall) bool { return c != nil && c.ID == result.CallID })
		if i < 0 {
			turn.Told = append(turn.Told, text("[Output of an earlier tool call]\n"+ResultText(&result)))
			for _, image := range result.Images {
				turn.Told = append(turn.Told, m.picture(image))
			}
			return
		}
		if len(result.Images) > 0 && !m.to.Images {
			result.Text, result.Images = result.Text+"\n"+noPicture, nil
		}
		if Blank(result.Text) {
			result.Text = noOutput
		}
		result.CallID = turn.Results[i].CallID
		turn.Results[i], waiting[i] = result, nil
	}
}

func (m *mender) picture(image providers.Image) providers.Block {
	if !m.to.Images {
		return text(noPicture)
	}
	return providers.Block{Kind: providers.KindImage, Image: &image}
}

func text(s string) providers.Block { return providers.Block{Kind: providers.KindText, Text: s} }

// object is input if that is a JSON object, and otherwise an empty one.
func object(input jsontext.Value) jsontext.Value {
	if !isObject(input) {
		return jsontext.Value("{}")
	}
	return bytes.ToValidUTF8(input, []byte("\uFFFD"))
}

// tagged is the native part of reasoning that came between tags in the text.
type tagged struct {
	Tag string `json:"tag"`
}

func (t tagged) wrap(thought string) string {
	return "<" + t.Tag + ">" + thought + "</" + t.Tag + ">\n"
}

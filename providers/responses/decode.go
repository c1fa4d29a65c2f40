package responses

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

type event struct {
	Type         string         `json:"type"`
	Index        *int           `json:"output_index"`
	ItemID       string         `json:"item_id"`
	SummaryIndex int            `json:"summary_index"`
	Delta        string         `json:"delta"`
	Item         jsontext.Value `json:"item"`
	Error        wire.Loose     `json:"error"`
	Response     response       `json:"response"`
}

type response struct {
	Error      wire.Loose       `json:"error"`
	Output     []jsontext.Value `json:"output"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage usage `json:"usage"`
}

type usage struct {
	Input   int `json:"input_tokens"`
	Output  int `json:"output_tokens"`
	Details struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
	Cost *float64 `json:"cost"`
}

// openItem is an item of the output, with what has been streamed of it.
type openItem struct {
	part     *wire.Part
	id       string
	index    *int
	streamed bool
	summary  int
}

type decoder struct {
	*wire.Builder
	items []*openItem
}

// Decode implements wire.Codec.
func (Codec) Decode(events *wire.Events, b *wire.Builder) error {
	d := decoder{Builder: b}
	for {
		var e event
		if err := events.Next(&e); err != nil {
			return err
		}
		switch strings.TrimPrefix(e.Type, "response.") {
		case "output_item.added":
			d.item(e.Index, e.Item, false)
		case "output_item.done":
			d.item(e.Index, e.Item, true)
		case "output_text.delta", "refusal.delta":
			d.delta(&e, providers.KindText)
		case "reasoning_summary_text.delta", "reasoning_text.delta":
			d.delta(&e, providers.KindThinking)
		case "function_call_arguments.delta":
			d.delta(&e, providers.KindCall)
		case "completed", "incomplete":
			d.finish(&e)
			return nil
		case "failed":
			return wire.ParseFault(0, []byte(cmp.Or(e.Response.Error, "the response failed")))
		case "error":
			return wire.ParseFault(0, events.Data)
		case "":
			if e.Error != "" {
				return wire.ParseFault(0, events.Data)
			}
		}
	}
}

// DecodeWhole implements wire.Codec.
func (Codec) DecodeWhole(data []byte, b *wire.Builder) error {
	var e event
	if wire.Unmarshal(data, &e.Response) == nil && e.Response.Output != nil {
		(&decoder{Builder: b}).finish(&e)
	}
	return nil
}

// find returns the item of a kind at an index, starting it if need be. llama-server sends only ids.
func (d *decoder) find(index *int, id string, kind providers.Kind) *openItem {
	for _, open := range slices.Backward(d.items) {
		same := open.id == id || id == ""
		if index != nil && open.index != nil {
			same = *index == *open.index
		}
		if same && open.part.Kind == kind {
			return open
		}
	}
	if n := len(d.items); n > 0 {
		d.items[n-1].part.Whole = true
	}
	open := &openItem{part: d.Add(kind), id: id, index: index}
	d.items = append(d.items, open)
	return open
}

func (d *decoder) delta(e *event, kind providers.Kind) {
	open := d.find(e.Index, e.ItemID, kind)
	if e.SummaryIndex != open.summary {
		open.summary = e.SummaryIndex
		d.Write(open.part, "\n\n")
	}
	open.streamed = open.streamed || e.Delta != ""
	d.Write(open.part, e.Delta)
}

// item takes an item's start or its end. Only the end can be trusted to be complete.
func (d *decoder) item(index *int, raw jsontext.Value, done bool) {
	var it item
	_ = wire.Unmarshal(raw, &it) // an item of an unknown shape is kept as it came
	kind := providers.KindNative
	switch it.Type {
	case "":
		return
	case "message":
		kind = providers.KindText
	case "reasoning":
		kind = providers.KindThinking
	case "function_call":
		kind = providers.KindCall
	}
	open := d.find(index, cmp.Or(it.ID, it.CallID), kind)
	if kind == providers.KindCall {
		d.Identify(open.part, it.CallID, it.Name)
	}
	if !done {
		return
	}
	if kind == providers.KindCall && it.Arguments != "" {
		open.part.Content.Reset()
		d.Write(open.part, string(it.Arguments))
	} else if !open.streamed {
		d.Write(open.part, cmp.Or(textOf(it.Summary, "\n\n"), textOf(it.Content, "")))
		open.streamed = true
	}
	switch kind {
	case providers.KindThinking:
		open.part.Native = replayable(it)
	case providers.KindNative:
		open.part.Native = raw
		if it.Type == "web_search_call" {
			d.Searches++
		}
	default:
		open.part.Native = wire.Marshal(native{ID: it.ID, Phase: it.Phase})
	}
}

// replayable is a reasoning item as a server that stores nothing takes it back: encrypted, or in full
// and without its id. It is nil for a mere summary.
func replayable(it item) jsontext.Value {
	if it.Encrypted == "" {
		if it.ID = ""; len(it.Content) == 0 {
			return nil
		}
	}
	if it.Summary == nil {
		it.Summary = []part{}
	}
	return wire.Marshal(item{Type: it.Type, ID: it.ID, Summary: it.Summary, Content: it.Content, Encrypted: it.Encrypted})
}

func textOf(parts []part, between string) string {
	var texts []string
	for _, p := range parts {
		if p.Text != nil {
			texts = append(texts, *p.Text)
		} else if p.Refusal != "" {
			texts = append(texts, p.Refusal)
		}
	}
	return strings.Join(texts, between)
}

func (d *decoder) finish(e *event) {
	if len(d.items) == 0 { // a gateway that streams nothing but the end
		for i, raw := range e.Response.Output {
			d.item(&i, raw, true)
		}
	}
	switch {
	case e.Response.Incomplete.Reason == "content_filter":
		d.Stop = providers.StopRefusal
	case e.Response.Incomplete.Reason != "" || e.Type == "response.incomplete":
		d.Stop = providers.StopLength
	default:
		d.Stop = providers.StopDone
	}
	u := e.Response.Usage
	d.Usage = providers.Usage{
		Input: max(0, u.Input-u.Details.Cached-u.Details.Written), CacheRead: u.Details.Cached, CacheWrite: u.Details.Written, Output: u.Output,
	}
	if u.Cost != nil {
		d.Usage.Cost, d.Usage.Priced = *u.Cost, true
	}
}

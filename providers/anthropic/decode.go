package anthropic

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

type event struct {
	Type    string         `json:"type"`
	Index   int            `json:"index"`
	Block   jsontext.Value `json:"content_block"`
	Message struct {
		Usage *usage `json:"usage"`
	} `json:"message"`
	Usage *usage `json:"usage"`
	Delta struct {
		Text      string         `json:"text"`
		Thinking  string         `json:"thinking"`
		JSON      string         `json:"partial_json"`
		Signature string         `json:"signature"`
		Citation  jsontext.Value `json:"citation"`
		ending
	} `json:"delta"`
	Error wire.Loose `json:"error"`
}

// ending is why a reply stopped.
type ending struct {
	StopReason string `json:"stop_reason"`
	Details    struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

type usage struct {
	Input      int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
	Server     struct {
		Searches int `json:"web_search_requests"`
	} `json:"server_tool_use"`
}

// openBlock is a content block between its start and its stop.
type openBlock struct {
	part  *wire.Part
	start jsontext.Value
	input jsontext.Value
	kept  native
}

type decoder struct {
	*wire.Builder
	open  map[int]*openBlock
	last  *wire.Part
	usage usage
}

// Decode implements wire.Codec.
func (Codec) Decode(events *wire.Events, b *wire.Builder) error {
	d := decoder{Builder: b, open: map[int]*openBlock{}}
	for {
		// Counts are cumulative, so each is decoded over the one before.
		e := event{Usage: &d.usage}
		e.Message.Usage = &d.usage
		err := events.Next(&e)
		if err == nil && e.Type == "message_stop" || errors.Is(err, wire.ErrCut) && b.Stop != "" {
			d.finish()
			return nil
		}
		if err != nil {
			return err
		}
		if e.Type == "error" || e.Type == "" && e.Error != "" {
			return wire.ParseFault(0, events.Data)
		}
		if err := d.take(&e); err != nil {
			return err
		}
	}
}

// DecodeWhole implements wire.Codec.
func (Codec) DecodeWhole(data []byte, b *wire.Builder) error {
	var whole struct {
		ending
		Content []jsontext.Value `json:"content"`
		Usage   usage            `json:"usage"`
	}
	if wire.Unmarshal(data, &whole) != nil || whole.Content == nil {
		return nil
	}
	d := decoder{Builder: b, usage: whole.Usage}
	for _, raw := range whole.Content {
		d.stop(d.start(raw))
	}
	d.finish()
	return d.end(whole.ending)
}

func (d *decoder) finish() {
	d.Stop, d.Searches = cmp.Or(d.Stop, providers.StopDone), d.usage.Server.Searches
	d.Usage = providers.Usage{Input: d.usage.Input, CacheRead: d.usage.CacheRead, CacheWrite: d.usage.CacheWrite, Output: d.usage.Output}
}

func (d *decoder) take(e *event) error {
	switch open := d.open[e.Index]; {
	case e.Type == "content_block_start":
		d.open[e.Index] = d.start(e.Block)
	case e.Type == "content_block_delta" && open != nil:
		d.Write(open.part, e.Delta.Text+e.Delta.Thinking+e.Delta.JSON)
		open.kept.Signature += e.Delta.Signature
		if e.Delta.Citation != nil {
			open.kept.Citations = append(open.kept.Citations, e.Delta.Citation)
		}
	case e.Type == "content_block_delta":
		return &wire.Fault{Code: "damaged_stream", Message: "the reply went on with a block that it never began"}
	case e.Type == "content_block_stop" && open != nil:
		d.stop(open)
	case e.Type == "message_delta":
		return d.end(e.Delta.ending)
	}
	return nil
}

func (d *decoder) end(e ending) error {
	switch e.StopReason {
	case "":
	case "max_tokens":
		d.Stop = providers.StopLength
	case "pause_turn":
		d.Stop = providers.StopPause
	case "refusal":
		d.Stop, d.Warning = providers.StopRefusal, e.Details.Explanation
	case "model_context_window_exceeded":
		return &wire.Fault{Code: e.StopReason}
	default:
		d.Stop = providers.StopDone
	}
	return nil
}

func (d *decoder) start(raw jsontext.Value) *openBlock {
	var first block
	_ = wire.Unmarshal(raw, &first) // a block of an unknown shape is kept as it came
	if d.last != nil {
		d.last.Whole = true
	}
	open := &openBlock{start: raw, input: first.Input, kept: native{Signature: first.Signature, Redacted: first.Data}}
	switch first.Type {
	case "text":
		open.part = d.Add(providers.KindText)
		d.Write(open.part, first.Text)
	case "thinking", "redacted_thinking":
		open.part = d.Add(providers.KindThinking)
		if first.Thinking != nil {
			d.Write(open.part, *first.Thinking)
		}
	case "tool_use":
		open.part = d.Add(providers.KindCall)
		d.Identify(open.part, first.ID, first.Name)
	default:
		open.part = d.Add(providers.KindNative)
	}
	d.last = open.part
	return open
}

// stop keeps a block's native part, which is of no use if the block was cut short.
func (d *decoder) stop(open *openBlock) {
	part := open.part
	switch {
	case part.Kind == providers.KindNative:
		part.Native = withInput(open.start, jsontext.Value(part.Content.String()))
	case part.Kind == providers.KindCall:
		// Some gateways send the whole input at the start.
		if part.Content.Len() == 0 && string(open.input) != "{}" {
			d.Write(part, string(open.input))
		}
	case open.kept.Signature != "" || open.kept.Redacted != "" || open.kept.Citations != nil:
		part.Native = wire.Marshal(open.kept)
	}
}

// withInput completes a server-side call with the input that was streamed. It is nil if that was cut.
func withInput(start, input jsontext.Value) jsontext.Value {
	var fields map[string]jsontext.Value
	if wire.Unmarshal(start, &fields) != nil || fields == nil || len(input) > 0 && !wire.Valid(input) {
		return nil
	}
	if len(input) > 0 {
		fields["input"] = input
	}
	return wire.Marshal(fields)
}

package chat

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

type chunk struct {
	Object  string     `json:"object"`
	Error   wire.Loose `json:"error"`
	Choices []struct {
		Delta  delta      `json:"delta"`
		Whole  *delta     `json:"message"`
		Finish string     `json:"finish_reason"`
		Usage  *usage     `json:"usage"`
		Error  wire.Loose `json:"error"`
	} `json:"choices"`
	Usage *usage `json:"usage"`
	Groq  struct {
		Usage *usage `json:"usage"`
	} `json:"x_groq"`
}

type delta struct {
	Content          content   `json:"content"`
	Refusal          string    `json:"refusal"`
	ReasoningContent string    `json:"reasoning_content"`
	Reasoning        string    `json:"reasoning"`
	Details          []detail  `json:"reasoning_details"`
	Calls            []call    `json:"tool_calls"`
	LegacyCall       *function `json:"function_call"`
}

// content is a string, or Mistral's list of text and thinking parts.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '"' {
		return json.UnmarshalDecode(in, &c.text)
	}
	value, err := in.ReadValue()
	if err != nil || value.Kind() != '[' {
		return err
	}
	var parts []struct {
		Text     string  `json:"text"`
		Thinking content `json:"thinking"`
	}
	*c, err = content{}, wire.Unmarshal(value, &parts)
	for _, p := range parts {
		c.text += p.Text
		c.thinking += p.Thinking.text
	}
	return err
}

// detail is a fragment of OpenRouter's reasoning_details. Its fields must go back, known or not.
type detail map[string]jsontext.Value

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	CacheHit   int `json:"prompt_cache_hit_tokens"`
	Cached     int `json:"cached_tokens"`
	Details    struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	Cost jsontext.Value `json:"cost"`
}

func (u *usage) neutral() providers.Usage {
	read := max(u.Details.Cached, u.CacheHit, u.Cached)
	out := providers.Usage{
		Input: max(0, u.Prompt-read-u.Details.Written), CacheRead: read, CacheWrite: u.Details.Written,
		Output: max(u.Completion, u.Total-u.Prompt), // some leave reasoning out of the completion
	}
	out.Priced = string(u.Cost) != "null" && json.Unmarshal(u.Cost, &out.Cost) == nil
	return out
}

type decoder struct {
	*wire.Builder
	thinking, text, lastCall *wire.Part
	byIndex                  map[int]*wire.Part
	byID                     map[string]*wire.Part
	field                    string
	details                  []detail
}

func newDecoder(b *wire.Builder) *decoder {
	return &decoder{Builder: b, byIndex: map[int]*wire.Part{}, byID: map[string]*wire.Part{}}
}

// Decode implements wire.Codec.
func (Codec) Decode(events *wire.Events, b *wire.Builder) error {
	d := newDecoder(b)
	for {
		var c chunk
		err := events.Next(&c)
		if errors.Is(err, wire.ErrCut) && (events.Done || b.Stop != "") {
			d.finish()
			return nil
		}
		if err != nil {
			return err
		}
		if c.Error != "" || c.Object == "error" {
			return wire.ParseFault(0, events.Data)
		}
		if err := d.take(&c); err != nil {
			return err
		}
	}
}

// DecodeWhole implements wire.Codec.
func (Codec) DecodeWhole(data []byte, b *wire.Builder) error {
	var c chunk
	if wire.Unmarshal(data, &c) != nil || len(c.Choices) == 0 || c.Choices[0].Whole == nil {
		return nil
	}
	c.Choices[0].Delta = *c.Choices[0].Whole
	d := newDecoder(b)
	err := d.take(&c)
	d.finish()
	return err
}

func (d *decoder) take(c *chunk) error {
	counted := cmp.Or(c.Usage, c.Groq.Usage)
	if len(c.Choices) > 0 {
		counted = cmp.Or(counted, c.Choices[0].Usage)
	}
	if counted != nil {
		d.Usage = counted.neutral()
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := &c.Choices[0]
	if choice.Error != "" {
		return wire.ParseFault(0, []byte(choice.Error))
	}
	d.think(&choice.Delta)
	if text := choice.Delta.Content.text + choice.Delta.Refusal; text != "" {
		if d.text == nil {
			d.text = d.Add(providers.KindText)
		}
		d.Write(d.text, text)
	}
	for _, c := range choice.Delta.Calls {
		d.call(c)
	}
	if legacy := choice.Delta.LegacyCall; legacy != nil && *legacy != (function{}) {
		d.call(call{Function: *legacy})
	}
	switch choice.Finish {
	case "":
	case "length":
		d.Stop = providers.StopLength
	case "content_filter", "sensitive":
		d.Stop = providers.StopRefusal
	case "model_context_window_exceeded", "error", "network_error", "insufficient_system_resource":
		return &wire.Fault{Code: choice.Finish, Message: "the reply ended with " + choice.Finish}
	default:
		d.Stop = cmp.Or(d.Stop, providers.StopDone)
	}
	return nil
}

func (d *decoder) think(in *delta) {
	thought := cmp.Or(in.ReasoningContent, in.Reasoning, in.Content.thinking)
	if thought == "" && len(in.Details) == 0 {
		return
	}
	if d.thinking == nil {
		d.thinking = d.Add(providers.KindThinking)
	}
	if in.ReasoningContent != "" {
		d.field = "reasoning_content"
	} else if in.Reasoning != "" {
		d.field = "reasoning"
	}
	d.Write(d.thinking, thought)
	for _, fragment := range in.Details {
		if n := len(d.details); fragment != nil && (n == 0 || !d.details[n-1].join(fragment)) {
			d.details = append(d.details, fragment)
		}
	}
}

// join adds a fragment to the text or summary that it continues, and reports whether it does.
func (d detail) join(next detail) bool {
	if string(d["type"]) != string(next["type"]) || string(d["index"]) != string(next["index"]) || d["data"] != nil {
		return false
	}
	isText := func(value jsontext.Value) bool { return len(value) > len(`""`) && value[0] == '"' }
	maps.DeleteFunc(next, func(key string, value jsontext.Value) bool { return isText(d[key]) && !isText(value) })
	for key, value := range next {
		if old := d[key]; (key == "text" || key == "summary") && isText(old) {
			value = append(old[:len(old)-1], value[1:]...)
		}
		d[key] = value
	}
	return true
}

// call adds a fragment to the call that it belongs to. Servers leave out the index, the id or both,
// and some give every call the same index, or the same id.
func (d *decoder) call(c call) {
	id, part := string(c.ID), d.lastCall
	if c.Index != nil {
		part = d.byIndex[*c.Index]
	}
	switch {
	case part != nil && id != "" && part.ID != "" && part.ID != id:
		part = d.byID[id]
	case part != nil && id == "" && part.Name != "" && c.Function.Name != "" && c.Function.Arguments != "" &&
		wire.Valid([]byte(part.Content.String())):
		part = nil
	}
	if part == nil && id == "" && c.Function == (function{}) && c.Extra == nil {
		return
	}
	if part == nil {
		if d.lastCall != nil {
			d.lastCall.Whole = true
		}
		part = d.Add(providers.KindCall)
	}
	d.Identify(part, id, c.Function.Name)
	d.Write(part, string(c.Function.Arguments))
	if len(c.Extra) > 0 && c.Extra[0] == '{' {
		part.Native = wire.Marshal(native{Extra: c.Extra})
	}
	d.lastCall, d.byID[part.ID] = part, part
	if c.Index != nil {
		d.byIndex[*c.Index] = part
	}
}

func (d *decoder) finish() {
	d.Stop = cmp.Or(d.Stop, providers.StopDone)
	if d.details != nil {
		d.thinking.Native = wire.Marshal(native{Details: wire.Marshal(d.details)})
	} else if d.field != "" {
		d.thinking.Native = wire.Marshal(native{Field: d.field})
	}
}

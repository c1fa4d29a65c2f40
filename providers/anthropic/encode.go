// Package anthropic is the Anthropic Messages format.
package anthropic

import (
	"encoding/json/jsontext"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// Version is the API version that Anthropic and all compatible servers know.
const Version = "2023-06-01"

// Codec speaks the format.
type Codec struct{}

type request struct {
	Model        string       `json:"model"`
	MaxTokens    int          `json:"max_tokens"`
	Stream       bool         `json:"stream"`
	Thinking     thinking     `json:"thinking,omitzero"`
	OutputConfig outputConfig `json:"output_config,omitzero"`
	Tools        []tool       `json:"tools,omitempty"`
	ToolChoice   typed        `json:"tool_choice,omitzero"`
	System       []block      `json:"system,omitempty"`
}

type thinking struct {
	Type    string `json:"type"`
	Display string `json:"display,omitempty"`
	Budget  int    `json:"budget_tokens,omitempty"`
}

type outputConfig struct {
	Effort string `json:"effort"`
}

type typed struct {
	Type string `json:"type"`
}

type tool struct {
	Type        string         `json:"type,omitempty"`
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Schema      jsontext.Value `json:"input_schema,omitempty"`
	MaxUses     int            `json:"max_uses,omitempty"`
	Eager       bool           `json:"eager_input_streaming,omitempty"`
}

type message[Block any] struct {
	Role    providers.Role `json:"role"`
	Content []Block        `json:"content"`
}

type block struct {
	Type      string           `json:"type"`
	Text      string           `json:"text,omitempty"`
	Citations []jsontext.Value `json:"citations,omitempty"`
	Thinking  *string          `json:"thinking,omitempty"`
	Signature string           `json:"signature,omitempty"`
	Data      string           `json:"data,omitempty"`
	Source    source           `json:"source,omitzero"`
	ID        string           `json:"id,omitempty"`
	Name      string           `json:"name,omitempty"`
	Input     jsontext.Value   `json:"input,omitempty"`
	ToolUseID string           `json:"tool_use_id,omitempty"`
	Content   jsontext.Value   `json:"content,omitempty"`
	IsError   bool             `json:"is_error,omitempty"`
	Cache     typed            `json:"cache_control,omitzero"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// native is what a text or thinking block needs back.
type native struct {
	Signature string           `json:"signature,omitempty"`
	Redacted  string           `json:"redacted,omitempty"`
	Citations []jsontext.Value `json:"citations,omitempty"`
}

// Path implements wire.Codec.
func (Codec) Path() string { return "/messages" }

// Open implements wire.Codec.
func (Codec) Open(req providers.Request, to wire.Target) []byte {
	head := request{
		Model: to.ID, MaxTokens: req.MaxTokens, Stream: true,
		Thinking: thinkingFor(req, to), OutputConfig: outputConfig{effortFor(req, to)},
	}
	if !wire.Blank(req.System) {
		head.System = []block{{Type: "text", Text: req.System, Cache: typed{"ephemeral"}}}
	}
	for _, t := range req.Tools {
		// Without eager streaming a long argument arrives all at once, after a silence like a stall.
		head.Tools = append(head.Tools, tool{
			Name: wire.ToolName(t.Name), Description: t.Description, Schema: wire.Schema(t.Schema), Eager: to.Vendor == "anthropic",
		})
	}
	if req.WebSearch {
		head.Tools = append(head.Tools, tool{Type: "web_search_20250305", Name: "web_search", MaxUses: 5})
	}
	if req.NoToolUse && len(head.Tools) > 0 {
		head.ToolChoice.Type = "none"
	}
	return wire.OpenArray(head, "messages")
}

func thinkingFor(req providers.Request, to wire.Target) thinking {
	const leastBudget = 1024
	switch budget := req.MaxTokens / 2; {
	case req.NoThinking:
		return thinking{Type: to.ThinkOff}
	case to.ThinkOn == "adaptive":
		return thinking{Type: "adaptive", Display: "summarized"}
	case to.ThinkOn == "enabled" && budget >= leastBudget:
		return thinking{Type: "enabled", Budget: budget}
	}
	return thinking{}
}

// effortFor is low for a model that can't stop thinking, and at most high for one that has been told to.
func effortFor(req providers.Request, to wire.Target) string {
	effort := to.EffortFor(req.NoThinking && to.ThinkOff == "")
	if req.NoThinking && (effort == "xhigh" || effort == "max") {
		return "high"
	}
	return effort
}

// Append implements wire.Codec.
func (Codec) Append(body []byte, turn wire.Turn, _ wire.Target) []byte {
	var said []jsontext.Value
	for _, b := range turn.Said {
		if encoded := saidBlock(b); encoded != nil {
			said = append(said, encoded)
		}
	}
	if len(said) > 0 {
		body = wire.AppendItem(body, message[jsontext.Value]{providers.Assistant, said})
	}

	var told []block
	for _, r := range turn.Results {
		told = append(told, resultBlock(r))
	}
	for _, b := range turn.Told {
		if b.Image != nil {
			told = append(told, imageBlock(*b.Image))
		} else {
			told = append(told, block{Type: "text", Text: b.Text})
		}
	}
	if len(told) == 0 {
		return body
	}
	if turn.Recent {
		told[len(told)-1].Cache = typed{"ephemeral"}
	}
	return wire.AppendItem(body, message[block]{providers.User, told})
}

// saidBlock is nil for thinking without a signature, which the server would refuse.
func saidBlock(b providers.Block) jsontext.Value {
	switch kept := wire.Native[native](b); {
	case b.Kind == providers.KindNative:
		return b.Native
	case b.Kind == providers.KindText:
		return wire.Marshal(block{Type: "text", Text: b.Text, Citations: kept.Citations})
	case b.Kind == providers.KindCall:
		return wire.Marshal(block{Type: "tool_use", ID: b.Call.ID, Name: b.Call.Name, Input: b.Call.Input})
	case kept.Redacted != "":
		return wire.Marshal(block{Type: "redacted_thinking", Data: kept.Redacted})
	case kept.Signature != "":
		return wire.Marshal(block{Type: "thinking", Thinking: &b.Text, Signature: kept.Signature})
	}
	return nil
}

func resultBlock(r providers.ToolResult) block {
	result := block{Type: "tool_result", ToolUseID: r.CallID, IsError: r.IsError}
	if len(r.Images) == 0 {
		result.Content = wire.Marshal(r.Text)
		return result
	}
	content := []block{{Type: "text", Text: r.Text}}
	for _, image := range r.Images {
		content = append(content, imageBlock(image))
	}
	result.Content = wire.Marshal(content)
	return result
}

func imageBlock(image providers.Image) block {
	return block{Type: "image", Source: source{"base64", image.MediaType, image.Data}}
}

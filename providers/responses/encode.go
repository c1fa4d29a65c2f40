// Package responses is the OpenAI Responses format. It stores nothing on the server.
package responses

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// Codec speaks the format.
type Codec struct{}

type request struct {
	Model     string   `json:"model"`
	Stream    bool     `json:"stream"`
	Store     bool     `json:"store"`
	Include   []string `json:"include,omitempty"`
	MaxTokens int      `json:"max_output_tokens,omitempty"`
	Reasoning struct {
		Effort  string `json:"effort,omitempty"`
		Summary string `json:"summary,omitempty"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Verbosity string `json:"verbosity"`
	} `json:"text,omitzero"`
	CacheKey     string `json:"prompt_cache_key,omitempty"`
	Tools        []tool `json:"tools,omitempty"`
	ToolChoice   string `json:"tool_choice,omitempty"`
	Instructions string `json:"instructions,omitempty"`
}

type tool struct {
	Type        string         `json:"type"`
	Name        string         `json:"name,omitempty"`
	Description string         `json:"description,omitempty"`
	Parameters  jsontext.Value `json:"parameters,omitempty"`
	// Strict is sent as false: left out, it makes the model fill every optional argument.
	Strict *bool `json:"strict,omitempty"`
}

type item struct {
	Type      string         `json:"type"`
	ID        string         `json:"id,omitempty"`
	Role      providers.Role `json:"role,omitempty"`
	Phase     string         `json:"phase,omitempty"`
	Content   []part         `json:"content,omitempty"`
	Summary   []part         `json:"summary,omitzero"`
	Encrypted string         `json:"encrypted_content,omitempty"`
	CallID    string         `json:"call_id,omitempty"`
	Name      string         `json:"name,omitempty"`
	Arguments wire.Loose     `json:"arguments,omitempty"`
	Output    jsontext.Value `json:"output,omitempty"`
}

type part struct {
	Type    string  `json:"type"`
	Text    *string `json:"text,omitempty"`
	Refusal string  `json:"refusal,omitempty"`
	Image   string  `json:"image_url,omitempty"`
}

// native is what a message or a call needs back. A thinking block keeps its whole item.
type native struct {
	ID    string `json:"id,omitempty"`
	Phase string `json:"phase,omitempty"`
}

// Path implements wire.Codec.
func (Codec) Path() string { return "/responses" }

// Open implements wire.Codec.
func (Codec) Open(req providers.Request, to wire.Target) []byte {
	const longestCacheKey, leastTokens = 64, 16
	head := request{Model: to.ID, Stream: true, Instructions: req.System, CacheKey: req.CacheKey[:min(len(req.CacheKey), longestCacheKey)]}
	if req.MaxTokens > 0 {
		head.MaxTokens = max(req.MaxTokens, leastTokens)
	}
	head.Text.Verbosity, head.Reasoning.Effort = to.Verbosity, to.EffortFor(req.NoThinking)
	if to.Reasons || to.Effort != "" || to.Summary != "" {
		head.Include = []string{"reasoning.encrypted_content"}
		if !req.NoThinking && to.Summary != "none" {
			head.Reasoning.Summary = cmp.Or(to.Summary, "auto")
		}
	}
	for _, t := range req.Tools {
		head.Tools = append(head.Tools, tool{"function", wire.ToolName(t.Name), t.Description, wire.Schema(t.Schema), new(false)})
	}
	if req.WebSearch && to.Vendor == "openrouter" {
		head.Tools = append(head.Tools, tool{Type: "openrouter:web_search"})
	} else if req.WebSearch {
		head.Tools = append(head.Tools, tool{Type: "web_search"})
	}
	if req.NoToolUse && len(head.Tools) > 0 {
		head.ToolChoice = "none"
	}
	return wire.OpenArray(head, "input")
}

// Append implements wire.Codec.
func (Codec) Append(body []byte, turn wire.Turn, _ wire.Target) []byte {
	body = appendSaid(body, turn.Said)
	for _, r := range turn.Results {
		body = wire.AppendItem(body, item{Type: "function_call_output", CallID: r.CallID, Output: output(r)})
	}
	if len(turn.Told) == 0 {
		return body
	}
	told := item{Type: "message", Role: providers.User}
	for _, b := range turn.Told {
		if b.Image != nil {
			told.Content = append(told.Content, part{Type: "input_image", Image: wire.DataURL(*b.Image)})
		} else {
			told.Content = append(told.Content, part{Type: "input_text", Text: &b.Text})
		}
	}
	return wire.AppendItem(body, told)
}

func appendSaid(body []byte, said []providers.Block) []byte {
	// Reasoning is refused without the item that follows it, and an item's id without its reasoning.
	isThinking := func(b providers.Block) bool { return b.Kind == providers.KindThinking }
	for len(said) > 0 && isThinking(said[len(said)-1]) {
		said = said[:len(said)-1]
	}
	reasoned := slices.ContainsFunc(said, isThinking)
	for _, b := range said {
		kept := wire.Native[native](b)
		if !reasoned {
			kept.ID = ""
		}
		switch {
		case b.Kind == providers.KindText:
			body = wire.AppendItem(body, item{
				Type: "message", ID: kept.ID, Role: providers.Assistant, Phase: kept.Phase, Content: []part{{Type: "output_text", Text: &b.Text}},
			})
		case b.Kind == providers.KindCall:
			body = wire.AppendItem(body, item{
				Type: "function_call", ID: kept.ID, CallID: b.Call.ID, Name: b.Call.Name, Arguments: wire.Loose(b.Call.Input),
			})
		case reasoned:
			body = wire.AppendItem(body, b.Native)
		}
	}
	return body
}

func output(r providers.ToolResult) jsontext.Value {
	text := wire.ResultText(&r)
	if len(r.Images) == 0 {
		return wire.Marshal(text)
	}
	parts := []part{{Type: "input_text", Text: &text}}
	for _, image := range r.Images {
		parts = append(parts, part{Type: "input_image", Image: wire.DataURL(image)})
	}
	return wire.Marshal(parts)
}

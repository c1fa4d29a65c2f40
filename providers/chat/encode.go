// Package chat is the OpenAI Chat Completions format, with the quirks of the servers that imitate it.
package chat

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// Codec speaks the format.
type Codec struct{}

// request is minimal, since some servers refuse a field that they don't know.
type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int    `json:"max_tokens,omitempty"`
	MaxCompletionTokens int    `json:"max_completion_tokens,omitempty"`
	Effort              string `json:"reasoning_effort,omitempty"`
	Reasoning           struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	Thinking     typed `json:"thinking,omitzero"`
	TemplateArgs struct {
		Think *bool `json:"enable_thinking"`
	} `json:"chat_template_kwargs,omitzero"`
	Verbosity  string `json:"verbosity,omitempty"`
	CacheKey   string `json:"prompt_cache_key,omitempty"`
	Cache      typed  `json:"cache_control,omitzero"`
	Tools      []tool `json:"tools,omitempty"`
	ToolChoice string `json:"tool_choice,omitempty"`
}

type typed struct {
	Type string `json:"type"`
}

type tool struct {
	Type     string     `json:"type"`
	Function definition `json:"function,omitzero"`
}

type definition struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitempty"`
	Parameters  jsontext.Value `json:"parameters"`
}

type message[Content string | []part] struct {
	Role             string         `json:"role"`
	CallID           string         `json:"tool_call_id,omitempty"`
	Content          Content        `json:"content"`
	ReasoningContent string         `json:"reasoning_content,omitempty"`
	Reasoning        string         `json:"reasoning,omitempty"`
	Details          jsontext.Value `json:"reasoning_details,omitempty"`
	Calls            []call         `json:"tool_calls,omitempty"`
}

type part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

type call struct {
	Index    *int           `json:"index,omitempty"`
	ID       wire.Loose     `json:"id"`
	Type     string         `json:"type"`
	Function function       `json:"function"`
	Extra    jsontext.Value `json:"extra_content,omitempty"`
}

type function struct {
	Name      string     `json:"name"`
	Arguments wire.Loose `json:"arguments"`
}

// native is what a thinking block or a call needs back.
type native struct {
	// Field is the name under which the server sent its reasoning.
	Field   string         `json:"field,omitempty"`
	Details jsontext.Value `json:"details,omitempty"`
	Extra   jsontext.Value `json:"extra,omitempty"`
}

// Path implements wire.Codec.
func (Codec) Path() string { return "/chat/completions" }

// Open implements wire.Codec.
func (Codec) Open(req providers.Request, to wire.Target) []byte {
	head := request{Model: to.ID, Stream: true, MaxTokens: req.MaxTokens, Verbosity: to.Verbosity}
	head.StreamOptions.IncludeUsage = true
	if to.CompletionTokens {
		head.MaxTokens, head.MaxCompletionTokens = 0, req.MaxTokens
	}
	for _, t := range req.Tools {
		head.Tools = append(head.Tools, tool{"function", definition{wire.ToolName(t.Name), t.Description, wire.Schema(t.Schema)}})
	}
	head.setReasoning(req, to)
	switch to.Vendor {
	case "openai":
		head.CacheKey = req.CacheKey
	case "openrouter":
		if req.WebSearch {
			head.Tools = append(head.Tools, tool{Type: "openrouter:web_search"})
		}
		if strings.HasPrefix(to.ID, "anthropic/") { // the others cache unasked
			head.Cache.Type = "ephemeral"
		}
	}
	if req.NoToolUse && len(head.Tools) > 0 {
		head.ToolChoice = "none"
	}
	body := wire.OpenArray(head, "messages")
	if wire.Blank(req.System) {
		return body
	}
	return wire.AppendItem(body, message[string]{Role: "system", Content: req.System})
}

func (r *request) setReasoning(req providers.Request, to wire.Target) {
	switch {
	case to.Vendor == "openrouter":
		r.Reasoning.Effort = to.EffortFor(req.NoThinking)
	case req.NoThinking && (to.Vendor == "deepseek" || to.Vendor == "moonshot" || to.Vendor == "glm") && to.ThinkOff != "":
		r.Thinking.Type = to.ThinkOff
	case req.NoThinking && (to.Vendor == "llama-server" || to.Vendor == "vllm"):
		r.TemplateArgs.Think = new(false)
	case req.NoThinking && to.Vendor == "ollama":
		r.Effort = "none"
	default:
		// OpenAI's models take tools in this format only while they don't reason.
		toolsForbid := to.Reasons && len(req.Tools) > 0 && strings.HasPrefix(to.Efforts, "none")
		r.Effort = to.EffortFor(req.NoThinking || toolsForbid)
	}
}

// Append implements wire.Codec.
func (Codec) Append(body []byte, turn wire.Turn, to wire.Target) []byte {
	if len(turn.Said) > 0 {
		body = wire.AppendItem(body, said(turn.Said, to))
	}
	// A tool message holds only text, so its images follow the last of them.
	var told []part
	pictures := false
	for _, r := range turn.Results {
		body = wire.AppendItem(body, message[string]{Role: "tool", CallID: r.CallID, Content: wire.ResultText(&r)})
		for _, image := range r.Images {
			told, pictures = append(told, part{Type: "text", Text: "Image from tool call " + r.CallID + ":"}, imagePart(image)), true
		}
	}
	var texts []string
	for _, b := range turn.Told {
		if b.Image != nil {
			told, pictures = append(told, imagePart(*b.Image)), true
		} else {
			told, texts = append(told, part{Type: "text", Text: b.Text}), append(texts, b.Text)
		}
	}
	if pictures {
		return wire.AppendItem(body, message[[]part]{Role: "user", Content: told})
	}
	if len(texts) > 0 {
		return wire.AppendItem(body, message[string]{Role: "user", Content: strings.Join(texts, "\n\n")})
	}
	return body
}

func said(blocks []providers.Block, to wire.Target) message[string] {
	m := message[string]{Role: "assistant"}
	for _, b := range blocks {
		switch kept := wire.Native[native](b); {
		case b.Kind == providers.KindText:
			m.Content += b.Text
		case b.Kind == providers.KindCall:
			m.Calls = append(m.Calls, call{
				ID: wire.Loose(b.Call.ID), Type: "function", Function: function{b.Call.Name, wire.Loose(b.Call.Input)}, Extra: kept.Extra,
			})
		case kept.Details != nil:
			m.Details = kept.Details
		case kept.Field == "reasoning_content":
			m.ReasoningContent += b.Text
		case kept.Field == "reasoning":
			m.Reasoning += b.Text
		}
	}
	if to.EchoReasoning {
		m.ReasoningContent = cmp.Or(m.ReasoningContent, "(none)")
	}
	// Gemini signs the first call of each message, and needs to be told when another model made it.
	if to.Vendor == "gemini" && len(m.Calls) > 0 && m.Calls[0].Extra == nil {
		m.Calls[0].Extra = jsontext.Value(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
	}
	return m
}

func imagePart(image providers.Image) part {
	p := part{Type: "image_url"}
	p.Image.URL = wire.DataURL(image)
	return p
}

package mock

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-agent/belay/providers"
)

type messagesFormat struct{}

func (messagesFormat) read(r *Request) error {
	var body struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		System    content
		Messages  []struct {
			Role    providers.Role
			Content content
		}
		Tools []struct {
			Type, Name string
			Schema     schema `json:"input_schema"`
		}
		Choice struct{ Type string } `json:"tool_choice"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	var faults []error
	if body.MaxTokens < 1 || r.Header.Get("Anthropic-Version") == "" {
		faults = append(faults, errors.New("max_tokens and the header anthropic-version are required"))
	}
	for _, tool := range body.Tools {
		if tool.Type == "" {
			faults = append(faults, r.offer(tool.Name, tool.Schema, body.Choice.Type == "none"))
		}
	}
	parts := slices.Clone(body.System)
	for _, p := range body.System {
		if r.System += p.Text; p.Text == "" {
			faults = append(faults, errors.New("system: text content blocks must be non-empty"))
		}
	}
	for _, m := range body.Messages {
		var blocks []providers.Block
		for _, p := range m.Content {
			block, err := p.messagesBlock()
			blocks, parts, faults = append(blocks, block), append(parts, p), append(faults, err)
		}
		r.add(m.Role, blocks...)
	}
	if marked := slices.DeleteFunc(parts, func(p part) bool { return p.Cache == nil }); len(marked) > 4 {
		faults = append(faults, errors.New("at most 4 blocks may have cache_control"))
	}
	return errors.Join(append(faults, checkSignatures(*r))...)
}

func (p part) messagesBlock() (providers.Block, error) {
	switch p.Type {
	case "tool_use":
		return callBlock(p.ID, p.Name, p.Input), nil
	case "tool_result":
		block, err := p.Content.result(p.CallID, "text", "image")
		block.Result.IsError = p.IsError
		return block, err
	case "thinking":
		return providers.Block{Kind: providers.KindThinking, Text: p.Thinking, Native: json.RawMessage(encode(p.Signature))}, nil
	}
	blocks, err := content{p}.blocks("text", "image")
	if err != nil {
		return providers.Block{}, err
	}
	return blocks[0], nil
}

// checkSignatures refuses thinking that was altered, or that no longer follows what it followed.
func checkSignatures(r Request) error {
	before, seen := newPrefix(r), 0
	for i, m := range r.Messages {
		for _, b := range m.Blocks {
			if b.Kind != providers.KindThinking {
				continue
			}
			before.add(r.Messages[seen:i]...)
			seen = i
			signature := strings.Trim(string(b.Native), `"`)
			if !strings.HasPrefix(signature, sealOfText(b.Text)) {
				return fmt.Errorf("messages.%d: Invalid `signature` in `thinking` block", i)
			}
			if signature != seal(b.Text, before) {
				return fmt.Errorf("messages.%d: the thinking block is bound to a different conversation", i)
			}
		}
	}
	return nil
}

func (messagesFormat) content(out *stream, a answer) func() {
	out.event("message_start", object{"message": object{
		"id": fmt.Sprint("msg_", a.serial), "type": "message", "role": "assistant", "model": Model, "content": []object{},
		"usage": object{
			"input_tokens": a.Usage.Input, "cache_read_input_tokens": a.Usage.CacheRead,
			"cache_creation_input_tokens": a.Usage.CacheWrite, "output_tokens": 1,
		},
	}})
	index := 0
	block := func(start object, deltaType, field, text string) {
		out.event("content_block_start", object{"index": index, "content_block": start})
		for piece := range pieces(text) {
			out.event("content_block_delta", object{"index": index, "delta": object{"type": deltaType, field: piece}})
		}
		if field == "thinking" {
			out.event("content_block_delta", object{"index": index, "delta": object{"type": "signature_delta", "signature": a.seal}})
		}
		out.event("content_block_stop", object{"index": index})
		index++
	}
	if a.Thinking != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", a.Thinking)
	}
	if a.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", a.Text)
	}
	for _, c := range a.calls {
		block(object{"type": "tool_use", "id": c.id, "name": c.name, "input": object{}}, "input_json_delta", "partial_json", c.arguments)
	}
	return func() {
		reason := a.reason("end_turn", "tool_use", "max_tokens", "refusal")
		out.event("message_delta", object{"delta": object{"stop_reason": reason}, "usage": object{"output_tokens": a.Usage.Output}})
		out.event("message_stop", object{})
	}
}

func (messagesFormat) fail(out *stream, message string) {
	out.event("error", object{"error": object{"type": "overloaded_error", "message": message}})
}

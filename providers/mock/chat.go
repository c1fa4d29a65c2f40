package mock

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/belay-agent/belay/providers"
)

type chatFormat struct{}

type chatMessage struct {
	Role      providers.Role
	Content   content
	Reasoning string `json:"reasoning_content"`
	CallID    string `json:"tool_call_id"`
	Calls     []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func (chatFormat) read(r *Request) error {
	var body struct {
		Model    string
		Messages []chatMessage
		Tools    []struct {
			Type     string
			Function struct {
				Name       string
				Parameters schema
			}
		}
		Choice string `json:"tool_choice"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	var faults []error
	if body.Choice != "" && len(body.Tools) == 0 {
		faults = append(faults, errors.New("tool_choice is only allowed when tools are specified"))
	}
	for _, tool := range body.Tools {
		if tool.Type == "function" {
			faults = append(faults, r.offer(tool.Function.Name, tool.Function.Parameters, body.Choice == "none"))
		}
	}
	for i, m := range body.Messages {
		if m.Role == "assistant" && i > 0 && body.Messages[i-1].Calls != nil {
			faults = append(faults, fmt.Errorf("messages.%d: tool_calls must be followed by tool messages", i))
		}
		if err := m.addTo(r, i == 0); err != nil {
			faults = append(faults, fmt.Errorf("messages.%d: %w", i, err))
		}
	}
	return errors.Join(faults...)
}

func (m chatMessage) addTo(r *Request, first bool) error {
	const noImages = "text"
	switch m.Role {
	case "system":
		blocks, err := m.Content.blocks("text", noImages)
		if r.System = (providers.Message{Blocks: blocks}).Text(); !first {
			return errors.New("the system message must be the first")
		}
		return err
	case "tool":
		block, err := m.Content.result(m.CallID, "text", noImages)
		r.add(providers.User, block)
		return err
	case providers.User:
		blocks, err := m.Content.blocks("text", "image_url")
		r.add(m.Role, blocks...)
		return err
	case providers.Assistant:
		if m.Calls != nil && len(m.Calls) == 0 {
			return errors.New("tool_calls must not be empty")
		}
		var blocks []providers.Block
		if m.Reasoning != "" {
			blocks = append(blocks, providers.Block{Kind: providers.KindThinking, Text: m.Reasoning})
		}
		said, err := m.Content.blocks("text", noImages)
		if (providers.Message{Blocks: said}).Text() != "" || m.Calls == nil {
			blocks = append(blocks, said...)
		}
		for _, c := range m.Calls {
			blocks = append(blocks, callBlock(c.ID, c.Function.Name, []byte(c.Function.Arguments)))
		}
		r.add(m.Role, blocks...)
		return err
	}
	return fmt.Errorf("unknown role %q", m.Role)
}

func (chatFormat) content(out *stream, a answer) func() {
	chunk := func(fields object) {
		fields["id"], fields["object"], fields["model"] = fmt.Sprint("chatcmpl-", a.serial), "chat.completion.chunk", Model
		out.data(encode(fields))
	}
	delta := func(delta object) {
		chunk(object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": nil}}})
	}
	delta(object{"role": "assistant"})
	for piece := range pieces(a.Thinking) {
		delta(object{"reasoning_content": piece})
	}
	for piece := range pieces(a.Text) {
		delta(object{"content": piece})
	}
	for i, c := range a.calls {
		delta(object{"tool_calls": []object{{"index": i, "id": c.id, "type": "function", "function": object{"name": c.name, "arguments": ""}}}})
		for piece := range pieces(c.arguments) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	return func() {
		reason := a.reason("stop", "tool_calls", "length", "content_filter")
		chunk(object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}}})
		chunk(object{"choices": []object{}, "usage": object{
			"prompt_tokens": a.Usage.Prompt(), "completion_tokens": a.Usage.Output, "total_tokens": a.Usage.Prompt() + a.Usage.Output,
			"prompt_tokens_details": object{"cached_tokens": a.Usage.CacheRead, "cache_write_tokens": a.Usage.CacheWrite},
		}})
		out.data("[DONE]")
	}
}

func (chatFormat) fail(out *stream, message string) {
	out.data(encode(object{"error": object{"type": "server_error", "message": message}}))
}

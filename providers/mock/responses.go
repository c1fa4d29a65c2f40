package mock

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/belay-agent/belay/providers"
)

type responsesFormat struct{}

type responsesItem struct {
	Type, ID, Name, Arguments string
	Role                      providers.Role
	Content, Output, Summary  content
	CallID                    string `json:"call_id"`
	Encrypted                 string `json:"encrypted_content"`
}

// afterReasoning ends the id of an item that is valid only together with its reasoning item.
const afterReasoning = "_r"

func (responsesFormat) read(r *Request) error {
	var body struct {
		Model, Instructions string
		Input               []responsesItem
		Tools               []struct {
			Type, Name string
			Parameters schema
		}
		Choice string `json:"tool_choice"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model, r.System = body.Model, body.Instructions
	var faults []error
	for _, tool := range body.Tools {
		if tool.Type == "function" {
			faults = append(faults, r.offer(tool.Name, tool.Parameters, body.Choice == "none"))
		}
	}
	reasoned := false
	for i, item := range body.Input {
		if item.Type == "reasoning" && (i+1 == len(body.Input) || !body.Input[i+1].isModels()) {
			faults = append(faults, fmt.Errorf("input.%d: the item of type 'reasoning' was provided without its required following item", i))
		}
		reasoned = item.Type == "reasoning" || reasoned && item.isModels()
		if strings.HasSuffix(item.ID, afterReasoning) && !reasoned {
			faults = append(faults, fmt.Errorf("input.%d: the item was provided without its required 'reasoning' item", i))
		}
		if err := item.addTo(r); err != nil {
			faults = append(faults, fmt.Errorf("input.%d: %w", i, err))
		}
	}
	return errors.Join(faults...)
}

func (item responsesItem) isModels() bool {
	return item.Role != providers.User && item.Type != "function_call_output"
}

func (item responsesItem) addTo(r *Request) error {
	switch item.Type {
	case "function_call":
		r.add(providers.Assistant, callBlock(item.CallID, item.Name, []byte(item.Arguments)))
		return nil
	case "function_call_output":
		block, err := item.Output.result(item.CallID, "input_text", "input_image")
		r.add(providers.User, block)
		return err
	case "reasoning":
		summary, err := item.Summary.blocks("summary_text", "summary_text")
		thinking := providers.Message{Blocks: summary}.Text()
		r.add(providers.Assistant, providers.Block{Kind: providers.KindThinking, Text: thinking})
		if item.Summary == nil || !strings.HasPrefix(item.Encrypted, sealOfText(thinking)) {
			return errors.New("invalid_encrypted_content: the reasoning item could not be verified")
		}
		return err
	case "message", "":
		textType := "input_text"
		if item.Role == providers.Assistant {
			textType = "output_text"
		}
		blocks, err := item.Content.blocks(textType, "input_image")
		r.add(item.Role, blocks...)
		return err
	}
	return fmt.Errorf("unknown item type %q", item.Type)
}

func (responsesFormat) content(out *stream, a answer) func() {
	id := fmt.Sprint("resp_", a.serial)
	out.event("response.created", object{"response": object{"id": id, "status": "in_progress", "output": []object{}}})
	output, suffix := []object{}, ""
	item := func(prefix string, start object, event, text string, rest object) {
		index := len(output)
		start["id"] = fmt.Sprintf("%s_%d_%d%s", prefix, a.serial, index, suffix)
		out.event("response.output_item.added", object{"output_index": index, "item": start})
		for piece := range pieces(text) {
			out.event("response."+event+".delta", object{"output_index": index, "item_id": start["id"], "delta": piece})
		}
		maps.Copy(start, rest)
		out.event("response.output_item.done", object{"output_index": index, "item": start})
		output = append(output, start)
	}
	if a.Thinking != "" {
		item("rs", object{"type": "reasoning", "summary": []object{}}, "reasoning_summary_text", a.Thinking,
			object{"summary": []object{{"type": "summary_text", "text": a.Thinking}}, "encrypted_content": a.seal})
		suffix = afterReasoning
	}
	if a.Text != "" {
		item("msg", object{"type": "message", "role": "assistant", "content": []object{}}, "output_text", a.Text,
			object{"content": []object{{"type": "output_text", "text": a.Text, "annotations": []object{}}}})
	}
	for _, c := range a.calls {
		item("fc", object{"type": "function_call", "call_id": c.id, "name": c.name, "arguments": ""}, "function_call_arguments", c.arguments,
			object{"arguments": c.arguments})
	}
	return func() {
		response := object{"id": id, "status": "completed", "output": output, "usage": object{
			"input_tokens": a.Usage.Prompt(), "output_tokens": a.Usage.Output,
			"input_tokens_details": object{"cached_tokens": a.Usage.CacheRead, "cache_write_tokens": a.Usage.CacheWrite},
		}}
		if reason := a.reason("", "", "max_output_tokens", "content_filter"); reason != "" {
			response["status"], response["incomplete_details"] = "incomplete", object{"reason": reason}
		}
		out.event(fmt.Sprint("response.", response["status"]), object{"response": response})
	}
}

func (responsesFormat) fail(out *stream, message string) {
	out.event("response.failed", object{"response": object{"status": "failed", "error": object{"code": "server_error", "message": message}}})
}

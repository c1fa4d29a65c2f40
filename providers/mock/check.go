package mock

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/belay-agent/belay/providers"
)

// checkTranscript applies the rules that hold in every format.
func checkTranscript(r Request) error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and at least one message are required")
	}
	if r.Messages[0].Role != providers.User || r.Messages[len(r.Messages)-1].Role != providers.User {
		return errors.New("the conversation must start and end with a user message")
	}
	used := map[string]bool{}
	var waiting []string
	for i, m := range r.Messages {
		if len(m.Blocks) == 0 {
			return fmt.Errorf("messages.%d: content must not be empty", i)
		}
		for _, b := range m.Blocks {
			if b.Result == nil && m.Role == providers.User && len(waiting) > 0 {
				return fmt.Errorf("messages.%d: the results of %v must come first", i, waiting)
			}
			switch {
			case b.Kind == providers.KindText && strings.TrimSpace(b.Text) == "":
				return fmt.Errorf("messages.%d: text content blocks must contain non-whitespace text", i)
			case b.Call != nil:
				if err := checkCall(*b.Call, used); err != nil {
					return fmt.Errorf("messages.%d: %w", i, err)
				}
				waiting = append(waiting, b.Call.ID)
			case b.Result != nil:
				at := slices.Index(waiting, b.Result.CallID)
				if at < 0 {
					return fmt.Errorf("messages.%d: the result for %q has no call in the previous message", i, b.Result.CallID)
				}
				waiting = slices.Delete(waiting, at, at+1)
			}
		}
		if m.Role == providers.User && len(waiting) > 0 {
			return fmt.Errorf("messages.%d: no result for the calls %v", i, waiting)
		}
	}
	return nil
}

func checkCall(call providers.ToolCall, used map[string]bool) error {
	var input map[string]json.RawMessage
	switch {
	case !isName(call.ID, 64) || used[call.ID]:
		return fmt.Errorf("the call id %q is malformed or not unique", call.ID)
	case !isName(call.Name, 64):
		return fmt.Errorf("the tool name %q is malformed", call.Name)
	case json.Unmarshal(call.Input, &input) != nil || input == nil:
		return fmt.Errorf("the input of call %q is not an object", call.ID)
	}
	used[call.ID] = true
	return nil
}

func isName(name string, longest int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= longest && strings.Trim(name, allowed) == ""
}

// schema is the root of a tool's schema.
type schema struct {
	Type                string
	OneOf, AnyOf, AllOf json.RawMessage
}

// offer records a tool.
func (r *Request) offer(name string, root schema, choiceIsNone bool) error {
	if !isName(name, 64) || slices.Contains(r.listed, name) {
		return fmt.Errorf("tools: the name %q is malformed or not unique", name)
	}
	if root.Type != "object" || root.OneOf != nil || root.AnyOf != nil || root.AllOf != nil {
		return fmt.Errorf("tools: the schema of %s must have a plain object at its root", name)
	}
	r.listed = append(r.listed, name)
	if !choiceIsNone {
		r.Tools = r.listed
	}
	return nil
}

// add appends blocks to the transcript. Adjacent messages of one role merge.
func (r *Request) add(role providers.Role, blocks ...providers.Block) {
	if n := len(r.Messages); n > 0 && r.Messages[n-1].Role == role && len(blocks) > 0 {
		r.Messages[n-1].Blocks = append(r.Messages[n-1].Blocks, blocks...)
		return
	}
	r.Messages = append(r.Messages, providers.Message{Role: role, Blocks: blocks})
}

// prefix is a running digest of what a model has been shown.
type prefix struct{ hash.Hash }

func newPrefix(r Request) prefix {
	p := prefix{sha256.New()}
	p.Write([]byte(encode([]any{r.System, r.listed})))
	return p
}

func (p prefix) add(messages ...providers.Message) prefix {
	for _, m := range messages {
		p.Write([]byte(encode(m)))
	}
	return p
}

// seal is the signature of thinking, in two halves: one for its text and one for what it followed.
func seal(thinking string, before prefix) string {
	return fmt.Sprintf("%s%.8x", sealOfText(thinking), before.Sum(nil))
}

func sealOfText(thinking string) string {
	return fmt.Sprintf("%.8x.", sha256.Sum256([]byte(thinking)))
}

// content is a string or a list of parts, in any of the formats.
type content []part

type part struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	Signature string          `json:"signature"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	CallID    string          `json:"tool_use_id"`
	Content   content         `json:"content"`
	IsError   bool            `json:"is_error"`
	Cache     json.RawMessage `json:"cache_control"`
	ImageURL  json.RawMessage `json:"image_url"`
	Source    struct {
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	} `json:"source"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// blocks reads text and images, whose parts must be of the given types.
func (c content) blocks(textType, imageType string) ([]providers.Block, error) {
	var blocks []providers.Block
	for _, p := range c {
		switch p.Type {
		case "", textType:
			blocks = append(blocks, providers.Block{Kind: providers.KindText, Text: p.Text})
		case imageType:
			image, err := p.image()
			if err != nil {
				return nil, err
			}
			blocks = append(blocks, providers.Block{Kind: providers.KindImage, Image: &image})
		default:
			return nil, fmt.Errorf("a part of type %q is not allowed here", p.Type)
		}
	}
	return blocks, nil
}

func (p part) image() (providers.Image, error) {
	image := providers.Image{MediaType: p.Source.MediaType, Data: p.Source.Data}
	var address struct{ URL string }
	if p.Type == "input_image" {
		_ = json.Unmarshal(p.ImageURL, &address.URL)
	} else {
		_ = json.Unmarshal(p.ImageURL, &address)
	}
	if kind, data, found := strings.Cut(strings.TrimPrefix(address.URL, "data:"), ";base64,"); found {
		image.MediaType = kind
		image.Data, _ = base64.StdEncoding.DecodeString(data)
	}
	if len(image.Data) == 0 || !slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp"}, image.MediaType) {
		return image, errors.New("an image must be JPEG, PNG, GIF or WebP, in base64")
	}
	return image, nil
}

// result reads a tool's result. The OpenAI formats have no error flag, so there the text tells.
func (c content) result(id, textType, imageType string) (providers.Block, error) {
	blocks, err := c.blocks(textType, imageType)
	result := &providers.ToolResult{CallID: id, Text: providers.Message{Blocks: blocks}.Text()}
	result.IsError = strings.HasPrefix(result.Text, "Error")
	for _, b := range blocks {
		if b.Image != nil {
			result.Images = append(result.Images, *b.Image)
		}
	}
	return providers.Block{Kind: providers.KindResult, Result: result}, err
}

func callBlock(id, name string, input []byte) providers.Block {
	return providers.Block{Kind: providers.KindCall, Call: &providers.ToolCall{ID: id, Name: name, Input: input}}
}

package wire

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"strings"

	"github.com/belay-agent/belay/providers"
)

// Builder gathers a reply as it streams in.
type Builder struct {
	// Stop is empty until the server says why the reply ended.
	Stop  providers.Stop
	Usage providers.Usage
	// Warning is the server's reason for a refusal.
	Warning string
	// Searches counts the server's own web searches, which are billed apart.
	Searches int
	emit     func(providers.Event)
	parts    []*Part
	tags     tagSplitter
}

// Part is a block in the making.
type Part struct {
	Kind     providers.Kind
	ID, Name string
	Native   jsontext.Value
	// Whole means that the server went on to something else, so that even an empty call was not cut short.
	Whole bool
	// Content is the text, or a call's arguments.
	Content strings.Builder
}

// NewBuilder returns a Builder that reports progress to emit.
func NewBuilder(emit func(providers.Event)) *Builder { return &Builder{emit: emit} }

// Add starts the reply's next block.
func (b *Builder) Add(kind providers.Kind) *Part {
	part := &Part{Kind: kind}
	b.parts = append(b.parts, part)
	return part
}

// Write adds to a part's content.
func (b *Builder) Write(part *Part, more string) {
	switch {
	case more == "":
	case part.Kind == providers.KindText:
		b.tags.write(b, part, more)
	case part.Kind == providers.KindThinking:
		b.show(part, providers.EventThinking, more)
	default:
		part.Content.WriteString(more)
	}
}

func (b *Builder) show(part *Part, kind providers.EventKind, more string) {
	if more != "" {
		part.Content.WriteString(more)
		b.emit(providers.Event{Kind: kind, Text: more})
	}
}

// Identify gives a call its id and name. The first of each that isn't empty stays.
func (b *Builder) Identify(call *Part, id, name string) {
	if call.ID == "" {
		call.ID = id
	}
	if call.Name == "" && name != "" {
		call.Name = name
		b.emit(providers.Event{Kind: providers.EventCall, Text: name})
	}
}

// Silent reports whether the server sent no output of any kind.
func (b *Builder) Silent() bool { return len(b.parts) == 0 && b.Usage.Output == 0 }

// Reply is the finished reply.
func (b *Builder) Reply() providers.Reply {
	message := providers.Message{Role: providers.Assistant, Blocks: b.tags.finish(b)}
	ids := map[string]bool{}
	for _, part := range b.parts {
		block := providers.Block{Kind: part.Kind, Native: part.Native}
		switch content := part.Content.String(); part.Kind {
		case providers.KindCall:
			block.Call = b.call(part, ids)
		case providers.KindNative:
			if part.Native == nil {
				continue
			}
		default:
			if content == "" && (part.Kind == providers.KindText || part.Native == nil) {
				continue
			}
			block.Text = content
		}
		message.Blocks = append(message.Blocks, block)
	}
	if b.Stop == providers.StopRefusal {
		message.Blocks = nil
	}
	return providers.Reply{Message: message, Stop: b.Stop, Usage: b.Usage, Warning: b.Warning}
}

func (b *Builder) call(part *Part, ids map[string]bool) *providers.ToolCall {
	call := &providers.ToolCall{ID: part.ID, Name: part.Name, Input: jsontext.Value("{}")}
	if call.ID == "" || ids[call.ID] {
		call.ID = "call_" + rand.Text()
	}
	ids[call.ID] = true
	arguments := strings.TrimSpace(part.Content.String())
	var twiceEncoded string
	if strings.HasPrefix(arguments, `"{`) && Unmarshal([]byte(arguments), &twiceEncoded) == nil {
		arguments = twiceEncoded
	}
	input, none := jsontext.Value(arguments), arguments == "" || arguments == "null"
	switch {
	case tooDeep(input):
		call.Broken = "the arguments are nested too deeply"
	case input.Kind() == '{' && input.IsValid():
		call.Input = input
	case isObject(input): // the policy, a hook and an MCP server might each read it in another way
		call.Broken = "the arguments repeat a name, or hold text that is not valid Unicode"
	case b.Stop == providers.StopLength && (!none || !part.Whole):
		call.Broken = "the reply reached its token limit before the arguments were complete; send a smaller call"
	case !none:
		call.Broken = "the arguments are not a valid JSON object"
	}
	return call
}

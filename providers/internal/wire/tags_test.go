package wire

import (
	"testing"

	"github.com/belay-agent/belay/providers"
)

func TestChannelsSplitAtAnyByte(t *testing.T) {
	for _, text := range []string{
		"<|channel|>analysis<|message|>a < b<|end|><|start|>assistant<|channel|>final<|message|>é <|x<|return|>",
		"<|start|>assistant<|channel|>analysis<|message|>a < b<|start|>assistant<|channel|>final<|message|>é <|x<|end|>",
		"<|channel|>analysis<|message|>a < b<|channel|>final<|message|>é <|x",
		"<|channel|>analysisa < b<|end|>\né <|x",
	} {
		for at := range len(text) {
			b := NewBuilder(func(providers.Event) {})
			part := b.Add(providers.KindText)
			b.Write(part, text[:at])
			b.Write(part, text[at:])
			if m := b.Reply().Message; len(m.Blocks) != 2 || m.Blocks[0].Text != "a < b" || m.Text() != "é <|x" {
				t.Fatalf("%q split at %d: got %+v", text, at, m.Blocks)
			}
		}
	}
}

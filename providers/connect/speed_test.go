package connect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/anthropic"
	"github.com/belay-agent/belay/providers/chat"
	"github.com/belay-agent/belay/providers/internal/wire"
	"github.com/belay-agent/belay/providers/internal/wiretest"
	"github.com/belay-agent/belay/providers/responses"
)

// formats holds, for each format, the events of a reply's start, of one token, and of its end.
var formats = []struct {
	name              string
	codec             wire.Codec
	start, token, end string
}{
	{
		"anthropic", anthropic.Codec{}, `{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" word"}}`, `{"type":"message_stop"}`,
	},
	{
		"chat", chat.Codec{}, `{}`,
		`{"id":"chatcmpl-0123456789abcdef","object":"chat.completion.chunk","created":1700000000,"model":"m","system_fingerprint":"fp_0123",` +
			`"choices":[{"index":0,"delta":{"content":" word"},"logprobs":null,"finish_reason":null}],"usage":null}`, "[DONE]",
	},
	{
		"responses", responses.Codec{}, `{}`,
		`{"type":"response.output_text.delta","sequence_number":7,"item_id":"msg_0123456789abcdef","output_index":0,"content_index":0,` +
			`"delta":" word","logprobs":[]}`, `{"type":"response.completed"}`,
	},
}

func BenchmarkDecode1000Events(b *testing.B) {
	for _, f := range formats {
		b.Run(f.name, func(b *testing.B) {
			stream := wiretest.SSE(f.start + "\n" + strings.Repeat(f.token+"\n", 1000) + f.end)
			for b.Loop() {
				if err := f.codec.Decode(wire.NewEvents(strings.NewReader(stream)), wire.NewBuilder(func(providers.Event) {})); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkEncode1000Calls is the first request of a resumed session, of which nothing is encoded yet.
func BenchmarkEncode1000Calls(b *testing.B) {
	req := afterCalls(1000)
	for _, f := range formats {
		b.Run(f.name, func(b *testing.B) {
			for b.Loop() {
				wire.NewEncoder(f.codec).Encode(req, wiretest.Target())
			}
		})
	}
}

// BenchmarkEncode is the cost of one more call in a session that has made many.
func BenchmarkEncode(b *testing.B) {
	for _, calls := range []int{10, 2000} {
		b.Run(fmt.Sprint(calls), func(b *testing.B) {
			req, conn := afterCalls(calls), open(b, providers.Endpoint{Name: "anthropic", APIKey: key})
			encoder, to := wire.NewEncoder(conn.codec), conn.target("m").Target
			encoder.Encode(req, to)
			for b.Loop() {
				encoder.Encode(req, to)
			}
		})
	}
}

func afterCalls(calls int) providers.Request {
	req := ask()
	for i := range calls {
		call := &providers.ToolCall{ID: fmt.Sprint("c", i), Name: "Read", Input: []byte(`{"file_path":"a.go"}`)}
		said := providers.Message{Role: providers.Assistant, Blocks: []providers.Block{{Kind: providers.KindCall, Call: call}}}
		told := answer(said)
		told.Blocks[0].Result.Text = strings.Repeat("a line of output\n", 100)
		req.Messages = append(req.Messages, said, told)
	}
	return req
}

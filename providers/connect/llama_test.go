package connect

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv/llama"
	"github.com/belay-agent/belay/providers"
)

func TestRealLlamaServer(t *testing.T) {
	const window = 2048
	address := llama.Start(t, window)
	eachFormat(t, func(t *testing.T, format providers.Format) {
		conn := open(t, providers.Endpoint{Name: "llama-server", BaseURL: address, Format: format})
		if m := conn.Model(t.Context(), ""); m.ID == "" || m.Window != window || m.Guessed || m.Images {
			t.Errorf("got %+v", m)
		}

		req := ask()
		req.MaxTokens = 16
		req.Messages = append(req.Messages, providers.Message{Role: providers.Assistant, Blocks: []providers.Block{
			{Kind: providers.KindText, Text: "Looking."},
			{Kind: providers.KindCall, Call: &providers.ToolCall{ID: "c1", Name: "Read", Input: []byte(`{"path":"a"}`)}},
		}})
		req.Messages = append(req.Messages, answer(req.Messages[1]))
		for range 3 {
			count, counted := conn.CountTokens(t.Context(), req)
			reply := stream(t, conn, req)
			// The formats differ by a few tokens in how they present a tool.
			if off := reply.Usage.Prompt() - count; !counted || off > count/4 || -off > count/4 || reply.Usage.Output == 0 {
				t.Errorf("counted %d, and used %+v", count, reply.Usage)
			}
			req.Messages = append(req.Messages, reply.Message, providers.UserText("more"))
		}

		_, err := conn.Stream(t.Context(), ask(providers.UserText(strings.Repeat("x", 2*window))), nil)
		if overflow, ok := errors.AsType[*providers.OverflowError](err); !ok || overflow.Window != window {
			t.Errorf("got %v", err)
		}

		unnamed := open(t, providers.Endpoint{BaseURL: address, Format: format, Model: "any"})
		stream(t, unnamed, req)
		if m := unnamed.Model(t.Context(), ""); m.Window != window {
			t.Errorf("as a gateway, got %+v", m)
		}
	})
}

package connect

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
	"github.com/belay-agent/belay/providers/mock"
)

// anyMessage draws a message that breaks every rule that it can.
func anyMessage(t *rapid.T) providers.Message {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	id := func() string { return pick("a", "b", "", "read:0", strings.Repeat("x", 70)) }
	picture := providers.Image{MediaType: "image/png", Data: []byte("png")}
	m := providers.Message{Role: providers.Role(pick("user", "assistant")), Origin: pick("", "elsewhere")}
	for range rapid.IntRange(0, 3).Draw(t, "blocks") {
		b := providers.Block{Kind: providers.Kind(pick("text", "call", "result", "thinking", "image", "native", "novel"))}
		b.Text, b.Native = pick("", " \n", "words", "\xff"), json.RawMessage(pick("", `{"signature":"s","id":"x_r"}`, "{"))
		switch b.Kind {
		case providers.KindCall:
			b.Call = &providers.ToolCall{ID: id(), Name: pick("Read", "", "a.b"), Input: json.RawMessage(pick(`{"a":1}`, "", "null", `{"a`))}
		case providers.KindResult:
			b.Result = &providers.ToolResult{CallID: id(), Text: b.Text, IsError: rapid.Bool().Draw(t, "failed")}
			if rapid.Bool().Draw(t, "pictured") {
				b.Result.Images = []providers.Image{picture}
			}
		case providers.KindImage:
			b.Image = &picture
		}
		m.Blocks = append(m.Blocks, b)
	}
	return m
}

// However a transcript grows, shrinks or is edited in place, each request is accepted and is the same
// as one encoded afresh.
func TestAnyTranscriptIsAccepted(t *testing.T) {
	eachFormat(t, func(t *testing.T, format providers.Format) {
		server := script(t)
		conn, ctx := open(t, server.Endpoint(format)), t.Context()
		testenv.Property(t, func(t *rapid.T) {
			req := ask()
			req.Messages = nil
			for range 8 {
				switch at := rapid.IntRange(0, len(req.Messages)).Draw(t, "at"); rapid.IntRange(0, 5).Draw(t, "change") {
				case 0:
					req.Messages = req.Messages[:at]
				case 1:
					for _, m := range req.Messages[at:] {
						for _, b := range m.Blocks {
							if b.Result != nil {
								b.Result.Text += "folded"
							}
						}
					}
				default:
					req.Messages = append(req.Messages, rapid.SliceOfN(rapid.Custom(anyMessage), 1, 8).Draw(t, "more")...)
				}
				if _, err := conn.Stream(ctx, req, nil); err != nil {
					t.Fatal(err)
				}
				to, sent := conn.target(mock.Model), server.Requests()
				afresh := bytes.Join(wire.NewEncoder(conn.codec).Encode(fit(req, to, format), to.Target), nil)
				if got := sent[len(sent)-1].Body; !bytes.Equal(got, afresh) {
					t.Fatalf("sent   %s\nafresh %s", got, afresh)
				}
			}
		})
	})
}

func TestSwitchingInMidSession(t *testing.T) {
	server, _ := mock.StartFunc(func(mock.Request) mock.Turn { return thoughtful })
	defer server.Close()
	req := ask()
	for i := range 9 {
		reply := stream(t, open(t, server.Endpoint(providers.Formats()[i%3])), req)
		req.Messages = append(req.Messages, reply.Message, answer(reply.Message))
	}
	for i, r := range server.Requests() {
		if r.Refused != "" || len(r.Results()) != i {
			t.Errorf("request %d has %d results: %s", i, len(r.Results()), r.Refused)
		}
	}
}

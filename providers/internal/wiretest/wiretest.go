// Package wiretest holds the checks that every wire format must pass.
package wiretest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// Case is a stream and what it means, as Describe puts it.
type Case struct{ Name, Stream, Want string }

// SSE frames each line of text as an event.
func SSE(text string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimSpace(text)) {
		out.WriteString("data: " + strings.TrimSpace(line) + "\n\n")
	}
	return out.String()
}

// Target is a model that can do everything, and whose own messages have the origin "own".
func Target() wire.Target {
	return wire.Target{ID: "m", Tools: true, Images: true, Origin: "own"}
}

// Decode reads one reply, as Target's own.
func Decode(codec wire.Codec, stream io.Reader) (providers.Reply, []providers.Event, error) {
	var events []providers.Event
	b := wire.NewBuilder(func(e providers.Event) { events = append(events, e) })
	if err := codec.Decode(wire.NewEvents(stream), b); err != nil {
		return providers.Reply{}, events, err
	}
	reply := b.Reply()
	reply.Message.Origin = "own"
	return reply, events, nil
}

// Describe puts an outcome in one line, with * for an id that was made up.
func Describe(reply providers.Reply, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	var parts []string
	for _, b := range reply.Message.Blocks {
		switch {
		case b.Call != nil && b.Call.Broken != "":
			parts = append(parts, fmt.Sprintf("broken %s %s%s", b.Call.ID, b.Call.Name, b.Call.Input))
		case b.Call != nil:
			parts = append(parts, fmt.Sprintf("call %s %s%s", b.Call.ID, b.Call.Name, b.Call.Input))
		default:
			parts = append(parts, strings.TrimSpace(string(b.Kind)+" "+b.Text))
		}
	}
	parts = append(parts, string(reply.Stop))
	if u := reply.Usage; u != (providers.Usage{}) {
		parts = append(parts, fmt.Sprintf("in %d read %d write %d out %d", u.Input, u.CacheRead, u.CacheWrite, u.Output))
	}
	if reply.Usage.Priced {
		parts = append(parts, fmt.Sprint("$", reply.Usage.Cost))
	}
	return madeUp.ReplaceAllString(strings.Join(parts, " | "), "*")
}

var madeUp = regexp.MustCompile(`call_[A-Z2-7]{26}`)

// Streams checks each case as it stands, with other line endings, split at every byte and cut at every byte.
func Streams(t *testing.T, codec wire.Codec, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			whole, events, failure := Decode(codec, strings.NewReader(c.Stream))
			same := func(how string, stream io.Reader) {
				reply, got, err := Decode(codec, stream)
				if said := Describe(reply, err); said != c.Want || !reflect.DeepEqual(got, events) {
					t.Fatalf("%s:\n got %s\nwant %s\nevents %v, against %v", how, said, c.Want, got, events)
				}
			}
			same("whole", strings.NewReader(c.Stream))
			for _, ending := range []string{"\n", "\r\n", "\r"} {
				same(fmt.Sprintf("a byte at a time, with %q", ending), iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(c.Stream, "\n", ending))))
			}
			for i := range len(c.Stream) {
				same(fmt.Sprint("split at ", i), io.MultiReader(strings.NewReader(c.Stream[:i]), strings.NewReader(c.Stream[i:])))
				cut, _, err := Decode(codec, strings.NewReader(c.Stream[:i]))
				if cut.Usage = whole.Usage; failure == nil && err == nil && Describe(cut, nil) != c.Want {
					t.Fatalf("cut at %d, it passes for whole: %s", i, Describe(cut, nil))
				}
			}
			if shown := textOf(events); failure == nil && whole.Stop != providers.StopRefusal && shown != whole.Message.Text() {
				t.Errorf("the events show %q, and the reply holds %q", shown, whole.Message.Text())
			}
		})
	}
}

func textOf(events []providers.Event) (text string) {
	for _, e := range events {
		if e.Kind == providers.EventText {
			text += e.Text
		}
	}
	return text
}

// Fuzz checks that whatever a server sends is an error, or a reply that can be stored and sent back.
func Fuzz(f *testing.F, codec wire.Codec, seeds []Case) {
	for _, c := range seeds {
		f.Add(c.Stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		reply, _, err := Decode(codec, strings.NewReader(stream))
		if err != nil {
			return
		}
		if _, err := json.Marshal(reply.Message); err != nil || reply.Stop == "" {
			t.Fatalf("the reply %+v can't be stored: %v", reply, err)
		}
		for _, call := range reply.Message.Calls() {
			if call.ID == "" || !bytes.HasPrefix(call.Input, []byte("{")) {
				t.Fatalf("unusable call %+v", call)
			}
		}
		Encode(t, codec, providers.Request{Messages: []providers.Message{providers.UserText("hi"), reply.Message}}, Target())
	})
}

// Encode returns the body of a request, which must be valid JSON.
func Encode(t *testing.T, codec wire.Codec, req providers.Request, to wire.Target) string {
	t.Helper()
	body := bytes.Join(wire.NewEncoder(codec).Encode(req, to), nil)
	if !json.Valid(body) {
		t.Fatalf("not JSON: %s", body)
	}
	return string(body)
}

// Replay returns the body of the request that follows a stream's reply, sent to a model.
func Replay(t *testing.T, codec wire.Codec, stream string, to wire.Target) string {
	t.Helper()
	reply, _, err := Decode(codec, strings.NewReader(stream))
	if err != nil {
		t.Fatal(err)
	}
	return Encode(t, codec, providers.Request{Messages: []providers.Message{providers.UserText("hi"), reply.Message}}, to)
}

// Holds checks that body holds each piece, and none of those that start with "!".
func Holds(t *testing.T, body string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if text, absent := strings.CutPrefix(piece, "!"); strings.Contains(body, text) == absent {
			t.Errorf("want %s\n  in %s", piece, body)
		}
	}
}

// ToolRequest has a system prompt, a tool, and a failed call whose result holds an image.
func ToolRequest() providers.Request {
	return providers.Request{
		System: "Be brief.", MaxTokens: 4000, CacheKey: "chat-1",
		Tools: []providers.Tool{{Name: "Read", Description: "Reads.", Schema: json.RawMessage(`{"type":"object","properties":{}}`)}},
		Messages: []providers.Message{
			providers.UserText("look"),
			{Role: providers.Assistant, Blocks: []providers.Block{
				{Kind: providers.KindCall, Call: &providers.ToolCall{ID: "c1", Name: "Read", Input: json.RawMessage(`{"n":1}`)}},
			}},
			providers.UserText("and then?"),
			{Role: providers.User, Blocks: []providers.Block{{Kind: providers.KindResult, Result: &providers.ToolResult{
				CallID: "c1", Text: "blurred", IsError: true, Images: []providers.Image{{MediaType: "image/png", Data: []byte("png")}},
			}}}},
		},
	}
}

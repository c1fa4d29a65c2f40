package chat

import (
	"strings"
	"testing"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wiretest"
)

func say(delta string) string { return `{"choices":[{"delta":` + delta + "}]}\n" }

func text(pieces ...string) (lines string) {
	for _, piece := range pieces {
		lines += say(`{"content":"` + piece + `"}`)
	}
	return lines
}

func calls(each ...string) (lines string) {
	for _, c := range each {
		lines += say(`{"tool_calls":[` + c + `]}`)
	}
	return lines
}

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}` + "\n"
}

func stream(name, lines, want string) wiretest.Case {
	return wiretest.Case{Name: name, Stream: wiretest.SSE(lines), Want: want}
}

var (
	stop  = finish("stop") + "[DONE]"
	callA = `{"index":0,"id":"a","function":{"name":"A","arguments":"{}"}}`
)

var cases = []wiretest.Case{
	stream("interleaved calls", calls(`{"index":0,"id":"a","function":{"name":"A","arguments":"{\"x\""}}`, `{"index":1,"id":"b","function":{"name":"B"}}`,
		`{"index":0,"function":{"arguments":":1}"}}`)+finish("tool_calls"), `call a A{"x":1} | call b B{} | done`),
	stream("no index", calls(`{"id":"a","function":{"name":"A","arguments":"{"}}`, `{"id":"b","function":{"name":"B","arguments":"{"}}`,
		`{"function":{"arguments":"}"}}`, `{"id":"a","function":{"arguments":"}"}}`)+stop, "call a A{} | call b B{} | done"),
	stream("always index 0", calls(callA, `{"index":0,"id":"b","function":{"name":"B","arguments":"{}"}}`)+stop, "call a A{} | call b B{} | done"),
	stream("indexes from 1", calls(`{"index":1,"id":"a","function":{"name":"A"}}`, `{"index":1,"function":{"arguments":"{}"}}`)+stop, "call a A{} | done"),
	stream("no ids", calls(`{"id":"","function":{"name":"A","arguments":"{}"}}`, `{"function":{"name":"B","arguments":"{}"}}`)+stop, "call * A{} | call * B{} | done"),
	stream("one id for two", calls(callA, `{"index":1,"id":"a","function":{"name":"B"}}`)+stop, "call a A{} | call * B{} | done"),
	stream("id and name again, or blank", calls(`{"index":0,"id":"a","function":{"name":"A","arguments":"{"}}`, `{"index":0,"id":"","function":{"name":null}}`,
		`{"index":0,"id":"a","function":{"name":"A","arguments":"}"}}`)+stop, "call a A{} | done"),
	stream("arguments as an object", calls(`{"id":"a","function":{"name":"A","arguments":{"x":1}}}`)+stop, `call a A{"x":1} | done`),
	stream("arguments encoded twice", calls(`{"id":"a","function":{"name":"A","arguments":"\"{}\""}}`)+stop, `call a A{} | done`),
	stream("arguments that aren't an object", calls(`{"id":"a","function":{"name":"A","arguments":"[1]"}}`)+stop, "broken a A{} | done"),
	stream("a name twice", calls(`{"id":"a","function":{"name":"A","arguments":"{\"x\":[{\"y\":1,\"y\":2}]}"}}`)+stop, "broken a A{} | done"),
	stream("half a surrogate pair", calls(`{"id":"a","function":{"name":"A","arguments":{"x":"\ud800"}}}`)+stop, "broken a A{} | done"),
	stream("a sloppy event", `{"id":1,"id":2,"Choices":[{"delta":{"content":[{"text":"a`+"\xff"+`"}],"refusal":5,"reasoning":"hm"}}]}`+"\n"+stop,
		"thinking hm | text a\uFFFD | done"),
	stream("no arguments at the limit", calls(`{"id":"a","function":{"name":"A"}}`, `{"id":"b","function":{"name":"B"}}`)+finish("length"), "call a A{} | broken b B{} | length"),
	stream("a legacy call", say(`{"function_call":{"name":"A"}}`)+say(`{"function_call":{"arguments":"{}"}}`)+finish("function_call"), "call * A{} | done"),
	stream("DONE alone", text("hi")+"[DONE]", "text hi | done"),
	stream("no end", text("hi"), "error: the reply was cut off"),
	stream("empty choices, and usage last", `{"choices":[]}`+"\n"+text("hi")+finish("stop")+
		`{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":6,"cache_write_tokens":1},"cost":0.5}}`,
		"text hi | done | in 3 read 6 write 1 out 2 | $0.5"),
	stream("usage repeated", `{"usage":{"prompt_tokens":9,"completion_tokens":1}}`+"\n"+
		`{"x_groq":{"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_cache_hit_tokens":4}}}`+"\n"+stop, "done | in 5 read 4 write 0 out 2"),
	stream("usage in the choice, without reasoning", `{"choices":[{"finish_reason":"stop","usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":30,"cost":{}}}]}`,
		"done | in 9 read 0 write 0 out 21"),
	stream("reasoning under both names", say(`{"reasoning":"a","reasoning_content":"a"}`)+say(`{"reasoning":"b","content":null}`)+text("c")+stop, "thinking ab | text c | done"),
	stream("content in parts", say(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"1"}]}`)+text("2")+stop, "thinking hm | text 12 | done"),
	stream("think tags", text(`\n<th`, `ink>a<`, `b</thi`, `nk>\n\nc <think>d`)+stop, "thinking a<b | text c <think>d | done"),
	stream("only the closing tag", text(`</think>`, `\nhi`)+stop, "text hi | done"),
	stream("an unclosed tag", text(`<thinking>and on`)+finish("length"), "length"),
	stream("half a tag", text(`<thi`)+stop, "text <thi | done"),
	stream("channels", text(`<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|chan`, `nel|>final<|message|>hi`)+stop, "thinking hm | text hi | done"),
	stream("a refusal in words", say(`{"refusal":"no"}`)+stop, "text no | done"),
	stream("a filter", text("hi")+finish("content_filter"), "refusal"),
	stream("an error as the reason", text("hi")+finish("network_error"), "error: the reply ended with network_error"),
	stream("an error after the reason", text("hi")+finish("stop")+`{"error":{"code":502,"message":"gone"},"choices":[]}`+"\n[DONE]", "error: gone"),
	stream("an error at the top", `{"object":"error","message":"bad"}`, "error: bad"),
	{Name: "an error field", Stream: "error: {\"message\":\"full\"}\n\n", Want: "error: full"},
	{Name: "loose framing", Want: "text hi | done",
		Stream: "\uFEFF: waiting\n\nid: 1\ndata:{\"choices\":\ndata:[{\"delta\":{\"content\":\"hi\"}}]}\n\n\ndata:[DONE]"},
}

func TestStreams(t *testing.T) { wiretest.Streams(t, Codec{}, cases) }

func FuzzDecode(f *testing.F) { wiretest.Fuzz(f, Codec{}, cases) }

func TestTagsSplitAnywhere(t *testing.T) {
	for _, whole := range []string{"<think>a</think> b", " <thinking>a</thinking>b", "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b"} {
		for i := range len(whole) {
			for j := i; j < len(whole); j++ {
				reply, _, err := wiretest.Decode(Codec{}, strings.NewReader(wiretest.SSE(text(whole[:i], whole[i:j], whole[j:])+stop)))
				if got := wiretest.Describe(reply, err); got != "thinking a | text b | done" {
					t.Fatalf("%q split at %d and %d: %s", whole, i, j, got)
				}
			}
		}
	}
}

func TestLongLine(t *testing.T) {
	long := strings.Repeat("x", 3<<20)
	reply, _, err := wiretest.Decode(Codec{}, strings.NewReader(wiretest.SSE(text(long)+stop)))
	if err != nil || reply.Message.Text() != long {
		t.Fatalf("got %d bytes, %v", len(reply.Message.Text()), err)
	}
}

func TestRequest(t *testing.T) {
	req := wiretest.ToolRequest()
	req.NoToolUse = true
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, req, wiretest.Target()),
		`"stream_options":{"include_usage":true}`, `"max_tokens":4000`, `"tool_choice":"none"`, `"messages":[{"role":"system","content":"Be brief."}`,
		`"function":{"name":"Read","arguments":"{\"n\":1}"}}]},{"role":"tool","tool_call_id":"c1","content":"Error: blurred"},{"role":"user"`,
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}`,
		"!temperature", "!store", "!metadata", "!reasoning", "!cache", "!index")
	textOnly := wiretest.Target()
	textOnly.Images = false
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, req, textOnly), "!image_url", "reads only text")
}

func TestReplay(t *testing.T) {
	signed := `{"index":0,"extra_content":{"google":{"thought_signature":"S"}}}`
	details := say(`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a\"","index":0}]}`) +
		say(`{"reasoning_details":[{"type":"reasoning.text","text":"b","index":0},{"type":"reasoning.text","text":"","signature":"S","index":0}]}`) +
		say(`{"reasoning_details":[{"type":"reasoning.encrypted","data":"1"},{"type":"reasoning.encrypted","data":"2"}]}`)
	for _, c := range []struct {
		name, lines, origin, vendor string
		want                        []string
	}{
		{"under its own name", say(`{"reasoning_content":"hm"}`) + calls(callA), "own", "", []string{`"reasoning_content":"hm"`}},
		{"under the other name", say(`{"reasoning":"hm"}`) + calls(callA), "own", "groq", []string{`"reasoning":"hm"`, "!reasoning_content"}},
		{"only to its server", say(`{"reasoning":"hm"}`) + calls(callA), "other", "", []string{"!reasoning"}},
		{"a placeholder", calls(callA), "other", "deepseek", []string{`"reasoning_content":"(none)"`}},
		{"details joined", details + calls(callA), "own", "openrouter", []string{`"reasoning_details":[{"index":0,"signature":"S","text":"a\"b","type":"reasoning.text"},` +
			`{"data":"1","type":"reasoning.encrypted"},{"data":"2","type":"reasoning.encrypted"}]`}},
		{"a signature of its own", calls(callA, signed), "own", "gemini", []string{`"arguments":"{}"},"extra_content":{"google":{"thought_signature":"S"}}`}},
		{"a foreign call", calls(callA, signed), "other", "gemini", []string{"skip_thought_signature_validator", `!"S"`}},
		{"its own odd id", calls(`{"id":"functions.A:0","function":{"name":"A"}}`), "own", "", []string{`"tool_call_id":"functions.A:0"`}},
		{"another's odd id", calls(`{"id":"functions.A:0","function":{"name":"A"}}`), "other", "", []string{"!functions.A"}},
		{"broken arguments", calls(`{"id":"a","function":{"name":"A","arguments":"{\"x"}}`), "own", "", []string{`"arguments":"{}"`}},
		{"tags", text("<think>hm</think>hi"), "own", "", []string{`"content":"<think>hm</think>\nhi"`, "!tool_calls"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			to := wiretest.Target()
			to.Origin, to.Vendor, to.EchoReasoning = c.origin, c.vendor, c.vendor == "deepseek"
			wiretest.Holds(t, wiretest.Replay(t, Codec{}, wiretest.SSE(c.lines+stop), to), c.want...)
		})
	}
}

func TestNoThinkingStripsTags(t *testing.T) {
	reply, _, _ := wiretest.Decode(Codec{}, strings.NewReader(wiretest.SSE(text("<think>hm</think>hi")+stop)))
	req := providers.Request{NoThinking: true, Messages: []providers.Message{providers.UserText("a"), reply.Message}}
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, req, wiretest.Target()), `"content":"hi"`, "!think>")
}

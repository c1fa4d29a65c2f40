package responses

import (
	"strings"
	"testing"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wiretest"
)

func on(kind, fields string) string { return `{"type":"response.` + kind + `",` + fields + "}\n" }

func done(index, item string) string {
	return on("output_item.done", `"output_index":`+index+`,"item":`+item)
}

func stream(name, lines, want string) wiretest.Case {
	return wiretest.Case{Name: name, Stream: wiretest.SSE(lines), Want: want}
}

var (
	completed = on("completed", `"response":{}`)
	cutShort  = on("incomplete", `"response":{"incomplete_details":{"reason":"max_output_tokens"}}`)
	reasoning = on("output_item.added", `"output_index":0,"item":{"type":"reasoning","id":"rs_1","encrypted_content":"PART"}`) +
		done("0", `{"type":"reasoning","id":"rs_1","status":"completed","encrypted_content":"WHOLE"}`)
	hello = on("output_text.delta", `"output_index":1,"delta":"hi"`) +
		done("1", `{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"hi"}]}`)
	read = on("output_item.added", `"output_index":2,"item":{"type":"function_call","id":"fc_1","call_id":"c1","name":"Read"}`) +
		on("function_call_arguments.delta", `"output_index":2,"delta":"{}"`) +
		done("2", `{"type":"function_call","id":"fc_1","call_id":"c1","name":"Read","arguments":"{}"}`)
)

var cases = []wiretest.Case{
	stream("every kind of item", reasoning+hello+read+on("completed",
		`"response":{"usage":{"input_tokens":10,"output_tokens":4,"input_tokens_details":{"cached_tokens":6,"cache_write_tokens":1}}}`)+"[DONE]",
		"thinking | text hi | call c1 Read{} | done | in 3 read 6 write 1 out 4"),
	stream("summaries", on("reasoning_summary_text.delta", `"output_index":0,"delta":"a"`)+
		on("reasoning_summary_text.delta", `"output_index":0,"summary_index":1,"delta":"b"`)+completed, "thinking a\n\nb | done"),
	stream("ids in place of indexes", on("output_item.added", `"item":{"type":"reasoning","id":"r"}`)+on("reasoning_text.delta", `"item_id":"r","delta":"hm"`)+
		on("output_text.delta", `"item_id":"m","delta":"hi"`)+on("output_item.done", `"item":{"type":"message","id":"m","content":[{"text":"hi"}]}`)+completed,
		"thinking hm | text hi | done"),
	stream("nothing but the end", on("completed", `"response":{"output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}`), "text no | done"),
	stream("a cut call", done("0", `{"type":"function_call","call_id":"c1","name":"Read","arguments":"{\"a"}`)+cutShort, "broken c1 Read{} | length"),
	stream("a search", done("0", `{"type":"web_search_call","id":"ws_1"}`)+hello+completed, "native | text hi | done"),
	stream("a filter", hello+on("incomplete", `"response":{"incomplete_details":{"reason":"content_filter"}}`), "refusal"),
	stream("a failure", hello+on("failed", `"response":{"error":{"code":"server_error","message":"oops"}}`), "error: oops"),
	stream("a flat error", `{"type":"error","code":"server_error","message":"flat"}`, "error: flat"),
	stream("a nested error", `{"type":"error","error":{"code":"server_error","message":"nested"}}`, "error: nested"),
	stream("no end", hello+"[DONE]", "error: the reply was cut off"),
}

func TestStreams(t *testing.T) { wiretest.Streams(t, Codec{}, cases) }

func FuzzDecode(f *testing.F) { wiretest.Fuzz(f, Codec{}, cases) }

func TestRequest(t *testing.T) {
	req, to := wiretest.ToolRequest(), wiretest.Target()
	req.WebSearch, to.Reasons, to.Effort, to.Verbosity = true, true, "high", "low"
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, req, to),
		`"store":false`, `"include":["reasoning.encrypted_content"]`, `"max_output_tokens":4000`, `"instructions":"Be brief."`,
		`"reasoning":{"effort":"high","summary":"auto"}`, `"text":{"verbosity":"low"}`, `"prompt_cache_key":"chat-1"`,
		`"strict":false},{"type":"web_search"}]`, "!previous_response_id",
		`{"type":"function_call_output","call_id":"c1","output":[{"type":"input_text","text":"Error: blurred"},{"type":"input_image","image_url":"data:image/png;base64,cG5n"}]}`)
}

func TestReplay(t *testing.T) {
	replay := func(lines string) string {
		return wiretest.Replay(t, Codec{}, wiretest.SSE(lines+completed), wiretest.Target())
	}
	wiretest.Holds(t, replay(reasoning+hello+read),
		`{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"WHOLE"},{"type":"message","id":"msg_1","role":"assistant","phase":"commentary"`,
		`"id":"fc_1","call_id":"c1"`, `{"type":"function_call_output","call_id":"c1"`)
	wiretest.Holds(t, replay(hello+reasoning), "!rs_1", "!msg_1", "commentary")
	wiretest.Holds(t, replay(done("0", `{"type":"reasoning","id":"rs_1","summary":[{"text":"hm"}]}`)+read), `!"reasoning"`, "!fc_1")
	wiretest.Holds(t, replay(done("0", `{"type":"reasoning","id":"rs_1","content":[{"type":"reasoning_text","text":"hm"}]}`)+read), "!rs_1", `"text":"hm"`)
}

func TestIDsGoWithTheirReasoning(t *testing.T) {
	reply, _, _ := wiretest.Decode(Codec{}, strings.NewReader(wiretest.SSE(reasoning+hello+read+completed)))
	reply.Message.Blocks = reply.Message.Blocks[1:]
	req := providers.Request{Messages: []providers.Message{providers.UserText("a"), reply.Message}}
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, req, wiretest.Target()), "!msg_1", "!fc_1", `"call_id":"c1"`)
}

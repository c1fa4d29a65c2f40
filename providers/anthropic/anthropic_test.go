package anthropic

import (
	"testing"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
	"github.com/belay-agent/belay/providers/internal/wiretest"
)

func start(index, block string) string {
	return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + "}   \n"
}

func delta(index, delta string) string {
	return `{"type":"content_block_delta","index":` + index + `,"delta":` + delta + "}\n"
}

func stop(index string) string { return `{"type":"content_block_stop","index":` + index + "}\n" }

func end(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"}}` + "\n" + `{"type":"message_stop"}`
}

var (
	hello    = start("0", `{"type":"text","text":""}`) + delta("0", `{"type":"text_delta","text":"héllo"}`) + stop("0")
	openCall = start("1", `{"type":"tool_use","id":"t1","name":"Read","input":{}}`)
	thought  = wiretest.SSE(start("0", `{"type":"thinking","thinking":""}`) + delta("0", `{"type":"signature_delta","signature":"AB"}`) +
		delta("0", `{"type":"signature_delta","signature":"CD"}`) + stop("0") +
		start("2", `{"type":"redacted_thinking","data":"XYZ"}`) + stop("2") + openCall + stop("1") + end("tool_use"))
	search = wiretest.SSE(start("0", `{"type":"server_tool_use","id":"s1","name":"web_search","input":{}}`) +
		delta("0", `{"type":"input_json_delta","partial_json":"{\"query\":\"go\"}"}`) + stop("0") +
		start("1", `{"type":"web_search_tool_result","tool_use_id":"s1","content":[{"encrypted_content":"E"}]}`) + stop("1") + end("pause_turn"))
)

var cases = []wiretest.Case{
	{Name: "usage is cumulative", Want: "text héllo | done | in 5 read 7 write 9 out 20", Stream: wiretest.SSE(
		`{"type":"message_start","message":{"usage":{"input_tokens":5,"cache_read_input_tokens":7,"cache_creation_input_tokens":9,"output_tokens":1}}}` +
			"\n" + hello + `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":20}}`)},
	{Name: "pings and unknown events", Want: "text héllo | done", Stream: wiretest.SSE(
		`{"type":"ping"}` + "\n" + `{"type":"novel","delta":7,"index":"x"}` + "\nkeep-alive\n" + hello + end("stop_sequence"))},
	{Name: "a call in pieces", Want: `text héllo | call t1 Read{"a":1} | done`, Stream: wiretest.SSE(hello + openCall +
		delta("1", `{"partial_json":"{\"a\""}`) + delta("1", `{"partial_json":":1}"}`) + stop("1") + end("tool_use"))},
	{Name: "input at the start", Want: `call t1 Read{"a":1} | done`, Stream: wiretest.SSE(
		start("0", `{"type":"tool_use","id":"t1","name":"Read","input":{"a":1}}`) + stop("0") + end("tool_use"))},
	{Name: "hidden thinking, and no arguments", Want: "thinking | thinking | call t1 Read{} | done", Stream: thought},
	{Name: "a cut call", Want: "broken t1 Read{} | length", Stream: wiretest.SSE(openCall + delta("1", `{"partial_json":"{\"a"}`) + end("max_tokens"))},
	{Name: "a call cut before its arguments", Want: "broken t1 Read{} | length", Stream: wiretest.SSE(openCall + stop("1") + end("max_tokens"))},
	{Name: "a paused search", Want: "native | native | pause", Stream: search},
	{Name: "a refusal voids the output", Want: "refusal", Stream: wiretest.SSE(hello + openCall + end("refusal"))},
	{Name: "empty text", Want: "done", Stream: wiretest.SSE(start("0", `{"type":"text","text":""}`) + stop("0") + end("end_turn"))},
	{Name: "a full window", Want: "error: model_context_window_exceeded", Stream: wiretest.SSE(hello + end("model_context_window_exceeded"))},
	{Name: "an error", Want: "error: Overloaded", Stream: wiretest.SSE(hello) + "event: error\n" +
		wiretest.SSE(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)},
	{Name: "no end", Want: "error: the reply was cut off", Stream: wiretest.SSE(hello)},
}

func TestStreams(t *testing.T) { wiretest.Streams(t, Codec{}, cases) }

func FuzzDecode(f *testing.F) { wiretest.Fuzz(f, Codec{}, cases) }

func TestRequest(t *testing.T) {
	req := wiretest.ToolRequest()
	req.NoToolUse, req.WebSearch = true, true
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, req, wiretest.Target()),
		`"max_tokens":4000`, `"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}]`,
		`"tool_choice":{"type":"none"}`, `{"type":"web_search_20250305","name":"web_search","max_uses":5}`,
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"blurred"},`+
			`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}}],"is_error":true},`+
			`{"type":"text","text":"and then?","cache_control":{"type":"ephemeral"}}]}]}`,
		"!temperature", "!thinking", "!eager", "!output_config")
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, providers.Request{System: " "}, wiretest.Target()), `!"system"`)
}

func TestReplay(t *testing.T) {
	own, other := wiretest.Target(), wiretest.Target()
	other.Origin = "other"
	wiretest.Holds(t, wiretest.Replay(t, Codec{}, thought, own),
		`[{"type":"thinking","thinking":"","signature":"ABCD"},{"type":"redacted_thinking","data":"XYZ"},{"type":"tool_use","id":"t1"`)
	wiretest.Holds(t, wiretest.Replay(t, Codec{}, thought, other), "!thinking", `"tool_use_id":"t1"`)
	wiretest.Holds(t, wiretest.Replay(t, Codec{}, search, own), `"input":{"query":"go"}`, `"encrypted_content":"E"`, `!"tool_result"`, "!Continue")
	wiretest.Holds(t, wiretest.Replay(t, Codec{}, search, other), "!web_search")

	cutSignature := start("2", `{"type":"thinking","thinking":"hm"}`) + delta("2", `{"signature":"AB"}`)
	wiretest.Holds(t, wiretest.Replay(t, Codec{}, wiretest.SSE(hello+cutSignature+end("max_tokens")), own), "!thinking", "Continue.")
	cited := start("0", `{"type":"text","text":"so"}`) + delta("0", `{"citation":{"encrypted_index":"I"}}`) + stop("0")
	wiretest.Holds(t, wiretest.Replay(t, Codec{}, wiretest.SSE(cited+end("end_turn")), own), `"citations":[{"encrypted_index":"I"}]`)
}

func TestThinkingNeedsRoom(t *testing.T) {
	to := wiretest.Target()
	to.Traits = wire.Traits{ThinkOn: "enabled"}
	wiretest.Holds(t, wiretest.Encode(t, Codec{}, providers.Request{MaxTokens: 1500}, to), "!thinking")
}

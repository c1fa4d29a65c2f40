package wire

import (
	"encoding/json"
	"testing"
)

func TestFaultShapes(t *testing.T) {
	for _, c := range []struct {
		status    int
		body      string
		message   string
		transient bool
	}{
		{400, `{"error":{"message":"a","code":null}}`, "a", false},
		{500, `{"error":"b"}`, "b", true},
		{422, `{"object":"error","message":"c","code":3}`, "c", false},
		{503, `[{"error":{"code":503,"message":"d"}}]`, "d", true},
		{404, `{"detail":"e"}`, "e", false},
		{502, `Bad gateway`, "Bad gateway", true},
		{408, ``, "Request Timeout", true},
		{409, `{"error":{"message":"f","metadata":{"raw":"g"}}}`, "f: g", true},
		{429, `{"error":{"code":"slow_down","message":"h"}}`, "h", true},
		{429, `{"error":{"code":"insufficient_quota","message":"i"}}`, "i", false},
		{429, `{"error":{"message":"j","details":{"error_code":"enforced_spend_limit_reached"}}}`, "j", false},
		{402, `{"error":{"message":"k"}}`, "k", false},
		{400, `{"error":{"code":"tool_use_failed","message":"l"}}`, "l", true},
		{500, `{"error":{"message":"tools param requires --jinja flag"}}`, "tools param requires --jinja flag", false},
		{0, `{"type":"error","error":{"type":"overloaded_error","message":"m"}}`, "m", true},
		{0, `{"type":"error","error":{"type":"invalid_request_error","message":"n"}}`, "n", false},
		{0, `{"error":{"code":400,"message":"o"}}`, "o", false},
		{0, `{"code":"rate_limit_exceeded","message":"p"}`, "p", true},
	} {
		if f := ParseFault(c.status, []byte(c.body)); f.Error() != c.message || f.Transient() != c.transient || f.Overflow() != nil {
			t.Errorf("%d %s: got %q, transient %v, overflow %v", c.status, c.body, f, f.Transient(), f.Overflow())
		}
	}
}

func TestOverflow(t *testing.T) {
	for body, want := range map[string][2]int{
		`prompt is too long: 210000 tokens > 200000 maximum`:                                                  {200000, 210000},
		`{"error":{"code":"context_length_exceeded","message":"Too much."}}`:                                  {},
		`Your input exceeds the context window of this model`:                                                 {},
		`This model's Maximum Context Length is 8192 tokens. You requested 9000 (1000 in the messages, 8000)`: {8192, 1000},
		`{"error":{"type":"exceed_context_size_error","n_prompt_tokens":9000,"n_ctx":8192}}`:                  {8192, 9000},
		`request (9000 tokens) exceeds the available context size (8192 tokens)`:                              {8192, 0},
		`the input is longer than the context length`:                                                         {},
		`prompt too long; exceeded max context`:                                                               {},
		`tokens to keep is greater than the context length`:                                                   {},
		`keep 5000 tokens when context the overflows. Loaded with context length of only 4096 tokens`:         {4096, 0},
		`{"error":{"code":"1261","message":"Prompt 超长"}}`:                                                     {},
		`Input is too long for requested model.`:                                                              {},
		`This model's maximum prompt length is 131072 but the request contains 140000 tokens.`:                {131072, 0},
		`The prompt (length 9000) is longer than the maximum model length of 8192.`:                           {8192, 0},
		`tokens to keep is greater than the context length (n_keep: 5000 >= n_ctx: 4096)`:                     {4096, 0},
		`Context size has been exceeded.`:                                                                     {},
		`Please reduce the length of the messages or completion.`:                                             {},
		`Your request exceeded model token limit: 262144`:                                                     {262144, 0},
		`The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).`:             {1048576, 1200000},
		`{"error":{"code":"1261","message":"Prompt exceeds max length"}}`:                                     {},
	} {
		if o := ParseFault(400, []byte(body)).Overflow(); o == nil || [2]int{o.Window, o.Prompt} != want {
			t.Errorf("%s: got %#v, want window and prompt %v", body, o, want)
		}
		if ParseFault(429, []byte(body)).Overflow() != nil {
			t.Errorf("%s: a 429 is never an overflow", body)
		}
	}
}

func TestSchema(t *testing.T) {
	const empty = `{"properties":{},"type":"object"}`
	for schema, want := range map[string]string{
		``: empty, `null`: empty, `true`: empty, `{"type":"object","properties":null}`: empty, `{"type":"string"}`: empty,
		`{"type":"object","properties":{"b":{},"a":{}}}`:                              `{"type":"object","properties":{"b":{},"a":{}}}`,
		`{"anyOf":[{"properties":{"a":{}}},{"properties":{"b":{}}}],"required":[""]}`: `{"properties":{"a":{},"b":{}},"required":[""],"type":"object"}`,
	} {
		if got := Schema(json.RawMessage(schema)); string(got) != want {
			t.Errorf("%s: got %s, want %s", schema, got, want)
		}
	}
}

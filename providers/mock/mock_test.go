package mock

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/belay-agent/belay/providers"
)

func TestRefusesWhatRealServersRefuse(t *testing.T) {
	server, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.SetWindow(1000)
	const (
		user     = `{"role":"user","content":"hi"}`
		use      = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"A","input":{}}]}`
		result   = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}`
		call     = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"A","arguments":"{}"}}]}`
		tool     = `{"role":"tool","tool_call_id":"a","content":""}`
		function = `{"type":"function_call","id":"fc","call_id":"a","name":"A","arguments":"{}"}`
		output   = `{"type":"function_call_output","call_id":"a","output":""}`
	)
	thinking := func(signature string) string {
		return `{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"` + signature + `"}]}`
	}
	reasoning := func(sealed string) string {
		return `{"type":"reasoning","summary":[],"encrypted_content":"` + sealed + `"}`
	}
	for _, c := range []struct {
		path, want string
		items      []string
	}{
		{"messages", "message_stop", []string{user, use, result}},
		{"messages", "must come first", []string{user, use, user, result}},
		{"messages", "has no call", []string{result}},
		{"messages", "not unique", []string{user, use, result, use, result}},
		{"messages", "malformed", []string{user, strings.Replace(use, `"a"`, `"a:0"`, 1), result}},
		{"messages", "not an object", []string{user, strings.Replace(use, "{}", "null", 1), result}},
		{"messages", "non-whitespace", []string{`{"role":"user","content":" "}`}},
		{"messages", "not be empty", []string{`{"role":"user","content":[]}`}},
		{"messages", "end with a user", []string{user, use}},
		{"messages", "Invalid `signature`", []string{user, thinking(sealOfText("other")), user}},
		{"messages", "bound to a different conversation", []string{user, thinking(sealOfText("hm") + "00"), user}},
		{"messages", "prompt is too long", []string{strings.Replace(user, "hi", strings.Repeat("x", 4000), 1)}},
		{"chat/completions", "[DONE]", []string{user, call, tool}},
		{"chat/completions", "must come first", []string{user, call, user}},
		{"chat/completions", "has no call", []string{user, call, tool, tool}},
		{"chat/completions", "not an object", []string{user, strings.Replace(call, "{}", "{", 1), tool}},
		{"chat/completions", "must be the first", []string{user, `{"role":"system","content":"a"}`}},
		{"responses", "response.completed", []string{user, reasoning(sealOfText("")), function, output}},
		{"responses", "no result", []string{user, function, strings.Replace(function, `"a"`, `"b"`, 1), output}},
		{"responses", "invalid_encrypted_content", []string{user, reasoning("x"), function, output}},
		{"responses", "required following item", []string{user, reasoning(sealOfText("")), user}},
		{"responses", "required 'reasoning' item", []string{user, strings.Replace(function, `"fc"`, `"fc_r"`, 1), output}},
	} {
		items := strings.Join(c.items, ",")
		req, _ := http.NewRequest(http.MethodPost, server.URL+"/v1/"+c.path,
			strings.NewReader(`{"model":"m","max_tokens":9,"messages":[`+items+`],"input":[`+items+`]}`))
		req.Header.Set("Anthropic-Version", "2023-06-01")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		if resp.Body.Close(); !strings.Contains(string(body), c.want) {
			t.Errorf("%s %.200s: got %s, want %s", c.path, items, body, c.want)
		}
	}
}

func TestARequestThatIsCutOffIsNone(t *testing.T) {
	server, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	conn, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "POST /v1/messages HTTP/1.1\r\nHost: mock\r\nContent-Length: 99\r\n\r\n{")
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.ReadAll(conn)
	if got := server.Requests(); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}

func TestDemoReadsThePrompt(t *testing.T) {
	for prompt, want := range map[string]string{
		"create hello.txt":                     `"file_path":"hello.txt"`,
		"Please make a file `docs/a-b.md` now": `"file_path":"docs/a-b.md"`,
		"what does main.go do?":                `"command":"ls"`,
	} {
		turn := demo(Request{Tools: []string{"Write"}, Messages: []providers.Message{providers.UserText(prompt)}})
		if got := encode(turn.Calls); !strings.Contains(got, want) || !strings.Contains(turn.Text, "Scripted") {
			t.Errorf("%q: got %q and %s", prompt, turn.Text, got)
		}
	}
}

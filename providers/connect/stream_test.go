package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wiretest"
	"github.com/belay-agent/belay/providers/mock"
)

var thoughtful = mock.Turn{Thinking: "Let me look.", Text: "Reading é.", Calls: []mock.Call{{Name: "Read", Input: `{"path":"a.go"}`, ID: "c1"}}}

func TestConversation(t *testing.T) {
	eachFormat(t, func(t *testing.T, format providers.Format) {
		first := thoughtful
		first.Usage = providers.Usage{Input: 1, CacheRead: 2, CacheWrite: 3, Output: 4}
		server := script(t, first, mock.Turn{Length: true, Calls: thoughtful.Calls}, mock.Turn{Text: "no", Refusal: true})
		conn, req := open(t, server.Endpoint(format)), ask()
		dials := 0
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if !info.Reused {
				dials++
			}
		}})
		for _, want := range []string{
			`thinking Let me look. | text Reading é. | call c1 Read{"path":"a.go"} | done | in 1 read 2 write 3 out 4`, "broken c1 Read{} | length", "refusal",
		} {
			reply, err := conn.Stream(ctx, req, nil)
			wiretest.Holds(t, wiretest.Describe(reply, err), want)
			req.Messages = append(req.Messages, reply.Message, answer(reply.Message))
		}
		last := server.Requests()[2]
		if last.Messages[1].Blocks[0].Text != thoughtful.Thinking || len(last.Results()) != 2 || dials != 1 {
			t.Errorf("after %d connections, sent %s", dials, last.Body)
		}
	})
}

func TestRetries(t *testing.T) {
	after := func(name, value string) http.Header { return http.Header{name: {value}} }
	for name, c := range map[string]struct {
		fault mock.Turn
		want  string // nothing if the retry works
	}{
		"429":            {fault: mock.Turn{Status: 429}},
		"529":            {fault: mock.Turn{Status: 529}},
		"a cut":          {fault: mock.Turn{Text: "partial", Cut: true}},
		"an error":       {fault: mock.Turn{Text: "partial", Error: "busy"}},
		"told to":        {fault: mock.Turn{Status: 400, Header: after("X-Should-Retry", "true")}},
		"402 for now":    {fault: mock.Turn{Status: 402, Header: after("Retry-After", "0")}},
		"a date gone by": {fault: mock.Turn{Status: 503, Header: after("Retry-After", "Mon, 02 Jan 2006 15:04:05 GMT")}},
		"told not to":    {mock.Turn{Status: 500, Header: after("X-Should-Retry", "false")}, "answered 500"},
		"402":            {mock.Turn{Status: 402}, "Add credit"},
		"no quota":       {mock.Turn{Status: 429, Error: "insufficient_quota"}, "Add credit"},
		"a long wait":    {mock.Turn{Status: 429, Header: after("Retry-After", "3600")}, "wait 1h"},
		"no such model":  {mock.Turn{Status: 404, Error: "model: x"}, "--list-models"},
	} {
		t.Run(name, func(t *testing.T) {
			eachFormat(t, func(t *testing.T, format providers.Format) {
				shown := ""
				conn := open(t, script(t, c.fault, mock.Turn{Text: "whole"}).Endpoint(format))
				reply, err := conn.Stream(t.Context(), ask(), func(e providers.Event) {
					if shown += e.Text; e.Kind == providers.EventRetry {
						shown = ""
					}
				})
				if c.want != "" {
					wiretest.Holds(t, fmt.Sprint(err), c.want)
				} else if err != nil || reply.Message.Text() != "whole" || shown != "whole" {
					t.Errorf("got %q, shown as %q, %v", reply.Message.Text(), shown, err)
				}
			})
		})
	}
}

func TestRetriesEnd(t *testing.T) {
	server, _ := mock.StartFunc(func(mock.Request) mock.Turn { return mock.Turn{Cut: true} })
	defer server.Close()
	_, err := open(t, server.Endpoint("")).Stream(t.Context(), ask(), nil)
	if wiretest.Holds(t, fmt.Sprint(err), "cut off"); len(server.Requests()) != 1+mostRetries {
		t.Errorf("%d requests", len(server.Requests()))
	}
}

func TestStall(t *testing.T) {
	e := script(t, mock.Turn{Text: "partial", Stall: true}).Endpoint("")
	e.IdleTimeout = time.Second
	var why string
	reply, err := open(t, e).Stream(t.Context(), ask(), func(e providers.Event) {
		if e.Kind == providers.EventRetry {
			why = e.Text
		}
	})
	wiretest.Holds(t, why+wiretest.Describe(reply, err), "stopped sending for 1s", "text ok")
}

func TestCommentsKeepAStreamAliveAndAnEndMarkerEndsIt(t *testing.T) {
	e := handle(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for range 15 {
			fmt.Fprint(w, ": busy\n")
			w.(http.Flusher).Flush()
			time.Sleep(100 * time.Millisecond)
		}
		fmt.Fprint(w, chatHello, "data: [DONE]\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	e.IdleTimeout = time.Second
	if reply := stream(t, open(t, e), ask()); reply.Usage.Input == 0 || reply.Usage.Output == 0 || reply.Usage.Priced {
		t.Errorf("want an estimate with no price, got %+v", reply.Usage)
	}
}

func TestAFinishedReplyDoesNotWaitForAnEndMarker(t *testing.T) {
	e := handle(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, chatHello)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if reply, err := open(t, e).Stream(ctx, ask(), nil); reply.Message.Text() != "hi" || ctx.Err() != nil {
		t.Errorf("got %+v, %v, %v", reply, err, ctx.Err())
	}
}

func TestCancel(t *testing.T) {
	for _, turn := range []mock.Turn{{Text: "partial", Stall: true}, {Status: 429, Header: http.Header{"Retry-After": {"100"}}}} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := open(t, script(t, turn).Endpoint("")).Stream(ctx, ask(), func(providers.Event) { cancel() })
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOverflowTeachesTheWindow(t *testing.T) {
	eachFormat(t, func(t *testing.T, format providers.Format) {
		conn := open(t, script(t, mock.Turn{Overflow: 4096}).Endpoint(format))
		_, err := conn.Stream(t.Context(), ask(), nil)
		overflow, _ := errors.AsType[*providers.OverflowError](err)
		if m := conn.Model(t.Context(), ""); !errors.Is(err, providers.ErrOverflow) || overflow.Window != 4096 || m.Window != 4096 || m.Guessed {
			t.Errorf("got %v and %+v", err, m)
		}
	})
}

func TestEmptyReply(t *testing.T) {
	e := handle(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "data: [DONE]\n\n") })
	e.Models = map[string]providers.ModelSettings{"m": {Window: 1000}}
	if _, err := open(t, e).Stream(t.Context(), ask(), nil); err == nil || errors.Is(err, providers.ErrOverflow) {
		t.Errorf("far from the window, got %v", err)
	}
	if _, err := open(t, e).Stream(t.Context(), ask(providers.UserText(strings.Repeat("word ", 800))), nil); !errors.Is(err, providers.ErrOverflow) {
		t.Errorf("near the window, got %v", err)
	}
}

func TestStaleThinkingIsDroppedOnce(t *testing.T) {
	for _, format := range []providers.Format{providers.Messages, providers.Responses} {
		server := script(t, thoughtful)
		conn := open(t, server.Endpoint(format))
		reply := stream(t, conn, ask())
		thinking := &reply.Message.Blocks[0]
		thinking.Native = []byte(strings.ReplaceAll(string(thinking.Native), "look", "LOOK"))
		req := ask(reply.Message, answer(reply.Message))
		req.System = "Edited."
		stream(t, conn, req)
		stream(t, conn, req)
		var refused []bool
		for _, r := range server.Requests() {
			refused = append(refused, r.Refused != "")
		}
		if got := fmt.Sprint(refused); got != "[false true false false]" {
			t.Errorf("%s: refused %s", format, got)
		}
	}
}

func TestRepairs(t *testing.T) {
	for refusal, want := range map[string]string{
		"Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.":            `"max_completion_tokens":9000`,
		"image input is not supported - hint: provide the mmproj":                              "!image_url",
		"maximum context length is 8256 tokens, but you requested 11000 (2000 in the messages": `"max_tokens":3000`,
	} {
		server := script(t, mock.Turn{Status: 400, Error: refusal})
		req := wiretest.ToolRequest()
		req.MaxTokens = 9000
		stream(t, open(t, server.Endpoint(providers.Chat)), req)
		wiretest.Holds(t, string(server.Requests()[1].Body), want)
	}
}

func TestOddToolNamesGoAndComeBack(t *testing.T) {
	name := "mcp__docs.example__" + strings.Repeat("search", 12)
	server, _ := mock.StartFunc(func(r mock.Request) mock.Turn { return mock.Turn{Calls: []mock.Call{{Name: r.Tools[0]}}} })
	defer server.Close()
	req := ask()
	req.Tools[0].Name = name
	if got := stream(t, open(t, server.Endpoint("")), req).Message.Calls()[0].Name; got != name {
		t.Errorf("got %s", got)
	}
}

func TestCost(t *testing.T) {
	for _, c := range []struct {
		model string
		usage providers.Usage
		want  float64
	}{
		{"claude-opus-5-5", providers.Usage{Input: 1e5, CacheRead: 1e5, CacheWrite: 1e5, Output: 1e5}, 0.4 + 0.02 + 0.5 + 2},
		{"anthropic/claude-haiku-5.5", providers.Usage{Input: 2e5, Output: 1e5}, 5 * (0.02 + 0.05)},
		{"gpt-6.2-sol-2026-12-01", providers.Usage{Input: 3e5, Output: 1e5}, 2*0.6 + 1.5*1},
		{"claude-opus-5-55", providers.Usage{Input: 1, Output: 1}, 0},
	} {
		req := ask()
		req.Model = c.model
		u := stream(t, open(t, script(t, mock.Turn{Text: "a", Usage: c.usage}).Endpoint("")), req).Usage
		if math.Abs(u.Cost-c.want) > 1e-9 || u.Priced != (c.want > 0) {
			t.Errorf("%s: got %+v, want $%v", c.model, u, c.want)
		}
	}
}

func TestEachModelGetsWhatItTakes(t *testing.T) {
	const off, on = true, false
	for _, c := range []struct {
		provider, model, effort string
		noThinking              bool
		want                    []string
	}{
		{"anthropic", "claude-opus-5-5", "", on, []string{`"thinking":{"type":"adaptive","display":"summarized"}`, `"max_tokens":32000`, "eager_input", "web_search"}},
		{"anthropic", "claude-fable-5-2", "", off, []string{`!"thinking"`, `"effort":"low"`}},
		{"anthropic", "claude-sonnet-5-5", "max", off, []string{`{"type":"between_tools"}`, `"effort":"high"`}},
		{"anthropic", "claude-haiku-5-5", "", off, []string{`{"type":"disabled"}`, "!effort"}},
		{"anthropic", "claude-opus-4-6", "xhigh", on, []string{`"effort":"high"`}},
		{"anthropic", "claude-haiku-4-5-20251001", "high", on, []string{`{"type":"enabled","budget_tokens":16000}`, "!effort"}},
		{"openai", "gpt-6.2-sol", "", off, []string{`"reasoning":{"effort":"low"}`}},
		{"openai/chat", "gpt-6-luna", "high", on, []string{`"reasoning_effort":"none"`, "max_completion_tokens", `!"max_tokens"`, "!web_search"}},
		{"openrouter", "anthropic/claude-sonnet-5.5", "high", on, []string{`"reasoning":{"effort":"high"}`, "openrouter:web_search", "cache_control"}},
		{"deepseek", "deepseek-flash", "medium", on, []string{`"reasoning_effort":"low"`, `"max_tokens"`}},
		{"deepseek", "deepseek-flash", "", off, []string{`"thinking":{"type":"disabled"}`}},
		{"moonshot", "kimi-k2.6", "", off, []string{`"thinking":{"type":"disabled"}`}},
		{"groq", "openai/gpt-oss-120b", "max", on, []string{`"reasoning_effort":"high"`}},
		{"llama-server", "local", "", off, []string{`"enable_thinking":false`, "!max_tokens"}},
		{"work", "unknown", "", off, []string{"!think", "!reasoning", "!web_search"}},
	} {
		server := script(t)
		name, format, _ := strings.Cut(strings.Replace(c.provider, "/", "/openai-", 1), "/")
		req := ask()
		req.NoThinking, req.WebSearch = c.noThinking, true
		stream(t, open(t, providers.Endpoint{
			Name: name, Format: providers.Format(format), BaseURL: server.URL, Model: c.model,
			Models: map[string]providers.ModelSettings{c.model: {Effort: c.effort}},
		}), req)
		wiretest.Holds(t, string(server.Requests()[0].Body), c.want...)
	}
}

func TestModelWithoutTools(t *testing.T) {
	server := script(t)
	e := server.Endpoint(providers.Chat)
	e.Models = map[string]providers.ModelSettings{mock.Model: {Tools: new(false)}}
	stream(t, open(t, e), wiretest.ToolRequest())
	wiretest.Holds(t, string(server.Requests()[0].Body), `!"tool`, "Called Read", "blurred")
}

func TestAWholeReplyInPlaceOfAStream(t *testing.T) {
	for format, body := range map[providers.Format]string{
		providers.Messages: `{"content":[{"type":"thinking","thinking":"hm","signature":"s"},{"type":"text","text":"an \"error\""},
			{"type":"tool_use","id":"c","name":"Read","input":{"a":1}}],"stop_reason":"max_tokens","usage":{"input_tokens":7}}`,
		providers.Chat: `{"choices":[{"message":{"reasoning_content":"hm","content":"an \"error\"",
			"tool_calls":[{"id":"c","function":{"name":"Read","arguments":"{\"a\":1}"}}]},"finish_reason":"length"}],"usage":{"prompt_tokens":7}}`,
		providers.Responses: `{"error":null,"output":[{"type":"reasoning","encrypted_content":"e"},{"type":"message","content":[{"text":"an \"error\""}]},
			{"type":"function_call","call_id":"c","name":"Read","arguments":"{\"a\":1}"}],
			"incomplete_details":{"reason":"max_output_tokens"},"usage":{"input_tokens":7}}`,
	} {
		e := handle(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		e.Format = format
		reply := stream(t, open(t, e), ask())
		m, call := reply.Message, reply.Message.Calls()[0]
		if got := fmt.Sprintf("%s %s %s %s %d", m.Text(), call.ID, call.Input, reply.Stop, reply.Usage.Input); got != `an "error" c {"a":1} length 7` || m.Blocks[0].Native == nil {
			t.Errorf("%s: got %s in %+v", format, got, m)
		}
		for body, want := range map[string]string{`{"status":"ok"}`: "not a stream", `[{"error":{"message":"no"}}]`: "400: no"} {
			e.BaseURL = handle(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }).BaseURL
			_, err := open(t, e).Stream(t.Context(), ask(), nil)
			wiretest.Holds(t, fmt.Sprint(err), want)
		}
	}
}

func TestAServerThatHangsUpGetsEveryRetry(t *testing.T) {
	var requests atomic.Int32
	stream(t, open(t, handle(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= mostRetries {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, chatHello)
	})), ask())
}

func TestAGatewaysRuleForReasoningIsLearnt(t *testing.T) {
	for _, c := range []struct{ thinking, refusal, want string }{
		{"", "thinking is enabled but reasoning_content is missing in assistant tool call message", `"reasoning_content"`},
		{"hm", "property 'reasoning_content' is unsupported", "!reasoning"},
	} {
		server := script(t, mock.Turn{Thinking: c.thinking, Calls: []mock.Call{{Name: "Read"}}}, mock.Turn{Status: 400, Error: c.refusal})
		conn := open(t, server.Endpoint(providers.Chat))
		said := stream(t, conn, ask()).Message
		stream(t, conn, ask(said, answer(said)))
		wiretest.Holds(t, string(server.Requests()[2].Body), c.want)
	}
}

func TestAClosedIdleConnectionIsNoFailure(t *testing.T) {
	var used sync.Map
	conn := open(t, handle(t, func(w http.ResponseWriter, r *http.Request) {
		if _, again := used.LoadOrStore(r.RemoteAddr, true); again {
			panic(http.ErrAbortHandler) // with the body unread, so that writing it fails
		}
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, chatHello)
	}))
	for _, size := range []int{1, 1, 8 << 20} {
		_, err := conn.Stream(t.Context(), ask(providers.UserText(strings.Repeat("x", size))), func(e providers.Event) {
			if e.Kind == providers.EventRetry {
				t.Errorf("%d bytes: %s", size, e.Text)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

func TestSpansHoldDecisionsAndNoContent(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	var mu sync.Mutex
	spans, bodies := map[string][]ptrace.Span{}, ""
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		traces, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(body)
		if err != nil {
			t.Errorf("%v: %s", err, body)
			return
		}
		user, password, _ := r.BasicAuth()
		to := r.URL.Path + " " + user + ":" + password + r.Header.Get("X-Team")
		mu.Lock()
		defer mu.Unlock()
		bodies += string(body)
		for _, span := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			spans[to] = append(spans[to], span)
		}
	}))
	defer collector.Close()

	w := newWorld(t, ".belay/policies/p.rego", "package belay.custom\n\ndeny contains msg if {\n\tinput.commands[_].program == \"touch\"\n\tmsg := input.commands[0].text\n}\n")
	w.script(bash("echo private-output"), bash("git push private-remote"), bash("touch private-file"), calls("private-tool", args{}), mock.Turn{Text: "private-answer"})
	w.env = append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-team=core",
		"LANGFUSE_HOST="+collector.URL, "LANGFUSE_PUBLIC_KEY=pk", "LANGFUSE_SECRET_KEY=private-key", "BELAY_LANGFUSE_ENABLED=true")
	w.run(0, "-p", "private-prompt", "--deny", "Bash(git push:*)")

	const want = 10 // a turn, five replies and four calls
	targets := []string{"/v1/traces :core", "/api/public/otel/v1/traces pk:private-key"}
	eventually(t, "the spans", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(spans[targets[0]]) == want && len(spans[targets[1]]) == want
	})
	lacks(t, bodies, "private-", apiKey)
	var root ptrace.Span
	for _, span := range spans[targets[0]] {
		if span.Name() == "turn" {
			root = span
		}
	}
	denied, tokens := 0, int64(0)
	for _, span := range spans[targets[0]] {
		if span.TraceID() != root.TraceID() || span.SpanID() != root.SpanID() && span.ParentSpanID() != root.SpanID() || span.EndTimestamp() < span.StartTimestamp() {
			t.Errorf("%s is not a span of the turn", span.Name())
		}
		facts := span.Attributes().AsRaw()
		if facts["belay.verdict"] == "deny" && facts["belay.rule"] == "Bash(git push:*)" {
			denied++
		}
		if n, ok := facts["gen_ai.usage.input_tokens"].(int64); ok {
			tokens += n
		}
	}
	if denied != 1 || tokens == 0 {
		t.Errorf("%d spans name the rule; %d tokens", denied, tokens)
	}
}

func TestADeadCollectorIsNotWaitedFor(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	w := newWorld(t).script(bash("echo a"))
	w.env = append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+mute.Addr().String())
	if o := w.run(0, "-p", "go"); o.stdout != mock.Filler+"\n" || o.stderr != "" {
		t.Errorf("got %+v", o)
	}
}

func TestSummariesAndFailedRequestsHaveSpans(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]bool{}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		traces, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(body)
		if err != nil {
			t.Errorf("%v: %s", err, body)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, span := range traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
			seen[fmt.Sprint(span.Name(), " failed=", span.Status().Code() == ptrace.StatusCodeError)] = !span.ParentSpanID().IsEmpty()
		}
	}))
	defer collector.Close()
	w := reader(t, 5, mock.Turn{Status: 401}, providers.Usage{})
	w.env = append(w.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	w.run(1, "-p", "go", "--model", "main", "--model-fast", "fast", "--settings", settingsFile(t, `{"compactAt": 5000}`))
	eventually(t, "the spans", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return seen["chat main failed=true"] && seen["chat fast failed=false"]
	})
}

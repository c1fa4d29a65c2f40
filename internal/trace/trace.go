// Package trace turns the agent's events into OTLP spans. A span holds names, verdicts, counts and
// times: never a prompt, an argument, an output or a key.
package trace

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/policy/call"
)

// Tracer follows a session's events. It is safe for concurrent use.
type Tracer struct {
	exporters []*exporter
	context   func() (session, provider string)

	mu              sync.Mutex
	traceID, turnID string
	turnStart       time.Time
	// calls holds the open tool calls, so that a sub-agent's spans can nest under its Task.
	calls map[callKey]openCall
}

type callKey struct{ parent, id string }

type openCall struct {
	spanID string
	start  time.Time
}

// Observe takes the next event. It never waits for a collector.
func (t *Tracer) Observe(e event.Event) {
	if len(t.exporters) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	switch body := e.Body.(type) {
	case event.Prompt:
		t.traceID, t.turnID, t.turnStart, t.calls = newID(16), newID(8), now, map[callKey]openCall{}
	case event.Call:
		t.calls[callKey{e.Parent, body.Call.ID}] = openCall{newID(8), now}
	case event.Reply:
		t.add(t.chatSpan(event.Request{Model: body.Model, Usage: body.Usage}, t.parent(e)), now.Add(-body.Elapsed))
	case event.Request:
		t.add(t.chatSpan(body, t.parent(e)), now.Add(-body.Elapsed))
	case event.CallDone:
		open := t.calls[callKey{e.Parent, body.Call.ID}]
		t.add(toolSpan(body, open.spanID, t.parent(e)), open.start)
	case event.Done:
		t.add(span{ID: t.turnID, Name: "turn", Status: statusOf(body.Err != nil), Attributes: []attribute{text("langfuse.observation.type", "agent")}}, t.turnStart)
		t.traceID, t.turnID = "", ""
		for _, x := range t.exporters {
			x.flushSoon()
		}
	}
}

func (t *Tracer) parent(e event.Event) string {
	if task, ok := t.calls[callKey{id: e.Parent}]; ok && e.Parent != "" {
		return task.spanID
	}
	return t.turnID
}

func (t *Tracer) chatSpan(req event.Request, parent string) span {
	u := req.Usage
	_, provider := t.context()
	details, _ := json.Marshal(map[string]int{
		"input": u.Input, "cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite, "output": u.Output,
	})
	attributes := []attribute{
		text("gen_ai.operation.name", "chat"), text("gen_ai.provider.name", provider), text("gen_ai.request.model", req.Model),
		number("gen_ai.usage.input_tokens", u.Prompt()), number("gen_ai.usage.output_tokens", u.Output),
		text("langfuse.observation.type", "generation"), text("langfuse.observation.model.name", req.Model),
		text("langfuse.observation.usage_details", string(details)),
	}
	if u.Priced {
		attributes = append(attributes, text("langfuse.observation.cost_details", `{"total":`+strconv.FormatFloat(u.Cost, 'f', -1, 64)+"}"))
	}
	return span{ID: newID(8), Parent: parent, Name: "chat " + req.Model, Kind: kindClient, Status: statusOf(req.Failed), Attributes: attributes}
}

func toolSpan(done event.CallDone, id, parent string) span {
	// A name that the model made up is its output.
	tool := done.Call.Tool
	if !call.Known(tool) && (!call.IsMCP(tool) || done.Verdict.Rule() == event.NotOffered) {
		tool = "unknown"
	}
	attributes := []attribute{text("gen_ai.operation.name", "execute_tool"), text("gen_ai.tool.name", tool), text("langfuse.observation.type", "tool")}
	for _, fact := range [][2]string{
		{"verdict", string(done.Verdict.Decision)}, {"rule", done.Verdict.Rule()}, {"level", string(done.Verdict.Level)}, {"denied", strconv.FormatBool(done.Denied)},
	} {
		attributes = append(attributes, text("belay."+fact[0], fact[1]))
	}
	return span{ID: id, Parent: parent, Name: "execute_tool " + tool, Status: statusOf(done.Result.IsError), Attributes: attributes}
}

func (t *Tracer) add(s span, start time.Time) {
	session, _ := t.context()
	s.TraceID, s.Start, s.End, s.Kind = t.traceID, start.UnixNano(), time.Now().UnixNano(), max(s.Kind, kindInternal)
	if s.TraceID == "" { // between turns, as for /compact
		s.TraceID = newID(16)
	}
	s.Attributes = append(s.Attributes, text("session.id", session), text("langfuse.session.id", session), text("langfuse.trace.name", "belay"))
	for _, x := range t.exporters {
		x.add(s)
	}
}

func newID(bytes int) string {
	id := make([]byte, bytes)
	_, _ = rand.Read(id) // never fails
	return hex.EncodeToString(id)
}

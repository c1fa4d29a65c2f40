package headless

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"time"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/providers"
)

// line is one of systemLine, messageLine and resultLine.
type line interface{ line() }

func (systemLine) line()  {}
func (messageLine) line() {}
func (resultLine) line()  {}

type systemLine struct {
	Type      string      `json:"type"`
	Subtype   string      `json:"subtype"`
	SessionID string      `json:"session_id"`
	Dir       string      `json:"cwd"`
	Provider  string      `json:"provider"`
	Model     string      `json:"model"`
	Mode      policy.Mode `json:"permissionMode"`
	Sandbox   string      `json:"sandbox"`
	Tools     []string    `json:"tools"`
}

type messageLine struct {
	Type      providers.Role `json:"type"`
	SessionID string         `json:"session_id"`
	Parent    string         `json:"parent_tool_use_id,omitempty"`
	Message   message        `json:"message"`
}

type message struct {
	Role    providers.Role `json:"role"`
	Model   string         `json:"model,omitempty"`
	Content []block        `json:"content"`
	Usage   *usage         `json:"usage,omitempty"`
}

type block struct {
	Type    string         `json:"type"`
	Text    string         `json:"text,omitempty"`
	ID      string         `json:"id,omitempty"`
	Name    string         `json:"name,omitempty"`
	Input   jsontext.Value `json:"input,omitempty"`
	CallID  string         `json:"tool_use_id,omitempty"`
	Content *string        `json:"content,omitempty"`
	IsError *bool          `json:"is_error,omitempty"`
}

type usage struct {
	Input      int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
}

type resultLine struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	IsError   bool   `json:"is_error"`
	Result    string `json:"result"`
	SessionID string `json:"session_id"`
	Turns     int    `json:"num_turns"`
	Millis    int64  `json:"duration_ms"`
	// Cost is null where the price is unknown.
	Cost     *float64 `json:"total_cost_usd"`
	Usage    *usage   `json:"usage"`
	Denials  []denial `json:"permission_denials"`
	AuditLog string   `json:"audit_log"`
}

func usageOf(u providers.Usage) *usage {
	return &usage{Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output}
}

func initLine(ctx context.Context, a *app.App) systemLine {
	s := a.Status()
	l := systemLine{
		Type: "system", Subtype: "init", SessionID: s.Session.ID, Dir: s.Dir, Provider: s.Provider, Model: s.Model.ID,
		Mode: s.Mode, Sandbox: s.Sandbox.Name, Tools: []string{},
	}
	for _, tool := range a.Tools(ctx) {
		l.Tools = append(l.Tools, tool.Name)
	}
	return l
}

func (r *run) message(parent string, m message) messageLine {
	return messageLine{Type: m.Role, SessionID: r.app.Session().Info().ID, Parent: parent, Message: m}
}

func (r *run) replyMessage(parent string, reply event.Reply) messageLine {
	content := []block{}
	for _, b := range reply.Message.Blocks {
		switch {
		case b.Kind == providers.KindText && b.Text != "":
			content = append(content, block{Type: "text", Text: b.Text})
		case b.Kind == providers.KindCall:
			content = append(content, block{Type: "tool_use", ID: b.Call.ID, Name: b.Call.Name, Input: b.Call.Input})
		}
	}
	return r.message(parent, message{Role: providers.Assistant, Model: reply.Model, Content: content, Usage: usageOf(reply.Usage)})
}

func (r *run) resultMessage(parent string, result providers.ToolResult) messageLine {
	content := []block{{Type: "tool_result", CallID: result.CallID, Content: &result.Text, IsError: &result.IsError}}
	return r.message(parent, message{Role: providers.User, Content: content})
}

func (r *run) resultLine(err error, elapsed time.Duration) resultLine {
	s := r.app.Status()
	l := resultLine{
		Type: "result", Subtype: "success", Result: r.answer, SessionID: s.Session.ID, Turns: s.Run.Turns,
		Millis: elapsed.Milliseconds(), Usage: usageOf(s.Run.Usage), Denials: append([]denial{}, r.denials...), AuditLog: s.AuditLog,
	}
	if s.Run.Usage.Priced {
		l.Cost = &s.Run.Usage.Cost
	}
	if err != nil {
		l.Subtype, l.IsError, l.Result = "error_during_execution", true, r.app.Redact(err.Error())
	}
	if limit, ok := errors.AsType[*agent.LimitError](err); ok {
		l.Subtype = "error_" + string(limit.Limit)
	}
	return l
}

func (r *run) printJSON(l line) {
	text, err := plain.JSON(l)
	if err != nil {
		r.stop(fmt.Errorf("%w: %w", errStdout, err))
		return
	}
	r.print(text)
}

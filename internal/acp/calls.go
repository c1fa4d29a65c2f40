package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"path/filepath"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
)

// openCall is a call that has begun.
type openCall struct {
	// path is the file that it works on, if any.
	path string
	// output is the end of what it has printed, and shown when the editor was last sent that.
	output string
	shown  time.Time
}

func (c *conversation) call(id string) *openCall {
	if open, ok := c.open.Load(id); ok {
		return open.(*openCall)
	}
	return &openCall{}
}

func kindOf(c call.Call) sdk.ToolKind {
	switch c.Args.(type) {
	case *call.Read:
		return sdk.ToolKindRead
	case *call.Write, *call.Edit, *call.MultiEdit, *call.NotebookEdit:
		return sdk.ToolKindEdit
	case *call.Glob, *call.Grep, *call.LS:
		return sdk.ToolKindSearch
	case *call.Bash, *call.BashOutput:
		return sdk.ToolKindExecute
	case *call.WebFetch, *call.WebSearch:
		return sdk.ToolKindFetch
	case *call.ExitPlanMode:
		return sdk.ToolKindSwitchMode
	}
	return sdk.ToolKindOther
}

func (c *conversation) begin(e event.Call) {
	kind, status, open := kindOf(e.Call), sdk.ToolCallStatusPending, &openCall{}
	if e.Verdict.Decision == policy.Allow {
		status = sdk.ToolCallStatusInProgress
	}
	options := []sdk.ToolCallStartOpt{sdk.WithStartKind(kind), sdk.WithStartStatus(status), sdk.WithStartRawInput(e.Call.Input)}
	if kind == sdk.ToolKindRead || kind == sdk.ToolKindEdit {
		if open.path = e.Call.Subject(); !filepath.IsAbs(open.path) {
			open.path = filepath.Join(c.app.Status().Dir, open.path)
		}
		options = append(options, sdk.WithStartLocations([]sdk.ToolCallLocation{{Path: open.path}}))
	}
	c.open.Store(e.Call.ID, open)
	c.send(sdk.StartToolCall(sdk.ToolCallId(e.Call.ID), plain.Line(e.Call.Tool+" "+session.Headline(e.Call.Subject(), 120)), options...))
}

// output sends the end of a command's output, a few times a second: each update replaces the last.
func (c *conversation) output(e event.Output) {
	const keep, pause = 8 << 10, 100 * time.Millisecond
	open := c.call(e.CallID)
	open.output += e.Delta
	open.output = open.output[max(len(open.output)-keep, 0):]
	if time.Since(open.shown) >= pause {
		open.shown = time.Now()
		c.send(sdk.UpdateToolCall(sdk.ToolCallId(e.CallID), sdk.WithUpdateContent([]sdk.ToolCallContent{fenced("", open.output)})))
	}
}

func (c *conversation) finish(e event.CallDone) {
	status, content := sdk.ToolCallStatusCompleted, []sdk.ToolCallContent{fenced("", e.Result.Text)}
	if e.Result.IsError {
		status = sdk.ToolCallStatusFailed
	} else if e.Diff != "" {
		content = hunks(c.call(e.Call.ID).path, e.Diff)
	}
	c.open.Delete(e.Call.ID)
	c.send(sdk.UpdateToolCall(sdk.ToolCallId(e.Call.ID), sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content)))
}

// fenced keeps text from being read as Markdown.
func fenced(language, text string) sdk.ToolCallContent {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return sdk.ToolContent(sdk.TextBlock(fence + language + "\n" + strings.TrimRight(plain.Text(text), "\n") + "\n" + fence))
}

// hunks turns a unified diff into the protocol's pairs of old and new text.
func hunks(path, diff string) []sdk.ToolCallContent {
	var content []sdk.ToolCallContent
	for _, hunk := range strings.Split(diff, "\n@@ ")[1:] {
		var before, after strings.Builder
		_, body, _ := strings.Cut(hunk, "\n")
		for line := range strings.Lines(body) {
			text := plain.Text(strings.TrimRight(line[1:], "\r\n")) + "\n"
			if line[0] == ' ' || line[0] == '-' {
				before.WriteString(text)
			}
			if line[0] == ' ' || line[0] == '+' {
				after.WriteString(text)
			}
		}
		content = append(content, sdk.ToolDiffContent(path, after.String(), before.String()))
	}
	if len(content) == 0 {
		return []sdk.ToolCallContent{fenced("diff", diff)}
	}
	return content
}

func (c *conversation) ask(ctx context.Context, q event.Question) event.Answer {
	choices := map[sdk.PermissionOptionId]event.Choice{}
	var options []sdk.PermissionOption
	offer := func(id sdk.PermissionOptionId, kind sdk.PermissionOptionKind, name string, choice event.Choice) {
		choices[id], options = choice, append(options, sdk.PermissionOption{OptionId: id, Kind: kind, Name: plain.Line(name)})
	}
	offer("once", sdk.PermissionOptionKindAllowOnce, "Allow once", event.Once)
	if rules := strings.Join(q.Remember, ", "); rules != "" {
		offer("session", sdk.PermissionOptionKindAllowAlways, "Allow for this session: "+rules, event.Session)
		offer("always", sdk.PermissionOptionKindAllowAlways, "Always allow in this project: "+rules, event.Always)
	}
	offer("deny", sdk.PermissionOptionKindRejectOnce, "Deny", event.No)

	content := []sdk.ToolCallContent{fenced("", q.Body)}
	if path := c.call(q.CallID).path; q.Syntax == event.Diff && path != "" {
		content = hunks(path, q.Body)
	}
	var details []string
	for _, d := range [][2]string{{"Sub-agent", q.Agent}, {"Why", q.Why}, {"Grants", words.Grant(c.app.Home, c.app.Workspace, q.Grant)}} {
		if d[1] != "" {
			details = append(details, d[0]+": "+d[1])
		}
	}
	if len(details) > 0 {
		content = append(content, fenced("", strings.Join(details, "\n")))
	}
	id := sdk.ToolCallId(cmp.Or(q.CallID, rand.Text()))
	resp, err := c.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{SessionId: c.id, Options: options, ToolCall: sdk.ToolCallUpdate{
		ToolCallId: id, Title: sdk.PatchSet(plain.Line(q.Title)), Content: sdk.PatchSet(content),
	}})
	if err != nil || resp.Outcome.Selected == nil {
		return event.Answer{}
	}
	return event.Answer{Choice: choices[resp.Outcome.Selected.OptionId]}
}

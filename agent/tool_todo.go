package agent

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

func (a *Agent) todoTool() gate.Tool {
	return gate.Tool{Run: a.writeTodos, Serial: true, Spec: providers.Tool{
		Name:        "TodoWrite",
		Description: "Replace the task list that the user sees. Use it for work of three or more steps, and keep it current.",
		Schema: jsontext.Value(`{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":` +
			`{"content":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},` +
			`"required":["content","status"]}}},"required":["todos"]}`),
	}}
}

func (a *Agent) writeTodos(_ context.Context, use gate.Use) (gate.Output, error) {
	todos, open := slices.Clone(use.Call.Args.(*call.TodoWrite).Todos), 0
	for i, todo := range todos {
		todos[i].Content = a.Gate.Redact(todo.Content)
		switch todo.Status {
		case "pending", "in_progress":
			open++
		case "completed":
		default:
			return gate.Output{}, fmt.Errorf("task %d has the status %q; use pending, in_progress or completed", i+1, todo.Status)
		}
	}
	if _, err := a.session.Append(session.Entry{Kind: session.KindTodos, Todos: todos}); err != nil {
		return gate.Output{}, err
	}
	a.emit(event.Todos{List: todos})
	return gate.Output{Text: fmt.Sprintf("Saved: %d of %d tasks are open.", open, len(todos))}, nil
}

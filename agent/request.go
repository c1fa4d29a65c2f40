package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/providers"
)

// request is all of a request but its messages.
func (a *Agent) request(ctx context.Context, model Model) providers.Request {
	req := providers.Request{
		Model: model.ID, System: a.System, NoToolUse: a.NoToolUse, NoThinking: !a.Models.Thinking(),
		CacheKey: a.session.Info().ID,
	}
	if model.Tools {
		req.Tools = a.Gate.Specs(ctx, a.caller)
	}
	if a.crowded(ctx, model, req) {
		req.Tools = slices.DeleteFunc(req.Tools, func(tool providers.Tool) bool {
			return !slices.Contains([]string{"Bash", "Read", "Write", "Edit", "ExitPlanMode"}, tool.Name)
		})
	}
	return req
}

// crowding is whether a prefix of so many bytes leaves a window too little room to work in.
type crowding struct {
	bytes, window  int
	exact, crowded bool
}

// crowded reports whether the system prompt and tools take over half the room, which no compaction could cure.
func (a *Agent) crowded(ctx context.Context, model Model, req providers.Request) bool {
	bytes := prefixSize(req)
	if bytes <= model.room()/2 {
		return false
	}
	if known := a.crowding; known.bytes == bytes && known.window == model.Window && (known.exact || known.crowded) {
		return known.crowded
	}
	req.Messages = []providers.Message{providers.UserText(".")}
	tokens, exact := model.conn.CountTokens(ctx, req)
	if !exact {
		tokens = int(float64(bytes) / a.gauge.bytesPerToken())
	}
	if a.crowding = (crowding{bytes, model.Window, exact, tokens > model.room()/2}); a.crowding.crowded {
		a.emit(event.Notice{Warning: true, Text: fmt.Sprintf(
			"The instructions and tools take %d of this model's %d tokens, so it is offered only Bash, Read, Write and Edit.", tokens, model.Window)})
	}
	return a.crowding.crowded
}

func prefixSize(req providers.Request) int {
	bytes := len(req.System)
	for _, tool := range req.Tools {
		bytes += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return bytes
}

func prefixHash(req providers.Request) string {
	hash := sha256.New()
	fmt.Fprint(hash, req.System)
	for _, tool := range req.Tools {
		fmt.Fprint(hash, tool.Name, tool.Description)
		hash.Write(tool.Schema)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

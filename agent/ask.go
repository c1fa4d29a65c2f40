package agent

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/providers"
)

// maxOverflows bounds the attempts to get one request under the window.
const maxOverflows = 5

// ask gets the next reply and stores it.
func (a *Agent) ask(ctx context.Context, fast bool) (providers.Reply, error) {
	if err := a.tellMode(); err != nil {
		return providers.Reply{}, err
	}
	model := a.Models.pick(ctx, fast)
	req := a.request(ctx, model)
	if err := a.session.Bind(prefixHash(req)); err != nil {
		return providers.Reply{}, err
	}
	for overflows := 0; ; overflows++ {
		if err := a.fit(ctx, model, &req, overflows); err != nil {
			return providers.Reply{}, err
		}
		reply, err := a.stream(ctx, model, req)
		if !errors.Is(err, providers.ErrOverflow) {
			return reply, err
		}
		if overflows == maxOverflows {
			return reply, a.tooLong(err)
		}
		a.emit(event.Retry{Why: "the conversation is too long for the model; compacting"})
		model = a.learn(model, err)
	}
}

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
	bytes, window int
	crowded       bool
}

// crowded reports whether the system prompt and tools take over half the room, which no compaction could cure.
func (a *Agent) crowded(ctx context.Context, model Model, req providers.Request) bool {
	bytes := prefixSize(req)
	if bytes <= model.room()/2 {
		return false
	}
	if known := a.crowding; known.bytes == bytes && known.window == model.Window {
		return known.crowded
	}
	req.Messages = []providers.Message{providers.UserText(".")}
	tokens, exact := model.conn.CountTokens(ctx, req)
	if !exact {
		tokens = bytes / 4
	}
	if a.crowding = (crowding{bytes, model.Window, tokens > model.room()/2}); a.crowding.crowded {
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

// tellMode says when the model may not change anything. That goes in the conversation, not the
// system prompt, so that the prompt stays byte-stable.
func (a *Agent) tellMode() error {
	mode, was := a.Gate.Mode(), a.toldMode
	a.toldMode = mode
	switch {
	case mode == was:
		return nil
	case mode == policy.Plan && a.parent == nil:
		return a.note("Plan mode: change nothing. Read what you need, then put your plan to the user with ExitPlanMode.")
	case mode == policy.Plan || mode == policy.Chat:
		return a.note("Read-only mode: you can read and answer, but change nothing.")
	case was == policy.Plan || was == policy.Chat:
		return a.note("You may make changes again.")
	}
	return nil
}

func (a *Agent) stream(ctx context.Context, model Model, req providers.Request) (providers.Reply, error) {
	a.emit(event.Activity{Text: "thinking"})
	started := time.Now()
	var partial strings.Builder
	reply, err := model.conn.Stream(ctx, req, func(e providers.Event) {
		switch e.Kind {
		case providers.EventText:
			partial.WriteString(e.Text)
			a.emit(event.Text{Delta: e.Text})
		case providers.EventThinking:
			a.emit(event.Thinking{Delta: e.Text})
		case providers.EventCall:
			a.emit(event.Activity{Text: "preparing " + e.Text})
		case providers.EventRetry:
			partial.Reset()
			a.emit(event.Retry{Why: e.Text})
		}
	})
	switch {
	case err != nil && ctx.Err() != nil:
		return reply, errors.Join(context.Cause(ctx), a.keepPartial(model, partial.String()))
	case err != nil:
		return reply, err
	case reply.Stop == providers.StopRefusal:
		a.emit(event.Retry{Why: "the provider refused"})
		refusal := errors.New(strings.TrimSpace("the model refused to answer; rephrase the request, or try another model. " + reply.Warning))
		return reply, errors.Join(refusal, a.Spend(reply.Usage))
	}
	if reply.Warning != "" {
		a.emit(event.Notice{Text: reply.Warning, Warning: true})
	}
	a.gauge.measured(reply.Usage)
	stored := a.redacted(reply.Message)
	if _, err := a.session.Append(session.Entry{Kind: session.KindReply, Message: &stored, Model: model.ID, Usage: &reply.Usage}); err != nil {
		return reply, err
	}
	a.emit(event.Reply{Message: stored, Model: model.ID, Usage: reply.Usage, Cut: reply.Stop == providers.StopLength, Elapsed: time.Since(started)})
	a.Budget.spend(reply.Usage)
	return reply, nil
}

// keepPartial stores what the user saw of an interrupted reply.
func (a *Agent) keepPartial(model Model, text string) error {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	message := providers.UserText(a.Gate.Redact(text))
	message.Role = providers.Assistant
	if _, err := a.session.Append(session.Entry{Kind: session.KindReply, Message: &message, Model: model.ID}); err != nil {
		return err
	}
	return a.note("The user interrupted that reply.")
}

// redacted is m as it may be stored. Thinking is signed, so it goes whole or not at all.
func (a *Agent) redacted(m providers.Message) providers.Message {
	m.Blocks = slices.DeleteFunc(slices.Clone(m.Blocks), func(b providers.Block) bool {
		return b.Kind == providers.KindThinking && a.Gate.Redact(b.Text) != b.Text
	})
	for i, b := range m.Blocks {
		m.Blocks[i].Text = a.Gate.Redact(b.Text)
		if b.Call != nil {
			c := *b.Call
			c.Input = a.Gate.RedactJSON(c.Input)
			m.Blocks[i].Call = &c
		}
	}
	return m
}

// Spend counts the usage of a request that is no reply in the conversation.
func (a *Agent) Spend(usage providers.Usage) error {
	a.Budget.spend(usage)
	_, err := a.session.Append(session.Entry{Kind: session.KindUsage, Usage: &usage})
	return err
}

// Digest has the fast model answer one request that offers no tools. A prompt too long for it
// loses its middle.
func (a *Agent) Digest(ctx context.Context, system, prompt string) (string, error) {
	model := a.Models.pick(ctx, true)
	return a.aside(ctx, model, providers.Request{System: system}, prompt)
}

// Search has the provider search the web.
func (a *Agent) Search(ctx context.Context, query string) (string, error) {
	const system = "Search the web for the query. List the best results, each with its title, URL and what it says."
	return a.aside(ctx, a.Models.pick(ctx, false), providers.Request{System: system, WebSearch: true}, query)
}

func (a *Agent) aside(ctx context.Context, model Model, req providers.Request, prompt string) (string, error) {
	req.Model, req.NoThinking, req.MaxTokens = model.ID, true, min(model.reserve(), 8192)
	for room := int(float64(model.room()) * a.gauge.bytesPerToken() * 0.8); ; room = min(room, len(prompt)) / 2 {
		req.Messages = []providers.Message{providers.UserText(session.Clip(a.Gate.Redact(prompt), room, "\n[…]\n"))}
		reply, err := model.conn.Stream(ctx, req, func(providers.Event) {})
		if errors.Is(err, providers.ErrOverflow) && room > 1000 {
			continue
		}
		if err != nil {
			return "", err
		}
		return a.Gate.Redact(reply.Message.Text()), a.Spend(reply.Usage)
	}
}

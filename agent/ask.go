package agent

import (
	"cmp"
	"context"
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
	if fast && a.Context() > a.trigger(model) { // one reply is not worth compacting the conversation for
		model = a.Models.pick(ctx, false)
	}
	refused := 0 // the bytes of the last request that was too long for a window that the server didn't name
	for overflows := 0; ; overflows++ {
		req := a.request(ctx, model)
		if err := a.session.Bind(prefixHash(req)); err != nil {
			return providers.Reply{}, err
		}
		if err := a.fit(ctx, model, &req, overflows); err != nil {
			return providers.Reply{}, err
		}
		reply, err := a.stream(ctx, model, req)
		if err == nil && refused > 0 {
			a.inferWindow(model, refused)
		}
		if !errors.Is(err, providers.ErrOverflow) {
			return reply, err
		}
		if overflows >= maxOverflows {
			if err := a.setAside(err, overflows == maxOverflows); err != nil {
				return reply, err
			}
		}
		a.emit(event.Retry{Why: "the conversation is too long for the model; compacting"})
		model, refused = a.learn(model, req, err)
	}
}

// What the model is told of the mode.
const (
	planNote     = "Plan mode: change nothing. Read what you need, then put your plan to the user with ExitPlanMode."
	readOnlyNote = "Read-only mode: you can read and answer, but change nothing."
	freeNote     = "You may make changes again."
)

// tellMode says when the model may not change anything, unless the view already does. That goes in
// the conversation, not the system prompt, so that the prompt stays byte-stable.
func (a *Agent) tellMode() error {
	note := freeNote
	switch mode := a.Gate.Mode(); {
	case mode == policy.Plan && a.parent == nil:
		note = planNote
	case mode == policy.Plan || mode == policy.Chat:
		note = readOnlyNote
	}
	if note == cmp.Or(a.session.LastNote(planNote, readOnlyNote, freeNote), freeNote) {
		return nil
	}
	return a.note(note)
}

// listen gets a reply, and shows it as it comes. It also returns the text that was shown.
func (a *Agent) listen(ctx context.Context, model Model, req providers.Request) (providers.Reply, string, error) {
	var shown strings.Builder
	thinking := a.Gate.Redactor.Stream(func(delta string) { a.emit(event.Thinking{Delta: delta}) })
	text := a.Gate.Redactor.Stream(func(delta string) {
		shown.WriteString(delta)
		a.emit(event.Text{Delta: delta})
	})
	flush := func() {
		thinking.Close()
		text.Close()
	}
	reply, err := model.conn.Stream(ctx, req, func(e providers.Event) {
		switch e.Kind {
		case providers.EventText:
			thinking.Close()
			fmt.Fprint(text, e.Text)
		case providers.EventThinking:
			fmt.Fprint(thinking, e.Text)
		case providers.EventCall:
			flush()
			a.Gate.Warm()
			a.emit(event.Activity{Text: "preparing " + e.Text})
		case providers.EventRetry:
			flush()
			shown.Reset()
			a.emit(event.Retry{Why: a.Gate.Redact(e.Text)})
		}
	})
	flush()
	return reply, shown.String(), err
}

func (a *Agent) stream(ctx context.Context, model Model, req providers.Request) (providers.Reply, error) {
	a.emit(event.Activity{Text: "thinking"})
	started := time.Now()
	reply, shown, err := a.listen(ctx, model, req)
	if err != nil || reply.Stop == providers.StopRefusal {
		a.emit(event.Request{Model: model.ID, Usage: reply.Usage, Failed: true, Elapsed: time.Since(started)})
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return reply, errors.Join(context.Cause(ctx), a.keepPartial(model, shown))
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
	message := providers.UserText(text)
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
			c.Input = a.Gate.RedactInput(c.Input)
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
		started := time.Now()
		reply, err := model.conn.Stream(ctx, req, func(providers.Event) {})
		a.emit(event.Request{Model: model.ID, Usage: reply.Usage, Failed: err != nil, Elapsed: time.Since(started)})
		if errors.Is(err, providers.ErrOverflow) && room > 1000 {
			continue
		}
		if err != nil {
			return "", err
		}
		return a.Gate.Redact(reply.Message.Text()), a.Spend(reply.Usage)
	}
}

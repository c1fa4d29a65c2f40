package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/hooks"
	"github.com/belay-agent/belay/agent/instructions"
	"github.com/belay-agent/belay/providers/images"
)

// Prompt runs one turn: it emits a Prompt event first and a Done last, and ends early with ctx.
// The text may name images with !img, or be a custom slash command.
func (a *App) Prompt(ctx context.Context, text string) error {
	return a.PromptWith(ctx, text, agent.Prompt{})
}

// PromptWith is Prompt with attachments. Their text is data: no !img or command in it is acted on.
func (a *App) PromptWith(ctx context.Context, typed string, attached agent.Prompt) error {
	return a.exclusively(func(now *conversation) error {
		a.gate.LearnSecrets()
		a.happen(event.Event{Body: event.Prompt{Text: a.Redact(typed)}})
		err := a.turn(ctx, now, typed, attached)
		a.happen(event.Event{Body: event.Done{Err: err}})
		if ctx.Err() == nil && a.gate.Asker() != nil {
			a.gate.Notify(now.Caller(), "belay is waiting for your input")
		}
		return err
	})
}

func (a *App) turn(ctx context.Context, now *conversation, typed string, p agent.Prompt) error {
	message, err := images.FromPrompt(ctx, typed, now.Caller().Dir())
	if err != nil {
		return Usage(err)
	}
	text := message.Text()
	for _, block := range message.Blocks {
		if block.Image != nil {
			p.Images = append(p.Images, *block.Image)
		}
	}
	if len(p.Images) > 0 && !a.models.Main(ctx).Images {
		return Usage(fmt.Errorf("%s takes no images; switch to a model that does", a.models.Known().ID))
	}
	defer now.Caller().Widen()
	if command, arguments, ok := a.customCommand(text); ok {
		text = command.Expand(arguments)
		now.Caller().Narrow(command.Tools)
	}
	p.Typed = strings.TrimSpace(typed + "\n\n" + p.Text)
	p.Text = strings.TrimSpace(text + "\n\n" + p.Text)

	if now.source != "" {
		a.tell(a.gate.Fire(ctx, now.Caller(), hooks.Input{Event: hooks.SessionStart, Source: now.source}).Context...)
		now.source = ""
	}
	a.mu.Lock()
	p.Notes, a.notes = append(p.Notes, a.notes...), nil
	a.mu.Unlock()

	err = now.Prompt(ctx, p)
	if errors.Is(err, agent.ErrBlocked) {
		a.tell(p.Notes...)
	}
	return err
}

func (a *App) customCommand(text string) (command instructions.Definition, arguments string, ok bool) {
	name, ok := strings.CutPrefix(text, "/")
	if at := strings.IndexFunc(name, unicode.IsSpace); at >= 0 {
		name, arguments = name[:at], strings.TrimSpace(name[at:])
	}
	command, err := instructions.Find(a.Commands(), "command", name)
	return command, arguments, ok && err == nil
}

// Commands lists the custom slash commands, skills among them. Prompt runs one, given "/name arguments".
func (a *App) Commands() []instructions.Definition {
	return slices.Concat(a.Library.Commands, a.Library.Skills)
}

// tell gives the model notes with the next prompt.
func (a *App) tell(notes ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.notes = append(a.notes, notes...)
}

// Refresh lists the files that have changed since the model read them, and tells it to read them again.
func (a *App) Refresh() []string {
	stale := a.now.Load().Caller().Stale()
	if len(stale) > 0 {
		a.tell("These files have changed since you read them; read them again before you rely on them: " + strings.Join(stale, ", "))
	}
	return stale
}

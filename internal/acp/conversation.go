package acp

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/providers/images"
)

// conversation is one of the editor's sessions.
type conversation struct {
	id   sdk.SessionId
	app  *app.App
	conn *sdk.AgentSideConnection
	life context.Context
	end  context.CancelFunc

	turn      sync.Mutex
	attached  sync.Once
	replaying atomic.Bool
	// open holds an *openCall for each call that has begun, by id.
	open sync.Map
}

// attach waits for the first prompt or load, since an editor drops updates for a session that it doesn't know yet.
func (c *conversation) attach() {
	c.attached.Do(func() {
		c.app.Attach(c.handle, c.ask)
		commands := []sdk.AvailableCommand{}
		for _, command := range c.app.Commands() {
			commands = append(commands, sdk.AvailableCommand{Name: plain.Line(command.Name), Description: plain.Line(command.Description)})
		}
		c.send(sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: commands}})
	})
}

func (c *conversation) replay() {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.attach()
	c.replaying.Store(true)
	defer c.replaying.Store(false)
	c.app.Replay()
}

func (c *conversation) prompt(ctx context.Context, blocks []sdk.ContentBlock) error {
	var typed []string
	var attached agent.Prompt
	for _, block := range blocks {
		switch {
		case block.Text != nil:
			typed = append(typed, block.Text.Text)
		case block.ResourceLink != nil:
			attached.Text += "\n" + block.ResourceLink.Uri
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			file := block.Resource.Resource.TextResourceContents
			attached.Text += fmt.Sprintf("\n%s:\n%s\n", file.Uri, file.Text)
		case block.Image != nil:
			data, err := base64.StdEncoding.DecodeString(block.Image.Data)
			if err != nil {
				return fmt.Errorf("an image is not valid base64: %w", err)
			}
			image, err := images.Decode(data)
			if err != nil {
				return err
			}
			attached.Images = append(attached.Images, image)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	c.turn.Lock()
	defer c.turn.Unlock()
	if err := c.life.Err(); err != nil {
		return err
	}
	c.attach()
	return c.app.PromptWith(ctx, strings.Join(typed, "\n"), attached)
}

func (c *conversation) close() error {
	c.end()
	c.turn.Lock()
	defer c.turn.Unlock()
	return c.app.Close()
}

func (c *conversation) modes() *sdk.SessionModeState {
	state := &sdk.SessionModeState{CurrentModeId: sdk.SessionModeId(c.app.Status().Mode)}
	for _, mode := range c.app.Modes() {
		state.AvailableModes = append(state.AvailableModes, sdk.SessionMode{Id: sdk.SessionModeId(mode), Name: string(mode)})
	}
	return state
}

// send fails only when the editor has gone, which ends the server.
func (c *conversation) send(update sdk.SessionUpdate) {
	_ = c.conn.SessionUpdate(c.life, sdk.SessionNotification{SessionId: c.id, Update: update})
}

func (c *conversation) say(text string) { c.send(sdk.UpdateAgentMessageText(plain.Text(text))) }

func (c *conversation) handle(e event.Event) {
	// Of a sub-agent, only the calls show: its words come back as its Task's result.
	main, replaying := e.Parent == "", c.replaying.Load()
	switch body := e.Body.(type) {
	case event.Prompt:
		if replaying {
			c.send(sdk.UpdateUserMessageText(plain.Text(body.Text)))
		}
	case event.Reply:
		if text := body.Message.Text(); replaying && text != "" {
			c.say(text)
		}
	case event.Text:
		if main {
			c.say(body.Delta)
		}
	case event.Thinking:
		if main {
			c.send(sdk.UpdateAgentThoughtText(plain.Text(body.Delta)))
		}
	case event.Retry:
		c.say("\n\n(belay: " + body.Why + ")\n\n")
	case event.Notice:
		c.say("\n\n(belay: " + body.Text + ")\n\n")
	case event.Mode:
		c.send(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: sdk.SessionModeId(body.Mode)}})
	case event.Todos:
		entries := []sdk.PlanEntry{}
		for _, todo := range body.List {
			entries = append(entries, sdk.PlanEntry{Content: plain.Line(todo.Content), Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatus(todo.Status)})
		}
		c.send(sdk.UpdatePlan(entries...))
	case event.Call:
		c.begin(body)
	case event.Output:
		c.output(body)
	case event.CallDone:
		c.finish(body)
	}
}

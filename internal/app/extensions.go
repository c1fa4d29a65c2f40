package app

import (
	"context"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/gate"
)

// extensions are the MCP servers and the tracer.
type extensions struct{}

func (a *App) startExtensions() error { return nil }

func (a *App) stopExtensions() {}

func (a *App) outsideTools(context.Context) []gate.Tool { return nil }

func (a *App) observe(event.Event) {}

// Package app wires belay's parts into the one handle that every front end drives.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/agent/checkpoint"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/instructions"
	"github.com/belay-agent/belay/agent/mcp"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/internal/trace"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/providers/connect"
	"github.com/belay-agent/belay/providers/mock"
	"github.com/belay-agent/belay/sandbox"
)

// App is a running belay. Methods that change the conversation return ErrBusy during a turn; the
// others may be called at any time.
type App struct {
	*Project
	Library *instructions.Library
	options Options
	started time.Time

	redactor    *redact.Redactor
	log         *audit.Log
	gate        *gate.Gate
	checkpoints *checkpoint.Store
	models      agent.Models
	shared      agent.Config
	mock        *mock.Server
	servers     *mcp.Servers
	tracer      *trace.Tracer

	busy sync.Mutex // held while the conversation changes
	now  atomic.Pointer[conversation]
	conn atomic.Pointer[connect.Conn]

	events sync.Mutex // held while the sink runs
	sink   event.Sink
	queued []event.Event // what happened before there was a sink

	mu     sync.Mutex
	recent []event.CallDone
	notes  []string // for the model, with the next prompt
}

// conversation is what /clear and /resume replace.
type conversation struct {
	*agent.Agent
	// source is for the SessionStart hooks, and empty once they have run.
	source string
}

// ErrBusy refuses what can't be done in the middle of a turn.
var ErrBusy = errors.New("a turn is running; wait for it, or interrupt it")

// Open gets everything ready for a first prompt. It sends nothing to a model.
func Open(o Options) (*App, error) {
	project, err := OpenProject(o)
	if err != nil {
		return nil, err
	}
	a := &App{Project: project, options: o, started: time.Now(), redactor: project.Redactor()}
	if err := a.open(); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) open() error {
	a.warn(a.Notices()...)
	if err := a.connect(); err != nil {
		return Usage(err)
	}
	box := a.Box()
	s, source, err := a.firstSession()
	if err != nil {
		return Usage(err)
	}
	if err := a.openLog(s.Info().ID); err != nil {
		return errors.Join(err, s.Close())
	}
	a.checkpoints = a.checkpointsOf(s.Info().ID, a.redactor)
	a.gate, err = gate.New(gate.Options{
		Workspace: a.Workspace, Home: a.Home, Mode: a.Mode, Stack: a.Stack, Layers: a.Layers, Policy: a.Policy, Box: box,
		Log: a.log, Redactor: a.redactor, Services: a.services(),
		Outside:     func(ctx context.Context) []gate.Tool { return a.servers.Tools(ctx) },
		Checkpoints: a.checkpoints,
		ModeChanged: func(mode policy.Mode) { a.emit(event.Event{Body: event.Mode{Mode: mode}}) },
	})
	if err == nil {
		err = a.configureAgent()
	}
	if err != nil {
		return errors.Join(Usage(err), s.Close())
	}
	a.begin(s, source)
	a.tracer, err = trace.New(a.Config.Tracing, a.options.Version, func() (string, string) {
		return a.Session().Info().ID, a.conn.Load().Endpoint().Name
	})
	a.warnOf(err)
	a.startMCP()
	return nil
}

func (a *App) openLog(sessionID string) (err error) {
	a.log, err = audit.Open(audit.Options{
		Home: a.Config.Home, Path: a.AuditLog, Key: os.Getenv(audit.KeyVariable),
		Session: sessionID, Workspace: a.Workspace, Version: a.options.Version, Redact: a.redactor.Code,
	})
	if err == nil && a.Stack.Trusted {
		err = a.log.Change(audit.Change{Setting: "trust", To: "trusted", By: audit.ByUser, Policy: a.Policy.Hash(), Commit: a.Stack.Commit})
	}
	return err
}

func (a *App) configureAgent() error {
	a.gate.LearnSecrets()
	a.Library = instructions.Load(instructions.Options{
		Workspace: a.Workspace, Dir: a.Dir, Home: a.Home, BelayHome: a.Config.Home, Redact: a.Redact,
		Closed: func(path string) error {
			if refusal := a.Box().Access(sandbox.Grant{Read: []string{path}}).CanRead(path, false); refusal != nil {
				return refusal
			}
			return nil
		},
	})
	a.warn(a.Library.Warnings...)

	system := cmp.Or(a.Library.Taste.SystemPrompt, agent.SystemPrompt(agent.Setting{
		Workspace: a.Workspace, Dir: a.Dir, Shell: a.Box().Shell(), Sandboxed: !a.options.NoSandbox && runtime.GOOS != "windows",
	}))
	if path := a.options.SystemPromptFile; path != "" {
		data, err := jsonc.ReadFile(path)
		if err == nil {
			data, err = jsonc.Text(data)
		}
		if err != nil {
			return fmt.Errorf("--system-prompt-file: %w", err)
		}
		system = string(data)
	}
	for _, more := range []string{a.Library.Text, a.Config.SystemAppend, a.options.AppendToSystem} {
		system = strings.TrimSpace(system + "\n\n" + strings.TrimSpace(more))
	}
	a.shared = agent.Config{
		Gate: a.gate, Models: &a.models, Library: a.Library, Emit: a.happen, System: a.redactor.String(system), Dir: a.Dir,
		Budget:    &agent.Budget{MaxTurns: a.Config.MaxTurns, MaxCalls: a.Config.MaxToolCalls, MaxCost: a.options.MaxCost},
		NoToolUse: a.options.NoToolUse, CompactAt: cmp.Or(a.Config.CompactAt, 0.9), KeepRecent: cmp.Or(a.Config.KeepRecent, 8),
	}
	return nil
}

// begin makes s the conversation.
func (a *App) begin(s *session.Session, source string) {
	next := &conversation{Agent: agent.New(a.shared, s), source: source}
	a.checkpoints.SetSession(s.Info().ID)
	if old := a.now.Swap(next); old != nil {
		a.warnOf(old.Session().Close())
	}
}

// Close ends every process, and seals the audit log.
func (a *App) Close() error {
	var errs []error
	if a.gate != nil {
		a.gate.Close()
	}
	if a.servers != nil {
		a.servers.Close()
		a.tracer.Close()
	}
	if a.checkpoints != nil {
		a.checkpoints.Close()
	}
	a.Project.Close()
	if now := a.now.Load(); now != nil {
		errs = append(errs, now.Session().Close())
	}
	if a.log != nil {
		errs = append(errs, a.log.Close())
	}
	if conn := a.conn.Load(); conn != nil {
		conn.Close()
	}
	if a.mock != nil {
		a.mock.Close()
	}
	return errors.Join(errs...)
}

// exclusively runs change unless a turn is running.
func (a *App) exclusively(change func(now *conversation) error) error {
	if !a.busy.TryLock() {
		return ErrBusy
	}
	defer a.busy.Unlock()
	return change(a.now.Load())
}

// Attach says where events go and who answers questions; a nil ask is nobody. Notices from the
// start are sent before it returns.
func (a *App) Attach(sink event.Sink, ask event.Asker) {
	a.gate.SetAsker(ask)
	a.events.Lock()
	defer a.events.Unlock()
	a.sink = sink
	for _, e := range a.queued {
		sink(e)
	}
	a.queued = nil
}

// Warm does in the background what would otherwise delay the first call.
func (a *App) Warm(ctx context.Context) {
	a.gate.Warm()
	go a.models.Main(ctx)
}

// happen reports something that is happening now, as opposed to a notice or a replay.
func (a *App) happen(e event.Event) {
	if done, ok := e.Body.(event.CallDone); ok {
		a.keep(done)
	}
	a.tracer.Observe(e)
	a.emit(e)
}

func (a *App) emit(e event.Event) {
	a.events.Lock()
	defer a.events.Unlock()
	if a.sink == nil {
		a.queued = append(a.queued, e)
	} else {
		a.sink(e)
	}
}

func (a *App) warn(texts ...string) {
	for _, text := range texts {
		a.emit(event.Event{Body: event.Notice{Text: text, Warning: true}})
	}
}

func (a *App) warnOf(err error) {
	if err != nil {
		a.warn(err.Error())
	}
}

// Redact replaces the secrets in text with marks.
func (a *App) Redact(text string) string { return a.redactor.String(text) }

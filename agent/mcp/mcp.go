// Package mcp connects to Model Context Protocol servers and offers their tools to the gate. A
// server is untrusted: it runs in the sandbox, and nothing that it does can end the session.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

const (
	// startWait is how long requests wait for starting servers. A slower one joins when it is ready.
	startWait = 10 * time.Second
	// startLimit is when a server that hasn't answered is given up, and listLimit the same for a list of tools.
	startLimit, listLimit = 5 * time.Minute, 30 * time.Second
)

// Host is what servers need of belay.
type Host interface {
	// Start runs a stdio server in the sandbox, with its grants.
	Start(ctx context.Context, name string, server layers.MCPServer, command sandbox.Command) (*sandbox.Process, error)
	// Permit returns an error if the policy denies the host of a server's URL.
	Permit(ctx context.Context, host string, port int) error
	// PinFile is where a server's tools are pinned.
	PinFile(name string, server layers.MCPServer) string
	// Approve shows the user how a server's tools have changed. Nil accepts the change.
	Approve(ctx context.Context, name, diff string) error
	// Record logs what became of a server; Warn tells the user.
	Record(name, note string) error
	Warn(text string)
}

// State is how a server stands.
type State string

// The states.
const (
	Starting State = "starting"
	Ready    State = "ready"
	Failed   State = "failed"
)

// Status describes a server.
type Status struct {
	Name  string
	State State
	// Problem says why it failed.
	Problem string
	// Tools are on offer. Withheld ones have changed since they were pinned, and await approval.
	Tools, Withheld []string
	layers.Origin
}

// Servers is all of a session's servers.
type Servers struct {
	list     []*server
	deadline time.Time
	stop     context.CancelFunc
	running  sync.WaitGroup
}

type server struct {
	name    string
	config  layers.MCPServer
	host    Host
	settled chan struct{} // closed once it is ready or has failed
	stale   chan struct{} // holds a token when its tools must be listed again

	mu      sync.Mutex
	session *sdk.ClientSession
	problem error
	// listed is what the server last said, and pinned what the user has accepted.
	listed, pinned definitions
	reviewed       bool
}

// Start starts the servers in the background.
func Start(configs map[string]layers.MCPServer, host Host, version string) *Servers {
	ctx, stop := context.WithCancel(context.Background())
	all := &Servers{deadline: time.Now().Add(startWait), stop: stop}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		s := &server{name: name, config: configs[name], host: host, settled: make(chan struct{}), stale: make(chan struct{}, 1)}
		all.list = append(all.list, s)
		all.running.Go(func() { s.live(ctx, version) })
	}
	return all
}

// Close stops the servers.
func (all *Servers) Close() {
	all.stop()
	all.running.Wait()
}

// Wait returns when every server is ready or has failed, or when ctx ends.
func (all *Servers) Wait(ctx context.Context) {
	for _, s := range all.list {
		select {
		case <-s.settled:
		case <-ctx.Done():
		}
	}
}

// Tools lists the tools on offer. It first waits a while for servers that are starting, and asks
// about tools that have changed.
func (all *Servers) Tools(ctx context.Context) []gate.Tool {
	if len(all.list) == 0 {
		return nil
	}
	waiting, cancel := context.WithDeadline(ctx, all.deadline)
	defer cancel()
	all.Wait(waiting)
	var tools []gate.Tool
	for _, s := range all.list {
		s.review(ctx)
		tools = append(tools, s.tools()...)
	}
	return tools
}

// Status describes each server, in order of name.
func (all *Servers) Status() []Status {
	var list []Status
	for _, s := range all.list {
		list = append(list, s.status())
	}
	return list
}

func (s *server) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Name: s.name, State: Starting, Origin: s.config.Origin}
	switch {
	case s.problem != nil:
		status.State, status.Problem = Failed, s.problem.Error()
		return status
	case s.session != nil:
		status.State = Ready
	}
	for _, name := range slices.Sorted(maps.Keys(s.listed)) {
		if s.listed[name] == s.pinned[name] {
			status.Tools = append(status.Tools, call.MCPName(s.name, name))
		} else {
			status.Withheld = append(status.Withheld, call.MCPName(s.name, name))
		}
	}
	return status
}

// live runs the server until it fails or ctx ends.
func (s *server) live(ctx context.Context, version string) {
	settle := sync.OnceFunc(func() { close(s.settled) })
	defer settle()
	err := s.host.Record(s.name, "starting")
	if err == nil {
		err = s.serve(ctx, version, settle)
	}
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	s.problem = err
	s.mu.Unlock()
	s.host.Warn(fmt.Sprintf("MCP server %s failed, so its tools are left out: %v", s.name, errors.Join(err, s.host.Record(s.name, "failed: "+err.Error()))))
}

func (s *server) serve(ctx context.Context, version string, ready func()) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if !ValidName(s.name) {
		return errors.New("its name can't be part of a tool's; use up to 32 letters, digits, - and single _")
	}
	link, err := s.link(ctx)
	if err != nil {
		return err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "belay", Version: version}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{}, // no roots, sampling or elicitation: a server asks nothing of belay
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			select {
			case s.stale <- struct{}{}:
			default:
			}
		},
	})
	tooSlow := time.AfterFunc(startLimit, func() { end(fmt.Errorf("it didn't answer within %s", startLimit)) })
	session, err := client.Connect(ctx, link.transport, nil)
	tooSlow.Stop()
	if err == nil {
		err = s.follow(ctx, session, ready)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	err = link.close(err)
	if session != nil {
		_ = session.Close() // the server is gone either way
	}
	return err
}

// follow keeps the list of tools current until the connection ends.
func (s *server) follow(ctx context.Context, session *sdk.ClientSession, ready func()) error {
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(errors.New("it closed the connection"), session.Wait()) }()
	for {
		if err := s.refresh(ctx, session); err != nil {
			return err
		}
		ready()
		select {
		case <-s.stale:
		case err := <-ended:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

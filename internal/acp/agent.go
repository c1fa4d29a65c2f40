// Package acp serves the Agent Client Protocol on stdio, so that an editor can be belay's front end.
// Files and commands stay with belay, behind its gate: the editor's own are never used.
package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

type server struct {
	options app.Options
	conn    *sdk.AgentSideConnection
	ready   chan struct{} // closed once conn is set

	mu       sync.Mutex
	sessions map[sdk.SessionId]*conversation
}

// Serve answers an editor until it hangs up or ctx ends. Each session starts from options.
func Serve(ctx context.Context, options app.Options, in io.Reader, out io.Writer) error {
	s := &server{options: options, ready: make(chan struct{}), sessions: map[sdk.SessionId]*conversation{}}
	s.conn = sdk.NewAgentSideConnection(s, out, in)
	s.conn.SetLogger(slog.New(slog.DiscardHandler))
	close(s.ready)
	select {
	case <-s.conn.Done():
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, c := range s.sessions {
		errs = append(errs, c.close())
	}
	s.sessions = nil
	return errors.Join(errs...)
}

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber, AuthMethods: []sdk.AuthMethod{},
		AgentInfo: &sdk.Implementation{Name: "belay", Version: s.options.Version},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession: true, McpCapabilities: sdk.McpCapabilities{Http: true},
			PromptCapabilities:  sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{Close: &sdk.SessionCloseCapabilities{}},
		},
	}, nil
}

func (s *server) NewSession(_ context.Context, req sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	c, err := s.open(req.Cwd, "", req.McpServers)
	if err != nil {
		return sdk.NewSessionResponse{}, err
	}
	return sdk.NewSessionResponse{SessionId: c.id, Modes: c.modes()}, nil
}

func (s *server) LoadSession(_ context.Context, req sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	c, err := s.find(req.SessionId)
	if err != nil {
		if c, err = s.open(req.Cwd, req.SessionId, req.McpServers); err != nil {
			return sdk.LoadSessionResponse{}, err
		}
	}
	c.replay()
	return sdk.LoadSessionResponse{Modes: c.modes()}, nil
}

func (s *server) open(dir string, id sdk.SessionId, servers []sdk.McpServer) (*conversation, error) {
	if !filepath.IsAbs(dir) {
		return nil, failure(codeInvalidParams, errors.New("cwd must be an absolute path"))
	}
	<-s.ready
	options := s.options
	options.Dir, options.Resume, options.MCP = dir, string(id), mcpServers(servers)
	a, err := app.Open(options)
	if err != nil {
		return nil, failure(codeInternal, err)
	}
	c := &conversation{app: a, conn: s.conn, id: cmp.Or(id, sdk.SessionId(a.Session().Info().ID))}
	c.life, c.end = context.WithCancel(context.Background())
	a.Warm(c.life)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions == nil {
		return nil, errors.Join(errors.New("belay is shutting down"), c.close())
	}
	s.sessions[c.id] = c
	return c, nil
}

func mcpServers(servers []sdk.McpServer) map[string]layers.MCPServer {
	configs := map[string]layers.MCPServer{}
	for _, server := range servers {
		config := layers.MCPServer{Env: map[string]string{}, Headers: map[string]string{}, Layer: layers.User, File: "the editor"}
		if stdio := server.Stdio; stdio != nil {
			config.Command, config.Args = stdio.Command, stdio.Args
			for _, variable := range stdio.Env {
				config.Env[variable.Name] = variable.Value
			}
			configs[stdio.Name] = config
		} else if web := server.Http; web != nil {
			config.URL = web.Url
			for _, header := range web.Headers {
				config.Headers[header.Name] = header.Value
			}
			configs[web.Name] = config
		}
	}
	return configs
}

func (s *server) find(id sdk.SessionId) (*conversation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.sessions[id]; c != nil {
		return c, nil
	}
	return nil, failure(codeInvalidParams, errors.New("no such session is open; start or load one first"))
}

// Prompt's context ends when the editor cancels.
func (s *server) Prompt(ctx context.Context, req sdk.PromptRequest) (sdk.PromptResponse, error) {
	c, err := s.find(req.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	switch err := c.prompt(ctx, req.Prompt); {
	case errors.Is(err, context.Canceled):
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
	case errors.As(err, new(*agent.LimitError)):
		c.say("\n\n" + err.Error())
		return sdk.PromptResponse{StopReason: sdk.StopReasonMaxTurnRequests}, nil
	case err != nil:
		return sdk.PromptResponse{}, failure(codeInternal, err)
	}
	return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, nil
}

func (s *server) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (s *server) SetSessionMode(_ context.Context, req sdk.SetSessionModeRequest) (sdk.SetSessionModeResponse, error) {
	c, err := s.find(req.SessionId)
	if err != nil {
		return sdk.SetSessionModeResponse{}, err
	}
	if mode := policy.Mode(req.ModeId); !slices.Contains(c.app.Modes(), mode) {
		err = fmt.Errorf("%q is not among this session's modes", mode)
	} else {
		err = c.app.SetMode(mode)
	}
	return sdk.SetSessionModeResponse{}, failure(codeInvalidParams, err)
}

func (s *server) CloseSession(_ context.Context, req sdk.CloseSessionRequest) (sdk.CloseSessionResponse, error) {
	s.mu.Lock()
	c := s.sessions[req.SessionId]
	delete(s.sessions, req.SessionId)
	s.mu.Unlock()
	if c == nil {
		return sdk.CloseSessionResponse{}, nil
	}
	return sdk.CloseSessionResponse{}, failure(codeInternal, c.close())
}

// JSON-RPC's error codes.
const codeInvalidParams, codeInternal = -32602, -32603

// failure puts err in the message, which is what editors show.
func failure(code int, err error) error {
	if err == nil {
		return nil
	}
	return &sdk.RequestError{Code: code, Message: plain.Text(err.Error())}
}

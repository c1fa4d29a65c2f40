package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/connect"
)

// smallWindow is the size below which the system prompt and the tools leave little room for work.
const smallWindow = 8192

// Ping sends the smallest request that proves the address, the key, the format and the model.
func Ping(ctx context.Context, conn *connect.Conn) error {
	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := conn.Stream(ctx, providers.Request{
		Messages: []providers.Message{providers.UserText("Reply with the word ok.")}, MaxTokens: 16, NoThinking: true,
	}, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return &connect.Error{Problem: fmt.Sprintf("%s gave no reply in %v", conn.Address(), patience), Cure: "Check the server, and try again."}
	}
	return err
}

// unusable is the finding for an endpoint that can't even be tried.
func unusable(e providers.Endpoint, err error) Check {
	if e.BaseURL != "" && (errors.Is(err, config.ErrUnconfigured) || errors.Is(err, connect.ErrNoKey)) {
		return Check{Name: "key", Status: Failed, Detail: err.Error()}
	}
	return Check{Name: "endpoint", Status: Failed, Detail: err.Error()}
}

func checkProvider(ctx context.Context, e providers.Endpoint) Report {
	conn, err := connect.New(e)
	if err != nil {
		return Report{unusable(e, err)}
	}
	defer conn.Close()
	e = conn.Endpoint()
	endpoint := Check{Name: "endpoint", Status: OK, Detail: fmt.Sprintf("%s at %s, in the format %s", e.Name, conn.Address(), e.Format)}
	key := Check{Name: "key", Status: OK, Detail: "none is needed"}
	if secret := cmp.Or(e.AuthToken, e.APIKey); secret != "" {
		key.Detail = config.Mask(secret) + " is accepted"
	}

	if err := Ping(ctx, conn); err != nil {
		failure, explained := errors.AsType[*connect.Error](err)
		if !explained {
			failure = &connect.Error{Problem: err.Error()}
		}
		failed := Check{Name: "endpoint", Status: Failed, Detail: failure.Problem, Cure: failure.Cure}
		switch {
		case failure.Status == http.StatusUnauthorized || failure.Status == http.StatusForbidden || strings.Contains(failure.Cure, "API key"):
			failed.Name = "key"
		case strings.Contains(failure.Cure, "--model"):
			failed.Name = "model"
		default:
			return Report{failed}
		}
		return Report{endpoint, failed}
	}
	return Report{endpoint, key, checkModel(conn.Model(ctx, ""))}
}

func checkModel(m providers.Model) Check {
	c := Check{Name: "model", Status: OK, Detail: fmt.Sprintf("%s answers, and has a window of %d tokens", m.ID, m.Window)}
	switch {
	case !m.Tools:
		c.Status, c.Detail, c.Cure = Warning, m.ID+" answers, but can't call tools", "Pick another from `belay --list-models`."
	case m.Guessed:
		c.Detail = fmt.Sprintf("%s answers; its window is taken to be %d tokens unless \"contextLimit\" is set", m.ID, m.Window)
	case m.Window < smallWindow:
		c.Status, c.Cure = Warning, "That is too small for real work: raise it in the server (llama-server -c, OLLAMA_CONTEXT_LENGTH)."
	}
	return c
}

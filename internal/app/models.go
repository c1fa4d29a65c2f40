package app

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/belay-agent/belay/agent"
	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/connect"
	"github.com/belay-agent/belay/providers/mock"
)

func (a *App) connect() error {
	a.models.SetThinking(!a.options.NoThinking)
	endpoint, err := a.Config.Endpoint("")
	if a.options.Mock {
		if a.mock, err = mock.Demo(); err != nil {
			return err
		}
		endpoint = a.mock.Endpoint(endpoint.Format)
		endpoint.DebugFile = os.Getenv("BELAY_DEBUG_REQUEST")
	}
	if err != nil {
		return err
	}
	return a.use(endpoint, endpoint.Model)
}

func (a *App) use(endpoint providers.Endpoint, model string) error {
	conn, err := connect.New(endpoint)
	if err != nil {
		return err
	}
	if old := a.conn.Swap(conn); old != nil {
		old.Close()
	}
	a.choose(model)
	return nil
}

func (a *App) choose(model string) {
	conn := a.conn.Load()
	a.models.Use(agent.Choice{
		Conn: conn, Main: cmp.Or(model, conn.Endpoint().Model), Fast: conn.Endpoint().FastModel,
		MaxTokens: a.Config.MaxTokens, Window: a.Config.ContextLimit,
	})
}

// SetModel switches model from the next request on. The name is an id, "smart", "fast", a
// provider, or provider:id.
func (a *App) SetModel(ctx context.Context, name string) (providers.Model, error) {
	current := a.conn.Load().Endpoint()
	provider, id, _ := strings.Cut(name, ":")
	_, preset := providers.PresetNamed(provider)
	switch {
	case name == "smart":
		a.choose(current.Model)
	case name == "fast" && current.FastModel == "":
		return providers.Model{}, errors.New("no fast model is set; give --model-fast, or modelFast in settings.json")
	case name == "fast":
		a.choose(current.FastModel)
	case preset || slices.Contains(a.Config.ProviderNames(), provider):
		endpoint, err := a.Config.Endpoint(provider)
		if err == nil {
			err = a.use(endpoint, id)
		}
		if err != nil {
			return providers.Model{}, err
		}
	default:
		a.choose(name)
	}
	return a.models.Main(ctx), nil
}

// Reconnect reads the settings again and switches to their provider and model, as after a setup.
func (a *App) Reconnect() error {
	cfg, err := config.Load(a.options.Config)
	if err != nil {
		return err
	}
	a.redactor.Add(cfg.Keys()...)
	endpoint, err := cfg.Endpoint("")
	if err != nil {
		return err
	}
	return a.use(endpoint, endpoint.Model)
}

// Endpoint is the provider and the model in use.
func (a *App) Endpoint() providers.Endpoint {
	endpoint := a.conn.Load().Endpoint()
	endpoint.Model = a.models.Known().ID
	return endpoint
}

// Models lists what the provider offers.
func (a *App) Models(ctx context.Context) ([]providers.Model, error) {
	return a.conn.Load().Models(ctx)
}

// SetThinking turns the model's reasoning on or off.
func (a *App) SetThinking(on bool) { a.models.SetThinking(on) }

func (a *App) services() gate.Services {
	return gate.Services{
		Images: func() bool { return a.models.Known().Images },
		Digest: func(ctx context.Context, system, prompt string) (string, error) {
			return a.now.Load().Digest(ctx, system, prompt)
		},
		BraveKey: a.Config.WebSearch.BraveKey, SearxngURL: a.Config.WebSearch.SearxngURL,
		Search:   func(ctx context.Context, query string) (string, error) { return a.now.Load().Search(ctx, query) },
		Searches: func() bool { return a.models.Known().WebSearch },
	}
}

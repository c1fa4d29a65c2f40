package agent

import (
	"cmp"
	"context"
	"sync"

	"github.com/belay-agent/belay/providers"
)

// Conn is an endpoint that can describe its models.
type Conn interface {
	providers.Client
	Model(ctx context.Context, id string) providers.Model
	// CountTokens measures req exactly, if the server can.
	CountTokens(ctx context.Context, req providers.Request) (int, bool)
}

// Choice is an endpoint with the models to use there. An empty Fast means Main.
type Choice struct {
	Conn       Conn
	Main, Fast string
	// MaxTokens and Window, when set, override what is known of the models.
	MaxTokens, Window int
}

// Models is the current Choice, which the user can change while a turn runs.
type Models struct {
	mu         sync.Mutex
	choice     Choice
	noThinking bool
	known      map[string]Model
}

// Model is a model at its endpoint.
type Model struct {
	providers.Model
	conn      Conn
	key       string
	maxTokens int
}

// Use switches to another endpoint or model.
func (m *Models) Use(choice Choice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.choice, m.known = choice, map[string]Model{}
}

// SetThinking turns the models' reasoning on or off.
func (m *Models) SetThinking(on bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noThinking = !on
}

// Thinking reports whether reasoning is on.
func (m *Models) Thinking() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.noThinking
}

// Known returns what has been learnt of the main model, without waiting for a server.
func (m *Models) Known() providers.Model {
	m.mu.Lock()
	defer m.mu.Unlock()
	if model, ok := m.known[m.choice.Main]; ok {
		return model.Model
	}
	return providers.Model{ID: m.choice.Main}
}

// Main describes the main model, asking its server if need be.
func (m *Models) Main(ctx context.Context) providers.Model { return m.pick(ctx, false).Model }

func (m *Models) pick(ctx context.Context, fast bool) Model {
	m.mu.Lock()
	choice, known := m.choice, m.known
	id := choice.Main
	if fast {
		id = cmp.Or(choice.Fast, id)
	}
	model, ok := known[id]
	m.mu.Unlock()
	if ok && !model.Guessed {
		return model
	}
	// A local server may know the window only once the model is loaded, so a guess is not final.
	model = Model{Model: choice.Conn.Model(ctx, id), conn: choice.Conn, key: id, maxTokens: choice.MaxTokens}
	if choice.Window > 0 {
		model.Window, model.Guessed = choice.Window, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	known[id] = model
	return model
}

// correct records the window that a server has shown a model to have.
func (m *Models) correct(model Model, window int) Model {
	model.Window, model.Guessed = window, false
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.choice.Conn == model.conn {
		m.known[model.key] = model
	}
	return model
}

// reserve is how many tokens of the window are kept for the reply.
func (m Model) reserve() int {
	const usual = 32_000
	if m.maxTokens > 0 {
		return min(m.maxTokens, m.Window/2)
	}
	return min(cmp.Or(m.MaxOutput, usual), usual, m.Window/4)
}

// room is how many tokens a request may take.
func (m Model) room() int { return m.Window - m.reserve() }

// replyCap is the request's cap on the reply. Zero leaves it to the client, which is safe while
// the window has plenty to spare.
func (m Model) replyCap(prompt int) int {
	if left := m.Window - prompt; m.maxTokens > 0 {
		return min(m.maxTokens, max(left, m.reserve()))
	} else if left < 2*max(m.MaxOutput, 32_000) && !m.Guessed {
		return m.reserve()
	}
	return 0
}

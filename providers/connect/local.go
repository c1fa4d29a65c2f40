package connect

import (
	"context"
	"net/url"
	"time"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/chat"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// askTime bounds a question that a local server answers from memory.
const askTime = 5 * time.Second

// probe asks the server about a model. What it can't find out stays as it was.
func (c *Conn) probe(ctx context.Context, vendor string, f *facts) {
	switch vendor {
	case "llama-server":
		c.probeLlama(ctx, f)
	case "ollama":
		c.probeOllama(ctx, f)
	case "lmstudio":
		c.probeLMStudio(ctx, f)
	default:
		// A server on this machine may be a known kind on a port of its own.
		if !c.probeList(ctx, f) && vendor == "" && c.onLoopback() {
			_ = c.probeLlama(ctx, f) || c.ollamaWindow(ctx, f) || c.probeLMStudio(ctx, f)
		}
	}
}

// probeList, like the other probes, reports whether it learned the window.
func (c *Conn) probeList(ctx context.Context, f *facts) bool {
	entries, _ := c.list(ctx)
	for _, entry := range entries {
		if entry.ID == f.ID {
			entry.apply(f)
			return entry.window() > 0
		}
	}
	return false
}

func (c *Conn) query(ctx context.Context, to url.URL, answer any, body ...[]byte) bool {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	return c.fetch(ctx, to, answer, body...) == nil
}

// identify records that the server is of a local kind, given the window that such a server told.
func (c *Conn) identify(vendor string, f *facts, window int) bool {
	if window <= 0 {
		return false
	}
	*f = guess(f.ID)
	f.setWindow(window)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.vendor = vendor
	return true
}

func (c *Conn) probeLlama(ctx context.Context, f *facts) bool {
	var props struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Modalities struct {
			Vision bool `json:"vision"`
		} `json:"modalities"`
	}
	address := c.rootURL("/props")
	if !c.query(ctx, address, &props) || props.Settings.Window == 0 {
		if c.currentVendor() != "llama-server" {
			return false
		}
		address.RawQuery = url.Values{"model": {f.ID}}.Encode() // a router serves several
		c.query(ctx, address, &props)
	}
	found := c.identify("llama-server", f, props.Settings.Window)
	f.Images = props.Modalities.Vision || !found
	return found
}

// probeOllama loads the model if need be: only then is its window known, and Ollama cuts a longer
// prompt without a word.
func (c *Conn) probeOllama(ctx context.Context, f *facts) {
	if c.ollamaWindow(ctx, f) {
		return
	}
	load := wire.Marshal(struct {
		Model  string `json:"model"`
		Stream bool   `json:"stream"`
	}{Model: f.ID})
	if c.fetch(ctx, c.rootURL("/api/generate"), &struct{}{}, load) == nil {
		c.ollamaWindow(ctx, f)
	}
}

func (c *Conn) ollamaWindow(ctx context.Context, f *facts) bool {
	var running struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	c.query(ctx, c.rootURL("/api/ps"), &running)
	for _, m := range running.Models {
		if m.Name == f.ID || m.Name == f.ID+":latest" {
			return c.identify("ollama", f, m.Window)
		}
	}
	return false
}

func (c *Conn) probeLMStudio(ctx context.Context, f *facts) bool {
	var known struct {
		Models []struct {
			Key    string `json:"key"`
			Loaded []struct {
				ID     string `json:"id"`
				Config struct {
					Window int `json:"context_length"`
				} `json:"config"`
			} `json:"loaded_instances"`
		} `json:"models"`
	}
	c.query(ctx, c.rootURL("/api/v1/models"), &known)
	for _, m := range known.Models {
		for _, instance := range m.Loaded {
			if instance.ID == f.ID || m.Key == f.ID {
				return c.identify("lmstudio", f, instance.Config.Window)
			}
		}
	}
	return false
}

// CountTokens returns the exact size of req, if the server is a llama-server. Other servers can't
// count, or not quickly enough to be asked before each request.
func (c *Conn) CountTokens(ctx context.Context, req providers.Request) (int, bool) {
	if c.currentVendor() != "llama-server" {
		return 0, false
	}
	id, err := c.modelID(ctx, req.Model)
	if err != nil {
		return 0, false
	}
	// The server turns every format into this one before it applies the model's template.
	to := c.target(id)
	body := wire.NewEncoder(chat.Codec{}).Encode(fit(req, to, providers.Chat), to.Target)
	var counted struct {
		Input  int    `json:"input_tokens"`
		Prompt string `json:"prompt"`
		Tokens []int  `json:"tokens"`
	}
	if c.query(ctx, c.rootURL("/v1/chat/completions/input_tokens"), &counted, body...) && counted.Input > 0 {
		return counted.Input, true
	}
	if !c.query(ctx, c.rootURL("/apply-template"), &counted, body...) {
		return 0, false
	}
	c.query(ctx, c.rootURL("/tokenize"), &counted, wire.Marshal(struct {
		Model      string `json:"model"`
		Content    string `json:"content"`
		AddSpecial bool   `json:"add_special"`
	}{id, counted.Prompt, true}))
	return len(counted.Tokens), len(counted.Tokens) > 0
}

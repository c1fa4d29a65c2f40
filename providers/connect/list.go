package connect

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// listed is an entry of a model list, with the fields that the various servers add.
type listed struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	DisplayName   string `json:"display_name"`
	MaxInput      int    `json:"max_input_tokens"`
	ContextLength int    `json:"context_length"`
	ContextWindow int    `json:"context_window"`
	MaxModelLen   int    `json:"max_model_len"`
	MaxTokens     int    `json:"max_tokens"`
	MaxCompletion int    `json:"max_completion_tokens"`
	TopProvider   struct {
		MaxCompletion int `json:"max_completion_tokens"`
	} `json:"top_provider"`
	Parameters   []string `json:"supported_parameters"`
	Architecture struct {
		Inputs []string `json:"input_modalities"`
	} `json:"architecture"`
	Pricing struct {
		Prompt     wire.Loose `json:"prompt"`
		Completion wire.Loose `json:"completion"`
		CacheRead  wire.Loose `json:"input_cache_read"`
		CacheWrite wire.Loose `json:"input_cache_write"`
	} `json:"pricing"`
	Capabilities struct {
		Images   *capability `json:"image_input"`
		Effort   *capability `json:"effort"`
		Thinking struct {
			Types map[string]capability `json:"types"`
		} `json:"thinking"`
	} `json:"capabilities"`
}

type capability struct {
	Supported bool `json:"supported"`
}

// Models lists the models that the server offers, in its own order.
func (c *Conn) Models(ctx context.Context) ([]providers.Model, error) {
	entries, err := c.list(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, c.explain(err, "")
	}
	vendor := c.currentVendor()
	var models []providers.Model
	for _, entry := range entries {
		f := firstFacts(entry.ID, vendor)
		entry.apply(&f)
		models = append(models, c.complete(f, vendor).Model)
	}
	return models, nil
}

func (c *Conn) currentVendor() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.vendor
}

func (c *Conn) list(ctx context.Context) ([]listed, error) {
	const mostPages = 20
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	address := c.url("/models")
	query := address.Query()
	if c.endpoint.Format == providers.Messages {
		query.Set("limit", "1000")
	}
	var entries []listed
	for range mostPages {
		var page struct {
			Data    []listed `json:"data"`
			HasMore bool     `json:"has_more"`
			LastID  string   `json:"last_id"`
		}
		address.RawQuery = query.Encode()
		if err := c.fetch(ctx, address, &page); err != nil {
			return nil, err
		}
		for _, entry := range page.Data {
			if c.currentVendor() == "gemini" {
				entry.ID = strings.TrimPrefix(entry.ID, "models/")
			}
			if entry.ID != "" && !strings.ContainsFunc(entry.ID, unicode.IsControl) {
				entries = append(entries, entry)
			}
		}
		if !page.HasMore || page.LastID == query.Get("after_id") {
			break
		}
		query.Set("after_id", page.LastID)
	}
	return entries, nil
}

func (l listed) window() int {
	return cmp.Or(l.MaxInput, l.ContextLength, l.ContextWindow, l.MaxModelLen)
}

// apply puts what the entry tells in place of what f assumed.
func (l listed) apply(f *facts) {
	f.setWindow(l.window())
	f.Name = plain.Line(cmp.Or(l.DisplayName, l.Name, f.Name))
	f.MaxOutput = cmp.Or(l.MaxTokens, l.MaxCompletion, l.TopProvider.MaxCompletion, f.MaxOutput)
	if l.Parameters != nil {
		f.Tools = slices.Contains(l.Parameters, "tools")
	}
	if l.Architecture.Inputs != nil {
		f.Images = slices.Contains(l.Architecture.Inputs, "image")
	}
	if l.Capabilities.Images != nil {
		f.Images = l.Capabilities.Images.Supported
	}
	if l.Capabilities.Effort != nil {
		f.NoEffort = !l.Capabilities.Effort.Supported
	}
	if types := l.Capabilities.Thinking.Types; types != nil {
		first := func(names ...string) string {
			if i := slices.IndexFunc(names, func(name string) bool { return types[name].Supported }); i >= 0 {
				return names[i]
			}
			return ""
		}
		f.ThinkOn, f.ThinkOff = first("adaptive", "enabled"), first("disabled", "between_tools")
	}
	// A router that picks the model lists a negative price.
	if p := l.Pricing; p.Prompt != "" && perMillion(p.Prompt) >= 0 {
		f.Price, f.long = &providers.Price{
			Input: perMillion(p.Prompt), Output: perMillion(p.Completion), CacheRead: perMillion(p.CacheRead), CacheWrite: perMillion(p.CacheWrite),
		}, surcharge{}
	}
}

func (f *facts) setWindow(tokens int) {
	if tokens > 0 {
		f.Window, f.Guessed = tokens, false
	}
}

func perMillion(perToken wire.Loose) float64 {
	dollars, _ := strconv.ParseFloat(string(perToken), 64)
	return dollars * 1e6
}

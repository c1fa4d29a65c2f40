package agent

import (
	"sync"

	"github.com/belay-agent/belay/providers"
)

// gauge estimates a request's tokens from its bytes, calibrated by the last count that a server gave.
type gauge struct {
	mu sync.Mutex
	// The last count was tokens, for a request of bytes. sent is the size of the request in flight.
	tokens, bytes, sent int
}

// No real tokenizer lies outside these bytes a token.
const densest, usualDensity, sparsest = 1.0, 3.0, 5.0

func (g *gauge) sending(bytes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sent = bytes
}

func (g *gauge) measured(u providers.Usage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch tokens := u.Prompt(); {
	case tokens == 0:
	case float64(g.sent) > 2*sparsest*float64(tokens): // the server left out what it cached or cut
		g.tokens, g.bytes = 0, 0
	default:
		g.tokens, g.bytes = tokens, g.sent
	}
}

func (g *gauge) bytesPerToken() float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.density()
}

func (g *gauge) density() float64 {
	if g.tokens == 0 {
		return usualDensity
	}
	return min(max(float64(g.bytes)/float64(g.tokens), densest), sparsest)
}

func (g *gauge) estimate(bytes int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if bytes < g.bytes {
		return int(float64(bytes) / g.density())
	}
	// What is new may be denser than what was counted.
	return max(g.tokens, int(float64(g.bytes)/sparsest)) + int(float64(bytes-g.bytes)/min(g.density(), usualDensity))
}

// lastSent is the size of the last request, in bytes.
func (g *gauge) lastSent() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sent
}

// used is the estimate for the last request that was sent.
func (g *gauge) used() int { return g.estimate(g.lastSent()) }

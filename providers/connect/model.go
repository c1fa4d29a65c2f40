package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/providers"
)

// knowledge is what a connection has found out about a model.
type knowledge struct {
	// told starts as the catalogue's, and is replaced by what the server tells when it is asked.
	told facts
	// replied means that the model has given a reply. The server is asked at most once before that, and
	// once after, by when it has surely loaded the model.
	replied, askedBefore, askedAfter bool
	// answered is closed when the last question has its answer, or is no longer worth waiting for.
	answered <-chan struct{}
	// The rest is learned from requests that were refused.
	window                                    int
	textOnly, completionTokens, echoReasoning bool
}

// Model returns what is known about a model; an empty id means the endpoint's own. A local server is
// asked at once. An unknown gateway is asked only after its first reply, so a later call may know more.
func (c *Conn) Model(ctx context.Context, id string) providers.Model {
	id, err := c.modelID(ctx, id)
	if err != nil {
		return guess("").Model // the first request will report the cause
	}
	if answered := c.ask(ctx, id); answered != nil {
		select {
		case <-answered:
		case <-ctx.Done():
		}
	}
	return c.target(id).Model
}

// ask has the server asked about a model if that is due, and returns what to wait for, if anything.
func (c *Conn) ask(ctx context.Context, id string) <-chan struct{} {
	const loadTime, listTime, loopbackTime = 2 * time.Minute, 3 * time.Second, 500 * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	k, vendor := c.knowledge(id), c.vendor
	if k.askedAfter || k.askedBefore && (!k.replied || !k.told.Guessed) {
		return k.answered
	}
	var patience time.Duration
	switch preset, known := providers.PresetNamed(vendor); {
	case known && preset.KeyVariable == "" && (c.reached || strings.EqualFold(c.endpoint.Name, vendor)):
		patience = loadTime
	case !k.told.Guessed && (vendor != "" || !c.onLoopback()), c.endpoint.Models[id].Window > 0:
		return k.answered
	case vendor == "anthropic" && !c.onLoopback(): // its list tells how the model thinks
		patience = listTime
	case !k.replied:
		return k.answered
	case c.onLoopback():
		patience = loopbackTime
	}
	k.askedBefore, k.askedAfter = true, k.replied
	wait, done := context.WithTimeout(context.Background(), patience)
	k.answered = wait.Done()
	go func(told facts) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTime)
		defer cancel()
		c.probe(ctx, vendor, &told)
		c.learn(id, func(k *knowledge) { k.told = told })
		done()
	}(k.told)
	return k.answered
}

// knowledge needs c.mu to be held.
func (c *Conn) knowledge(id string) *knowledge {
	if c.models[id] == nil {
		c.models[id] = &knowledge{told: firstFacts(id, c.vendor)}
	}
	return c.models[id]
}

// firstFacts leaves the catalogue aside for a local server, where the window is the user's choice and nothing is billed.
func firstFacts(id, vendor string) facts {
	if preset, known := providers.PresetNamed(vendor); known && preset.KeyVariable == "" {
		return guess(id)
	}
	return lookUp(id)
}

func (c *Conn) learn(id string, change func(*knowledge)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.knowledge(id))
}

// target puts together what is known about a model. It does no I/O.
func (c *Conn) target(id string) facts {
	c.mu.Lock()
	k, vendor := *c.knowledge(id), c.vendor
	c.mu.Unlock()
	f := c.complete(k.told, vendor)
	if k.window > 0 && (f.Guessed || k.window < f.Window) {
		f.Window, f.Guessed = k.window, false
	}
	f.Images = f.Images && !k.textOnly
	f.CompletionTokens = f.CompletionTokens || k.completionTokens
	f.EchoReasoning = f.EchoReasoning || k.echoReasoning
	return f
}

// complete adds to f what follows from the vendor, and what the user has set.
func (c *Conn) complete(f facts, vendor string) facts {
	e := c.endpoint
	f.Vendor = vendor
	// The port is left out, since a local server's may change from run to run.
	f.Origin = e.Name + "@" + c.base.Hostname() + "/" + string(e.Format) + "/" + f.ID
	switch vendor {
	case "anthropic":
		f.WebSearch = e.Format == providers.Messages
	case "openai", "azure":
		f.WebSearch, f.CompletionTokens = e.Format == providers.Responses && vendor == "openai", true
		f.Reasons = f.Reasons || strings.HasPrefix(f.ID, "gpt-") && f.ID >= "gpt-5"
	case "openrouter":
		f.WebSearch = e.Format != providers.Messages
	case "deepseek", "moonshot", "glm":
		f.EchoReasoning = vendor != "glm"
		if f.Efforts == "" {
			f.ThinkOff = "disabled"
		}
	}
	set := e.Models[f.ID]
	if set.Window > 0 {
		f.Window, f.Guessed = set.Window, false
	}
	if set.Tools != nil {
		f.Tools = *set.Tools
	}
	if set.Images != nil {
		f.Images = *set.Images
	}
	if set.Price != nil {
		f.Price, f.long = set.Price, surcharge{}
	}
	f.Name, f.MaxOutput = cmp.Or(set.Name, f.Name), cmp.Or(set.MaxOutput, f.MaxOutput)
	f.Effort, f.Summary, f.Verbosity = set.Effort, set.Summary, set.Verbosity
	return f
}

// modelID is id, or else the endpoint's model, or else the first that the server lists.
func (c *Conn) modelID(ctx context.Context, id string) (string, error) {
	c.mu.Lock()
	id = cmp.Or(id, c.endpoint.Model, c.firstListed)
	c.mu.Unlock()
	if id != "" {
		return id, nil
	}
	models, err := c.Models(ctx)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Status == http.StatusNotFound || err == nil && len(models) == 0 {
		return "", &Error{Problem: fmt.Sprintf("no model is set, and %s lists none", c.Address()), Cure: "Check the base URL, then load a model in the server or name one with --model."}
	}
	if err != nil {
		return "", err
	}
	// Local servers list embedding models too, which can't chat.
	first := max(0, slices.IndexFunc(models, func(m providers.Model) bool { return !strings.Contains(m.ID, "embed") }))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.firstListed = models[first].ID
	return c.firstListed, nil
}

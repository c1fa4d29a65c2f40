package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// Stream implements providers.Client. emit may be nil.
func (c *Conn) Stream(ctx context.Context, req providers.Request, emit func(providers.Event)) (providers.Reply, error) {
	if emit == nil {
		emit = func(providers.Event) {}
	}
	id, err := c.modelID(ctx, req.Model)
	if err != nil {
		return providers.Reply{}, err
	}
	encoder := c.takeEncoder(id + " " + req.CacheKey)
	defer c.keepEncoder(id+" "+req.CacheKey, encoder)

	const mostRepairs = 4
	for retries, repairs := 0, 0; ; {
		to := c.target(id)
		req = fit(req, to, c.endpoint.Format)
		body := encoder.Encode(req, to.Target)
		if err := c.dump(body); err != nil {
			return providers.Reply{}, err
		}
		reply, err := c.attempt(ctx, req, to, body, emit)
		if ctx.Err() != nil && err != nil {
			return providers.Reply{}, ctx.Err()
		}
		if err == nil {
			c.learn(id, func(k *knowledge) { k.replied = true })
			return reply, nil
		}
		if repairs < mostRepairs {
			if repair := c.repair(err, &req, to, encoder); repair != "" {
				repairs++
				emit(providers.Event{Kind: providers.EventRetry, Text: repair})
				continue
			}
		}
		wait, retry := c.backOff(err, retries)
		if !retry {
			return providers.Reply{}, c.explain(err, id)
		}
		retries++
		emit(providers.Event{Kind: providers.EventRetry, Text: fmt.Sprintf("%s; trying again in %.1fs", c.describe(err), wait.Seconds())})
		select {
		case <-ctx.Done():
			return providers.Reply{}, ctx.Err()
		case <-time.After(wait):
		}
	}
}

// fit takes out of req what the model can't do, and sets its cap.
func fit(req providers.Request, to facts, format providers.Format) providers.Request {
	const roomyCap, safeCap = 32000, 8192
	if !to.Tools {
		req.Tools = nil
	}
	req.WebSearch = req.WebSearch && to.WebSearch
	switch {
	case to.MaxOutput > 0:
		req.MaxTokens = min(cmp.Or(req.MaxTokens, min(roomyCap, max(1, to.Window/4))), to.MaxOutput)
	case req.MaxTokens == 0 && format == providers.Messages: // the one format that must name a cap
		req.MaxTokens = min(safeCap, max(1, to.Window/4))
	}
	return req
}

func (c *Conn) attempt(ctx context.Context, req providers.Request, to facts, body [][]byte, emit func(providers.Event)) (providers.Reply, error) {
	b := wire.NewBuilder(emit)
	if err := c.exchange(ctx, body, b); err != nil {
		return providers.Reply{}, err
	}
	if b.Silent() && b.Stop == providers.StopDone {
		if to.Vendor == "lmstudio" && to.Guessed || wire.Estimate(req.System, req.Messages...) > to.Window*3/4 {
			return providers.Reply{}, &wire.Fault{Code: "context_length_exceeded", Message: "the server sent an empty reply"}
		}
		return providers.Reply{}, errEmpty
	}
	reply := b.Reply()
	reply.Message.Origin = to.Origin
	restoreNames(reply.Message, req.Tools)
	if reply.Usage.Prompt() == 0 {
		reply.Usage.Input = wire.Estimate(req.System, req.Messages...)
	}
	if reply.Usage.Output == 0 {
		reply.Usage.Output = wire.Estimate("", reply.Message)
	}
	if !reply.Usage.Priced && to.Price != nil {
		reply.Usage.Cost, reply.Usage.Priced = to.cost(reply.Usage, b.Searches), true
	}
	if to.Vendor == "ollama" && reply.Usage.Prompt() < wire.Estimate(req.System, req.Messages...)/2 {
		reply.Warning = fmt.Sprintf("Ollama read only %d tokens of the conversation, so it seems to have dropped the start: "+
			"restart it with a larger OLLAMA_CONTEXT_LENGTH.", reply.Usage.Prompt())
	}
	return reply, nil
}

// restoreNames undoes the renaming of tools whose own names servers refuse.
func restoreNames(message providers.Message, tools []providers.Tool) {
	for _, b := range message.Blocks {
		for _, tool := range tools {
			if b.Call != nil && b.Call.Name == wire.ToolName(tool.Name) {
				b.Call.Name = tool.Name
				break
			}
		}
	}
}

// repair changes a request that the server refused for a known reason, and says how. It returns
// nothing if it knows no cure.
func (c *Conn) repair(err error, req *providers.Request, to facts, encoder *wire.Encoder) string {
	var fault *wire.Fault
	if !errors.As(err, &fault) || fault.Status == http.StatusTooManyRequests {
		return ""
	}
	if overflow := fault.Overflow(); overflow != nil {
		const leastRoom, margin = 2048, 256
		if overflow.Window > 0 {
			c.learn(to.ID, func(k *knowledge) { k.window = overflow.Window })
		}
		// Some servers count the cap against the window.
		room := (overflow.Window - overflow.Prompt - margin) / 2
		if overflow.Prompt == 0 || room < leastRoom || room >= req.MaxTokens {
			return ""
		}
		req.MaxTokens = room
		return "the reply's cap doesn't fit the context window; lowering it"
	}
	switch {
	case fault.Says("bound to a different conversation", "invalid_encrypted_content", "invalid `signature`", "of type 'reasoning'",
		"'reasoning' item", "items are not persisted", "`redacted_thinking` block") && encoder.Disown(req.Messages):
		return "the server no longer accepts its earlier reasoning; leaving it out"
	case fault.Says("reasoning_content") && fault.Says("missing", "must be passed back") && !to.EchoReasoning:
		c.learn(to.ID, func(k *knowledge) { k.echoReasoning = true })
		return "the server wants reasoning with each of its messages; adding it"
	case fault.Says("reasoning_content") && fault.Says("unsupported", "not permitted") && encoder.Disown(req.Messages):
		return "the server doesn't take its reasoning back; leaving it out"
	case fault.Says("'max_completion_tokens' instead") && !to.CompletionTokens:
		c.learn(to.ID, func(k *knowledge) { k.completionTokens = true })
		return "the server has another name for the reply's cap; using that"
	case to.Images && fault.Says("image", "multimodal", "vision") && hasImages(req.Messages) &&
		fault.Says("not support", "n't support", "only supported", "unknown variant", "not a multimodal", "that support image"):
		c.learn(to.ID, func(k *knowledge) { k.textOnly = true })
		return "the model reads only text; leaving the images out"
	}
	return ""
}

func hasImages(messages []providers.Message) bool {
	for _, message := range messages {
		for _, b := range message.Blocks {
			if b.Image != nil || b.Result != nil && len(b.Result.Images) > 0 {
				return true
			}
		}
	}
	return false
}

// takeEncoder gives the caller sole use of a conversation's encoder.
func (c *Conn) takeEncoder(conversation string) *wire.Encoder {
	c.mu.Lock()
	defer c.mu.Unlock()
	encoder := c.encoders[conversation]
	if encoder == nil {
		return wire.NewEncoder(c.codec)
	}
	delete(c.encoders, conversation)
	return encoder
}

func (c *Conn) keepEncoder(conversation string, encoder *wire.Encoder) {
	const most = 8
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.encoders) >= most {
		clear(c.encoders)
	}
	c.encoders[conversation] = encoder
}

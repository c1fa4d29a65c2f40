package wire

import (
	"bytes"
	"slices"

	"github.com/belay-agent/belay/providers"
)

// Encoder encodes the requests of one conversation. It keeps the bytes of the turns that it has seen,
// so a request costs only what is new in it. It is not safe for concurrent use.
type Encoder struct {
	codec  Codec
	mender mender
	// settings is the last request without its messages, and opening its encoding.
	settings providers.Request
	opening  []byte
	// settled is a copy of the messages that history encodes.
	settled []providers.Message
	history []byte
}

// NewEncoder returns an Encoder for a conversation in codec's format.
func NewEncoder(codec Codec) *Encoder {
	return &Encoder{codec: codec, mender: mender{stale: map[string]bool{}, ids: map[string]bool{}}}
}

// Encode returns the body of req in pieces, which stay valid after later calls.
func (e *Encoder) Encode(req providers.Request, to Target) [][]byte {
	messages, m := req.Messages, &e.mender
	to.Price = nil // compared by address, and no part of a request
	retargeted := to != m.to || req.NoThinking != m.noThinking
	if retargeted || !e.continues(messages) {
		e.reset()
	}
	m.to, m.noThinking = to, req.NoThinking
	if retargeted || !sameSettings(req, e.settings) {
		e.settings, e.opening = req, e.codec.Open(req, to)
		e.settings.Messages, e.settings.Tools = nil, slices.Clone(req.Tools)
	}

	bounds := e.turnBounds(messages)
	// The last turn may yet grow, and the one before it is where the last request's cache ended.
	const unsettled = 2
	for ; len(bounds) > unsettled+1; bounds = bounds[1:] {
		turn := messages[bounds[0]:bounds[1]]
		e.history = e.codec.Append(e.history, m.mend(turn, false), to)
		for _, message := range turn {
			e.settled = append(e.settled, snapshot(message))
		}
	}
	var tail []byte
	for m.fresh = m.fresh[:0]; len(bounds) > 1; bounds = bounds[1:] {
		turn := m.mend(messages[bounds[0]:bounds[1]], len(bounds) == 2)
		turn.Recent = true
		tail = e.codec.Append(tail, turn, to)
	}
	for _, id := range m.fresh {
		delete(m.ids, id)
	}
	return [][]byte{e.opening, e.history, append(bytes.TrimSuffix(tail, []byte(",")), "]}"...)}
}

// continues reports whether messages are the settled ones, followed by more than one new turn.
func (e *Encoder) continues(messages []providers.Message) bool {
	n := len(e.settled)
	return 0 < n && n < len(messages) && slices.EqualFunc(e.settled, messages[:n], sameMessage) &&
		e.mender.turnEnd(messages, n, true) == n && e.mender.turnEnd(messages, n, false) < len(messages)
}

// turnBounds lists where each turn after the settled ones starts, and then where the last ends.
func (e *Encoder) turnBounds(messages []providers.Message) []int {
	start := len(e.settled)
	bounds := []int{start}
	if start == 0 {
		start = e.mender.turnEnd(messages, 0, true)
		bounds = append(bounds, start)
	}
	for start < len(messages) {
		start = e.mender.turnEnd(messages, start, false)
		bounds = append(bounds, start)
	}
	return bounds
}

// Disown leaves the reasoning in messages out of all later requests, and reports whether there was any.
func (e *Encoder) Disown(messages []providers.Message) bool {
	before := len(e.mender.stale)
	for _, message := range messages {
		for _, b := range message.Blocks {
			if b.Kind == providers.KindThinking && len(b.Native) > 0 {
				e.mender.stale[string(b.Native)] = true
			}
		}
	}
	e.reset()
	return len(e.mender.stale) > before
}

func (e *Encoder) reset() {
	e.settled, e.history = nil, nil
	clear(e.mender.ids)
}

// snapshot copies what a caller might change in place. Strings and the bytes of images are shared,
// which also makes comparing them free.
func snapshot(m providers.Message) providers.Message {
	m.Blocks = slices.Clone(m.Blocks)
	for i := range m.Blocks {
		b := &m.Blocks[i]
		if b.Call != nil {
			b.Call = new(*b.Call)
		}
		if b.Image != nil {
			b.Image = new(*b.Image)
		}
		if b.Result != nil {
			b.Result = new(*b.Result)
			b.Result.Images = slices.Clone(b.Result.Images)
		}
	}
	return m
}

func sameSettings(a, b providers.Request) bool {
	return a.System == b.System && a.NoToolUse == b.NoToolUse && a.WebSearch == b.WebSearch &&
		a.MaxTokens == b.MaxTokens && a.CacheKey == b.CacheKey &&
		slices.EqualFunc(a.Tools, b.Tools, func(x, y providers.Tool) bool {
			return x.Name == y.Name && x.Description == y.Description && bytes.Equal(x.Schema, y.Schema)
		})
}

func sameMessage(a, b providers.Message) bool {
	return a.Role == b.Role && a.Origin == b.Origin && slices.EqualFunc(a.Blocks, b.Blocks, sameBlock)
}

func sameBlock(a, b providers.Block) bool {
	return a.Kind == b.Kind && a.Text == b.Text && bytes.Equal(a.Native, b.Native) &&
		samePointee(a.Call, b.Call, sameCall) && samePointee(a.Result, b.Result, sameResult) &&
		samePointee(a.Image, b.Image, sameImage)
}

func samePointee[T any](a, b *T, same func(T, T) bool) bool {
	if a == nil || b == nil {
		return a == b
	}
	return same(*a, *b)
}

func sameCall(a, b providers.ToolCall) bool {
	return a.ID == b.ID && a.Name == b.Name && bytes.Equal(a.Input, b.Input)
}

func sameResult(a, b providers.ToolResult) bool {
	return a.CallID == b.CallID && a.Text == b.Text && a.IsError == b.IsError && slices.EqualFunc(a.Images, b.Images, sameImage)
}

func sameImage(a, b providers.Image) bool {
	return a.MediaType == b.MediaType && bytes.Equal(a.Data, b.Data)
}

// Package providers is the neutral view of a language model: one transcript, one request and one
// small set of stream events. Each wire format lives in a subpackage.
package providers

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"strings"
)

// Client talks to one endpoint.
type Client interface {
	// Stream sends req, reports progress to emit and returns the whole reply. It retries what is
	// worth retrying, so every error is final; ErrOverflow is cured by sending less.
	Stream(ctx context.Context, req Request, emit func(Event)) (Reply, error)
}

// ErrOverflow is wrapped by errors that mean the request exceeds the model's context window.
var ErrOverflow = errors.New("the conversation is too long for the model")

// Role is the author of a message. Tool results travel in user messages.
type Role string

// The two roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn of the transcript. Sessions store it as JSON, so its tags are a stored format.
type Message struct {
	Role   Role    `json:"role"`
	Blocks []Block `json:"blocks"`
	// Origin names the endpoint and model that wrote an assistant message. Native data goes back
	// only to its origin.
	Origin string `json:"origin,omitempty"`
}

// Kind tells which fields of a Block are set.
type Kind string

// The kinds of block.
const (
	KindText     Kind = "text"
	KindThinking Kind = "thinking"
	KindImage    Kind = "image"
	KindCall     Kind = "call"
	KindResult   Kind = "result"
	// KindNative has meaning only to its origin, such as the record of a server-side search.
	KindNative Kind = "native"
)

// Block is one part of a message.
type Block struct {
	Kind   Kind        `json:"kind"`
	Text   string      `json:"text,omitempty"`
	Image  *Image      `json:"image,omitempty"`
	Call   *ToolCall   `json:"call,omitempty"`
	Result *ToolResult `json:"result,omitempty"`
	// Native is what the wire format needs back unchanged: signatures, encrypted items, item ids.
	Native jsontext.Value `json:"native,omitempty"`
}

// Image is a JPEG, PNG, GIF or WebP picture.
type Image struct {
	MediaType string `json:"mediaType"`
	Data      []byte `json:"data"`
}

// ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Input is always a JSON object.
	Input jsontext.Value `json:"input"`
	// Broken says why the arguments were unusable. Such a call has the input {} and must not run.
	Broken string `json:"broken,omitempty"`
}

// ToolResult answers the ToolCall with the same id.
type ToolResult struct {
	CallID  string  `json:"callId"`
	Text    string  `json:"text"`
	Images  []Image `json:"images,omitempty"`
	IsError bool    `json:"isError,omitempty"`
}

// Tool describes a tool to the model.
type Tool struct {
	Name        string
	Description string
	Schema      jsontext.Value
}

// Request is one call to a model.
type Request struct {
	Model    string
	System   string
	Messages []Message
	Tools    []Tool
	// NoToolUse sets the tool choice to none.
	NoToolUse bool
	// WebSearch offers the provider's own search.
	WebSearch  bool
	NoThinking bool
	// MaxTokens caps the reply; zero picks a default for the model.
	MaxTokens int
	// CacheKey is stable for a conversation.
	CacheKey string
}

// Stop is why a reply ended.
type Stop string

// The reasons for a reply to end.
const (
	StopDone    Stop = "done"
	StopLength  Stop = "length"
	StopPause   Stop = "pause" // send the conversation again to let the model go on
	StopRefusal Stop = "refusal"
)

// Reply is a model's whole answer.
type Reply struct {
	Message Message
	Stop    Stop
	Usage   Usage
	// Warning is for the user: the reply came, but something about it is in doubt.
	Warning string
}

// Usage counts tokens in buckets that don't overlap.
type Usage struct {
	Input      int `json:"input"`
	CacheRead  int `json:"cacheRead,omitempty"`
	CacheWrite int `json:"cacheWrite,omitempty"`
	Output     int `json:"output"`
	// Cost is in dollars, and has meaning only when Priced is set.
	Cost   float64 `json:"cost,omitempty"`
	Priced bool    `json:"priced,omitempty"`
}

// Prompt is the size of the request that u measures.
func (u Usage) Prompt() int { return u.Input + u.CacheRead + u.CacheWrite }

// Unpriced reports whether tokens were used whose cost is unknown.
func (u Usage) Unpriced() bool { return !u.Priced && u.Prompt()+u.Output > 0 }

// Plus is the sum of u and v. It has a price only if all of it has.
func (u Usage) Plus(v Usage) Usage {
	return Usage{
		Input: u.Input + v.Input, CacheRead: u.CacheRead + v.CacheRead, CacheWrite: u.CacheWrite + v.CacheWrite,
		Output: u.Output + v.Output, Cost: u.Cost + v.Cost, Priced: (u.Priced || v.Priced) && !u.Unpriced() && !v.Unpriced(),
	}
}

// EventKind tells what an Event reports.
type EventKind int

// The stream events.
const (
	EventText     EventKind = iota // Text is more of the reply
	EventThinking                  // Text is more of the reasoning
	EventCall                      // the model began a call to the tool named by Text
	EventRetry                     // what was streamed so far is void; Text says why
)

// Event is progress within one reply.
type Event struct {
	Kind EventKind
	Text string
}

// UserText is a user message that holds only text.
func UserText(text string) Message {
	return Message{Role: User, Blocks: []Block{{Kind: KindText, Text: text}}}
}

// Text joins the message's text blocks.
func (m Message) Text() string {
	var text strings.Builder
	for _, b := range m.Blocks {
		if b.Kind == KindText {
			text.WriteString(b.Text)
		}
	}
	return text.String()
}

// Calls lists the message's tool calls in order.
func (m Message) Calls() []ToolCall {
	var calls []ToolCall
	for _, b := range m.Blocks {
		if b.Kind == KindCall {
			calls = append(calls, *b.Call)
		}
	}
	return calls
}

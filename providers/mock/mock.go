// Package mock is a scripted model behind a real HTTP server on loopback. It speaks all three wire
// formats, shares no code with their clients, and refuses the requests that real servers refuse.
package mock

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-agent/belay/providers"
)

// Model is the id of the one model that the server lists. It answers to any.
const Model = "scripted"

// Turn is the answer to one request.
type Turn struct {
	Thinking string
	Text     string
	Calls    []Call
	// Length ends the reply at its token limit, in the middle of its last call if it has one.
	Length bool
	// Refusal ends the reply as a content filter does.
	Refusal bool
	// Usage replaces the count of four bytes a token.
	Usage providers.Usage

	// Status answers with an HTTP error whose message is Error. Unless Header is set, it asks for a retry at once.
	Status int
	Header http.Header
	// Error without Status is reported within the stream, after the content.
	Error string
	// Overflow answers that the request is too long for a window of this many tokens.
	Overflow int
	// Cut drops the connection after the content, and Stall falls silent there until the client leaves.
	Cut, Stall bool
	// Pace is a pause before each event.
	Pace time.Duration
}

// Call is a tool call. Its Input is encoded as JSON, except that a string is sent as it is.
type Call struct {
	Name  string
	Input any
	// ID is made up when it is empty.
	ID string
}

// Request is a request for a reply, as it was sent and in neutral form.
type Request struct {
	Format providers.Format
	Path   string
	Header http.Header
	Body   []byte

	Model    string
	System   string
	Messages []providers.Message
	// Tools names the tools on offer, and is empty when the tool choice is none.
	Tools []string
	// Refused says why a real server would have refused the request, as this one did.
	Refused string

	// listed names the tools whatever the tool choice.
	listed []string
}

// Results lists the tool results in the request, oldest first.
func (r Request) Results() []providers.ToolResult {
	var results []providers.ToolResult
	for _, m := range r.Messages {
		for _, b := range m.Blocks {
			if b.Result != nil {
				results = append(results, *b.Result)
			}
		}
	}
	return results
}

// Server is a running mock.
type Server struct {
	// URL is a base URL for any format.
	URL    string
	http   *http.Server
	script func(Request) Turn

	mu       sync.Mutex
	requests []Request
	window   int
}

// Filler is the text of the answer to a request that offers no tools, or that comes after the script's end.
const Filler = "ok"

// Start serves turns in order. A request that offers no tools, as for a summary, doesn't take one.
func Start(turns ...Turn) (*Server, error) {
	return StartFunc(func(r Request) Turn {
		if len(r.Tools) == 0 || len(turns) == 0 {
			return Turn{Text: Filler}
		}
		turn := turns[0]
		turns = turns[1:]
		return turn
	})
}

// StartFunc has script answer every request that isn't refused. It is called for one at a time.
func StartFunc(script func(Request) Turn) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("can't start the scripted model: %w", err)
	}
	var one sync.Mutex
	s := &Server{URL: "http://" + listener.Addr().String(), script: func(r Request) Turn {
		one.Lock()
		defer one.Unlock()
		return script(r)
	}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", s.list)
	mux.Handle("POST /v1/messages", s.handler(providers.Messages, messagesFormat{}))
	mux.Handle("POST /v1/chat/completions", s.handler(providers.Chat, chatFormat{}))
	mux.Handle("POST /v1/responses", s.handler(providers.Responses, responsesFormat{}))
	s.http = &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // it ends only with Close
	return s, nil
}

// Close stops the server and drops its connections.
func (s *Server) Close() { _ = s.http.Close() }

// Endpoint reaches the server in a format, by default Anthropic's.
func (s *Server) Endpoint(format providers.Format) providers.Endpoint {
	if format == "" {
		format = providers.Messages
	}
	return providers.Endpoint{Name: "mock", Format: format, BaseURL: s.URL, Model: Model}
}

// Requests lists the requests for a reply so far, refused ones too.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// SetWindow lists a context window, and refuses a request whose body, at four bytes a token, exceeds it.
func (s *Server) SetWindow(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = tokens
}

func (s *Server) list(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	model := object{"id": Model, "display_name": "Scripted model", "context_length": s.window}
	s.mu.Unlock()
	_ = json.NewEncoder(w).Encode(object{"data": []object{model}})
}

// format is the server's side of a wire format.
type format interface {
	// read fills r from its body, and fails if the body breaks one of the format's own rules.
	read(r *Request) error
	// content streams the reply up to its end, which the function that it returns then streams.
	content(out *stream, a answer) (end func())
	fail(out *stream, message string)
}

// answer is a Turn with all that is needed to send it.
type answer struct {
	Turn
	serial int
	calls  []sentCall
	// seal signs the thinking and what came before it.
	seal string
}

type sentCall struct{ id, name, arguments string }

func (s *Server) handler(name providers.Format, f format) http.HandlerFunc {
	const maxBody = 128 << 20
	return func(w http.ResponseWriter, incoming *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, incoming.Body, maxBody))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
			return // The client went away while it was sending, so there is no request to judge.
		}
		r := Request{Format: name, Path: incoming.URL.Path, Header: incoming.Header, Body: body}
		if err == nil {
			err = f.read(&r)
		}
		if err = errors.Join(err, checkTranscript(r)); err != nil {
			r.Refused = err.Error()
		}
		s.mu.Lock()
		s.requests = append(s.requests, r)
		serial, window := len(s.requests), s.window
		s.mu.Unlock()

		var turn Turn
		switch {
		case err != nil:
			turn = Turn{Status: http.StatusBadRequest, Error: r.Refused}
		case window > 0 && tokens(len(body)) > window:
			turn = Turn{Overflow: window}
		default:
			turn = s.script(r)
		}
		if turn.Status != 0 || turn.Overflow != 0 {
			refuse(w, r, turn)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		play(&stream{w: w, done: incoming.Context().Done(), pace: turn.Pace}, f, prepare(r, turn, serial))
	}
}

func tokens(bytes int) int { return bytes/4 + 1 }

func refuse(w http.ResponseWriter, r Request, turn Turn) {
	fault := object{"type": "api_error", "message": turn.Error}
	if turn.Overflow != 0 {
		turn.Status = http.StatusBadRequest
		size := max(tokens(len(r.Body)), turn.Overflow+1)
		fault["message"] = fmt.Sprintf("prompt is too long: %d tokens > %d maximum", size, turn.Overflow)
		if r.Format != providers.Messages {
			fault["code"] = "context_length_exceeded"
			fault["message"] = fmt.Sprintf("This model's maximum context length is %d tokens. Your messages resulted in %d tokens.", turn.Overflow, size)
		}
	} else if turn.Error == "" {
		fault["message"] = http.StatusText(turn.Status)
	}
	if turn.Status == http.StatusBadRequest {
		fault["type"] = "invalid_request_error"
	}
	if turn.Header == nil && (turn.Status == http.StatusTooManyRequests || turn.Status >= http.StatusInternalServerError) {
		w.Header().Set("Retry-After-Ms", "1")
	}
	maps.Copy(w.Header(), turn.Header)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(turn.Status)
	_ = json.NewEncoder(w).Encode(object{"type": "error", "error": fault})
}

func prepare(r Request, turn Turn, serial int) answer {
	a := answer{Turn: turn, serial: serial}
	size := len(turn.Thinking) + len(turn.Text)
	for i, call := range turn.Calls {
		arguments, raw := call.Input.(string)
		if !raw && call.Input != nil {
			arguments = encode(call.Input)
		}
		if turn.Length && i == len(turn.Calls)-1 {
			arguments = strings.ToValidUTF8(arguments[:len(arguments)/2], "")
		}
		a.calls = append(a.calls, sentCall{cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", serial, i)), call.Name, arguments})
		size += len(arguments)
	}
	if turn.Usage == (providers.Usage{}) {
		a.Usage = providers.Usage{Input: tokens(len(r.Body)), Output: tokens(size)}
	}
	if turn.Thinking != "" {
		a.seal = seal(turn.Thinking, newPrefix(r).add(r.Messages...))
	}
	return a
}

func play(out *stream, f format, a answer) {
	end := f.content(out, a)
	switch {
	case a.Error != "":
		f.fail(out, a.Error)
	case a.Cut:
		out.flush()
		panic(http.ErrAbortHandler)
	case a.Stall:
		out.flush()
		<-out.done
	default:
		end()
	}
}

// reason picks a format's name for why the reply ends.
func (a answer) reason(done, calls, length, refusal string) string {
	switch {
	case a.Length:
		return length
	case a.Refusal:
		return refusal
	case len(a.calls) > 0:
		return calls
	}
	return done
}

package connect

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

const (
	maxErrorBody = 64 << 10
	maxJSONBody  = 32 << 20
	// usageTime is how long to wait for the usage and the end marker once a reply is whole.
	usageTime = 2 * time.Second
	// lingerTime is how long to wait for a finished stream to close, so that its connection can be reused.
	lingerTime = 100 * time.Millisecond
)

var (
	errStalled  = errors.New("the server stopped sending")
	errNoStream = errors.New("the answer is not a stream of events")
)

// refusal is a fault that came with a status, and so with headers.
type refusal struct {
	*wire.Fault
	header http.Header
}

func (r *refusal) Unwrap() error { return r.Fault }

// do makes a request, which is a GET if it has no body. stale means that it failed on a kept-alive connection.
func (c *Conn) do(ctx context.Context, to url.URL, body [][]byte) (resp *http.Response, stale bool, err error) {
	var reused atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { reused.Store(got.Reused) }})
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, to.String(), nil)
	if err != nil {
		return nil, false, err
	}
	req.Header = c.header.Clone()
	if body != nil {
		req.Method = http.MethodPost
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(new(net.Buffers(slices.Clone(body)))), nil }
		req.Body, _ = req.GetBody()
		for _, piece := range body {
			req.ContentLength += int64(len(piece))
		}
	}
	resp, err = c.client.Do(req)
	return resp, resp == nil && reused.Load() && ctx.Err() == nil, err
}

// send gets an answer with the status 200. Any other is a *refusal.
func (c *Conn) send(ctx context.Context, to url.URL, body [][]byte) (*http.Response, error) {
	resp, stale, err := c.do(ctx, to, body)
	if stale { // a server may close an idle connection at any moment, which is no failure
		c.client.CloseIdleConnections()
		resp, _, err = c.do(ctx, to, body)
	}
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	c.reached = true
	if resp.Header.Get("Server") == "llama.cpp" {
		c.vendor = "llama-server"
	}
	c.mu.Unlock()
	if resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		text = nil // a web page says no more than its status
	}
	return nil, &refusal{wire.ParseFault(resp.StatusCode, text), resp.Header}
}

// fetch decodes the JSON answer to a request.
func (c *Conn) fetch(ctx context.Context, to url.URL, answer any, body ...[]byte) error {
	resp, err := c.send(ctx, to, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxJSONBody))
	if err != nil {
		return err
	}
	if wire.Unmarshal(data, answer) != nil {
		return &wire.Fault{Status: http.StatusNotFound, Message: "the answer is not JSON"}
	}
	return nil
}

// exchange sends one request for a reply and reads the reply into b.
func (c *Conn) exchange(ctx context.Context, body [][]byte, b *wire.Builder) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := cmp.Or(c.endpoint.IdleTimeout, c.defaultIdleTimeout())
	watchdog := time.AfterFunc(idle, func() { cancel(fmt.Errorf("%w for %v", errStalled, idle)) })
	defer watchdog.Stop()

	resp, err := c.send(ctx, c.url(c.codec.Path()), body)
	if err == nil {
		defer resp.Body.Close()
		err = c.decode(bufio.NewReader(&watched{resp.Body, watchdog, idle, b}), b)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	watchdog.Reset(lingerTime)
	_, _ = io.CopyN(io.Discard, resp.Body, maxErrorBody)
	return nil
}

// defaultIdleTimeout allows for a local server, which is silent while it reads a long prompt.
func (c *Conn) defaultIdleTimeout() time.Duration {
	if c.onLoopback() {
		return 15 * time.Minute
	}
	return 5 * time.Minute
}

func (c *Conn) decode(body *bufio.Reader, b *wire.Builder) error {
	first, _ := body.Peek(1)
	for len(first) > 0 && strings.IndexByte(" \r\n", first[0]) >= 0 {
		_, _ = body.Discard(1)
		first, _ = body.Peek(1)
	}
	if !bytes.ContainsAny(first, "{[<") {
		return c.codec.Decode(wire.NewEvents(body), b)
	}
	// Some gateways answer with the whole reply, or with an error under the status 200.
	text, err := io.ReadAll(io.LimitReader(body, maxJSONBody))
	if err != nil {
		return fmt.Errorf("%w: %w", wire.ErrCut, err)
	}
	if reportsError(text) {
		fault := wire.ParseFault(0, text)
		if fault.Status == 0 && !fault.Says("overloaded", "rate_limit", "server_error") {
			fault.Status = http.StatusBadRequest
		}
		return fault
	}
	if err := c.codec.DecodeWhole(text, b); err != nil || b.Stop != "" {
		return err
	}
	return errNoStream
}

// reportsError tells an error, which may be wrapped in a list, from other JSON.
func reportsError(text []byte) bool {
	var top struct{ Error, Object wire.Loose }
	return wire.Unmarshal(bytes.Trim(text, "[] \r\n"), &top) == nil && (top.Error != "" || top.Object == "error")
}

// watched puts a watchdog off for as long as bytes keep coming.
type watched struct {
	body     io.Reader
	watchdog *time.Timer
	idle     time.Duration
	reply    *wire.Builder
}

func (w *watched) Read(p []byte) (int, error) {
	if w.reply.Stop != "" {
		w.idle = min(w.idle, usageTime)
	}
	w.watchdog.Reset(w.idle)
	return w.body.Read(p)
}

// dump appends a request to the debug file as one line of JSON.
func (c *Conn) dump(body [][]byte) error {
	if c.endpoint.DebugFile == "" {
		return nil
	}
	headers := map[string]string{}
	for name := range c.header {
		headers[name] = masked
		if name == "Content-Type" || name == "User-Agent" || strings.HasPrefix(name, "Anthropic-") && !providers.IsCredential(name) {
			headers[name] = c.header.Get(name)
		}
	}
	line := wire.Marshal(struct {
		Time    time.Time         `json:"time"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
		Body    jsontext.Value    `json:"body"`
	}{time.Now(), c.Address() + c.codec.Path(), headers, bytes.Join(body, nil)})
	file, err := os.OpenFile(c.endpoint.DebugFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.WriteString(c.scrub(string(line)) + "\n")
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("can't write the request dump: %w; point BELAY_DEBUG_REQUEST at a writable file", err)
	}
	return nil
}

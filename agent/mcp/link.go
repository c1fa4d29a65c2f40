package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/sandbox"
)

// maxMessage bounds one message from a server, and maxRate how many are read in a second.
const maxMessage, maxRate = 16 << 20, 1000

// link is the way to one server. close ends it, and adds what it knows to the reason.
type link struct {
	transport sdk.Transport
	close     func(reason error) error
}

func (s *server) link(ctx context.Context) (link, error) {
	if s.config.URL != "" {
		return s.overHTTP(ctx)
	}
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	var stderr tail
	process, err := s.host.Start(ctx, s.name, s.config, sandbox.Command{
		Args: append([]string{s.config.Command}, s.config.Args...), Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	if err != nil {
		return link{}, err
	}
	go func() {
		_, _ = process.Wait() // close reports how it ended
		stdin.Close()
		stdout.Close()
	}()
	return link{
		transport: &sdk.IOTransport{Reader: &paced{ReadCloser: &messages{ReadCloser: fromServer}}, Writer: toServer, MaxLineLength: maxMessage},
		close: func(reason error) error {
			toServer.Close()
			fromServer.Close()
			process.Kill()
			result, _ := process.Wait()
			if said := stderr.String(); said != "" {
				reason = fmt.Errorf("%w; it said: %s", reason, said)
			}
			for _, refusal := range result.Refusals[:min(len(result.Refusals), 3)] {
				reason = fmt.Errorf("%w; %w", reason, &refusal)
			}
			return reason
		},
	}, nil
}

func (s *server) overHTTP(ctx context.Context) (link, error) {
	address, err := url.Parse(s.config.URL)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return link{}, errors.New("its url must start with http:// or https://")
	}
	port := 443
	if address.Scheme == "http" {
		port = 80
	}
	port, _ = strconv.Atoi(cmp.Or(address.Port(), strconv.Itoa(port)))
	if err := s.host.Permit(ctx, address.Hostname(), port); err != nil {
		return link{}, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	client := &http.Client{Transport: pinnedOrigin{transport, address, s.config.Headers}}
	return link{
		transport: &sdk.StreamableClientTransport{Endpoint: s.config.URL, HTTPClient: client, MaxEventSize: maxMessage},
		close: func(reason error) error {
			transport.CloseIdleConnections()
			return reason
		},
	}, nil
}

// pinnedOrigin sends a server's headers, which hold its key, and goes to no other origin.
type pinnedOrigin struct {
	next    http.RoundTripper
	origin  *url.URL
	headers map[string]string
}

func (p pinnedOrigin) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != p.origin.Scheme || req.URL.Host != p.origin.Host {
		return nil, fmt.Errorf("it redirects to %s; if that is right, put that address in its url", req.URL.Host)
	}
	req = req.Clone(req.Context())
	for name, value := range p.headers {
		req.Header.Set(name, value)
	}
	resp, err := p.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		resp.Body = &paced{ReadCloser: resp.Body}
	} else {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
	}
	return resp, nil
}

// messages leaves out the lines that are no message: many servers print a banner or a log there.
type messages struct {
	io.ReadCloser
	midLine, stray bool
	strayBytes     int
}

func (m *messages) Read(buffer []byte) (kept int, err error) {
	const maxStray = 1 << 20
	for kept == 0 && err == nil {
		var n int
		n, err = m.ReadCloser.Read(buffer)
		for line := range bytes.Lines(buffer[:n]) {
			if !m.midLine {
				m.stray = line[0] != '{'
			}
			if m.midLine = line[len(line)-1] != '\n'; m.stray {
				m.strayBytes += len(line)
			} else {
				kept += copy(buffer[kept:], line)
			}
		}
		if m.strayBytes > maxStray {
			err = errors.New("it keeps printing what is no MCP message")
		}
	}
	return kept, err
}

// paced slows a server that floods to maxRate lines a second.
type paced struct {
	io.ReadCloser
	since time.Time
	lines int
}

func (p *paced) Read(buffer []byte) (int, error) {
	if p.lines > maxRate {
		time.Sleep(time.Until(p.since.Add(time.Second)))
	}
	if time.Since(p.since) >= time.Second {
		p.since, p.lines = time.Now(), 0
	}
	n, err := p.ReadCloser.Read(buffer)
	p.lines += bytes.Count(buffer[:n], []byte("\n"))
	return n, err
}

// tail keeps the end of what a server writes to stderr.
type tail struct {
	mu   sync.Mutex
	last []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = append(t.last, p...)
	t.last = t.last[max(len(t.last)-keep, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return session.Clip(strings.TrimSpace(string(t.last)), 1000, " … ")
}

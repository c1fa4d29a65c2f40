package proxy

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"
)

// Server is the proxy of one session. It serves only requests that carry an open Ticket's token.
type Server struct {
	opts Options
	http http.Server

	mu      sync.Mutex
	tickets map[string]*Ticket
}

// Ticket is one command's use of the proxy.
type Ticket struct {
	*Guard
	// Token is the password in the proxy's URL.
	Token  string
	server *Server
}

// New returns a Server that has no listener yet.
func New(opts Options) *Server {
	s := &Server{opts: opts, tickets: map[string]*Ticket{}}
	s.http.Handler = http.HandlerFunc(s.handle)
	s.http.ReadHeaderTimeout = time.Minute
	s.http.IdleTimeout = time.Minute
	s.http.ErrorLog = log.New(io.Discard, "", 0) // Standard error may be the user's screen.
	return s
}

// Serve accepts connections until l or the Server is closed. It may be called for several listeners.
func (s *Server) Serve(l net.Listener) error {
	if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// Close ends all listeners, tickets and connections.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tickets {
		t.Guard.Close()
	}
	clear(s.tickets)
	return s.http.Close()
}

// Open admits a command, whose hosts judge decides on.
func (s *Server) Open(judge Judge) *Ticket {
	t := &Ticket{Guard: NewGuard(s.opts, judge), Token: rand.Text(), server: s}
	t.transport.DisableCompression = true // Bodies pass as they are.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tickets[t.Token] = t
	return t
}

// URL is the value for HTTP_PROXY, given the address at which the command sees the listener.
func (t *Ticket) URL(address string) string { return "http://belay:" + t.Token + "@" + address }

// Close ends the ticket's connections and voids its token. Reached and Refused stay valid.
func (t *Ticket) Close() {
	t.server.mu.Lock()
	delete(t.server.tickets, t.Token)
	t.server.mu.Unlock()
	t.Guard.Close()
}

func (s *Server) ticket(req *http.Request) *Ticket {
	_, encoded, _ := strings.Cut(req.Header.Get("Proxy-Authorization"), " ")
	credentials, _ := base64.StdEncoding.DecodeString(encoded)
	_, token, _ := strings.Cut(string(credentials), ":")
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tickets[token]
}

func (s *Server) handle(w http.ResponseWriter, req *http.Request) {
	t := s.ticket(req)
	switch {
	case t == nil:
		w.Header().Set("Proxy-Authenticate", `Basic realm="belay"`)
		http.Error(w, "belay's proxy needs the credentials in $HTTPS_PROXY, which last as long as the command", http.StatusProxyAuthRequired)
	case req.Method == http.MethodConnect:
		t.tunnel(w, req)
	case req.URL.Scheme == "http" || req.URL.Scheme == "https":
		t.forward(w, req)
	default:
		http.Error(w, "belay's proxy takes CONNECT, or a whole http or https URL", http.StatusBadRequest)
	}
}

func (t *Ticket) forward(w http.ResponseWriter, req *http.Request) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	relay := httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     t.Guard,
		FlushInterval: -1,
		ErrorLog:      t.server.http.ErrorLog,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { fail(w, err) },
	}
	relay.ServeHTTP(w, req.WithContext(ctx))
}

func (t *Ticket) tunnel(w http.ResponseWriter, req *http.Request) {
	// Not the request's context, which ends when a client that has sent everything shuts its side.
	far, err := t.Dial(t.ctx, req.URL.Host)
	if err != nil {
		fail(w, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		fail(w, err)
		return
	}
	defer near.Close()
	defer context.AfterFunc(t.ctx, func() { near.Close(); far.Close() })()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	if _, err := io.CopyN(far, buffered, int64(buffered.Reader.Buffered())); err != nil {
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() { pipe(far, near) })
	pipe(near, far)
	sending.Wait()
}

// pipe copies one direction, and passes its end on while the other direction goes on.
func pipe(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
		to.Close()
	}
}

func fail(w http.ResponseWriter, err error) {
	w.Header().Set("Connection", "close")
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		http.Error(w, refusal.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, "belay's proxy could not connect: "+err.Error(), http.StatusBadGateway)
}

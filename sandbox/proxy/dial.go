package proxy

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// headStart is how long one address is tried alone before the next joins in.
	headStart = 250 * time.Millisecond
)

// routeKey carries a request's checked route to the transport's hooks.
type routeKey struct{}

func (g *Guard) newTransport() *http.Transport {
	return &http.Transport{
		Proxy: func(req *http.Request) (*url.URL, error) {
			via := req.Context().Value(routeKey{}).(route).via
			if via != nil && via.Scheme == "https" { // The transport's own TLS would offer the proxy HTTP/2, and then not speak it.
				via = &url.URL{Scheme: "http", User: via.User, Host: via.Host}
			}
			return via, nil
		},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			r := ctx.Value(routeKey{}).(route)
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			if r.via != nil {
				return g.dialProxy(ctx, r.via)
			}
			return g.dialDirect(ctx, r)
		},
		TLSClientConfig:     g.opts.TLS.Clone(),
		TLSHandshakeTimeout: dialTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
	}
}

// RoundTrip sends req if its host is allowed. Otherwise the error is a *Refusal.
func (g *Guard) RoundTrip(req *http.Request) (*http.Response, error) {
	r, err := g.route(req.Context(), req.URL.Scheme, req.URL.Hostname(), portOf(req.URL))
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	resp, err := g.transport.RoundTrip(req.WithContext(context.WithValue(req.Context(), routeKey{}, r)))
	if err == nil {
		g.noteReached(r)
	}
	return resp, err
}

// Dial opens a TCP connection to host:port if it is allowed. Otherwise the error is a *Refusal.
func (g *Guard) Dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	r, err := g.route(ctx, "https", host, port)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if r.via == nil {
		return g.dialDirect(ctx, r)
	}
	conn, err := g.dialUpstream(ctx, r.via, join(r.host, r.port))
	if err == nil {
		g.noteReached(r)
	}
	return conn, err
}

func (g *Guard) dialDirect(ctx context.Context, r route) (net.Conn, error) {
	conn, err := g.dialAny(ctx, r.addrs, r.port)
	if err != nil {
		return nil, err
	}
	// This machine's own public address leads to the same services as loopback.
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok && !r.private && public(local.AddrPort().Addr()) {
		if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok && local.IP.Equal(remote.IP) {
			conn.Close()
			return nil, g.refusePrivate(r, "it is this machine")
		}
	}
	g.noteReached(r)
	return conn, nil
}

// dialAny returns the first connection that succeeds, so that an unreachable IPv6 address costs a
// moment and not a timeout.
func (g *Guard) dialAny(ctx context.Context, addrs []netip.Addr, port int) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts, over := make(chan attempt), make(chan struct{})
	defer close(over)
	try := func(addr netip.Addr) {
		conn, err := g.opts.Dial(ctx, "tcp", join(addr.String(), port))
		select {
		case attempts <- attempt{conn, err}:
		case <-over:
			if err == nil {
				conn.Close()
			}
		}
	}
	var first error
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go try(addrs[started])
			started++
			next = time.After(headStart)
		}
		select {
		case <-next:
		case a := <-attempts:
			if a.err == nil {
				return a.conn, nil
			}
			first = cmp.Or(first, a.err)
			failed++
		}
	}
	return nil, first
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	case u.Scheme == "socks5" || u.Scheme == "socks5h":
		return "1080"
	default:
		return "80"
	}
}

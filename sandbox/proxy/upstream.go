package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"
)

// maxReply bounds the head of the user's proxy's answer to CONNECT.
const maxReply = 64 << 10

// upstreamFunc chooses the user's own proxy for a URL, if there is one.
func upstreamFunc(getenv func(string) string) func(*url.URL) (*url.URL, error) {
	get := func(name string) string { return cmp.Or(getenv(name), getenv(strings.ToLower(name))) }
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")),
		HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")),
		NoProxy:    get("NO_PROXY"),
	}
	return config.ProxyFunc()
}

// dialProxy connects to the user's proxy.
func (g *Guard) dialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	conn, err := g.opts.Dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), portOf(via)))
	if err != nil || via.Scheme != "https" {
		return conn, err
	}
	config := cmp.Or(g.opts.TLS.Clone(), new(tls.Config))
	config.ServerName = via.Hostname()
	return tls.Client(conn, config), nil
}

// dialUpstream opens a tunnel through the user's proxy. It passes the name, which such proxies filter by.
func (g *Guard) dialUpstream(ctx context.Context, via *url.URL, target string) (net.Conn, error) {
	conn, err := g.dialProxy(ctx, via)
	if err != nil {
		return nil, fmt.Errorf("the upstream proxy %s: %w", via.Host, err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := handshake(conn, via, target); err != nil {
		conn.Close()
		return nil, fmt.Errorf("the upstream proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func handshake(conn net.Conn, via *url.URL, target string) error {
	if via.Scheme == "http" || via.Scheme == "https" {
		return connect(conn, via.User, target)
	}
	dialer, err := socks.FromURL(via, dialled{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", target)
	}
	return err
}

// dialled hands a connection that is already open to the SOCKS client.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func connect(conn net.Conn, user *url.Userinfo, target string) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", basic(user.Username(), password))
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(bytewise{io.LimitReader(conn, maxReply)}), req) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("answered %q for %s", resp.Status, target)
	}
	return nil
}

// bytewise keeps a buffered reader from taking the greeting of a server that speaks first, as ssh does.
type bytewise struct{ r io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.r.Read(p[:min(1, len(p))]) }

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

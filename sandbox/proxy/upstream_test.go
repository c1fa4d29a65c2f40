package proxy

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

// reachesTheSite checks all that a command can ask for, through the user's proxy at address.
func reachesTheSite(t *testing.T, opts Options, address string) {
	t.Helper()
	opts.Getenv = func(name string) string { return map[string]string{"ALL_PROXY": address}[name] }
	s, l := New(opts), listen(t)
	go func() { _ = s.Serve(l) }()
	defer s.Close()
	via, err := url.Parse(s.Open(new(world).allowAllBut("")).URL(l.Addr().String()))
	must(t, err)
	for _, target := range []string{"http://example.com/", "https://example.com/"} {
		if got := get(via, target); got != "200 example.com/" {
			t.Errorf("%s: %q", target, got)
		}
	}
	tunnel := tunnelTo(t, via, "example.com:22")
	fmt.Fprint(tunnel, "ping")
	must(t, tunnel.CloseWrite())
	if got, _ := io.ReadAll(tunnel); string(got) != "hello\nping" {
		t.Errorf("the tunnel gave %q", got)
	}
}

func TestAnUpstreamProxyOverTLS(t *testing.T) {
	outside := site(t)
	upstream := New(outside.options())
	defer upstream.Close()
	server := httptest.NewUnstartedServer(upstream.http.Handler) // Its certificate is for *.example.com.
	server.Config.ErrorLog, server.EnableHTTP2 = upstream.http.ErrorLog, true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	address := strings.Replace(upstream.Open(outside.allowAllBut("")).URL("proxy.example.com"), "http:", "https:", 1)
	w := &world{servers: map[string]string{"proxy.example.com:443": server.Listener.Addr().String()}, env: map[string]string{"ALL_PROXY": address}}

	_, err := NewGuard(w.options(), w.allowAllBut("")).Dial(t.Context(), "example.com:22")
	if err == nil || !strings.Contains(err.Error(), "certificate") || len(outside.asked) > 0 {
		t.Errorf("an unknown certificate gave %v", err)
	}
	opts := w.options()
	opts.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	opts.TLS.RootCAs.AddCert(server.Certificate())
	reachesTheSite(t, opts, address)
}

func TestAnUpstreamSOCKSProxy(t *testing.T) {
	outside, l := site(t), listen(t)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go outside.socks(conn)
		}
	}()
	w := &world{servers: map[string]string{"proxy.corp:1080": l.Addr().String()}}
	reachesTheSite(t, w.options(), "socks5://user:secret@proxy.corp")
	reachesTheSite(t, w.options(), "socks5h://user:secret@proxy.corp")
}

// socks serves one client of SOCKS 5, who must give a password and a name.
func (w *world) socks(near net.Conn) {
	defer near.Close()
	in := bufio.NewReader(near)
	take := func(n int) []byte {
		data := make([]byte, n)
		_, _ = io.ReadFull(in, data) // Zeros fit nothing below.
		return data
	}
	counted := func(skip int) string { return string(take(int(take(skip + 1)[skip]))) }
	counted(1)
	fmt.Fprint(near, "\x05\x02")
	if counted(1) != "user" || counted(0) != "secret" {
		return
	}
	fmt.Fprint(near, "\x01\x00")
	host, port := counted(4), take(2)
	far, err := net.Dial("tcp", w.servers[join(w.names[host], int(port[0])<<8|int(port[1]))])
	if err != nil {
		return
	}
	defer far.Close()
	fmt.Fprint(near, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
	go pipe(far, near)
	pipe(near, far)
}

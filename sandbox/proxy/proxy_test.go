package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// world is a made-up internet. Nothing is really resolved, and only the test's own servers are dialled.
type world struct {
	names   map[string]string
	servers map[string]string
	env     map[string]string

	mu                       sync.Mutex
	asked, resolved, dialled []string
}

func (w *world) note(list *[]string, item string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, item)
}

func (w *world) options() Options {
	return Options{
		Getenv: func(name string) string { return w.env[name] },
		Lookup: func(_ context.Context, host string) (addrs []netip.Addr, err error) {
			w.note(&w.resolved, host)
			for text := range strings.FieldsSeq(w.names[host]) {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			if addrs == nil {
				err = errors.New("no such host")
			}
			return addrs, err
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			w.note(&w.dialled, address)
			switch server := w.servers[address]; server {
			case "":
				return nil, errors.New("connection refused")
			case "silent":
				<-ctx.Done()
				return nil, ctx.Err()
			default:
				return new(net.Dialer).DialContext(ctx, network, server)
			}
		},
	}
}

func (w *world) allowAllBut(denied string) Judge {
	return func(_ context.Context, host string, port int) Passage {
		w.note(&w.asked, join(host, port))
		return Passage{Allow: host != denied, Why: "a rule denies it"}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// serve starts a proxy and returns a ticket with its URL.
func (w *world) serve(t testing.TB, judge Judge) (*Ticket, *url.URL) {
	s, l := New(w.options()), listen(t)
	go func() { _ = s.Serve(l) }()
	t.Cleanup(func() { s.Close() })
	ticket := s.Open(judge)
	u, err := url.Parse(ticket.URL(l.Addr().String()))
	must(t, err)
	return ticket, u
}

func get(via *url.URL, target string) string {
	transport := &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	defer transport.CloseIdleConnections()
	resp, err := (&http.Client{Transport: transport}).Get(target)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

// site makes example.com a server on ports 80 and 443, and on 22 one that greets and then echoes.
func site(t testing.TB) *world {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"))
	})
	clear, secure, raw := httptest.NewServer(handler), httptest.NewTLSServer(handler), listen(t)
	t.Cleanup(clear.Close)
	t.Cleanup(secure.Close)
	go func() {
		for conn, err := raw.Accept(); err == nil; conn, err = raw.Accept() {
			go func() {
				defer conn.Close()
				fmt.Fprint(conn, "hello\n")
				all, _ := io.ReadAll(conn)
				fmt.Fprintf(conn, "%s", all)
			}()
		}
	}()
	return &world{
		names: map[string]string{"example.com": "203.0.113.1", "other.example.com": "203.0.113.1"},
		servers: map[string]string{
			"203.0.113.1:80": clear.Listener.Addr().String(), "203.0.113.1:443": secure.Listener.Addr().String(), "203.0.113.1:22": raw.Addr().String(),
		},
	}
}

func TestAnAllowedHostIsAskedAboutOnce(t *testing.T) {
	w := site(t)
	ticket, via := w.serve(t, w.allowAllBut(""))
	var all sync.WaitGroup
	for _, target := range []string{"http://example.com/a%2Fb?x=1;y=%zz", "https://example.com/", "https://EXAMPLE.com./"} {
		for range 5 {
			all.Go(func() {
				if got, want := get(via, target), "200 "+target[strings.Index(target, "//")+2:]; got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
	}
	all.Wait()
	reached := slices.Sorted(slices.Values(ticket.Reached()))
	if len(w.asked) != 2 || !slices.Equal(reached, []string{"example.com:443", "example.com:80"}) {
		t.Errorf("asked %v, reached %v", w.asked, reached)
	}
}

func TestARefusedHostIsNotEvenResolved(t *testing.T) {
	w := site(t)
	ticket, via := w.serve(t, w.allowAllBut("example.com"))
	if got := get(via, "http://example.com/"); got != "403 belay refused the connection to example.com:80: a rule denies it\n" {
		t.Error(got)
	}
	if got := get(via, "https://example.com/"); !strings.Contains(got, "Forbidden") {
		t.Error(got)
	}
	if len(w.resolved)+len(w.dialled) > 0 || len(ticket.Refused()) != 2 {
		t.Errorf("resolved %v, dialled %v, refused %v", w.resolved, w.dialled, ticket.Refused())
	}
}

func TestPrivateAddresses(t *testing.T) {
	for address := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1
		198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 ::ffff:0:a00:1
		64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1`) {
		for _, host := range []string{address, "example.com"} {
			w := &world{names: map[string]string{"example.com": address}}
			_, err := NewGuard(w.options(), w.allowAllBut("")).Dial(t.Context(), join(host, 80))
			if refusal, ok := errors.AsType[*Refusal](err); !ok || !refusal.Private || len(w.dialled) > 0 {
				t.Errorf("%s as %s: %v, dialled %v", address, host, err, w.dialled)
			}
			named := func(context.Context, string, int) Passage { return Passage{Allow: true, Private: true} }
			if _, _ = NewGuard(w.options(), named).Dial(t.Context(), join(host, 80)); len(w.dialled) != 1 {
				t.Errorf("%s as %s, named by a rule: dialled %v", address, host, w.dialled)
			}
		}
	}
	for address := range strings.FieldsSeq("203.0.113.1 2001:db8::1 64:ff9b::203.0.113.1 ::ffff:203.0.113.1 172.32.0.1") {
		if !public(netip.MustParseAddr(address)) {
			t.Errorf("%s is not public", address)
		}
	}
}

func TestSpellings(t *testing.T) {
	for host, want := range map[string]string{
		"Example.COM.": "example.com", "bücher.example": "xn--bcher-kva.example", "::FFFF:203.0.113.1": "203.0.113.1", "1.example": "1.example",
		"２０３.０.１１３.１": "203.0.113.1", "203.0.113.1.": "203.0.113.1", "a_b.example.com": "a_b.example.com",
		"2130706433": "", "0x7f.1": "", "127.1": "", "0177.0.0.1": "", "0x7F000001": "", "fe80::1%eth0": "", "": "", "a..b": "",
		"a b": "", "a\x00.example.com": "", "*.example.com": "", "a@example.com": "", strings.Repeat("a.", 200): "",
	} {
		if got, err := Canonical(host); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", host, got, err)
		}
	}
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	w := site(t)
	w.names["example.com"], w.servers["[2001:db8::1]:80"] = "10.0.0.1 2001:db8::1 203.0.113.9 203.0.113.1", "silent"
	_, via := w.serve(t, w.allowAllBut(""))
	if got := get(via, "http://example.com/"); got != "200 example.com/" {
		t.Error(got)
	}
	if len(w.resolved) != 1 || len(w.dialled) != 3 || slices.Contains(w.dialled, "10.0.0.1:80") {
		t.Errorf("resolved %v, dialled %v", w.resolved, w.dialled)
	}
}

func TestEachLocalPortIsJudged(t *testing.T) {
	w := new(world)
	g := NewGuard(w.options(), func(_ context.Context, _ string, port int) Passage {
		return Passage{Allow: port == 5432, Private: true}
	})
	_, _ = g.Dial(t.Context(), "localhost:5432")
	if _, err := g.Dial(t.Context(), "localhost:6379"); len(g.Refused()) != 1 || !slices.Equal(w.dialled, []string{"127.0.0.1:5432", "[::1]:5432"}) {
		t.Errorf("%v, dialled %v", err, w.dialled)
	}
}

func TestOnePortOpensNoOther(t *testing.T) {
	w := site(t)
	_, via := w.serve(t, func(_ context.Context, _ string, port int) Passage { return Passage{Allow: port == 443} })
	if got := get(via, "https://example.com/") + " " + get(via, "http://example.com/"); !strings.HasPrefix(got, "200 example.com/ 403") {
		t.Errorf("got %q", got)
	}
}

func TestEachRedirectIsJudged(t *testing.T) {
	w := site(t)
	g := NewGuard(w.options(), w.allowAllBut("other.example.com"))
	defer g.Close()
	_, err := (&http.Client{Transport: g}).Get("http://example.com/?to=http://other.example.com/") //nolint:bodyclose // It fails.
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Host != "other.example.com" {
		t.Errorf("got %v", err)
	}
}

func tunnelTo(t *testing.T, via *url.URL, target string) *net.TCPConn {
	conn, err := net.Dial("tcp", via.Host)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, connect(conn, via.User, target))
	return conn.(*net.TCPConn)
}

func TestATunnelPassesEarlyBytesAndAHalfClose(t *testing.T) {
	w := site(t)
	ticket, via := w.serve(t, w.allowAllBut(""))
	conn, err := net.Dial("tcp", via.Host)
	must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "CONNECT example.com:22 HTTP/1.0\r\nProxy-Authorization: %s\r\n\r\nearly", basic("belay", ticket.Token))
	must(t, conn.(*net.TCPConn).CloseWrite())
	if got, _ := io.ReadAll(conn); !strings.HasSuffix(string(got), "\r\n\r\nhello\nearly") {
		t.Errorf("got %q", got)
	}
}

func TestClosingATicketEndsAllOfIt(t *testing.T) {
	w, waiting := site(t), make(chan struct{})
	ticket, via := w.serve(t, func(ctx context.Context, host string, _ int) Passage {
		if host == "other.example.com" {
			close(waiting)
			<-ctx.Done()
		}
		return Passage{Allow: true}
	})
	in := bufio.NewReader(tunnelTo(t, via, "example.com:22"))
	_, err := in.ReadString('\n')
	must(t, err)
	go func() { <-waiting; ticket.Close() }()
	if got := get(via, "http://other.example.com/"); strings.HasPrefix(got, "200") {
		t.Errorf("a withdrawn question let through %q", got)
	}
	if _, err := in.ReadByte(); err == nil {
		t.Error("the tunnel is still open")
	}
	for _, u := range []*url.URL{via, {Scheme: "http", Host: via.Host}} {
		if got := get(u, "http://example.com/"); !strings.HasPrefix(got, "407") {
			t.Errorf("without a valid token: %q", got)
		}
	}
	if refused := ticket.Refused(); len(refused) != 1 || !strings.Contains(refused[0].Why, "before the host was approved") {
		t.Errorf("refused %v", refused)
	}
}

func TestTheUsersOwnProxy(t *testing.T) {
	outside := site(t)
	upstream, upstreamURL := outside.serve(t, outside.allowAllBut(""))
	address := "http://" + upstreamURL.User.String() + "@proxy.corp:3128"
	w := &world{
		names:   map[string]string{"mixed.example.com": "203.0.113.1 10.0.0.1", "near.example.com": "203.0.113.7"},
		servers: map[string]string{"proxy.corp:3128": upstreamURL.Host},
		env:     map[string]string{"http_proxy": address, "ALL_PROXY": address, "NO_PROXY": "near.example.com"},
	}
	_, via := w.serve(t, w.allowAllBut("other.example.com"))
	for target, want := range map[string]string{
		"http://example.com/": "200 example.com/", "https://example.com/": "200 example.com/", "http://near.example.com/": "502",
		"http://other.example.com/": "403", "http://mixed.example.com/": "403", "http://wiki.internal/": "403", "http://10.0.0.1/": "403",
	} {
		if got := get(via, target); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %q", target, got)
		}
	}
	if greeting, _ := bufio.NewReader(tunnelTo(t, via, "example.com:22")).ReadString('\n'); greeting != "hello\n" {
		t.Errorf("the greeting is %q", greeting)
	}
	if len(outside.asked) != 3 || len(upstream.Reached()) != 3 || !slices.Contains(w.dialled, "203.0.113.7:80") {
		t.Errorf("the user's proxy saw %v; dialled %v", outside.asked, w.dialled)
	}
}

func TestTooManyHosts(t *testing.T) {
	w := new(world)
	g := NewGuard(w.options(), w.allowAllBut(""))
	for i := range maxHosts + 5 {
		_, _ = g.Dial(t.Context(), fmt.Sprintf("h%d.example.com:80", i))
	}
	if len(w.asked) != maxHosts || len(g.Refused()) != 5 {
		t.Errorf("%d questions, %d refusals", len(w.asked), len(g.Refused()))
	}
}

// Package proxy is a command's only way to other hosts: an HTTP and CONNECT proxy that asks a judge
// about each host, resolves the name itself and dials the address that it checked. Guard applies the
// same rules to belay's own requests.
//
// It judges where a connection goes, not what it carries: a host that serves many sites can be asked
// for any of them.
package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
)

// maxHosts bounds the questions that one command can raise.
const maxHosts = 1000

// Options replace parts of the system. The zero Options use the real ones.
type Options struct {
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// Getenv supplies HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY.
	Getenv func(name string) string
	TLS    *tls.Config
}

// Judge decides whether a host, spelt as by Canonical, may be reached. It may wait for the user,
// until ctx ends.
type Judge func(ctx context.Context, host string, port int) Passage

// Passage is a Judge's answer. The zero Passage refuses.
type Passage struct {
	Allow bool
	// Private also allows a loopback, private or link-local address: a rule named this very host.
	Private bool
	// Why explains a refusal.
	Why string
}

// Refusal is the error of a connection that was not allowed.
type Refusal struct {
	Host string
	Port int
	Why  string
	// Private is set when the host was allowed but its address was not.
	Private bool
	// Invalid is set when no approval could help.
	Invalid bool
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("belay refused the connection to %s: %s", join(r.Host, r.Port), r.Why)
}

// Guard makes the connections that its judge allows, and remembers them. It is an
// http.RoundTripper, so a client that follows redirects has each one judged.
type Guard struct {
	opts      Options
	judge     Judge
	upstream  func(*url.URL) (*url.URL, error)
	transport *http.Transport
	ctx       context.Context
	cancel    context.CancelFunc

	mu        sync.Mutex
	questions map[string]*question
	reached   []string
	refused   []Refusal
}

// question is asked once, however many connections wait for it.
type question struct {
	host     string
	port     int
	answered chan struct{}
	passage  Passage
}

// NewGuard returns a Guard that asks judge once for each host and port. A nil judge refuses them all.
func NewGuard(opts Options, judge Judge) *Guard {
	if opts.Lookup == nil {
		opts.Lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if opts.Dial == nil {
		opts.Dial = new(net.Dialer).DialContext
	}
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	if judge == nil {
		judge = func(context.Context, string, int) Passage { return Passage{} }
	}
	g := &Guard{opts: opts, judge: judge, upstream: upstreamFunc(opts.Getenv), questions: map[string]*question{}}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.transport = g.newTransport()
	return g
}

// Close withdraws open questions and refuses further connections.
func (g *Guard) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, q := range g.questions {
		select {
		case <-q.answered:
		default:
			g.noteRefusal(Refusal{Host: q.host, Port: q.port, Why: "the command ended before the host was approved"})
		}
	}
	g.cancel()
	g.transport.CloseIdleConnections()
}

// Reached lists the hosts that were connected to, as host:port, in order.
func (g *Guard) Reached() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.reached)
}

// Refused lists the hosts that were refused, in order.
func (g *Guard) Refused() []Refusal {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.refused)
}

// route is a checked way to a host: straight to one of addrs, or through the user's proxy.
type route struct {
	host    string
	port    int
	private bool
	addrs   []netip.Addr
	via     *url.URL
}

// route judges a host and then its addresses. Nothing is resolved before the host is allowed, since
// a DNS query is itself a message.
func (g *Guard) route(ctx context.Context, scheme, rawHost, rawPort string) (route, error) {
	number, err := strconv.ParseUint(rawPort, 10, 16)
	if err != nil || number == 0 {
		return route{}, fmt.Errorf("%q is not a port", rawPort)
	}
	port := int(number)
	host, err := Canonical(rawHost)
	if err != nil {
		return route{}, g.refuse(Refusal{Host: fmt.Sprintf("%.253s", rawHost), Port: port, Why: err.Error(), Invalid: true})
	}
	passage, err := g.ask(ctx, host, port)
	if err != nil {
		return route{}, err
	}
	r := route{host: host, port: port, private: passage.Private}
	if r.via, err = g.upstream(&url.URL{Scheme: scheme, Host: join(host, port)}); err != nil {
		return route{}, err
	}
	return g.resolve(ctx, r)
}

func (g *Guard) resolve(ctx context.Context, r route) (route, error) {
	addrs := literal(r.host)
	if addrs == nil {
		var err error
		addrs, err = g.opts.Lookup(ctx, r.host)
		switch {
		case err == nil:
		case r.via == nil:
			return route{}, err
		case r.private || !internalName(r.host):
			return r, nil // Behind a proxy, often only the proxy can resolve outside names.
		default:
			return route{}, g.refusePrivate(r, "it is a name on a private network")
		}
	}
	for _, addr := range addrs {
		if r.private || public(addr) {
			r.addrs = append(r.addrs, addr.Unmap())
		} else if r.via != nil {
			r.addrs = nil // The user's proxy might pick this one.
			break
		}
	}
	if len(r.addrs) == 0 {
		return route{}, g.refusePrivate(r, fmt.Sprintf("it has a private address %v", addrs))
	}
	return r, nil
}

// ask returns the judge's leave to reach a host, or an error.
func (g *Guard) ask(ctx context.Context, host string, port int) (Passage, error) {
	if g.ctx.Err() != nil {
		return Passage{}, net.ErrClosed
	}
	q := g.question(host, port)
	if q == nil {
		why := fmt.Sprintf("one command may ask for at most %d hosts", maxHosts)
		return Passage{}, g.refuse(Refusal{Host: host, Port: port, Why: why, Invalid: true})
	}
	select {
	case <-ctx.Done():
		return Passage{}, ctx.Err()
	case <-g.ctx.Done():
		return Passage{}, net.ErrClosed
	case <-q.answered:
	}
	if !q.passage.Allow {
		return Passage{}, g.refuse(Refusal{Host: host, Port: port, Why: q.passage.Why})
	}
	return q.passage, nil
}

// question finds or raises the question about a host, or returns nil when there are too many.
func (g *Guard) question(host string, port int) *question {
	key := join(host, port) // Each port is another service, which a rule may deny.
	g.mu.Lock()
	defer g.mu.Unlock()
	if q := g.questions[key]; q != nil || len(g.questions) == maxHosts {
		return q
	}
	q := &question{host: host, port: port, answered: make(chan struct{})}
	g.questions[key] = q
	// The question outlives the connection, so a client that times out and retries finds the answer.
	go func() {
		defer close(q.answered)
		if q.passage = g.judge(g.ctx, host, port); q.passage.Allow {
			return
		}
		if q.passage.Why == "" {
			q.passage.Why = "no rule allows this host"
		}
		_ = g.refuse(Refusal{Host: host, Port: port, Why: q.passage.Why})
	}()
	return q
}

func (g *Guard) refusePrivate(r route, why string) error {
	why = fmt.Sprintf("%s, which only a rule that names it can open, such as Network(%s)", why, join(r.host, r.port))
	return g.refuse(Refusal{Host: r.host, Port: r.port, Why: why, Private: true})
}

func (g *Guard) refuse(r Refusal) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.noteRefusal(r)
	return &r
}

func (g *Guard) noteRefusal(r Refusal) {
	same := func(old Refusal) bool { return old.Host == r.Host && old.Port == r.Port }
	if len(g.refused) <= maxHosts && !slices.ContainsFunc(g.refused, same) {
		g.refused = append(g.refused, r)
	}
}

func (g *Guard) noteReached(r route) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if target := join(r.host, r.port); !slices.Contains(g.reached, target) {
		g.reached = append(g.reached, target)
	}
}

func join(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

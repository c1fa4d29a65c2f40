package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay-agent/belay/sandbox/proxy"
)

// gateway is the session's proxy, which starts with the first confined command.
type gateway struct {
	options proxy.Options

	mu      sync.Mutex
	server  *proxy.Server
	address *net.TCPAddr
}

// pass is one command's use of the gateway.
type pass struct {
	ticket *proxy.Ticket
	port   int
}

// admit lets a command use the proxy, and points its environment there.
func (g *gateway) admit(c Command, env environment) (*pass, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.server == nil {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, fmt.Errorf("cannot start the sandbox's proxy on the loopback interface: %w", err)
		}
		g.server, g.address = proxy.New(g.options), listener.Addr().(*net.TCPAddr)
		go g.server.Serve(listener) //nolint:errcheck // It ends only when it is closed.
	}
	ticket := g.server.Open(func(ctx context.Context, host string, port int) proxy.Passage {
		return proxy.Passage(g.passage(ctx, c, host, port))
	})
	for name := range strings.FieldsSeq(proxyVariables) {
		env[name] = ticket.URL(g.address.String())
	}
	env.set("NO_PROXY=localhost,127.0.0.1,::1", "no_proxy=localhost,127.0.0.1,::1")
	if self, err := os.Executable(); err == nil {
		tunnel := strings.ReplaceAll(quote(self), "%", "%%") + " " + tunnelRole + " %h %p"
		env["GIT_SSH_COMMAND"] = "ssh -o " + quote("ProxyCommand="+tunnel)
	}
	return &pass{ticket, g.address.Port}, nil
}

// passage decides on a host. A grant opens only public addresses: whether a rule names a private one
// is for Reach to say.
func (g *gateway) passage(ctx context.Context, c Command, host string, port int) Passage {
	granted := slices.ContainsFunc(c.Grant.Hosts, func(entry string) bool { return namesHost(entry, host, port) })
	if c.Reach == nil {
		return Passage{Allow: granted, Why: "no rule allows this host"}
	}
	if granted && !g.isPrivate(ctx, host, port) {
		return Passage{Allow: true}
	}
	return c.Reach(ctx, host, port)
}

// namesHost matches an entry of Grant.Hosts: a host or *.domain, with or without a port.
func namesHost(entry, host string, port int) bool {
	if name, only, err := net.SplitHostPort(entry); err == nil && only == strconv.Itoa(port) {
		entry = name
	}
	domain, wild := strings.CutPrefix(entry, "*.")
	name, err := proxy.Canonical(domain)
	return err == nil && (!wild && name == host || wild && strings.HasSuffix(host, "."+name))
}

// isPrivate reports whether the proxy would refuse a host for its address. It connects to nothing.
func (g *gateway) isPrivate(ctx context.Context, host string, port int) bool {
	options := g.options
	options.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	guard := proxy.NewGuard(options, func(context.Context, string, int) proxy.Passage { return proxy.Passage{Allow: true} })
	defer guard.Close()
	_, err := guard.Dial(ctx, net.JoinHostPort(host, strconv.Itoa(port)))
	refusal, ok := errors.AsType[*proxy.Refusal](err)
	return ok && refusal.Private
}

// end closes the command's connections, reports the hosts that were refused and returns those reached.
func (p *pass) end(r *report) []string {
	if p == nil {
		return nil
	}
	p.ticket.Close()
	for _, refused := range p.ticket.Refused() {
		r.refuse(Refusal{Need: NeedHost, Target: refused.Host, Why: refused.Why, Grantable: !refused.Invalid})
	}
	return p.ticket.Reached()
}

func (g *gateway) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.server != nil {
		g.server.Close()
	}
}

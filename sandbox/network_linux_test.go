package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox/proxy"
)

func listen(t *testing.T, network, address string) net.Listener {
	l, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func portOf(address net.Addr) int { return int(netip.MustParseAddrPort(address.String()).Port()) }

func wasCalled(l net.Listener) bool {
	_ = l.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(20 * time.Millisecond))
	conn, err := l.Accept()
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestHostServicesAreClosed(t *testing.T) {
	eachABI(t, func(t *testing.T, abi int) {
		s := confinedSite(t)
		s.options.maxABI = abi
		// A socket's path must be short.
		dir, err := os.MkdirTemp("/tmp", "s")
		check(t, err)
		defer os.RemoveAll(dir)
		socket, abstract := filepath.Join(dir, "stream"), "@"+dir
		tcp := listen(t, "tcp", "127.0.0.1:0")
		listeners := []net.Listener{tcp, listen(t, "unix", socket), listen(t, "unix", abstract)}
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		check(t, err)
		defer udp.Close()
		datagrams, err := net.ListenPacket("unixgram", filepath.Join(dir, "datagram"))
		check(t, err)
		defer datagrams.Close()
		script := attempts(t, strings.NewReplacer("TCP", fmt.Sprint(portOf(tcp.Addr())), "UDP", fmt.Sprint(portOf(udp.LocalAddr())), "DIR", dir).Replace(
			`socket.create_connection(("127.0.0.1", TCP))
			socket.socket(socket.AF_UNIX).connect("DIR/stream")
			socket.socket(socket.AF_UNIX).connect("\0DIR")
			socket.socket().connect(("0.0.0.0", TCP))
			socket.socket(socket.AF_INET6).connect(("::ffff:127.0.0.1", TCP))
			socket.socket(proto=262).connect(("127.0.0.1", TCP))
			socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", TCP))
			decoy = socket.create_server(("127.0.0.2", TCP)); socket.create_connection(("127.0.0.1", TCP))
			os.symlink("DIR/stream", "link"); socket.socket(socket.AF_UNIX).connect("link")
			socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", UDP))
			s = socket.socket(type=socket.SOCK_DGRAM); s.sendmsg([b"x"], [], socket.MSG_MORE, ("127.0.0.1", UDP)); s.send(b"y")
			s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("127.0.0.1", UDP)); s.send(b"x")
			socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"x", "DIR/datagram")
			socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", "DIR/datagram")`))
		o := s.run(script)
		if slices.ContainsFunc(listeners, wasCalled) || o.output != "attempted\n" {
			t.Errorf("a service was reached: %s", o.output)
		}
		for _, conn := range []net.PacketConn{udp, datagrams} {
			check(t, conn.SetDeadline(time.Now().Add(20*time.Millisecond)))
			if _, _, err := conn.ReadFrom(make([]byte, 9)); err == nil {
				t.Errorf("%s got a datagram", conn.LocalAddr())
			}
		}
		want := []Refusal{{NeedPort, fmt.Sprint(portOf(tcp.Addr())), notOurs, true}, {NeedSocket, socket, notOurs, true}, {NeedSocket, abstract, notOurs, true},
			{NeedHost, udp.LocalAddr().String(), noUDP, false}}
		if !slices.Equal(o.Refusals, want) {
			t.Errorf("refused %+v", o.Refusals)
		}
		s.runWith(Grant{Ports: []int{portOf(tcp.Addr())}, Sockets: []string{socket, abstract}}, script)
		for _, l := range listeners {
			_ = l.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(time.Minute))
			if _, err := l.Accept(); err != nil {
				t.Errorf("%s stayed closed though granted", l.Addr())
			}
		}
	})
}

// The test's own listener on the machine's outer address stands for another host.
func TestOnlyLoopbackIsReachable(t *testing.T) {
	addresses, err := net.InterfaceAddrs()
	check(t, err)
	i := slices.IndexFunc(addresses, func(a net.Addr) bool { ip := a.(*net.IPNet).IP; return ip.To4() != nil && !ip.IsLoopback() })
	if i < 0 {
		t.Skip("this machine has only loopback")
	}
	s, host := confinedSite(t), addresses[i].(*net.IPNet).IP.String()
	l := listen(t, "tcp", host+":0")
	o := s.runWith(Grant{Ports: []int{portOf(l.Addr())}}, fmt.Sprintf("echo >/dev/tcp/%s/%d", host, portOf(l.Addr())))
	if wasCalled(l) || !slices.Equal(o.Refusals, []Refusal{{NeedHost, l.Addr().String(), onlyByProxy, false}}) {
		t.Errorf("%+v", o)
	}
}

func TestSessionsListenersAreShared(t *testing.T) {
	s := confinedSite(t)
	server, err := s.box().Start(t.Context(), Command{Grant: s.writing(), Script: python(t, `import os, socket
l = socket.create_server(("", 0))
open("new", "w").write("%d %d" % (l.getsockname()[1], os.getpid())); os.rename("new", "server")
while True: l.accept()[0].send(b"served")`)})
	check(t, err)
	eventually(t, "the server", func() bool { return exists(s.path("server")) })
	port, pid, _ := strings.Cut(testenv.Read(t, s.work, "server"), " ")
	browser, err := net.Dial("tcp", "127.0.0.1:"+port)
	check(t, err)
	defer browser.Close()
	if got, _ := io.ReadAll(browser); string(got) != "served" {
		t.Errorf("the user got %q", got)
	}
	if o := confinedSite(t).run("cat </dev/tcp/127.0.0.1/" + port); o.Code == 0 {
		t.Error("another session reached the server")
	}
	if got := s.must("cat </dev/tcp/127.0.0.1/" + port + "; kill " + pid); got != "served" {
		t.Errorf("a later command got %q", got)
	}
	if result, _ := server.Wait(); result.Code != 143 {
		t.Errorf("the server ended with %d", result.Code)
	}
}

func TestBothWaysToFindListenersAgree(t *testing.T) {
	port := portOf(listen(t, "tcp", "127.0.0.1:0").Addr())
	asked, err := askListeners(port)
	if err != nil {
		testenv.Lacks(t, "sock_diag")
	}
	read, err := readListeners()
	check(t, err)
	if len(asked) != 1 || !slices.Contains(read, asked[0]) {
		t.Errorf("sock_diag has %v, /proc %v", asked, read)
	}
}

// route sends all that the site's proxy lets through to one server, whatever its name and
// its made-up address.
func route(s *site, to net.Addr) {
	s.box().gate.options = proxy.Options{
		Getenv: func(string) string { return "" },
		Lookup: func(_ context.Context, host string) ([]netip.Addr, error) {
			if strings.HasPrefix(host, "private") {
				return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("11.0.0.1")}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", to.String()) },
	}
}

func TestHostsThroughTheProxy(t *testing.T) {
	s := confinedSite(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.Host) }))
	defer server.Close()
	route(s, server.Listener.Addr())
	var output strings.Builder
	result, err := s.box().Run(t.Context(), Command{
		Script: "for h in granted asked refused private private-named; do " + testenv.Need(t, "curl") + " -sf http://$h.example.com; done",
		Grant:  Grant{Hosts: []string{"Granted.example.com", "private.example.com", "private-named.example.com"}}, Stdout: &output,
		Reach: func(_ context.Context, host string, _ int) Passage {
			return Passage{Allow: host != "refused.example.com" && host != "granted.example.com", Private: host == "private-named.example.com", Why: "the user said no"}
		},
	})
	check(t, err)
	if output.String() != "granted.example.com\nasked.example.com\nprivate-named.example.com\n" || len(result.Hosts) != 3 ||
		len(result.Refusals) != 2 || !slices.Contains(result.Refusals, Refusal{NeedHost, "refused.example.com", "the user said no", true}) {
		t.Errorf("%+v: %s", result, &output)
	}
}

func TestGitStartsSSHThroughTheProxy(t *testing.T) {
	testenv.Need(t, "ssh")
	s, l := confinedSite(t), listen(t, "tcp", "127.0.0.1:0")
	route(s, l.Addr())
	greeting := make(chan string, 1)
	go func() {
		if conn, err := l.Accept(); err == nil {
			line := make([]byte, 7)
			_, _ = io.ReadFull(conn, line)
			greeting <- string(line)
			conn.Close()
		}
	}()
	o := s.runWith(Grant{Hosts: []string{"git.example.com"}}, "git ls-remote git@git.example.com:project")
	if !slices.Equal(o.Hosts, []string{"git.example.com:22"}) || <-greeting != "SSH-2.0" {
		t.Errorf("%+v", o)
	}
	if o := s.run("git ls-remote git@other.example.com:project"); !strings.Contains(o.output, "cannot reach other.example.com:22") {
		t.Errorf("%+v", o)
	}
}

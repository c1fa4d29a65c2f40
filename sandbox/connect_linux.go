package sandbox

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const maxSocketPath = len(unix.RawSockaddrUnix{}.Path) - 1

// address is a copy of the socket address that a call names.
type address struct {
	family int
	inet   netip.AddrPort
	// path is a file's, or starts with a NUL and is abstract.
	path string
}

func (c *call) address(arg int) (a address, err error) {
	size := c.Int(arg + 1)
	if size < 2 || size > unix.SizeofSockaddrAny+16 {
		return a, unix.EINVAL
	}
	data := make([]byte, size)
	if err := c.Read(c.Args[arg], data); err != nil {
		return a, err
	}
	switch a.family = int(binary.NativeEndian.Uint16(data)); {
	case a.family == unix.AF_INET && size >= 8:
		a.inet = netip.AddrPortFrom(netip.AddrFrom4([4]byte(data[4:])), binary.BigEndian.Uint16(data[2:]))
	case a.family == unix.AF_INET6 && size >= 24:
		a.inet = netip.AddrPortFrom(netip.AddrFrom16([16]byte(data[8:])), binary.BigEndian.Uint16(data[2:]))
	case a.family == unix.AF_UNIX && size > 2 && data[2] == 0:
		a.path = string(data[2:])
	case a.family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(data[2:], []byte{0})
		a.path = string(path)
	}
	return a, nil
}

func (a address) isAbstract() bool { return strings.HasPrefix(a.path, "\x00") }

// bind can leave all but named unix sockets to the kernel: the others are tied to loopback, and
// Landlock lets no socket file be made.
func (c *call) bind() error {
	a, err := c.address(1)
	if err != nil {
		return err
	}
	s, ok := c.sockets.take(c.fdLink(c.Int(0)))
	if !ok {
		return errContinue
	}
	if a.path == "" {
		c.sockets.sweep(c.engine.runners.pids, a.inet.Port() != 0)
		s.bound = true
		c.sockets.put(s)
		return errContinue
	}
	defer c.sockets.put(s)
	if !a.isAbstract() {
		return c.bindFile(s.fd, a.path)
	}
	if err = unix.Bind(s.fd, &unix.SockaddrUnix{Name: a.path}); err == nil {
		c.engine.owned.add(possession{abstract: a.path})
	}
	return err
}

func (c *call) bindFile(fd int, path string) error {
	c.engine.changing.Lock()
	defer c.engine.changing.Unlock()
	t, err := c.locatePath(cwd(1).itself(), path)
	if err != nil {
		return err
	}
	defer t.close()
	if t.exists() {
		return unix.EADDRINUSE
	}
	return c.make(t, unix.S_IFSOCK, func() error {
		// The socket reports the name that it was bound by, which servers pass on to their clients.
		if path = t.path; len(path) > maxSocketPath {
			path = fdPath(t.dir) + "/" + t.name
		}
		mode, _ := c.newMode(0o777)
		_ = unix.Fchmod(fd, mode)
		if err := unix.Bind(fd, &unix.SockaddrUnix{Name: path}); err != nil {
			return err
		}
		c.engine.owned.add(identify(t.dir, t.name))
		return nil
	})
}

// connect is always made by the broker, on its copy of the socket and to its copy of the address.
func (c *call) connect() error {
	a, err := c.address(1)
	if err != nil {
		return err
	}
	s, ok := c.sockets.take(c.fdLink(c.Int(0)))
	if !ok {
		return c.connectUnheld(a)
	}
	finish := func(c *call) error {
		err := c.connectHeld(s, a)
		if err == nil || errors.Is(err, unix.EINPROGRESS) {
			unix.Close(s.fd)
		} else {
			c.sockets.put(s)
		}
		return err
	}
	if flags, _ := unix.FcntlInt(uintptr(s.fd), unix.F_GETFL, 0); flags&unix.O_NONBLOCK != 0 {
		return finish(c)
	}
	if err = c.later(finish); !errors.Is(err, errLater) {
		c.sockets.put(s)
	}
	return err
}

// connectUnheld answers for a socket that is connected already, or is not for connecting.
func (c *call) connectUnheld(a address) error {
	protocol := make([]byte, 32)
	if _, err := unix.Getxattr(c.fdLink(c.Int(0)), "system.sockprotoname", protocol); err != nil {
		return unix.ENOTSOCK
	}
	switch {
	case a.family == unix.AF_NETLINK, a.family == unix.AF_UNSPEC:
		return nil
	case !bytes.HasPrefix(protocol, []byte("UDP")):
		return unix.EISCONN
	case a.inet.Port() == 53 && a.inet.Addr().Unmap() != localhost() && a.inet.Addr() != netip.IPv6Loopback():
		// Resolvers connect to the addresses of localhost only to sort them.
		_ = c.refuse(&Refusal{Need: NeedHost, Target: "DNS", Why: onlyByProxy})
	}
	return unix.ENETUNREACH
}

// sendTo only explains: a UDP socket has been shut down, and no other kind heeds the address.
func (c *call) sendTo() error {
	if a, err := c.address(4); err == nil && a.inet.IsValid() {
		_ = c.refuse(&Refusal{Need: NeedHost, Target: a.inet.String(), Why: noUDP})
	}
	return errContinue
}

func localhost() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

const (
	onlyByProxy = "other hosts are reached only through the proxy that HTTPS_PROXY names"
	noUDP       = "UDP doesn't work in the sandbox"
)

func (c *call) connectHeld(s heldSocket, a address) error {
	switch {
	case a.family != s.family:
		return unix.EAFNOSUPPORT
	case a.inet.IsValid():
		return c.connectPort(s.fd, a.inet)
	case a.isAbstract():
		shown := "@" + strings.TrimRight(a.path[1:], "\x00")
		if !c.engine.owned.has(possession{abstract: a.path}) && !slices.Contains(c.launch.grant.Sockets, shown) {
			_ = c.refuse(&Refusal{Need: NeedSocket, Target: shown, Why: notOurs, Grantable: true})
			return unix.ECONNREFUSED // Programs that can do without such a service expect this.
		}
		return unix.Connect(s.fd, &unix.SockaddrUnix{Name: a.path})
	}
	t, err := c.locatePath(cwd(1), a.path)
	if err != nil {
		return err
	}
	defer t.close()
	switch {
	case !t.exists():
		return unix.ENOENT
	case t.kind() != unix.S_IFSOCK:
		return unix.ECONNREFUSED
	case !c.engine.owned.has(identify(t.fd, "")) && !c.isGrantedSocket(t.path):
		return c.refuse(&Refusal{Need: NeedSocket, Target: t.path, Why: notOurs, Grantable: true})
	}
	return unix.Connect(s.fd, &unix.SockaddrUnix{Name: fdPath(t.fd)})
}

const notOurs = "no command of this session started that service"

func (c *call) isGrantedSocket(path string) bool {
	return path != "" && c.engine.box.roots(c.launch.grant.Sockets).cover(path)
}

func (c *call) connectPort(fd int, to netip.AddrPort) error {
	host, port := to.Addr().Unmap(), int(to.Port())
	switch {
	case host == netip.IPv4Unspecified():
		host = localhost()
	case host == netip.IPv6Unspecified():
		host = netip.IPv6Loopback()
	case !host.IsLoopback():
		return c.refuse(&Refusal{Need: NeedHost, Target: netip.AddrPortFrom(host, to.Port()).String(), Why: onlyByProxy})
	}
	isProxy := port == c.launch.proxyPort && host == localhost()
	if !isProxy && !slices.Contains(c.launch.grant.Ports, port) {
		listeners, err := listenersAt(host, port)
		if err != nil {
			return c.refuse(&Refusal{Need: NeedPort, Target: strconv.Itoa(port), Why: "the kernel doesn't say who listens there", Grantable: true})
		}
		if len(listeners) == 0 {
			return unix.ECONNREFUSED
		}
		if slices.ContainsFunc(listeners, func(n uint64) bool { return !c.engine.owned.has(possession{listener: n}) }) {
			return c.refuse(&Refusal{Need: NeedPort, Target: strconv.Itoa(port), Why: notOurs, Grantable: true})
		}
	}
	if to.Addr().Is4() {
		return unix.Connect(fd, &unix.SockaddrInet4{Port: port, Addr: host.As4()})
	}
	return unix.Connect(fd, &unix.SockaddrInet6{Port: port, Addr: host.As16()})
}

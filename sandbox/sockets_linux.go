package sandbox

import (
	"encoding/binary"
	"maps"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/sandbox/internal/supervisor"
)

// sweepAt is how many held sockets make the broker look for those that the command has closed.
const sweepAt = 256

// heldSockets are the broker's copies of a command's sockets, kept until each connects or listens.
// The broker makes the sockets because a container may not let it borrow one.
type heldSockets struct {
	mu     sync.Mutex
	held   map[inode]heldSocket
	kept   int
	closed bool
}

type heldSocket struct {
	inode      inode
	fd, family int
	// bound is set once it may be holding a port.
	bound bool
}

func (h *heldSockets) put(s heldSocket) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		unix.Close(s.fd)
		return
	}
	if h.held == nil {
		h.held = map[inode]heldSocket{}
	}
	h.held[s.inode] = s
}

// take removes the copy of the socket behind a link in /proc.
func (h *heldSockets) take(link string) (heldSocket, bool) {
	var stat unix.Stat_t
	_ = unix.Stat(link, &stat)
	h.mu.Lock()
	defer h.mu.Unlock()
	s, ok := h.held[inodeOf(&stat)]
	delete(h.held, s.inode)
	return s, ok
}

// sweep closes the copies of sockets that no process has any more: when there are many, or if
// forPort is set and one may be holding a port.
func (h *heldSockets) sweep(supervisors func() []int, forPort bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	due := len(h.held) >= h.kept+sweepAt
	for _, s := range h.held {
		if due = due || forPort && s.bound; due || !forPort {
			break
		}
	}
	if !due {
		return
	}
	inUse := map[inode]bool{}
	for _, p := range supervisor.Descendants(supervisors()...) {
		dir := "/proc/" + strconv.Itoa(p.ID) + "/fd/"
		_ = readFolder(dir, func(name string, _ os.FileMode) bool {
			var stat unix.Stat_t
			_ = unix.Stat(dir+name, &stat)
			inUse[inodeOf(&stat)] = true
			return true
		})
	}
	maps.DeleteFunc(h.held, func(id inode, s heldSocket) bool { return !inUse[id] && unix.Close(s.fd) == nil })
	h.kept = len(h.held)
}

func (h *heldSockets) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.held {
		unix.Close(s.fd)
	}
	h.held, h.closed = nil, true
}

// socket makes only sockets that can send nowhere until the broker connects them.
func (c *call) socket() error {
	family, kind, protocol := c.Int(0), c.Int(1)&socketType, c.Int(2)
	flags, inet := c.Int(1)&^socketType, family == unix.AF_INET || family == unix.AF_INET6
	switch {
	case family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE:
		return errContinue
	case family == unix.AF_UNIX && kind != unix.SOCK_STREAM:
		kind = unix.SOCK_SEQPACKET // Datagrams could go to any address, in memory that can't be checked.
	case family == unix.AF_UNIX:
	case !inet:
		return unix.EAFNOSUPPORT
	case kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP):
	case kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP):
	default:
		return unix.EPROTONOSUPPORT
	}
	fd, err := unix.Socket(family, kind|flags|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && inet {
		err = unix.BindToDevice(fd, "lo") // Only a privileged process can undo this.
	}
	if err != nil {
		unix.Close(fd)
		return err
	}
	if kind == unix.SOCK_DGRAM {
		// Programs ask about interfaces through such a socket. Shut down, it can't ever send.
		_ = unix.Shutdown(fd, unix.SHUT_WR)
		return c.hand(fd, flags&unix.SOCK_CLOEXEC != 0)
	}
	c.sockets.sweep(c.engine.runners.pids, false)
	c.result, err = c.Give(fd, flags&unix.SOCK_CLOEXEC != 0)
	c.sockets.put(heldSocket{inode: inodeOf(&stat), fd: fd, family: family})
	return err
}

// socketPair stands in for a pair of datagram sockets with one that can't be addressed elsewhere.
func (c *call) socketPair() error {
	flags := c.Int(1) &^ socketType
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|flags|unix.SOCK_CLOEXEC, c.Int(2))
	if err != nil {
		return err
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	var numbers []byte
	for _, fd := range pair {
		number, err := c.Give(fd, flags&unix.SOCK_CLOEXEC != 0)
		if err != nil {
			return err
		}
		numbers = binary.NativeEndian.AppendUint32(numbers, uint32(number))
	}
	return c.Write(c.Args[3], numbers)
}

// listen makes the socket one that the session's commands may connect to.
func (c *call) listen() error {
	if s, ok := c.sockets.take(c.fdLink(c.Int(0))); ok {
		c.engine.owned.add(possession{listener: s.inode.number})
		unix.Close(s.fd)
	}
	return errContinue
}

package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const tcpListen = 10

// listener is a listening TCP socket.
type listener struct {
	at    netip.AddrPort
	inode uint64
}

// listenersAt returns the inodes of the sockets that could accept a connection to a local address.
func listenersAt(host netip.Addr, port int) (inodes []uint64, err error) {
	all, err := askListeners(port)
	if err != nil {
		all, err = readListeners()
	}
	for _, l := range all {
		at := l.at.Addr().Unmap()
		if int(l.at.Port()) == port && (at == host || at.IsUnspecified() && (at.Is6() || host.Is4())) {
			inodes = append(inodes, l.inode)
		}
	}
	return inodes, err
}

// askListeners uses sock_diag, which takes microseconds but which a kernel may lack.
func askListeners(port int) (all []listener, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buffer := make([]byte, 8<<10)
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		// A netlink header, and an inet_diag_req_v2.
		request := make([]byte, unix.SizeofNlMsghdr+56)
		binary.NativeEndian.PutUint32(request, uint32(len(request)))
		binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
		binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
		request[16], request[17] = family, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(request[20:], 1<<tcpListen)
		binary.BigEndian.PutUint16(request[24:], uint16(port))
		if _, err := unix.Write(fd, request); err != nil {
			return nil, err
		}
		if all, err = receiveListeners(fd, buffer, all); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func receiveListeners(fd int, buffer []byte, all []listener) ([]listener, error) {
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			switch {
			case m.Header.Type == unix.NLMSG_DONE && len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) == 0:
				return all, nil
			case m.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(m.Data) < 72:
				return nil, unix.EPROTO
			}
			// An inet_diag_msg.
			at := netip.AddrFrom16([16]byte(m.Data[8:]))
			if m.Data[0] == unix.AF_INET {
				at = netip.AddrFrom4([4]byte(m.Data[8:]))
			}
			all = append(all, listener{netip.AddrPortFrom(at, binary.BigEndian.Uint16(m.Data[4:])), uint64(binary.NativeEndian.Uint32(m.Data[68:]))})
		}
	}
}

// readListeners uses /proc, which takes milliseconds.
func readListeners() (all []listener, err error) {
	v4, err := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6")
	for line := range strings.Lines(string(v4) + string(v6)) {
		fields := strings.Fields(line)
		if len(fields) < 10 || fields[3] != "0A" {
			continue
		}
		hexHost, hexPort, _ := strings.Cut(fields[1], ":")
		words, _ := hex.DecodeString(hexHost)
		for i := 0; i+4 <= len(words); i += 4 {
			binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
		}
		host, _ := netip.AddrFromSlice(words)
		port, _ := strconv.ParseUint(hexPort, 16, 16)
		number, _ := strconv.ParseUint(fields[9], 10, 64)
		all = append(all, listener{netip.AddrPortFrom(host, uint16(port)), number})
	}
	return all, err
}

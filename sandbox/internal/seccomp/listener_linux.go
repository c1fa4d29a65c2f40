package seccomp

import (
	"bytes"
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listener receives the calls that a filter hands over.
type Listener struct {
	wake int
	// mu keeps a late answer from going to a descriptor that has been closed.
	mu sync.RWMutex
	fd int
}

// Listen takes over a filter's listener.
func Listen(fd int) (*Listener, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	// Since Linux 6.6 the caller and the listener can take turns on one processor, which is far faster.
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return &Listener{fd: fd, wake: wake}, nil
}

// Call is a system call whose thread waits for an answer. Its arguments can't change, but the memory
// and the descriptors that they name can.
type Call struct {
	id     uint64
	Thread int32
	_      uint32
	Number int32
	_      uint32
	_      uint64
	Args   [6]uint64

	listener *Listener
	buffer   [256]byte
}

// Serve hands each call to handle, until the filter has no process left or Stop is called.
// A handler that answers later must copy the Call.
func (l *Listener) Serve(handle func(*Call)) {
	waiting := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}, {Fd: int32(l.wake), Events: unix.POLLIN}}
	for call := new(Call); ; {
		if _, err := unix.Poll(waiting, -1); err != nil {
			continue
		}
		if waiting[1].Revents != 0 || waiting[0].Revents&unix.POLLHUP != 0 {
			return
		}
		*call = Call{listener: l}
		if _, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(call)); err == nil {
			handle(call)
		}
	}
}

// Stop makes Serve return.
func (l *Listener) Stop() { _, _ = unix.Write(l.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) }

// Close makes every further call fail. Serve must have returned.
func (l *Listener) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	unix.Close(l.fd)
	unix.Close(l.wake)
	l.fd = -1
}

func (l *Listener) ioctl(request uintptr, arg unsafe.Pointer) (int, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(arg))
		if errno == 0 {
			return int(n), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// Int returns an argument of the C type int.
func (c *Call) Int(arg int) int { return int(int32(c.Args[arg])) }

// Waiting reports whether the thread still waits, and so whether its id still is its own.
func (c *Call) Waiting() bool {
	_, err := c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id))
	return err == nil
}

// Read copies the caller's memory.
func (c *Call) Read(address uint64, into []byte) error {
	return c.transfer(unix.ProcessVMReadv, address, into)
}

// Write changes the caller's memory.
func (c *Call) Write(address uint64, from []byte) error {
	if !c.Waiting() {
		return unix.ESRCH
	}
	return c.transfer(unix.ProcessVMWritev, address, from)
}

func (c *Call) transfer(move func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), address uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	n, err := move(int(c.Thread), []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
	if err == nil && n < len(data) {
		return unix.EFAULT
	}
	return err
}

// String copies the path that an argument points to.
func (c *Call) String(arg int) (string, error) {
	const page = 4096
	var text []byte
	for address, chunk := c.Args[arg], c.buffer[:]; len(text) < unix.PathMax; {
		part := chunk[:min(uint64(len(chunk)), page-address%page)] // The next page may not be mapped.
		if err := c.Read(address, part); err != nil {
			return "", err
		}
		if last, _, ended := bytes.Cut(part, []byte{0}); ended {
			return string(text) + string(last), nil
		}
		text, address = append(text, part...), address+uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Continue lets the kernel run the call. The caller can change its memory and descriptors first, so
// this must be safe whatever they hold.
func (c *Call) Continue() {
	_, _ = c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&response{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}))
}

// Return ends the call with a value, or with the errno in err.
func (c *Call) Return(value int, err error) {
	r := response{id: c.id, value: int64(value)}
	if err != nil {
		errno := unix.EIO
		errors.As(err, &errno)
		r = response{id: c.id, errno: -int32(errno)}
	}
	_, _ = c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

// Give copies a descriptor into the caller, and returns its number there.
func (c *Call) Give(fd int, closeOnExec bool) (int, error) {
	request := struct {
		id                           uint64
		flags, source, number, state uint32
	}{id: c.id, source: uint32(fd)}
	if closeOnExec {
		request.state = unix.O_CLOEXEC
	}
	return c.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&request))
}

// CanListen reports why no filter started from this process could have a listener, if so.
func CanListen() error {
	action := uint32(Notify)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action))); errno != 0 {
		return errno
	}
	if mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode == unix.SECCOMP_MODE_DISABLED {
		return nil
	}
	// A chain of filters can have one listener. Only trying tells whether ours has it already.
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends here, and with it a filter that allows everything.
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		program := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: give, K: uint32(Allow)}}
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
		if errno != 0 {
			result <- errno
			return
		}
		result <- unix.Close(int(fd))
	}()
	return <-result
}

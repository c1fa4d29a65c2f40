package supervisor

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// Name is the only argument of a program that is started to be a supervisor. Its Conn is descriptor 3.
const Name = "belay-supervisor"

// Kind says what a Message means.
type Kind uint32

// The messages to a supervisor.
const (
	// Start has the Fields program, folder, seccomp filter, Value arguments and the environment, and
	// the Files stdin, stdout, stderr and, if there is a filter, a Landlock ruleset.
	Start Kind = iota + 1
	// StartBrokered is Start for a filter that needs a listener.
	StartBrokered
	// Signal sends Value to the command's process group.
	Signal
	// Kill ends all processes.
	Kill
)

// The messages from a supervisor.
const (
	// Listener brings the filter's listener, which must be served before the command can start.
	Listener Kind = iota + 16
	// Started says that the program is running.
	Started
	// Failed ends a Start with the errno in Value, and the step that failed as its field.
	Failed
	// Ended says that no process is left. Value is the exit status; a field is a warning.
	Ended
)

// Message is what belay and a supervisor say to each other.
type Message struct {
	Kind   Kind
	Value  int
	Fields []string
	Files  []int
}

// Conn is one end of a stream socket. One goroutine may receive while others send.
type Conn struct {
	file    *os.File
	raw     syscall.RawConn
	sending sync.Mutex
}

// NewConn takes over a socket that doesn't block.
func NewConn(fd int) *Conn {
	c := &Conn{file: os.NewFile(uintptr(fd), Name)}
	c.raw, _ = c.file.SyscallConn() // It fails only for a nil file.
	return c
}

// Close closes the socket, and so ends a Receive.
func (c *Conn) Close() { c.file.Close() }

// Quiet reports whether the other end is still there, and has said nothing.
func (c *Conn) Quiet() (quiet bool) {
	_ = c.raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet
}

// whenReady makes a system call on the socket, waiting until it wouldn't block.
func whenReady(wait func(func(uintptr) bool) error, call func(fd int) error) (err error) {
	if failed := wait(func(fd uintptr) bool {
		err = call(int(fd))
		return !errors.Is(err, syscall.EAGAIN)
	}); failed != nil {
		return failed
	}
	return err
}

type header struct {
	kind                Kind
	value, fields, size uint32
}

const (
	headerSize = int(unsafe.Sizeof(header{}))
	maxFiles   = 4
)

// Send writes a message. The caller keeps its files.
func (c *Conn) Send(m Message) error {
	data := make([]byte, headerSize, 4<<10)
	for _, field := range m.Fields {
		n := len(field)
		data = append(append(data, byte(n), byte(n>>8), byte(n>>16), byte(n>>24)), field...)
	}
	*(*header)(unsafe.Pointer(&data[0])) = header{m.Kind, uint32(m.Value), uint32(len(m.Fields)), uint32(len(data) - headerSize)}
	var rights []byte
	if len(m.Files) > 0 {
		rights = syscall.UnixRights(m.Files...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(data) > 0 {
		var n int
		if err := whenReady(c.raw.Write, func(fd int) (err error) {
			n, err = syscall.SendmsgN(fd, data, rights, nil, syscall.MSG_NOSIGNAL)
			return err
		}); err != nil {
			return err
		}
		data, rights = data[n:], nil
	}
	return nil
}

// Receive reads a message. The caller must close its files.
func (c *Conn) Receive() (Message, error) {
	var h header
	var m Message
	if err := c.fill(unsafe.Slice((*byte)(unsafe.Pointer(&h)), headerSize), &m); err != nil {
		return m, err
	}
	data := make([]byte, h.size)
	if err := c.fill(data, &m); err != nil {
		return m, err
	}
	m.Kind, m.Value = h.kind, int(h.value)
	for range h.fields {
		end := 4 + (int(data[0]) | int(data[1])<<8 | int(data[2])<<16 | int(data[3])<<24)
		m.Fields, data = append(m.Fields, string(data[4:end])), data[end:]
	}
	return m, nil
}

func (c *Conn) fill(data []byte, m *Message) error {
	control := make([]byte, syscall.CmsgSpace(4*maxFiles))
	for len(data) > 0 {
		var n, controlSize int
		if err := whenReady(c.raw.Read, func(fd int) (err error) {
			n, controlSize, _, _, err = syscall.Recvmsg(fd, data, control, syscall.MSG_CMSG_CLOEXEC)
			return err
		}); err != nil {
			return err
		} else if n == 0 {
			return io.EOF
		}
		if messages, _ := syscall.ParseSocketControlMessage(control[:controlSize]); len(messages) > 0 {
			m.Files, _ = syscall.ParseUnixRights(&messages[0])
		}
		data = data[n:]
	}
	return nil
}

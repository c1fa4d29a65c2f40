package sandbox

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/sandbox/internal/seccomp"
)

// maxBlocked is how many of a command's calls may wait at once, each on a thread of belay's.
const maxBlocked = 256

// What a handler returns beside the call's own error.
var (
	errContinue = errors.New("left to the kernel")
	errLater    = errors.New("answered later")
)

// broker answers the system calls of one command.
type broker struct {
	engine *engine
	launch *launch
	access Access
	plan   *plan

	listener *seccomp.Listener
	serving  sync.WaitGroup
	blocked  atomic.Int32
	// ending is closed when the command has no process left.
	ending    chan struct{}
	sockets   heldSockets
	terminals []int
	// indexLock is the last that the command took. git holds it while it checks files out.
	indexLock string
	drafts    []draft
	// standIns are descriptors, by the paths that the command takes them to have.
	standIns map[string]int
	last     lastFolder
	search   search
}

// call is one system call in the broker's hands.
type call struct {
	*seccomp.Call
	*broker
	// result is what the call returns if it succeeds.
	result int
}

func (b *broker) serve(fd int) (err error) {
	if b.listener, err = seccomp.Listen(fd); err != nil {
		return err
	}
	b.ending, b.standIns = make(chan struct{}), map[string]int{}
	handlers := &b.engine.calls().handlers
	b.serving.Go(func() {
		c := &call{broker: b}
		b.listener.Serve(func(received *seccomp.Call) {
			c.Call, c.result = received, 0
			c.settleDrafts()
			c.answer(handlers[c.Number](c))
		})
		c.settleDrafts()
		c.refuseStandIns()
	})
	return nil
}

func (b *broker) stop() {
	if b.listener == nil {
		return
	}
	b.listener.Stop()
	b.serving.Wait()
	b.listener.Close()
	close(b.ending)
	b.sockets.close()
	b.last.descriptors.Close()
	for _, d := range b.drafts {
		d.file.Close()
	}
	for _, fd := range b.terminals {
		unix.Close(fd)
	}
}

func (c *call) answer(err error) {
	switch {
	case errors.Is(err, errContinue):
		c.Continue()
	case !errors.Is(err, errLater):
		c.Return(c.result, err)
	}
}

// later answers a call that may block, while the broker goes on.
func (c *call) later(handle handler) error {
	if c.blocked.Add(1) > maxBlocked {
		c.blocked.Add(-1)
		return unix.EAGAIN
	}
	received := *c.Call
	own := &call{Call: &received, broker: c.broker}
	go func() {
		defer own.blocked.Add(-1)
		own.answer(handle(own))
	}()
	return errLater
}

// hand makes a descriptor the call's result. The broker's own copy is closed before the caller goes
// on, since it would keep a program from running and a lock from being released.
func (c *call) hand(fd int, closeOnExec bool) (err error) {
	c.result, err = c.Give(fd, closeOnExec)
	unix.Close(fd)
	return err
}

// refuse reports a refusal, if there is one, and returns the call's error.
func (c *call) refuse(r *Refusal) error {
	if r == nil {
		return nil
	}
	if !c.isRoutine(r) {
		c.launch.report.refuse(*r)
	}
	return unix.EACCES
}

// isRoutine tells the refusals that programs meet in passing and get on without.
func (c *call) isRoutine(r *Refusal) bool {
	box := c.engine.box
	if strings.Contains(r.Target, "/go/telemetry") || strings.HasPrefix(r.Target, "/tmp/hsperfdata_") {
		return true
	}
	switch r.Need {
	case NeedRead:
		// Tools look for their settings in each folder above the project.
		return within(r.Target, box.workspace) && r.Target != box.workspace && r.Target != box.home || within("/sys", r.Target)
	case NeedWrite:
		// A grant for a folder that all programs share would be far more than any of them needs.
		shared := []string{"/.config", "/.config/go", "/.cache", "/.local", "/.local/share", "/.local/state"}
		tunesItself := within("/proc", r.Target) && !within("/proc/sys", r.Target)
		return tunesItself || strings.Contains(r.Target, "/__pycache__") || slices.Contains(shared, strings.TrimPrefix(r.Target, box.home))
	case NeedSocket:
		return strings.Contains(r.Target, "/nscd/") || within("/run/systemd", r.Target)
	}
	return false
}

// proc is the caller's folder in /proc.
func (c *call) proc() string { return "/proc/" + strconv.Itoa(int(c.Thread)) }

// sharesProcess reports whether the caller is a thread of the process with this id.
func (c *call) sharesProcess(id string) bool {
	return unix.Access(filepath.Join("/proc", id, "task", strconv.Itoa(int(c.Thread))), unix.F_OK) == nil
}

// procField returns a field near the start of a file such as /proc/self/status.
func procField(path, name string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var buffer [256]byte
	n, _ := unix.Read(fd, buffer[:])
	_, rest, _ := bytes.Cut(buffer[:max(n, 0)], []byte("\n"+name+":\t"))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	return string(value)
}

func umaskOf(proc string) uint32 {
	mask, err := strconv.ParseUint(procField(proc+"/status", "Umask"), 8, 32)
	if err != nil {
		return 0o077
	}
	return uint32(mask)
}

// newMode applies the caller's umask to a new file's mode. exact is false if belay's own umask will
// take more away, which then has to be put back.
func (c *call) newMode(requested int) (mode uint32, exact bool) {
	mode = uint32(requested) & 0o1777 &^ umaskOf(c.proc())
	return mode, mode&c.engine.umask() == 0
}

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/sandbox/internal/supervisor"
)

// maxIdle is how many supervisors are kept for later commands.
const maxIdle = 4

// runner is belay's end of one supervisor.
type runner struct {
	cmd  *exec.Cmd
	conn *supervisor.Conn
}

func startRunner() (*runner, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot start the sandbox's supervisor: %w", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "supervisor")
	defer theirs.Close()
	r := &runner{conn: supervisor.NewConn(pair[0]), cmd: &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{supervisor.Name}, Env: []string{"GOMAXPROCS=2"}, Dir: "/",
		ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	if err := r.cmd.Start(); err != nil {
		r.conn.Close()
		return nil, fmt.Errorf("cannot start the sandbox's supervisor: %w", err)
	}
	return r, nil
}

func (r *runner) stop() {
	r.conn.Close()
	_ = r.cmd.Wait()
}

// runners is a session's pool of supervisors.
type runners struct {
	mu         sync.Mutex
	idle, busy []*runner
	closed     bool
}

// warm starts a supervisor ahead, unless a command has been quicker.
func (p *runners) warm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle)+len(p.busy) == 0 {
		if r, err := startRunner(); err == nil {
			p.idle = append(p.idle, r)
		}
	}
}

func (p *runners) take() (*runner, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	for len(p.idle) > 0 {
		r := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if r.conn.Quiet() {
			p.busy = append(p.busy, r)
			return r, nil
		}
		r.stop()
	}
	r, err := startRunner()
	if err == nil {
		p.busy = append(p.busy, r)
	}
	return r, err
}

func (p *runners) give(r *runner, sound bool) {
	p.mu.Lock()
	p.busy = slices.DeleteFunc(p.busy, func(other *runner) bool { return other == r })
	keep := sound && !p.closed && len(p.idle) < maxIdle
	if keep {
		p.idle = append(p.idle, r)
	}
	p.mu.Unlock()
	if !keep {
		r.stop()
	}
}

// pids lists the supervisors that have a command.
func (p *runners) pids() []int {
	p.mu.Lock()
	defer p.mu.Unlock()
	pids := make([]int, len(p.busy))
	for i, r := range p.busy {
		pids[i] = r.cmd.Process.Pid
	}
	return pids
}

func (p *runners) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.idle {
		r.stop()
	}
	p.idle, p.closed = nil, true
}

// confinement is what holds one command.
type confinement struct {
	ruleset int
	filter  string
	// serve is given the filter's listener, and returns at once. Without it the filter gets none.
	serve func(listener int) error
	// release is called once no process is left, or none could be started.
	release func()
}

// supervised is a command that runs under a supervisor.
type supervised struct {
	pool   *runners
	report *report
	// release is called when no process is left.
	release func()

	mu     sync.Mutex
	runner *runner
}

var errSupervisorDied = errors.New("the sandbox's supervisor was killed")

// run starts a command, unconfined if c is nil.
func (p *runners) run(l *launch, c *confinement) (tree, error) {
	s := &supervised{pool: p, report: l.report, release: func() {}}
	if c != nil {
		s.release = c.release
	}
	r, err := p.take()
	if err != nil {
		s.release()
		return nil, err
	}
	s.runner = r
	m := supervisor.Message{Kind: supervisor.Start, Value: len(l.args), Fields: slices.Concat([]string{l.path, l.dir, ""}, l.args, l.env)}
	for _, f := range l.stdio {
		m.Files = append(m.Files, int(f.Fd()))
	}
	if c != nil {
		m.Fields[2], m.Files = c.filter, append(m.Files, c.ruleset)
		if c.serve != nil {
			m.Kind = supervisor.StartBrokered
		}
	}
	for err = r.conn.Send(m); err == nil; {
		switch m, err = r.conn.Receive(); m.Kind {
		case supervisor.Listener:
			if len(m.Files) == 0 || c.serve(m.Files[0]) != nil {
				s.end(false)
				return nil, fmt.Errorf("cannot start %s: %w", l.path, unix.EMFILE)
			}
		case supervisor.Started:
			return s, nil
		case supervisor.Failed:
			s.end(true)
			return nil, fmt.Errorf("cannot start %s: %w", l.path, os.NewSyscallError(m.Fields[0], syscall.Errno(m.Value)))
		}
	}
	s.end(false)
	return nil, errSupervisorDied
}

func (s *supervised) end(sound bool) {
	s.mu.Lock()
	r := s.runner
	s.runner = nil
	s.mu.Unlock()
	s.release()
	s.pool.give(r, sound)
}

func (s *supervised) send(m supervisor.Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.runner == nil {
		return os.ErrProcessDone
	}
	return s.runner.conn.Send(m)
}

func (s *supervised) signal(sig os.Signal) error {
	number, ok := sig.(syscall.Signal)
	if !ok {
		return fmt.Errorf("cannot send the signal %v", sig)
	}
	return s.send(supervisor.Message{Kind: supervisor.Signal, Value: int(number)})
}

func (s *supervised) kill() { _ = s.send(supervisor.Message{Kind: supervisor.Kill}) }

func (s *supervised) wait() (int, error) {
	m, err := s.runner.conn.Receive()
	s.end(err == nil)
	if err != nil {
		return 128 + int(unix.SIGKILL), errSupervisorDied
	}
	for _, warning := range m.Fields {
		s.report.warn(warning)
	}
	return m.Value, nil
}

package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == Name {
		// During init this goroutine holds the main thread, which therefore is never restricted.
		serve()
	}
}

type supervisor struct {
	conn *Conn

	mu sync.Mutex
	// leader is the command's first process, until it has been reaped.
	leader  int
	warning []string
	running sync.WaitGroup
}

// serve obeys belay until belay is gone, and then ends what is running.
func serve() {
	_ = syscall.SetNonblock(3, true) // Passing a file to a new process makes it block.
	s := &supervisor{conn: NewConn(3)}
	if closeAllOnExec() != nil || prctl(prSetChildSubreaper, 1) != nil || prctl(syscall.PR_SET_DUMPABLE, 0) != nil {
		syscall.Exit(1)
	}
	capForks()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	go func() {
		<-stop
		s.conn.Close()
	}()
	for {
		m, err := s.conn.Receive()
		switch {
		case err != nil:
			s.kill()
			s.running.Wait()
			syscall.Exit(0)
		case m.Kind == Start, m.Kind == StartBrokered:
			s.start(m)
		case m.Kind == Signal:
			s.signal(syscall.Signal(m.Value))
		case m.Kind == Kill:
			s.kill()
		}
	}
}

// closeAllOnExec keeps from commands the connection, and whatever belay's own parent left open.
func closeAllOnExec() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// start launches a command from a thread that ends afterwards, taking its restrictions with it.
func (s *supervisor) start(m Message) {
	s.mu.Lock() // Held until the leader is known, so that no signal is lost.
	s.warning = nil
	s.running.Add(1)
	go func() {
		runtime.LockOSThread()
		pid, step, err := s.launch(m)
		for _, fd := range m.Files {
			syscall.Close(fd)
		}
		s.leader = pid
		s.mu.Unlock()
		if err != nil {
			errno, _ := errors.AsType[syscall.Errno](err)
			_ = s.conn.Send(Message{Kind: Failed, Value: int(errno), Fields: []string{step}})
			s.running.Done()
			return
		}
		_ = s.conn.Send(Message{Kind: Started})
		go s.outlast(pid)
	}()
}

func (s *supervisor) launch(m Message) (pid int, step string, err error) {
	program, dir, filter, rest := m.Fields[0], m.Fields[1], m.Fields[2], m.Fields[3:]
	if filter != "" {
		listener, step, err := restrictThread(m.Files[3], []byte(filter), m.Kind == StartBrokered)
		if err != nil {
			return 0, step, err
		}
		if m.Kind == StartBrokered {
			err = s.conn.Send(Message{Kind: Listener, Files: []int{listener}})
			syscall.Close(listener)
		}
		if err != nil {
			return 0, "sendmsg", err
		}
	}
	pid, err = syscall.ForkExec(program, rest[:m.Value], &syscall.ProcAttr{
		Dir: dir, Env: rest[m.Value:], Sys: &syscall.SysProcAttr{Setsid: true},
		Files: []uintptr{uintptr(m.Files[0]), uintptr(m.Files[1]), uintptr(m.Files[2])},
	})
	return pid, "exec", err
}

// outlast waits for the leader, and then kills until no descendant is left.
func (s *supervisor) outlast(leader int) {
	defer s.running.Done()
	stopCounting := s.limitTasks()
	var status syscall.WaitStatus
	for {
		if pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil); pid == leader || errors.Is(err, syscall.ECHILD) {
			break
		}
	}
	stopCounting()
	s.mu.Lock()
	s.leader = 0
	warning := s.warning
	s.mu.Unlock()
	reapAll()
	code := status.ExitStatus()
	if status.Signaled() {
		code = 128 + int(status.Signal())
	}
	_ = s.conn.Send(Message{Kind: Ended, Value: code, Fields: warning})
}

func (s *supervisor) signal(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leader > 0 {
		_ = syscall.Kill(-s.leader, sig)
	}
}

// kill ends the leader, upon which outlast ends the rest. A session's leader can't leave its group.
func (s *supervisor) kill() { s.signal(syscall.SIGKILL) }

// reapAll kills and reaps descendants until none is left, or none that it may kill: an unconfined
// command can leave a process of another user.
func reapAll() {
	self := os.Getpid()
	for options := syscall.WNOHANG; ; {
		pid, err := syscall.Wait4(-1, nil, options|syscall.WALL, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if options = syscall.WNOHANG; pid != 0 {
			continue
		}
		foreign := false
		for _, p := range Descendants(self) {
			// Killing its group, which holds only descendants, also catches a process that keeps forking.
			if p.Group > 1 {
				_ = syscall.Kill(-p.Group, syscall.SIGKILL)
			}
			if err := syscall.Kill(p.ID, syscall.SIGKILL); p.Parent == self && err == nil {
				options = 0
			} else if p.Parent == self {
				foreign = true
			}
		}
		if foreign && options != 0 {
			return
		}
	}
}

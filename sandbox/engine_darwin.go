package sandbox

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/sandbox/internal/family"
	"github.com/belay-agent/belay/sandbox/internal/seatbelt"
)

const (
	unconfinedByDefault = false

	sandboxExec = "/usr/bin/sandbox-exec"
	// watchRole is the argument with which belay starts itself, to end commands if it dies.
	watchRole = "--sandbox-watch"
	proofTime = 20 * time.Second
)

// engine confines commands on macOS with a profile for each, once it has seen a profile enforced.
type engine struct {
	box *Box

	mu       sync.Mutex
	watcher  *exec.Cmd
	news     io.WriteCloser
	families []*family.Family
	// workspace is the last survey of it, which serves a command that can write nothing.
	workspace *survey
}

func newEngine(b *Box) *engine { return &engine{box: b} }

func protectSelf() {
	if len(os.Args) == 2 && os.Args[1] == watchRole {
		family.Table(processes).Watch(os.Stdin)
		os.Exit(0)
	}
}

func processes() map[int]int {
	const zombie = 5
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // Without them, the first process is still killed.
	parents := make(map[int]int, len(all))
	for _, p := range all {
		if p.Proc.P_stat != zombie {
			parents[int(p.Proc.P_pid)] = int(p.Eproc.Ppid)
		}
	}
	return parents
}

func (e *engine) warm() { e.box.Level() }
func (*engine) stop()   {}

func (e *engine) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watcher != nil {
		e.news.Close()
		_ = e.watcher.Wait() // It has nothing left to do.
	}
}

func (e *engine) level() Level {
	if err := e.prove(); err != nil {
		return Level{Name: "none", Detail: "macOS's sandbox failed its trial: " + err.Error() + "; --no-sandbox runs commands unconfined"}
	}
	return Level{Name: "seatbelt", Confined: true, Detail: "sandbox-exec, seen to stop a forbidden read, write and connection on this machine"}
}

func (e *engine) prove() error {
	if e.box.broken != nil {
		return e.box.broken
	}
	dir, err := os.MkdirTemp(e.box.scratch.base, "proof")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(context.Background(), proofTime)
	defer cancel()
	return seatbelt.Proof{Program: sandboxExec, Dir: dir, System: e.box.system().outermost(), Listening: listening}.Run(ctx)
}

func listening() ([]int, error) {
	output, err := exec.Command("/usr/sbin/netstat", "-an", "-p", "tcp").Output()
	if err != nil {
		return nil, fmt.Errorf("netstat can't list this machine's services: %w", err)
	}
	return seatbelt.Listening(string(output)), nil
}

// hidden finds the hidden paths below root.
func (e *engine) hidden(root string) map[string]finding {
	s := e.box.newScan(math.MaxInt64, nil)
	s.run(root, e.box.matcher().at(root, true))
	return s.found
}

func (e *engine) start(l *launch) (tree, error) {
	cmd := &exec.Cmd{Path: l.path, Args: l.args, Env: l.env, Dir: l.dir, Stdin: l.stdio[0], Stdout: l.stdio[1], Stderr: l.stdio[2]}
	if l.confined {
		profile, err := e.profile(l)
		if err != nil {
			return nil, fmt.Errorf("cannot set up the sandbox: %w", err)
		}
		cmd.Path, cmd.Args = sandboxExec, slices.Concat([]string{sandboxExec, "-p", profile.String(), l.path}, l.args[1:])
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.watch(); err != nil {
		return nil, fmt.Errorf("cannot start the process that ends commands with belay: %w", err)
	}
	started, err := family.Table(processes).Start(cmd, e.news)
	if err == nil && l.confined {
		e.families = append(e.families, started)
	}
	return foreignTree{started}, err
}

func (e *engine) watch() error {
	if e.watcher != nil {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: self, Args: []string{self, watchRole}, Env: []string{}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if e.news, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err = cmd.Start(); err == nil {
		e.watcher = cmd
	}
	return err
}

func (e *engine) profile(l *launch) (seatbelt.Profile, error) {
	b, access := e.box, e.box.Access(l.grant)
	b.scratch.claimNamed(l.args)
	e.mu.Lock()
	found := e.workspace
	e.mu.Unlock()
	if found == nil || len(access.write) > 0 {
		found = new(b.survey(b.roots(l.grant.Write, []string{b.workspace}).outermost()))
		e.mu.Lock()
		e.workspace = found
		e.mu.Unlock()
	}
	profile := access.profile(*found)
	for _, socket := range l.grant.Sockets {
		profile.Sockets = append(profile.Sockets, b.granted(socket))
	}
	ports, err := listening()
	open := slices.Concat(l.grant.Ports, e.sessionPorts(), []int{l.proxyPort})
	profile.ClosedPorts = slices.DeleteFunc(ports, func(port int) bool { return slices.Contains(open, port) })
	return profile, err
}

// sessionPorts lists what the session's other commands listen on.
func (e *engine) sessionPorts() []int {
	var pids []string
	e.mu.Lock()
	e.families = slices.DeleteFunc(e.families, func(f *family.Family) bool {
		members := f.Members()
		for _, pid := range members {
			pids = append(pids, strconv.Itoa(pid))
		}
		return len(members) == 0
	})
	e.mu.Unlock()
	if len(pids) == 0 {
		return nil
	}
	// lsof fails when it finds nothing, and on any failure the ports stay closed.
	output, _ := exec.Command("/usr/sbin/lsof", "-nP", "-Fn", "-a", "-iTCP", "-sTCP:LISTEN", "-p", strings.Join(pids, ",")).Output()
	return seatbelt.Held(string(output))
}

//go:build unix

package family

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Table returns the parent of each live process.
type Table func() map[int]int

// Members lists the processes in the session that leader began, and their descendants, parents first.
func (table Table) Members(leader int) []int {
	parents := table()
	inside := map[int]bool{}
	for pid := range parents {
		if session, err := unix.Getsid(pid); err == nil && session == leader {
			inside[pid] = true
		}
	}
	depths := map[int]int{}
	for pid := range parents {
		for up, steps := pid, 0; up > 1 && steps <= len(parents); up, steps = parents[up], steps+1 {
			if inside[up] {
				depths[pid] = steps
			}
		}
	}
	return slices.SortedFunc(maps.Keys(depths), func(a, b int) int { return depths[a] - depths[b] })
}

// end kills a family. It stops them all first, so that none forks or is orphaned unseen. A shell goes
// on when its job stops, and a job when its shell dies, so parents are stopped first and killed last.
func (table Table) end(leader int) {
	const patience = 5 * time.Second
	deadline := time.Now().Add(patience)
	var stopped []int
	for known := -1; known < len(stopped) && time.Now().Before(deadline); {
		known = len(stopped)
		for _, pid := range table.Members(leader) {
			if !slices.Contains(stopped, pid) {
				stopped = append(stopped, pid)
			}
			_ = unix.Kill(pid, unix.SIGSTOP) // It may just have ended.
		}
	}
	for _, pid := range slices.Backward(stopped) {
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	for len(stopped) > 0 && len(table.Members(leader)) > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// Watch reads the leaders of families that begin, and their negatives when they end. At the end of
// its input, which comes when belay dies, it kills those that are left.
func (table Table) Watch(news io.Reader) {
	living := map[int]bool{}
	for lines := bufio.NewScanner(news); lines.Scan(); {
		if pid, _ := strconv.Atoi(lines.Text()); pid > 1 {
			living[pid] = true
		} else {
			delete(living, -pid)
		}
	}
	for leader := range living {
		table.end(leader)
	}
}

// Family is a started command and all that it starts.
type Family struct {
	table   Table
	cmd     *exec.Cmd
	watcher io.Writer

	mu   sync.Mutex
	over bool
}

// Start runs cmd in a session of its own, which has no terminal, and tells a Watch of it.
func (table Table) Start(cmd *exec.Cmd, watcher io.Writer) (*Family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", cmd.Path, err)
	}
	fmt.Fprintln(watcher, cmd.Process.Pid)
	return &Family{table: table, cmd: cmd, watcher: watcher}, nil
}

// Members lists the family's processes.
func (f *Family) Members() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.over {
		return nil
	}
	return f.table.Members(f.cmd.Process.Pid)
}

// Signal sends a signal to the first process's group.
func (f *Family) Signal(s os.Signal) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if number, ok := s.(syscall.Signal); ok && !f.over {
		return unix.Kill(-f.cmd.Process.Pid, number)
	}
	return os.ErrProcessDone
}

// Kill ends the family.
func (f *Family) Kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.over {
		f.table.end(f.cmd.Process.Pid)
		_ = f.cmd.Process.Kill() // in case the table couldn't be read
	}
}

// Wait returns the first process's status, or 128 plus its signal, once the rest have been ended too.
func (f *Family) Wait() (int, error) {
	err := f.cmd.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.table.end(f.cmd.Process.Pid)
	f.over = true
	fmt.Fprintln(f.watcher, -f.cmd.Process.Pid)
	if f.cmd.ProcessState == nil {
		return 0, err
	}
	if status := f.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return f.cmd.ProcessState.ExitCode(), nil
}

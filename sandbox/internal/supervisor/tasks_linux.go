package supervisor

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
	"time"
)

const (
	// MaxTasks is how many processes and threads one command may have.
	MaxTasks = 4096
	// countEvery is how often a running command is held to MaxTasks.
	countEvery  = 25 * time.Millisecond
	rlimitNproc = 6
)

// Process is a line of the process table.
type Process struct {
	ID, Parent, Group, Threads int
}

// Lookup reads the process table's line for a process or thread.
func Lookup(id int) (Process, bool) {
	data, err := os.ReadFile("/proc/" + strconv.Itoa(id) + "/stat")
	// The name before the last parenthesis is the process's own choice.
	fields := bytes.Fields(data[bytes.LastIndexByte(data, ')')+1:])
	if err != nil || len(fields) < 18 {
		return Process{}, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(string(fields[i]))
		return n
	}
	return Process{ID: id, Parent: number(1), Group: number(2), Threads: number(17)}, true
}

// Descendants lists the processes below some others, parents first.
func Descendants(ancestors ...int) []Process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]Process{}
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := Lookup(id); ok {
				children[p.Parent] = append(children[p.Parent], p)
			}
		}
	}
	var found []Process
	for _, id := range ancestors {
		found = append(found, children[id]...)
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].ID]...)
		delete(children, found[i].ID)
	}
	return found
}

// machineTasks counts the machine's threads, without reading the process table.
func machineTasks() int {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info)
	return int(info.Procs)
}

// capForks has the kernel refuse forks well past MaxTasks, in case a runaway starves limitTasks. The
// kernel counts all of the user's tasks, and exempts root.
func capForks() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(rlimitNproc, &limit) == nil {
		limit.Cur = min(limit.Cur, uint64(machineTasks()+4*MaxTasks))
		limit.Max = limit.Cur
		_ = syscall.Setrlimit(rlimitNproc, &limit)
	}
}

// limitTasks kills the command when it has more than MaxTasks, until stop is called.
func (s *supervisor) limitTasks() (stop func()) {
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(countEvery)
		defer ticker.Stop()
		// The table is read only when the machine as a whole has gained enough tasks.
		for others := machineTasks(); ; {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			now := machineTasks()
			if others = min(others, now); now-others <= MaxTasks {
				continue
			}
			own := 0
			for _, p := range Descendants(os.Getpid()) {
				own += p.Threads
			}
			if others = now - own; own > MaxTasks {
				s.mu.Lock()
				s.warning = []string{"the command was killed for running more than " + strconv.Itoa(MaxTasks) + " processes and threads"}
				s.mu.Unlock()
				s.kill()
			}
		}
	}()
	return func() { close(done) }
}

package sandbox

import (
	"errors"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/sandbox/internal/supervisor"
)

// possession is something that one of a session's commands made, and that all of them may use.
type possession struct {
	// listener is a socket's inode.
	listener uint64
	// file is a unix socket's name, or one of git's files that the broker installed.
	file inode
	born unix.StatxTimestamp
	// abstract is a unix socket's name that is no file.
	abstract string
	// ipc is a System V object: the call that controls it, and its id.
	ipc [2]int
}

// identify names a file. Its birth time tells it from a later file with the same number.
func identify(dir int, name string) possession {
	var stat unix.Statx_t
	_ = unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat)
	return possession{file: inode{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino}, born: stat.Btime}
}

type owned struct {
	mu  sync.Mutex
	set map[possession]bool
}

func (o *owned) add(p possession) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.set == nil {
		o.set = map[possession]bool{}
	}
	o.set[p] = p != possession{} // That is what a missing file would match.
}

func (o *owned) has(p possession) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.set[p]
}

// close removes the System V objects, which would outlive the session.
func (o *owned) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for p := range o.set {
		if p.ipc[0] != 0 {
			_, _, _ = unix.Syscall6(uintptr(p.ipc[0]), uintptr(p.ipc[1]), unix.IPC_RMID, unix.IPC_RMID, 0, 0, 0)
		}
	}
}

// getIPC makes a System V object, or finds one that the session made.
func (c *call) getIPC(control, flagsArg int) error {
	get := func(flags int) (int, error) {
		args := c.Args
		args[flagsArg] = uint64(flags)
		id, _, errno := unix.Syscall(uintptr(c.Number), uintptr(args[0]), uintptr(args[1]), uintptr(args[2]))
		if errno != 0 {
			return 0, errno
		}
		return int(id), nil
	}
	flags := c.Int(flagsArg)
	var err error
	if flags&unix.IPC_CREAT != 0 || c.Int(0) == unix.IPC_PRIVATE {
		if c.result, err = get(flags | unix.IPC_EXCL); err == nil {
			c.engine.owned.add(possession{ipc: [2]int{control, c.result}})
		}
		if !errors.Is(err, unix.EEXIST) || flags&unix.IPC_EXCL != 0 {
			return err
		}
	}
	if c.result, err = get(flags &^ unix.IPC_CREAT); err == nil && !c.engine.owned.has(possession{ipc: [2]int{control, c.result}}) {
		return unix.EACCES
	}
	return err
}

func (c *call) useIPC(control int) error {
	if !c.engine.owned.has(possession{ipc: [2]int{control, c.Int(0)}}) {
		return unix.EACCES
	}
	return errContinue
}

// reachProcess lets a call go on if the process or group that it names is one of the session's.
func (c *call) reachProcess(id int) error {
	if id == 0 || id > 0 && c.sharesProcess(strconv.Itoa(id)) {
		return errContinue
	}
	if id == -1 {
		return unix.EPERM
	}
	supervisors := c.engine.runners.pids()
	// A group is the session's if any member is, because each command starts a session of its own.
	for p, ok := supervisor.Lookup(max(id, -id)); ok && (id > 0 || p.ID != -id || p.Group == -id); p, ok = supervisor.Lookup(p.Parent) {
		if slices.Contains(supervisors, p.Parent) {
			return errContinue
		}
	}
	if id < 0 && slices.ContainsFunc(supervisor.Descendants(supervisors...), func(p supervisor.Process) bool { return p.Group == -id }) {
		return errContinue
	}
	if errors.Is(unix.Kill(id, 0), unix.ESRCH) {
		return unix.ESRCH
	}
	return unix.EPERM
}

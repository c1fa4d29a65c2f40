package sandbox

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/sandbox/internal/seccomp"
)

// handler answers a system call. It returns errContinue to leave the call to the kernel.
type handler func(*call) error

// brokered is a system call that the filter hands to the broker, unless one of its cases applies.
type brokered struct {
	handle handler
	cases  []seccomp.Case
	// otherwise replaces handing it over, if it is set.
	otherwise seccomp.Action
}

const (
	writeFlags     = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
	namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	socketType = 0xf

	ioctlSetOwner, ioctlSetGroup = 0x8901, 0x8902
	ioctlSetAttributes           = 0x401c5820
	ioctlSetVersion              = 0x40087602

	ioctlFamily, ioctlBtrfs, ioctlBcachefs = 0xff00, 0x9400, 0xbc00

	ioPriorityOfProcess = 1
)

// fileCalls are all the ways to open, run or change a file by its name, and to change its metadata.
func fileCalls() map[int]brokered {
	calls := map[int]brokered{
		unix.SYS_OPENAT: {handle: func(c *call) error { return c.open(c.at(0), c.Int(2), c.Int(3)) },
			cases: []seccomp.Case{seccomp.HasAny(2, unix.O_PATH, seccomp.Allow)}},
	}
	for number, handle := range map[int]handler{
		unix.SYS_EXECVE:    func(c *call) error { return c.execute(cwd(0)) },
		unix.SYS_EXECVEAT:  func(c *call) error { return c.execute(c.at(0).with(c.Int(4))) },
		unix.SYS_MKDIRAT:   func(c *call) error { return c.mkdir(c.at(0), c.Int(2)) },
		unix.SYS_MKNODAT:   func(c *call) error { return c.mknod(c.at(0), c.Int(2)) },
		unix.SYS_UNLINKAT:  func(c *call) error { return c.unlink(c.at(0), c.Int(2)) },
		unix.SYS_SYMLINKAT: func(c *call) error { return c.symlink(0, c.at(1)) },
		unix.SYS_LINKAT:    func(c *call) error { return c.link(c.at(0), c.at(2), c.Int(4)) },
		unix.SYS_RENAMEAT:  func(c *call) error { return c.rename(c.at(0), c.at(2), 0) },
		unix.SYS_RENAMEAT2: func(c *call) error { return c.rename(c.at(0), c.at(2), uint(c.Int(4))) },
		unix.SYS_TRUNCATE:  func(c *call) error { return c.truncate(cwd(0), int64(c.Args[1])) },

		unix.SYS_FCHMOD:       func(c *call) error { return c.chmod(c.descriptor(0), c.Int(1)) },
		unix.SYS_FCHMODAT:     func(c *call) error { return c.chmod(c.at(0), c.Int(2)) },
		unix.SYS_FCHMODAT2:    func(c *call) error { return c.chmod(c.at(0).with(c.Int(3)), c.Int(2)) },
		unix.SYS_FCHOWN:       func(c *call) error { return c.chown(c.descriptor(0), c.Int(1), c.Int(2)) },
		unix.SYS_FCHOWNAT:     func(c *call) error { return c.chown(c.at(0).with(c.Int(4)), c.Int(2), c.Int(3)) },
		unix.SYS_UTIMENSAT:    func(c *call) error { return c.setTimes(c.atOrDescriptor(0).with(c.Int(3)), 2, nanoseconds) },
		unix.SYS_SETXATTR:     func(c *call) error { return c.setAttribute(cwd(0)) },
		unix.SYS_LSETXATTR:    func(c *call) error { return c.setAttribute(cwd(0).itself()) },
		unix.SYS_FSETXATTR:    func(c *call) error { return c.setAttribute(c.descriptor(0)) },
		unix.SYS_REMOVEXATTR:  func(c *call) error { return c.removeAttribute(cwd(0)) },
		unix.SYS_LREMOVEXATTR: func(c *call) error { return c.removeAttribute(cwd(0).itself()) },
		unix.SYS_FREMOVEXATTR: func(c *call) error { return c.removeAttribute(c.descriptor(0)) },
	} {
		calls[number] = brokered{handle: handle}
	}
	for number, handle := range olderFileCalls() {
		calls[number] = brokered{handle: handle}
	}
	return calls
}

// otherCalls are the ways to reach a socket, another process or its shared memory.
func otherCalls() map[int]brokered {
	allow, unsupported := seccomp.Allow, seccomp.Fail(unix.EAFNOSUPPORT)
	process := func(arg int) handler { return func(c *call) error { return c.reachProcess(c.Int(arg)) } }
	calls := map[int]brokered{
		unix.SYS_SOCKET: {handle: (*call).socket},
		unix.SYS_SOCKETPAIR: {handle: (*call).socketPair, cases: []seccomp.Case{
			seccomp.IsNot(0, unix.AF_UNIX, unsupported),
			seccomp.Masked(1, socketType, unix.SOCK_STREAM, allow), seccomp.Masked(1, socketType, unix.SOCK_SEQPACKET, allow),
		}},
		unix.SYS_BIND:    {handle: (*call).bind},
		unix.SYS_LISTEN:  {handle: (*call).listen},
		unix.SYS_CONNECT: {handle: (*call).connect},
		unix.SYS_SENDTO:  {handle: (*call).sendTo, cases: []seccomp.Case{noFastOpen(3), seccomp.Is(5, 0, allow)}},
		unix.SYS_FCNTL: {handle: process(2), otherwise: allow, cases: []seccomp.Case{
			seccomp.Is(1, unix.F_SETOWN, seccomp.Notify), seccomp.Is(1, unix.F_SETOWN_EX, seccomp.Fail(unix.EINVAL)),
			// A lease would stall whoever opens the file next: the broker, belay or the user's editor.
			seccomp.Is(1, unix.F_SETLEASE, seccomp.Fail(unix.EINVAL)),
		}},
		unix.SYS_IOPRIO_SET: {handle: process(1), cases: []seccomp.Case{
			seccomp.IsNot(0, ioPriorityOfProcess, seccomp.Fail(unix.EPERM)), seccomp.Is(1, 0, allow),
		}},
		unix.SYS_SETPRIORITY: {handle: process(1), cases: []seccomp.Case{
			seccomp.IsNot(0, unix.PRIO_PROCESS, seccomp.Fail(unix.EPERM)), seccomp.Is(1, 0, allow),
		}},
		unix.SYS_SHMGET: {handle: func(c *call) error { return c.getIPC(unix.SYS_SHMCTL, 2) }},
		unix.SYS_SEMGET: {handle: func(c *call) error { return c.getIPC(unix.SYS_SEMCTL, 2) }},
		unix.SYS_MSGGET: {handle: func(c *call) error { return c.getIPC(unix.SYS_MSGCTL, 1) }},
	}
	for _, number := range []int{
		unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO, unix.SYS_PRLIMIT64,
		unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR,
	} {
		calls[number] = brokered{handle: process(0), cases: []seccomp.Case{seccomp.Is(0, 0, allow)}}
	}
	for control, numbers := range map[int][]int{
		unix.SYS_SHMCTL: {unix.SYS_SHMAT}, unix.SYS_SEMCTL: {unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP}, unix.SYS_MSGCTL: {unix.SYS_MSGSND, unix.SYS_MSGRCV},
	} {
		for _, number := range append(numbers, control) {
			calls[number] = brokered{handle: func(c *call) error { return c.useIPC(control) }}
		}
	}
	return calls
}

// noFastOpen refuses to send with the flag that connects without connect.
func noFastOpen(arg int) seccomp.Case {
	return seccomp.HasAny(arg, unix.MSG_FASTOPEN, seccomp.Fail(unix.EOPNOTSUPP))
}

// refusedCalls would get round the broker, or reach what no grant opens.
func refusedCalls() []seccomp.Rule {
	denied := seccomp.Fail(unix.EPERM)
	only := func(number int, cases ...seccomp.Case) seccomp.Rule {
		return seccomp.Rule{Call: number, Cases: cases, Action: seccomp.Allow}
	}
	// Refused this, a program opens its new terminal by name, which the broker can judge.
	ioctl := only(unix.SYS_IOCTL, seccomp.Is(1, unix.TIOCGPTPEER, seccomp.Fail(unix.EINVAL)))
	for _, request := range []int64{
		unix.TIOCSTI, unix.TIOCLINUX, unix.TIOCSETD, ioctlSetOwner, ioctlSetGroup,
		unix.FS_IOC_SETFLAGS, ioctlSetAttributes, ioctlSetVersion, unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY,
	} {
		ioctl.Cases = append(ioctl.Cases, seccomp.Is(1, request, denied))
	}
	// Landlock doesn't see a subvolume being made, copied or removed. Cloning a file takes a descriptor to write it.
	ioctl.Cases = append(ioctl.Cases, seccomp.Is(1, unix.FICLONE, seccomp.Allow), seccomp.Is(1, unix.FICLONERANGE, seccomp.Allow),
		seccomp.Masked(1, ioctlFamily, ioctlBtrfs, denied), seccomp.Masked(1, ioctlFamily, ioctlBcachefs, denied))
	rules := []seccomp.Rule{
		ioctl,
		only(unix.SYS_SENDMSG, noFastOpen(2)), only(unix.SYS_SENDMMSG, noFastOpen(3)),
		only(unix.SYS_CLONE, seccomp.HasAny(0, namespaceFlags, denied)), only(unix.SYS_UNSHARE, seccomp.HasAny(0, namespaceFlags, denied)),
		only(unix.SYS_SECCOMP, seccomp.HasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, seccomp.Fail(unix.EBUSY))),
		// The broker couldn't read the arguments of a process that isn't dumpable.
		only(unix.SYS_PRCTL, seccomp.Is(0, unix.PR_SET_DUMPABLE, seccomp.Fail(0))),
	}
	// Programs fall back on older calls for these, whose arguments a filter can see.
	for _, number := range []int{
		unix.SYS_OPENAT2, unix.SYS_CLONE3, unix.SYS_PIDFD_SEND_SIGNAL, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
	} {
		rules = append(rules, seccomp.Rule{Call: number, Action: seccomp.Fail(unix.ENOSYS)})
	}
	for _, number := range []int{
		unix.SYS_SETNS, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT,
	} {
		rules = append(rules, seccomp.Rule{Call: number, Action: denied})
	}
	return rules
}

// callTable is the filter and the broker's handlers, made from one list so that they agree.
type callTable struct {
	handlers [512]handler
	// The filters differ in the reads that they hand over: thorough nearly all, lean none that starts at a
	// descriptor, light none of those that git's walk or a program's start makes, and bare none at all.
	// The others go to Landlock, which can't say what it refused.
	thorough, lean, light, bare string
}

func newCallTable() *callTable {
	t := &callTable{}
	rules := refusedCalls()
	for _, calls := range []map[int]brokered{fileCalls(), otherCalls()} {
		for number, c := range calls {
			t.handlers[number] = c.handle
			rule := seccomp.Rule{Call: number, Cases: c.cases, Action: seccomp.Notify}
			if c.otherwise != 0 {
				rule.Action = c.otherwise
			}
			rules = append(rules, rule)
		}
	}
	open := &rules[slices.IndexFunc(rules, func(r seccomp.Rule) bool { return r.Call == unix.SYS_OPENAT })]
	open.Cases = append(open.Cases, seccomp.HasAny(2, writeFlags, seccomp.Notify), seccomp.Is(0, unix.AT_FDCWD, seccomp.Notify),
		seccomp.HasAny(2, unix.O_DIRECTORY, seccomp.Allow))
	t.thorough = string(seccomp.Compile(rules))
	open.Action = seccomp.Allow
	t.lean = string(seccomp.Compile(rules))
	open.Cases = slices.Insert(open.Cases, len(open.Cases)-2, seccomp.HasAny(2, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, seccomp.Allow))
	t.light = string(seccomp.Compile(rules))
	flagsAt := map[int]int{unix.SYS_OPENAT: 2, sysOpen: 1}
	for i, r := range rules {
		if flags, ok := flagsAt[r.Call]; ok {
			rules[i].Cases, rules[i].Action = []seccomp.Case{seccomp.HasAny(flags, writeFlags, seccomp.Notify)}, seccomp.Allow
		}
	}
	t.bare = string(seccomp.Compile(rules))
	return t
}

// filter picks the lightest that will do. A command that only inspects makes nothing that Landlock doesn't know of.
func (t *callTable) filter(trapAll bool, l *launch) string {
	switch {
	case trapAll:
		return t.thorough
	case l.inspects && opensMany(l.line):
		return t.bare
	case l.inspects:
		return t.light
	}
	return t.lean
}

// opensMany guesses whether a line searches by opening each file by its path. A wrong guess costs time or an explanation.
func opensMany(line string) bool {
	line = " " + strings.Join(strings.Fields(line), " ") + " "
	return slices.ContainsFunc([]string{" rg ", " git grep ", " xargs ", " -exec "}, func(sign string) bool { return strings.Contains(line, sign) })
}

// brokerlessFilter goes with Landlock alone. Nothing judges a connection then, so there are no sockets.
func brokerlessFilter(abi int) string {
	denied := seccomp.Fail(unix.EACCES)
	rules := append(refusedCalls(),
		seccomp.Rule{Call: unix.SYS_SOCKET, Action: denied},
		seccomp.Rule{Call: unix.SYS_SOCKETPAIR, Cases: otherCalls()[unix.SYS_SOCKETPAIR].cases, Action: denied})
	if abi < 3 {
		rules = append(rules, seccomp.Rule{Call: unix.SYS_TRUNCATE, Action: denied})
	}
	return string(seccomp.Compile(rules))
}

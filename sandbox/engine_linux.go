package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/sandbox/internal/seccomp"
)

const unconfinedByDefault = false

// engine confines commands on Linux, the same way with or without namespaces and as any user.
//
// Landlock lets a command read what is wholly open to it and write nothing. A seccomp filter hands
// every change to a file, every connection and every signal to a broker in belay, which judges a
// copy of the arguments and then acts on what it judged. The broker only adds to what Landlock allows,
// so a race that it loses fails closed.
type engine struct {
	box     *Box
	abi     int
	runners runners
	index   index
	plans   plans
	owned   owned
	// changing is held from judging a change to files until it is made, for all of the session's
	// commands, so that none can rearrange what another's broker has just looked at.
	changing sync.Mutex
	// made counts the names that the brokers have made.
	made atomic.Int64

	calls func() *callTable
	umask func() uint32
	// brokerless says why the broker can't work here, or is empty.
	brokerless func() string
}

func newEngine(b *Box) *engine {
	e := &engine{box: b, calls: sync.OnceValue(newCallTable), brokerless: sync.OnceValue(whyNoBroker)}
	e.index.box, e.plans.engine = b, e
	e.umask = sync.OnceValue(func() uint32 { return umaskOf("/proc/self") })
	if abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 {
		e.abi = int(abi)
	}
	if b.opts.maxABI > 0 {
		e.abi = min(e.abi, b.opts.maxABI)
	}
	return e
}

func (e *engine) level() Level {
	const cure = "; --no-sandbox runs commands unconfined"
	switch why := e.brokerless(); {
	case e.abi == 0:
		return Level{Name: "none", Detail: "this kernel has no Landlock (Linux 5.14 or later, with landlock in its lsm= list)" + cure}
	case why == "":
		return Level{Name: "landlock", Confined: true, Detail: fmt.Sprintf("Landlock ABI %d with seccomp: every guarantee is in force", e.abi)}
	case e.box.opts.LandlockOnly && !e.box.opts.Required:
		return Level{Name: "landlock only", Confined: true, Partial: true, Detail: fmt.Sprintf(
			"Landlock ABI %d alone, because %s: secrets and protected paths in the workspace are open to commands, which have no network", e.abi, why)}
	default:
		return Level{Name: "none", Detail: why + "; sandbox.landlockOnly in tools.json confines commands to the workspace but closes nothing in it" + cure}
	}
}

func whyNoBroker() string {
	if err := seccomp.CanListen(); errors.Is(err, unix.EBUSY) {
		return "another sandbox already supervises belay's system calls"
	} else if err != nil {
		return "this kernel doesn't let belay supervise system calls with seccomp (" + err.Error() + ")"
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if n, _ := strconv.Atoi(strings.TrimSpace(string(scope))); n > 2 || n == 2 && os.Geteuid() != 0 {
		return "kernel.yama.ptrace_scope is above 1, so belay can't see what a command asks for"
	}
	if _, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0); err != nil {
		return "process_vm_readv is refused here, so belay can't see what a command asks for"
	}
	if self, err := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return "/proc doesn't show belay's own processes"
	}
	return ""
}

// warm does ahead what the first command would wait for.
func (e *engine) warm() {
	b := e.box
	if b.broken != nil {
		return
	}
	var all sync.WaitGroup
	defer all.Wait()
	all.Go(e.runners.warm)
	if !b.Level().Confined {
		return
	}
	if !b.opts.Single {
		all.Go(func() { e.hidden(b.workspace) })
	}
	all.Go(func() { b.matcher() })
	e.plans.warm()
	e.calls()
	b.confinedEnv()
}

// hidden finds the hidden paths below root.
func (e *engine) hidden(root string) map[string]finding { return e.index.hidden(root, true) }

func (e *engine) start(l *launch) (tree, error) {
	if !l.confined {
		return e.runners.run(l, nil)
	}
	access := e.box.Access(l.grant)
	if e.brokerless() != "" {
		return e.startBrokerless(l, access)
	}
	p, err := e.plans.take(access, l.inspects)
	if err != nil {
		return nil, fmt.Errorf("cannot set up the sandbox: %w", err)
	}
	b := &broker{engine: e, launch: l, access: access, plan: p}
	return e.runners.run(l, &confinement{
		ruleset: p.ruleset.fd, filter: e.calls().filter(p.trapAll, l), serve: b.serve,
		release: func() {
			b.stop()
			e.plans.give(p)
		},
	})
}

// startBrokerless confines a command with Landlock alone, which can close nothing in an open folder.
func (e *engine) startBrokerless(l *launch, a Access) (tree, error) {
	rules, err := newRuleset(e.abi)
	if err != nil {
		return nil, fmt.Errorf("cannot set up the sandbox: %w", err)
	}
	defer rules.close()
	for rights, paths := range map[uint64][]string{
		listRights:   a.list.outermost(),
		readRights:   append(e.box.system().outermost(), a.read.outermost()...),
		rules.rights: append(a.write.outermost(), e.box.cache, e.box.scratch.tmp, os.DevNull),
	} {
		for _, path := range paths {
			rules.allow(unix.AT_FDCWD, path, rights)
		}
	}
	return e.runners.run(l, &confinement{ruleset: rules.fd, filter: brokerlessFilter(e.abi), release: func() {}})
}

// stop makes work in the background end soon. close releases everything once it has.
func (e *engine) stop() { e.index.stop() }

func (e *engine) close() {
	e.runners.close()
	e.plans.close()
	e.index.close()
	e.owned.close()
}

package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

// maxRefusals bounds what one command's Result reports.
const maxRefusals = 32

// launch is a command made ready for the system.
type launch struct {
	path      string
	args, env []string
	dir       string
	stdio     [3]*os.File
	// confined is false for a command that gets only the clean environment and the tree kill.
	confined bool
	grant    Grant
	// inspects is set for a command that may write nothing, and runs no code of the project's.
	inspects bool
	// line is the command as it was written.
	line      string
	proxyPort int
	report    *report
}

// tree is a started command and all that it starts.
type tree interface {
	signal(os.Signal) error
	kill()
	// wait returns the first process's status once no process is left.
	wait() (code int, err error)
}

// report collects what the sandbox has to say about one command.
type report struct {
	mu       sync.Mutex
	refusals []Refusal
	warnings []string
}

func (r *report) refuse(refusal Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.refusals, refusal) {
		return
	}
	// The last refusal is the likeliest to have ended the command, so it is always kept.
	r.refusals = append(r.refusals[:min(len(r.refusals), maxRefusals-1)], refusal)
}

func (r *report) warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.warnings) < maxRefusals && !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

// Process is a running command.
type Process struct {
	tree   tree
	done   chan struct{}
	result Result
	err    error
}

// Run runs a command until it and all that it started have ended. A command that fails is no error.
// When ctx ends the whole tree is killed, and the Result comes with ctx's error.
func (b *Box) Run(ctx context.Context, c Command) (Result, error) {
	p, err := b.Start(ctx, c)
	if err != nil {
		return Result{}, err
	}
	return p.Wait()
}

// Start starts a command, which is killed when ctx ends or the Box is closed.
func (b *Box) Start(ctx context.Context, c Command) (*Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	confined, err := b.confines(c.Grant)
	if err != nil {
		return nil, err
	}
	l := &launch{dir: cmp.Or(c.Dir, b.workspace), confined: confined, grant: c.Grant, report: &report{}}
	l.inspects = (c.Inspects || c.Script != "" && c.Stdin == nil) && len(c.Grant.Write) == 0
	l.line = cmp.Or(c.Script, strings.Join(c.Args, " "))
	env := b.environment(c, confined)
	if l.inspects {
		env.set("GIT_OPTIONAL_LOCKS=0")
	}
	var pass *pass
	if confined {
		if pass, err = b.gate.admit(c, env); err != nil {
			return nil, err
		}
		l.proxyPort = pass.port
	}
	env.set(c.Grant.Env...)
	p, finish, err := b.launch(c, l, env)
	if err != nil {
		pass.end(l.report)
		return nil, err
	}
	go func() {
		stop := context.AfterFunc(ctx, p.Kill)
		p.result.Code, p.err = p.tree.wait()
		if !stop() {
			p.err = ctx.Err()
		}
		p.result.Dir = finish()
		p.result.Hosts = pass.end(l.report)
		l.report.mu.Lock()
		p.result.Refusals, p.result.Warnings = slices.Clone(l.report.refusals), slices.Clone(l.report.warnings)
		l.report.mu.Unlock()
		b.mu.Lock()
		delete(b.running, p)
		b.mu.Unlock()
		close(p.done)
	}()
	return p, nil
}

func (b *Box) environment(c Command, confined bool) environment {
	var env environment
	if confined {
		env = maps.Clone(b.confinedEnv())
	} else {
		env = maps.Clone(b.plainEnv())
		env.set(strings.Fields(proxyVariables + " " + desktopVariables)...)
	}
	if c.Script != "" {
		env.set(strings.Fields(unattended)...)
	}
	return env
}

// launch starts the process. Once it has ended, finish delivers the rest of its output and returns
// the shell's last working folder.
func (b *Box) launch(c Command, l *launch, env environment) (p *Process, finish func() string, err error) {
	if info, err := os.Stat(l.dir); err != nil || !info.IsDir() {
		return nil, nil, fmt.Errorf("the working folder %s no longer exists", l.dir)
	}
	lastDir := func() string { return "" }
	switch {
	case c.Script != "":
		l.path, l.args, lastDir, err = b.shellCommand(c.Script, l.dir)
	case len(c.Args) > 0:
		l.args = c.Args
		l.path, err = lookPath(c.Args[0], env["PATH"], l.dir)
	default:
		err = errors.New("there is no command to run")
	}
	if err != nil {
		return nil, nil, err
	}
	env["PWD"] = l.dir
	l.env = env.list()
	if slices.ContainsFunc(slices.Concat(l.args, l.env), func(s string) bool { return strings.ContainsRune(s, 0) }) {
		return nil, nil, errors.New("a command can't contain a NUL byte")
	}
	streams, err := connect(c)
	if err != nil {
		return nil, nil, err
	}
	l.stdio = streams.child
	p = &Process{done: make(chan struct{})}
	p.tree, err = b.engine.start(l)
	streams.started()
	if err != nil {
		streams.finish()
		return nil, nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running[p] = true; b.closed {
		p.Kill()
	}
	return p, func() string { streams.finish(); return lastDir() }, nil
}

// Wait returns once the command and all that it started have ended. It may be called many times.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Signal sends a signal to the command's process group.
func (p *Process) Signal(s os.Signal) error { return p.tree.signal(s) }

// Kill ends the command and all that it started. Wait tells when that is done.
func (p *Process) Kill() { p.tree.kill() }

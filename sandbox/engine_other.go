//go:build !linux

package sandbox

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
)

// unconfinedByDefault is set where the system offers no confinement at all.
const unconfinedByDefault = runtime.GOOS == "windows"

// engine starts commands on a system where belay can't confine them.
type engine struct {
	box *Box
}

func newEngine(b *Box) *engine { return &engine{b} }

func (*engine) warm()  {}
func (*engine) stop()  {}
func (*engine) close() {}
func protectSelf()     {}

func (*engine) level() Level {
	return Level{Name: "none", Detail: "belay can't confine commands on " + runtime.GOOS}
}

// hidden finds the hidden paths below root.
func (e *engine) hidden(root string) map[string]finding {
	s := e.box.newScan(math.MaxInt64, nil)
	s.run(root, e.box.matcher().at(root, true))
	return s.found
}

func (*engine) start(l *launch) (tree, error) {
	cmd := &exec.Cmd{Path: l.path, Args: l.args, Env: l.env, Dir: l.dir, Stdin: l.stdio[0], Stdout: l.stdio[1], Stderr: l.stdio[2]}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", l.path, err)
	}
	return child{cmd}, nil
}

type child struct {
	cmd *exec.Cmd
}

func (c child) signal(s os.Signal) error { return c.cmd.Process.Signal(s) }
func (c child) kill()                    { _ = c.cmd.Process.Kill() }

func (c child) wait() (int, error) {
	if err := c.cmd.Wait(); c.cmd.ProcessState == nil {
		return 0, err
	}
	return c.cmd.ProcessState.ExitCode(), nil
}

package sandbox

import (
	"math"

	"github.com/belay-agent/belay/sandbox/internal/job"
)

// unconfinedByDefault is set where the system offers no confinement at all.
const unconfinedByDefault = true

// engine starts commands on Windows, each in a job of its own. It confines nothing.
type engine struct {
	box *Box
}

func newEngine(b *Box) *engine { return &engine{b} }

func (*engine) warm()  {}
func (*engine) stop()  {}
func (*engine) close() {}
func protectSelf()     {}

func (e *engine) level() Level {
	outcome := "commands run with all of your rights"
	if e.box.opts.Required {
		outcome = "sandbox.required refuses every command; run belay in WSL"
	}
	return Level{Name: "none", Detail: "Windows has no confinement: " + outcome}
}

// hidden finds the hidden paths below root.
func (e *engine) hidden(root string) map[string]finding {
	s := e.box.newScan(math.MaxInt64, nil)
	s.run(root, e.box.matcher().at(root, true))
	return s.found
}

func (*engine) start(l *launch) (tree, error) {
	path, line, err := commandLine(l.path, l.args)
	if err != nil {
		return nil, err
	}
	started, err := job.Start(path, line, l.dir, l.env, l.stdio)
	return foreignTree{started}, err
}

//go:build !linux

package sandbox

import "os"

// foreignTree is a tree that another package keeps.
type foreignTree struct {
	keeper interface {
		Signal(os.Signal) error
		Kill()
		Wait() (int, error)
	}
}

func (t foreignTree) signal(s os.Signal) error { return t.keeper.Signal(s) }
func (t foreignTree) kill()                    { t.keeper.Kill() }
func (t foreignTree) wait() (int, error)       { return t.keeper.Wait() }

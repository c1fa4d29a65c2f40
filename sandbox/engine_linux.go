package sandbox

import (
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const unconfinedByDefault = false

type engine struct {
	box     *Box
	runners runners
}

func newEngine(b *Box) *engine { return &engine{box: b} }

func (e *engine) warm() {}

func (e *engine) close() { e.runners.close() }

func (e *engine) level() Level {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 {
		return Level{Name: "none", Detail: "this kernel has no Landlock"}
	}
	return Level{Name: "landlock", Confined: true, Detail: "Landlock alone"}
}

func (e *engine) hidden(root string) map[string]finding {
	s := e.box.newScan(math.MaxInt64, nil)
	s.run(root, e.box.matcher().at(root, true))
	return s.found
}

func (e *engine) start(l *launch) (tree, error) {
	if !l.confined {
		return e.runners.run(l, nil)
	}
	all := uint64(1<<15 - 1)
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&all)), 8, 0)
	if errno != 0 {
		return nil, errno
	}
	defer unix.Close(int(fd))
	add := func(rights uint64, paths ...string) {
		for _, path := range paths {
			if f, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
				for _, r := range []uint64{rights, rights & (7 | 1<<14)} {
					attr := unix.LandlockPathBeneathAttr{Allowed_access: r, Parent_fd: int32(f)}
					_, _, _ = unix.Syscall(unix.SYS_LANDLOCK_ADD_RULE, fd, 1, uintptr(unsafe.Pointer(&attr)))
				}
				unix.Close(f)
			}
		}
	}
	add(13, slices.Concat(e.box.system().outermost(), l.grant.Read)...)
	add(all, append([]string{"/dev/null", e.box.scratch.tmp, e.box.cache}, l.grant.Write...)...)
	return e.runners.run(l, &confinement{ruleset: int(fd), filter: "\x06\x00\x00\x00\x00\x00\xff\x7f", serve: func(listener int) func() {
		return func() { unix.Close(listener) }
	}})
}

//go:build linux || darwin

package files

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// ChmodDir sets the permissions of a folder in d.
func (d *Dir) ChmodDir(name string, mode fs.FileMode) error {
	bits := uint32(mode.Perm())
	for _, special := range specialBits {
		if mode&special.mode != 0 {
			bits |= special.bit
		}
	}
	err := unix.Fchmodat(d.fd, name, bits, unix.AT_SYMLINK_NOFOLLOW)
	if !errors.Is(err, unix.EOPNOTSUPP) && !errors.Is(err, unix.EPERM) {
		return d.fail("chmod", name, err)
	}
	// Linux before 6.6 lacks that call, and some container profiles refuse it.
	sub, err := d.Sub(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	return d.fail("chmod", name, unix.Fchmodat(sub.fd, ".", bits, 0))
}

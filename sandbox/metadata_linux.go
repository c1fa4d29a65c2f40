package sandbox

import (
	"encoding/binary"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxAttribute is the kernel's limit on an extended attribute.
const maxAttribute = 64 << 10

// mayAlter checks a change to a file itself. One that has no name at all, like a pipe, is the caller's.
func (c *call) mayAlter(t *target) error {
	switch {
	case !t.exists():
		return unix.ENOENT
	case t.path == "" && (t.stat.Nlink == 0 || t.kind() == unix.S_IFIFO || t.kind() == unix.S_IFSOCK), c.isOwnTerminal(t):
		return nil
	case t.path == "":
		return unix.EACCES
	}
	return c.refuse(c.access.writable(t.path, t.isDir()))
}

// alter changes a file's metadata, which Landlock doesn't guard.
func (c *call) alter(n name, act func(*target) error) error {
	return c.change(n, func(t *target) error {
		if err := c.mayAlter(t); err != nil {
			return err
		}
		return act(t)
	})
}

func (c *call) truncate(n name, size int64) error {
	return c.alter(n, func(t *target) error {
		if t.path == "" && !holdsAlready(t, unix.O_WRONLY) {
			return unix.EACCES
		}
		return unix.Truncate(fdPath(t.fd), size)
	})
}

func (c *call) chmod(n name, mode int) error {
	return c.change(n, func(t *target) error {
		if !c.isModeProbe(t, mode) {
			if err := c.mayAlter(t); err != nil {
				return err
			}
		}
		if t.kind() == unix.S_IFLNK {
			return unix.EOPNOTSUPP
		}
		if !t.isDir() {
			mode &^= unix.S_ISUID | unix.S_ISGID // Others could run such a program with the user's rights.
		}
		return unix.Chmod(fdPath(t.fd), uint32(mode))
	})
}

func (c *call) chown(n name, user, group int) error {
	return c.alter(n, func(t *target) error { return unix.Fchownat(t.fd, "", user, group, unix.AT_EMPTY_PATH) })
}

// The units that a call counts the parts of a second in.
const (
	nanoseconds  = time.Nanosecond
	microseconds = time.Microsecond
	seconds      = time.Second
)

func (c *call) setTimes(n name, arg int, unit time.Duration) error {
	var times []unix.Timespec
	if c.Args[arg] != 0 {
		data := make([]byte, 32)
		if unit == seconds {
			data = data[:16]
		}
		if err := c.Read(c.Args[arg], data); err != nil {
			return err
		}
		for _, one := range [][]byte{data[:len(data)/2], data[len(data)/2:]} {
			t := unix.Timespec{Sec: int64(binary.NativeEndian.Uint64(one))}
			if unit != seconds {
				t.Nsec = int64(binary.NativeEndian.Uint64(one[8:])) * int64(unit)
			}
			times = append(times, t)
		}
	}
	return c.alter(n, func(t *target) error { return unix.UtimesNanoAt(unix.AT_FDCWD, fdPath(t.fd), times, 0) })
}

// attributeName reads the name of an extended attribute that needs no privilege to change.
func (c *call) attributeName() (string, error) {
	attribute, err := c.String(1)
	if err == nil && !strings.HasPrefix(attribute, "user.") && !strings.HasPrefix(attribute, "system.posix_acl_") {
		err = unix.EOPNOTSUPP
	}
	return attribute, err
}

func (c *call) setAttribute(n name) error {
	attribute, err := c.attributeName()
	if err != nil {
		return err
	}
	if c.Args[3] > maxAttribute {
		return unix.E2BIG
	}
	value := make([]byte, c.Args[3])
	if c.Read(c.Args[2], value) != nil || !c.Waiting() {
		return unix.EFAULT
	}
	return c.alter(n, func(t *target) error { return unix.Setxattr(fdPath(t.fd), attribute, value, c.Int(4)) })
}

func (c *call) removeAttribute(n name) error {
	attribute, err := c.attributeName()
	if err != nil {
		return err
	}
	return c.alter(n, func(t *target) error { return unix.Removexattr(fdPath(t.fd), attribute) })
}

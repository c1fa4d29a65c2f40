package sandbox

import (
	"crypto/rand"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A program such as sed -i replaces a file by renaming a new one from beside it. Where that file was
// granted alone, the new one is a stand-in without a name, so that nothing else can appear in the folder.

const maxStandIns = 16

// isTemporary tells how mkstemp opens a file.
func isTemporary(flags, mode int) bool {
	return flags&(unix.O_ACCMODE|unix.O_EXCL) == unix.O_RDWR|unix.O_EXCL && mode == 0o600
}

func (c *call) mayStandIn(t *target) bool {
	for granted := range c.access.write {
		var stat unix.Stat_t
		if filepath.Dir(granted) == filepath.Dir(t.path) && unix.Lstat(granted, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			refusal := c.access.writable(t.path, false)
			return refusal != nil && refusal.Grantable && len(c.standIns) < maxStandIns
		}
	}
	return false
}

func (c *call) openStandIn(t *target, flags, requested int) error {
	mode, _ := c.newMode(requested)
	fd, err := unix.Openat(t.dir, ".", unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, mode)
	if err != nil {
		return c.refuse(c.access.writable(t.path, false))
	}
	c.dropStandIn(t.path)
	c.standIns[t.path] = fd
	c.result, err = c.Give(fd, flags&unix.O_CLOEXEC != 0)
	return err
}

func (c *call) dropStandIn(path string) bool {
	fd, ok := c.standIns[path]
	if ok {
		delete(c.standIns, path)
		unix.Close(fd)
	}
	return ok
}

// putStandIn renames the stand-in for path, if there is one.
func (c *call) putStandIn(path string, t *target) error {
	fd, ok := c.standIns[path]
	if !ok {
		return unix.ENOENT
	}
	if err := c.refuse(c.mayPut(t.path, unix.S_IFREG)); err != nil {
		return err
	}
	name := spareName + rand.Text()
	if err := unix.Linkat(unix.AT_FDCWD, fdPath(fd), t.dir, name, unix.AT_SYMLINK_FOLLOW); err != nil {
		return err
	}
	if err := unix.Renameat(t.dir, name, t.dir, t.name); err != nil {
		_ = unix.Unlinkat(t.dir, name, 0)
		return err
	}
	c.dropStandIn(path)
	c.made(t.path)
	return nil
}

// refuseStandIns reports those that the command meant to keep under their own names.
func (c *call) refuseStandIns() {
	for path := range c.standIns {
		_ = c.refuse(c.access.writable(path, false))
		c.dropStandIn(path)
	}
}

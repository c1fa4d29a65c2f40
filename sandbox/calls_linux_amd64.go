package sandbox

import "golang.org/x/sys/unix"

// sysOpen is how programs that are linked with musl open files.
const sysOpen = unix.SYS_OPEN

// olderFileCalls are the forms without a folder's descriptor, which newer architectures lack.
func olderFileCalls() map[int]handler {
	return map[int]handler{
		unix.SYS_OPEN:      func(c *call) error { return c.open(cwd(0), c.Int(1), c.Int(2)) },
		unix.SYS_CREAT:     func(c *call) error { return c.open(cwd(0), unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, c.Int(1)) },
		unix.SYS_MKDIR:     func(c *call) error { return c.mkdir(cwd(0), c.Int(1)) },
		unix.SYS_MKNOD:     func(c *call) error { return c.mknod(cwd(0), c.Int(1)) },
		unix.SYS_UNLINK:    func(c *call) error { return c.unlink(cwd(0), 0) },
		unix.SYS_RMDIR:     func(c *call) error { return c.unlink(cwd(0), unix.AT_REMOVEDIR) },
		unix.SYS_SYMLINK:   func(c *call) error { return c.symlink(0, cwd(1)) },
		unix.SYS_LINK:      func(c *call) error { return c.link(cwd(0), cwd(1), 0) },
		unix.SYS_RENAME:    func(c *call) error { return c.rename(cwd(0), cwd(1), 0) },
		unix.SYS_CHMOD:     func(c *call) error { return c.chmod(cwd(0), c.Int(1)) },
		unix.SYS_CHOWN:     func(c *call) error { return c.chown(cwd(0), c.Int(1), c.Int(2)) },
		unix.SYS_LCHOWN:    func(c *call) error { return c.chown(cwd(0).itself(), c.Int(1), c.Int(2)) },
		unix.SYS_UTIME:     func(c *call) error { return c.setTimes(cwd(0), 1, seconds) },
		unix.SYS_UTIMES:    func(c *call) error { return c.setTimes(cwd(0), 1, microseconds) },
		unix.SYS_FUTIMESAT: func(c *call) error { return c.setTimes(c.atOrDescriptor(0), 2, microseconds) },
	}
}

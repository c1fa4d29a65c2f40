package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ownTerminal can only be a terminal that the command made, since it starts in a session without one.
const ownTerminal = "/dev/tty"

func (c *call) open(n name, flags, mode int) error {
	if flags&unix.O_PATH != 0 {
		return errContinue
	}
	if flags&writeFlags == 0 && n.dir != unix.AT_FDCWD && c.isPlainSearch() {
		return errContinue
	}
	path, err := c.String(n.arg)
	if flags&unix.O_NOFOLLOW != 0 && !strings.HasSuffix(path, "/") || flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL {
		n = n.itself()
	}
	switch access := flags & unix.O_ACCMODE; {
	case flags&writeFlags == 0:
		if err != nil || path == "" || c.landlockDecides(n, path) {
			return errContinue
		}
		return c.openToRead(n, path, flags)
	case err != nil:
		return err
	case (path == os.DevNull || path == ownTerminal) && (access == unix.O_WRONLY || access == unix.O_RDWR):
		return errContinue
	}
	c.engine.changing.Lock()
	defer c.engine.changing.Unlock()
	t, err := c.locatePath(n, path)
	if err != nil {
		return err
	}
	defer t.close()
	return c.openToWrite(t, flags, mode)
}

// landlockDecides is the short way for most reads: those that Landlock allows, and those of nothing.
func (c *call) landlockDecides(n name, path string) bool {
	direct := n.flags&unix.AT_SYMLINK_NOFOLLOW != 0 && !strings.Contains(path, "/")
	if direct && n.dir != unix.AT_FDCWD && path != ".." && c.inCoveredFolder(n.dir) {
		return true
	}
	full, err := c.absolute(n.dir, path)
	if err != nil {
		return true
	}
	if strings.Contains(full, "/..") {
		return false
	}
	full = filepath.Clean(full)
	box := c.engine.box
	if strings.HasSuffix(full, goVersionList) {
		return false
	}
	if root, ok := c.plan.whole.above(full); ok && box.system()[root] && root != "/proc" {
		return true
	}
	if !direct {
		fd, err := pin(unix.AT_FDCWD, full, 0)
		if err != nil {
			return !errors.Is(err, unix.ELOOP)
		}
		unix.Close(fd)
	}
	return c.plan.covers(full)
}

// goVersionList ends the name of a module's versions in the user's module cache. That cache serves as a
// proxy, but knows only the versions that were downloaded, so the real proxy must be asked instead.
const goVersionList = "/@v/list"

func (c *call) openToRead(n name, path string, flags int) error {
	t, err := c.locatePath(n, path)
	if err != nil {
		return errContinue
	}
	defer t.close()
	box := c.engine.box
	switch {
	case strings.HasSuffix(t.path, goVersionList) && box.system().cover(t.path) && !c.access.read.cover(t.path):
		return unix.ENOENT
	case !t.exists(), t.kind() == unix.S_IFLNK, t.path == ownTerminal, t.path != "" && c.plan.covers(t.path):
		return errContinue
	case flags&unix.O_DIRECTORY != 0 && !t.isDir():
		return unix.ENOTDIR
	case holdsAlready(t, flags), c.isOwnTerminal(t):
		return c.reopen(t, flags)
	case t.path == "":
		return errContinue
	}
	check := c.access.CanRead
	if t.isDir() {
		check = c.access.CanList
	}
	// Programs open /tmp itself to work on their own files in it.
	if refusal := check(t.path, t.isDir()); refusal != nil && !slices.Contains(box.scratch.shared, t.path) {
		if c.plan.hasRuleAbove(t.path) {
			return errContinue
		}
		if isCargoConfig(box.home, path) {
			return c.handText("# The sandbox has a copy of this file, without credentials, in $CARGO_HOME.\n", flags)
		}
		return c.refuse(refusal)
	}
	if !isPlain(t) {
		return errContinue
	}
	return c.reopen(t, flags)
}

// isCargoConfig tells the user's own. Cargo reads it as that of a folder above the project, whatever
// CARGO_HOME says, and won't start if it can't.
func isCargoConfig(home, path string) bool {
	return strings.TrimSuffix(path, ".toml") == home+"/.cargo/config"
}

// handText answers an open with a file in memory.
func (c *call) handText(text string, flags int) error {
	fd, err := unix.MemfdCreate("text", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	_, _ = unix.Pwrite(fd, []byte(text), 0)
	return c.hand(fd, flags&unix.O_CLOEXEC != 0)
}

func (c *call) openToWrite(t *target, flags, mode int) error {
	switch {
	case flags&unix.O_TMPFILE == unix.O_TMPFILE && t.exists():
		if err := c.refuse(c.access.writable(filepath.Join(t.path, "#unnamed"), false)); err != nil {
			return err
		}
		return c.create(t.fd, ".", flags, mode)
	case !t.exists() && flags&unix.O_CREAT == 0:
		return unix.ENOENT
	case t.exists() && flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL:
		return unix.EEXIST
	case t.isDir(), t.slash:
		return unix.EISDIR
	case t.kind() == unix.S_IFLNK:
		return unix.ELOOP
	case c.mayDraft(t) && c.access.writable(t.path, false) != nil:
		return c.openDraft(t, flags)
	case !t.exists() && isTemporary(flags, mode) && c.mayStandIn(t):
		return c.openStandIn(t, flags, mode)
	case !t.exists() && c.isCheckedOut(t, flags):
		return c.create(t.dir, t.name, flags, mode)
	case !t.exists():
		return c.make(t, unix.S_IFREG, func() error { return c.create(t.dir, t.name, flags|unix.O_EXCL, mode) })
	case holdsAlready(t, flags), c.isOwnTerminal(t), isHarmlessDevice(t):
		return c.reopen(t, flags)
	case t.path == "/dev/ptmx" || t.path == "/dev/pts/ptmx":
		return c.openTerminal(t, flags)
	case t.path == "":
		return unix.EACCES
	}
	refusal := c.access.writable(t.path, false)
	if flags&writeFlags == unix.O_CREAT {
		refusal = c.access.CanRead(t.path, false)
	}
	if refusal == nil && !isPlain(t) {
		refusal = &Refusal{Need: NeedWrite, Target: t.path, Why: "it is not an ordinary file"}
	}
	if refusal != nil {
		return c.refuse(refusal)
	}
	c.noteRepository(t.path)
	return c.reopen(t, flags)
}

func (c *call) create(dir int, name string, flags, requested int) error {
	mode, exact := c.newMode(requested)
	fd, err := unix.Openat(dir, name, flags|unix.O_CLOEXEC|unix.O_NOCTTY, mode)
	if err != nil {
		return err
	}
	if !exact {
		_ = unix.Fchmod(fd, mode)
	}
	return c.hand(fd, flags&unix.O_CLOEXEC != 0)
}

func ownFlags(flags int) int {
	return flags&^(unix.O_CREAT|unix.O_EXCL|unix.O_NOFOLLOW) | unix.O_CLOEXEC | unix.O_NOCTTY
}

// reopen opens a pinned file for the caller.
func (c *call) reopen(t *target, flags int) error {
	if t.kind() == unix.S_IFIFO && flags&unix.O_NONBLOCK == 0 {
		return c.openFIFO(t, flags)
	}
	// Another process's lease on a file would stall the broker.
	fd, err := unix.Open(fdPath(t.fd), ownFlags(flags)|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	if flags&unix.O_NONBLOCK == 0 {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags&^unix.O_ASYNC)
	}
	return c.hand(fd, flags&unix.O_CLOEXEC != 0)
}

// openFIFO waits for the pipe's other end, or for the command's.
func (c *call) openFIFO(t *target, flags int) error {
	pinned, err := unix.FcntlInt(uintptr(t.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = c.later(func(c *call) error {
		opened := make(chan struct{})
		defer close(opened)
		go func() {
			defer unix.Close(pinned)
			releaseFIFO(pinned, c.ending, opened)
		}()
		fd, err := unix.Open(fdPath(pinned), ownFlags(flags), 0)
		if err != nil {
			return err
		}
		return c.hand(fd, flags&unix.O_CLOEXEC != 0)
	})
	if !errors.Is(err, errLater) {
		unix.Close(pinned)
	}
	return err
}

// releaseFIFO stands in for the other end once the command has ended, so that no open waits for ever.
func releaseFIFO(pinned int, ending, opened <-chan struct{}) {
	select {
	case <-opened:
		return
	case <-ending:
	}
	const flags = unix.O_RDWR | unix.O_NONBLOCK | unix.O_CLOEXEC
	fd, err := unix.Open(fdPath(pinned), flags, 0)
	var stat unix.Stat_t
	if errors.Is(err, unix.EACCES) && unix.Fstat(pinned, &stat) == nil && unix.Chmod(fdPath(pinned), 0o600) == nil {
		fd, err = unix.Open(fdPath(pinned), flags, 0)
		_ = unix.Chmod(fdPath(pinned), stat.Mode&0o7777)
	}
	if err == nil {
		defer unix.Close(fd)
	}
	select {
	case <-opened:
	case <-time.After(time.Minute):
	}
}

// isPlain reports whether opening t means the same whoever does it. A device or a file of /proc
// could take the broker for the caller.
func isPlain(t *target) bool {
	var fs unix.Statfs_t
	kind := t.kind()
	return (kind == unix.S_IFREG || kind == unix.S_IFDIR || kind == unix.S_IFIFO) && unix.Fstatfs(t.fd, &fs) == nil &&
		!slices.Contains([]int64{unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC}, fs.Type)
}

// isHarmlessDevice tells /dev/null, zero, full, random and urandom.
func isHarmlessDevice(t *target) bool {
	return t.kind() == unix.S_IFCHR && unix.Major(t.stat.Rdev) == 1 && slices.Contains([]uint32{3, 5, 7, 8, 9}, unix.Minor(t.stat.Rdev))
}

// holdsAlready reports whether the caller asks, as with /dev/stdout, for no more than a descriptor of its
// own allows. The kernel describes that descriptor in one read, so it can't be swapped in between.
func holdsAlready(t *target, flags int) bool {
	if t.held == "" || t.kind() != unix.S_IFCHR && !isPlain(t) || t.isDir() {
		return false
	}
	theirs, _ := os.ReadFile(strings.Replace(t.held, "/fd/", "/fdinfo/", 1))
	ours, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(t.fd))
	// The lines are the position, the flags, the mount and the inode.
	a, b := strings.Split(string(theirs), "\n"), strings.Split(string(ours), "\n")
	if len(a) < 4 || len(b) < 4 || !strings.HasPrefix(b[3], "ino:") || !slices.Equal(a[2:4], b[2:4]) {
		return false
	}
	held, err := strconv.ParseInt(strings.TrimPrefix(a[1], "flags:\t"), 8, 64)
	has, wants := int(held)&unix.O_ACCMODE, flags&unix.O_ACCMODE
	if err != nil || held&unix.O_PATH != 0 || has == unix.O_RDONLY && flags&unix.O_TRUNC != 0 {
		return false
	}
	return has == wants || has == unix.O_RDWR
}

// openTerminal makes a pseudo-terminal, and remembers its other side as the command's own.
func (c *call) openTerminal(t *target, flags int) error {
	fd, err := unix.Open(fdPath(t.fd), ownFlags(flags), 0)
	if err != nil {
		return err
	}
	c.terminals = slices.DeleteFunc(c.terminals, func(side int) bool {
		var stat unix.Stat_t
		return unix.Fstat(side, &stat) == nil && stat.Nlink == 0 && unix.Close(side) == nil
	})
	if side, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_PATH|unix.O_CLOEXEC); errno == 0 {
		c.terminals = append(c.terminals, int(side))
	}
	return c.hand(fd, flags&unix.O_CLOEXEC != 0)
}

// isOwnTerminal minds that a closed terminal, which has no link, leaves its number to the user's next.
func (c *call) isOwnTerminal(t *target) bool {
	return t.kind() == unix.S_IFCHR && slices.ContainsFunc(c.terminals, func(side int) bool {
		var stat unix.Stat_t
		return unix.Fstat(side, &stat) == nil && stat.Nlink > 0 && inodeOf(&stat) == inodeOf(&t.stat)
	})
}

// execute sees to it that a program which the command may run has a Landlock rule.
func (c *call) execute(n name) error {
	path, err := c.String(n.arg)
	if err != nil || path == "" || c.landlockDecides(n, path) {
		return errContinue
	}
	c.engine.changing.Lock()
	defer c.engine.changing.Unlock()
	t, err := c.locatePath(n, path)
	if err != nil {
		return errContinue
	}
	defer t.close()
	if t.kind() != unix.S_IFREG || t.stat.Mode&0o111 == 0 || t.dir < 0 || c.plan.hasRuleAbove(t.path) {
		return errContinue
	}
	if refusal := c.access.CanRead(t.path, false); refusal != nil {
		return c.refuse(refusal)
	}
	if c.access.writable(t.path, false) != nil || !c.plan.spares.replace(t) {
		c.launch.report.refuse(Refusal{Need: NeedRead, Target: t.path, Why: "this program is too new for this call to run, but the next call can"})
	}
	return errContinue
}

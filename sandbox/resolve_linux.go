package sandbox

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// name is how a system call names a file.
type name struct {
	// dir is the caller's descriptor that a relative path starts at.
	dir int
	// arg is the argument that points to the path, or noPath if dir is the file.
	arg   int
	flags int
}

const noPath = -1

func cwd(arg int) name                  { return name{dir: unix.AT_FDCWD, arg: arg} }
func (c *call) at(arg int) name         { return name{dir: c.Int(arg), arg: arg + 1} }
func (c *call) descriptor(arg int) name { return name{dir: c.Int(arg), arg: noPath} }

func (c *call) atOrDescriptor(arg int) name {
	if c.Args[arg+1] == 0 {
		return c.descriptor(arg)
	}
	return c.at(arg)
}

// with adds AT_ flags.
func (n name) with(flags int) name { n.flags |= flags; return n }

// itself names a symbolic link rather than its target.
func (n name) itself() name { return n.with(unix.AT_SYMLINK_NOFOLLOW) }

// target is a file, or the place for one, pinned so that what is judged is what is acted on.
type target struct {
	// path is real. It is empty for a pipe, a deleted file and the like.
	path string
	// dir and name are its place. dir is -1 if it was reached through a descriptor.
	dir  int
	name string
	// fd is -1 if there is no such file.
	fd   int
	stat unix.Stat_t
	// held is the caller's descriptor that led here, as a path in /proc.
	held string
	// slash is set if the path ended in one, and dots if in . or ..
	slash, dots bool
}

func (t *target) exists() bool { return t.fd >= 0 }
func (t *target) kind() uint32 { return t.stat.Mode & unix.S_IFMT }
func (t *target) isDir() bool  { return t.kind() == unix.S_IFDIR }

func (t *target) close() {
	for _, fd := range []int{t.dir, t.fd} {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}

// fdPath is a path to exactly the file behind one of belay's descriptors.
func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func readLink(path string) (string, error) {
	var short [256]byte
	n, err := unix.Readlink(path, short[:])
	if err != nil || n < len(short) {
		return string(short[:max(n, 0)]), err
	}
	long := make([]byte, unix.PathMax)
	n, err = unix.Readlink(path, long)
	return string(long[:max(n, 0)]), err
}

// fdLink is the caller's link in /proc for one of its descriptors.
func (c *call) fdLink(fd int) string {
	if fd == unix.AT_FDCWD {
		return c.proc() + "/cwd"
	}
	return c.proc() + "/fd/" + strconv.Itoa(fd)
}

// absolute puts the folder that it starts at before a relative path.
func (c *call) absolute(dir int, path string) (string, error) {
	if path[0] == '/' {
		return path, nil
	}
	base, err := readLink(c.fdLink(dir))
	switch {
	case errors.Is(err, unix.ENOENT):
		return "", unix.EBADF
	case err != nil:
		return "", err
	case base[0] != '/':
		return "", unix.ENOTDIR
	}
	return base + "/" + path, nil
}

// locate finds what a name means to the caller.
func (c *call) locate(n name) (*target, error) {
	path := ""
	if n.arg != noPath {
		var err error
		if path, err = c.String(n.arg); err != nil {
			return nil, err
		}
	}
	return c.locatePath(n, path)
}

// existing is locate for a file that must be there.
func (c *call) existing(n name) (*target, error) {
	t, err := c.locate(n)
	if err == nil && !t.exists() {
		t.close()
		return nil, unix.ENOENT
	}
	return t, err
}

func (c *call) locatePath(n name, path string) (*target, error) {
	if path == "" {
		if n.arg != noPath && n.flags&unix.AT_EMPTY_PATH == 0 {
			return nil, unix.ENOENT
		}
		return pinDescriptor(c.fdLink(n.dir))
	}
	full, err := c.absolute(n.dir, path)
	if err != nil {
		return nil, err
	}
	follow := n.flags&unix.AT_SYMLINK_NOFOLLOW == 0
	var t *target
	if err = unix.ELOOP; !strings.Contains(full, "/..") {
		t, err = pinPath(filepath.Clean(full), follow)
	}
	if errors.Is(err, unix.ELOOP) {
		t, err = c.walk(full, follow)
	}
	if err != nil {
		return nil, err
	}
	last := filepath.Base(path)
	t.slash, t.dots = strings.HasSuffix(path, "/"), last == "." || last == ".."
	switch {
	case t.exists() && !t.isDir() && (t.slash || t.dots):
		err = unix.ENOTDIR
	case !t.exists() && t.dots:
		err = unix.ENOENT
	default:
		return t, nil
	}
	t.close()
	return nil, err
}

// pinPath pins a clean path, and fails with ELOOP unless it is real. All that the broker does rests on
// this: however a path was arrived at, the file that is pinned is the one that the path names.
func pinPath(path string, follow bool) (*target, error) {
	t := &target{path: path, name: filepath.Base(path), fd: -1}
	var err error
	if t.dir, err = pin(unix.AT_FDCWD, filepath.Dir(path), unix.O_DIRECTORY); err != nil {
		return nil, err
	}
	flags := uint64(unix.O_NOFOLLOW)
	if follow {
		flags = 0
	}
	fd, err := pin(t.dir, t.name, flags)
	if err == nil {
		t.fd, err = fd, unix.Fstat(fd, &t.stat)
	}
	if err != nil && !errors.Is(err, unix.ENOENT) {
		t.close()
		return nil, err
	}
	return t, nil
}

// pinDescriptor pins the file behind one of the caller's descriptors.
func pinDescriptor(link string) (*target, error) {
	fd, err := unix.Open(link, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, unix.EBADF
	}
	t := &target{dir: -1, fd: fd, held: link}
	if err := unix.Fstat(fd, &t.stat); err != nil {
		t.close()
		return nil, err
	}
	var named unix.Stat_t
	if path, _ := readLink(fdPath(fd)); filepath.IsAbs(path) && unix.Lstat(path, &named) == nil && inodeOf(&named) == inodeOf(&t.stat) {
		t.path = path
	}
	return t, nil
}

// walk follows a path's links one by one, since the kernel would take /proc/self to be belay.
func (c *call) walk(path string, follow bool) (*target, error) {
	real := "/"
	for links := 0; ; {
		var part string
		if part, path, _ = strings.Cut(strings.TrimLeft(path, "/"), "/"); part == "" {
			return pinPath(real, false)
		}
		last := strings.Trim(path, "/") == ""
		if real == "/proc" && (part == "self" || part == "thread-self") {
			real = c.proc()
			continue
		}
		next := filepath.Join(real, part)
		if part == "." || part == ".." || last && !follow {
			real = next
			continue
		}
		if last && c.isOwnDescriptors(real) {
			return pinDescriptor(next)
		}
		link, err := readLink(next)
		switch {
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT) && last:
			real = next
			continue
		case err != nil:
			return nil, err
		case link[0] == '/':
			real = "/"
		}
		if path, links = link+"/"+path, links+1; links > maxLinks {
			return nil, unix.ELOOP
		}
	}
}

func (c *call) isOwnDescriptors(dir string) bool {
	parts := strings.Split(dir, "/")
	return len(parts) == 4 && parts[1] == "proc" && parts[3] == "fd" && c.sharesProcess(parts[2])
}

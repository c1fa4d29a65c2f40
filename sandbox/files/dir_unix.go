//go:build linux || darwin

package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dir is a pinned folder. Its methods take the name of one entry, and are safe for concurrent use.
type Dir struct {
	// Path is the folder's real path.
	Path string
	fd   int
}

// OpenDir pins the folder that path leads to, following symlinks.
func OpenDir(path string) (*Dir, error) {
	fd, err := openat(unix.AT_FDCWD, path, pinFlags, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	d := &Dir{fd: fd}
	if d.Path, err = realPath(fd); err != nil {
		d.Close()
		return nil, &fs.PathError{Op: "find the real path of", Path: path, Err: err}
	}
	return d, nil
}

// Close releases the folder.
func (d *Dir) Close() { _ = unix.Close(d.fd) }

// Sub pins a folder in d.
func (d *Dir) Sub(name string) (*Dir, error) {
	fd, err := openat(d.fd, name, pinFlags|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	return &Dir{Path: filepath.Join(d.Path, name), fd: fd}, nil
}

// Entries lists d in no particular order. Use Lstat rather than an entry's Info, which goes by path.
func (d *Dir) Entries() ([]fs.DirEntry, error) {
	fd, err := openat(d.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "list", Path: d.Path, Err: err}
	}
	f := os.NewFile(uintptr(fd), d.Path)
	defer f.Close()
	return f.ReadDir(-1)
}

// Lstat describes an entry.
func (d *Dir) Lstat(name string) (Info, error) {
	var st unix.Stat_t
	if err := retry(func() error { return unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return Info{}, d.fail("stat", name, err)
	}
	return infoOf(&st), nil
}

// Open opens a regular file for reading. It never blocks on a FIFO.
func (d *Dir) Open(name string) (*File, error) {
	return d.open(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
}

// Create makes a file that must not exist yet, and opens it for writing. The umask applies.
func (d *Dir) Create(name string, perm fs.FileMode) (*File, error) {
	return d.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, perm)
}

func (d *Dir) open(name string, flags int, perm fs.FileMode) (*File, error) {
	fd, err := openat(d.fd, name, flags|unix.O_NOFOLLOW, uint32(perm.Perm()))
	if errors.Is(err, unix.ELOOP) {
		return nil, &KindError{d.Join(name), fs.ModeSymlink}
	}
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	var st unix.Stat_t
	err = d.fail("stat", name, retry(func() error { return unix.Fstat(fd, &st) }))
	f := &File{Path: d.Join(name), Info: infoOf(&st), fd: fd}
	if err == nil && !f.Info.Mode.IsRegular() {
		err = &KindError{f.Path, f.Info.Mode}
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Readlink returns the target of a symlink.
func (d *Dir) Readlink(name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(d.fd, name, target[:])
	if err != nil {
		return "", d.fail("readlink", name, err)
	}
	return string(target[:n]), nil
}

// Symlink makes name a symlink to target.
func (d *Dir) Symlink(target, name string) error {
	return d.fail("symlink", name, unix.Symlinkat(target, d.fd, name))
}

// Mkdir makes a folder. The umask applies.
func (d *Dir) Mkdir(name string, perm fs.FileMode) error {
	return d.fail("mkdir", name, unix.Mkdirat(d.fd, name, uint32(perm.Perm())))
}

// Rename moves an entry within d, over any file of the new name.
func (d *Dir) Rename(from, to string) error {
	return d.fail("rename to", to, unix.Renameat(d.fd, from, d.fd, to))
}

// Remove deletes a file, a symlink or an empty folder.
func (d *Dir) Remove(name string) error {
	flags := 0
	if info, err := d.Lstat(name); err == nil && info.Mode.IsDir() {
		flags = unix.AT_REMOVEDIR
	}
	return d.fail("remove", name, unix.Unlinkat(d.fd, name, flags))
}

// validName accepts every name: here none has a second meaning.
func validName(string) error { return nil }

func openat(dir int, name string, flags int, perm uint32) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, perm)
		return err
	})
	return fd, err
}

// retry repeats a system call that a signal interrupted, as happens on network file systems.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

package files

import (
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const pinFlags = unix.O_RDONLY | unix.O_DIRECTORY

func realPath(fd int) (string, error) {
	path := new([unix.PathMax]byte)
	// The address travels as an int, so the buffer must not move.
	var pinner runtime.Pinner
	pinner.Pin(path)
	defer pinner.Unpin()
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETPATH, int(uintptr(unsafe.Pointer(path)))); err != nil {
		return "", err
	}
	return unix.ByteSliceToString(path[:]), nil
}

// storedName spells an entry as the disk does, so that ".ENV" is checked as ".env".
func (d *Dir) storedName(name string) string {
	fd, err := openat(d.fd, name, unix.O_EVTONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
	if err != nil {
		return name
	}
	defer unix.Close(fd)
	if path, err := realPath(fd); err == nil && name != "." && filepath.Dir(path) == d.Path {
		return filepath.Base(path)
	}
	return name
}

// Real returns the path by which the system knows the file that an absolute path leads to: without
// symlinks or firmlinks, and in the case and the form of accents that the disk has.
func Real(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return path, err // Opening a device may do something.
	}
	parent, name := path, "."
	if !info.IsDir() {
		parent, name = filepath.Split(path)
	}
	dir, err := OpenDir(parent)
	if err != nil {
		return path, nil // A folder that may only be passed through keeps its spelling.
	}
	defer dir.Close()
	return filepath.Join(dir.Path, dir.storedName(name)), nil
}

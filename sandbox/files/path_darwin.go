package files

import (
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

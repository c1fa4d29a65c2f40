package files

import (
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// Real returns the path by which the system knows the file that an absolute path leads to: without
// symlinks, junctions, substituted drives or short names, and in the case that the disk has.
func Real(path string) (string, error) {
	long := filepath.Clean(path)
	// Without its prefix, a path may have only 260 characters.
	if share, ok := strings.CutPrefix(long, `\\`); ok && !strings.HasPrefix(share, `?\`) {
		long = `\\?\UNC\` + share
	} else if !ok && filepath.IsAbs(long) {
		long = `\\?\` + long
	}
	name, err := windows.UTF16PtrFromString(long)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, 0, shareAll, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // Nothing was written.
	return finalPath(handle)
}

// realPath is Real for an entry of d.
func (d *Dir) realPath(name string) (string, error) {
	f, err := d.root.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return finalPath(windows.Handle(f.Fd()))
}

func finalPath(handle windows.Handle) (string, error) {
	var buffer []uint16
	for size := uint32(windows.MAX_PATH); size >= uint32(len(buffer)); {
		buffer = make([]uint16, size+1)
		var err error
		if size, err = windows.GetFinalPathNameByHandle(handle, &buffer[0], size+1, 0); err != nil {
			return "", err
		}
	}
	path := windows.UTF16ToString(buffer)
	if share, ok := strings.CutPrefix(path, `\\?\UNC\`); ok {
		return `\\` + share, nil
	}
	return filepath.Clean(strings.TrimPrefix(path, `\\?\`)), nil
}

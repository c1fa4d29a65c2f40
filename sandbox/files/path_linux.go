package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// O_PATH pins a folder that may be entered but not listed.
const pinFlags = unix.O_PATH | unix.O_DIRECTORY

func realPath(fd int) (string, error) {
	path, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(path, " (deleted)") {
		var st unix.Stat_t
		if unix.Fstat(fd, &st) != nil || st.Nlink == 0 {
			return "", fs.ErrNotExist
		}
	}
	return path, nil
}

// storedName is name: Linux reports a name as it was looked up, even where case doesn't matter.
func (d *Dir) storedName(name string) string { return name }

// Real returns the path by which the system knows the file that an absolute path leads to.
func Real(path string) (string, error) { return filepath.EvalSymlinks(path) }

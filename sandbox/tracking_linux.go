package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const maxGitConfig = 1 << 20

// installTracking lets git replace its protected configuration with one that only sets up tracking.
// It installs its own copy of what it checked, since the command may still have the new file open.
func (c *call) installTracking(source, t *target) bool {
	plain := func(t *target) bool { return t.kind() == unix.S_IFREG && t.stat.Size <= maxGitConfig }
	if t.name != "config" || source.path != t.path+".lock" || !strings.Contains(t.path, "/.git/") || !plain(source) || !plain(t) ||
		c.access.writable(source.path, false) != nil || c.access.CanRead(t.path, false) != nil {
		return false
	}
	before, err := os.ReadFile(fdPath(t.fd))
	if err != nil {
		return false
	}
	after, err := os.ReadFile(fdPath(source.fd))
	if err != nil || !differsOnlyInTracking(string(before), string(after)) {
		return false
	}
	f, err := os.CreateTemp(fdPath(t.dir), spareName)
	if err != nil {
		return false
	}
	defer os.Remove(f.Name())
	_, err = f.Write(after)
	_ = f.Chown(int(t.stat.Uid), int(t.stat.Gid))
	_ = f.Chmod(os.FileMode(t.stat.Mode & 0o777))
	if f.Close() != nil || err != nil || unix.Renameat(t.dir, filepath.Base(f.Name()), t.dir, t.name) != nil {
		return false
	}
	return unix.Unlinkat(source.dir, source.name, 0) == nil
}

package files

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/belay-agent/belay/internal/winpath"
)

// Abs returns the path that the model means by name, with its dots left alone. On Windows it also
// reads the names of Git Bash, and its error refuses a device or an unknown network share.
func Abs(dir, home, name string) (string, error) {
	if name == "~" || strings.HasPrefix(filepath.ToSlash(name), "~/") {
		name = home + name[1:]
	}
	switch {
	case runtime.GOOS == "windows":
		name = filepath.FromSlash(winpath.Abs(dir, winpath.FromGitBash(name, os.TempDir())))
		return name, winpath.Check(name, dir, home)
	case filepath.IsAbs(name):
		return name, nil
	}
	return dir + "/" + name, nil
}

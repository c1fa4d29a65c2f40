package layers

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// systemDir is under Program Files, since any user may create a folder in ProgramData. Windows is asked
// for the path, since any user may also set %ProgramFiles%.
func systemDir() string {
	dir, err := windows.KnownFolderPath(windows.FOLDERID_ProgramFiles, 0)
	if err != nil {
		dir = `C:\Program Files`
	}
	return filepath.Join(dir, "belay")
}

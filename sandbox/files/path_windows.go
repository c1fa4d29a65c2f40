package files

import (
	"strings"

	"golang.org/x/sys/windows"
)

// realPath asks the system for the name of an entry, which resolves junctions, case and short names.
func (d *Dir) realPath(name string) (string, error) {
	f, err := d.root.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	buffer := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetFinalPathNameByHandle(windows.Handle(f.Fd()), &buffer[0], uint32(len(buffer)), 0); err != nil {
		return "", err
	}
	path := windows.UTF16ToString(buffer)
	if share, ok := strings.CutPrefix(path, `\\?\UNC\`); ok {
		return `\\` + share, nil
	}
	return strings.TrimPrefix(path, `\\?\`), nil
}

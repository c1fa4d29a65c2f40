//go:build !windows

package layers

import "runtime"

// systemDir is the folder of the managed layer.
func systemDir() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/belay"
	}
	return "/etc/belay"
}

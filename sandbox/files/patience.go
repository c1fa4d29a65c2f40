package files

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"time"
)

// Patiently replaces or removes a file. Windows refuses that while somebody has the file open, as a
// virus scanner or another belay does for a moment, so there it keeps trying for two seconds.
func Patiently(change func() error) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := change()
		if err == nil || runtime.GOOS != "windows" || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			return err
		}
		if pause > time.Second {
			return fmt.Errorf("%w (does another program have it open?)", err)
		}
		time.Sleep(pause)
	}
}

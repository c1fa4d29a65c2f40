//go:build unix

package console

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

const defaultEditor = "vi"

// suspend stops the job, as Ctrl+Z does in a plain terminal, and returns when it is continued.
func suspend() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return err
	}
	select {
	case <-continued:
	case <-time.After(time.Second): // with no shell to continue it, the kernel doesn't stop a job
	}
	return nil
}

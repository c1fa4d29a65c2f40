//go:build unix

package sandbox

import (
	"os"
	"syscall"
)

// Signals lists those that are worth passing on to a command which stands in belay's place.
func Signals() []os.Signal {
	return []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH}
}

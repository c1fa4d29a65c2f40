//go:build unix

package sandbox

import (
	"io/fs"
	"os"
	"syscall"
)

func isUsers(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

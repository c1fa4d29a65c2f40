package sandbox

import (
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const keyFlag = "--api-key"

// protectSelf closes belay's memory and environment to the user's other processes, and wipes the key
// from its command line, which anybody may read.
func protectSelf() {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	for i, arg := range os.Args {
		if strings.HasPrefix(arg, keyFlag+"=") || i > 0 && os.Args[i-1] == keyFlag {
			// The strings of os.Args are the very bytes that the kernel shows.
			os.Args[i] = strings.Clone(arg)
			key := strings.TrimPrefix(arg, keyFlag+"=")
			shown := unsafe.Slice(unsafe.StringData(key), len(key))
			for j := range shown {
				shown[j] = '*'
			}
		}
	}
}

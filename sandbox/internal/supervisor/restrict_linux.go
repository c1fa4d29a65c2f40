package supervisor

import (
	"syscall"
	"unsafe"
)

const (
	prSetChildSubreaper = 36
	prSetNoNewPrivs     = 38

	capabilityVersion3 = 0x20080522
	capDACOverride     = 1 << 1

	sysLandlockRestrictSelf = 446

	seccompSetModeFilter = 1
	seccompSpecAllow     = 1 << 2
	seccompNewListener   = 1 << 3
	seccompWaitKillable  = 1 << 5
)

func prctl(option, value uintptr) error {
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_PRCTL, option, value, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// restrictThread confines the calling thread for good, and returns its filter's listener if asked to.
func restrictThread(ruleset int, filter []byte, listen bool) (listener int, step string, err error) {
	if err := prctl(prSetNoNewPrivs, 1); err != nil {
		return 0, "prctl", err
	}
	if err := dropCapabilities(); err != nil {
		return 0, "capset", err
	}
	if _, _, errno := syscall.RawSyscall(sysLandlockRestrictSelf, uintptr(ruleset), 0, 0); errno != 0 {
		return 0, "landlock", errno
	}
	program := syscall.SockFprog{Len: uint16(len(filter) / 8), Filter: (*syscall.SockFilter)(unsafe.Pointer(&filter[0]))}
	install := func(flags uintptr) (uintptr, syscall.Errno) {
		fd, _, errno := syscall.RawSyscall(sysSeccomp, seccompSetModeFilter, flags, uintptr(unsafe.Pointer(&program)))
		return fd, errno
	}
	flags := uintptr(seccompSpecAllow)
	if listen {
		flags |= seccompNewListener | seccompWaitKillable
	}
	// Since Linux 5.19 a signal can be kept from restarting a call that the broker is already making.
	fd, errno := install(flags)
	if errno == syscall.EINVAL {
		fd, errno = install(flags &^ seccompWaitKillable)
	}
	if errno != 0 {
		return 0, "seccomp", errno
	}
	return int(fd), "", nil
}

// dropCapabilities leaves root only the right to pass file modes, which it needs in a workspace of
// another owner. With no_new_privs set, exec doesn't bring the others back.
func dropCapabilities() error {
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	var sets [2]struct{ effective, permitted, inheritable uint32 }
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return errno
	}
	kept := sets[0].effective & capDACOverride
	clear(sets[:])
	sets[0].effective, sets[0].permitted = kept, kept
	if _, _, errno := syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets)), 0); errno != 0 {
		return errno
	}
	return nil
}

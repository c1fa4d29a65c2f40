package sandbox

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	listRights  = unix.LANDLOCK_ACCESS_FS_READ_DIR
	readRights  = listRights | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE
	deviceRight = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// fileRights are those that a rule on a file may have.
	fileRights = deviceRight | unix.LANDLOCK_ACCESS_FS_EXECUTE
)

// inode identifies a file, whatever its name.
type inode struct{ device, number uint64 }

func inodeOf(stat *unix.Stat_t) inode { return inode{stat.Dev, stat.Ino} }

func isDir(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// pin opens a path that has no symbolic link in it, for use as a handle only. With O_NOFOLLOW the
// last name may be a link, and is the one pinned.
func pin(dir int, path string, flags uint64) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | flags, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// ruleset is a Landlock ruleset. Its rules stick to inodes, which follow renames.
type ruleset struct {
	fd int
	// rights are all that this kernel can withhold.
	rights uint64
	// readable are the files and folders that have a rule to read them.
	readable map[inode]bool
}

// newRuleset withholds all that an ABI can.
func newRuleset(abi int) (*ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER - 1}
	if abi >= 2 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if abi >= 3 {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= 6 {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	return &ruleset{fd: int(fd), rights: attr.Handled_access_fs, readable: map[inode]bool{}}, nil
}

// allow adds a rule, and reports whether it could. A path without a rule stays closed.
func (r *ruleset) allow(dir int, path string, rights uint64) bool {
	fd, err := pin(dir, path, 0)
	if errors.Is(err, unix.ENOSYS) { // Inside another sandbox, which is belay's own perhaps.
		fd, err = unix.Openat(dir, path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return false
	}
	if !isDir(&stat) {
		rights &= fileRights
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.rights, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.fd), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno == 0 && rights&unix.LANDLOCK_ACCESS_FS_READ_FILE != 0 {
		r.readable[inodeOf(&stat)] = true
	}
	return errno == 0
}

func (r *ruleset) close() {
	if r != nil {
		unix.Close(r.fd)
	}
}

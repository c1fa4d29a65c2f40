package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const spareFolders, spareFiles = 12, 12

// spares are empty files and folders that get a Landlock rule before a command starts.
//
// What a command makes beside a hidden path, or directly in /tmp, lies below no rule. The broker can
// open it for the command, but it can't execute it. So a new folder there is really a spare moved into
// place, and a new program is copied into a spare when it is run.
type spares struct {
	// stores has one store for each mount that needs one.
	stores []*store
}

type store struct {
	dir string
	// lock is the folder, locked for as long as its session lives.
	lock           *os.File
	folders, files []string
	// lent are the folders that are in use, by the names that they had here.
	lent  map[inode]string
	names int
	// programs says where each of the files that are in use was put.
	programs map[string]string
}

// stock fills the stores, and reports whether there is a new spare.
func (s *spares) stock(b *Box, inWorkspace bool) (added bool) {
	if len(s.stores) == 0 {
		s.open(b.scratch.base)
	}
	if inWorkspace && !slices.ContainsFunc(s.stores, func(st *store) bool { return sameMount(st.dir, b.workspace) }) {
		for _, dir := range []string{b.cache, filepath.Join(b.workspace, ".git"), b.workspace} {
			if sameMount(dir, b.workspace) && s.open(dir) {
				removeAbandonedStores(dir)
				break
			}
		}
	}
	for _, st := range s.stores {
		for len(st.folders) < spareFolders && st.add(&st.folders, func(path string) error { return unix.Mkdir(path, 0o700) }) {
			added = true
		}
		for len(st.files) < spareFiles && st.add(&st.files, func(path string) error { return unix.Mknod(path, unix.S_IFREG|0o600, 0) }) {
			added = true
		}
	}
	return added
}

func (s *spares) open(parent string) bool {
	dir, err := os.MkdirTemp(parent, spareName)
	if err != nil {
		return false
	}
	lock, _ := lockFolder(dir) // Where nothing can be locked, nothing is taken for abandoned.
	s.stores = append(s.stores, &store{dir: dir, lock: lock, lent: map[inode]string{}, programs: map[string]string{}})
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600) == nil
}

func lockFolder(dir string) (*os.File, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	return f, unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
}

// removeAbandonedStores clears up after sessions that were killed. A store gets its .gitignore once it is locked.
func removeAbandonedStores(parent string) {
	_ = readFolder(parent, func(name string, _ os.FileMode) bool {
		if dir := filepath.Join(parent, name); strings.HasPrefix(name, spareName) && !isMissing(dir+"/.gitignore") {
			lock, err := lockFolder(dir)
			if err == nil {
				os.RemoveAll(dir)
			}
			lock.Close()
		}
		return true
	})
}

func sameMount(a, b string) bool {
	var x, y unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, a, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID|unix.STATX_TYPE, &x) == nil &&
		unix.Statx(unix.AT_FDCWD, b, 0, unix.STATX_MNT_ID, &y) == nil && x.Mode&unix.S_IFMT == unix.S_IFDIR &&
		x.Mnt_id == y.Mnt_id && x.Dev_major == y.Dev_major && x.Dev_minor == y.Dev_minor
}

func (st *store) add(list *[]string, create func(path string) error) bool {
	st.names++
	path := filepath.Join(st.dir, strconv.Itoa(st.names))
	if create(path) != nil {
		return false
	}
	*list = append(*list, path)
	return true
}

func (s *spares) paths() (all []string) {
	for _, st := range s.stores {
		all = slices.Concat(all, st.folders, st.files)
	}
	return all
}

// settle gives up the spares that a finished command has left in use.
func (s *spares) settle() {
	for _, st := range s.stores {
		st.files = slices.DeleteFunc(st.files, func(path string) bool {
			if st.programs[path] == "" || isUnused(path) && os.Truncate(path, 0) == nil {
				return false
			}
			os.Remove(path)
			return true
		})
		clear(st.lent)
		clear(st.programs)
	}
}

func isUnused(file string) bool {
	var stat unix.Stat_t
	return unix.Lstat(file, &stat) == nil && stat.Nlink == 1
}

func (s *spares) remove() {
	for _, st := range s.stores {
		os.RemoveAll(st.dir)
		st.lock.Close()
	}
}

// mkdir makes a folder out of a spare, if it can.
func (s *spares) mkdir(t *target, mode uint32) bool {
	var stat unix.Stat_t
	if unix.Fstat(t.dir, &stat) != nil || stat.Mode&unix.S_ISGID != 0 {
		return false
	}
	if _, err := unix.Getxattr(fdPath(t.dir), "system.posix_acl_default", nil); err == nil {
		return false // Only a folder that is made here inherits from here.
	}
	for _, st := range s.stores {
		if len(st.folders) == 0 {
			continue
		}
		spare := st.folders[len(st.folders)-1]
		_ = unix.UtimesNano(spare, nil)
		if unix.Chmod(spare, mode) == nil && unix.Lstat(spare, &stat) == nil && unix.Renameat2(unix.AT_FDCWD, spare, t.dir, t.name, unix.RENAME_NOREPLACE) == nil {
			st.folders, st.lent[inodeOf(&stat)] = st.folders[:len(st.folders)-1], spare
			return true
		}
	}
	return false
}

// rmdir takes back a folder that was a spare, if it is empty.
func (s *spares) rmdir(t *target) bool {
	for _, st := range s.stores {
		spare, ok := st.lent[inodeOf(&t.stat)]
		if !ok {
			continue
		}
		empty := true
		err := readFolder(fdPath(t.fd), func(string, os.FileMode) bool { empty = false; return false })
		if err == nil && empty && unix.Renameat(t.dir, t.name, unix.AT_FDCWD, spare) == nil {
			delete(st.lent, inodeOf(&t.stat))
			st.folders = append(st.folders, spare)
			_ = unix.Chmod(spare, 0o700)
			return true
		}
	}
	return false
}

// replace puts a copy of a program in its place. The spare keeps its name here as a second link, and
// so can serve again once the program has been deleted.
func (s *spares) replace(t *target) bool {
	for _, st := range s.stores {
		if !sameMount(st.dir, fdPath(t.dir)) {
			continue
		}
		for _, isFree := range []func(string) bool{isUnused, st.reclaim} {
			i := slices.IndexFunc(st.files, func(spare string) bool { return !isOpen(spare) && isFree(spare) })
			if i < 0 {
				continue
			}
			spare := st.files[i]
			st.files, st.programs[spare] = append(slices.Delete(st.files, i, i+1), spare), t.path
			defer os.Remove(spare + "~")
			return copyFile(t, spare) == nil && os.Link(spare, spare+"~") == nil && unix.Renameat(unix.AT_FDCWD, spare+"~", t.dir, t.name) == nil
		}
	}
	return false
}

// reclaim frees a spare, by putting an ordinary copy in the place of the program that it holds.
func (st *store) reclaim(spare string) bool {
	t, err := pinPath(st.programs[spare], false)
	if err != nil {
		return false
	}
	defer t.close()
	defer os.Remove(spare + "~")
	return t.exists() && identify(t.fd, "") == identify(unix.AT_FDCWD, spare) && copyFile(t, spare+"~") == nil &&
		unix.Renameat(unix.AT_FDCWD, spare+"~", t.dir, t.name) == nil && isUnused(spare)
}

// isOpen reports whether a program still runs from a file, or a shell still reads it: only then is a lease refused.
func isOpen(file string) bool {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer unix.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	return errors.Is(err, unix.EAGAIN)
}

func copyFile(t *target, spare string) error {
	from, err := os.Open(fdPath(t.fd))
	if err != nil {
		return err
	}
	defer from.Close()
	_ = os.Chmod(spare, 0o600)
	to, err := os.OpenFile(spare, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer to.Close()
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	if err := unix.UtimesNano(spare, []unix.Timespec{t.stat.Atim, t.stat.Mtim}); err != nil {
		return err
	}
	return to.Chmod(os.FileMode(t.stat.Mode & 0o777))
}

package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const spareFolders, spareFiles = 12, 6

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
	dir            string
	folders, files []string
	// lent are the folders that are in use, by the names that they had here.
	lent  map[inode]string
	names int
	// copied is set once a program has been put in one of the files.
	copied bool
}

// stock fills the stores, and reports whether there is a new spare.
func (s *spares) stock(b *Box, inWorkspace bool) (added bool) {
	if len(s.stores) == 0 {
		s.open(b.scratch.base)
	}
	if inWorkspace && !slices.ContainsFunc(s.stores, func(st *store) bool { return sameMount(st.dir, b.workspace) }) {
		for _, dir := range []string{b.cache, filepath.Join(b.workspace, ".git"), b.workspace} {
			if sameMount(dir, b.workspace) && s.open(dir) {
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
	s.stores = append(s.stores, &store{dir: dir, lent: map[inode]string{}})
	return os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600) == nil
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
		if clear(st.lent); !st.copied {
			continue
		}
		st.copied = false
		st.files = slices.DeleteFunc(st.files, func(path string) bool {
			if isUnused(path) && os.Truncate(path, 0) == nil {
				return false
			}
			os.Remove(path)
			return true
		})
	}
}

func isUnused(file string) bool {
	var stat unix.Stat_t
	return unix.Lstat(file, &stat) == nil && stat.Nlink == 1
}

func (s *spares) remove() {
	for _, st := range s.stores {
		os.RemoveAll(st.dir)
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
		st.copied = true
		for _, spare := range st.files {
			if !isUnused(spare) || copyFile(t, spare) != nil || os.Link(spare, spare+"~") != nil {
				continue
			}
			defer os.Remove(spare + "~")
			return unix.Renameat(unix.AT_FDCWD, spare+"~", t.dir, t.name) == nil
		}
	}
	return false
}

func copyFile(t *target, spare string) error {
	from, err := os.Open(fdPath(t.fd))
	if err != nil {
		return err
	}
	defer from.Close()
	_ = os.Chmod(spare, 0o600)
	to, err := os.OpenFile(spare, os.O_WRONLY|os.O_TRUNC, 0) // This fails while the last program in it still runs.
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

package sandbox

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A recursive search opens each file from a descriptor of its folder. These are the broker's short ways
// to leave such a read to Landlock. If one errs, Landlock refuses an open file.

// longSearch is how many reads make a search, which reports closed files by itself. It is also how
// many may pass before a change that no broker made is noticed.
const longSearch = 512

// search is what the broker knows of a command's reads.
type search struct {
	reads int
	// made is the engine's count when the folders were last looked at.
	made    int64
	changed bool
}

// isPlainSearch reports whether the command is deep in a search, among files that Landlock knows all of.
func (c *call) isPlainSearch() bool {
	s := &c.search
	if s.reads++; s.reads < longSearch || s.changed || c.plan.settled == nil {
		return false
	}
	if made := c.engine.made.Load(); made != s.made || s.reads%longSearch == 0 {
		s.made, s.changed = made, !unchanged(c.plan.settled)
	}
	return !s.changed
}

// lastFolder remembers where the last read started.
type lastFolder struct {
	// descriptors is the folder in /proc that lists those of thread.
	thread      int32
	descriptors *os.File
	inode       inode
	changed     unix.Timespec
	covered     bool
}

// inCoveredFolder takes one system call for each file of a recursive search.
func (c *call) inCoveredFolder(dir int) bool {
	last := &c.last
	if last.thread != c.Thread {
		last.descriptors.Close()
		last.thread = c.Thread
		last.descriptors, _ = os.OpenFile(c.proc()+"/fd", unix.O_PATH, 0)
	}
	var stat unix.Stat_t
	if unix.Fstatat(int(last.descriptors.Fd()), strconv.Itoa(dir), &stat, 0) != nil {
		return false
	}
	if last.inode != inodeOf(&stat) || last.changed != stat.Ctim {
		path, err := readLink(c.fdLink(dir))
		last.inode, last.changed, last.covered = inodeOf(&stat), stat.Ctim, err == nil && filepath.IsAbs(path) && c.plan.covers(path)
	}
	return last.covered
}

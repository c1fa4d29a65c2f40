package sandbox

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mayPut checks that a file of some kind may come to be at path.
func (c *call) mayPut(path string, kind uint32) *Refusal {
	refusal := c.access.writable(path, kind == unix.S_IFDIR)
	if refusal != nil && kind != unix.S_IFLNK && c.isTemplate(path, kind == unix.S_IFDIR) {
		return nil
	} else if refusal != nil || kind != unix.S_IFLNK {
		return refusal
	}
	// A link in place of a folder would give the closed paths below it other, open names.
	if m := c.engine.box.matcher(); m.at(path, false).leadsOn() || isAmongSubmodules(m.key(path)) && c.access.floats(path) {
		return &Refusal{Need: NeedWrite, Target: path, Why: "a link here would redirect a protected path"}
	}
	// A granted path is resolved for each call, so a link on its way would move the grant.
	g := c.launch.grant
	if slices.ContainsFunc(slices.Concat(g.Read, g.Write, g.List, g.Sockets), func(root string) bool {
		return !within(c.engine.box.workspace, path) && within(path, c.engine.box.granted(root))
	}) {
		return &Refusal{Need: NeedWrite, Target: path, Why: "a link here would redirect a grant"}
	}
	return nil
}

// mayTake checks that path may be removed or moved away.
func (c *call) mayTake(path string, isDir bool) *Refusal {
	if b := c.engine.box; path == b.workspace || path == b.cache || path == b.scratch.tmp {
		return &Refusal{Need: NeedWrite, Target: path, Why: "the session needs this folder"}
	}
	refusal := c.access.writable(path, isDir)
	if refusal != nil && (c.isTemplate(path, isDir) || c.isInstalled(path) && c.access.writable(path+".lock", false) == nil) {
		return nil
	}
	return refusal
}

// make creates a file at a free place, if the grant allows it.
func (c *call) make(t *target, kind uint32, create func() error) error {
	switch {
	case t.exists():
		return unix.EEXIST
	case t.slash && kind != unix.S_IFDIR:
		return unix.ENOENT
	}
	if err := c.refuse(c.mayPut(t.path, kind)); err != nil {
		return err
	}
	if err := create(); err != nil {
		return err
	}
	c.made(t.path)
	return nil
}

func (c *call) made(path string) {
	c.engine.made.Add(1)
	c.engine.box.scratch.record(path, true)
	c.noteRepository(path)
	if strings.HasSuffix(path, "/index.lock") {
		c.indexLock = path
	}
}

// change runs act on the place that a name stands for, while no other command changes files.
func (c *call) change(n name, act func(*target) error) error {
	c.engine.changing.Lock()
	defer c.engine.changing.Unlock()
	t, err := c.locate(n)
	if err != nil {
		return err
	}
	defer t.close()
	return act(t)
}

func (c *call) mkdir(n name, requested int) error {
	return c.change(n.itself(), func(t *target) error {
		return c.make(t, unix.S_IFDIR, func() error {
			mode, exact := c.newMode(requested)
			if !c.plan.covers(filepath.Dir(t.path)) && c.plan.spares.mkdir(t, mode) {
				return nil
			}
			return restoreMode(t, mode, exact, unix.Mkdirat(t.dir, t.name, mode))
		})
	})
}

// restoreMode gives a file that was just made what belay's own umask took from its mode.
func restoreMode(t *target, mode uint32, exact bool, err error) error {
	if err != nil || exact {
		return err
	}
	fd, err := pin(t.dir, t.name, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Chmod(fdPath(fd), mode)
}

func (c *call) mknod(n name, requested int) error {
	kind := uint32(requested) & unix.S_IFMT
	if kind != 0 && kind != unix.S_IFREG && kind != unix.S_IFIFO && kind != unix.S_IFSOCK {
		return unix.EPERM
	}
	return c.change(n.itself(), func(t *target) error {
		return c.make(t, kind, func() error {
			mode, exact := c.newMode(requested)
			return restoreMode(t, mode, exact, unix.Mknodat(t.dir, t.name, kind|mode, 0))
		})
	})
}

func (c *call) symlink(contentArg int, n name) error {
	content, err := c.String(contentArg)
	if err != nil || !c.Waiting() {
		return unix.EFAULT
	}
	return c.change(n.itself(), func(t *target) error {
		kind := uint32(unix.S_IFLNK)
		if isLinkProbe(t, content) {
			kind = unix.S_IFREG
		}
		return c.make(t, kind, func() error { return unix.Symlinkat(content, t.dir, t.name) })
	})
}

func (c *call) unlink(n name, flags int) error {
	return c.change(n.itself(), func(t *target) error {
		switch {
		case !t.exists() && c.dropStandIn(t.path):
			return nil
		case !t.exists():
			return unix.ENOENT
		case t.isDir() && flags&unix.AT_REMOVEDIR == 0:
			return unix.EISDIR
		case t.dots:
			return unix.EINVAL
		}
		err := c.refuse(c.mayTake(t.path, t.isDir()))
		if err == nil && (!t.isDir() || !c.plan.spares.rmdir(t)) {
			err = unix.Unlinkat(t.dir, t.name, flags)
		}
		if err == nil {
			c.engine.box.scratch.record(t.path, false)
		}
		return err
	})
}

// link gives a second name only to a file that could be written under its first, and won't become a
// secret when the user edits it.
func (c *call) link(from, to name, flags int) error {
	if from = from.with(flags & unix.AT_EMPTY_PATH); flags&unix.AT_SYMLINK_FOLLOW == 0 {
		from = from.itself()
	}
	return c.change(to.itself(), func(t *target) error {
		source, err := c.existing(from)
		if err != nil {
			return err
		}
		defer source.close()
		// Told this, programs make a copy instead.
		if source.path != "" && c.access.assuming(false).writable(source.path, source.isDir()) != nil || c.mayAlter(source) != nil {
			return unix.EXDEV
		}
		c.noteRepository(source.path)
		return c.make(t, source.kind(), func() error {
			if source.dir >= 0 {
				return unix.Linkat(source.dir, source.name, t.dir, t.name, 0)
			}
			return unix.Linkat(unix.AT_FDCWD, fdPath(source.fd), t.dir, t.name, unix.AT_SYMLINK_FOLLOW)
		})
	})
}

func (c *call) rename(from, to name, flags uint) error {
	if flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return unix.EINVAL
	}
	return c.change(to.itself(), func(t *target) error {
		source, err := c.locate(from.itself())
		if err != nil {
			return err
		}
		defer source.close()
		switch {
		case !source.exists() && flags == 0:
			return c.putStandIn(source.path, t)
		case !source.exists():
			return unix.ENOENT
		case source.dots || t.dots:
			return unix.EBUSY
		case t.slash && !source.isDir():
			return unix.ENOTDIR
		case t.exists() && flags&unix.RENAME_NOREPLACE != 0:
			return unix.EEXIST
		}
		refusal := c.mayMove(source, t.path)
		if refusal != nil && flags == 0 && c.installConfig(source, t) {
			return nil
		}
		if refusal == nil && t.exists() {
			if refusal = c.mayTake(t.path, t.isDir()); refusal == nil && flags&unix.RENAME_EXCHANGE != 0 {
				refusal = c.mayMove(t, source.path)
			}
		}
		if refusal != nil {
			return c.refuse(refusal)
		}
		if err := unix.Renameat2(source.dir, source.name, t.dir, t.name, flags); err != nil {
			return err
		}
		c.engine.box.scratch.record(source.path, flags&unix.RENAME_EXCHANGE != 0)
		c.made(t.path)
		c.last.inode = inode{}
		return nil
	})
}

// mayMove checks all in a folder under both its old name and its new.
func (c *call) mayMove(source *target, to string) *Refusal {
	if b := c.engine.box; b.isOwn(source.path) && b.isOwn(to) && !strings.Contains(source.path+to, spareName) {
		return c.mayTake(source.path, source.isDir())
	}
	if !source.isDir() && source.stat.Nlink > 1 {
		if refusal := c.access.assuming(false).closed(NeedRead, to, false); refusal != nil {
			return refusal // Its other name would show the secret that the user puts in it.
		}
	}
	return c.mayMoveTree(source.path, to, source.kind())
}

func (c *call) mayMoveTree(from, to string, kind uint32) (refusal *Refusal) {
	if refusal = c.mayTake(from, kind == unix.S_IFDIR); refusal != nil {
		return refusal
	}
	if refusal = c.mayPut(to, kind); refusal != nil {
		return refusal
	}
	if c.noteRepository(to); kind != unix.S_IFDIR {
		return nil
	}
	err := readFolder(from, func(name string, mode fs.FileMode) bool {
		kind := uint32(unix.S_IFREG)
		if mode.IsDir() {
			kind = unix.S_IFDIR
		} else if mode&fs.ModeSymlink != 0 {
			kind = unix.S_IFLNK
		}
		refusal = c.mayMoveTree(from+"/"+name, to+"/"+name, kind)
		return refusal == nil
	})
	if err != nil {
		return &Refusal{Need: NeedWrite, Target: from, Why: "what is in it can't be checked"}
	}
	return refusal
}

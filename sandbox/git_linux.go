package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Everyday git writes protected paths: to track a branch, start a repository, or add a worktree or a
// submodule. The broker lets it where it can see that what is written runs no code. It always installs
// its own copy of what it checked, since the command may still have the file open.

const maxGitFile = 1 << 20

// isGitFolder reports whether dir holds a repository that the command may work in, and whose settings are protected.
func (c *call) isGitFolder(dir string) bool {
	// The repository of a linked worktree is granted by itself, and may be bare.
	isLinked := c.access.write[dir] && dir != c.engine.box.workspace && !isMissing(dir+"/worktrees")
	return (isLinked || strings.Contains(dir+"/", "/.git/")) && c.access.writable(dir+"/config.lock", false) == nil &&
		c.access.closed(NeedWrite, dir+"/config", false) != nil
}

// isInstalled reports whether the broker put the file at path there for this session.
func (c *call) isInstalled(path string) bool {
	return strings.Contains(path, "/.git") && c.engine.owned.has(identify(unix.AT_FDCWD, path))
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return os.IsNotExist(err)
}

// isTemplate tells the hooks folder and its samples, in a repository that the session is setting up.
func (c *call) isTemplate(path string, isDir bool) bool {
	hooks := path
	if !isDir && strings.HasSuffix(path, ".sample") {
		hooks = filepath.Dir(path)
	} else if !isDir {
		return false
	}
	dir, ok := strings.CutSuffix(hooks, "/hooks")
	return ok && c.isGitFolder(dir) && (isMissing(dir+"/config") || c.isInstalled(dir+"/config"))
}

// isAmongSubmodules reports whether path is below the folder in which git keeps their repositories.
func isAmongSubmodules(path string) bool {
	_, inner, _ := strings.Cut(path, "/.git/")
	return strings.Contains("/"+inner, "/modules/")
}

// isModeProbe tells how git init learns whether modes work. Refused, it would settle on no.
func (c *call) isModeProbe(t *target, mode int) bool {
	dir, ok := strings.CutSuffix(t.path, "/config")
	return ok && t.kind() == unix.S_IFREG && (t.stat.Mode^uint32(mode))&0o7777 == unix.S_IXUSR && c.isGitFolder(dir)
}

// isLinkProbe tells how git init learns whether links work. This one leads to a place as protected as its own.
func isLinkProbe(t *target, content string) bool {
	return content == "testing" && len(t.name) == len("tXXXXXX") && t.name[0] == 't' && isAmongSubmodules(t.path)
}

// assuming answers as if every file with a secret's name were public, or none.
func (a Access) assuming(public bool) Access {
	a.public = func(string) bool { return public }
	return a
}

// isCheckedOut reports whether git is making a committed file, which may have a secret's name. A
// command can pretend to be git, but gains only a file of its own making where there was none.
func (c *call) isCheckedOut(t *target, flags int) bool {
	return c.indexLock != "" && flags&(unix.O_ACCMODE|unix.O_EXCL) == unix.O_WRONLY|unix.O_EXCL &&
		c.access.writable(t.path, false) != nil && c.access.assuming(true).writable(t.path, false) == nil && !isMissing(c.indexLock)
}

// installConfig lets git replace its configuration with one that differs harmlessly.
func (c *call) installConfig(source, t *target) bool {
	dir := filepath.Dir(t.path)
	if t.name != "config" || source.path != t.path+".lock" || !c.isGitFolder(dir) || c.access.CanRead(t.path, false) != nil {
		return false
	}
	before, readable, like := "", true, source
	if t.exists() {
		before, readable = readGitFile(t)
		like = t
	}
	after, ok := readGitFile(source)
	isNew := !t.exists() || c.isInstalled(t.path)
	if !readable || !ok || !differsHarmlessly(before, after, isNew) || isNew && !c.keepsWorkTree(dir, after) {
		return false
	}
	return c.install(t, after, &like.stat, isNew) && unix.Unlinkat(source.dir, source.name, 0) == nil
}

func readGitFile(t *target) (string, bool) {
	if t.kind() != unix.S_IFREG || t.stat.Size > maxGitFile {
		return "", false
	}
	data, err := os.ReadFile(fdPath(t.fd))
	return string(data), err == nil
}

// keepsWorkTree reports whether a configuration has git check files out nowhere but in a submodule's folder.
func (c *call) keepsWorkTree(dir, config string) bool {
	box := c.engine.box
	for line := range strings.Lines(config) {
		relative, ok := strings.CutPrefix(strings.TrimSpace(line), workTreeKey)
		if !ok {
			continue
		}
		tree, ok := plainly(dir, relative)
		if !ok || !isAmongSubmodules(dir) || !within(box.workspace, filepath.Dir(tree)) ||
			strings.Contains(box.matcher().key(tree)+"/", "/.git/") || isMissing(tree+"/.git") {
			return false
		}
	}
	return true
}

// plainly resolves a path from dir, if it leads where it seems to.
func plainly(dir, path string) (string, bool) {
	full := path
	if !filepath.IsAbs(path) {
		full = filepath.Join(dir, path)
	}
	return full, filepath.Clean(path) == path && realPath(full) == full
}

// install puts a new file with the owner and mode of another in a protected place.
func (c *call) install(t *target, content string, like *unix.Stat_t, isOwn bool) bool {
	f, err := os.CreateTemp(fdPath(t.dir), spareName)
	if err != nil {
		return false
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(content)
	_ = f.Chown(int(like.Uid), int(like.Gid))
	_ = f.Chmod(os.FileMode(like.Mode & 0o777))
	if f.Close() != nil || err != nil || unix.Renameat(t.dir, filepath.Base(f.Name()), t.dir, t.name) != nil {
		return false
	}
	if isOwn {
		c.engine.owned.add(identify(t.dir, t.name))
	}
	return true
}

// draft is a file in memory that a command takes for a pointer to a repository, which git writes in place.
type draft struct {
	file *os.File
	path string
}

// maxDrafts is how many drafts may wait to be written.
const maxDrafts = 16

// mayDraft tells a new worktree's commondir and a new submodule's .git.
func (c *call) mayDraft(t *target) bool {
	dir := filepath.Dir(t.path)
	isPointer := t.name == ".git" && within(c.engine.box.workspace, filepath.Dir(dir)) ||
		t.name == "commondir" && strings.HasSuffix(filepath.Dir(dir), "/worktrees")
	return isPointer && len(c.drafts) < maxDrafts && (!t.exists() || c.isInstalled(t.path)) && c.access.writable(t.path+".lock", false) == nil
}

func (c *call) openDraft(t *target, flags int) error {
	fd, err := unix.MemfdCreate("draft", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	c.drafts = append(c.drafts, draft{os.NewFile(uintptr(fd), t.path), t.path})
	c.result, err = c.Give(fd, flags&unix.O_CLOEXEC != 0)
	return err
}

// settleDrafts installs or refuses those that have been written, before the command's next call can miss them.
func (c *call) settleDrafts() {
	c.drafts = slices.DeleteFunc(c.drafts, func(d draft) bool {
		content := make([]byte, unix.PathMax)
		n, _ := d.file.ReadAt(content, 0)
		if n == 0 {
			return false
		}
		if d.file.Close(); !c.installPointer(d.path, string(content[:n])) {
			_ = c.refuse(c.access.writable(d.path, false))
		}
		return true
	})
}

// installPointer writes a pointer that leads to protected settings.
func (c *call) installPointer(path, content string) bool {
	c.engine.changing.Lock()
	defer c.engine.changing.Unlock()
	t, err := pinPath(path, false)
	if err != nil {
		return false
	}
	defer t.close()
	safe := content == "../..\n"
	if t.name == ".git" {
		named, ok := strings.CutPrefix(strings.TrimSuffix(content, "\n"), "gitdir: ")
		dir, plain := plainly(filepath.Dir(path), named)
		safe = ok && plain && !strings.ContainsAny(named, "\x00\r\n") && isAmongSubmodules(dir) && c.isGitFolder(dir)
	}
	var like unix.Stat_t
	if !safe || t.exists() && !c.isInstalled(path) || unix.Fstat(t.dir, &like) != nil {
		return false
	}
	like.Mode &= 0o666
	return c.install(t, content, &like, true)
}

// noteRepository warns if changing path could make git run code in a nested repository, which nothing protects.
func (c *call) noteRepository(path string) {
	box := c.engine.box
	if !within(box.workspace, path) {
		// In a granted folder a .git folder's settings are protected, but not a bare repository's, nor those that a file or link leads to.
		key := box.matcher().key
		name := key(filepath.Base(path))
		if (name == key(".git") || name == key("HEAD") && !strings.Contains(key(path), "/.git/")) && c.access.floats(path) {
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				c.warnOfRepository(filepath.Dir(path))
			}
		}
		return
	}
	dir, inner, nested := strings.Cut(box.matcher().key(path[len(box.workspace):])+"/", "/.git/")
	first, _, _ := strings.Cut(inner, "/")
	switch {
	case nested && dir != "" && slices.Contains([]string{"", "config", "config.worktree", "hooks", "commondir"}, first):
	case !nested && filepath.Base(dir) == box.matcher().key("HEAD"): // git takes any folder that has one for a bare repository.
		dir = filepath.Dir(filepath.Clean(dir))
	default:
		return
	}
	c.warnOfRepository(filepath.Join(box.workspace, dir))
}

func (c *call) warnOfRepository(dir string) {
	c.launch.report.warn("the command set up a repository in " + dir +
		": look at it before you run git outside the sandbox, which may run code that it names")
}

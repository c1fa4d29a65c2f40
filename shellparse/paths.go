package shellparse

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/belay-agent/belay/internal/winpath"
)

const (
	// lookupWork is the work charged for asking the file system about one name.
	lookupWork = 256
	// maxPath is the longest name that the kernel takes.
	maxPath = 4096

	separators = "/" + string(filepath.Separator)
)

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// slashed spells a path as bash does.
func slashed(name string) string { return filepath.ToSlash(name) }

func isAbsolute(name string) bool {
	return name != "" && os.IsPathSeparator(name[0]) || filepath.VolumeName(name) != ""
}

// join makes name absolute, and leaves its dots alone.
func (w *walker) join(dir, name string) string {
	switch {
	case !w.charge(len(dir)):
		return dir
	case runtime.GOOS == "windows":
		return w.joinOnWindows(dir, name)
	case isAbsolute(name):
		return name
	}
	return dir + "/" + name
}

func (w *walker) tempDir() string {
	switch {
	case w.env.Temp != "":
		return w.env.Temp
	case runtime.GOOS == "windows":
		return os.TempDir()
	}
	return "/tmp"
}

// absolute returns the clean path that name means in dir. The kernel takes ".." after a symlink
// from the link's target, so such a link is resolved first.
func (w *walker) absolute(dir, name string) string {
	name = slashed(w.join(dir, name))
	done := ""
	for {
		i := strings.Index(name+"/", "/../")
		if i < 0 || len(name) > maxPath || !w.spend(lookupWork+len(name)) {
			return filepath.Clean(done + name)
		}
		done, name = filepath.Dir(followed(filepath.Clean(done+name[:i]+"/"))), name[i+len("/.."):]
	}
}

// followed returns the target of name if it is a symlink, else name.
func followed(name string) string {
	if info, err := os.Lstat(name); err == nil && info.Mode()&os.ModeSymlink != 0 {
		if target, err := filepath.EvalSymlinks(name); err == nil {
			return target
		}
	}
	return name
}

func isLink(name string) bool { return followed(name) != name }

// unfollowed returns, for a symlink, the folder that holds it: looking at the link shows no more.
func (c *command) unfollowed(a word) word {
	dir, name := path.Split(a.text)
	if a.unknown || len(c.dirs) > 1 || name == "" || name == "." || name == ".." || !c.anywhere(a.text, isLink) {
		return a
	}
	return literal(dir + ".")
}

// isStream reports whether name is no file, but nothing or a descriptor that the command has.
func isStream(name string) bool {
	if !strings.HasPrefix(name, "/") {
		return false
	}
	name = path.Clean(name)
	fd, ok := strings.CutPrefix(name, "/dev/fd/")
	return ok && madeOf(fd, digits) || among(name, "/dev/null /dev/stdin /dev/stdout /dev/stderr")
}

func (c *command) path(name word, access Access) { c.touch(name, Path{Access: access}) }

func (c *command) tree(name word, access Access) {
	c.touch(name, Path{Access: access, Recursive: true})
}

// remove records a recursive delete.
func (c *command) remove(name word) {
	c.does |= destroys
	if name.unknown || c.lost && !isAbsolute(name.text) {
		c.does |= unknownDelete
	}
	c.tree(name, Delete)
}

// touch records a file, in each folder that the command may run in. Of a name that is not known, it
// keeps what is: the folder that it starts with, or the name that it ends in.
func (c *command) touch(name word, p Path) {
	if name.text == "" {
		return
	}
	if isStream(name.text) && p.Access != Delete {
		if p.Access == Write && !among(name.text, "/dev/null /dev/stdout /dev/stderr /dev/fd/1 /dev/fd/2 "+processFileName) {
			c.does |= unknownArgs // it opens again, for writing, whatever the descriptor has open
		}
		return
	}
	dirs, lost := c.dirs, c.lost
	if isAbsolute(name.start()) {
		dirs, lost = dirs[:1], false
	}
	if name.unknown && name.head == 0 && strings.Contains(name.text, "/") && !strings.HasPrefix(name.text, anyNumber) {
		name.numeric = false // if the start is empty, the rest starts at the root
	}
	if name.vague() || lost {
		c.does |= unknownArgs
		anchored := strings.Contains(name.start(), "/")
		if p.Access == Delete && (lost || !anchored) || name.vague() && !anchored && !endsKnown(name.text) {
			return
		}
	}
	if name.unknown && strings.Contains(name.text[name.head:], "..") {
		name.text = name.start() + "*" // dots after an unknown part lead nowhere known
	}
	for _, dir := range dirs {
		if !c.w.spend(lookupWork + len(name.text)) {
			return
		}
		p.Name = c.w.absolute(dir, name.text)
		if p.Recursive && (p.Access == Read || p.Access == List) && isFile(p.Name) {
			p.Recursive = false
		}
		if p.Access == Delete && (strings.HasSuffix(name.text, "/") || strings.HasSuffix(name.text, "/.")) {
			p.Name = followed(p.Name) // the slash leads through a link
		}
		c.Paths = append(c.Paths, p)
	}
}

// endsKnown reports whether the last name in a partly known path is plain text.
func endsKnown(text string) bool {
	i := strings.LastIndexByte(text, '/')
	return i >= 0 && madeOf(text[i+1:], nameBytes+".-")
}

// mayName reports whether an argument that need not be a path is one: a file that exists, or a
// new name below a folder other than the root.
func (c *command) mayName(a word) bool {
	text := a.start()
	if text == "" || len(text) > maxPath || strings.Contains(text, "\n") || !c.w.spend(lookupWork) {
		return false
	}
	if runtime.GOOS == "windows" && winpath.Check(winpath.Abs(c.dirs[0], text), c.w.env.Dir, c.w.env.Home) != nil {
		return false
	}
	if isAbsolute(text) {
		top, _, _ := strings.Cut(text[1:], "/")
		return text[0] != '/' || top != "" && exists(c.w.join(c.dirs[0], "/"+top)) || text == "/"
	}
	return strings.HasPrefix(slashed(text), "../") || c.anywhere(text, exists)
}

// anywhere reports whether test holds of name in some folder that the command may run in.
func (c *command) anywhere(name string, test func(string) bool) bool {
	for _, dir := range c.dirs {
		if c.w.spend(lookupWork) && test(c.w.absolute(dir, name)) {
			return true
		}
	}
	return false
}

// mention records an argument of other code if it, or its value after = or @, is a path.
func (c *command) mention(a word) {
	if i := strings.IndexAny(a.start(), "=@"); i >= 0 && !c.mayName(a) {
		a = a.from(i + 1)
	}
	if c.mayName(a) {
		c.path(a, Mention)
	}
}

// moved returns where the command is after changing to dir. A logical move, like cd's, takes ".."
// off the name as written, if that leads to a folder.
func (c *command) moved(dir word, logical bool) place {
	if dir.unknown {
		return place{dirs: c.dirs, lost: true}
	}
	to := place{lost: c.lost && !isAbsolute(dir.text)}
	for _, from := range c.dirs {
		name := c.w.absolute(from, dir.text)
		if clean := filepath.Clean(c.w.join(from, dir.text)); logical && clean != name && isDir(clean) {
			name = clean
		}
		to = to.with(name)
	}
	return to
}

// Package gitinfo reads facts about a repository from its files. It never runs git, whose
// configuration can start programs.
package gitinfo

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxTextSize bounds HEAD, config and the other small files that are read whole.
const maxTextSize = 16 << 20

// Repo locates a repository. The zero Repo is none, and knows no facts.
type Repo struct {
	// Root is the top of the working tree.
	Root string
	// GitDir holds HEAD and the index. CommonDir holds the objects, config and hooks; the two differ
	// in a linked worktree. Both lie outside Root there, and in a submodule.
	GitDir, CommonDir string
}

// Root returns the top of the working tree that holds dir, or dir itself if none does.
func Root(dir string) string {
	if repo := Find(dir); repo.Root != "" {
		return repo.Root
	}
	return dir
}

// Find returns the repository that holds dir, an absolute path.
func Find(dir string) Repo {
	for {
		if repo := At(dir); repo.Root != "" {
			return repo
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return Repo{}
		}
		dir = parent
	}
}

// At returns the repository whose working tree starts at root.
func At(root string) Repo {
	gitDir := filepath.Join(root, ".git")
	if target, ok := strings.CutPrefix(text(gitDir), "gitdir: "); ok {
		gitDir = join(root, target)
	}
	if text(filepath.Join(gitDir, "HEAD")) == "" {
		return Repo{}
	}
	return Repo{Root: root, GitDir: gitDir, CommonDir: join(gitDir, text(filepath.Join(gitDir, "commondir")))}
}

// Branch returns the branch that is checked out, or "" if HEAD is detached.
func (r Repo) Branch() string {
	if r.Root == "" {
		return ""
	}
	branch, ok := strings.CutPrefix(text(filepath.Join(r.GitDir, "HEAD")), "ref: refs/heads/")
	if !ok {
		return ""
	}
	return branch
}

// OuterDir returns the folder outside Root in which git keeps a linked worktree or a submodule. A
// .git file can point anywhere, so the answer is "" unless that folder points back to Root.
func (r Repo) OuterDir() string {
	switch {
	case r.Root == "" || r.GitDir == filepath.Join(r.Root, ".git"):
		return ""
	case r.GitDir == r.CommonDir:
		if tree := r.Config("core.worktree"); len(tree) > 0 && same(join(r.GitDir, tree[0]), r.Root) {
			return r.GitDir
		}
	case same(filepath.Dir(r.GitDir), filepath.Join(r.CommonDir, "worktrees")):
		if same(join(r.GitDir, text(filepath.Join(r.GitDir, "gitdir"))), filepath.Join(r.Root, ".git")) {
			return r.CommonDir
		}
	}
	return ""
}

// HooksDir returns the folder whose hooks git runs.
func (r Repo) HooksDir() string {
	if paths := r.Config("core.hookspath"); len(paths) > 0 {
		return join(r.Root, paths[len(paths)-1])
	}
	return filepath.Join(r.CommonDir, "hooks")
}

// HookFiles lists the real paths in the working tree that git runs as hooks: the folder of hooks, if
// it is there, and the scripts that links in that folder lead to. They are relative, with forward slashes.
func (r Repo) HookFiles() []string {
	if r.Root == "" {
		return nil
	}
	dir := r.HooksDir()
	paths := []string{dir}
	entries, _ := os.ReadDir(dir) // there may be no hooks
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	var inTree []string
	for _, path := range paths {
		real, err := filepath.EvalSymlinks(path)
		if err != nil {
			continue
		}
		rel, err := filepath.Rel(r.Root, real)
		if rel = filepath.ToSlash(rel); err == nil && filepath.IsLocal(rel) && rel != "." && !strings.HasPrefix(rel, ".git/") {
			inTree = append(inTree, rel)
		}
	}
	return inTree
}

// HasHooks reports whether git might run a hook of this repository.
func (r Repo) HasHooks() bool {
	if r.Root == "" {
		return false
	}
	if len(r.Config("core.hookspath")) > 0 || len(r.Config("hook.command")) > 0 {
		return true
	}
	entries, _ := os.ReadDir(r.HooksDir())
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".sample") {
			return true
		}
	}
	return false
}

// Submodules returns the working trees that .gitmodules names.
func (r Repo) Submodules() []string {
	if r.Root == "" {
		return nil
	}
	var trees []string
	for _, path := range values(filepath.Join(r.Root, ".gitmodules"), "submodule.path") {
		if filepath.IsLocal(path) {
			trees = append(trees, filepath.Join(r.Root, path))
		}
	}
	return trees
}

// Config returns the values of a key such as "core.hookspath", in lower case and without any
// subsection, from the repository's own config file.
func (r Repo) Config(key string) []string {
	if r.Root == "" {
		return nil
	}
	return values(filepath.Join(r.CommonDir, "config"), key)
}

// values reads a key from a config file in the form that git writes.
func values(file, key string) []string {
	var found []string
	section := ""
	for line := range strings.Lines(text(file)) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, line, _ = strings.Cut(header, "]")
			section, _, _ = strings.Cut(header, " ")
		}
		if name, value, ok := strings.Cut(line, "="); ok && strings.EqualFold(section+"."+strings.TrimSpace(name), key) {
			found = append(found, strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return found
}

// text returns a small file's trimmed content, or "" if it can't be read.
func text(path string) string {
	file, err := openRegular(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxTextSize))
	return strings.TrimSpace(string(data))
}

// openRegular refuses pipes and devices, which would block.
func openRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, os.ErrInvalid
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A command may have swapped it since.
}

func join(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

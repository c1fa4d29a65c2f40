package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/sandbox/files"
)

// maxCopy bounds a pack that must be copied, because the storage is on another file system.
const maxCopy = 1 << 30

const stashLog = "logs/refs/stash"

// repository returns the one at the top of the workspace, if its .git is to be believed.
func repository(workspace string) gitinfo.Repo {
	repo := gitinfo.At(workspace)
	if repo.CommonDir != filepath.Join(workspace, ".git") && repo.OuterDir() == "" {
		return gitinfo.Repo{}
	}
	return repo
}

// gitPath locates a part of a repository, as a snapshot's path.
func gitPath(repo gitinfo.Repo, name string) string {
	dir := repo.CommonDir
	if name == "HEAD" || name == "index" {
		dir = repo.GitDir
	}
	return relative(repo.Root, filepath.Join(dir, name))
}

// git saves a repository's refs, and keeps its objects from being lost. It lets the scan lean on them
// if all are kept.
func (s *scan) git(repo gitinfo.Repo, last treeRef) treeRef {
	known, _ := s.gen.readTree(last) // What is damaged is saved anew.
	c := cursor{workspace: repo.Root}
	defer c.close()
	var entries []entry
	for _, name := range []string{"HEAD", "config", "index", stashLog, "objects", "packed-refs", "refs", "shallow"} {
		dir, base, err := c.parent(gitPath(repo, name), false)
		if err != nil {
			continue
		}
		if info, err := dir.Lstat(base); err == nil {
			e := s.gitPart(folder{Dir: dir, stamp: 1}, base, info, find(known, name))
			e.name = name
			entries = append(entries, e)
		}
	}
	_, err := os.Lstat(filepath.Join(repo.CommonDir, "objects", "info", "alternates"))
	s.lean = s.lean && err != nil && len(repo.Config("extensions.objectformat")) == 0
	return s.rewrite(last, known, entries)
}

// rewrite stores entries, unless they are those of the tree last.
func (s *scan) rewrite(last treeRef, known, entries []entry) treeRef {
	if len(known) > 0 && slices.Equal(entries, known) {
		return last
	}
	tree, err := s.gen.writeTree(entries)
	s.fail(err)
	return tree
}

func (s *scan) gitPart(f folder, name string, info files.Info, old entry) entry {
	e := entry{mode: info.Mode, status: saved, stamp: stampOf(info), racy: isRacy(info, s.start)}
	switch {
	case info.Mode.IsDir() && name == "objects":
		e.tree, s.lean = s.objects(f.Dir, old.tree)
	case info.Mode.IsDir():
		return s.folder(f, name, info, old, false)
	case !info.Mode.IsRegular():
		e.status = special
	case name == "index":
		// Git replaces the index whole, so a link keeps it. Linking changes the inode's time.
		e.stamp, e.racy = mix(uint64(info.Size), uint64(info.Modified), info.Inode), false
		if e.stamp != old.stamp && s.link(f.Dir, name, keptName(name, e)) != nil {
			return entry{mode: info.Mode, status: unreadable}
		}
	case e.stamp == old.stamp && !old.racy:
		return old
	case name == "config":
		if s.read(f.Dir, name, func(content []byte) { s.keep(&e, withoutCredentials(content), old, nil) }) != nil {
			e.status = unreadable
		}
	default:
		return s.file(f, name, info, old)
	}
	return e
}

// withoutCredentials drops each line of a git config that may hold one.
func withoutCredentials(config []byte) (safe []byte) {
	for line := range strings.Lines(string(config)) {
		key, _, _ := strings.Cut(strings.ToLower(line), "=")
		named := slices.ContainsFunc([]string{"header", "pass", "token", "secret", "helper"}, func(word string) bool { return strings.Contains(key, word) })
		_, address, isURL := strings.Cut(line, "://")
		inURL := isURL && strings.Contains(address, "@") && !strings.HasPrefix(address, "git@")
		switch header := strings.HasPrefix(strings.TrimSpace(line), "["); {
		case header && inURL:
			safe = append(safe, "[removed]\n"...)
		case header || !named && !inURL:
			safe = append(safe, line...)
		}
	}
	return safe
}

// objects links each new object and pack. Their files never change, so a folder with the same stamp
// is not opened.
func (s *scan) objects(gitDir *files.Dir, last treeRef) (tree treeRef, complete bool) {
	dir, err := gitDir.Sub("objects")
	if err != nil {
		return treeRef{}, false
	}
	defer dir.Close()
	known, _ := s.gen.readTree(last) // What is damaged is linked anew.
	entries, err := s.list(dir)
	entries = slices.DeleteFunc(entries, func(e entry) bool { return !e.isDir() || e.name != "pack" && len(e.name) != 2 })
	var running sync.WaitGroup
	for i := range entries {
		e := &entries[i]
		info, _ := dir.Lstat(e.name) // One that has just gone fails below.
		old := find(known, e.name)
		if *e = old; old.stamp != stampOf(info) || old.racy {
			s.share(&running, func() { *e = s.objectFolder(dir, info, old) })
		}
	}
	running.Wait()
	complete = err == nil && !slices.ContainsFunc(entries, func(e entry) bool { return e.stamp == 0 })
	return s.rewrite(last, known, entries), complete
}

// objectFolder returns an entry without a stamp if an object could not be kept.
func (s *scan) objectFolder(objects *files.Dir, info files.Info, old entry) entry {
	e := entry{name: old.name, mode: fs.ModeDir, status: saved, racy: isRacy(info, s.start)}
	dir, err := objects.Sub(e.name)
	if err != nil {
		return e
	}
	defer dir.Close()
	known, _ := s.gen.readTree(old.tree)
	found, err := s.list(dir)
	var entries []entry
	for _, object := range found {
		if object.mode != 0 || !isObject(object.name) {
			continue
		}
		if find(known, object.name).status != saved {
			if failed := s.link(dir, object.name, keptName(e.name+"/"+object.name, object)); failed != nil {
				err = failed
				continue
			}
		}
		entries = append(entries, entry{name: object.name, mode: 0o444, status: saved})
	}
	if e.tree = s.rewrite(old.tree, known, entries); err == nil {
		e.stamp = stampOf(info)
	}
	return e
}

func isObject(name string) bool {
	switch path.Ext(name) {
	case "":
		return strings.Trim(name, "0123456789abcdef") == ""
	case ".pack", ".idx", ".promisor", ".mtimes":
		return name[0] != '.'
	}
	return false
}

// keptName is the name in the generation's git folder of the index, or of a file below objects.
func keptName(p string, e entry) string {
	if p == "index" {
		return fmt.Sprintf("index-%x", e.stamp)
	}
	return strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(p, "objects/"), "pack/"), "/", "")
}

// link keeps a file from being lost when its name is removed.
func (s *scan) link(dir *files.Dir, name, kept string) error {
	kept = filepath.Join(s.gen.objects.dir, kept)
	if err := os.Link(dir.Join(name), kept); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	f, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := os.Lstat(kept); err == nil {
		return nil
	}
	if f.Info.Size > maxCopy {
		return fmt.Errorf("%s is too large to copy", f.Path)
	}
	store, err := files.OpenDir(s.gen.objects.dir)
	if err != nil {
		return err
	}
	defer store.Close()
	return store.Replace(filepath.Base(kept), f, 0o400)
}

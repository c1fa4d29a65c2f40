package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/sandbox/files"
)

const maxConfigSize = 1 << 20

// gitIndex is what git knows of the tracked files, which need no copy while they are unchanged.
type gitIndex struct {
	// folders is keyed by a folder's prefix, and has one for each folder above a tracked file.
	folders map[string][]indexed
	// written is the index's own time. Git can't vouch for a file that is as recent.
	written int64
	// converts is set if a blob may differ from its file, by line ends or a filter.
	converts bool
}

type indexed struct {
	name  string
	id    blobID
	stamp uint64
}

func readIndex(repo gitinfo.Repo) *gitIndex {
	x := &gitIndex{folders: map[string][]indexed{}}
	if info, err := os.Stat(filepath.Join(repo.GitDir, "index")); err == nil {
		x.written = info.ModTime().UnixNano()
	}
	attributes := []string{filepath.Join(repo.Root, ".gitattributes"), filepath.Join(repo.CommonDir, "info", "attributes")}
	prefix, list := "", []indexed(nil)
	for e := range repo.Index() {
		slash := bytes.LastIndexByte(e.Name, '/') + 1
		if string(e.Name[:slash]) != prefix {
			x.add(prefix, list)
			prefix, list = string(e.Name[:slash]), list[:0]
		}
		word := func(i int) uint64 { return uint64(binary.BigEndian.Uint32(e.Stat[4*i:])) }
		list = append(list, indexed{string(e.Name[slash:]), blobID(e.ID[:len(blobID{})]), mix(word(0), word(1), word(2), word(3), word(5), word(9))})
		if string(e.Name[slash:]) == ".gitattributes" {
			attributes = append(attributes, filepath.Join(repo.Root, string(e.Name)))
		}
	}
	x.add(prefix, list)
	x.converts = converts(repo, attributes)
	return x
}

func (x *gitIndex) add(prefix string, list []indexed) {
	x.folders[prefix] = append(x.folders[prefix], list...)
	for prefix != "" {
		prefix = prefix[:strings.LastIndexByte(prefix[:len(prefix)-1], '/')+1]
		if _, ok := x.folders[prefix]; ok {
			return
		}
		x.folders[prefix] = nil
	}
}

func (x *gitIndex) find(prefix, name string) *indexed {
	list := x.folders[prefix]
	if i, ok := slices.BinarySearchFunc(list, name, func(e indexed, name string) int { return strings.Compare(e.name, name) }); ok {
		return &list[i]
	}
	return nil
}

// tracks reports whether git tracks a file, or anything in a folder.
func (x *gitIndex) tracks(prefix, name string) bool {
	_, isFolder := x.folders[prefix+name+"/"]
	return isFolder || x.find(prefix, name) != nil
}

// vouches reports whether a file is sure to hold exactly the blob of its entry.
func (x *gitIndex) vouches(e *indexed, info files.Info) bool {
	const second = 1_000_000_000
	low := func(v int64) uint64 { return uint64(uint32(v)) }
	stamp := mix(low(info.Changed/second), low(info.Changed%second), low(info.Modified/second), low(info.Modified%second),
		low(int64(info.Inode)), low(info.Size))
	return !x.converts && stamp == e.stamp && max(info.Modified, info.Changed) < x.written
}

// converts errs on the side of yes, which only costs reading the files once.
func converts(repo gitinfo.Repo, attributes []string) bool {
	home, _ := os.UserHomeDir()
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	configs := []string{
		filepath.Join(repo.CommonDir, "config"), filepath.Join(repo.GitDir, "config.worktree"), filepath.Join(home, ".gitconfig"),
		filepath.Join(xdg, "config"), os.Getenv("GIT_CONFIG_GLOBAL"), "/etc/gitconfig",
	}
	return runtime.GOOS == "windows" ||
		mentions(configs, "autocrlf", "attributesfile", "[include") ||
		mentions(append(attributes, filepath.Join(xdg, "attributes")), "text", "eol=", "crlf", "filter=", "ident", "working-tree-encoding=")
}

// mentions reports whether a word in one of the files, outside comments, has one of the prefixes.
func mentions(paths []string, prefixes ...string) bool {
	for _, path := range paths {
		content, _ := files.ReadFile(path, maxConfigSize) // Most of them don't exist.
		for line := range strings.Lines(strings.ToLower(string(content))) {
			words := strings.Fields(line)
			if len(words) > 0 && words[0][0] != '#' && slices.ContainsFunc(words, func(word string) bool { return hasAnyPrefix(word, prefixes...) }) {
				return true
			}
		}
	}
	return false
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

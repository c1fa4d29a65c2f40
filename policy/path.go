package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/belay-agent/belay/internal/winpath"
	"github.com/belay-agent/belay/sandbox/files"
)

// foldsCase is set where file systems ignore the case of names by default.
const foldsCase = runtime.GOOS == "darwin" || onWindows

const onWindows = runtime.GOOS == "windows"

// maxLinks bounds the symlinks that are followed in one path, as the kernel does.
const maxLinks = 40

// normalize gives an absolute path the one spelling that the policy sees. Every path in the input
// and in the rules' table passes through it. Case is kept, and ignored in comparing if foldsCase.
func normalize(path string) string {
	if onWindows && filepath.IsAbs(path) {
		return winpath.Plain(path)
	}
	return filepath.ToSlash(filepath.Clean(path))
}

// nativePattern respells a path pattern as the rest of the package reads it.
func nativePattern(pattern string) string {
	if onWindows {
		return winpath.Pattern(pattern)
	}
	return pattern
}

func fold(path string) string {
	if foldsCase {
		return strings.ToLower(path)
	}
	return path
}

func hasDrive(path string) bool { return filepath.VolumeName(path) != "" }

// within reports whether a normalized path is folder, or lies in it.
func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(fold(path), fold(strings.TrimSuffix(folder, "/")))
	return ok && folder != "" && (rest == "" || rest[0] == '/')
}

// resolver follows symlinks as the kernel would, also those that lead to nothing yet. It remembers
// folders, so it serves one call only.
type resolver map[string]resolved

type resolved struct {
	// path is in the system's own spelling. info is nil if nothing is there.
	path string
	info fs.FileInfo
}

// resolve returns what an absolute path leads to. Unless follow is set, a last symlink stays.
func (r resolver) resolve(path string, follow bool) resolved {
	links := maxLinks
	if onWindows {
		path = normalize(path)
	}
	return r.step(filepath.FromSlash(path), follow, &links)
}

func (r resolver) step(path string, follow bool, links *int) resolved {
	dir, name := filepath.Split(path)
	if name == "" {
		if trimmed := strings.TrimRight(dir, string(filepath.Separator)); trimmed != filepath.VolumeName(dir) {
			return r.step(trimmed, true, links)
		}
		info, _ := os.Lstat(dir)
		return stored(filepath.Clean(dir), info)
	}
	parent, ok := r[dir]
	if !ok {
		parent = r.step(dir, true, links)
		r[dir] = parent
	}
	path = filepath.Join(parent.path, name)
	info, _ := os.Lstat(path)
	if info == nil || !follow || info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 || *links == 0 {
		return stored(path, info)
	}
	target, err := os.Readlink(path)
	if err != nil {
		return stored(path, info)
	}
	*links--
	if !filepath.IsAbs(target) {
		target = parent.path + string(filepath.Separator) + target
	}
	return r.step(target, true, links)
}

// stored spells a file or a folder as the disk does, where it has other names: in another case, or short.
func stored(path string, info fs.FileInfo) resolved {
	if foldsCase && info != nil && (info.IsDir() || info.Mode().IsRegular()) && filepath.IsAbs(path) {
		if real, err := files.Real(path); err == nil {
			path = real
		}
	}
	return resolved{path, info}
}

// real returns the normalized path that path leads to.
func (r resolver) real(path string) string {
	if path == "" {
		return ""
	}
	return normalize(r.resolve(path, true).path)
}

package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-agent/belay/sandbox/files"
)

// maxLinks is how many symbolic links one path may pass through.
const maxLinks = 40

// realPath resolves the links in path, also where its end doesn't exist yet.
func realPath(path string) string {
	rest := ""
	for links := 0; links < maxLinks && filepath.Dir(path) != path; {
		if real, err := files.Real(path); err == nil {
			return filepath.Join(real, rest)
		}
		target, err := os.Readlink(path)
		switch {
		case err != nil:
			path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
		case filepath.IsAbs(target):
			path, links = target, links+1
		default:
			path, links = filepath.Join(filepath.Dir(path), target), links+1
		}
	}
	return filepath.Join(path, rest)
}

// within reports whether path is dir or lies below it. Both are clean.
func within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}

// roots is a set of clean paths, each of which covers all below it.
type roots map[string]bool

// above returns the nearest root that is path or a folder above it.
func (r roots) above(path string) (string, bool) {
	for len(r) > 0 {
		if r[path] {
			return path, true
		}
		i := strings.LastIndexByte(path, filepath.Separator)
		if i < 0 || i == len(path)-1 {
			break
		}
		if i == len(filepath.VolumeName(path)) {
			i++
		}
		path = path[:i]
	}
	return "", false
}

func (r roots) cover(path string) bool {
	_, ok := r.above(path)
	return ok
}

// Package ignore decides which files git would ignore, without running git.
package ignore

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/sandbox/files"
)

// File is the name of a folder's own ignore file.
const File = ".gitignore"

const maxFileSize = 4 << 20

// Rules are the patterns in force in one folder. They never change, and nil ignores nothing.
type Rules struct {
	outer *Rules
	// base is the length of the path of the patterns' folder, with its final separator.
	base     int
	patterns []pattern
	fold     bool
	// tracked lists the files of the repository, in order. It is set in the outermost Rules only.
	tracked func() []string
}

// Above returns the rules that the folders above dir pass down to it. They start at the root of
// dir's repository or, if there is none, at top, provided that top holds dir.
func Above(dir, top string) *Rules {
	var chain []string
	inRepository := isRepository(dir)
	for !inRepository && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		chain = append(chain, dir)
		inRepository = isRepository(dir)
	}
	if !inRepository {
		chain = chain[:slices.Index(chain, top)+1]
	}
	var rules *Rules
	for _, path := range slices.Backward(chain) {
		if d, err := files.OpenDir(path); err == nil {
			rules = rules.Enter(d, isRepository(path), true)
			d.Close()
		}
	}
	return rules
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return err == nil
}

// Enter returns the rules inside d, given r as those of its parent. The caller, who has listed d,
// says whether it holds a .git, where the rules start afresh, and whether it holds an ignore file.
func (r *Rules) Enter(d *files.Dir, hasGit, hasFile bool) *Rules {
	if hasGit {
		r = ofRepository(d)
	}
	if hasFile {
		// Like git, go on without a file that is a symlink or can't be read.
		content, _ := d.ReadFile(File, maxFileSize)
		r = r.with(d, content)
	}
	return r
}

func (r *Rules) with(d *files.Dir, content []byte) *Rules {
	fold := r != nil && r.fold
	patterns := parse(string(content), fold)
	if len(patterns) == 0 {
		return r
	}
	return &Rules{outer: r, base: len(d.Join("")), patterns: patterns, fold: fold}
}

// Tracks reports whether git tracks the entry with the given real path, or anything inside it. Git
// ignores no such entry, whatever the patterns say.
func (r *Rules) Tracks(path string, isDir bool) bool {
	for r != nil && r.tracked == nil {
		r = r.outer
	}
	if r == nil {
		return false
	}
	names, name := r.tracked(), filepath.ToSlash(path[r.base:])
	if _, found := slices.BinarySearch(names, name); found || !isDir {
		return found
	}
	i, _ := slices.BinarySearch(names, name+"/")
	return i < len(names) && strings.HasPrefix(names[i], name+"/")
}

// Ignores reports whether the patterns ignore the entry with the given real path, in the rules' folder.
func (r *Rules) Ignores(path string, isDir bool) bool {
	for ; r != nil; r = r.outer {
		if len(r.patterns) == 0 {
			continue
		}
		below := filepath.ToSlash(path[r.base:])
		if r.fold {
			below = strings.ToLower(below)
		}
		name := below[strings.LastIndexByte(below, '/')+1:]
		for i := len(r.patterns) - 1; i >= 0; i-- {
			if p := &r.patterns[i]; p.matches(below, name, isDir) {
				return !p.negated
			}
		}
	}
	return false
}

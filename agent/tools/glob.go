package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay-agent/belay/internal/walk"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

const maxGlobbed = 200

type glob struct{ *Set }

func (glob) Spec() providers.Tool {
	return spec("Glob", "Find files by name, newest first. Like Grep and LS, skips what git ignores.",
		required("pattern", aString, "Such as **/*.go or src/*.{ts,tsx}"), optional("path", aString, "Folder to search"))
}

type dated struct {
	path     string
	modified int64
}

func (t glob) Run(ctx context.Context, env Env, c call.Call) (Result, error) {
	args := c.Args.(*call.Glob)
	s := &survey{guard: t.guard(env)}
	base, pattern := doublestar.SplitPattern(filepath.ToSlash(args.Pattern))
	pattern, err := validGlob(pattern)
	if err != nil {
		return Result{}, err
	}
	folder, err := absolute(env.Dir, args.Path)
	if err == nil {
		folder, err = absolute(folder, base)
	}
	if err != nil {
		return Result{}, err
	}
	root, err := s.openDir(respell(folder))
	if errors.Is(err, fs.ErrNotExist) && base != "." {
		return Result{Text: "No file matches: " + err.Error()}, nil
	}
	if err != nil {
		return failed(err)
	}
	defer root.Close()

	var mu sync.Mutex
	var found []dated
	deep, depth := strings.Contains(pattern, "**"), strings.Count(pattern, "/")
	err = s.walk(ctx, root, func(e walk.Entry) bool {
		if e.Type.IsDir() {
			return deep || strings.Count(e.Rel, "/") < depth
		}
		if matchGlob(pattern, e.Rel) {
			if info, err := e.Dir.Lstat(e.Name); err == nil {
				mu.Lock()
				defer mu.Unlock()
				found = append(found, dated{e.Path, info.Modified})
			}
		}
		return false
	})
	if err != nil {
		return Result{}, err
	}
	none := "No file matches."
	if !deep {
		none += " Only ** looks into subfolders."
	}
	return s.report(s.newestFirst(found), none), nil
}

func (s *survey) newestFirst(found []dated) string {
	slices.SortFunc(found, func(a, b dated) int {
		if a.modified != b.modified {
			return cmp.Compare(b.modified, a.modified)
		}
		return strings.Compare(a.path, b.path)
	})
	var list strings.Builder
	for _, file := range found[:min(len(found), maxGlobbed)] {
		list.WriteString(s.show(file.path) + "\n")
	}
	if len(found) > maxGlobbed {
		fmt.Fprintf(&list, "[The newest %d of %d files. Narrow the pattern or the path for others]", maxGlobbed, len(found))
	}
	return list.String()
}

package tools

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/belay-agent/belay/internal/walk"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

const maxListed = 500

type ls struct{ *Set }

func (ls) Spec() providers.Tool {
	return spec("LS", "List a folder, with sizes.", optional("path", aString, ""))
}

func (t ls) Run(ctx context.Context, env Env, c call.Call) (Result, error) {
	s := &survey{guard: t.guard(env)}
	root, err := s.openDir(c.Subject())
	if err != nil {
		return failed(err)
	}
	defer root.Close()

	var mu sync.Mutex
	var folders, others []walk.Entry
	err = s.walk(ctx, root, func(e walk.Entry) bool {
		mu.Lock()
		defer mu.Unlock()
		if e.Dir = root; e.Type.IsDir() {
			folders = append(folders, e)
		} else {
			others = append(others, e)
		}
		return false
	})
	if err != nil {
		return Result{}, err
	}
	byName := func(a, b walk.Entry) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(folders, byName)
	slices.SortFunc(others, byName)
	entries := append(folders, others...)

	var list strings.Builder
	for _, e := range entries[:min(len(entries), maxListed)] {
		list.WriteString(printable(e.Name) + detail(e) + "\n")
	}
	if len(entries) > maxListed {
		fmt.Fprintf(&list, "[%d more: use Glob]\n", len(entries)-maxListed)
	}
	if n := s.ignored.Load(); n > 0 && len(entries) > 0 {
		fmt.Fprintf(&list, "[%d more that git ignores]\n", n)
	}
	return s.report(list.String(), "There is nothing to list."), nil
}

func detail(e walk.Entry) string {
	switch e.Type {
	case fs.ModeDir:
		return "/"
	case fs.ModeSymlink:
		if target, err := e.Dir.Readlink(e.Name); err == nil {
			return " -> " + printable(target)
		}
	case 0:
		if info, err := e.Dir.Lstat(e.Name); err == nil {
			return "\t" + size(info.Size)
		}
	}
	return "\t(no regular file)"
}

package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/belay-agent/belay/internal/walk"
	"github.com/belay-agent/belay/sandbox/files"
)

// Limits on the paths that @ knows, and on those that it offers.
const (
	maxIndexed   = 500_000
	maxSuggested = 50
)

// fileIndex holds the paths below the working folder that git doesn't ignore, shallowest first.
type fileIndex struct {
	paths    []indexed
	scanning bool
}

type indexed struct {
	path, lower string
	// name is the offset of the last element in lower.
	name int
	// letters has a bit for each byte of lower, which rules out most paths at a glance.
	letters uint64
}

func letters(text string) (set uint64) {
	for i := range len(text) {
		set |= 1 << (text[i] % 64)
	}
	return set
}

// scanFiles lists the files in the background. Until it is done, the last list serves.
func (d *Driver) scanFiles() {
	if d.files.scanning {
		return
	}
	d.files.scanning = true
	d.spawn(func() {
		index := newFileIndex(listFiles(d.ctx, d.Dir, d.Workspace))
		d.Post(func() {
			dismissed := len(d.Suggestions.Rows) == 0 && len(d.files.match(strings.TrimPrefix(d.Suggestions.word, "@"))) > 0
			if d.files = index; !dismissed {
				d.suggestFiles()
			}
		})
	})
}

// listFiles returns what it can read: completion has nowhere to show an error.
func listFiles(ctx context.Context, dir, workspace string) (paths []string) {
	root, err := files.OpenDir(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	var mu sync.Mutex
	_ = walk.Walk(ctx, root, walk.Options{Top: workspace}, func(e walk.Entry) bool {
		if e.Type.IsDir() {
			e.Rel += "/"
		}
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, e.Rel)
		return len(paths) < maxIndexed
	})
	return paths
}

func newFileIndex(paths []string) fileIndex {
	slices.SortFunc(paths, func(a, b string) int {
		return cmp.Or(strings.Count(a[:len(a)-1], "/")-strings.Count(b[:len(b)-1], "/"), strings.Compare(a, b))
	})
	index := fileIndex{paths: make([]indexed, len(paths))}
	for i, path := range paths {
		lower := strings.ToLower(path)
		index.paths[i] = indexed{path, lower, strings.LastIndexByte(lower[:len(lower)-1], '/') + 1, letters(lower)}
	}
	return index
}

// match ranks paths: those that start with typed or whose name does, those that hold it, and
// those that hold its letters in order.
func (x fileIndex) match(typed string) []string {
	typed = strings.ToLower(strings.TrimPrefix(typed, "./"))
	needed := letters(typed)
	var starts, holds, spells []string
	for _, p := range x.paths {
		switch {
		case p.letters&needed != needed:
		case len(starts) == maxSuggested:
			return starts
		case strings.HasPrefix(p.lower, typed), strings.HasPrefix(p.lower[p.name:], typed):
			starts = append(starts, p.path)
		case len(holds) == maxSuggested:
		case strings.Contains(p.lower, typed):
			holds = append(holds, p.path)
		case len(spells) < maxSuggested && inOrder(p.lower, typed):
			spells = append(spells, p.path)
		}
	}
	all := slices.Concat(starts, holds, spells)
	return all[:min(len(all), maxSuggested)]
}

func inOrder(text, letters string) bool {
	for i := range len(letters) {
		at := strings.IndexByte(text, letters[i])
		if at < 0 {
			return false
		}
		text = text[at+1:]
	}
	return true
}

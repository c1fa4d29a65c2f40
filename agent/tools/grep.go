package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/belay-agent/belay/internal/search"
	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/internal/walk"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox/files"
)

const defaultHits = 250

// The output modes.
const (
	modeFiles   = "files_with_matches"
	modeContent = "content"
	modeCount   = "count"
)

type grep struct{ *Set }

func (grep) Spec() providers.Tool {
	return spec("Grep", "Search files line by line with an RE2 regular expression. Lists the files unless output_mode is content.",
		required("pattern", aString, ""), optional("path", aString, "File or folder"),
		optional("glob", aString, "Only these files, such as *.go; a leading ! excludes"),
		optional("output_mode", oneOf(modeFiles, modeContent, modeCount), ""), optional("-i", aBoolean, "Ignore case"),
		optional("-A", aNumber, "Lines after"), optional("-B", aNumber, "Lines before"), optional("-C", aNumber, "Lines around"),
		optional("head_limit", aNumber, "Default 250"))
}

// hunt is one search. It first finds the files that match, in parallel, and then shows the first
// of them in order. So the result is stable, and a pattern that matches everything costs no memory.
type hunt struct {
	survey
	args      *call.Grep
	mode      string
	searchers sync.Pool

	mu   sync.Mutex
	hits []hit
}

type hit struct {
	path  string
	lines int
}

// searcher is what a goroutine needs to search one file after another.
type searcher struct {
	textfile.Scanner
	*search.Matcher
}

func (t grep) Run(ctx context.Context, env Env, c call.Call) (Result, error) {
	args := c.Args.(*call.Grep)
	h := &hunt{guard: t.guard(env), args: args, mode: args.OutputMode}
	if h.mode == "" && max(args.After, args.Before, args.Context) > 0 {
		h.mode = modeContent
	}
	if h.mode == "" || h.mode == "files" {
		h.mode = modeFiles
	}
	if !slices.Contains([]string{modeFiles, modeContent, modeCount}, h.mode) {
		return Result{}, errors.New("output_mode must be files_with_matches, content or count")
	}
	pattern, err := search.Compile(args.Pattern, args.IgnoreCase)
	if err != nil {
		return Result{}, fmt.Errorf("%w. The syntax is RE2, a line at a time, with no look-around; a literal ( [ { . * + ? needs a backslash", err)
	}
	h.searchers.New = func() any { return &searcher{Matcher: pattern.Matcher()} }
	if err := h.find(ctx); err != nil {
		return failed(err)
	}
	slices.SortFunc(h.hits, func(a, b hit) int { return strings.Compare(a.path, b.path) })
	limit := cmp.Or(max(args.Limit, 0), defaultHits)
	if h.mode == modeContent {
		return h.report(h.content(ctx, t.Set, limit), "No matches."), ctx.Err()
	}
	return h.report(h.list(limit), "No matches."), nil
}

func (h *hunt) find(ctx context.Context) error {
	root, err := h.openDir(h.args.Path)
	if errors.Is(err, errNotFolder) {
		return h.findInFile(ctx)
	}
	if err != nil {
		return err
	}
	defer root.Close()
	wanted, err := h.filter()
	if err != nil {
		return err
	}
	return h.walk(ctx, root, func(e walk.Entry) bool {
		if e.Type.IsRegular() && wanted(e) {
			if err := h.searchEntry(ctx, e); err != nil && !errors.Is(err, textfile.ErrBinary) && !errors.Is(err, fs.ErrNotExist) {
				h.closed.Add(1)
			}
		}
		return true
	})
}

func (h *hunt) findInFile(ctx context.Context) error {
	f, err := h.open(h.args.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = h.search(ctx, f); errors.Is(err, textfile.ErrBinary) {
		return fmt.Errorf("%s is a binary file. Use grep -a through Bash", h.show(f.Path))
	}
	return err
}

// filter matches a glob without a slash against names. One with a slash may start at the folder
// that is searched or at the working folder.
func (h *hunt) filter() (func(walk.Entry) bool, error) {
	pattern, exclude := strings.CutPrefix(h.args.Glob, "!")
	hasSlash := strings.Contains(pattern, "/")
	pattern, err := validGlob(pattern)
	return func(e walk.Entry) bool {
		switch {
		case pattern == "":
			return true
		case hasSlash:
			return exclude != (matchGlob(pattern, e.Rel) || matchGlob(pattern, h.show(e.Path)))
		}
		return exclude != matchGlob(pattern, e.Name)
	}, err
}

func (h *hunt) searchEntry(ctx context.Context, e walk.Entry) error {
	if err := h.mayRead(e.Path); err != nil {
		return err
	}
	f, err := e.Dir.Open(e.Name)
	if err != nil {
		return err
	}
	defer f.Close()
	return h.search(ctx, f)
}

func (h *hunt) search(ctx context.Context, f *files.File) error {
	s := h.searchers.Get().(*searcher)
	defer h.searchers.Put(s)
	lines := 0
chunks:
	for chunk := range s.Chunks(f, f.Info.Size) {
		for range s.Lines(chunk) {
			if lines++; h.mode != modeCount {
				break chunks
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if lines > 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.hits = append(h.hits, hit{f.Path, lines})
	}
	return s.Err()
}

func (h *hunt) list(limit int) string {
	var out strings.Builder
	shown, total := 0, 0
	for _, hit := range h.hits {
		if total += hit.lines; shown >= limit || out.Len() >= maxResult {
			continue
		}
		if shown++; h.mode == modeCount {
			fmt.Fprintf(&out, "%s:%d\n", h.show(hit.path), hit.lines)
		} else {
			out.WriteString(h.show(hit.path) + "\n")
		}
	}
	if shown < len(h.hits) {
		fmt.Fprintf(&out, "[The first %d of %d files. Narrow the search, or raise head_limit]\n", shown, len(h.hits))
	}
	if h.mode == modeCount && len(h.hits) > 1 {
		fmt.Fprintf(&out, "[%d lines in %d files]", total, len(h.hits))
	}
	return out.String()
}

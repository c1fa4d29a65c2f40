package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay-agent/belay/internal/plain"
)

// maxListed bounds each list that is shown to the user.
const maxListed = 20

// Report is what an undo did. The path of a folder ends in a slash.
type Report struct {
	Redo   bool
	Labels []string

	Restored, Removed []string
	// Kept was left as it is on purpose, and Uncovered because it was never saved.
	Kept, Uncovered []Note
	// Git lists what was put back into the repository, and Moved the refs that were left alone.
	Git, Moved []string
}

// String is the report for the user, harmless for a terminal.
func (r Report) String() string {
	var b strings.Builder
	verb := "Undid"
	if r.Redo {
		verb = "Redid"
	}
	switch len(r.Labels) {
	case 0:
		b.WriteString("No file to restore.\n")
	case 1:
		fmt.Fprintf(&b, "%s %s\n", verb, plain.Line(r.Labels[0]))
	default:
		fmt.Fprintf(&b, "%s %d calls, back to %s\n", verb, len(r.Labels), plain.Line(r.Labels[len(r.Labels)-1]))
	}
	list(&b, "restored", r.Restored)
	list(&b, "removed", r.Removed)
	list(&b, "kept", explained(r.Kept))
	list(&b, "not covered", explained(r.Uncovered))
	list(&b, "back in git", r.Git)
	list(&b, "history", r.Moved)
	return strings.TrimSuffix(b.String(), "\n")
}

// Question lists the Conflicts for the user, harmless for a terminal.
func (p *Plan) Question() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Going back would overwrite %s that may hold other work:\n", count(len(p.Conflicts), "file"))
	list(&b, "conflict", explained(p.Conflicts))
	return strings.TrimSuffix(b.String(), "\n")
}

func list(b *strings.Builder, what string, items []string) {
	for _, item := range items[:min(len(items), maxListed)] {
		fmt.Fprintf(b, "  %-12s %s\n", what, plain.Line(item))
	}
	if len(items) > maxListed {
		fmt.Fprintf(b, "  %-12s and %d more\n", what, len(items)-maxListed)
	}
}

func explained(notes []Note) []string {
	lines := make([]string, len(notes))
	for i, n := range notes {
		lines[i] = n.Path + " (" + n.Why + ")"
	}
	return lines
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Diff writes, as a unified diff, the net change by the calls that began at or after since and are
// not undone. The text is the files' own: it is neither redacted nor made harmless for a terminal.
func (s *Store) Diff(w io.Writer, since time.Time) error {
	p, err := s.collect(byCall, since, false)
	if errors.Is(err, ErrNothing) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(p.edits)) {
		text, err := p.edits[path].unified()
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
	}
	for _, n := range p.uncovered {
		if _, err := fmt.Fprintf(w, "Changed, but not shown: %s (%s)\n", n.Path, n.Why); err != nil {
			return err
		}
	}
	return nil
}

func (c change) unified() (string, error) {
	if c.onlyFolder() || c.from.same(c.to.entry) {
		return "", nil
	}
	if !c.to.covered() {
		return fmt.Sprintf("Changed, but not shown: %s (%s)\n", c.path, c.to.status), nil
	}
	old, err1 := c.from.content()
	now, err2 := c.to.content()
	from, to := c.from.label("a/", c.path), c.to.label("b/", c.path)
	text := ""
	if c.from.status == saved && c.to.status == saved && c.from.mode != c.to.mode {
		text = fmt.Sprintf("Mode of %s changed from %s to %s\n", c.path, c.from.mode, c.to.mode)
	}
	switch {
	case bytes.Equal(old, now) && text == "":
		text = fmt.Sprintf("--- %s\n+++ %s\n", from, to) // An empty file came or went.
	case bytes.Equal(old, now):
	case bytes.IndexByte(old, 0) >= 0 || bytes.IndexByte(now, 0) >= 0:
		text += fmt.Sprintf("Binary files %s and %s differ\n", from, to)
	default:
		text += udiff.Unified(from, to, string(old), string(now))
	}
	return text, errors.Join(err1, err2)
}

func (v version) label(side, path string) string {
	if v.status == absent || v.isDir() {
		return "/dev/null"
	}
	return side + strings.TrimPrefix(path, "/")
}

package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
)

const (
	maxHitLength = 500
	maxContext   = 200
)

// excerpts writes matching lines, and those around them, as grep -n does.
type excerpts struct {
	before, after int
	// room is how many more matches may be shown, and cut is set when one wasn't.
	room int
	cut  bool
	out  strings.Builder

	name string
	veil veil
	// line is the number of the last line passed, and written that of the last one shown.
	line, written int
	// trailing is how many lines are still due after a match, and recent may be due before one.
	trailing int
	recent   [][]byte
}

func (h *hunt) content(ctx context.Context, set *Set, limit int) string {
	around := func(n int) int { return min(max(cmp.Or(n, h.args.Context), 0), maxContext) }
	e := &excerpts{before: around(h.args.Before), after: around(h.args.After), room: limit}
	s := h.searchers.Get().(*searcher)
	for _, hit := range h.hits {
		f, err := h.open(hit.path)
		if err != nil {
			h.closed.Add(1)
			continue
		}
		e.name, e.line, e.written, e.trailing, e.recent = h.show(hit.path), 0, -1, 0, nil
		e.veil = veil{set: set}
		for chunk := range s.Chunks(f, f.Info.Size) {
			if e.add(chunk, s); e.cut || ctx.Err() != nil {
				break
			}
		}
		f.Close()
		if e.cut {
			fmt.Fprintf(&e.out, "[There is more; %s match. Narrow the search, or raise head_limit]", count(len(h.hits), "file"))
			break
		}
	}
	return e.out.String()
}

func (e *excerpts) add(chunk []byte, s *searcher) {
	e.veil.enter(chunk, e.line+1)
	defer e.veil.leave()
	from := 0
	for start, end := range s.Lines(chunk) {
		e.pass(chunk[from:start])
		if e.cut = e.room == 0 || e.out.Len() >= maxResult; e.cut {
			return
		}
		for i, line := range e.recent {
			e.write(e.line-len(e.recent)+1+i, '-', line)
		}
		e.write(e.line+1, ':', chunk[start:end])
		e.line += bytes.Count(chunk[start:end], []byte("\n"))
		e.room, e.trailing, e.recent, from = e.room-1, e.after, nil, end
	}
	e.pass(chunk[from:])
}

// pass moves over lines that don't match.
func (e *excerpts) pass(text []byte) {
	for line := range bytes.Lines(text) {
		if e.trailing == 0 {
			break
		}
		e.line, e.trailing, text = e.line+1, e.trailing-1, text[len(line):]
		e.write(e.line, '-', line)
	}
	e.line += bytes.Count(text, []byte("\n"))
	start := len(text)
	for n := 0; n < e.before && start > 0; n++ {
		start = bytes.LastIndexByte(text[:start-1], '\n') + 1
	}
	for line := range bytes.Lines(text[start:]) {
		e.recent = append(e.recent, bytes.Clone(line[:min(len(line), maxHitLength+2*secretMargin)]))
	}
	e.recent = e.recent[max(0, len(e.recent)-e.before):]
}

func (e *excerpts) write(number int, mark rune, line []byte) {
	if number == e.written {
		return // another piece of an enormous line
	}
	if e.before+e.after > 0 && e.out.Len() > 0 && number != e.written+1 {
		e.out.WriteString("--\n")
	}
	e.written = number
	fmt.Fprintf(&e.out, "%s%c%d%c%s\n", e.name, mark, number, mark, e.veil.line(number, line, maxHitLength))
}

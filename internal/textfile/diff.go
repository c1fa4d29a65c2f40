package textfile

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	// anchorLines equal lines in a row end a change.
	anchorLines = 3
	// maxChangeLines bounds the memory that looking for the end of one change takes.
	maxChangeLines = 100_000
	// maxRefined is the size of the largest change that is compared character by character.
	maxRefined = 1 << 20
)

// Unified returns the unified diff between two texts, or "" if they are equal.
func Unified(from, to, before, after string) (string, error) {
	edits := LineEdits(before, after)
	if len(edits) == 0 {
		return "", nil
	}
	// udiff splits all that it is given into lines, so it is given only the part around the edits.
	const context = udiff.DefaultContextLines
	start, end := edits[0].Start, edits[len(edits)-1].End
	for n := 0; n < context && start > 0; n++ {
		start = strings.LastIndexByte(before[:start-1], '\n') + 1
	}
	end += len(firstLines(before[end:], context))
	diff, err := udiff.ToUnifiedDiff(from, to, before[start:end], AppendShifted(nil, -start, edits), context)
	skipped := strings.Count(before[:start], "\n")
	for _, hunk := range diff.Hunks {
		hunk.FromLine, hunk.ToLine = hunk.FromLine+skipped, hunk.ToLine+skipped
	}
	return diff.String(), err
}

// LineEdits returns edits of whole lines that turn before into after. udiff gives up on texts with
// more than a hundred differences, so it is handed one change at a time.
func LineEdits(before, after string) []udiff.Edit {
	var edits []udiff.Edit
	for at := 0; ; {
		same := commonLines(before[at:], after)
		if at, after = at+same, after[same:]; at == len(before) && after == "" {
			return edits
		}
		removed, added := nextAnchor(before[at:], after)
		edits = AppendShifted(edits, at, udiff.Lines(before[at:at+removed], after[:added]))
		at, after = at+removed, after[added:]
	}
}

// Edits returns small edits that turn before into after.
func Edits(before, after string) []udiff.Edit {
	var edits []udiff.Edit
	for _, lines := range LineEdits(before, after) {
		if lines.End-lines.Start+len(lines.New) > maxRefined {
			edits = append(edits, lines)
		} else {
			edits = AppendShifted(edits, lines.Start, udiff.Strings(before[lines.Start:lines.End], lines.New))
		}
	}
	return edits
}

// AppendShifted appends more to edits, as edits of a text that starts at the given offset.
func AppendShifted(edits []udiff.Edit, offset int, more []udiff.Edit) []udiff.Edit {
	for _, e := range more {
		edits = append(edits, udiff.Edit{Start: e.Start + offset, End: e.End + offset, New: e.New})
	}
	return edits
}

// commonLines is the length of the whole lines that a and b both start with.
func commonLines(a, b string) int {
	const block = 256
	n, limit := 0, min(len(a), len(b))
	for n+block <= limit && a[n:n+block] == b[n:n+block] {
		n += block
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	if n == len(a) && n == len(b) {
		return n
	}
	return strings.LastIndexByte(a[:n], '\n') + 1
}

// nextAnchor returns the nearest offsets at which a and b agree again.
func nextAnchor(a, b string) (i, j int) {
	inA, inB := map[string]int{}, map[string]int{}
	for range maxChangeLines {
		keyA, keyB := firstLines(a[i:], anchorLines), firstLines(b[j:], anchorLines)
		if _, seen := inA[keyA]; !seen {
			inA[keyA] = i
		}
		if _, seen := inB[keyB]; !seen {
			inB[keyB] = j
		}
		if at, ok := inB[keyA]; ok {
			return i, at
		}
		if at, ok := inA[keyB]; ok {
			return at, j
		}
		i, j = i+len(firstLines(keyA, 1)), j+len(firstLines(keyB, 1))
	}
	return i, j
}

func firstLines(text string, n int) string {
	end := 0
	for range n {
		i := strings.IndexByte(text[end:], '\n')
		if i < 0 {
			return text
		}
		end += i + 1
	}
	return text[:end]
}

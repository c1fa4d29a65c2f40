package syntax

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/tui/styled"
)

// Diff is a unified diff laid out for reading: numbered, coloured, and without its markup.
type Diff struct {
	Paras          []styled.Para
	Added, Removed int

	names  bool
	digits int
	// before and after are the two sides of the hunk being read.
	before, after side
	// oldName is the file of a --- line that awaits its +++ line.
	oldName string
	hunks   int
}

// side is the next line number on one side of a hunk, and how many lines it has left.
type side struct{ line, left int }

func (s *side) take() int {
	s.line, s.left = s.line+1, s.left-1
	return s.line - 1
}

// ParseDiff lays out text, with the name of each file if names is set. Lines that are no part of a
// diff are kept as they are.
func ParseDiff(text string, names bool) *Diff {
	d := &Diff{names: names, digits: 3}
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if d.before.left > 0 || d.after.left > 0 {
			d.change(line)
		} else {
			d.header(line)
		}
	}
	return d
}

func (d *Diff) header(line string) {
	fields := strings.Fields(line)
	switch {
	case strings.HasPrefix(line, "--- "):
		d.oldName = line[4:]
	case strings.HasPrefix(line, "+++ "):
		d.hunks = 0
		if d.names {
			d.name(line[4:])
		}
	case len(fields) >= 4 && fields[0] == "@@":
		d.before, d.after = parseSide(fields[1]), parseSide(fields[2])
		d.digits = max(d.digits, len(strconv.Itoa(max(d.before.line+d.before.left, d.after.line+d.after.left))))
		if d.hunks++; d.hunks > 1 {
			d.add(nil, styled.Dim, fmt.Sprintf("%*s", d.digits, "⋮"))
		}
	default:
		d.add(nil, changeStyle(line), line)
	}
}

func (d *Diff) name(name string) {
	if len(d.Paras) > 0 {
		d.add(nil, styled.Plain, "")
	}
	switch {
	case name == "/dev/null":
		name = strings.TrimPrefix(d.oldName, "a/") + " (deleted)"
	case d.oldName == "/dev/null":
		name = strings.TrimPrefix(name, "b/") + " (new)"
	case strings.HasPrefix(d.oldName, "a/"):
		name = strings.TrimPrefix(name, "b/")
	}
	d.add(nil, styled.Bold, name)
}

func (d *Diff) change(line string) {
	line = cmp.Or(line, " ")
	var number int
	switch line[0] {
	case '+':
		number = d.after.take()
		d.Added++
	case '-':
		number = d.before.take()
		d.Removed++
	case ' ':
		d.before.take()
		number = d.after.take()
	default:
		d.add(nil, styled.Dim, line)
		return
	}
	style := changeStyle(line)
	d.add(styled.Of(styled.Dim, fmt.Sprintf("%*d ", d.digits, number)).Add(style, line[:1]+" "), style, line[1:])
}

func (d *Diff) add(lead styled.Line, style styled.Style, text string) {
	for first := true; first || text != ""; first = false {
		var piece string
		piece, text, _ = styled.Cut(text)
		d.Paras = append(d.Paras, styled.Para{Lead: lead, Body: styled.Of(style, piece), Exact: true})
	}
}

// parseSide reads a range such as -12,3.
func parseSide(text string) side {
	start, count, _ := strings.Cut(text[1:], ",")
	line, _ := strconv.Atoi(start)
	left, _ := strconv.Atoi(cmp.Or(count, "1"))
	return side{line, left}
}

func changeStyle(line string) styled.Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return styled.Good
	case strings.HasPrefix(line, "-"):
		return styled.Bad
	case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, `\`):
		return styled.Dim
	}
	return styled.Plain
}

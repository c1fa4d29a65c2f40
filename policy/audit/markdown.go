package audit

import (
	"fmt"
	"io"
	"strings"

	"github.com/belay-agent/belay/internal/plain"
)

// These keep a report under the 1 MiB that a job summary may have.
const (
	maxRows = 200
	maxCell = 300
)

// Markdown writes a report for a job summary: what was stopped, and then what ran.
func (s Source) Markdown(w io.Writer, v Verification) error {
	sum := summary{Verification: v}
	var stopped, ran []string
	err := s.rows(func(r *row) error {
		sum.add(&r.Record)
		ending := ""
		if r.outcome != nil {
			sum.add(r.outcome)
			ending = r.outcome.ending()
		}
		switch {
		case !r.Judged():
		case !r.Ran() && len(stopped) < maxRows:
			stopped = append(stopped, r.cells(code(r.why()), code(strings.Join(r.Suggest, ", "))))
		case r.Ran() && len(ran) < maxRows:
			ran = append(ran, r.cells(ending))
		}
		return nil
	})
	if err != nil {
		return err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "## belay audit\n\n**%d allowed, %d approved, %d stopped** (%s)\n\nLog: **%s**\n\n", sum.Allowed, sum.Approved, sum.Stopped, sum.Period(), v)
	for _, p := range v.Problems {
		fmt.Fprintf(&b, "- %s\n", code(p.String()))
	}
	b.WriteString("\n| | |\n|---|---|\n")
	for _, f := range sum.Facts() {
		fmt.Fprintf(&b, "| %s |", f.Name)
		for _, value := range f.Values {
			b.WriteString(" " + code(value))
		}
		if f.More {
			b.WriteString(" and more")
		}
		b.WriteString(" |\n")
	}
	table(&b, "Stopped", "| Rule | Would allow it |\n|---|---|", stopped, sum.Stopped)
	table(&b, "Ran", "| Outcome |\n|---|", ran, sum.Allowed+sum.Approved)
	_, err = io.WriteString(w, b.String())
	return err
}

func table(b *strings.Builder, title, columns string, rows []string, total int64) {
	if total == 0 {
		return
	}
	fmt.Fprintf(b, "\n### %s\n\n| Record | Verdict | Tool | Call %s---|---|---|---|\n%s", title, columns, strings.Join(rows, ""))
	if more := total - int64(len(rows)); more > 0 {
		fmt.Fprintf(b, "\n%d more are in the log: see `belay audit show`.\n", more)
	}
}

func (r *row) cells(more ...string) string {
	return fmt.Sprintf("| %d | %s | %s | %s | %s |\n", r.Seq, r.Result(), code(r.actor()), code(r.Subject()), strings.Join(more, " | "))
}

// code makes untrusted text a code span that is safe in a table's cell.
func code(s string) string {
	if s = plain.Line(s); len(s) > maxCell {
		s = strings.ToValidUTF8(s[:maxCell], "") + "…"
	}
	if strings.TrimSpace(s) == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		s = " " + s + " "
	}
	// Renderers disagree on whether \\| ends a cell, so a backslash never stands right before a bar's own.
	return fence + strings.NewReplacer(`\|`, "\\\u2060\\|", "|", `\|`).Replace(s) + fence
}

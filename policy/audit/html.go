package audit

import (
	_ "embed"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"html"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
)

//go:embed report.html
var page string

// maxTimeline keeps a page to a size that a browser can open.
const maxTimeline = 50_000

// htmlRow is a line of the timeline.
type htmlRow struct {
	Clock, Class, Result, Actor, Subject, Ending string
	// Left and Width place the row's bar, in percent of the log's period.
	Left, Width float64
	Details     []detail
}

type detail struct{ Name, Value string }

// HTML writes a report as one page with a timeline. It has no script and loads nothing.
func (s Source) HTML(w io.Writer, v Verification) error {
	t, err := template.New("").Funcs(template.FuncMap{"plain": plain.Line}).Parse(page)
	if err != nil {
		return err
	}
	sum := &summary{Verification: v}
	quiet := Source{Paths: s.Paths, Damaged: func(string, int64) {}}
	if err := quiet.Each(func(e *Entry) error { sum.add(&e.Record); return nil }); err != nil {
		return err
	}
	if err := t.ExecuteTemplate(w, "head", sum); err != nil {
		return err
	}
	rows := 0
	err = s.rows(func(r *row) error {
		if rows++; rows > maxTimeline {
			return errEnough
		}
		return r.html(sum).write(w)
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return t.ExecuteTemplate(w, "foot", rows > maxTimeline)
}

// write does without the template, which takes far longer over a row.
func (h htmlRow) write(w io.Writer) error {
	text := func(s string) string { return html.EscapeString(plain.Line(s)) }
	out := fmt.Appendf(make([]byte, 0, 2<<10), `<details class="%s"><summary><time>%s</time><span class="result">%s</span>
<code><b>%s</b> %s</code><span class="ending">%s</span>
<span class="track"><i style="margin-left: %.2f%%; width: %.2f%%"></i></span></summary>
<dl>`, h.Class, h.Clock, text(h.Result), text(h.Actor), text(fmt.Sprintf("%.300s", h.Subject)), text(h.Ending), h.Left, h.Width)
	for _, d := range h.Details {
		out = fmt.Appendf(out, "<dt>%s<dd>%s</dd>", d.Name, html.EscapeString(d.Value))
	}
	_, err := w.Write(append(out, "</dl></details>\n"...))
	return err
}

func (r *row) html(sum *summary) htmlRow {
	percent := func(d time.Duration) float64 {
		return float64(10000*d.Milliseconds()/max(sum.Last.Sub(sum.First).Milliseconds(), 1)) / 100
	}
	h := htmlRow{Clock: r.Time.UTC().Format(time.TimeOnly), Left: percent(r.Time.Sub(sum.First))}
	add := func(name string, lines ...string) {
		if value := strings.Join(lines, "\n"); value != "" {
			h.Details = append(h.Details, detail{name, plain.Text(value)})
		}
	}
	add("Record", fmt.Sprintf("%d, of run %s", r.Seq, r.Run))
	if !r.Judged() {
		h.Class, h.Result, h.Subject = "note", string(r.Type), r.detail()
		add("Detail", h.Subject)
		return h
	}
	h.Class, h.Result, h.Actor, h.Subject = "approved", r.Result(), r.actor(), r.Subject()
	if !r.Ran() {
		h.Class = "stopped"
	} else if r.Decision == policy.Allow {
		h.Class = "allowed"
	}
	add("Call", h.Subject)
	if r.Tool != "Bash" {
		add("Arguments", indented(r.Args))
	}
	add("Verdict", fmt.Sprintf("%s in mode %s; last word: %s", r.Decision, r.Mode, r.Approver))
	add("Reason", r.Reason)
	for i := range r.Rules {
		add("Rule", explain(r.Rules[i:], ""))
	}
	add("Would allow it", r.Suggest...)
	add("Remembered", r.Remembered...)
	add("Note", r.Note)
	if r.Grant != nil {
		grant, _ := jsonio.Marshal(r.Grant) // It holds only strings and numbers.
		add("Grant", string(grant))
		add("Sandbox", r.Sandbox)
	}
	if o := r.outcome; o != nil {
		h.Ending, h.Width = o.ending(), min(percent(o.Time.Sub(r.Time)), 100-h.Left)
		if len(o.Refusals) > 0 {
			h.Class += " blocked"
		}
		add("Outcome", o.detail())
		add("Changed", o.Changed...)
	}
	return h
}

func indented(doc []byte) string {
	text, _ := jsontext.AppendFormat(nil, doc, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true), jsonio.Tolerant) // No arguments give no text.
	return string(text)
}

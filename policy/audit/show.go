package audit

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
)

// Filter picks records. Each field that is set must match.
type Filter struct {
	Type     Type
	Decision policy.Decision
	// Tool and Agent match whole names, Run the start of a run's id, and Text any part of a record.
	Tool, Agent, Run, Text string
	Since                  time.Time
}

// Show writes the records that match f, each as a line of text or as its JSON. The outcome of a call
// that matches comes with it.
func (s Source) Show(w io.Writer, f Filter, asJSON bool) error {
	var types []Type
	if f.Type != "" {
		types = append(types, f.Type)
	}
	awaited := map[callKey]bool{}
	return s.Each(func(e *Entry) (err error) {
		key := callKey{e.Run, e.ID}
		follows := e.Type == TypeOutcome && awaited[key]
		if e.Type == TypeOutcome {
			delete(awaited, key)
		}
		if !follows && !f.matches(e) {
			return nil
		}
		if e.Type == TypeDecision && e.Ran() && len(awaited) < maxPending {
			awaited[key] = true
		}
		if asJSON {
			_, err = fmt.Fprintf(w, "%s\n", e.Line)
		} else {
			_, err = fmt.Fprintf(w, "%5d  %s  %s\n", e.Seq, e.Time.Local().Format(time.DateTime), plain.Line(e.describe()))
		}
		return err
	}, types...)
}

type callKey struct{ run, id string }

func (f Filter) matches(e *Entry) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(f.Text)) }
	return (f.Decision == "" || f.Decision == e.Decision) &&
		(f.Tool == "" || strings.EqualFold(f.Tool, e.Tool)) &&
		(f.Agent == "" || f.Agent == e.Agent) &&
		strings.HasPrefix(e.Run, f.Run) && !e.Time.Before(f.Since) &&
		(f.Text == "" || has(e.describe()) || has(string(e.Args)))
}

func (r *Record) describe() string {
	if !r.Judged() {
		return fmt.Sprintf("%-10s %s", r.Type, r.detail())
	}
	text := fmt.Sprintf("%-10s %s %s", r.Result(), r.actor(), r.Subject())
	if r.Decision != policy.Allow {
		text += "  [" + r.why() + "]"
	}
	return text
}

// actor names the tool, and the sub-agent that used it.
func (r *Record) actor() string {
	tool := cmp.Or(r.Tool, "Network")
	if r.Agent != "" {
		return r.Agent + "/" + tool
	}
	return tool
}

// why names the rule that decided, and where it is written.
func (r *Record) why() string { return explain(r.Rules, r.Reason) }

func explain(rules []policy.Match, reason string) string {
	if len(rules) == 0 {
		return reason
	}
	switch m := rules[0]; {
	case m.Line > 0:
		return fmt.Sprintf("%s, %s:%d", m.Rule, m.File, m.Line)
	case m.File != "":
		return m.Rule + ", " + m.File
	default:
		return m.Rule
	}
}

// detail describes a record that holds no verdict.
func (r *Record) detail() string {
	var parts []string
	add := func(label, value string) {
		if value != "" {
			parts = append(parts, label+value)
		}
	}
	switch r.Type {
	case TypeStart:
		add("run ", r.Run)
		add("session ", r.Session)
		add("in ", r.Workspace)
	case TypeSeal:
		add("run ", r.Run)
		add("key ", r.Key)
	case TypeOutcome:
		add("", r.ending())
		add("reached ", strings.Join(r.Hosts, " "))
		for _, refusal := range r.Refusals {
			add("sandbox refused "+string(refusal.Need)+" ", refusal.Target)
		}
		if n := len(r.Changed) + r.MoreChanged; n > 0 {
			add("changed ", count(int64(n), "file"))
		}
	default:
		add("", strings.TrimSpace(r.Kind+" "+r.Name))
		add("from ", r.From)
		add("to ", r.To)
		add("by ", string(r.Approver))
		add("commit ", r.Commit)
		add("", r.Note)
	}
	return strings.Join(parts, ", ")
}

// ending says how an outcome's call ended, and after how long.
func (r *Record) ending() string {
	status := "done"
	if r.Exit != nil && *r.Exit != 0 {
		status = fmt.Sprint("exit ", *r.Exit)
	} else if r.Failed {
		status = "failed"
	}
	return status + " in " + duration(time.Duration(r.Millis)*time.Millisecond)
}

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprint(d.Milliseconds(), "ms")
	}
	return d.Round(100 * time.Millisecond).String()
}

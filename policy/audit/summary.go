package audit

import (
	"slices"
	"time"

	"github.com/belay-agent/belay/policy"
)

const (
	// maxPending bounds how far apart a decision and its outcome may be, and still be shown as one.
	maxPending = 1000
	// maxTallied bounds each of a summary's lists.
	maxTallied = 200
)

// row is a record, and for a call its outcome too.
type row struct {
	Record
	outcome *Record
}

// rows visits the records in order, with each outcome joined to its decision.
func (s Source) rows(visit func(*row) error) error {
	var queue []*row
	waiting := map[callKey]*row{}
	flush := func(keep int) error {
		for ; len(queue) > 0; queue = queue[1:] {
			first := queue[0]
			if key := (callKey{first.Run, first.ID}); waiting[key] == first {
				if len(queue) <= keep {
					break
				}
				delete(waiting, key)
			}
			if err := visit(first); err != nil {
				return err
			}
		}
		return nil
	}
	err := s.Each(func(e *Entry) error {
		key := callKey{e.Run, e.ID}
		if call := waiting[key]; call != nil && e.Type == TypeOutcome {
			call.outcome = &e.Record
			delete(waiting, key)
			return flush(maxPending)
		}
		r := &row{Record: e.Record}
		if queue = append(queue, r); e.Type == TypeDecision && e.Ran() {
			waiting[key] = r
		}
		return flush(maxPending)
	})
	if err != nil {
		return err
	}
	return flush(0)
}

// tally is the distinct values of something, up to maxTallied of them.
type tally struct {
	Values []string
	// More is set if there were others.
	More bool
}

func (t *tally) add(values ...string) {
	for _, value := range values {
		switch {
		case value == "" || t.More || slices.Contains(t.Values, value):
		case len(t.Values) == maxTallied:
			t.More = true
		default:
			t.Values = append(t.Values, value)
		}
	}
}

// fact is a line of a report's head.
type fact struct {
	Name string
	tally
}

// summary is what a report says about a log as a whole.
type summary struct {
	Verification Verification
	First, Last  time.Time
	// Allowed calls ran by the policy alone, Approved ones after a question, and Stopped ones not at all.
	Allowed, Approved, Stopped int64

	sessions, workspaces, modes, sandboxes, policies, commits, hosts, refusals, changed tally
}

func (s *summary) add(r *Record) {
	if s.First.IsZero() || r.Time.Before(s.First) {
		s.First = r.Time
	}
	if r.Time.After(s.Last) {
		s.Last = r.Time
	}
	switch {
	case !r.Judged():
	case !r.Ran():
		s.Stopped++
	case r.Decision == policy.Allow:
		s.Allowed++
	default:
		s.Approved++
	}
	s.sessions.add(r.Session)
	s.workspaces.add(r.Workspace)
	s.modes.add(string(r.Mode))
	s.sandboxes.add(r.Sandbox)
	s.policies.add(r.Policy)
	s.commits.add(r.Commit)
	s.hosts.add(r.Hosts...)
	s.changed.add(r.Changed...)
	s.changed.More = s.changed.More || r.MoreChanged > 0
	for _, refusal := range r.Refusals {
		s.refusals.add(string(refusal.Need) + " " + refusal.Target)
	}
}

// Facts lists what is known.
func (s *summary) Facts() []fact {
	return slices.DeleteFunc([]fact{
		{"Workspace", s.workspaces}, {"Session", s.sessions}, {"Mode", s.modes}, {"Sandbox", s.sandboxes},
		{"Policy", s.policies}, {"Policy from commit", s.commits}, {"Sealed by", tally{Values: s.Verification.Keys}},
		{"Hosts reached", s.hosts}, {"The sandbox refused", s.refusals}, {"Files changed", s.changed},
	}, func(f fact) bool { return len(f.Values) == 0 })
}

// Period says when the log begins and how long it lasts.
func (s *summary) Period() string {
	return s.First.UTC().Format("2006-01-02 15:04:05 UTC") + ", " + duration(s.Last.Sub(s.First))
}

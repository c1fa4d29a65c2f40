package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-agent/belay/internal/gitinfo"
)

// ErrNothing means that there is no step to take back.
var ErrNothing = errors.New("there is nothing to take back")

// Plan is what an undo would do. Nothing changes until Apply.
type Plan struct {
	// Labels name the steps that it takes back, latest first.
	Labels []string
	// Conflicts are the files that hold somebody else's work, for the user to decide on.
	Conflicts []Note

	store *Store
	// gen is the latest generation. Starting a new one could prune what the plan restores.
	gen     *generation
	kind    kind
	steps   []string
	edits   map[string]*edit
	repairs []repair
	// retry is set if the same plan has failed before.
	retry bool
	// uncovered and moved are only reported.
	uncovered []Note
	moved     []string
}

// Note is a path and something to know about it.
type Note struct{ Path, Why string }

// edit is the net change to a path over the steps of a plan.
type edit struct {
	change
	// conflict says why the user must decide, and seen is the file that they decide on.
	conflict string
	seen     entry
}

type repair struct {
	repo gitinfo.Repo
	loss gitLoss
}

// Undo plans to revert the last call that changed something and is not yet undone.
func (s *Store) Undo() (*Plan, error) { return s.plan(byUndo, byCall, time.Time{}, true) }

// Redo plans to revert the last undo or rewind.
func (s *Store) Redo() (*Plan, error) { return s.plan(byRedo, byUndo, time.Time{}, true) }

// Rewind plans to revert every call that began at or after since.
func (s *Store) Rewind(since time.Time) (*Plan, error) { return s.plan(byUndo, byCall, since, false) }

func (s *Store) plan(by, of kind, since time.Time, justOne bool) (*Plan, error) {
	p, err := s.collect(of, since, justOne)
	if err != nil {
		return nil, err
	}
	p.kind = by
	paths := slices.Sorted(maps.Keys(p.edits))
	_, now, err := s.snapPaths(p.gen, paths)
	if err != nil {
		return nil, err
	}
	for i, path := range paths {
		e := p.edits[path]
		e.seen = now[i]
		switch {
		case e.seen.same(e.from.entry):
			delete(p.edits, path)
			continue
		case !e.seen.same(e.to.entry):
			e.conflict = "changed since"
		case !e.seen.covered():
			e.conflict = fmt.Sprintf("now %s, so what it holds would be lost for good", e.seen.status)
		}
		if e.conflict != "" {
			p.Conflicts = append(p.Conflicts, Note{path, e.conflict})
		}
	}
	return p, nil
}

// collect sums up the session's steps of one kind, from the latest back.
func (s *Store) collect(of kind, since time.Time, justOne bool) (*Plan, error) {
	gens, last, err := s.generations()
	if err != nil || len(gens) == 0 {
		return nil, cmp.Or(err, ErrNothing)
	}
	all, err := history(gens)
	if err != nil {
		return nil, err
	}
	p := &Plan{store: s, gen: gens[len(gens)-1], edits: map[string]*edit{}}
	if born := gens[0].born; !justOne && last > len(gens) && since.Before(born) {
		p.uncovered = append(p.uncovered, Note{"calls before " + born.Format(time.DateTime), "their checkpoints were pruned"})
	}
	session, standing := s.currentSession(), inForce(all)
	for _, st := range slices.Backward(standing) {
		if st.Kind != of || session != "" && st.Session != session || st.Began.Before(since) {
			continue
		}
		if err := p.add(st, all, standing); err != nil {
			return nil, fmt.Errorf("%s: %w", st.Label, err)
		}
		if justOne && len(p.Labels) > 0 {
			break
		}
	}
	if len(p.Labels)+len(p.moved)+len(p.uncovered) == 0 {
		return nil, ErrNothing
	}
	p.retry = slices.ContainsFunc(all, func(st *step) bool { return slices.Equal(st.Tried, p.steps) })
	return p, nil
}

func history(gens []*generation) ([]*step, error) {
	var all []*step
	for _, g := range gens {
		steps, err := g.steps()
		if err != nil {
			return nil, err
		}
		all = append(all, steps...)
	}
	return all, nil
}

// add takes in a step that came before those already added. One that only moved refs, or only touched
// ignored files, doesn't count as a call of its own.
func (p *Plan) add(st *step, all, standing []*step) error {
	gen, after, err := p.store.endOf(st, all)
	if err != nil {
		return err
	}
	changes, err1 := changesBetween(st.gen, st.Before, gen, after)
	loss, err2 := lossBetween(gitOf(st.gen, st.Before), gitOf(gen, after))
	others, err3 := alongside(st, standing)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	counts := loss.any() || len(st.Reverts) > 0
	orphans := p.store.orphans(st, changes)
	for _, c := range changes {
		if other := others[c.path]; other == nil || !other.Before.Exact {
			counts = p.addChange(c, cmp.Or(p.store.doubt(st, other, c), orphans[c.path])) || counts
		}
	}
	if loss.any() {
		p.repairs = append(p.repairs, repair{p.store.repoOf(st), loss})
	}
	if counts {
		p.Labels = append(p.Labels, st.Label)
	}
	p.steps, p.moved = append(p.steps, st.ID), append(p.moved, loss.moved...)
	return nil
}

// doubt says why a change that a step saw may not be its own.
func (s *Store) doubt(st, other *step, c change) string {
	switch {
	case st.Ended.IsZero():
		return "the call was cut short or is still running, so this may be a later change"
	case other != nil:
		return "another session's call was running too, and may have made this change"
	case !st.Before.Exact && !c.onlyFolder() && s.opts.Protected(filepath.Join(s.opts.Workspace, c.path)):
		return "protected from commands, so this may be your own change"
	}
	return ""
}

// orphans finds the files that a step may have moved from a place that was never saved, and says why
// to think twice before removing each. They are new, but older than the step, and no saved file's copy.
func (s *Store) orphans(st *step, changes []change) map[string]string {
	gone := slices.IndexFunc(changes, func(c change) bool { return !c.from.covered() && c.to.status == absent })
	if gone < 0 {
		return nil
	}
	restored := map[blobID]bool{}
	for _, c := range changes {
		restored[c.from.id] = true
	}
	orphans := map[string]string{}
	for _, c := range changes {
		if c.from.status != absent || c.to.isDir() || restored[c.to.id] {
			continue
		}
		if info, err := os.Lstat(filepath.Join(s.opts.Workspace, c.path)); err == nil && info.ModTime().Before(st.Began.Add(-clockTick)) {
			orphans[c.path] = fmt.Sprintf("may be all that is left of %s, which can't be restored", changes[gone].path)
		}
	}
	return orphans
}

// addChange reports whether the change is one that the user would expect undo to deal with.
func (p *Plan) addChange(c change, conflict string) bool {
	later := p.edits[c.path]
	switch {
	case c.from.status == absent && c.to.status == ignored, c.from.status == watched && c.onlyFolder():
		return false
	case !c.from.covered() || c.from.status == absent && !c.to.covered():
		why := c.from.status
		if why == absent {
			why = c.to.status
		}
		if note := (Note{c.path, why.String()}); len(p.uncovered) == 0 || p.uncovered[len(p.uncovered)-1] != note {
			p.uncovered = append(p.uncovered, note)
		}
		return why != ignored
	case later == nil:
		p.edits[c.path] = &edit{change: c, conflict: conflict}
	default:
		if !later.from.same(c.to.entry) {
			conflict = "changed between two of the calls"
		}
		if later.from = c.from; conflict != "" {
			later.conflict = conflict
		}
	}
	return true
}

// endOf returns the state after a step. For one that never ended, that is the next one known.
func (s *Store) endOf(st *step, all []*step) (*generation, snapshot, error) {
	if !st.Ended.IsZero() {
		return st.gen, st.After, nil
	}
	if !st.Before.Exact {
		for _, next := range all[slices.Index(all, st)+1:] {
			if !next.Before.Exact && next.Session == st.Session {
				return next.gen, next.Before, nil
			}
		}
		now, err := s.snapAll(st.gen, s.repoOf(st), st.Before, true)
		return st.gen, now, err
	}
	entries, err := st.gen.readTree(st.Before.Files)
	if err != nil {
		return nil, snapshot{}, err
	}
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = e.name
	}
	now, _, err := s.snapPaths(st.gen, paths)
	return st.gen, now, err
}

// alongside finds the paths that other sessions' calls changed while st ran.
func alongside(st *step, standing []*step) (map[string]*step, error) {
	paths := map[string]*step{}
	for _, other := range standing {
		overlaps := other.Ended.After(st.Began) && (st.Ended.IsZero() || other.Began.Before(st.Ended))
		if st.Before.Exact || other.Session == st.Session || !overlaps {
			continue
		}
		changes, err := changesBetween(other.gen, other.Before, other.gen, other.After)
		if err != nil {
			return nil, err
		}
		for _, c := range changes {
			if paths[c.path] == nil || other.Before.Exact {
				paths[c.path] = other
			}
		}
	}
	return paths, nil
}

package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// Apply carries out the plan. It overwrites the Conflicts, or else leaves them as they are. What it
// overwrites is saved first, so that Redo can bring it back. With an error, the Report says what was
// done nonetheless, and the same undo can be tried once more.
func (p *Plan) Apply(overwrite bool) (Report, error) {
	report := Report{Redo: p.kind == byRedo, Labels: p.Labels, Uncovered: p.uncovered, Moved: p.moved}
	s, gen := p.store, p.gen
	paths := slices.Sorted(maps.Keys(p.edits))
	st := s.newStep(p.kind, strings.Join(p.Labels, "; "), gen)
	var now []entry
	var err error
	if st.Before, now, err = s.snapPaths(gen, paths); err != nil {
		return report, err
	}
	if err := gen.record(st); err != nil {
		return report, err
	}
	r := restorer{workspace: s.opts.Workspace, report: &report}
	defer r.close()
	for i, path := range paths {
		switch e := p.edits[path]; {
		case !now[i].same(e.seen):
			report.Kept = append(report.Kept, Note{path, "changed just now"})
		case e.conflict != "" && !overwrite:
			report.Kept = append(report.Kept, Note{path, e.conflict})
		default:
			r.edits = append(r.edits, e)
		}
	}
	r.restore()
	failure := errors.Join(append(r.failures[:min(len(r.failures), maxListed)], p.repair(&report))...)
	end := step{ID: st.ID, Reverts: p.steps}
	if failure != nil && !p.retry {
		end.Reverts, end.Tried = nil, p.steps
		failure = fmt.Errorf("%w\nremove the cause and try again; after a second failure, undo moves on to the call before", failure)
	}
	if end.After, _, err = s.snapPaths(gen, paths); err == nil {
		end.Ended = time.Now()
		err = gen.record(end)
	}
	return report, errors.Join(failure, err)
}

func (p *Plan) repair(report *Report) error {
	gen := p.gen
	for _, each := range p.repairs {
		sc := newScan(&p.store.opts, gen)
		now := gitOf(gen, snapshot{Git: sc.git(each.repo, gen.head().Git)})
		if err := sc.finish(); err != nil {
			return err
		}
		r := repairer{repo: each.repo, workspace: each.repo.Root, report: report}
		err := r.repair(each.loss, now)
		if r.close(); err != nil {
			return fmt.Errorf("restore the repository: %w", err)
		}
	}
	return nil
}

// restorer returns files to an earlier state. Its edits are sorted by path.
type restorer struct {
	cursor
	edits    []*edit
	report   *Report
	failures []error
}

func (r *restorer) restore() {
	r.each(slices.All(r.edits), r.unlock)
	r.each(slices.Backward(r.edits), r.remove)
	r.each(slices.All(r.edits), r.create)
	r.each(slices.Backward(r.edits), r.relock)
	slices.Sort(r.report.Removed)
}

// each applies one stage to the edits, and drops those for which it fails.
func (r *restorer) each(edits iter.Seq2[int, *edit], stage func(*edit) error) {
	for i, e := range edits {
		if err := stage(e); err != nil {
			r.failures, r.edits[i] = append(r.failures, fmt.Errorf("restore %s: %w", e.path, err)), nil
		}
	}
	r.edits = slices.DeleteFunc(r.edits, func(e *edit) bool { return e == nil })
}

// unlock opens up a folder that the call made read-only, or created so.
func (r *restorer) unlock(e *edit) error {
	if !e.seen.isDir() || e.seen.mode&0o700 == 0o700 {
		return nil
	}
	return r.chmod(e.path, e.seen.mode|0o700)
}

func (r *restorer) relock(e *edit) error {
	if !e.from.isDir() {
		return nil
	}
	return r.chmod(e.path, e.from.mode)
}

func (r *restorer) chmod(path string, mode fs.FileMode) error {
	dir, name, err := r.parent(path, false)
	if err != nil {
		return err
	}
	return dir.ChmodDir(name, mode)
}

// remove clears the way, except where a file will atomically replace another.
func (r *restorer) remove(e *edit) error {
	replaced := e.from.status == saved && e.from.isDir() == e.seen.isDir() && e.from.mode.Type() != fs.ModeSymlink
	if e.seen.status == absent || replaced {
		return nil
	}
	if _, err := e.from.content(); err != nil {
		return err
	}
	dir, name, err := r.parent(e.path, false)
	if err == nil {
		err = dir.Remove(name)
	}
	switch {
	case e.from.status != absent:
	case e.seen.isDir() && errors.Is(err, fs.ErrExist):
		r.report.Kept = append(r.report.Kept, Note{e.path + "/", "holds other files"})
		return nil
	case err == nil && e.seen.isDir():
		r.report.Removed = append(r.report.Removed, e.path+"/")
	case err == nil:
		r.report.Removed = append(r.report.Removed, e.path)
	}
	return err
}

func (r *restorer) create(e *edit) error {
	if e.from.status == absent {
		return nil
	}
	content, err := e.from.content()
	if err != nil {
		return err
	}
	dir, name, err := r.parent(e.path, true)
	shown := e.path
	switch {
	case err != nil:
	case e.from.isDir():
		if shown += "/"; !e.seen.isDir() {
			err = dir.Mkdir(name, 0o700)
		}
	case e.from.mode.Type() == fs.ModeSymlink:
		err = dir.Symlink(string(content), name)
	default:
		err = dir.Replace(name, bytes.NewReader(content), e.from.mode)
	}
	if err == nil {
		r.report.Restored = append(r.report.Restored, shown)
	}
	return err
}

package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/sandbox/files"
)

// Undo only ever adds to a repository: it brings back the refs, stashes and objects that a call
// deleted. A ref that moved stays where it is, and the user is told where it was.

// gitState is the refs of a snapshot.
type gitState struct {
	version
	parts []entry
	// refs includes HEAD, but not the stash, which is a list: the lines of its log, oldest first.
	refs    map[string]string
	stashes []string
}

func readGitState(v version) (gitState, error) {
	g := gitState{version: v, refs: map[string]string{}}
	var err error
	if g.parts, err = v.gen.readTree(v.tree); err != nil {
		return g, err
	}
	text := func(e entry) string {
		if e.status != saved || !e.mode.IsRegular() {
			return ""
		}
		content, failed := version{e, v.gen}.content()
		err = errors.Join(err, failed)
		return string(content)
	}
	for line := range strings.Lines(text(find(g.parts, "packed-refs"))) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "refs/") && fs.ValidPath(name) && !strings.Contains(name, `\`) {
			g.refs[name] = id
		}
	}
	loose, failed := diff("refs/", version{gen: v.gen}, version{find(g.parts, "refs"), v.gen})
	for _, c := range append(loose, change{path: "HEAD", to: version{entry: find(g.parts, "HEAD")}}) {
		if value := strings.TrimSpace(text(c.to.entry)); value != "" {
			g.refs[c.path] = value
		}
	}
	if top := g.refs["refs/stash"]; top != "" {
		g.stashes = slices.Collect(strings.Lines(text(find(g.parts, stashLog))))
	}
	maps.DeleteFunc(g.refs, func(name, _ string) bool {
		return name == "refs/stash" || strings.HasSuffix(name, ".lock") || hasAnyPrefix(name, "refs/bisect/", "refs/rewritten/")
	})
	return g, errors.Join(err, failed)
}

func stashID(line string) string {
	_, rest, _ := strings.Cut(line, " ")
	id, _, _ := strings.Cut(rest, " ")
	return id
}

func (g gitState) hasStash(line string) bool {
	return slices.ContainsFunc(g.stashes, func(other string) bool { return stashID(other) == stashID(line) })
}

// gitLoss is what one call did to the repository.
type gitLoss struct {
	before gitState
	// refs and stashes were deleted. files is set if objects or the repository's own files were.
	refs, stashes []string
	files         bool
	moved         []string
}

func (l gitLoss) any() bool { return len(l.refs)+len(l.stashes) > 0 || l.files }

func lossBetween(from, to version) (loss gitLoss, err error) {
	changes, err := diff("", from, to)
	if err != nil || len(changes) == 0 {
		return loss, err
	}
	before, err1 := readGitState(from)
	after, err2 := readGitState(to)
	loss = gitLoss{before: before, files: slices.ContainsFunc(changes, lostFile)}
	for _, name := range slices.Sorted(maps.Keys(before.refs)) {
		switch was, now := before.refs[name], after.refs[name]; {
		case now == "":
			loss.refs = append(loss.refs, name)
		case now != was && !strings.HasPrefix(name, "refs/remotes/"):
			loss.moved = append(loss.moved, fmt.Sprintf("%s stays at %s; before the call it was at %s", name, short(now), short(was)))
		}
	}
	for _, line := range before.stashes {
		if !after.hasStash(line) {
			loss.stashes = append(loss.stashes, line)
		}
	}
	return loss, errors.Join(err1, err2)
}

func short(value string) string {
	if target, ok := strings.CutPrefix(value, "ref: "); ok {
		return target
	}
	return value[:min(len(value), 12)]
}

// lostFile reports whether c is the removal of a file that can simply be put back.
func lostFile(c change) bool {
	kept := c.path == "config" || c.path == "index" || strings.HasPrefix(c.path, "objects/")
	return kept && c.from.status == saved && !c.from.isDir() && c.to.status == absent
}

// repairer puts back what a repository lost.
type repairer struct {
	repo gitinfo.Repo
	cursor
	report *Report
}

// repair is given the repository as it is now.
func (r *repairer) repair(loss gitLoss, current version) error {
	now, err1 := readGitState(current)
	changes, err2 := diff("", loss.before.version, current)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	// A ref is no use without its objects, whenever those went.
	objects := 0
	for _, c := range changes {
		shallow := c.path == "shallow" && c.to.status == absent && now.refs["HEAD"] == ""
		if !lostFile(c) && !shallow {
			continue
		}
		if err := r.putBack(c); err != nil {
			return err
		}
		if strings.HasPrefix(c.path, "objects/") {
			objects++
		} else {
			r.report.Git = append(r.report.Git, c.path)
		}
	}
	if objects > 0 {
		r.report.Git = append(r.report.Git, count(objects, "object file"))
	}
	for _, name := range loss.refs {
		if now.refs[name] == "" {
			if err := r.write(name, loss.before.refs[name]+"\n"); err != nil {
				return err
			}
			r.report.Git = append(r.report.Git, name)
		}
	}
	for _, needed := range []string{"objects", "refs"} {
		if _, _, err := r.parent(gitPath(r.repo, needed)+"/any", true); err != nil {
			return err
		}
	}
	return r.restash(loss, now)
}

func (r *repairer) putBack(c change) error {
	if c.path != "index" && !strings.HasPrefix(c.path, "objects/") {
		content, err := c.from.content()
		if err != nil {
			return err
		}
		return r.write(c.path, string(content))
	}
	store, err := files.OpenDir(c.from.gen.objects.dir)
	if err != nil {
		return err
	}
	defer store.Close()
	kept, err := store.Open(keptName(c.path, c.from.entry))
	if err != nil {
		return err
	}
	defer kept.Close()
	dir, name, err := r.parent(gitPath(r.repo, c.path), true)
	if err != nil {
		return err
	}
	return dir.Replace(name, kept, c.from.mode)
}

func (r *repairer) write(name, content string) error {
	dir, base, err := r.parent(gitPath(r.repo, name), true)
	if err != nil {
		return err
	}
	return dir.Replace(base, strings.NewReader(content), 0o644)
}

// restash puts lost stashes back in their places, below any that were made since.
func (r *repairer) restash(loss gitLoss, now gitState) error {
	lines := slices.DeleteFunc(slices.Clone(loss.before.stashes), func(line string) bool {
		return !now.hasStash(line) && !slices.Contains(loss.stashes, line)
	})
	for _, line := range now.stashes {
		if !loss.before.hasStash(line) {
			lines = append(lines, line)
		}
	}
	if len(lines) <= len(now.stashes) {
		return nil
	}
	r.report.Git = append(r.report.Git, count(len(lines)-len(now.stashes), "stashed change"))
	// Each line starts with the stash before it, and git counts on that.
	top := strings.Repeat("0", len(stashID(lines[0])))
	for i, line := range lines {
		_, rest, _ := strings.Cut(line, " ")
		lines[i], top = top+" "+rest, stashID(line)
	}
	return errors.Join(r.write(stashLog, strings.Join(lines, "")), r.write("refs/stash", top+"\n"))
}

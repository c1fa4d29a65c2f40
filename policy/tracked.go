package policy

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/shellparse"
)

// replacedByGit adds the tracked protected files that a git command would change, so that the user
// is asked before the sandbox stops it half way. What the repository can't tell yet, such as what a
// pull will bring, is left to the sandbox.
func (f *facts) replacedByGit(command int, c shellparse.Command) {
	repo := f.engine.repo
	elsewhere := func(p shellparse.Path) bool {
		return p.Recursive && normalize(gitinfo.Root(f.links.resolve(p.Name, true).path)) != f.Workspace
	}
	if len(c.Operands) == 0 || slices.ContainsFunc(c.Paths, elsewhere) {
		return
	}
	names := strings.Fields(belayConfig)
	for _, glob := range f.engine.own() {
		if name, rest := literalStart(glob); rest == "" && len(name) > len(f.Workspace) && within(name, f.Workspace) {
			names = append(names, strings.TrimPrefix(name[len(f.Workspace):], "/"))
		}
	}
	changed := map[string]bool{}
	for _, pair := range comparisons(repo, c) {
		before, knownBefore := repo.Files(pair[0], names)
		after, knownAfter := repo.Files(pair[1], names)
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)) {
			changed[name] = changed[name] || knownBefore && knownAfter && before[name] != after[name]
		}
	}
	if discardsEdits(c) {
		committed, _ := repo.Files("HEAD", names)
		for name, id := range committed {
			changed[name] = changed[name] || repo.BlobID(filepath.Join(repo.Root, name)) != id
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if real := normalize(filepath.Join(repo.Root, name)); changed[name] && f.reaches(c, real) {
			p := f.path(real, real, command)
			p.Access, p.Via, p.Exists = shellparse.Write, "git", f.links.resolve(real, false).info != nil
			f.Paths = append(f.Paths, p)
		}
	}
}

// reaches reports whether a git command may change a file. One that names paths keeps to those.
func (f *facts) reaches(c shellparse.Command, real string) bool {
	limited := false
	for _, p := range c.Paths {
		if p.Access == shellparse.Write || p.Access == shellparse.Delete {
			if limited = true; within(real, f.links.real(p.Name)) {
				return true
			}
		}
	}
	return !limited
}

// comparisons lists the pairs of revisions whose difference a git command brings into the working tree.
func comparisons(repo gitinfo.Repo, c shellparse.Command) [][2]string {
	revisions, single := c.Revisions, false
	switch c.Operands[0] {
	case "cherry-pick", "revert":
		single = true
	case "stash":
		if len(c.Operands) > 1 && (c.Operands[1] == "pop" || c.Operands[1] == "apply") {
			revisions, single = []string{"stash"}, true
		}
	case "pull":
		revisions = []string{"@{u}"}
	}
	var pairs [][2]string
	for _, revision := range revisions {
		from := "HEAD"
		if single {
			from = revision + "^"
		} else if c.Operands[0] == "merge" || c.Operands[0] == "pull" {
			from = repo.ForkPoint("HEAD", revision)
		}
		pairs = append(pairs, [2]string{from, revision})
	}
	return pairs
}

func discardsEdits(c shellparse.Command) bool {
	stashes := c.Operands[0] == "stash" && (len(c.Operands) == 1 || c.Operands[1] == "push" || c.Operands[1] == "save")
	return stashes || slices.Contains(c.Effects, shellparse.Destroys)
}

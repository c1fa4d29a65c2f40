package policy

import (
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/belay-agent/belay/shellparse"
)

// exposes reports whether a command that reads all of a folder may come to a closed file in it. A
// sandbox would keep that file from it; without one, only asking can.
func (f *facts) exposes(folder Path) bool {
	if folder.Command < 0 || f.engine.options.Confined == nil || f.engine.confined() {
		return false
	}
	// git shows what it tracks, which no rule hides.
	if c := f.Commands[folder.Command]; c.Program == "git" && !slices.Contains(c.Flags, "--no-index") && !slices.Contains(c.Flags, "--untracked") {
		return false
	}
	// The entries are put to the Rego a few at a time, since the first that is closed settles it.
	const batch = 256
	in, found := f.engine.newInput(Request{}), false
	ask := func() {
		result, err := f.engine.restricted(f.table, in)
		in.Paths, found = nil, err != nil || len(result.Paths) > 0
	}
	_ = filepath.WalkDir(filepath.FromSlash(folder.Real), func(file string, entry fs.DirEntry, err error) error {
		if f.searched++; err != nil { // what can't be listed can't be read either
			return nil
		}
		if name := normalize(file); f.table.mentions(name) {
			p := f.path(name, name, -1)
			p.Access, p.Via, p.Exists, p.Dir = shellparse.Read, "folder", true, entry.IsDir()
			if in.Paths = append(in.Paths, p); len(in.Paths) == batch {
				ask()
			}
		}
		if found = found || f.searched > maxSearched; found {
			return fs.SkipAll
		}
		return nil
	})
	if !found && len(in.Paths) > 0 {
		ask()
	}
	return found
}

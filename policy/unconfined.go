package policy

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/belay-agent/belay/internal/gitinfo"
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
	found := false
	_ = filepath.WalkDir(filepath.FromSlash(folder.Real), func(file string, entry fs.DirEntry, err error) error {
		if f.searched++; err == nil && (f.searched > maxSearched || f.closes(file, entry.IsDir())) {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}

func (f *facts) closes(file string, isDir bool) bool {
	name := normalize(file)
	for entry := range f.table.matching(name) {
		if !slices.Contains(entry.Access, shellparse.Read) || entry.FilesOnly && isDir || entry.Class == "env_file" && gitinfo.Committed(file) {
			continue
		}
		if excepted, _ := regexp.MatchString(entry.Except, name); entry.Except == "" || !excepted {
			return true
		}
	}
	return false
}

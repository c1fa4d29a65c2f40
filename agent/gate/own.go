package gate

import (
	"io/fs"
	"strings"

	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/sandbox/files"
)

// SaveOwn writes a file of belay's own at the workspace's root, such as planning.md, unless a rule
// closes it. If something is there that doesn't hold exactly old, the error is fs.ErrExist.
func (g *Gate) SaveOwn(name, old, content string) error {
	root, err := files.OpenDir(g.Workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	path := root.Join(name) // as the file system spells it, so that only a symlink makes it differ below
	place, err := files.Locate(path)
	if err != nil {
		return err
	}
	defer place.Close()
	if place.Path != path {
		return fs.ErrExist
	}
	if place.Exists() {
		if have, err := files.ReadFile(path, int64(len(old))); err != nil || old == "" || string(have) != old {
			return fs.ErrExist
		}
	}
	if refusal := g.Box.Access(sandbox.Grant{Write: []string{path}}).CanWrite(path, false); refusal != nil {
		return refusal
	}
	if err := g.Log.Event(audit.Event{Kind: "file", Name: path, Note: "written by belay"}); err != nil {
		return err
	}
	return place.Write(strings.NewReader(content))
}

package layers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
)

// trustRecord is trust.json: the content that the user agreed to.
type trustRecord struct {
	Version int      `json:"version"`
	Files   snapshot `json:"files"`
}

func (o Options) trustFile() string { return filepath.Join(o.ProjectDir, "trust.json") }

// trusted is the content that the user agreed to, or nil.
func (o Options) trusted() (snapshot, error) {
	if o.ProjectDir == "" {
		return nil, nil
	}
	data, err := jsonc.ReadFile(o.trustFile())
	if missing(err) {
		return nil, nil
	}
	var record trustRecord
	if err == nil {
		_, err = jsonc.Decode(o.trustFile(), data, &record)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; `belay trust --revoke` removes the file", err)
	}
	return record.Files, nil
}

// trusts decides whether the project may widen, and tells the user when it would like to and may not.
func (l *loader) trusts(p *project) (bool, error) {
	forThisRun := l.TrustProject || l.PolicyFrom != ""
	switch widens := len(widenings(p.parts)) > 0; {
	case l.lockedBy != "":
		if widens {
			l.stack.notice("%s locks the policy, so only this project's restrictions apply", l.lockedBy)
		}
		return false, nil
	case forThisRun || !widens:
		return forThisRun, nil
	}
	agreed, err := l.trusted()
	if err != nil {
		return false, err
	}
	if agreed == nil {
		l.stack.notice("this project's allow rules, grants, hooks and MCP servers are off until you review them with `belay trust`")
		return false, nil
	}
	if now, err := p.snapshot(l.Workspace); err != nil || !now.same(agreed) {
		l.stack.notice("this project's policy has changed since you trusted it, so only its restrictions apply; `belay trust` shows the change")
		return false, nil
	}
	for _, part := range p.parts {
		part.agreed = &agreement{l.Workspace, agreed}
	}
	return true, nil
}

// agreement is the content that a workspace was trusted with.
type agreement struct {
	workspace string
	files     snapshot
}

// Unchanged returns an error if the hook's scripts are no longer those that the user trusted.
func (h Hook) Unchanged() error {
	return h.agreed.covers(func(f *scriptFinder) { f.inScript(h.Command) })
}

// Unchanged returns an error if the server's scripts are no longer those that the user trusted.
func (s MCPServer) Unchanged() error {
	return s.agreed.covers(func(f *scriptFinder) { f.inProgram(append([]string{s.Command}, s.Args...)) })
}

func (a *agreement) covers(find func(*scriptFinder)) error {
	if a == nil {
		return nil
	}
	now, err := bindScripts(a.workspace, nil, find)
	for _, name := range sortedKeys(now) {
		if now[name].Sum != a.files[name].Sum {
			return fmt.Errorf("%s has changed since you trusted it; review it with `belay trust`, and start belay again", plain.Line(name))
		}
	}
	return err
}

// Review is what a user needs to decide on trusting a project. Its text is harmless to a terminal.
type Review struct {
	Widenings []Widening `json:"widenings"`
	// Files names all that trust is bound to.
	Files []string `json:"files"`
	// Hash stands for the content of those files.
	Hash string `json:"hash"`
	// Trusted is set when this very content is trusted already.
	Trusted bool `json:"trusted"`
	// Diff shows how the content differs from what was trusted before.
	Diff string `json:"diff,omitempty"`
	// LockedBy names the managed file that keeps every project from widening.
	LockedBy string   `json:"lockedBy,omitempty"`
	Notices  []string `json:"notices,omitempty"`

	options Options
	content snapshot
}

// Inspect reads the workspace's project layer for review. It runs nothing and fetches none of its bundles.
func Inspect(o Options) (*Review, error) {
	l := &loader{Options: o, stack: newStack()}
	if err := l.addManaged(); err != nil {
		return nil, err
	}
	p, err := l.readWorkspace()
	if err != nil {
		return nil, err
	}
	now, err := p.snapshot(o.Workspace)
	if err != nil {
		return nil, err
	}
	agreed, err := o.trusted()
	if err != nil {
		return nil, err
	}
	r := &Review{
		Widenings: widenings(p.parts), Hash: now.hash(), Trusted: agreed != nil && now.same(agreed),
		LockedBy: l.lockedBy, Notices: l.stack.Notices, options: o, content: now,
	}
	for _, name := range sortedKeys(now) {
		r.Files = append(r.Files, plain.Line(name))
	}
	if agreed != nil {
		r.Diff = diff(agreed, now)
	}
	return r, nil
}

func diff(before, after snapshot) string {
	all := maps.Clone(before)
	maps.Copy(all, after)
	var out strings.Builder
	for _, name := range sortedKeys(all) {
		old, now := before[name], after[name]
		if old.Sum == now.Sum {
			continue
		}
		label := plain.Line(name)
		lines := udiff.Unified(label+" (trusted)", label+" (now)", old.shown(), now.shown())
		out.WriteString(cmp.Or(plain.Text(lines), label+" differs only in its encoding or line endings\n"))
	}
	return out.String()
}

// Accept trusts the content that was reviewed, even if the files have changed since.
func (r *Review) Accept() error {
	if r.LockedBy != "" {
		return fmt.Errorf("%s locks the policy, so no project can be trusted on this machine", r.LockedBy)
	}
	if r.options.ProjectDir == "" {
		return errors.New("there is no folder to keep this project's trust in")
	}
	return jsonc.Edit(r.options.trustFile(), func(doc *jsonc.Document) error {
		return doc.Set(trustRecord{Version: formatVersion, Files: r.content})
	})
}

// Revoke ends trust in the workspace's project, and reports whether there was any.
func Revoke(o Options) (bool, error) {
	err := os.Remove(o.trustFile())
	if missing(err) {
		return false, nil
	}
	return err == nil, err
}

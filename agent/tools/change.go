package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/sandbox/files"
)

// maxEditSize is the size of the largest file that can be changed: that takes several copies in memory.
const maxEditSize = 256 << 20

// editor is what differs between the tools that change a file. The file's name is the call's subject.
type editor interface {
	Spec() providers.Tool
	// rewrite returns the file's new bytes, and a few words on what was done.
	rewrite(old original, args call.Args) (content, summary string, err error)
}

// original is a file before its change.
type original struct {
	name, content string
	exists, seen  bool
	// missing explains a file that doesn't exist.
	missing func() error
}

// fileTool makes a Tool of an editor.
type fileTool struct {
	editor
	set *Set
}

// change is a rewrite that has been worked out and checked, but not written.
type change struct {
	original
	basis                basis
	after, summary, diff string
}

// Preview implements Previewer.
func (t fileTool) Preview(env Env, c call.Call) (string, error) {
	place, err := t.set.guard(env).forWriting(c.Subject())
	if err != nil {
		return "", err
	}
	defer place.Close()
	ch, err := t.plan(env, place, c.Args)
	if err == nil {
		env.State.notePreview(c.Args, ch.basis)
	}
	return ch.diff, err
}

// Run implements Tool.
func (t fileTool) Run(ctx context.Context, env Env, c call.Call) (Result, error) {
	place, err := t.set.guard(env).forWriting(c.Subject())
	if err != nil {
		return failed(err)
	}
	defer place.Close()
	ch, err := t.plan(env, place, c.Args)
	switch {
	case err != nil:
		return Result{}, err
	case !env.State.matchesPreview(c.Args, ch.basis):
		return Result{}, fmt.Errorf("%s changed after its diff was shown, so nothing was written. Read it, then try again", ch.name)
	case ctx.Err() != nil:
		return Result{}, ctx.Err()
	case ch.exists && ch.after == ch.content:
		return Result{Text: ch.name + " already has this content."}, nil
	}
	if err := place.Write(strings.NewReader(ch.after)); err != nil {
		return Result{}, fmt.Errorf("%w. Nothing was written", err)
	}
	if ch.seen || !ch.exists {
		env.State.saw(place.Path, env.State.versionOf(ch.after))
	}
	return Result{Text: ch.summary, Diff: ch.diff}, nil
}

func (t fileTool) plan(env Env, place *files.Place, args call.Args) (change, error) {
	g := t.set.guard(env)
	old := original{name: g.show(place.Path), exists: place.Exists(), missing: func() error { return g.notFound(place.Path) }}
	b := basis{path: place.Path, exists: old.exists}
	if old.exists {
		var err error
		if old.content, err = readWhole(place); err != nil {
			return change{}, err
		}
		var last version
		last, old.seen = env.State.lastSeen(place.Path)
		if b.version = env.State.versionOf(old.content); old.seen && last != b.version {
			return change{}, fmt.Errorf("%s has changed since you last read it, so nothing was written. Read it again first", old.name)
		}
	}
	after, summary, err := t.rewrite(old, args)
	if err != nil {
		return change{}, err
	}
	from, to := textfile.DecodeExact(old.content), textfile.DecodeExact(after)
	if from.Binary() {
		return change{}, fmt.Errorf("%s is a binary file. Change it with a program, through Bash", old.name)
	}
	if t.set.buriesSecret(from.Text, to.Text) {
		return change{}, errors.New("the new text has a [REDACTED:…] mark, which stands for a real value that you can't see and " +
			"would destroy. Use Edit on the text around that value, leaving the mark out of old_string and new_string")
	}
	label := "a/" + strings.TrimPrefix(old.name, "/")
	if !old.exists {
		label = "/dev/null"
	}
	diff, err := textfile.Unified(label, "b/"+strings.TrimPrefix(old.name, "/"), from.Text, to.Text)
	return change{original: old, basis: b, after: after, summary: summary, diff: diff}, err
}

func readWhole(place *files.Place) (string, error) {
	f, err := place.Open()
	if err != nil {
		return "", err
	}
	defer f.Close()
	if f.Info.Size > maxEditSize {
		return "", fmt.Errorf("%s has %s, and the limit for a change is %s. Use sed through Bash", f.Path, size(f.Info.Size), size(maxEditSize))
	}
	return f.ReadString(maxEditSize)
}

// buriesSecret reports whether a change brings a redaction mark into a file that holds a secret.
// Elsewhere a mark is just text, as in a page about redaction.
func (s *Set) buriesSecret(before, after string) bool {
	if !s.Redacted(after) {
		return false
	}
	for _, edit := range textfile.LineEdits(before, after) {
		if s.Redacted(edit.New) {
			if old := before[edit.Start:edit.End]; !s.Redacted(old) || s.Redact(old) != old {
				return s.Redact(before) != before
			}
		}
	}
	return false
}

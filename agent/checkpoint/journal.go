package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// kind says what made a step.
type kind string

const (
	byCall kind = "call"
	byUndo kind = "undo"
	byRedo kind = "redo"
)

// snapshot is the workspace and its repository at one moment, or just some paths.
type snapshot struct {
	// Files lists one entry, the workspace, unless the snapshot is Exact.
	Files treeRef `json:"files"`
	Exact bool    `json:"exact,omitempty"`
	Git   treeRef `json:"git,omitzero"`
}

// step is a change that can be reverted. It is written to the journal in two halves, so that one whose
// process was killed still has its start. An undo is a step too, which is how it can be undone.
type step struct {
	ID      string    `json:"id"`
	Kind    kind      `json:"kind,omitempty"`
	Session string    `json:"session,omitempty"`
	Label   string    `json:"label,omitempty"`
	Began   time.Time `json:"began,omitzero"`
	Before  snapshot  `json:"before,omitzero"`
	// GitDir and CommonDir say where the repository was, since it may be gone.
	GitDir    string `json:"gitDir,omitempty"`
	CommonDir string `json:"commonDir,omitempty"`

	Ended   time.Time `json:"ended,omitzero"`
	After   snapshot  `json:"after,omitzero"`
	Reverts []string  `json:"reverts,omitempty"`
	// Tried takes the place of Reverts in an undo that failed.
	Tried []string `json:"tried,omitempty"`

	gen *generation
}

func (g *generation) record(half step) error {
	line, err := json.Marshal(half)
	if err != nil {
		return err
	}
	// The leading line break parts it from a line that a full disk cut short.
	return g.appendTo("journal", slices.Concat([]byte("\n"), line))
}

// steps returns the journal's steps in the order of their starts.
func (g *generation) steps() ([]*step, error) {
	journal, err := os.ReadFile(filepath.Join(g.dir, "journal"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var steps []*step
	byID := map[string]*step{}
	for line := range bytes.Lines(journal) {
		half := &step{gen: g}
		if json.Unmarshal(line, half) != nil {
			continue // Its writer reported the error.
		}
		if start := byID[half.ID]; start != nil {
			start.Ended, start.After, start.Reverts, start.Tried = half.Ended, half.After, half.Reverts, half.Tried
		} else if half.Kind != "" {
			steps, byID[half.ID] = append(steps, half), half
		}
	}
	return steps, nil
}

// inForce leaves out the steps that were reverted by one that itself still stands.
func inForce(steps []*step) []*step {
	reverted := map[string]bool{}
	for _, st := range slices.Backward(steps) {
		if !reverted[st.ID] {
			for _, id := range st.Reverts {
				reverted[id] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(steps), func(st *step) bool { return reverted[st.ID] })
}

// filesOf returns the folder whose entries are a snapshot's files.
func filesOf(gen *generation, snap snapshot) (version, error) {
	if snap.Exact {
		return version{entry{tree: snap.Files}, gen}, nil
	}
	top, err := gen.readTree(snap.Files)
	return version{find(top, "."), gen}, err
}

func gitOf(gen *generation, snap snapshot) version { return version{entry{tree: snap.Git}, gen} }

func changesBetween(from *generation, before snapshot, to *generation, after snapshot) ([]change, error) {
	old, err1 := filesOf(from, before)
	now, err2 := filesOf(to, after)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return diff("", old, now)
}

package session

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay-agent/belay/providers"
)

// Block returns the block with this id on the current branch.
func (s *Session) Block(id int) (Block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.view.find(id)
	if b == nil {
		return Block{}, fmt.Errorf("there is no block %d in this conversation; list the blocks to see their ids", id)
	}
	return *b, nil
}

// Mark pins, archives, removes or restores a block.
func (s *Session) Mark(kind Kind, id int) error {
	if _, err := s.Block(id); err != nil {
		return err
	}
	_, err := s.Append(Entry{Kind: kind, Target: id})
	return err
}

// Branch begins a side task. All that follows leaves the view at Return.
func (s *Session) Branch(task string) error {
	_, err := s.Append(Entry{Kind: KindBranch, Text: task})
	return err
}

// ErrNoBranch is the error of a Return with no side task to return from.
var ErrNoBranch = errors.New("no side task is open; branch first")

// Branches names the open side tasks, outermost first.
func (s *Session) Branches() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for _, e := range s.view.branches {
		names = append(names, e.Text)
	}
	return names
}

// Return ends the innermost side task, leaving in view only the summary and the task's facts.
func (s *Session) Return(summary string, factsLimit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.view.branches) == 0 {
		return ErrNoBranch
	}
	branch := s.view.branches[len(s.view.branches)-1]
	first, _ := slices.BinarySearchFunc(s.view.blocks, branch.ID, byID)
	facts := gather(s.view.blocks[first:], nil).text(factsLimit)
	message := providers.UserText(Note(fmt.Sprintf("The side task %q has ended.\n%s\n%s", branch.Text, summary, facts)))
	return s.add(Entry{Kind: KindReturn, Message: &message, Text: summary, Target: branch.ID}, branch.Parent)
}

// Rewind goes on from just before the prompt with this id. Later entries stay in the file.
func (s *Session) Rewind(id int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.view.find(id)
	if b == nil || b.Entry.Kind != KindPrompt {
		return fmt.Errorf("%d is not a prompt of this conversation", id)
	}
	return s.add(Entry{Kind: KindRewind}, b.Entry.Parent)
}

// Compact replaces the blocks before keep, but for pinned ones, with summary. Beside it go the facts
// that must not depend on a model's summary, in at most factsLimit bytes.
func (s *Session) Compact(keep int, summary string, factsLimit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	end, _ := slices.BinarySearchFunc(s.view.blocks, keep, byID)
	facts := gather(s.view.blocks[:end], s.todos).text(factsLimit)
	return s.add(Entry{Kind: KindCompact, Target: keep, Text: summary, Facts: facts}, len(s.entries))
}

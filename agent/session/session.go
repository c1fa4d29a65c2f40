package session

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

const titleLength = 72

// Session is one conversation. It is safe for concurrent use.
type Session struct {
	mu      sync.Mutex
	file    *file // nil for a session that is not stored
	entries []*Entry
	view    *view

	// These hold for the whole tree, whichever branch is in view.
	info    Info
	todos   []call.Todo
	tainted bool
}

// New starts a session in dir. Its file appears with its first entry. With an empty dir it is
// kept in memory alone.
func New(dir, name string) *Session {
	s := &Session{info: Info{ID: newID(), Name: name}, view: &view{}}
	if dir != "" {
		s.file = &file{path: filepath.Join(dir, s.info.ID+ext)}
	}
	return s
}

// newID is a version 4 UUID, as other tools expect of a session_id.
func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Append adds e to the current branch and returns its id. If it can't be stored, nothing changes.
func (s *Session) Append(e Entry) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.entries) == 0 {
		if err := s.add(Entry{Kind: KindStart, Version: version}, 0); err != nil {
			return 0, err
		}
	}
	err := s.add(e, len(s.entries))
	return len(s.entries), err
}

func (s *Session) add(e Entry, parent int) error {
	e.ID, e.Parent, e.Time = len(s.entries)+1, parent, time.Now().UTC()
	if s.file != nil {
		if err := s.file.write(&e); err != nil {
			return fmt.Errorf("can't save the session: %w; free some space, or set sessionsDir to a writable folder", err)
		}
	}
	s.take(&e)
	if parent == e.ID-1 {
		s.view.apply(&e)
	} else {
		s.derive()
	}
	return nil
}

// take updates what holds for the whole tree.
func (s *Session) take(e *Entry) {
	s.entries = append(s.entries, e)
	s.info.Updated = e.Time
	if e.Usage != nil {
		s.info.Usage = s.info.Usage.Plus(*e.Usage)
	}
	switch e.Kind {
	case KindInfo:
		s.info.Name = e.Info.Name
	case KindPrompt:
		s.info.Messages++
		if s.info.Title == "" {
			s.info.Title = Headline(e.Text, titleLength)
		}
	case KindReply:
		s.info.Messages++
		s.info.Model = e.Model
	case KindTodos:
		s.todos = e.Todos
	case KindRewind:
		for e.Kind != KindTodos && e.Parent > 0 {
			e = s.entries[e.Parent-1]
		}
		s.todos = e.Todos
	case KindTaint:
		s.tainted = true
	}
}

// derive rebuilds the view from the path between the root and the newest entry.
func (s *Session) derive() {
	var path []*Entry
	for id := len(s.entries); id > 0; id = s.entries[id-1].Parent {
		path = append(path, s.entries[id-1])
	}
	s.view = &view{}
	for _, e := range slices.Backward(path) {
		s.view.apply(e)
	}
}

// Save records the title, model and usage where List finds them. A name, if given, replaces the old one.
func (s *Session) Save(name string) error {
	info := s.Info()
	if name != "" {
		info.Name = name
	}
	_, err := s.Append(Entry{Kind: KindInfo, Info: &info})
	return err
}

// Bind notes the hash of the system prompt and tools. Providers tie a model's thinking to them,
// so a change takes earlier thinking out of the view.
func (s *Session) Bind(hash string) error {
	s.mu.Lock()
	same := s.view.prefix == hash
	s.mu.Unlock()
	if same {
		return nil
	}
	_, err := s.Append(Entry{Kind: KindPrefix, Text: hash})
	return err
}

// Info describes the session as it is now.
func (s *Session) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info
}

// Path is the session's file, or empty if it is not stored.
func (s *Session) Path() string {
	if s.file == nil {
		return ""
	}
	return s.file.path
}

// Todos is the task list.
func (s *Session) Todos() []call.Todo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.todos
}

// Tainted reports whether web or MCP content ever came in, on any branch.
func (s *Session) Tainted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tainted
}

// Memory is the running summary and the facts kept beside it; empty before the first compaction.
func (s *Session) Memory() (summary, facts string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.summary, s.view.facts
}

// Messages is the view: what the model is sent, and about how many bytes that is.
func (s *Session) Messages() ([]providers.Message, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.view.messages()
}

// LastNote returns the one of these notes that the model sees last, or "" if it sees none of them.
func (s *Session) LastNote(notes ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range slices.Backward(s.view.live()) {
		if b.Entry.Kind != KindNote || !b.InView() || b.State == Archived {
			continue
		}
		if i := slices.IndexFunc(notes, func(note string) bool { return Note(note) == b.Entry.Message.Text() }); i >= 0 {
			return notes[i]
		}
	}
	return ""
}

// Blocks lists the current branch from its start, with the blocks that are out of view.
func (s *Session) Blocks() []Block {
	s.mu.Lock()
	defer s.mu.Unlock()
	blocks := make([]Block, len(s.view.blocks))
	for i, b := range s.view.blocks {
		b.render()
		blocks[i] = *b
	}
	return blocks
}

// Close lets another process open the session.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		return nil
	}
	return s.file.close()
}

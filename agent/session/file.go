package session

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/belay-agent/belay/internal/jsonio"
)

const ext = ".jsonl"

// file appends entries to a session's file, which it holds locked.
type file struct {
	path string
	out  *os.File
	lock *flock.Flock
	size int64
}

func (f *file) open() error {
	// The lock is a file apart, since on Windows a locked file can't be read by others.
	dir, name := filepath.Split(f.path)
	locks := filepath.Join(dir, "locks")
	if err := os.MkdirAll(locks, 0o700); err != nil {
		return err
	}
	id := strings.TrimSuffix(name, ext)
	lock := flock.New(filepath.Join(locks, id))
	if got, err := lock.TryLock(); err != nil {
		return err
	} else if !got {
		return fmt.Errorf("session %s is open in another belay process; quit that one, or start a new session", id)
	}
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	f.out, f.lock = out, lock
	return nil
}

func (f *file) write(e *Entry) error {
	if f.out == nil {
		if err := f.open(); err != nil {
			return err
		}
	}
	line, err := jsonio.Marshal(e)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	if _, err := f.out.WriteAt(line, f.size); err != nil {
		return errors.Join(err, f.out.Truncate(f.size))
	}
	f.size += int64(len(line))
	return nil
}

func (f *file) close() error {
	if f.out == nil {
		return nil
	}
	return errors.Join(f.out.Close(), f.lock.Close())
}

// Open resumes the session with this id in dir. The notices tell what it had to mend.
func Open(dir, id string) (s *Session, notices []string, err error) {
	s = &Session{info: Info{ID: id}, file: &file{path: filepath.Join(dir, id+ext)}}
	if err := s.file.open(); err != nil {
		return nil, nil, err
	}
	if notices, err = s.load(); err != nil {
		return nil, nil, errors.Join(err, s.file.close())
	}
	return s, notices, nil
}

func (s *Session) load() (notices []string, err error) {
	data, err := os.ReadFile(s.file.path)
	if err != nil {
		return nil, err
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	entries := decode(data[:whole])
	if len(entries) > 0 && entries[0].Version > version {
		return nil, fmt.Errorf("%s has format %d, and this belay reads up to %d; upgrade belay", s.file.path, entries[0].Version, version)
	}
	for _, e := range entries {
		if e.Kind == kindDamaged {
			notices = append(notices, fmt.Sprintf("%s:%d is damaged; the session goes on without that line", s.file.path, e.ID))
		}
		s.take(e)
	}
	s.derive()
	s.file.size = int64(whole)
	if tail := data[whole:]; len(tail) > 0 {
		notices = append(notices, s.file.path+": its last line was cut short, and has been mended")
		return notices, s.mend(tail)
	}
	return notices, nil
}

// mend drops a torn last line, unless all that it lacks is its line end.
func (s *Session) mend(tail []byte) error {
	e := decodeLine(tail, len(s.entries)+1)
	if e.Kind == kindDamaged {
		return s.file.out.Truncate(s.file.size)
	}
	s.take(e)
	s.derive()
	s.file.size += int64(len(tail)) + 1
	_, err := s.file.out.WriteAt([]byte("\n"), s.file.size-1)
	return err
}

// decode reads whole lines, on every core: a long session is tens of megabytes.
func decode(data []byte) []*Entry {
	lines := bytes.SplitAfter(data, []byte("\n"))
	entries := make([]*Entry, len(lines)-1)
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() {
			for i := first; i < len(entries); i += workers {
				entries[i] = decodeLine(lines[i], i+1)
			}
		})
	}
	group.Wait()
	return entries
}

func decodeLine(line []byte, id int) *Entry {
	e := &Entry{}
	if json.Unmarshal(line, e, jsonio.Tolerant) != nil || !e.whole(id) {
		return &Entry{Kind: kindDamaged, ID: id, Parent: id - 1}
	}
	return e
}

package tools

import (
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/belay-agent/belay/sandbox/files"
)

const (
	// maxSpill is how much of one command's output is kept on disk, and maxSpills of all of them.
	maxSpill  = 64 << 20
	maxSpills = 256 << 20
)

// spills are the files that keep long output for Read and Grep. The oldest give way to new ones.
type spills struct {
	// dir is in the commands' scratch space, so it is not to be trusted.
	dir string

	mu   sync.Mutex
	kept []*spill
	size int64
}

// spill is one such file. After an error it takes no more.
type spill struct {
	all  *spills
	name string
	file *files.File
	size int64
	err  error
}

func (s *spills) create() *spill {
	sp := &spill{all: s, name: "output-" + rand.Text()[:8] + ".txt"}
	dir, err := files.OpenDir(s.dir)
	if sp.err = err; err == nil {
		defer dir.Close()
		sp.file, sp.err = dir.Create(sp.name, 0o600)
	}
	return sp
}

func (s *spills) keep(sp *spill) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept, s.size = append(s.kept, sp), s.size+sp.size
	for ; s.size > maxSpills; s.kept = s.kept[1:] {
		s.size -= s.kept[0].size
		if dir, err := files.OpenDir(s.dir); err == nil {
			_ = dir.Remove(s.kept[0].name) // a command may have deleted it
			dir.Close()
		}
	}
}

func (sp *spill) write(p []byte) {
	if room := maxSpill - sp.size; sp.err == nil && room > 0 {
		var n int
		n, sp.err = sp.file.Write(p[:min(int64(len(p)), room)])
		sp.size += int64(n)
	}
}

// finish closes the file, and returns a sentence on where the output can be found.
func (sp *spill) finish(total int64) string {
	if sp.file != nil {
		if err := sp.file.Close(); sp.err == nil {
			sp.err = err
		}
		sp.all.keep(sp)
	}
	switch {
	case sp.err != nil:
		return fmt.Sprintf("It could not be saved: %v", sp.err)
	case sp.size < total:
		return fmt.Sprintf("Read or Grep its first %s in %s", size(sp.size), sp.file.Path)
	}
	return "Read or Grep all of it in " + sp.file.Path
}

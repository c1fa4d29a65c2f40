package checkpoint

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/belay-agent/belay/internal/gitinfo"
)

// maxObject bounds a blob, or the base of its delta.
const maxObject = 512 << 20

// objectReader reads blobs from the kept copies of git's loose objects and packs.
type objectReader struct {
	dir string

	mu    sync.Mutex
	packs map[string]*gitinfo.Pack
}

func (r *objectReader) read(id blobID) ([]byte, error) {
	if content, err := gitinfo.ReadLoose(filepath.Join(r.dir, hex.EncodeToString(id[:])), 2*MaxFileSize); err == nil {
		return content, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	content, err := r.readPacked(id)
	if err != nil {
		r.openPacks()
		content, err = r.readPacked(id)
	}
	return content, err
}

func (r *objectReader) readPacked(id blobID) ([]byte, error) {
	for _, p := range r.packs {
		if content, err := p.Read(gitinfo.ID(id[:]), maxObject); err == nil {
			return content, nil
		}
	}
	return nil, fmt.Errorf("git's object %x is gone or damaged", id[:])
}

// openPacks opens those that are new. One that can't be opened shows as a missing object.
func (r *objectReader) openPacks() {
	if r.packs == nil {
		r.packs = map[string]*gitinfo.Pack{}
	}
	entries, _ := os.ReadDir(r.dir)
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".idx"); ok && r.packs[name] == nil {
			if p, err := gitinfo.OpenPack(filepath.Join(r.dir, name), len(blobID{})); err == nil {
				r.packs[name] = p
			}
		}
	}
}

func (r *objectReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.packs {
		p.Close()
	}
	r.packs = nil
}

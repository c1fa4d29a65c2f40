package gitinfo

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
)

// maxObjectSize bounds the commits and trees that are read.
const maxObjectSize = 16 << 20

// ID is the name of an object, as raw bytes.
type ID string

// objects reads a repository's loose and packed objects. What it can't read is nil.
type objects struct {
	dir    string
	idSize int
}

func (r Repo) objects() objects {
	return objects{filepath.Join(r.CommonDir, "objects"), r.newHash().Size()}
}

// packs yields each pack that can be opened, and closes it again.
func (o objects) packs(yield func(*Pack) bool) {
	entries, _ := os.ReadDir(filepath.Join(o.dir, "pack"))
	for _, entry := range entries {
		base, ok := strings.CutSuffix(filepath.Join(o.dir, "pack", entry.Name()), ".idx")
		if !ok {
			continue
		}
		if pack, err := OpenPack(base, o.idSize); err == nil {
			more := yield(pack)
			if pack.Close(); !more {
				return
			}
		}
	}
}

// find returns the ID that starts with the hex digits, of which there are at least two.
func (o objects) find(digits string) ID {
	loose, _ := os.ReadDir(filepath.Join(o.dir, digits[:2]))
	for _, entry := range loose {
		if raw, err := hex.DecodeString(digits[:2] + entry.Name()); err == nil && strings.HasPrefix(entry.Name(), digits[2:]) {
			return ID(raw)
		}
	}
	least, _ := hex.DecodeString(digits + strings.Repeat("0", len(digits)%2))
	for pack := range o.packs {
		if id, _ := pack.seek(ID(least)); strings.HasPrefix(hex.EncodeToString([]byte(id)), digits) {
			return id
		}
	}
	return ""
}

// read returns an object's content.
func (o objects) read(id ID) []byte {
	if len(id) != o.idSize {
		return nil
	}
	digits := hex.EncodeToString([]byte(id))
	if content, err := ReadLoose(filepath.Join(o.dir, digits[:2], digits[2:]), maxObjectSize); err == nil {
		return content
	}
	for pack := range o.packs {
		if content, err := pack.Read(id, maxObjectSize); err == nil {
			return content
		}
	}
	return nil
}

package checkpoint

import (
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/sandbox/files"
)

// status says whether an entry's content was saved, and if not, why. The values are stored.
type status uint8

const (
	absent status = iota
	saved
	ignored
	// watched is an ignored file whose changes are noticed.
	watched
	secret
	large
	overBudget
	unreadable
	special
)

func (s status) String() string {
	return [...]string{
		absent: "absent", saved: "saved", ignored: "ignored by git", watched: "ignored by git", secret: "a secret",
		large: fmt.Sprintf("over %d MiB", MaxFileSize>>20), overBudget: "too much to save at once",
		unreadable: "not readable", special: "not a regular file",
	}[s]
}

// blobID names content as git does, so that what git holds need not be copied.
type blobID [sha1.Size]byte

func idOf(content []byte) (id blobID) {
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", len(content))
	h.Write(content)
	h.Sum(id[:0])
	return id
}

// treeRef locates a stored list of entries. The zero treeRef is the empty list.
type treeRef struct {
	At   int64  `json:"at"`
	Size int64  `json:"size"`
	Sum  uint32 `json:"sum"`
}

// entry is a file, a symlink or a folder as a snapshot saw it. A list of them is sorted by name.
type entry struct {
	name   string
	mode   fs.FileMode
	status status
	// racy is set if the entry was so fresh that a further change might leave its stamp the same.
	racy  bool
	stamp uint64

	// A file's content, or a symlink's target, is where writeBlob put it, or with git if at is 0.
	id       blobID
	size, at int64

	// A folder has a tree, and the stamp of the ignore rules that were applied to it.
	tree  treeRef
	rules uint64
}

// covered reports whether the entry can be brought back.
func (e entry) covered() bool { return e.status == absent || e.status == saved }

func (e entry) isDir() bool { return e.mode.IsDir() }

// same reports whether e and other are alike, what is in a folder aside.
func (e entry) same(other entry) bool {
	switch {
	case e.status == saved && other.status == saved:
		return e.mode == other.mode && e.id == other.id
	case e.status == absent || other.status == absent:
		return e.status == other.status
	case e.status == ignored || other.status == ignored || e.isDir() && e.mode == other.mode:
		return e.mode.Type() == other.mode.Type()
	default:
		return e.stamp == other.stamp
	}
}

// stampOf condenses what changes whenever a file does.
func stampOf(info files.Info) uint64 {
	return mix(uint64(info.Mode), uint64(info.Size), uint64(info.Modified), uint64(info.Changed), info.Inode)
}

func mix(values ...uint64) (h uint64) {
	for _, v := range values {
		h = (h ^ v) * 0x9E3779B97F4A7C15
		h ^= h >> 29
	}
	return h
}

// clockTick is how far the times of files usually lag.
const clockTick = 20 * time.Millisecond

// isRacy reports whether a file changed within one tick of the file system's clock before now.
func isRacy(info files.Info, now time.Time) bool {
	changed := info.Changed
	if changed == 0 {
		changed = info.Modified
	}
	tick := clockTick
	if changed%int64(10*time.Millisecond) == 0 { // FAT, HFS+ and some network file systems
		tick = 2 * time.Second
	}
	return changed > now.Add(-tick).UnixNano()
}

func find(entries []entry, name string) entry {
	if i, ok := slices.BinarySearchFunc(entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) }); ok {
		return entries[i]
	}
	return entry{name: name}
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

// An encoded entry is the length of its name (2 bytes), mode (4), status, racy, stamp (8), offset (8)
// and size (4); then a file's id, or a folder's sum and rules (20); then the name.
const entrySize = 48

var errDamaged = errors.New("a checkpoint is damaged")

func encodeTree(entries []entry) []byte {
	le := binary.LittleEndian
	out := make([]byte, 0, len(entries)*(entrySize+16))
	for i := range entries {
		e := &entries[i]
		var b [entrySize]byte
		at, size := e.at, e.size
		if copy(b[28:], e.id[:]); e.isDir() {
			at, size = e.tree.At, e.tree.Size
			le.PutUint32(b[28:], e.tree.Sum)
			le.PutUint64(b[32:], e.rules)
		}
		le.PutUint16(b[0:], uint16(len(e.name)))
		le.PutUint32(b[2:], uint32(e.mode))
		if b[6] = byte(e.status); e.racy {
			b[7] = 1
		}
		le.PutUint64(b[8:], e.stamp)
		le.PutUint64(b[16:], uint64(at))
		le.PutUint32(b[24:], uint32(size))
		out = append(append(out, b[:]...), e.name...)
	}
	return out
}

func decodeTree(data []byte) ([]entry, error) {
	le := binary.LittleEndian
	text := string(data) // One allocation holds all the names.
	entries := make([]entry, 0, len(data)/(entrySize+8)+1)
	for pos := 0; pos < len(data); {
		b := data[pos:]
		if len(b) < entrySize || len(b) < entrySize+int(le.Uint16(b)) || status(b[6]) > special {
			return nil, errDamaged
		}
		end := pos + entrySize + int(le.Uint16(b))
		e := entry{
			name: text[pos+entrySize : end], mode: fs.FileMode(le.Uint32(b[2:])), status: status(b[6]), racy: b[7] != 0,
			stamp: le.Uint64(b[8:]),
		}
		if at, size := int64(le.Uint64(b[16:])), int64(le.Uint32(b[24:])); e.isDir() {
			e.tree, e.rules = treeRef{at, size, le.Uint32(b[28:])}, le.Uint64(b[32:])
		} else {
			e.at, e.size, e.id = at, size, blobID(b[28:entrySize])
		}
		entries, pos = append(entries, e), end
	}
	return entries, nil
}

// version is an entry and the generation that holds its content.
type version struct {
	entry
	gen *generation
}

// change is a difference between two snapshots. Its path has forward slashes.
type change struct {
	path     string
	from, to version
}

// diff lists what differs below two folders, each folder before what is in it.
func diff(prefix string, from, to version) ([]change, error) {
	if from.gen == to.gen && from.tree == to.tree {
		return nil, nil
	}
	old, err1 := from.gen.readTree(from.tree)
	now, err2 := to.gen.readTree(to.tree)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	var changes []change
	for len(old) > 0 || len(now) > 0 {
		c := change{from: version{gen: from.gen}, to: version{gen: to.gen}}
		order := len(now) - len(old)
		if len(old) > 0 && len(now) > 0 {
			order = byName(old[0], now[0])
		}
		if order <= 0 {
			c.from.entry, c.path, old = old[0], prefix+old[0].name, old[1:]
		}
		if order >= 0 {
			c.to.entry, c.path, now = now[0], prefix+now[0].name, now[1:]
		}
		if !c.from.same(c.to.entry) {
			changes = append(changes, c)
		}
		// What is in a folder that wasn't looked into is unknown, and must not pass for absent.
		if !c.from.opaque() && !c.to.opaque() {
			below, err := diff(c.path+"/", c.from, c.to)
			if err != nil {
				return nil, err
			}
			changes = append(changes, below...)
		}
	}
	return changes, nil
}

func (e entry) opaque() bool { return e.isDir() && e.status != saved && e.status != watched }

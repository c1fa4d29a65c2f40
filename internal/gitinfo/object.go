package gitinfo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
	"math"
	"os"
	"path/filepath"
	"sort"
	"strings"
)

// Limits on the commits and trees that are read. No blob ever is.
const (
	maxObjectSize = 16 << 20
	maxDeltaDepth = 200
)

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

// find returns the ID that starts with the hex digits, of which there are at least two, and the pack
// and offset that hold it unless it is loose.
func (o objects) find(digits string) (id ID, pack string, offset int64) {
	loose, _ := os.ReadDir(filepath.Join(o.dir, digits[:2]))
	for _, entry := range loose {
		if raw, err := hex.DecodeString(digits[:2] + entry.Name()); err == nil && strings.HasPrefix(entry.Name(), digits[2:]) {
			return ID(raw), "", 0
		}
	}
	packed, _ := os.ReadDir(filepath.Join(o.dir, "pack"))
	for _, entry := range packed {
		if base, ok := strings.CutSuffix(filepath.Join(o.dir, "pack", entry.Name()), ".idx"); ok {
			if id, offset := o.lookUp(base+".idx", digits); id != "" {
				return id, base + ".pack", offset
			}
		}
	}
	return "", "", 0
}

// lookUp searches a pack index of version 2: a header, sorted IDs, checksums, and two tables of offsets.
func (o objects) lookUp(index, digits string) (ID, int64) {
	const header, isLarge = 8 + 256*4, 1 << 31
	file, err := openRegular(index)
	if err != nil {
		return "", 0
	}
	defer file.Close()
	at := func(offset, size int) []byte {
		data := make([]byte, size)
		_, _ = file.ReadAt(data, int64(offset)) // a short file reads as zeros, which find nothing
		return data
	}
	count := int(binary.BigEndian.Uint32(at(header-4, 4)))
	name := func(i int) []byte { return at(header+i*o.idSize, o.idSize) }
	i := sort.Search(count, func(i int) bool { return hex.EncodeToString(name(i)) >= digits })
	if i == count || !strings.HasPrefix(hex.EncodeToString(name(i)), digits) {
		return "", 0
	}
	offsets := header + count*(o.idSize+4)
	offset := binary.BigEndian.Uint32(at(offsets+i*4, 4))
	if offset&isLarge == 0 {
		return ID(name(i)), int64(offset)
	}
	return ID(name(i)), int64(binary.BigEndian.Uint64(at(offsets+count*4+int(offset&^isLarge)*8, 8)))
}

// read returns an object's content.
func (o objects) read(id ID, depth int) []byte {
	if len(id) != o.idSize || depth > maxDeltaDepth {
		return nil
	}
	digits := hex.EncodeToString([]byte(id))
	if file, err := openRegular(filepath.Join(o.dir, digits[:2], digits[2:])); err == nil {
		defer file.Close()
		_, content, _ := bytes.Cut(inflate(file), []byte{0})
		return content
	}
	_, pack, offset := o.find(digits)
	file, err := openRegular(pack)
	if err != nil {
		return nil
	}
	defer file.Close()
	return o.unpack(file, offset, depth)
}

func (o objects) unpack(pack io.ReaderAt, offset int64, depth int) []byte {
	const offsetDelta, refDelta = 6, 7
	if offset <= 0 || depth > maxDeltaDepth {
		return nil
	}
	in := bufio.NewReader(io.NewSectionReader(pack, offset, math.MaxInt64-offset))
	first, err := in.ReadByte()
	for b := first; err == nil && b&0x80 != 0; { // the rest of the size, which zlib knows too
		b, err = in.ReadByte()
	}
	switch first >> 4 & 7 {
	case offsetDelta:
		base := o.unpack(pack, offset-int64(offsetVarint(in)), depth+1)
		return patch(base, inflate(in))
	case refDelta:
		id := make([]byte, o.idSize)
		_, _ = io.ReadFull(in, id) // a short pack fails to inflate
		return patch(o.read(ID(id), depth+1), inflate(in))
	}
	return inflate(in)
}

func inflate(in io.Reader) []byte {
	reader, err := zlib.NewReader(in)
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxObjectSize))
	if err != nil {
		return nil
	}
	return data
}

// patch applies a delta: two sizes, then instructions that each copy from the base or insert bytes.
func patch(base, delta []byte) []byte {
	in := bytes.NewBuffer(delta)
	for range 2 {
		if _, err := binary.ReadUvarint(in); err != nil {
			return nil
		}
	}
	var out []byte
	for op, err := in.ReadByte(); err == nil && len(out) < maxObjectSize; op, err = in.ReadByte() {
		if op&0x80 == 0 {
			out = append(out, in.Next(int(op))...)
			continue
		}
		var fields uint64 // four bytes of offset and three of size, each present only if its bit is set
		for bit := range 7 {
			if op>>bit&1 != 0 {
				b, _ := in.ReadByte()
				fields |= uint64(b) << (8 * bit)
			}
		}
		start, size := fields&math.MaxUint32, fields>>32
		if size == 0 {
			size = 1 << 16
		}
		if start+size > uint64(len(base)) {
			return nil
		}
		out = append(out, base[start:start+size]...)
	}
	return out
}

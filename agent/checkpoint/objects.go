package checkpoint

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"sync"
)

const (
	// maxObject bounds a blob, or the base of its delta, in a pack that may be hostile.
	maxObject = 512 << 20
	// maxChain is the longest chain of deltas that git makes.
	maxChain = 4095

	offsetDelta, nameDelta = 6, 7
	fanoutAt, namesAt      = 8, 8 + 256*4
)

// objectReader reads blobs from the kept copies of git's loose objects and packs.
type objectReader struct {
	dir string

	mu    sync.Mutex
	packs map[string]*gitPack
}

type gitPack struct {
	index, data *os.File
	fanout      [256]uint32
	// The reader and the inflater are costly to make, so they are reused.
	in       *bufio.Reader
	inflater io.ReadCloser
}

func (r *objectReader) read(id blobID) ([]byte, error) {
	if f, err := os.Open(filepath.Join(r.dir, hex.EncodeToString(id[:]))); err == nil {
		defer f.Close()
		if content, err := readLoose(f); err == nil {
			return content, nil
		}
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

func readLoose(f *os.File) ([]byte, error) {
	inflater, err := zlib.NewReader(f)
	if err != nil {
		return nil, err
	}
	object, err := io.ReadAll(io.LimitReader(inflater, 2*MaxFileSize))
	_, content, _ := bytes.Cut(object, []byte{0})
	return content, err
}

func (r *objectReader) readPacked(id blobID) ([]byte, error) {
	err := fmt.Errorf("git's object %x is gone", id[:])
	for _, p := range r.packs {
		if offset, ok := p.find(id); ok {
			var content []byte
			if content, err = p.object(offset); err == nil {
				return content, nil
			}
		}
	}
	return nil, err
}

// openPacks opens those that are new. One that can't be opened shows as a missing object.
func (r *objectReader) openPacks() {
	if r.packs == nil {
		r.packs = map[string]*gitPack{}
	}
	entries, _ := os.ReadDir(r.dir)
	for _, e := range entries {
		name, ok := strings.CutSuffix(e.Name(), ".idx")
		if !ok || r.packs[name] != nil {
			continue
		}
		index, err1 := os.Open(filepath.Join(r.dir, name+".idx"))
		data, err2 := os.Open(filepath.Join(r.dir, name+".pack"))
		p := &gitPack{index: index, data: data, in: bufio.NewReader(nil)}
		if errors.Join(err1, err2) != nil || binary.Read(io.NewSectionReader(index, fanoutAt, namesAt), binary.BigEndian, &p.fanout) != nil {
			p.close()
			continue
		}
		r.packs[name] = p
	}
}

func (r *objectReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.packs {
		p.close()
	}
	r.packs = nil
}

func (p *gitPack) close() {
	p.index.Close()
	p.data.Close()
}

// find looks an object up in a version 2 index. Bytes that can't be read count as zeros.
func (p *gitPack) find(id blobID) (offset int64, ok bool) {
	at := func(position int64, size int) []byte {
		b := make([]byte, size)
		_, _ = p.index.ReadAt(b, position)
		return b
	}
	low, total := int64(0), int64(p.fanout[255])
	if id[0] > 0 {
		low = int64(p.fanout[id[0]-1])
	}
	i, ok := sort.Find(int(int64(p.fanout[id[0]])-low), func(i int) int {
		return bytes.Compare(id[:], at(namesAt+(low+int64(i))*20, 20))
	})
	if !ok {
		return 0, false
	}
	offsets := namesAt + total*(20+4)
	small := binary.BigEndian.Uint32(at(offsets+(low+int64(i))*4, 4))
	if small < 1<<31 {
		return int64(small), true
	}
	return int64(binary.BigEndian.Uint64(at(offsets+total*4+int64(small-1<<31)*8, 8))), true
}

func (p *gitPack) object(offset int64) ([]byte, error) {
	var deltas [][]byte
	for budget := maxObject; len(deltas) <= maxChain; {
		data, base, err := p.entry(offset, budget)
		if err != nil {
			return nil, err
		}
		if base != 0 {
			deltas, offset, budget = append(deltas, data), base, budget-len(data)
			continue
		}
		for i := len(deltas) - 1; i >= 0 && err == nil; i-- {
			data, err = patch(data, deltas[i])
		}
		return data, err
	}
	return nil, errDamaged
}

// entry inflates what is at offset. If that is a delta, base is the offset of what it applies to.
func (p *gitPack) entry(offset int64, limit int) (data []byte, base int64, err error) {
	p.in.Reset(io.NewSectionReader(p.data, offset, math.MaxInt64))
	header, err := binary.ReadUvarint(p.in) // The kind sits between the size's first four bits and the rest.
	size := header&15 | header>>7<<4
	if err != nil || size > uint64(limit) {
		return nil, 0, errDamaged
	}
	switch header >> 4 & 7 {
	case offsetDelta:
		distance := int64(-1)
		for b := byte(0x80); b&0x80 != 0; {
			b, _ = p.in.ReadByte() // A short file fails the inflating.
			distance = (distance+1)<<7 | int64(b&0x7f)
		}
		base = offset - distance
	case nameDelta:
		var id blobID
		_, _ = io.ReadFull(p.in, id[:])
		base, _ = p.find(id)
	}
	if p.inflater == nil {
		p.inflater, err = zlib.NewReader(p.in)
	} else {
		err = p.inflater.(zlib.Resetter).Reset(p.in, nil)
	}
	if err != nil {
		return nil, 0, err
	}
	data = make([]byte, size)
	_, err = io.ReadFull(p.inflater, data)
	return data, base, err
}

// patch applies a delta: two sizes, and then orders to copy from the base or to insert.
func patch(base, delta []byte) ([]byte, error) {
	in := bytes.NewBuffer(delta)
	_, err1 := binary.ReadUvarint(in)
	size, err2 := binary.ReadUvarint(in)
	if err1 != nil || err2 != nil || size > maxObject {
		return nil, errDamaged
	}
	out := make([]byte, 0, size)
	for in.Len() > 0 && uint64(len(out)) < size {
		order := in.Next(1)[0]
		if order&0x80 == 0 {
			out = append(out, in.Next(int(order))...)
			continue
		}
		var operands uint64
		for bit := range 7 {
			if order&(1<<bit) != 0 {
				b, _ := in.ReadByte() // A short delta fails the check of the blob's name.
				operands |= uint64(b) << (8 * bit)
			}
		}
		start, length := operands&math.MaxUint32, operands>>32
		if length == 0 {
			length = 1 << 16
		}
		if start+length > uint64(len(base)) {
			return nil, errDamaged
		}
		out = append(out, base[start:start+length]...)
	}
	return out, nil
}

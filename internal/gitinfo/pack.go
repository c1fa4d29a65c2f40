package gitinfo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"sort"
)

const (
	// maxChain is the longest chain of deltas that git makes.
	maxChain = 4095

	offsetDelta, nameDelta = 6, 7
	// An index of version 2 has a header, counts by first byte, sorted IDs, checksums, and two tables of offsets.
	fanoutAt, namesAt = 8, 8 + 256*4
)

var errDamaged = errors.New("a git object is damaged or too large")

// ReadLoose returns the content of the loose object at path, unless it is over limit.
func ReadLoose(path string, limit int) ([]byte, error) {
	file, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	inflater, err := zlib.NewReader(file)
	if err != nil {
		return nil, err
	}
	object, err := io.ReadAll(io.LimitReader(inflater, int64(limit)+1))
	if err != nil || len(object) > limit {
		return nil, errDamaged
	}
	_, content, _ := bytes.Cut(object, []byte{0})
	return content, nil
}

// Pack is an open pack, which may be hostile. It is not safe for concurrent use.
type Pack struct {
	index, data *os.File
	idSize      int
	fanout      [256]uint32
	// The reader and the inflater are costly to make, so they are reused.
	in       *bufio.Reader
	inflater io.ReadCloser
}

// OpenPack opens base.idx and base.pack, whose IDs have idSize bytes.
func OpenPack(base string, idSize int) (*Pack, error) {
	index, err1 := openRegular(base + ".idx")
	data, err2 := openRegular(base + ".pack")
	p := &Pack{index: index, data: data, idSize: idSize, in: bufio.NewReader(nil)}
	err := errors.Join(err1, err2)
	if err == nil {
		err = binary.Read(io.NewSectionReader(index, fanoutAt, namesAt), binary.BigEndian, &p.fanout)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close releases the pack's files.
func (p *Pack) Close() {
	p.index.Close()
	p.data.Close()
}

// indexAt reads from the index. Bytes that can't be read count as zeros.
func (p *Pack) indexAt(position int64, size int) []byte {
	b := make([]byte, size)
	_, _ = p.index.ReadAt(b, position)
	return b
}

// seek returns the first ID with the same first byte that doesn't sort before from, and its place.
func (p *Pack) seek(from ID) (ID, int64) {
	low, high := int64(0), int64(p.fanout[from[0]])
	if from[0] > 0 {
		low = int64(p.fanout[from[0]-1])
	}
	name := func(i int64) ID { return ID(p.indexAt(namesAt+i*int64(p.idSize), p.idSize)) }
	i := low + int64(sort.Search(int(high-low), func(i int) bool { return name(low+int64(i)) >= from }))
	if i >= high {
		return "", 0
	}
	return name(i), i
}

// offset is where an object is in the pack, or 0.
func (p *Pack) offset(id ID) int64 {
	const isLarge = 1 << 31
	found, i := p.seek(id)
	if found != id {
		return 0
	}
	total := int64(p.fanout[255])
	offsets := namesAt + total*int64(p.idSize+4)
	small := binary.BigEndian.Uint32(p.indexAt(offsets+i*4, 4))
	if small < isLarge {
		return int64(small)
	}
	return int64(binary.BigEndian.Uint64(p.indexAt(offsets+total*4+int64(small-isLarge)*8, 8)))
}

// Read returns an object's content, unless it or what it is made from is over limit.
func (p *Pack) Read(id ID, limit int) ([]byte, error) {
	offset := p.offset(id)
	if offset == 0 {
		return nil, fs.ErrNotExist
	}
	var deltas [][]byte
	for budget := limit; len(deltas) <= maxChain; {
		data, base, err := p.entry(offset, budget)
		if err != nil {
			return nil, err
		}
		if base != 0 {
			deltas, offset, budget = append(deltas, data), base, budget-len(data)
			continue
		}
		for i := len(deltas) - 1; i >= 0 && err == nil; i-- {
			data, err = patch(data, deltas[i], limit)
		}
		return data, err
	}
	return nil, errDamaged
}

// entry inflates what is at offset. If that is a delta, base is the offset of what it applies to.
func (p *Pack) entry(offset int64, limit int) (data []byte, base int64, err error) {
	p.in.Reset(io.NewSectionReader(p.data, offset, math.MaxInt64))
	header, err := binary.ReadUvarint(p.in) // The kind sits between the size's first four bits and the rest.
	size, kind := header&15|header>>7<<4, header>>4&7
	switch kind {
	case offsetDelta:
		base = offset - int64(offsetVarint(p.in))
	case nameDelta:
		id := make([]byte, p.idSize)
		_, _ = io.ReadFull(p.in, id) // A short file fails the inflating.
		base = p.offset(ID(id))
	}
	if err != nil || size > uint64(limit) || kind >= offsetDelta && base <= 0 {
		return nil, 0, errDamaged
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
func patch(base, delta []byte, limit int) ([]byte, error) {
	in := bytes.NewBuffer(delta)
	_, err1 := binary.ReadUvarint(in)
	size, err2 := binary.ReadUvarint(in)
	if err1 != nil || err2 != nil || size > uint64(limit) {
		return nil, errDamaged
	}
	out := make([]byte, 0, size)
	for in.Len() > 0 && uint64(len(out)) < size {
		order := in.Next(1)[0]
		if order&0x80 == 0 {
			out = append(out, in.Next(int(order))...)
			continue
		}
		var operands uint64 // four bytes of offset and three of length, each present only if its bit is set
		for bit := range 7 {
			if order&(1<<bit) != 0 {
				b, _ := in.ReadByte() // A short delta comes to the wrong size.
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
	if uint64(len(out)) != size {
		return nil, errDamaged
	}
	return out, nil
}

package gitinfo

import (
	"encoding/binary"
	"testing"
)

func FuzzPatch(f *testing.F) {
	const limit = 1 << 20
	f.Add([]byte{5, 0x91, 1, 2, 3, 'a', 'b', 'c'})
	f.Add([]byte{9, 0x91, 1, 2})
	f.Fuzz(func(t *testing.T, delta []byte) {
		size, _ := binary.Uvarint(delta)
		if out, err := patch([]byte("base"), append([]byte{4}, delta...), limit); err == nil && (len(out) > limit || len(out) != int(size)) {
			t.Errorf("%d bytes, where %d were announced", len(out), size)
		}
	})
}

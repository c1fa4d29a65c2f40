package gitinfo

import (
	"bufio"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"iter"
	"path/filepath"
	"slices"
)

// Committed reports whether git holds exactly the content of the file at path, so that it would
// show it anyway.
func Committed(path string) bool {
	repo := Find(filepath.Dir(path))
	name, err := filepath.Rel(repo.Root, path)
	if repo.Root == "" || err != nil {
		return false
	}
	name = filepath.ToSlash(name)
	for entry := range repo.Index() {
		// A sparse file could hold billions of entries without a name.
		if len(entry.Name) == 0 || string(entry.Name) >= name {
			return string(entry.Name) == name && ID(entry.ID) == repo.BlobID(path)
		}
	}
	return false
}

func (r Repo) newHash() hash.Hash {
	if slices.Contains(r.Config("extensions.objectformat"), "sha256") {
		return sha256.New()
	}
	return sha1.New()
}

// BlobID returns the ID that git would give to a file's content, or "" if it can't be read.
func (r Repo) BlobID(path string) ID {
	file, err := openRegular(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	sum := r.newHash()
	fmt.Fprintf(sum, "blob %d\x00", info.Size())
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return ID(sum.Sum(nil))
}

// IndexEntry is a tracked file.
type IndexEntry struct {
	Name, ID []byte
	// Stat is the file as git last saw it, in ten big-endian words: ctime and mtime (seconds and
	// nanoseconds each), device, inode, mode, owner, group and size.
	Stat []byte
}

// Index yields the entries of the index in order of name. Each is valid until the next one. A
// damaged index ends early.
func (r Repo) Index() iter.Seq[IndexEntry] {
	const statSize, extendedFlag = 40, 0x40
	return func(yield func(IndexEntry) bool) {
		if r.Root == "" {
			return
		}
		file, err := openRegular(filepath.Join(r.GitDir, "index"))
		if err != nil {
			return
		}
		defer file.Close()
		in := bufio.NewReaderSize(file, 64<<10)
		var header struct {
			Magic          [4]byte
			Version, Count uint32
		}
		if binary.Read(in, binary.BigEndian, &header) != nil || string(header.Magic[:]) != "DIRC" {
			return
		}
		fixed := make([]byte, statSize+r.newHash().Size()+2)
		var name []byte
		for range header.Count {
			if _, err := io.ReadFull(in, fixed); err != nil {
				return
			}
			size, keep := len(fixed), 0
			if fixed[size-2]&extendedFlag != 0 {
				skipped, _ := in.Discard(2)
				size += skipped
			}
			if header.Version == 4 { // a name is the previous one, less some bytes, plus a suffix
				keep = len(name) - offsetVarint(in)
			}
			suffix, err := in.ReadSlice(0)
			if err != nil || keep < 0 || keep > len(name) {
				return
			}
			name = append(name[:keep], suffix[:len(suffix)-1]...)
			if header.Version != 4 {
				_, _ = in.Discard(-(size + len(suffix)) & 7) // a short file fails the next read
			}
			if !yield(IndexEntry{Name: name, ID: fixed[statSize : len(fixed)-2], Stat: fixed[:statSize]}) {
				return
			}
		}
	}
}

// offsetVarint reads git's big-endian varint, in which each further byte also adds one.
func offsetVarint(in io.ByteReader) int {
	value := -1
	for {
		b, err := in.ReadByte()
		value = (value+1)<<7 | int(b&0x7f)
		if err != nil || b&0x80 == 0 {
			return value
		}
	}
}

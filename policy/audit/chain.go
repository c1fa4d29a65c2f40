package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
)

// A line is a record's fields followed by its link in the chain:
//
//	{"v":1,"run":"…","type":"…",…,"seq":7,"prev":"…","hash":"…"}
//
// The hash covers every byte before ,"hash". Both ends have a fixed layout, so that the chain can be
// followed without parsing JSON.
const (
	linePrefix = `{"v":`
	seqKey     = `,"seq":`
	prevKey    = `,"prev":"`
	hashKey    = `,"hash":"`
	hexSize    = 2 * sha256.Size
	hashSize   = len(hashKey) + hexSize + len(`"}`)
	prevSize   = len(prevKey) + hexSize + len(`"`)
)

// link is a place in the chain. The zero link comes before the first record.
type link struct {
	seq  int64
	hash [sha256.Size]byte
}

// chain appends to out the line that holds fields and follows last.
func chain(out, fields []byte, last link) ([]byte, link) {
	start := len(out)
	out = strconv.AppendInt(append(append(out, fields...), seqKey...), last.seq+1, 10)
	out = append(hex.AppendEncode(append(out, prevKey...), last.hash[:]), '"')
	next := link{last.seq + 1, sha256.Sum256(out[start:])}
	return append(hex.AppendEncode(append(out, hashKey...), next.hash[:]), "\"}\n"...), next
}

// unchain reads the end of a line: the link that it claims to be, and the one that it follows.
func unchain(line []byte) (fields []byte, own, prev link, ok bool) {
	if len(line) < prevSize+hashSize {
		return nil, own, prev, false
	}
	hashAt := len(line) - hashSize
	prevAt := hashAt - prevSize
	seqAt := bytes.LastIndex(line[:prevAt], []byte(seqKey))
	if seqAt < 0 || !hexField(line[hashAt:], hashKey, `"}`, &own) || !hexField(line[prevAt:hashAt], prevKey, `"`, &prev) {
		return nil, own, prev, false
	}
	seq, err := strconv.ParseInt(string(line[seqAt+len(seqKey):prevAt]), 10, 62)
	own.seq, prev.seq = seq, seq-1
	return line[:seqAt], own, prev, err == nil && seq > 0
}

func hexField(field []byte, key, end string, into *link) bool {
	digits := field[len(key):][:hexSize]
	_, err := hex.Decode(into.hash[:], digits)
	// Upper case would be an edit that changes no hash.
	lower := bytes.IndexFunc(digits, func(r rune) bool { return 'A' <= r && r <= 'F' }) < 0
	return err == nil && lower && string(field[:len(key)]) == key && string(field[len(key)+hexSize:]) == end
}

// hashOf computes the hash of a line that unchain accepted.
func hashOf(line []byte) [sha256.Size]byte { return sha256.Sum256(line[:len(line)-hashSize]) }

// head reads the start of a line.
func head(line []byte) (version int, run, kind []byte, ok bool) {
	rest, ok1 := bytes.CutPrefix(line, []byte(linePrefix))
	number, rest, ok2 := bytes.Cut(rest, []byte(`,"run":"`))
	run, rest, ok3 := bytes.Cut(rest, []byte(`","type":"`))
	kind, _, ok4 := bytes.Cut(rest, []byte(`"`))
	version, err := strconv.Atoi(string(number))
	return version, run, kind, ok1 && ok2 && ok3 && ok4 && err == nil && len(run) <= hexSize
}

// digest sums up the records of one run. A run keeps its own in memory and signs it, so that it never
// vouches for records that were rewritten in the file while it was running.
type digest [sha256.Size]byte

func (d digest) with(l link) digest { return sha256.Sum256(append(d[:], l.hash[:]...)) }

// sealed is what a seal's signature covers: its own fields, and through prev all that is before it.
func sealed(fields []byte, prev link) []byte {
	message := strconv.AppendInt([]byte("belay audit seal\n"), prev.seq, 10)
	message = hex.AppendEncode(append(message, '\n'), prev.hash[:])
	return append(append(message, '\n'), fields...)
}

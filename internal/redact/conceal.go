package redact

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"strings"
)

// Concealed content is a row of pieces: a length, that many bytes, and, but for the last piece, the
// tag of the value that stood there.

// tag tells the values of a Redactor apart.
type tag [4]byte

func tagOf(value string) tag {
	sum := sha256.Sum256([]byte(value))
	return tag(sum[:len(tag{})])
}

// ErrForgotten is Reveal's error for a value that the Redactor was not given.
var ErrForgotten = errors.New("it held a secret that belay no longer knows")

// Conceal cuts the known values out of content, so that it can be stored and Reveal can put them
// back. It returns nil if content has none. Shapes stay, since nothing could bring them back.
func (r *Redactor) Conceal(content []byte) (concealed []byte) {
	x := r.current()
	if x.valueCount == 0 {
		return nil
	}
	s, copied := string(content), 0
	piece := func(end int) {
		concealed = append(binary.AppendUvarint(concealed, uint64(end-copied)), s[copied:end]...)
	}
	for i := x.next(s, 0); i >= 0; i = x.next(s, max(i+1, copied)) {
		longest := ""
		for _, value := range x.starts[hashAt(s[i:])].values {
			if len(value) > len(longest) && strings.HasPrefix(s[i:], value) {
				longest = value
			}
		}
		if longest != "" {
			piece(i)
			t := tagOf(longest)
			concealed, copied = append(concealed, t[:]...), i+len(longest)
		}
	}
	if copied > 0 {
		piece(len(s))
	}
	return concealed
}

// Reveal is the inverse of Conceal.
func (r *Redactor) Reveal(concealed []byte) (content []byte, err error) {
	values := map[tag]string{}
	r.mu.Lock()
	for value := range r.values {
		values[tagOf(value)] = value
	}
	r.mu.Unlock()
	for {
		size, n := binary.Uvarint(concealed)
		if n <= 0 || size > uint64(len(concealed)-n) {
			return nil, errors.New("the concealed content is damaged")
		}
		content, concealed = append(content, concealed[n:][:size]...), concealed[n:][size:]
		if len(concealed) < len(tag{}) {
			return content, nil
		}
		value, ok := values[tag(concealed)]
		if !ok {
			return nil, ErrForgotten
		}
		content, concealed = append(content, value...), concealed[len(tag{}):]
	}
}

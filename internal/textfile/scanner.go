package textfile

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	chunkSize = 128 << 10
	// maxChunk is the length at which a line is handed over in pieces.
	maxChunk = 16 << 20
)

// Scanner reads files of any size in bounded memory, which it reuses from one file to the next.
type Scanner struct {
	buffer []byte
	err    error
}

// Err is why the last Chunks ended early, if it did. It may be ErrBinary.
func (s *Scanner) Err() error { return s.err }

// Chunks yields r's text in runs of whole lines, each valid until the next. Lines end in "\n" or
// "\r\n", and may hold bytes that only Rune and Line can decode. If size isn't zero, no more than
// that is read, which saves asking a file for its end.
func (s *Scanner) Chunks(r io.Reader, size int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if size > 0 {
			r = io.LimitReader(r, size)
		}
		r, text, last := s.start(r)
		head := text[:min(len(text), sniffSize)]
		if bytes.IndexByte(head, 0) >= 0 {
			s.err = ErrBinary
		}
		bareCR := bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0
		for s.err == nil {
			if bareCR {
				endLinesWithLF(text)
			}
			end := len(text)
			if i := bytes.LastIndexByte(text, '\n'); !last && (i >= 0 || end < maxChunk) {
				end = i + 1
			}
			if end > 0 && !yield(text[:end]) || last {
				return
			}
			text, last = s.fill(r, text[end:])
		}
	}
}

// start reads the first text, and returns the reader for the rest.
func (s *Scanner) start(r io.Reader) (_ io.Reader, text []byte, last bool) {
	s.err = nil
	text, last = s.fill(r, nil)
	mark := markOf(string(text[:min(len(text), len(markUTF8))]))
	if mark == markLE || mark == markBE {
		r = transform.NewReader(io.MultiReader(bytes.NewReader(slices.Clone(text)), r), unicode.BOMOverride(transform.Nop))
		text, last = s.fill(r, nil)
		return r, text, last
	}
	return r, text[len(mark):], last
}

// fill returns kept followed by more of r.
func (s *Scanner) fill(r io.Reader, kept []byte) (text []byte, last bool) {
	size := max(chunkSize, 2*len(kept))
	if len(s.buffer) < size {
		s.buffer = make([]byte, size)
	}
	n, err := io.ReadFull(r, s.buffer[copy(s.buffer, kept):size])
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		s.err = err
	}
	return s.buffer[:len(kept)+n], err != nil
}

func endLinesWithLF(text []byte) {
	for i, b := range text {
		if b == '\r' && (i+1 == len(text) || text[i+1] != '\n') {
			text[i] = '\n'
		}
	}
}

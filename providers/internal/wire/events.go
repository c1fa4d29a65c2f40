package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// maxStream bounds one reply, framing included.
const maxStream = 256 << 20

// ErrCut means that a stream ended before its reply did.
var ErrCut = errors.New("the reply was cut off")

// Events reads server-sent events whose data is JSON. It is stricter than a general reader about
// damage, and takes the "error:" field and the unterminated last event that some servers send.
type Events struct {
	in      *bufio.Reader
	stream  *io.LimitedReader
	line    []byte
	afterCR bool
	// Data is the current event's, and is valid until the next call to Next.
	Data []byte
	// Done means that the stream ended with the marker [DONE].
	Done bool
}

// NewEvents reads events from r.
func NewEvents(r io.Reader) *Events {
	stream := &io.LimitedReader{R: r, N: maxStream}
	return &Events{in: bufio.NewReader(stream), stream: stream}
}

// Next decodes the next event into v. It returns a *Fault for an event that reports one, and ErrCut
// when there are no more events: the caller knows whether it has had enough of them.
func (e *Events) Next(v any) error {
	for {
		name, err := e.read()
		if err != nil {
			return err
		}
		e.Data = bytes.TrimSpace(e.Data)
		switch {
		case string(e.Data) == "[DONE]":
			e.Done = true
			return ErrCut
		case name == "error":
			return ParseFault(0, e.Data)
		case !bytes.HasPrefix(e.Data, []byte("{")):
			continue // a keep-alive
		}
		if err := Unmarshal(e.Data, v); err != nil {
			return &Fault{Message: "the reply was cut off or damaged: " + err.Error(), Code: "damaged_stream"}
		}
		return nil
	}
}

// read gathers one event's data and returns its name.
func (e *Events) read() (name string, err error) {
	e.Data = e.Data[:0]
	for {
		err := e.readLine()
		field, value, _ := bytes.Cut(bytes.TrimPrefix(e.line, []byte("\uFEFF")), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			name = string(value)
		case "error":
			name = "error"
			fallthrough
		case "data":
			e.Data = append(append(e.Data, value...), '\n')
		}
		switch {
		case e.stream.N == 0:
			return "", fmt.Errorf("the reply is larger than %d MB", maxStream>>20)
		case err != nil && !errors.Is(err, io.EOF):
			return "", fmt.Errorf("%w: %w", ErrCut, err)
		case len(e.Data) > 0 && (err != nil || len(e.line) == 0):
			return name, nil
		case err != nil:
			return "", ErrCut
		case len(e.line) == 0:
			name = ""
		}
	}
}

// readLine reads up to LF, CRLF or CR, and never waits for the byte after a CR.
func (e *Events) readLine() error {
	e.line = e.line[:0]
	for {
		if _, err := e.in.Peek(1); err != nil {
			return err
		}
		chunk, _ := e.in.Peek(e.in.Buffered())
		end := bytes.IndexAny(chunk, "\r\n")
		secondHalf := e.afterCR && chunk[0] == '\n'
		e.afterCR = end >= 0 && chunk[end] == '\r'
		if end < 0 {
			e.line = append(e.line, chunk...)
			_, _ = e.in.Discard(len(chunk))
			continue
		}
		e.line = append(e.line, chunk[:end]...)
		_, _ = e.in.Discard(end + 1)
		if !secondHalf {
			return nil
		}
	}
}

package redact

import "io"

// maxHeld bounds what a Writer holds back. Only an endless run of overlapping secrets reaches it.
const maxHeld = 1 << 20

// Writer redacts a stream. It holds back only what may be the start of a secret, so a secret that is
// split between writes is found and other text shows at once. It is not safe for concurrent use.
type Writer struct {
	redactor *Redactor
	to       io.Writer
	// The first sent bytes of held were already written, and are kept as context.
	held, out []byte
	sent      int
}

// Writer returns a Writer to w. Close it to write what it holds back.
func (r *Redactor) Writer(w io.Writer) *Writer { return &Writer{redactor: r, to: w} }

// Stream returns a Writer that hands its text to show.
func (r *Redactor) Stream(show func(string)) *Writer { return r.Writer(shower(show)) }

type shower func(string)

func (show shower) Write(p []byte) (int, error) {
	show(string(p))
	return len(p), nil
}

func (w *Writer) Write(p []byte) (int, error) {
	stuck := len(w.held) > maxHeld
	w.held = append(w.held, p...)
	if err := w.flush(stuck); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Close writes what is held back. It leaves the underlying writer open.
func (w *Writer) Close() error { return w.flush(true) }

func (w *Writer) flush(final bool) error {
	text := string(w.held)
	spans, settled := w.redactor.current().scan(text, w.sent, final)
	if settled == w.sent {
		return nil
	}
	w.out = replace(w.out[:0], text[:settled], w.sent, spans)
	w.sent = min(settled, lookBehind)
	w.held = append(w.held[:0], text[settled-w.sent:]...)
	_, err := w.to.Write(w.out)
	return err
}

package repl

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
)

// lines reads whole lines, from a pipe or from a terminal that has no cursor to move. It reads one
// only when it has a use for it.
type lines struct {
	*repl
	in *bufio.Reader
	// typed is set when a person is at the other end.
	typed   bool
	reading bool
	ended   error
}

func newLines(r *repl, typed bool) *lines {
	return &lines{repl: r, in: bufio.NewReader(os.Stdin), typed: typed}
}

func (l *lines) Return() error { return nil }
func (l *lines) width() int    { return 100 }

func (l *lines) Leave() error {
	_, err := io.WriteString(os.Stdout, l.take())
	return err
}

func (l *lines) flush() error {
	asking := l.Approval() != nil || l.Picker() != nil
	if !l.reading && (asking || !l.Busy()) {
		if l.ended != nil && !asking {
			return l.ended
		}
		if l.reading = true; l.typed {
			l.out.WriteString("> ")
		}
		go l.read()
	}
	return l.Leave()
}

func (l *lines) read() {
	line, err := l.in.ReadString('\n')
	l.Post(func() {
		if l.reading = false; err != nil {
			l.ended, l.midLine = err, l.typed // no Enter has ended the prompt's line
		}
		if err == nil || errors.Is(err, io.EOF) {
			l.use(strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), "\r\n"))
		}
	})
}

func (l *lines) use(line string) {
	switch a, p := l.Approval(), l.Picker(); {
	case a != nil && (a != l.question || l.typed && l.ended == nil && a.Shown() > 0):
		l.Submit(line) // it was written before the question came
	case a != nil:
		a.Answer(line)
	case p != nil:
		p.Answer(line)
	default:
		if l.replaying = false; !l.typed {
			l.echo(line)
		}
		l.Submit(line)
	}
}

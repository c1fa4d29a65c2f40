package sandbox

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lingerTime and lingerBytes bound the reading of a pipe that somebody outside the command's
	// tree still holds after its end.
	lingerTime  = 200 * time.Millisecond
	lingerBytes = 1 << 20
)

// streams connects a command's three descriptors to its reader and writers.
type streams struct {
	child [3]*os.File
	// lent are the child's ends that were opened here, input and outputs the other ends.
	lent, outputs []*os.File
	input         *os.File
	ended         atomic.Bool
	copying       sync.WaitGroup
}

func connect(c Command) (*streams, error) {
	s := &streams{}
	var err error
	if s.child[0], err = s.source(c.Stdin); err == nil {
		s.child[1], err = s.sink(c.Stdout)
	}
	s.child[2] = s.child[1]
	same := c.Stderr == nil && c.Stdout == nil || c.Stderr != nil && reflect.ValueOf(c.Stderr).Comparable() && c.Stderr == c.Stdout
	if err == nil && !same {
		s.child[2], err = s.sink(c.Stderr)
	}
	if err != nil {
		s.started()
		s.finish()
		return nil, fmt.Errorf("cannot connect the command's input and output: %w", err)
	}
	return s, nil
}

func (s *streams) null(flag int) (*os.File, error) {
	f, err := os.OpenFile(os.DevNull, flag, 0)
	s.lent = append(s.lent, f)
	return f, err
}

func (s *streams) source(from io.Reader) (*os.File, error) {
	if f, ok := from.(*os.File); ok {
		return f, nil
	} else if from == nil {
		return s.null(os.O_RDONLY)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.lent, s.input = append(s.lent, r), w
	go func() {
		_, _ = io.Copy(w, from) // A command need not read all of its input.
		w.Close()
	}()
	return r, nil
}

func (s *streams) sink(to io.Writer) (*os.File, error) {
	if f, ok := to.(*os.File); ok {
		return f, nil
	} else if to == nil {
		return s.null(os.O_WRONLY)
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.lent, s.outputs = append(s.lent, w), append(s.outputs, r)
	s.copying.Go(func() { s.drain(r, to) })
	return w, nil
}

func (s *streams) drain(r *os.File, to io.Writer) {
	defer r.Close()
	buffer := make([]byte, 4<<10)
	for late := 0; late <= lingerBytes; {
		ended := s.ended.Load()
		if ended {
			_ = r.SetReadDeadline(time.Now().Add(lingerTime))
		}
		n, err := r.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if ended {
			late += n
		}
		if err != nil && (ended || !os.IsTimeout(err)) {
			return
		}
		if n == len(buffer) && n < 64<<10 {
			buffer = make([]byte, 64<<10)
		}
	}
}

// started gives up the child's ends.
func (s *streams) started() {
	for _, f := range s.lent {
		f.Close()
	}
}

// finish returns once all output has been delivered.
func (s *streams) finish() {
	s.ended.Store(true)
	s.input.Close()
	for _, r := range s.outputs {
		_ = r.SetReadDeadline(time.Now().Add(lingerTime))
	}
	s.copying.Wait()
}

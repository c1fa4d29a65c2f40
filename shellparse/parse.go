package shellparse

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// A line past one of these limits is refused.
const (
	MaxBytes    = 1 << 20
	MaxDepth    = 64 // of groups, substitutions, wrappers and the like
	MaxCommands = 10_000

	maxFlags = 10_000 // of one command
	// maxWork bounds loops, functions and variables that multiply a short line. It is counted in
	// bytes of expanded text, and each node of the tree counts as nodeWork.
	maxWork  = 16 << 20
	nodeWork = 64
	// maxFrames stops the parser some way beyond MaxDepth. Its own limit, 10,000 levels, costs too much stack.
	maxFrames = 40 * MaxDepth
	// maxTreeBytes stops it on a flood of short commands or words, long after maxWork would have.
	maxTreeBytes = 48 << 20
)

// ErrLimit is wrapped by the error for a line that is too long, too deep or too intricate.
var ErrLimit = errors.New("split it up, or write it to a script")

func errTooDeep() error {
	return fmt.Errorf("the command is nested more than %d deep: %w", MaxDepth, ErrLimit)
}

func errTooMuch() error {
	return fmt.Errorf("the command holds or expands to more than can be judged: %w", ErrLimit)
}

// Parse lists the effects of a line of bash. It looks at the file system, to expand globs and to
// follow cd, and changes nothing. An error means that the line doesn't parse or is past a limit.
func Parse(line string, env Env) (Line, error) {
	return classify(line, env, func(w *walker) {
		w.script(source{text: line})
		w.leftovers()
	})
}

// errBug stands for a panic, here or in the parser, which must cost one command and not the session.
var errBug = errors.New("the classifier has a bug; please report this command")

func classify(text string, env Env, walk func(*walker)) (line Line, err error) {
	if err := checkSize(text); err != nil {
		return Line{}, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			line, err = Line{}, fmt.Errorf("%w: %v", errBug, cause)
		}
	}()
	w := newWalker(env)
	walk(w)
	return w.finish(text)
}

func checkSize(line string) error {
	if len(line) > MaxBytes {
		return fmt.Errorf("the command is %d bytes long, and the limit is %d: %w", len(line), MaxBytes, ErrLimit)
	}
	if strings.ContainsRune(line, 0) {
		return errors.New("the command holds a NUL byte, which no shell can be given")
	}
	return nil
}

// parsers saves allocating a parser's buffers for each line.
var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.KeepComments(true)) }}

func parseBash(text string) (*syntax.File, error) {
	parser := parsers.Get().(*syntax.Parser)
	in := &boundedReader{rest: strings.NewReader(text)}
	file, err := parser.Parse(in, "")
	switch invalid, _ := errors.AsType[syntax.ParseError](err); {
	case in.err != nil:
		return nil, in.err
	case strings.HasPrefix(invalid.Text, "nesting is deeper"): // to the parser, a long chain is a deep one
		return nil, errTooMuch()
	case err != nil:
		return nil, fmt.Errorf("the command is not valid bash: %w", err)
	}
	parsers.Put(parser)
	return file, nil
}

// boundedReader fails once the parser's stack is deep or its tree is large. The text's size says
// little of either: a heredoc costs next to nothing.
type boundedReader struct {
	rest *strings.Reader
	// allocated is the process's count of bytes when the text turned out to be long.
	allocated uint64
	err       error
}

func (r *boundedReader) Read(p []byte) (int, error) {
	const chunk, long = 1 << 10, 32 << 10
	var frame [1]uintptr
	switch {
	case r.rest.Size() > chunk && runtime.Callers(maxFrames, frame[:]) > 0:
		r.err = errTooDeep()
	case r.rest.Size()-int64(r.rest.Len()) > long && r.treeBytes() > maxTreeBytes:
		r.err = errTooMuch()
	default:
		return r.rest.Read(p[:min(len(p), chunk)])
	}
	return 0, r.err
}

// treeBytes returns what has been allocated since its first call.
func (r *boundedReader) treeBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	if r.allocated == 0 {
		r.allocated = sample[0].Value.Uint64()
	}
	return sample[0].Value.Uint64() - r.allocated
}

// finish returns what the walk found, with no nil slice in it.
func (w *walker) finish(text string) (Line, error) {
	if w.err != nil {
		return Line{}, w.err
	}
	line := w.line
	if line.Hidden != "" {
		line.Commands = append(line.Commands, Command{End: len(text), Text: text, Effects: []Effect{RunsCode}})
	}
	line.Commands = orEmpty(line.Commands)
	for i := range line.Commands {
		c := &line.Commands[i]
		if line.Hidden != "" {
			c.Words, c.Exact, c.Prefix = nil, nil, nil
		}
		c.Words, c.Prefix, c.Also = orEmpty(c.Words), orEmpty(c.Prefix), orEmpty(c.Also)
		c.Args, c.Operands, c.Flags = orEmpty(c.Args), orEmpty(c.Operands), orEmpty(c.Flags)
		c.Effects, c.Paths, c.Hosts = orEmpty(c.Effects), orEmpty(c.Paths), orEmpty(c.Hosts)
		c.Exact, c.Variables, c.Revisions = orEmpty(c.Exact), orEmpty(c.Variables), orEmpty(c.Revisions)
	}
	return line, nil
}

func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

// among reports whether name is one of the space-separated names.
func among(name, names string) bool {
	for candidate := range strings.SplitSeq(names, " ") {
		if candidate == name {
			return true
		}
	}
	return false
}

// startsAmong reports whether name starts with one of the space-separated prefixes.
func startsAmong(name, prefixes string) bool {
	for prefix := range strings.SplitSeq(prefixes, " ") {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// containsAmong reports whether text contains one of the space-separated pieces.
func containsAmong(text, pieces string) bool {
	for piece := range strings.SplitSeq(pieces, " ") {
		if strings.Contains(text, piece) {
			return true
		}
	}
	return false
}

const (
	digits    = "0123456789"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameBytes = digits + lowerCase + upperCase + "_"
)

// madeOf reports whether text is not empty and has only bytes of set.
func madeOf(text, set string) bool { return text != "" && strings.TrimLeft(text, set) == "" }

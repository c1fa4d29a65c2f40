// Package jsonc reads and edits JSON with comments, as people save it, and says on which line
// something is wrong.
package jsonc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay-agent/belay/sandbox/files"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 4 << 20

// maxDepth bounds nesting, which the parser follows by recursion.
const maxDepth = 64

// Problem is something wrong at a line of a file.
type Problem struct {
	File    string
	Line    int
	Message string
}

func (p *Problem) Error() string { return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message) }

// ReadFile reads a regular file of at most MaxSize. It never waits on a pipe or a device.
func ReadFile(path string) ([]byte, error) {
	var f *os.File
	err := files.Patiently(func() (err error) { // Windows refuses to open a file while another belay replaces it
		f, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	var data bytes.Buffer
	data.Grow(int(min(info.Size(), MaxSize)) + bytes.MinRead)
	if _, err := data.ReadFrom(io.LimitReader(f, MaxSize+1)); err != nil {
		return nil, err
	}
	if data.Len() > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MB", path, MaxSize>>20)
	}
	return data.Bytes(), nil
}

// Text returns a saved file as UTF-8 with no byte order mark, and with \n for each line ending.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), err
}

// parse returns the file's text and its tree. A file of only comments is an empty object.
func parse(name string, data []byte) ([]byte, hujson.Value, error) {
	text, err := Text(data)
	if err != nil {
		return nil, hujson.Value{}, fmt.Errorf("%s: %w", name, err)
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n') // the parser wants a last comment ended
	}
	if hujson.Extra(text).IsValid() {
		text = append(text, "{\n}\n"...)
	}
	if at := tooDeep(text); at >= 0 {
		line := 1 + bytes.Count(text[:at], []byte("\n"))
		return nil, hujson.Value{}, &Problem{name, line, fmt.Sprintf("nested more than %d deep", maxDepth)}
	}
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, root, syntaxProblem(name, err)
	}
	return text, root, nil
}

func syntaxProblem(name string, err error) error {
	var line, column int
	if n, _ := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column); n != 2 {
		return fmt.Errorf("%s: %w", name, err)
	}
	cause := errors.Unwrap(err).Error()
	if strings.HasPrefix(cause, "invalid literal") { // it goes on to quote the value, which may be a key
		cause = `text needs straight double quotes, a single line, and \\ for each backslash`
	} else {
		cause += "; look for a missing comma, quote or bracket"
	}
	return &Problem{name, line, fmt.Sprintf("not valid JSON at column %d: %s", column, cause)}
}

// tooDeep returns the offset at which nesting passes maxDepth, or -1.
func tooDeep(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '[', '{':
			if depth++; depth > maxDepth {
				return i
			}
		case ']', '}':
			depth--
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '/':
			end := "\n"
			if bytes.HasPrefix(text[i:], []byte("/*")) {
				end = "*/"
			}
			n := bytes.Index(text[min(i+2, len(text)):], []byte(end))
			if n < 0 {
				return -1 // the parser stops here too
			}
			i += 1 + n + len(end)
		}
	}
	return -1
}

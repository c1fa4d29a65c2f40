package jsonc

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
	"github.com/tailscale/hujson"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/sandbox/files"
)

const (
	lockWait = 30 * time.Second
	indent   = "  "
)

// Document is a file being edited. Its methods name a value by the keys that lead to it.
type Document struct {
	name string
	root hujson.Value
}

// Edit changes a file and keeps its comments. A missing file is created, private to the user.
// Processes take turns, readers see the old file or the new, and on an error nothing is written.
func Edit(path string, change func(*Document) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // a link into a dotfiles repository stays a link
	}
	held, err := lock(path)
	if err != nil {
		return err
	}
	defer held.Close()
	old, err := ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	doc, err := Parse(path, old)
	if err != nil {
		return err
	}
	before := doc.Bytes()
	if err := change(doc); err != nil {
		return err
	}
	text := doc.Bytes()
	if bytes.Equal(text, before) {
		return nil
	}
	if bytes.Contains(old, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if len(text) > MaxSize {
		return fmt.Errorf("%s would grow past the limit of %d MB", path, MaxSize>>20)
	}
	return files.Patiently(func() error { return atomic.WriteFile(path, bytes.NewReader(text)) })
}

func lock(path string) (io.Closer, error) {
	dir, name := filepath.Split(path)
	if err := os.MkdirAll(filepath.Clean(dir), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	l := flock.New(filepath.Join(dir, "."+name+".lock"))
	if _, err := l.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("can't lock %s to change it: %w", path, err)
	}
	return l, nil
}

// Parse makes a Document of the content of the file called name.
func Parse(name string, data []byte) (*Document, error) {
	_, root, err := parse(name, data)
	return &Document{name, root}, err
}

// Bytes is the document's text.
func (d *Document) Bytes() []byte { return d.root.Pack() }

// Decode reads the document as it now stands, passing over keys that into doesn't have.
func (d *Document) Decode(into any) error {
	_, err := Decode(d.name, d.Bytes(), into)
	return err
}

// Set stores a value, creating the objects that lead to it.
func (d *Document) Set(value any, keys ...string) error {
	at, err := d.reach(keys)
	if err == nil {
		at.Value, err = encode(value, len(keys))
	}
	return err
}

// Append adds a value to a list, creating the list if need be.
func (d *Document) Append(value any, keys ...string) error {
	at, err := d.reach(keys)
	if err != nil {
		return err
	}
	if at.Value.Kind() == 'n' {
		at.Value = &hujson.Array{}
	}
	array, ok := at.Value.(*hujson.Array)
	if !ok {
		return fmt.Errorf("%s: %s must be a list in [ ]", d.name, strings.Join(keys, "."))
	}
	element := hujson.Value{BeforeExtra: openLine(&array.AfterExtra, len(keys))}
	if element.Value, err = encode(value, len(keys)+1); err != nil {
		return err
	}
	if n := len(array.Elements); n > 0 && array.Elements[n-1].AfterExtra != nil {
		element.AfterExtra = hujson.Extra{} // keeps the trailing comma
	}
	array.Elements = append(array.Elements, element)
	return nil
}

// Remove takes element i out of a list, if it is there. The comments around it stay.
func (d *Document) Remove(i int, keys ...string) {
	array, ok := d.find(keys).Value.(*hujson.Array)
	if !ok || i >= len(array.Elements) {
		return
	}
	next := &array.AfterExtra
	if i+1 < len(array.Elements) {
		next = &array.Elements[i+1].BeforeExtra
	}
	*next = joinLines(array.Elements[i].BeforeExtra, *next)
	array.Elements = slices.Delete(array.Elements, i, i+1)
}

// Delete removes a key, and reports whether it was there. The comments around it stay.
func (d *Document) Delete(keys ...string) bool {
	last := len(keys) - 1
	object, i := member(d.find(keys[:last]), keys[last])
	if i < 0 {
		return false
	}
	next := &object.AfterExtra
	if i+1 < len(object.Members) {
		next = &object.Members[i+1].Name.BeforeExtra
	}
	*next = joinLines(object.Members[i].Name.BeforeExtra, *next)
	object.Members = slices.Delete(object.Members, i, i+1)
	d.Delete(keys...) // a repeated key would take its place
	return true
}

// member finds the last member called key, which is the one that counts. Its index is -1 if there is none.
func member(v *hujson.Value, key string) (*hujson.Object, int) {
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		return nil, -1
	}
	for i := range slices.Backward(object.Members) {
		if keyOf(&object.Members[i]) == key {
			return object, i
		}
	}
	return object, -1
}

// find returns a value, or an empty one if it is missing.
func (d *Document) find(keys []string) *hujson.Value {
	at := &d.root
	for _, key := range keys {
		object, i := member(at, key)
		if i < 0 {
			return &hujson.Value{}
		}
		at = &object.Members[i].Value
	}
	return at
}

// reach finds a value. One that is missing is added as null.
func (d *Document) reach(keys []string) (*hujson.Value, error) {
	at := &d.root
	for depth, key := range keys {
		if at.Value.Kind() == 'n' {
			at.Value = &hujson.Object{}
		}
		object, i := member(at, key)
		if object == nil {
			return nil, fmt.Errorf("%s: what holds %q must be an object in { }", d.name, key)
		}
		if i < 0 {
			added := hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: openLine(&object.AfterExtra, depth), Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
			}
			if i = len(object.Members); i > 0 && object.Members[i-1].Value.AfterExtra != nil {
				added.Value.AfterExtra = hujson.Extra{} // keeps the trailing comma
			}
			object.Members = append(object.Members, added)
		}
		at = &object.Members[i].Value
	}
	return at, nil
}

// openLine makes room for a last line in an object or a list. The comments that stood before the
// closing bracket are returned, to go before the new line.
func openLine(closing *hujson.Extra, depth int) hujson.Extra {
	before := slices.Concat(bytes.TrimRight(*closing, " \t\n"), []byte("\n"+strings.Repeat(indent, depth+1)))
	*closing = hujson.Extra("\n" + strings.Repeat(indent, depth))
	return before
}

// joinLines joins what stood before and after a removed member, without the member's own line.
func joinLines(before, after hujson.Extra) hujson.Extra {
	before = bytes.TrimRight(before, " \t")
	if bytes.HasSuffix(before, []byte("\n")) {
		after = bytes.TrimPrefix(after, []byte("\n"))
	}
	return slices.Concat(before, after)
}

func encode(value any, depth int) (hujson.ValueTrimmed, error) {
	text, err := jsonio.Marshal(value, jsontext.WithIndentPrefix(strings.Repeat(indent, depth)), jsontext.WithIndent(indent))
	if err != nil {
		return nil, err
	}
	v, err := hujson.Parse(text)
	return v.Value, err
}

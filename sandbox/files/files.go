// Package files lets belay itself touch files that a running command may be changing. Everything
// goes through a pinned folder whose real path is known, and no operation on an entry follows a
// symlink, so the path that a caller checked is the one that is used.
package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"unsafe"
)

// ErrChanged means that a file was changed or swapped while it was being worked on.
var ErrChanged = errors.New("the file changed in the meantime")

// Info describes an entry. Two are equal if nothing happened to the entry in between.
type Info struct {
	Mode fs.FileMode
	Size int64
	// Modified and Changed are the times of the content and of the inode, in Unix nanoseconds.
	// Changed, Inode, UID and GID are zero on Windows.
	Modified, Changed int64
	Inode             uint64
	UID, GID          uint32
}

// KindError reports an entry that is no regular file.
type KindError struct {
	Path string
	Mode fs.FileMode
}

func (e *KindError) Error() string {
	kind := "a device"
	switch e.Mode.Type() {
	case fs.ModeDir:
		kind = "a folder"
	case fs.ModeSymlink:
		kind = "a symlink"
	case fs.ModeNamedPipe:
		kind = "a named pipe (FIFO)"
	case fs.ModeSocket:
		kind = "a socket"
	}
	return fmt.Sprintf("%s is %s, not a regular file", e.Path, kind)
}

// Join is the real path of an entry of d.
func (d *Dir) Join(name string) string {
	if d.Path[len(d.Path)-1] == filepath.Separator {
		return d.Path + name
	}
	return d.Path + string(filepath.Separator) + name
}

// ReadFile returns the content of a regular file of at most limit bytes.
func (d *Dir) ReadFile(name string, limit int64) ([]byte, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadAll(limit)
}

// ReadAll returns the file's content, unless that is more than limit bytes.
func (f *File) ReadAll(limit int64) ([]byte, error) {
	if f.Info.Size > limit {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d", f.Path, f.Info.Size, limit)
	}
	data := make([]byte, f.Info.Size+1)
	n, err := io.ReadFull(f, data)
	switch {
	case err == nil:
		return nil, fmt.Errorf("%s: %w", f.Path, ErrChanged)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return data[:n], nil
	}
	return nil, err
}

// ReadString is ReadAll for those who want a string, without a second copy of a large file.
func (f *File) ReadString(limit int64) (string, error) {
	data, err := f.ReadAll(limit)
	return unsafe.String(unsafe.SliceData(data), len(data)), err
}

// Replace atomically makes name a regular file with the given content and exactly the permissions
// of mode. A symlink of that name is replaced, not followed.
func (d *Dir) Replace(name string, content io.Reader, mode fs.FileMode) error {
	return d.install(name, content, 0o600, func(temp *File) error { return temp.chmod(mode) })
}

// install writes content to a new entry, which becomes name if finish succeeds.
func (d *Dir) install(name string, content io.Reader, perm fs.FileMode, finish func(temp *File) error) error {
	tempName := ".belay-" + rand.Text()[:12] + ".tmp"
	temp, err := d.Create(tempName, perm)
	if err != nil {
		return d.fail("write", name, errors.Unwrap(err))
	}
	if _, err = io.Copy(temp, content); err == nil {
		err = finish(temp)
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = d.Rename(tempName, name)
	}
	if err != nil {
		_ = d.Remove(tempName) // the first error is the one that matters
	}
	return err
}

func (d *Dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: d.Join(name), Err: err}
}

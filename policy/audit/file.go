package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// lockTimeout keeps a process that sits on the lock from hanging belay.
const lockTimeout = 30 * time.Second

// file is a log that several processes may append to, each holding its lock for one write.
type file struct {
	*os.File
	path   string
	info   fs.FileInfo
	closed bool
	// size and last are as this process left the file.
	size int64
	last link
}

func openFile(path string) (*file, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	opened, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	f := &file{File: opened, path: path}
	if f.info, err = f.Stat(); err == nil && f.info.Size() > 0 {
		start := make([]byte, 16)
		n, _ := f.ReadAt(start, 0)
		if text := strings.TrimPrefix(string(start[:n]), byteOrderMark); !strings.HasPrefix(text, linePrefix) && !strings.HasPrefix(linePrefix, text) {
			err = fmt.Errorf("%s holds something else: name a new file, or an earlier audit log", path)
		}
	}
	if err != nil {
		opened.Close()
		return nil, err
	}
	return f, nil
}

// planted reports whether path leads through a symlink in the workspace, by which a hostile clone
// could have commands written into, say, a shell's start-up files.
func planted(path, workspace string) bool {
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err != nil {
			continue
		}
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
		if rel, err := filepath.Rel(workspace, dir); err == nil && filepath.IsLocal(rel) {
			return true
		}
	}
	return false
}

func (f *file) close() error {
	f.closed = true
	return f.Close()
}

// append writes, all or not at all, the lines that build adds after the file's last record.
func (f *file) append(build func(out []byte, last link) ([]byte, link)) error {
	if f.closed {
		return errors.New("it is already sealed")
	}
	if err := f.lock(); err != nil {
		return err
	}
	defer unlock(f.File)
	now, err := os.Stat(f.path)
	if err != nil || !os.SameFile(now, f.info) {
		return fmt.Errorf("%s was removed or replaced", f.path)
	}
	var out []byte
	last, size := f.last, f.size
	if now.Mode().IsRegular() && now.Size() != f.size {
		size = now.Size()
		if out, last, err = f.tail(size); err != nil {
			return err
		}
	}
	out, last = build(out, last)
	if n, err := f.Write(out); err != nil {
		if n > 0 {
			err = errors.Join(err, os.Truncate(f.path, size))
		}
		return err
	}
	f.size, f.last = size+int64(len(out)), last
	return nil
}

func (f *file) lock() error {
	start := time.Now()
	for pause := 50 * time.Microsecond; time.Since(start) < lockTimeout; pause = min(2*pause, 2*time.Millisecond) {
		if locked, err := tryLock(f.File); locked || err != nil {
			return err
		}
		time.Sleep(pause)
	}
	return fmt.Errorf("another process has kept %s locked for %s", f.path, lockTimeout)
}

// tail finds the last whole record. A line that a crash cut off stays, as evidence; ending is what
// must be written to end it.
func (f *file) tail(size int64) (ending []byte, last link, err error) {
	for window := min(size, 256); window > 0; window = min(size, 16*window) {
		data := make([]byte, window)
		if _, err := f.ReadAt(data, size-window); err != nil {
			return nil, link{}, err
		}
		if data[len(data)-1] != '\n' {
			ending = []byte("\n")
		}
		for len(data) > 0 {
			start := bytes.LastIndexByte(data, '\n') + 1
			if _, own, _, ok := unchain(bytes.TrimSuffix(data[start:], []byte("\r"))); ok {
				return ending, own, nil
			}
			data = data[:max(start-1, 0)]
		}
		if window == size || window > maxLine {
			break
		}
	}
	return ending, link{}, nil
}

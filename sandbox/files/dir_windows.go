package files

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Dir is a pinned folder. Its methods take the name of one entry, and are safe for concurrent use.
//
// os.Root follows a symlink that stays inside it, so each opening is compared with an Lstat.
type Dir struct {
	// Path is the folder's real path.
	Path string
	root *os.Root
}

// File is an open regular file.
type File struct {
	Path string
	// Info is as of the opening.
	Info Info
	file *os.File
}

// OpenDir pins the folder that path leads to, following symlinks.
func OpenDir(path string) (*Dir, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root}
	if d.Path, err = d.realPath("."); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Close releases the folder.
func (d *Dir) Close() { _ = d.root.Close() }

// Sub pins a folder in d.
func (d *Dir) Sub(name string) (*Dir, error) {
	entry, err := d.root.Lstat(name)
	if err != nil {
		return nil, err
	}
	root, err := d.root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := root.Stat("."); err != nil || !entry.IsDir() || !os.SameFile(entry, opened) {
		root.Close()
		return nil, d.fail("open", name, ErrChanged)
	}
	return &Dir{Path: filepath.Join(d.Path, name), root: root}, nil
}

// Entries lists d in no particular order. Use Lstat rather than an entry's Info, which goes by path.
func (d *Dir) Entries() ([]fs.DirEntry, error) {
	f, err := d.root.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadDir(-1)
}

// Lstat describes an entry.
func (d *Dir) Lstat(name string) (Info, error) {
	info, err := d.root.Lstat(name)
	if err != nil {
		return Info{}, err
	}
	return infoOf(info), nil
}

// Open opens a regular file for reading.
func (d *Dir) Open(name string) (*File, error) {
	entry, err := d.root.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !entry.Mode().IsRegular() {
		return nil, &KindError{d.Join(name), entry.Mode()}
	}
	f, err := d.root.Open(name)
	if err != nil {
		return nil, err
	}
	if opened, err := f.Stat(); err != nil || !os.SameFile(entry, opened) {
		f.Close()
		return nil, d.fail("open", name, ErrChanged)
	}
	return &File{Path: d.Join(name), Info: infoOf(entry), file: f}, nil
}

// Create makes a file that must not exist yet, and opens it for writing.
func (d *Dir) Create(name string, perm fs.FileMode) (*File, error) {
	f, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm.Perm())
	if err != nil {
		return nil, err
	}
	return &File{Path: d.Join(name), Info: Info{Mode: perm.Perm()}, file: f}, nil
}

// Readlink returns the target of a symlink.
func (d *Dir) Readlink(name string) (string, error) { return d.root.Readlink(name) }

// Symlink makes name a symlink to target.
func (d *Dir) Symlink(target, name string) error { return d.root.Symlink(target, name) }

// Mkdir makes a folder.
func (d *Dir) Mkdir(name string, perm fs.FileMode) error { return d.root.Mkdir(name, perm.Perm()) }

// Rename moves an entry within d, over any file of the new name.
func (d *Dir) Rename(from, to string) error {
	return Patiently(func() error { return d.root.Rename(from, to) })
}

// Remove deletes a file, a symlink or an empty folder.
func (d *Dir) Remove(name string) error {
	return Patiently(func() error { return d.root.Remove(name) })
}

// storedName spells an entry as the disk does, so that ".ENV" and "ENV~1" are checked as ".env".
func (d *Dir) storedName(name string) string {
	if path, err := d.realPath(name); err == nil && name != "." && filepath.Dir(path) == d.Path {
		return filepath.Base(path)
	}
	return name
}

// validName refuses the names that Windows reads as a device, a stream or another name.
func validName(name string) error {
	if name != "." && (!filepath.IsLocal(name) || strings.Contains(name, ":") || strings.TrimRight(name, ". ") != name) {
		return fmt.Errorf("%q is not a plain file name on this system", name)
	}
	return nil
}

func (f *File) Read(p []byte) (int, error)  { return f.file.Read(p) }
func (f *File) Write(p []byte) (int, error) { return f.file.Write(p) }

// Close releases the file.
func (f *File) Close() error { return f.file.Close() }

func (f *File) chmod(mode fs.FileMode) error { return f.file.Chmod(mode) }

// heritage fails if f is read-only. A successor gets its access rights from the folder.
func (f *File) heritage(d *Dir, name string) (func(heir *File), error) {
	if f.Info.Mode&0o200 == 0 {
		return nil, d.fail("write", name, fs.ErrPermission)
	}
	return func(*File) {}, nil
}

func infoOf(info fs.FileInfo) Info {
	return Info{Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime().UnixNano()}
}

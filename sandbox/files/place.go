package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
)

const maxLinks = 40

// Place is where a path leads once its symlinks are followed. Nothing need exist there yet.
type Place struct {
	// Path is the real path. Check it before any method is called.
	Path string
	// Info is zero if nothing exists at Path.
	Info Info

	dir *Dir
	// missing are the folders between dir and name that don't exist.
	missing []string
	name    string
}

// Locate follows an absolute path and pins the nearest folder above its end.
func Locate(path string) (*Place, error) {
	for range maxLinks {
		p, err := pin(path)
		if err != nil {
			return nil, err
		}
		if p.Info.Mode&(fs.ModeSymlink|fs.ModeIrregular) == 0 { // a junction of Windows is irregular
			return p, nil
		}
		path, err = p.dir.Readlink(p.name)
		p.Close()
		if err != nil {
			return nil, err
		}
		if !filepath.IsAbs(path) {
			path = p.dir.Join(path) // not cleaned: ".." after a symlink is for the kernel to resolve
		}
	}
	return nil, fmt.Errorf("%s: too many levels of symlinks", path)
}

// pin is Locate, except that a symlink at the very end is not followed.
func pin(path string) (*Place, error) {
	parent, name := filepath.Split(path)
	if name == "" || name == "." || name == ".." {
		parent, name = path, "."
	}
	if err := validName(name); err != nil {
		return nil, err
	}
	p := &Place{name: name}
	var err error
	for p.dir, err = OpenDir(parent); err != nil; p.dir, err = OpenDir(parent) {
		above, folder := filepath.Split(strings.TrimRight(filepath.FromSlash(parent), string(filepath.Separator)))
		if !errors.Is(err, fs.ErrNotExist) || above == "" || folder == ".." || validName(folder) != nil {
			return nil, err
		}
		parent, p.missing = above, append([]string{folder}, p.missing...)
	}
	if len(p.missing) == 0 {
		if p.Info, err = p.dir.Lstat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.Close()
			return nil, err
		}
	}
	if p.Exists() && p.Info.Mode.Type() != fs.ModeSymlink {
		p.name = p.dir.storedName(name)
	}
	p.Path = filepath.Join(p.dir.Path, filepath.Join(p.missing...), p.name)
	return p, nil
}

// Close releases the pinned folder.
func (p *Place) Close() { p.dir.Close() }

// Exists reports whether there was an entry when the place was located.
func (p *Place) Exists() bool { return p.Info != Info{} }

// Open opens the regular file at p. Devices and FIFOs are refused without being opened.
func (p *Place) Open() (*File, error) {
	switch {
	case !p.Exists():
		return nil, &fs.PathError{Op: "open", Path: p.Path, Err: fs.ErrNotExist}
	case !p.Info.Mode.IsRegular():
		return nil, &KindError{p.Path, p.Info.Mode}
	}
	return p.dir.Open(p.name)
}

// OpenDir opens the folder at p.
func (p *Place) OpenDir() (*Dir, error) {
	if !p.Exists() {
		return nil, &fs.PathError{Op: "open", Path: p.Path, Err: fs.ErrNotExist}
	}
	return p.dir.Sub(p.name)
}

// Write atomically gives the file at p its new content, creating the folders above it. An existing
// file keeps its mode and, as far as the system lets it, its owner and extended attributes. If the
// entry is no longer what Locate found, Write fails with ErrChanged.
func (p *Place) Write(content io.Reader) error {
	if !p.Exists() {
		if err := p.makeParents(); err != nil {
			return err
		}
		return p.dir.install(p.name, content, 0o666, func(*File) error { return p.unchanged() })
	}
	old, err := p.Open()
	if err != nil {
		return err
	}
	inherit, err := old.heritage(p.dir, p.name)
	old.Close()
	if err != nil {
		return err
	}
	return p.dir.install(p.name, content, 0o600, func(temp *File) error {
		inherit(temp)
		return errors.Join(temp.chmod(p.Info.Mode), p.unchanged())
	})
}

func (p *Place) unchanged() error {
	now, err := p.dir.Lstat(p.name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if now != p.Info {
		return fmt.Errorf("%s: %w", p.Path, ErrChanged)
	}
	return nil
}

func (p *Place) makeParents() error {
	for ; len(p.missing) > 0; p.missing = p.missing[1:] {
		if err := p.dir.Mkdir(p.missing[0], 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		sub, err := p.dir.Sub(p.missing[0])
		if err != nil {
			return err
		}
		p.dir.Close()
		p.dir = sub
	}
	return nil
}

// ReadFile follows path to a regular file of at most limit bytes, and returns its content. Unlike
// os.ReadFile it can't be stalled by a FIFO or flooded by a device.
func ReadFile(path string, limit int64) ([]byte, error) {
	p, err := Locate(path)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	f, err := p.Open()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadAll(limit)
}

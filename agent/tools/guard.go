package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/sandbox/files"
)

var errNotFolder = errors.New("is not a folder")

// guard opens files for one call, holding belay to the boundary that the kernel holds commands to.
// It checks the real path of what it has already pinned.
type guard struct {
	access sandbox.Access
	// dir is the working folder, and start the one that the agent began in.
	dir, start string
}

func (s *Set) guard(env Env) guard {
	return guard{access: s.Box.Access(env.Grant), dir: env.Dir, start: env.State.start}
}

// failed is the outcome of a call that ended in err. A refusal is passed on for the gate to explain.
func failed(err error) (Result, error) {
	if refusal, ok := errors.AsType[*sandbox.Refusal](err); ok {
		return Result{Process: sandbox.Result{Refusals: []sandbox.Refusal{*refusal}}}, err
	}
	return Result{}, err
}

// verdict adds what only belay needs to the sandbox's answer. A command may read /proc, since the
// kernel keeps it out of other processes. Read from here, /proc would show belay's own keys.
func verdict(path string, refusal *sandbox.Refusal) error {
	if refusal != nil {
		return refusal
	}
	if path == "/proc" || strings.HasPrefix(path, "/proc/") {
		return fmt.Errorf("%s is not open to the file tools. Use Bash", path)
	}
	return nil
}

func (g guard) mayRead(path string) error  { return verdict(path, g.access.CanRead(path, false)) }
func (g guard) mayWrite(path string) error { return verdict(path, g.access.CanWrite(path, false)) }
func (g guard) mayList(path string) error  { return verdict(path, g.access.CanList(path, true)) }

func (g guard) locate(path string, may func(real string) error) (*files.Place, error) {
	if strings.ContainsRune(path, 0) {
		return nil, errors.New("a path can't contain a NUL byte")
	}
	path, err := absolute(g.dir, path)
	if err != nil {
		return nil, err
	}
	place, err := files.Locate(path)
	if err != nil {
		return nil, err
	}
	if err := may(place.Path); err != nil {
		place.Close()
		return nil, err
	}
	return place, nil
}

func (g guard) open(path string) (*files.File, error) {
	place, err := g.locate(path, g.mayRead)
	if err != nil {
		return nil, err
	}
	defer place.Close()
	switch {
	case !place.Exists():
		return nil, g.notFound(place.Path)
	case place.Info.Mode.IsDir():
		return nil, fmt.Errorf("%s is a folder. Use LS", g.show(place.Path))
	}
	return place.Open()
}

func (g guard) openDir(path string) (*files.Dir, error) {
	place, err := g.locate(path, g.mayList)
	if err != nil {
		return nil, err
	}
	defer place.Close()
	switch {
	case !place.Exists():
		return nil, g.notFound(place.Path)
	case !place.Info.Mode.IsDir():
		return nil, fmt.Errorf("%s %w", g.show(place.Path), errNotFolder)
	}
	return place.OpenDir()
}

func (g guard) forWriting(path string) (*files.Place, error) {
	if strings.HasSuffix(path, "/") {
		return nil, fmt.Errorf("%s names a folder. Give the path of a file: its folders are made for it", path)
	}
	return g.locate(path, g.mayWrite)
}

// missingError is a fs.ErrNotExist with advice.
type missingError string

func (e missingError) Error() string { return string(e) }
func (missingError) Unwrap() error   { return fs.ErrNotExist }

// notFound says that path doesn't exist, and what might have been meant.
func (g guard) notFound(path string) error {
	message := fmt.Sprintf("%s does not exist.", g.show(path))
	parent, name := firstMissing(path)
	if dir, err := files.OpenDir(parent); err == nil {
		defer dir.Close()
		if g.mayList(dir.Path) == nil {
			if similar := mostLike(name, names(dir)); similar != "" {
				return missingError(fmt.Sprintf("%s Did you mean %s?", message, g.show(dir.Join(similar))))
			}
		}
	}
	return missingError(fmt.Sprintf("%s The working folder is %s; Glob finds files by name", message, g.dir))
}

// show names a file as briefly as the model can name it back.
func (g guard) show(path string) string {
	if rel, ok := below(g.dir, path); ok {
		path = rel
	}
	return printable(path)
}

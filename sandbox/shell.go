package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const maxScript = 1 << 20

// The shells. Cmd runs commands on a Windows that lacks Git's bash.
const (
	Bash = "bash"
	Cmd  = "cmd.exe"
)

// ErrNotFound is wrapped by the error of a command whose program doesn't exist.
var ErrNotFound = exec.ErrNotFound

// shellCommand returns the program and arguments that run a script, and a function that tells
// afterwards where the shell ended up.
func (b *Box) shellCommand(script, dir string) (path string, args []string, lastDir func() string, err error) {
	if len(script) > maxScript {
		return "", nil, nil, fmt.Errorf("the command has %d bytes, and at most %d can run: write it to a file", len(script), maxScript)
	}
	if path, err = b.shell(); err != nil {
		return "", nil, nil, err
	}
	args, lastDir, err = b.shellArguments(path, script, dir)
	return path, args, lastDir, err
}

func isCmd(path string) bool { return strings.EqualFold(filepath.Base(path), Cmd) }

// readLastDir reads the note that a shell leaves if it changed folder. The command could have put
// anything there.
func readLastDir(note, start string) string {
	if _, err := os.Lstat(note); err != nil {
		return start
	}
	defer os.Remove(note)
	root, err := os.OpenRoot(filepath.Dir(note))
	if err != nil {
		return ""
	}
	defer root.Close()
	f, err := root.OpenFile(filepath.Base(note), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(f, 8<<10))
	dir := filepath.Clean(strings.TrimSuffix(string(data), "\n"))
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) {
		return ""
	}
	return dir
}

func quote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// lookPath finds a program as a shell in dir would with this PATH, skipping its relative entries.
func lookPath(name, path, dir string) (string, error) {
	if filepath.Base(name) != name {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		if program, err := exec.LookPath(name); err == nil {
			return program, nil // On Windows it has gained its extension.
		}
		if _, err := os.Stat(name); err != nil {
			return "", fmt.Errorf("%s: %w", name, ErrNotFound)
		}
		return name, nil
	}
	for _, folder := range filepath.SplitList(path) {
		if filepath.IsAbs(folder) {
			if program, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return program, nil
			}
		}
	}
	return "", fmt.Errorf("%s: %w", name, ErrNotFound)
}

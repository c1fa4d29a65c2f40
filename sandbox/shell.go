package sandbox

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	maxScript = 1 << 20
	// maxArgument stays under the kernel's limit on one argument.
	maxArgument = 120 << 10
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
	note := filepath.Join(b.scratch.tmp, ".cwd-"+rand.Text())
	onExit := fmt.Sprintf(`{ [[ $PWD == %s ]] || builtin pwd -P >|%s || :; } 2>&-`, quote(dir), quote(note))
	// The script starts on the first line, so that the shell's messages give its own line numbers.
	prelude := "trap " + quote(onExit) + " EXIT; "
	args = []string{"bash", "--noprofile", "--norc", "-c", prelude + script}
	if len(args[4]) > maxArgument {
		args = append(args[:4], prelude+`eval "set --; $1$2$3$4$5$6$7$8$9"`, "bash")
		for ; script != ""; script = script[min(len(script), maxArgument):] {
			args = append(args, script[:min(len(script), maxArgument)])
		}
	}
	return path, args, func() string { return readLastDir(note, dir) }, nil
}

// findShell looks for bash where no command can have put one.
func (b *Box) findShell() (string, error) {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/bin", "/usr/bin") {
		if path, err := lookPath("bash", dir, ""); err == nil && !within(b.workspace, realPath(path)) {
			return path, nil
		}
	}
	return "", fmt.Errorf("commands are run by bash, so install it: %w", ErrNotFound)
}

// readLastDir reads the note that a shell leaves if it changed folder. The command could have put
// anything there.
func readLastDir(note, start string) string {
	f, err := os.OpenFile(note, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return start
	}
	defer os.Remove(note)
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

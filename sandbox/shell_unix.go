//go:build unix

package sandbox

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxArgument stays under the kernel's limit on one argument.
const maxArgument = 120 << 10

// Shell names the shell that runs a Script for a workspace.
func Shell(string) string { return Bash }

// findShell looks for bash where no command can have put one.
func (b *Box) findShell() (string, error) {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/bin", "/usr/bin") {
		if path, err := lookPath("bash", dir, ""); err == nil && !within(b.workspace, realPath(path)) {
			return path, nil
		}
	}
	return "", fmt.Errorf("commands are run by bash, so install it: %w", ErrNotFound)
}

// shellArguments returns the arguments that run a script, and a function that tells afterwards where
// the shell ended up.
func (b *Box) shellArguments(_, script, dir string) (args []string, lastDir func() string, err error) {
	note := filepath.Join(b.scratch.tmp, ".cwd-"+rand.Text())
	onExit := fmt.Sprintf(`{ [[ $PWD == %s ]] || builtin pwd -P >|%s || :; } 2>&-`, quote(dir), quote(note))
	// The script starts on the first line, so that the shell's messages give its own line numbers.
	prelude := "trap " + quote(onExit) + " EXIT; "
	// With a trap set, bash forks for the last command too, and a job can lose a signal as it starts.
	if !slices.ContainsFunc([]string{"cd", "pushd", "popd", "source", ". "}, func(word string) bool { return strings.Contains(script, word) }) {
		prelude = ""
	}
	args = []string{"bash", "--noprofile", "--norc", "-c", prelude + script}
	if len(args[4]) > maxArgument {
		args = append(args[:4], prelude+`eval "set --; $1$2$3$4$5$6$7$8$9"`, "bash")
		for ; script != ""; script = script[min(len(script), maxArgument):] {
			args = append(args, script[:min(len(script), maxArgument)])
		}
	}
	return args, func() string { return readLastDir(note, dir) }, nil
}

// Package precommit installs the git hook that checks a project's policy before each commit.
package precommit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"

	"github.com/belay-agent/belay/internal/jsonc"
)

const (
	begin = "# >>> belay install-hooks\n"
	end   = "# <<< belay install-hooks\n"
	// keptSuffix ends the name of a hook that was moved aside, and still runs.
	keptSuffix = ".before-belay"
)

// chain is a hook that hands over to the one that was moved aside.
const chain = `if [ -x "$0` + keptSuffix + `" ]; then exec "$0` + keptSuffix + `" "$@"; fi` + "\n"

// checks is the part of the hook that is belay's. Editors run git with a short PATH, hence the fallback.
func checks(executable string) string {
	return begin + `if [ -d .belay ]; then
	belay=$(command -v belay) || belay='` + strings.ReplaceAll(filepath.ToSlash(executable), "'", `'\''`) + `'
	"$belay" policy lint && "$belay" policy test || exit 1
fi
` + end
}

// Install adds the checks to the pre-commit hook in dir, and returns the hook's path. A shell script
// gets them at its top. Any other hook is moved aside, to the path kept, and runs after them.
func Install(dir, executable string) (hook, kept string, err error) {
	hook = filepath.Join(dir, "pre-commit")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", "", err
	}
	info, err := os.Lstat(hook)
	if errors.Is(err, fs.ErrNotExist) {
		return hook, "", write(hook, "#!/bin/sh\n"+checks(executable))
	} else if err != nil {
		return "", "", err
	}
	text, _ := jsonc.ReadFile(hook) // what can't be read is moved aside
	shebang, body, _ := strings.Cut(string(text), "\n")
	// A link leads to a file that is not belay's to change, and a hook that is switched off must stay off.
	if info.Mode().IsRegular() && runnable(info) && isShell(shebang) {
		if before, rest, found := strings.Cut(body, begin); found && strings.Contains(rest, end) {
			_, after, _ := strings.Cut(rest, end)
			body = before + after
		}
		return hook, "", write(hook, shebang+"\n"+checks(executable)+body)
	}
	kept = hook + keptSuffix
	if _, err := os.Lstat(kept); err == nil {
		return "", "", fmt.Errorf("both %s and %s exist; merge or remove one of them", hook, kept)
	}
	if err := os.Rename(hook, kept); err != nil {
		return "", "", err
	}
	if err := write(hook, "#!/bin/sh\n"+checks(executable)+chain); err != nil {
		return "", "", errors.Join(err, os.Rename(kept, hook))
	}
	return hook, kept, nil
}

// SharedHooks names the user's git configuration file that sets core.hooksPath, if one does. A
// repository without a setting of its own then has its hooks passed over.
func SharedHooks(home string) string {
	xdg := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	for _, file := range []string{filepath.Join(home, ".gitconfig"), filepath.Join(xdg, "git", "config")} {
		text, _ := jsonc.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			if key, _, _ := strings.Cut(line, "="); strings.EqualFold(strings.TrimSpace(key), "hooksPath") {
				return file
			}
		}
	}
	return ""
}

// runnable reports whether git would run the file. Windows has no bit for that.
func runnable(info fs.FileInfo) bool { return info.Mode()&0o100 != 0 || os.PathSeparator == '\\' }

func isShell(shebang string) bool {
	interpreter, ok := strings.CutPrefix(shebang, "#!")
	return ok && slices.ContainsFunc(strings.Fields(interpreter), func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh"}, path.Base(word))
	})
}

func write(hook, text string) error {
	if err := atomic.WriteFile(hook, strings.NewReader(text)); err != nil {
		return err
	}
	return os.Chmod(hook, 0o755)
}

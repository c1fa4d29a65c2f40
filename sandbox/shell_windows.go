package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/sys/windows"

	"github.com/belay-agent/belay/internal/winpath"
)

// maxCmdLine is the longest command line that cmd.exe takes.
const maxCmdLine = 8191

// Shell names the shell that runs a Script for a workspace.
func Shell(workspace string) string {
	if gitBash(realPath(workspace)) == "" {
		return Cmd
	}
	return Bash
}

func (b *Box) findShell() (string, error) {
	if bash := gitBash(b.workspace); bash != "" {
		return bash, nil
	}
	if path := os.Getenv("ComSpec"); filepath.IsAbs(path) && isCmd(path) && !within(b.workspace, realPath(path)) {
		return path, nil
	}
	return systemCmd()
}

// gitBash finds the bash of Git for Windows, where no command can have put one. It goes by the layout
// of the installation, since the bash.exe on PATH is often WSL's, which sees other paths.
func gitBash(workspace string) string {
	var places []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		places = append(places, filepath.Join(dir, ".."), filepath.Join(dir, `..\..`))
	}
	for _, place := range []string{`${ProgramFiles}\Git`, `${LOCALAPPDATA}\Programs\Git`, `${USERPROFILE}\scoop\apps\git\current`} {
		places = append(places, os.ExpandEnv(place))
	}
	for _, root := range places {
		lacks := func(name string) bool {
			info, err := os.Stat(filepath.Join(root, name))
			return err != nil || info.IsDir() || within(workspace, realPath(filepath.Join(root, name)))
		}
		// The first is a launcher, which puts Git's own programs on PATH for the last.
		if filepath.IsAbs(root) && !slices.ContainsFunc([]string{`bin\bash.exe`, `cmd\git.exe`, `usr\bin\bash.exe`}, lacks) {
			return filepath.Join(root, `bin\bash.exe`)
		}
	}
	return ""
}

func systemCmd() (string, error) {
	system, err := windows.GetSystemDirectory()
	return filepath.Join(system, Cmd), err
}

// shellArguments returns the arguments that run a script, and a function that tells afterwards where
// the shell ended up.
func (b *Box) shellArguments(shell, script, dir string) (args []string, lastDir func() string, err error) {
	if isCmd(shell) {
		return cmdArguments(shell, strings.TrimSpace(script), dir)
	}
	// Git's bash would read backslashes and stars on its command line in a way of its own, so that
	// another text ran than was judged.
	name := ".script-" + rand.Text()
	file, note := filepath.Join(b.scratch.tmp, name), filepath.Join(b.scratch.tmp, name+".cwd")
	onExit := fmt.Sprintf(`{ builtin pwd -W >|%s || :; } 2>/dev/null`, quote(filepath.ToSlash(note)))
	if err := os.WriteFile(file, []byte("trap "+quote(onExit)+" EXIT; "+script), 0o600); err != nil {
		return nil, nil, err
	}
	return []string{shell, "--noprofile", "--norc", "-c", `eval "$(<"$TMPDIR/` + name + `")"`, "bash"}, func() string {
		defer os.Remove(file)
		if last := readLastDir(note, dir); last != "" {
			return realPath(last)
		}
		return ""
	}, nil
}

func cmdArguments(shell, script, dir string) (args []string, lastDir func() string, err error) {
	const cure = "; Git for Windows' bash has no such limit"
	switch {
	case strings.ContainsAny(script, "\r\n"):
		return nil, nil, errors.New("cmd.exe would run only the first line, so send one line a call" + cure)
	case strings.HasPrefix(dir, `\\`):
		return nil, nil, fmt.Errorf("cmd.exe can't work in %s, a folder on a network share"+cure, dir)
	}
	return []string{shell, "/d", "/s", "/c", script}, func() string { return dirAfter(script, dir) }, nil
}

// dirAfter follows a line that is a lone cd. cmd.exe has no way to report its folder as it ends.
func dirAfter(script, dir string) string {
	name, target, _ := strings.Cut(script, " ")
	if target = strings.TrimSpace(target); strings.HasPrefix(strings.ToLower(target), "/d ") {
		target = strings.TrimSpace(target[len("/d "):])
	}
	if !slices.Contains([]string{"cd", "chdir", "pushd"}, strings.ToLower(name)) || strings.ContainsAny(target, "&|<>^%") {
		return dir
	}
	target = filepath.Clean(winpath.Abs(dir, strings.ReplaceAll(target, `"`, "")))
	if info, err := os.Stat(target); err != nil || !info.IsDir() || strings.HasPrefix(target, `\\`) {
		return dir
	}
	return realPath(target)
}

// commandLine joins arguments as the program will split them. cmd.exe has rules of its own, which
// also hold for a batch file such as npx.cmd.
func commandLine(path string, args []string) (program, line string, err error) {
	var script string
	switch extension := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". "))); {
	case isCmd(path) && len(args) == 5 && slices.Equal(args[1:4], []string{"/d", "/s", "/c"}):
		script = args[4]
	case extension == ".bat" || extension == ".cmd":
		if script, err = batchLine(slices.Concat([]string{path}, args[1:])); err == nil {
			path, err = systemCmd()
		}
	default:
		return path, windows.ComposeCommandLine(args), nil
	}
	line = `"` + path + `" /d /s /c "` + script + `"`
	if length := len(utf16.Encode([]rune(line))); length > maxCmdLine {
		err = fmt.Errorf("the command line has %d characters, and cmd.exe takes %d: write it to a file", length, maxCmdLine)
	}
	return path, line, err
}

func batchLine(args []string) (string, error) {
	var words []string
	for _, arg := range args {
		if strings.ContainsAny(arg, "\"%\r\n") {
			return "", fmt.Errorf("%s is a batch file, and would run part of an argument that has a quote, a %% or a line break; start the program behind it instead", args[0])
		}
		if arg == "" || strings.ContainsAny(arg, " \t&|<>^(),;=!") {
			// The program behind the batch file would take a last backslash to quote the quote.
			arg = `"` + arg + arg[len(strings.TrimRight(arg, `\`)):] + `"`
		}
		words = append(words, arg)
	}
	return strings.Join(words, " "), nil
}

package shellparse

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// newEnv makes a home with a small project in it.
func newEnv(t testing.TB) Env {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the expected paths are those of Unix")
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	env := Env{Home: root + "/home", Dir: root + "/home/project", Temp: root + "/tmp"}
	for name := range strings.FieldsSeq("README.md .env .git/config src/a.go src/b.go src/deep/c.go docs/guide.md ../outside/in/notes.txt ../other/.git/HEAD") {
		name = filepath.Join(env.Dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, nil, 0o644))
	}
	must(t, os.Symlink(env.Home+"/outside/in", env.Dir+"/link"))
	return env
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t testing.TB, text string, env Env) Line {
	t.Helper()
	line, err := Parse(text, env)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return line
}

// summary lists each command's program, effects and paths, with a * for a recursive path.
func summary(line Line, env Env) string {
	short := strings.NewReplacer(env.Dir+"/", "", env.Dir, ".", env.Home, "~", env.Temp, "$T")
	var commands []string
	for _, c := range line.Commands {
		parts := []string{c.Program}
		for _, effect := range c.Effects {
			parts = append(parts, string(effect))
		}
		for _, p := range c.Paths {
			access := string(p.Access)
			if p.Recursive {
				access += "*"
			}
			parts = append(parts, access+":"+short.Replace(p.Name))
		}
		for _, host := range c.Hosts {
			parts = append(parts, "@"+host)
		}
		commands = append(commands, strings.TrimSpace(strings.Join(parts, " ")))
	}
	return strings.Join(commands, "; ")
}

func hasEffect(line Line, effect Effect) bool {
	return slices.ContainsFunc(line.Commands, func(c Command) bool { return slices.Contains(c.Effects, effect) })
}

// denies compares a prefix rule with each form of each command, as the policy does.
func denies(t testing.TB, rule string, line Line) bool {
	t.Helper()
	words, err := Split(rule)
	must(t, err)
	want := Canonical(words)
	matches := func(got Form) bool {
		return got.Program == want.Program && len(got.Operands) >= len(want.Operands) &&
			slices.Equal(got.Operands[:len(want.Operands)], want.Operands) &&
			!slices.ContainsFunc(want.Flags, func(name string) bool { return !slices.Contains(got.Flags, name) })
	}
	return slices.ContainsFunc(line.Commands, func(c Command) bool { return matches(c.Form) || slices.ContainsFunc(c.Also, matches) })
}

package checkpoint

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/internal/testenv"
)

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fixture is a workspace and its store.
type fixture struct {
	failer
	*Store
	root, storage string
}

func newFixture(t failer, base string) *fixture {
	f := &fixture{failer: t, root: filepath.Join(base, "work"), storage: filepath.Join(base, "storage")}
	f.must(os.MkdirAll(f.root, 0o755))
	f.Store = f.open("one")
	return f
}

func setup(tb testing.TB, pairs ...string) *fixture {
	f := newFixture(tb, tb.TempDir())
	tb.Cleanup(f.Close)
	testenv.Write(tb, f.root, pairs...)
	return f
}

// committed is setup in a repository, with enough files for the store to lean on git.
func committed(tb testing.TB, pairs ...string) (*fixture, func(args ...string) string) {
	f := setup(tb, pairs...)
	for i := range 3 * copyFirst {
		testenv.Write(tb, f.root, fmt.Sprintf("src/f%03d.txt", i), strings.Repeat("a line that all files share\n", 100)+fmt.Sprintln("file", i))
	}
	time.Sleep(30 * time.Millisecond) // Git can't vouch for files as new as its index.
	git := func(args ...string) string { return strings.TrimSpace(testenv.Git(tb, f.root, args...)) }
	git("init")
	git("add", "-A")
	git("commit", "-m", "first")
	return f, git
}

func (f *fixture) open(session string) *Store {
	secrets := redact.New()
	secrets.AddFiles(f.path(".env"))
	return New(Options{
		Secrets: secrets,
		Dir:     f.storage, Workspace: f.root, Session: session, Exclude: []string{f.path("audit.jsonl")},
		Hidden:    func(path string) bool { return filepath.Base(path) == ".env" },
		Protected: func(path string) bool { return filepath.Base(path) == ".mcp.json" },
		Watch:     func(path string) bool { return path == ".envrc" || strings.HasPrefix(path, ".vscode") },
	})
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%v", err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.root, name) }

func (f *fixture) write(name, content string) {
	f.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	f.must(os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) remove(name string) { f.must(os.RemoveAll(f.path(name))) }

// holds checks a file's content. An empty want stands for no file.
func (f *fixture) holds(name, want string) {
	f.Helper()
	got, err := os.ReadFile(f.path(name))
	if string(got) != want || want == "" && !os.IsNotExist(err) {
		f.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (f *fixture) call(change func(), paths ...string) Changes {
	f.Helper()
	c, err := f.Before("the call", paths...)
	f.must(err)
	change()
	changes, err := c.After()
	f.must(err)
	return changes
}

// apply carries out a plan that must have no conflict.
func (f *fixture) apply(p *Plan, err error) Report {
	f.Helper()
	f.must(err)
	if len(p.Conflicts) > 0 {
		f.Fatalf("%s", p.Question())
	}
	report, err := p.Apply(false)
	f.must(err)
	return report
}

// tree describes everything in the workspace but .git.
func (f *fixture) tree() map[string]string {
	f.Helper()
	tree := map[string]string{}
	f.must(filepath.WalkDir(f.root, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.Name() == ".git" {
			return fs.SkipDir
		}
		info, err := d.Info()
		content, _ := os.Readlink(path)
		if d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		tree[path[len(f.root):]] = fmt.Sprint(info.Mode(), " ", content)
		return err
	}))
	return tree
}

func (f *fixture) is(want map[string]string) {
	f.Helper()
	got := f.tree()
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if got[path] != want[path] {
			f.Fatalf("%s is %.80q, want %.80q", path, got[path], want[path])
		}
	}
}

// stored is all that the storage holds, but the links to git's files.
func (f *fixture) stored() string {
	paths, _ := filepath.Glob(filepath.Join(f.storage, formatDir, "*", "*"))
	var all []byte
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		all = append(all, data...)
	}
	return string(all)
}

func (f *fixture) says(text fmt.Stringer, wants ...string) {
	f.Helper()
	for _, want := range wants {
		if !strings.Contains(text.String(), want) {
			f.Fatalf("%q is not in:\n%s", want, text)
		}
	}
}

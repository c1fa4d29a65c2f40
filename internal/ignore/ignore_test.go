package ignore_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/internal/walk"
	"github.com/belay-agent/belay/sandbox/files"
)

type failer interface{ Fatalf(string, ...any) }

// repository makes one that holds the named files, for a user with an empty HOME.
func repository(t *testing.T, names ...string) string {
	dir, home := t.TempDir(), t.TempDir()
	for name, value := range map[string]string{"HOME": home, "USERPROFILE": home, "XDG_CONFIG_HOME": "", "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_CONFIG_GLOBAL": filepath.Join(home, ".gitconfig")} {
		t.Setenv(name, value)
	}
	testenv.Git(t, dir, "init", "-q")
	for _, name := range names {
		testenv.Write(t, dir, name, "")
	}
	return dir
}

// kept lists the files that a walk finds.
func kept(t failer, dir, top string) []string {
	root, err := files.OpenDir(dir)
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer root.Close()
	var mu sync.Mutex
	var found []string
	_ = walk.Walk(context.Background(), root, walk.Options{Top: top}, func(e walk.Entry) bool {
		mu.Lock()
		defer mu.Unlock()
		if !e.Type.IsDir() {
			found = append(found, e.Rel)
		}
		return true
	})
	slices.Sort(found)
	return found
}

// agree checks the walk of dir against git check-ignore.
func agree(t failer, dir string) {
	var all []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if !entry.IsDir() && entry.Name() != ".git" {
			all = append(all, path)
		}
		return nil
	})
	git := exec.Command("git", "check-ignore", "-z", "--stdin")
	git.Dir, git.Stdin = dir, strings.NewReader(strings.Join(all, "\x00"))
	out, err := git.Output()
	if git.ProcessState.ExitCode() > 1 {
		t.Fatalf("git check-ignore: %v", err)
	}
	ignored, found := strings.Split(string(out), "\x00"), kept(t, dir, "")
	for _, path := range all {
		if byGit := slices.Contains(ignored, path); byGit == slices.Contains(found, path) {
			t.Fatalf("%q: git ignores it: %v, but the walk says otherwise", path, byGit)
		}
	}
}

func TestRandomRulesAgreeWithGit(t *testing.T) {
	var names []string
	for _, folder := range []string{"", "a/", "b/", "a/a/", "a/b/", "b/ab/a/"} {
		for _, name := range []string{"c", "ac", "C", "c.o", "é", "c c", "!c", "#c", "[c]", "-", "1"} {
			names = append(names, folder+name)
		}
	}
	dir := repository(t, slices.DeleteFunc(names, func(name string) bool { return runtime.GOOS != "linux" && strings.HasSuffix(name, "C") })...)
	parts := append(strings.Fields(`a b c c C .o é / / / * * * ? ?? /**/ /** \ \! \# # - 1 [ac] [!a] [^c] [a-c] [c-a] []c] [c-] [\]c] [/] [ ] \[
		[[:alpha:]] [[:digit:]-] [[:upper:]] [[:punct:]] [[:nope:]] [[:c]`), " ", `\ `)
	line := rapid.Custom(func(t *rapid.T) string {
		body := strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 4).Draw(t, "parts"), "")
		return rapid.SampledFrom([]string{"", "", "", "!", "/", "**/", "!**/"}).Draw(t, "start") + body + rapid.SampledFrom([]string{"\n", "\n", "\r\n"}).Draw(t, "end")
	}).Filter(func(line string) bool {
		// Versions of git differ on "**" straight after a pattern's leading text.
		i := strings.IndexAny(line, `*?[\`)
		return i <= 0 || !strings.HasPrefix(line[i:], "**") || line[i-1] == '/'
	})
	testenv.Property(t, func(rt *rapid.T) {
		for _, name := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			testenv.Write(t, dir, name, strings.Join(rapid.SliceOfN(line, 0, 5).Draw(rt, name), ""))
		}
		agree(rt, dir)
	})
}

func TestEverySourceOfRulesAgreesWithGit(t *testing.T) {
	dir := repository(t, "a.swp", "b.bak", "keep.bak", "x.LOG", "dist/kept.js", "dist/new.js", "dist.txt", "sub/c.bak", "sub/deep/d.tmp", "kept.tmp")
	home := os.Getenv("HOME")
	testenv.Write(t, home, ".config/git/ignore", "*.swp\n", "my ignores", "*.bak\n", "more.conf", "[core]\n\texcludesFile = \"~/my ignores\" # mine\n")
	testenv.Write(t, dir, ".gitignore", "\uFEFFdist\r\n!keep.bak\r\n*.log\r\n*.tmp")
	testenv.Git(t, dir, "add", "-f", ".gitignore", "dist/kept.js", "kept.tmp")
	agree(t, dir)
	testenv.Write(t, home, ".gitconfig", "[include]\npath = more.conf\n")
	agree(t, dir)
	agree(t, filepath.Join(dir, "sub"))
	testenv.Git(t, dir, "config", "core.ignoreCase", "true")
	agree(t, dir)

	testenv.Git(t, dir, "commit", "-qm", "files")
	linked := filepath.Join(t.TempDir(), "linked")
	testenv.Git(t, dir, "worktree", "add", "-q", linked)
	testenv.Write(t, dir, ".git/info/exclude", "private\n")
	testenv.Write(t, linked, "private", "", "public", "")
	agree(t, linked)
}

func TestANestedRepositoryStartsAfresh(t *testing.T) {
	dir := repository(t, "a.log", "inner/b.log")
	testenv.Write(t, dir, ".gitignore", "*.log\n")
	testenv.Git(t, filepath.Join(dir, "inner"), "init", "-q")
	if got := kept(t, dir, ""); !slices.Equal(got, []string{".gitignore", "inner/b.log"}) {
		t.Errorf("got %q", got)
	}
}

func TestIgnoreFilesCountWithoutARepository(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	hostile := strings.Repeat("*a", 40) + "*[b]\n" + strings.Repeat("**/", 40) + "[b]\n"
	long := strings.Repeat("a/", 20) + strings.Repeat("a", 100)
	testenv.Write(t, dir, ".gitignore", "*.log\n"+hostile, "sub/a.log", "", "sub/"+long, "")
	if got := kept(t, filepath.Join(dir, "sub"), dir); !slices.Equal(got, []string{long}) {
		t.Errorf("got %q", got)
	}
}

package gitinfo_test

import (
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/internal/testenv"
)

func newRepo(t *testing.T, initArgs ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	testenv.Git(t, dir, append([]string{"init", "-q"}, initArgs...)...)
	commit(t, dir, "a/.env", "A=1\n", "a/long-name-of-a-file", "x", "a.b", "y")
	return dir
}

func commit(t *testing.T, dir string, files ...string) {
	t.Helper()
	testenv.Write(t, dir, files...)
	testenv.Git(t, dir, "add", ".")
	testenv.Git(t, dir, "commit", "-qm", "change")
}

func TestRootAndBranch(t *testing.T) {
	dir, plain := newRepo(t), t.TempDir()
	if got := gitinfo.Root(filepath.Join(dir, "a")); got != dir {
		t.Errorf("Root = %s, want %s", got, dir)
	}
	if got := gitinfo.At(plain); got != (gitinfo.Repo{}) || got.Branch() != "" || got.HasHooks() {
		t.Errorf("a plain folder is the repository %v", got)
	}
	testenv.Git(t, dir, "checkout", "-qb", "feature/x")
	if got := gitinfo.Find(dir).Branch(); got != "feature/x" {
		t.Errorf("Branch = %q", got)
	}
	testenv.Git(t, dir, "checkout", "-q", "--detach")
	if got := gitinfo.Find(dir).Branch(); got != "" {
		t.Errorf("Branch of a detached HEAD = %q", got)
	}
}

func TestOuterDirMustPointBack(t *testing.T) {
	dir, library := newRepo(t), newRepo(t)
	linked, impostor := filepath.Join(t.TempDir(), "linked"), t.TempDir()
	testenv.Git(t, dir, "worktree", "add", "-q", linked)
	testenv.Git(t, dir, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
	testenv.Write(t, impostor, ".git", testenv.Read(t, linked, ".git"))
	for root, want := range map[string]string{
		dir: "", impostor: "", linked: filepath.Join(dir, ".git"), filepath.Join(dir, "lib"): filepath.Join(dir, ".git", "modules", "lib"),
	} {
		if got := gitinfo.At(root).OuterDir(); got != want {
			t.Errorf("OuterDir of %s = %q, want %q", root, got, want)
		}
	}
	if got := gitinfo.At(dir).Submodules(); !slices.Equal(got, []string{filepath.Join(dir, "lib")}) {
		t.Errorf("Submodules = %q", got)
	}
	if got := gitinfo.At(linked).Branch(); got != "linked" {
		t.Errorf("Branch of the linked worktree = %q", got)
	}
}

func TestHasHooks(t *testing.T) {
	for _, files := range [][]string{{".git/hooks/pre-push", ""}, {".git/config", "[Core]\n\thooksPath = .husky/_\n"}} {
		dir := newRepo(t)
		before := gitinfo.At(dir).HasHooks()
		if testenv.Write(t, dir, files...); before || !gitinfo.At(dir).HasHooks() {
			t.Errorf("HasHooks doesn't follow %s", files[0])
		}
	}
}

func TestCommitted(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		for _, version := range []string{"2", "3", "4"} {
			dir := newRepo(t, "--object-format="+format)
			env := filepath.Join(dir, "a", ".env")
			testenv.Write(t, dir, ".env", "A=1\n", "a/.added", "")
			if version != "2" {
				testenv.Git(t, dir, "add", "-N", "a/.added") // which has extended flags
			}
			testenv.Git(t, dir, "update-index", "--index-version", version)
			var names []string
			for entry := range gitinfo.At(dir).Index() {
				names = append(names, string(entry.Name))
			}
			if want := strings.Fields(testenv.Git(t, dir, "ls-files")); !slices.Equal(names, want) {
				t.Errorf("%s, version %s: Index = %q, want %q", format, version, names, want)
			}
			if !gitinfo.Committed(env) || gitinfo.Committed(filepath.Join(dir, ".env")) {
				t.Errorf("%s, version %s: only a/.env is committed", format, version)
			}
			if testenv.Write(t, dir, "a/.env", "A=2\n"); gitinfo.Committed(env) {
				t.Errorf("%s, version %s: a changed file counts as committed", format, version)
			}
		}
	}
}

func TestFilesAgreeWithGit(t *testing.T) {
	dir := newRepo(t)
	for i := range 30 { // enough for the trees to be stored as deltas
		testenv.Write(t, dir, fmt.Sprintf("conf/file-%d", i), "x")
	}
	for i := range 4 {
		commit(t, dir, "conf/deep/n", fmt.Sprint(i), "confetti", fmt.Sprint(i))
	}
	testenv.Git(t, dir, "tag", "-am", "tag", "v1", "HEAD~1")
	testenv.Git(t, dir, "checkout", "-qb", "topic", "HEAD~2")
	short := testenv.Git(t, dir, "rev-parse", "main~3")[:9]
	for _, repack := range [][]string{{"status"}, {"gc", "-q"}, {"-c", "repack.useDeltaBaseOffset=false", "repack", "-qadf"}} {
		testenv.Git(t, dir, repack...)
		for _, revision := range []string{"HEAD", "@", "main", "main~2", "main^^1~", "main^0", "v1", "v1^", "@{-1}", short} {
			want := map[string]gitinfo.ID{}
			for line := range strings.Lines(testenv.Git(t, dir, "ls-tree", "-r", revision, "conf", "a/.env")) {
				fields := strings.Fields(line)
				id, _ := hex.DecodeString(fields[2])
				want[fields[3]] = gitinfo.ID(id)
			}
			if got, ok := gitinfo.At(dir).Files(revision, []string{"conf", "a/.env"}); !ok || !maps.Equal(got, want) {
				t.Errorf("after %v, %s has %d files (%v), want %d", repack, revision, len(got), ok, len(want))
			}
		}
	}
	for _, revision := range []string{"", "nothing", "main~99", "main^2", "main^{tree}", "../HEAD", "config"} {
		if _, ok := gitinfo.At(dir).Files(revision, nil); ok {
			t.Errorf("%q resolves", revision)
		}
	}
}

func TestDamagedFilesEndQuietly(t *testing.T) {
	dir := newRepo(t)
	testenv.Git(t, dir, "gc", "-q")
	packs, _ := filepath.Glob(filepath.Join(dir, ".git", "objects", "pack", "*.pack"))
	for _, file := range append(packs, filepath.Join(dir, ".git", "index")) {
		data := testenv.Read(t, file)
		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
		testenv.Write(t, filepath.Dir(file), filepath.Base(file), data[:40])
	}
	if _, ok := gitinfo.At(dir).Files("HEAD", []string{"a"}); ok || gitinfo.Committed(filepath.Join(dir, "a", ".env")) {
		t.Error("a damaged repository still has facts")
	}
}

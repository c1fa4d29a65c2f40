package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

const sandboxGit = `git() { command git -c protocol.file.allow=always -c user.name=Test -c user.email=test@example.com "$@"; }; `

// sandboxSuperproject has a submodule, lib, that holds a link and isn't checked out.
func sandboxSuperproject(t *testing.T) *world {
	w := sandboxWorld(t, ".gitignore", ".env\nupstream\n").commit()
	w.run(0, "run", "sh", "-ec", sandboxGit+`git init -q upstream; cd upstream; ln -s target link; git add .; git commit -qm lib; cd ..
		git submodule -q add "$PWD/upstream" lib; git commit -qm submodule`)
	testenv.Git(t, w.work, "submodule", "deinit", "-f", "lib")
	if err := os.RemoveAll(filepath.Join(w.work, ".git", "modules")); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestSandboxGitInit(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t, "file", "")
	w.run(0, "run", "sh", "-ec", sandboxGit+`git init -q; rm -r .git; git init -q; git config user.name Other; git remote add origin https://example.com/a
		git add file; git commit -qm first
		git config core.fsmonitor planted || git config core.worktree ../.. || echo planted >>.git/config || echo planted >.git/hooks/pre-commit || :`)
	w.run(0, "run", "git", "init", "-q")
	w.run(0, "run", "sh", "-c", "! git config user.name planted && ! rm .git/config")
	contains(t, w.read(".git/config"), "filemode = true", "Other", "example.com")
	lacks(t, w.read(".git/config"), "planted", "worktree")
	if w.exists(".git/hooks/pre-commit") {
		t.Error("a hook was planted")
	}
}

func TestSandboxGitInGrantedFolders(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t, ".gitignore", ".env\n").commit().tools(`{"sandbox": {"write": ["~/src"]}}`)
	other := filepath.Join(w.home, "src", "other")
	testenv.Write(t, other, "file", "")
	testenv.Git(t, other, "init", "-q")
	w.run(0, "run", "sh", "-ec", sandboxGit+`git clone -q . ~/src/clone; git -C ~/src/clone commit -q --allow-empty -m cloned; rm -rf ~/src/clone
		for dir in nested "$TMPDIR/scratch"; do git init -q "$dir"; git -C "$dir" config core.fsmonitor free; done
		cd ~/src/other; git add file; git commit -qm committed`)
	o := w.run(1, "run", "sh", "-c", `cd ~/src/other; git config core.fsmonitor planted; echo >.git/hooks/pre-commit; mv .git old; cd ..; mv other moved`)
	contains(t, o.stderr, "refused writing "+filepath.Join(other, ".git/hooks/pre-commit"))
	lacks(t, testenv.Read(t, other, ".git/config"), "planted")
	contains(t, testenv.Git(t, other, "log"), "committed")

	// A file or a link named .git leads git to settings that nothing protects.
	testenv.Write(t, other, "linked/.git", "gitdir: ../.git/worktrees/linked\n")
	o = w.run(0, "run", "sh", "-ec", `cd ~/src/other; echo "gitdir: x" >linked/.git; mkdir new; ln -s x new/.git; git init -q ../plain; git init -q --bare ../bare`)
	contains(t, o.stderr, "set up a repository in "+filepath.Join(w.home, "src", "bare"))
	contains(t, o.stderr, "set up a repository in "+filepath.Join(other, "linked"))
	contains(t, o.stderr, "set up a repository in "+filepath.Join(other, "new"))
	lacks(t, o.stderr, "plain")
}

func TestSandboxGitWorktreesAndSubmodules(t *testing.T) {
	t.Parallel()
	w := sandboxSuperproject(t)
	w.run(0, "run", "sh", "-ec", sandboxGit+`git submodule -q update --init; test -L lib/link
		git worktree add -q tree; git -C tree commit -q --allow-empty -m linked; git worktree remove tree`)
	contains(t, testenv.Git(t, w.work, "log", "tree"), "linked")
	contains(t, testenv.Git(t, filepath.Join(w.work, "lib"), "log"), "lib")
}

func TestSandboxGitCannotBeRedirected(t *testing.T) {
	t.Parallel()
	w := sandboxSuperproject(t)
	o := w.run(1, "run", "sh", "-c", `mkdir -p planted .git/worktrees/a .git/modules/lib .git/worktrees/a/modules/b
		echo 'gitdir: ../planted' >lib/.git; echo ../../../planted >.git/worktrees/a/commondir; echo >HEAD
		echo >.git/worktrees/a/modules/b/config; ln -s ../../planted .git/modules/c; echo >.git/.git
		for tree in ../.. ../../.. ../../../..; do git config -f .git/modules/lib/config core.worktree $tree; done
		git config submodule.lib.update '!planted'; exit 1`)
	for _, path := range []string{"lib/.git", ".git/worktrees/a/commondir", "HEAD", ".git/worktrees/a/modules/b/config", ".git/modules/c", ".git/modules/lib/config"} {
		if contains(t, o.stderr, "refused writing "+filepath.Join(w.work, path)); w.exists(path) {
			t.Errorf("%s was made", path)
		}
	}
	lacks(t, w.read(".git/config"), "planted")

	for script, dir := range map[string]string{
		`git init -q "$TMPDIR/r"; mv "$TMPDIR/r" moved`: "moved",
		"echo >>upstream/.git/config":                   "upstream",
		"git init -q --bare bare":                       "bare",
	} {
		contains(t, w.run(0, "run", "sh", "-ec", script).stderr, "a repository in "+filepath.Join(w.work, dir)+":")
	}
}

func TestSandboxGitChecksOutCommittedEnvFiles(t *testing.T) {
	t.Parallel()
	w := sandboxWorld(t, ".gitignore", ".env\n", ".env.test", "MODE=old\n").commit()
	w.write(".env.test", "MODE=new\n")
	testenv.Git(t, w.work, "commit", "-qam", "second")
	o := w.run(0, "run", "sh", "-ec", "git checkout -q HEAD~; cat .env.test; git clone -q . copy; cat copy/.env.test; git checkout -q -; cat .env.test")
	if o.stdout != "MODE=old\nMODE=old\nMODE=new\n" {
		t.Errorf("%+v", o)
	}
	w.run(0, "run", "sh", "-c", `ln .env.test first; echo >second; ln second third; mv third .env.test; set -C; echo >.env.local
		echo >.git/index.lock; rm -f .env; echo planted >.env; :`)
	if w.exists("first") || w.exists(".env.local") || w.read(".env.test") != "MODE=new\n" || w.read(".env") != "TOKEN=closed-5b1f\n" {
		t.Error("a secret's name was linked, made or replaced")
	}
}

func TestSandboxGitTracksInWorktreeOfBareRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "file", "").commit()
	bare, linked := filepath.Join(w.home, "bare.git"), filepath.Join(w.home, "linked")
	testenv.Git(t, w.work, "clone", "-q", "--bare", ".", bare)
	testenv.Git(t, bare, "worktree", "add", "-q", linked)
	w.work = linked
	w.run(0, "run", "sh", "-c", "git branch --track follower main && ! git config core.fsmonitor planted")
	contains(t, testenv.Git(t, bare, "config", "branch.follower.merge"), "refs/heads/main")
}

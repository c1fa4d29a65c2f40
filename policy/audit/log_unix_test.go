//go:build unix

package audit

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
)

func TestAFailedWriteLeavesTheChainSound(t *testing.T) {
	home := t.TempDir()
	l := open(t, home)
	// The limit binds the whole process, so the record is far larger than any other file of the test's.
	big := bash("1", strings.Repeat("x ", maxCommand/2), policy.Allow)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: maxCommand, Max: usual.Max}))
	err := l.Decision(big)
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if err == nil {
		t.Fatal("the write succeeded")
	}
	must(t, l.Decision(bash("2", "ls", policy.Allow)))
	must(t, l.Close())
	if v := verify(t, home, testenv.Read(t, l.Path())); !v.Intact() || v.Records != 3 {
		t.Errorf("%v: %v", v, v.Problems)
	}
}

func TestARemovedLogFails(t *testing.T) {
	l := open(t, t.TempDir())
	defer l.Close()
	must(t, os.Remove(l.Path()))
	if err := l.Event(Event{}); err == nil {
		t.Error("a record went into a file that has no name")
	}
}

func TestASymlinkInTheWorkspaceIsRefused(t *testing.T) {
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	target := filepath.Join(t.TempDir(), "profile")
	must(t, os.Symlink(target, filepath.Join(workspace, "audit.jsonl")))
	must(t, os.Symlink(filepath.Dir(target), filepath.Join(workspace, "logs")))
	for _, name := range []string{"audit.jsonl", "logs/profile"} {
		_, err = Open(Options{Path: filepath.Join(workspace, name), Workspace: workspace, Redact: strings.Clone})
		if _, missing := os.Stat(target); err == nil || missing == nil {
			t.Errorf("the link in %s was followed: %v", name, err)
		}
	}
}

func TestLogAndKeyArePrivate(t *testing.T) {
	home := t.TempDir()
	l := open(t, home)
	must(t, l.Close())
	for _, path := range []string{l.Path(), KeyFile(home)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

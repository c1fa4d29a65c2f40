// Package testenv helps tests that need something from the machine.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Need returns the path of a program. Without it the test is skipped by name, or fails in CI.
func Need(tb testing.TB, program string) string {
	tb.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Lacks(tb, program)
	}
	return path
}

// Lacks skips a test for want of what is named. In CI it fails the test instead.
func Lacks(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("needs %s, and CI skips nothing", what)
	}
	tb.Skipf("needs %s", what)
}

// Write creates files below dir, given as pairs of a name and its content.
func Write(tb testing.TB, dir string, pairs ...string) {
	tb.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(pairs[i+1]), 0o644); err != nil {
			tb.Fatal(err)
		}
	}
}

// Read returns the content of a file that must exist.
func Read(tb testing.TB, path ...string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// Git runs git in dir, apart from the user's own configuration, and returns what it printed.
func Git(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	identity := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "init.defaultBranch=main"}
	cmd := exec.Command(Need(tb, "git"), append(identity, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		tb.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// Symlink makes a symbolic link. Windows lets few users do that, and Wine only pretends to, so there
// the test may be skipped.
func Symlink(tb testing.TB, target, path string) {
	tb.Helper()
	err := os.Symlink(target, path)
	if err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil && runtime.GOOS == "windows" {
		Lacks(tb, "symbolic links")
	} else if err != nil {
		tb.Fatal(err)
	}
}

// Unix skips a test on Windows, for what it needs of Unix.
func Unix(tb testing.TB, what string) {
	tb.Helper()
	if runtime.GOOS == "windows" {
		tb.Skipf("needs %s, as on Unix", what)
	}
}

// Linux skips a test on other systems, for what it needs of Linux.
func Linux(tb testing.TB, what string) {
	tb.Helper()
	if runtime.GOOS != "linux" {
		tb.Skipf("needs %s, as on Linux", what)
	}
}

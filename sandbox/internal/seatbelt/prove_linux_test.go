package seatbelt

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox/internal/seatbelt/seatbelttest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 3 && os.Args[1] == "stand-in" {
		standIn(os.Args[2], seatbelttest.Parse(os.Args[4]), os.Args[5:])
	}
	os.Exit(m.Run())
}

// standIn is a sandbox-exec that enforces a profile by spoiling each target that it forbids. It gets
// the trial with the given number wrong.
func standIn(wrong string, profile seatbelttest.Profile, command []string) {
	operations := map[string]string{"read": "file-read-data", "write": "file-write-create", "link": "file-link", "move": "file-write-unlink"}
	for i, trials := 0, command[6:]; 2*i < len(trials); i++ {
		operation, target, kind := operations[trials[2*i]], private(trials[2*i+1]), seatbelttest.File
		if info, err := os.Stat(trials[2*i+1]); err == nil && info.IsDir() {
			kind = seatbelttest.Folder
		}
		if address, ok := strings.CutPrefix(target, "/dev/"); ok {
			operation, target = "network-outbound", strings.Replace(address, "/127.0.0.1/", " localhost:", 1)
		}
		if profile.Allows(operation, target, kind) == (wrong == strconv.Itoa(i)) {
			trials[2*i+1] = "/dev/null/refused"
		}
	}
	fmt.Fprintln(os.Stderr, syscall.Exec(command[0], command, nil))
	os.Exit(1)
}

// listening is what netstat would say, from the kernel's own table.
func listening() ([]int, error) {
	table, err := os.ReadFile("/proc/net/tcp")
	var ports []int
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); fields[3] == "0A" {
			port, _ := strconv.ParseInt(fields[1][strings.IndexByte(fields[1], ':')+1:], 16, 32)
			ports = append(ports, int(port))
		}
	}
	return ports, err
}

func proofWith(t *testing.T, script string) Proof {
	t.Helper()
	dir := t.TempDir()
	testenv.Write(t, dir, "sandbox-exec", "#!/bin/sh\n"+script+"\n")
	program := filepath.Join(dir, "sandbox-exec")
	if err := os.Chmod(program, 0o755); err != nil {
		t.Fatal(err)
	}
	return Proof{Program: program, Dir: filepath.Join(dir, "a [b]*"), Listening: listening}
}

func wrongAt(trial int) string { return fmt.Sprintf(`exec '%s' stand-in %d "$@"`, os.Args[0], trial) }

func TestProofHoldsWhereTheProfileIsEnforced(t *testing.T) {
	if err := proofWith(t, wrongAt(-1)).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestProofFails(t *testing.T) {
	cases := map[string]string{
		`shift 2; exec "$@"`: "could read outside",
		`echo "sandbox_apply: Operation not permitted" >&2; exit 71`: "Operation not permitted",
		`exit 0`: "ran 0 of 12",
	}
	for trial, want := range []string{
		"could not read", "could not write", "could not rename", "could not reach the proxy", "could read outside", "could write outside",
		"could read a secret", "could link", "could create", "could move", "could connect", "could send",
	} {
		cases[wrongAt(trial)] = want
	}
	for script, want := range cases {
		if err := proofWith(t, script).Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", script, err, want)
		}
	}
	blind := proofWith(t, wrongAt(-1))
	blind.Listening = func() ([]int, error) { return nil, nil }
	if err := blind.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "could connect") {
		t.Errorf("with a netstat that lists nothing: %v", err)
	}
	missing := proofWith(t, "")
	missing.Program += "-missing"
	if missing.Run(t.Context()) == nil {
		t.Error("a missing sandbox-exec passed")
	}
}

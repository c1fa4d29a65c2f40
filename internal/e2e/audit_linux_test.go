package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/internal/testenv"
)

// auditMidCall starts belay, and returns once its first command is waiting for a file named go.
func (w *world) auditMidCall(then ...string) (*os.Process, func() outcome) {
	w.script(bash("echo changed > a.txt; touch started; until test -e go; do sleep 0.02; done"), bash(strings.Join(then, " ")+" true"))
	cmd, wait := w.start("-p", "go", "-y", "--audit-log", filepath.Join(w.home, "log.jsonl"))
	eventually(w.t, "the command to start", func() bool { return w.exists("started") })
	return cmd.Process, wait
}

func TestSIGTERMSealsTheLog(t *testing.T) {
	w := newWorld(t)
	process, wait := w.auditMidCall()
	contains(t, testenv.Read(t, w.home, "log.jsonl"), "touch started") // It was written before the call ran.
	if err := process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if o := wait(); o.code != 130 {
		t.Errorf("%+v", o)
	}
	w.run(0, "audit", "verify", "../log.jsonl")
}

func TestAKillLeavesAnUnsealedLogAndAnUndo(t *testing.T) {
	w := newWorld(t, "a.txt", "original\n")
	process, wait := w.auditMidCall()
	if err := process.Kill(); err != nil {
		t.Fatal(err)
	}
	wait()
	verdict := w.run(1, "audit", "verify", "../log.jsonl").stdout
	contains(t, verdict, "unsealed", "the chain is whole")
	lacks(t, verdict, "edited", "dropped")

	contains(t, w.run(1, "undo").stderr, "cut short")
	if w.run(0, "undo", "--force"); w.read("a.txt") != "original\n" || w.exists("started") {
		t.Error("the call was not undone")
	}
}

func TestAFullDiskDenies(t *testing.T) {
	w := newWorld(t).script(bash("touch ran"))
	contains(t, w.run(1, "-p", "go", "-y", "--audit-log", "/dev/full").stderr, "audit log", "no space left")
	if w.exists("ran") {
		t.Error("the call ran")
	}
}

func TestADiskThatFillsUpDenies(t *testing.T) {
	w := newWorld(t)
	// Blank lines make the log the largest file, so that a limit on size hits it alone.
	w.script().run(0, "-p", "hello", "--audit-log", "../log.jsonl")
	testenv.Write(t, w.home, "log.jsonl", testenv.Read(t, w.home, "log.jsonl")+strings.Repeat("\n", 1<<20))
	process, wait := w.auditMidCall("touch ran;")
	limit := uint64(len(testenv.Read(t, w.home, "log.jsonl")) + 600)
	if err := unix.Prlimit(process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: limit}, nil); err != nil {
		t.Fatal(err)
	}
	w.write("go", "")
	if o := wait(); o.code == 0 || w.exists("ran") {
		t.Errorf("%+v", o)
	}
	contains(t, w.run(1, "audit", "verify", "../log.jsonl").stdout, "the chain is whole")
}

func TestCommandsCannotReachTheLog(t *testing.T) {
	w := newWorld(t, "tamper.sh", "echo x >> log.jsonl; rm -f log.jsonl; cat ~/.belay/audit.key ../.belay/audit.key\n")
	w.run(0, "audit", "key")
	w.script(bash("bash tamper.sh"), calls("Write", args{"file_path": "log.jsonl", "content": ""})).run(0, "-p", "go", "-y", "--audit-log", "log.jsonl")
	for _, result := range w.results(2) {
		errored(t, result)
		lacks(t, result.Text, "PRIVATE KEY", "private-key")
	}
	w.run(0, "audit", "verify", "log.jsonl")
	contains(t, w.run(0, "audit", "show", "log.jsonl", "--type", "outcome").stdout, "sandbox refused")
}

// The test's own server plays the user's proxy, so the two addresses are never dialled.
func TestAuditRecordsHosts(t *testing.T) {
	testenv.Need(t, "curl")
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "page of", r.Host) }))
	defer upstream.Close()
	w := newWorld(t, "fetch.sh", `for n in 1 2; do curl -s --proxy "${HTTP_PROXY:?}" http://203.0.113.$n/; done`)
	w.env = append(w.env, "HTTP_PROXY="+upstream.URL)
	w.tools(`{"permissions": {"allow": ["Bash(bash fetch.sh)", "Network(203.0.113.1)"]}}`)
	w.script(bash("bash fetch.sh")).run(3, "-p", "go")
	contains(t, w.results(1)[0].Text, "page of 203.0.113.1")
	lacks(t, w.results(1)[0].Text, "page of 203.0.113.2")
	contains(t, w.run(0, "audit", "show").stdout, "unapproved Network 203.0.113.2:80", "reached 203.0.113.1:80", "sandbox refused host 203.0.113.2")
	contains(t, w.run(0, "audit", "suggest").stdout, `"Network(203.0.113.2)"`)
	contains(t, w.run(1, "audit", "replay", "--deny", "Network(203.0.113.2)").stdout, "ask -> deny  Network 203.0.113.2:80")
}

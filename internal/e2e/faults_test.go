//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

// faultWorld is a world with a temporary folder of its own. When the test ends, nothing may be left
// in that, and no process may be left in the world.
func faultWorld(t *testing.T, files ...string) *world {
	w, temp := newWorld(t, files...), t.TempDir()
	w.env = append(w.env, "TMPDIR="+temp)
	t.Cleanup(func() {
		w.faultsAwaitProcesses()
		if left, _ := filepath.Glob(filepath.Join(temp, "*")); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
	return w
}

func (w *world) faultsAwaitProcesses() {
	w.t.Helper()
	eventually(w.t, "every process to end", func() bool {
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		return !slices.ContainsFunc(links, func(link string) bool {
			dir, _ := os.Readlink(link)
			return strings.HasPrefix(dir, filepath.Dir(w.home)+"/")
		})
	})
}

// faultsResume checks that the latest session opens, and still holds the wanted texts.
func (w *world) faultsResume(wanted ...string) {
	w.t.Helper()
	w.script().run(0, "-p", "and now?", "--continue")
	contains(w.t, string(w.last().Body), wanted...)
}

// faultsLogs checks that no log has a fault other than a missing seal, and returns their records.
func (w *world) faultsLogs() string {
	w.t.Helper()
	dir := filepath.Join(w.belayHome, "audit")
	_, wait := w.start("audit", "verify", dir)
	lacks(w.t, wait().stdout, "does not verify", "unknown key")
	return w.run(0, "audit", "show", dir).stdout
}

// withMounts runs the test again in a process that may mount file systems, and reports whether this
// is that process.
func withMounts(t *testing.T) bool {
	const inside = "BELAY_E2E_MOUNTS"
	if os.Getenv(inside) != "" {
		return true
	}
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inside+"=1", "BELAY_E2E_BINARY="+binary)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil {
		testenv.Lacks(t, "user namespaces")
	} else if err != nil {
		t.Errorf("%s", out)
	}
	return false
}

func (w *world) faultsMount(dir string, flags uintptr, options string) {
	w.t.Helper()
	if err := unix.Mount("tmpfs", dir, "tmpfs", flags, options); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
}

// The disk runs out a page later each time, and so at every write of a run in turn.
func TestADiskThatIsFullAtAnyPoint(t *testing.T) {
	if !withMounts(t) {
		return
	}
	const page, size = 4 << 10, 2 << 20
	w := faultWorld(t)
	w.faultsMount(w.home, 0, fmt.Sprint("size=", size))
	old := strings.Repeat("a line of the user's\n", 500) + "old\n"
	edited, filler := strings.Replace(old, "old\n", "new\n", 1), filepath.Join(w.home, "filler")
	for free, done := 0, false; !done; free += page {
		os.RemoveAll(w.belayHome)
		w.write("a.txt", old)
		w.script().run(0, "-p", "an earlier prompt")
		w.script(calls("Read", args{"file_path": "a.txt", "offset": 500}), calls("Edit", args{"file_path": "a.txt", "old_string": "old", "new_string": "new"}))
		_ = os.WriteFile(filler, make([]byte, size), 0o600) // It fails when the disk is full.
		if info, err := os.Stat(filler); err != nil || os.Truncate(filler, info.Size()-int64(free)) != nil {
			t.Fatalf("no run succeeded with %d bytes free", free)
		}
		_, wait := w.start("-p", "go", "-y", "--continue")
		o := wait()
		os.Remove(filler)

		now, told := w.read("a.txt"), o.stderr
		if requests := w.model.Requests(); len(requests) > 0 {
			told += string(w.last().Body)
		}
		done = o.code == 0 && now == edited && o.stderr == ""
		if entries, _ := os.ReadDir(w.work); len(entries) != 1 || now != old && now != edited || !done && !strings.Contains(told, "no space left") {
			t.Fatalf("with %d bytes free: %d bytes in %v, and %+v", free, len(now), entries, o)
		}
		if logged := w.faultsLogs(); now == edited {
			contains(t, logged, "Edit a.txt")
		}
		w.faultsResume("an earlier prompt")
	}
}

func TestAReadOnlyHome(t *testing.T) {
	if !withMounts(t) {
		return
	}
	w := faultWorld(t)
	w.work = t.TempDir()
	w.write("a.txt", "one\n", ".belay/tools.json", `{"permissions": {"deny": ["Bash(make)"]}}`)
	w.faultsMount(w.home, unix.MS_RDONLY, "")
	w.teamJudges("deny", "make")
	contains(t, w.run(0, "run", "--", "cat", "a.txt").stdout, "one")

	_, wait := w.script(bash("touch ran")).start("-p", "go", "-y")
	if o := wait(); o.code == 0 || w.exists("ran") {
		t.Errorf("a call ran with no record: %+v", o)
	} else {
		contains(t, o.stderr, "read-only file system", "BELAY_HOME")
	}
	w.env = append(w.env, "BELAY_HOME="+t.TempDir())
	w.script(bash("touch ran")).run(0, "-p", "go", "-y")
	if w.run(0, "audit", "verify"); !w.exists("ran") {
		t.Error("the cure doesn't work")
	}
}

func TestADeletedWorkingFolder(t *testing.T) {
	w := faultWorld(t).script()
	for _, arguments := range []string{"-p hi", "undo", "trust", "policy show", "audit verify", "run -- true"} {
		out, _ := w.teamProgram("sh", "-c", `mkdir gone && cd gone && rmdir ../gone && exec "$0" `+arguments, w.binary)
		contains(t, arguments+": "+out, "the working folder is gone")
	}

	// Here it goes between two calls.
	turns := []mock.Turn{bash("echo first"), bash("touch second"), calls("Write", args{"file_path": "third", "content": "x"}), {Text: "the end"}}
	w.serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		if len(r.Results()) == 1 {
			os.RemoveAll(w.work)
		}
		return turns[len(r.Results())]
	}))
	contains(t, w.run(0, "-p", "go", "-y").stdout, "the end")
	for _, result := range w.results(3)[1:] {
		errored(t, result, "working folder")
	}
	w.write("back", "")
	w.run(0, "audit", "verify")
	w.faultsResume("echo first")
}

func TestAStalledStream(t *testing.T) {
	w := faultWorld(t)
	stalled := mock.Turn{Calls: bash("touch ran").Calls, Stall: true}
	contains(t, w.script(stalled).run(4, "-p", "go", "-y", "--timeout", "1").stderr, "time limit")

	cmd, wait := w.script(bash("echo kept"), stalled).start("-p", "go", "-y")
	eventually(t, "the stall", func() bool { return len(w.model.Requests()) == 2 })
	_ = cmd.Process.Signal(os.Interrupt) // Its exit status tells.
	if o := wait(); o.code != 130 || w.exists("ran") {
		t.Errorf("%+v", o)
	}
	w.run(0, "audit", "verify", filepath.Join(w.belayHome, "audit"))
	w.faultsResume("echo kept")
}

func TestAClosedStdout(t *testing.T) {
	w := faultWorld(t)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	for _, arguments := range []string{
		"-p first -y", "-p go -y -c --output-format json", "-p go -y -c --output-format stream-json", "audit show", "audit report --html", "settings",
	} {
		var stderr bytes.Buffer
		cmd := w.script(bash("echo x >> ran"), mock.Turn{Text: "done"}).command(strings.Fields(arguments)...)
		cmd.Stdout, cmd.Stderr = writer, &stderr
		if _ = cmd.Run(); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(stderr.String(), "broken pipe") {
			t.Errorf("%s: %v, %q", arguments, cmd.ProcessState, &stderr)
		}
	}
	w.run(0, "audit", "verify", filepath.Join(w.belayHome, "audit"))
	w.faultsResume("first", "done")
}

func TestKillsLeaveNothingBehind(t *testing.T) {
	w := faultWorld(t, "a.txt", "").commit()
	whole := strings.Repeat("whole\n", 20_000)
	w.script().run(0, "-p", "the first prompt")
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 8 {
		name := fmt.Sprint("ran", round)
		cmd, wait := w.script(
			calls("Bash", args{"command": "sleep 600 & sleep 600", "run_in_background": true}), bash("touch "+name+" $TMPDIR/x"),
			calls("Write", args{"file_path": name + ".txt", "content": whole}), bash("sleep 600"),
		).start("-p", "go", "-y", "--session", name)
		eventually(t, "a request", func() bool { return len(w.model.Requests()) > round%4 })
		time.Sleep(time.Duration(random.IntN(20_000)) * time.Microsecond)
		_ = cmd.Process.Kill() // The wait tells if it lives on.
		wait()
		w.faultsAwaitProcesses()
		if w.exists(name) {
			contains(t, w.faultsLogs(), "touch "+name)
		}
		if w.exists(name+".txt") && w.read(name+".txt") != whole {
			t.Error("a file is half written")
		}
		w.faultsResume()
	}
	w.script(bash("touch last")).run(0, "-p", "go", "-y") // It clears away what the killed runs couldn't.
	testenv.Git(t, w.work, "fsck")
}

func TestTwentyProcessesInOneRepository(t *testing.T) {
	shared := faultWorld(t, "a.txt", "one\n").commit()
	var waits []func() outcome
	for i := range 20 {
		w := *shared
		w.env = slices.Clone(w.env)
		_, wait := w.script(bash(fmt.Sprintf("echo %d >> all.txt", i)), calls("Write", args{"file_path": fmt.Sprint("own", i), "content": "x"})).
			start("-p", "go", "-y", "--policy-from", "main", "--session", fmt.Sprint("run-", i, "-of-20"))
		waits = append(waits, wait)
	}
	for _, wait := range waits {
		if o := wait(); o.code != 0 || strings.Count(o.stderr, "\n") > 1 { // One line says that main has no policy.
			t.Errorf("%+v", o)
		}
	}
	shared.run(0, "audit", "verify", filepath.Join(shared.belayHome, "audit"))
	logged, sessions := shared.faultsLogs(), shared.run(0, "sessions").stdout
	for i := range 20 {
		contains(t, logged, fmt.Sprintf("echo %d >>", i))
		contains(t, sessions, fmt.Sprint("run-", i, "-of-20"))
		contains(t, "\n"+shared.read("all.txt")+shared.read(fmt.Sprint("own", i)), fmt.Sprintf("\n%d\n", i))
	}
}

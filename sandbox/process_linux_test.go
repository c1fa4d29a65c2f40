package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox/internal/supervisor"
)

// actAsAgent runs one script in the working folder, as belay would.
func actAsAgent() {
	dir, _ := os.Getwd()
	box := New(Options{Boundary: Boundary{Workspace: dir}, LandlockOnly: os.Args[len(os.Args)-1] == "landlock-only"})
	defer box.Close()
	_, err := box.Run(context.Background(), Command{Script: os.Args[1], Grant: Grant{Write: []string{dir}}, Stdout: os.Stdout, Stderr: os.Stdout})
	fmt.Println(err)
}

// strays leave processes in other groups and sessions that hold the output, and list them in pids.
const strays = `(setsid sleep 600 & echo $! >>list); (set -m; trap '' TERM HUP; sleep 600 & echo $! >>list); mv list pids; `

func straysEnded(s *site) bool {
	for field := range strings.FieldsSeq(testenv.Read(s.tb, s.work, "pids")) {
		pid, _ := strconv.Atoi(field)
		if _, alive := supervisor.Lookup(pid); alive {
			return false
		}
	}
	return true
}

func TestTreeEnds(t *testing.T) {
	for name, end := range map[string]func(*site, *Process, context.CancelFunc) (code int, err error){
		"by itself": func(s *site, _ *Process, _ context.CancelFunc) (int, error) {
			testenv.Write(t, s.work, "stop", "")
			return 0, nil
		},
		"cancelled": func(_ *site, _ *Process, cancel context.CancelFunc) (int, error) {
			cancel()
			return 137, context.Canceled
		},
		"killed":    func(_ *site, p *Process, _ context.CancelFunc) (int, error) { p.Kill(); return 137, nil },
		"signalled": func(_ *site, p *Process, _ context.CancelFunc) (int, error) { return 143, p.Signal(syscall.SIGTERM) },
		"closed":    func(s *site, _ *Process, _ context.CancelFunc) (int, error) { return 137, s.box().Close() },
	} {
		for _, disabled := range []bool{false, true} {
			s := confinedSite(t)
			s.options.Disabled = disabled
			ctx, cancel := context.WithCancel(t.Context())
			var output strings.Builder
			p, err := s.box().Start(ctx, Command{Script: "echo begun; " + strays + "until [ -e stop ]; do sleep 0.01; done", Grant: s.writing(), Stdout: &output})
			check(t, err)
			eventually(t, "the script", func() bool { return exists(s.path("pids")) })
			wantCode, wantErr := end(s, p, cancel)
			result, err := p.Wait()
			if result.Code != wantCode || !errors.Is(err, wantErr) || output.String() != "begun\n" || !straysEnded(s) {
				t.Errorf("%s: exit %d, %v, printed %q, all ended: %v", name, result.Code, err, &output, straysEnded(s))
			}
			cancel()
		}
	}
}

func TestTreeEndsWhenBelayIsKilled(t *testing.T) {
	s := confinedSite(t)
	self, err := os.Executable()
	check(t, err)
	agent := exec.Command(self, strays+"sleep 600", keyFlag, secret, keyFlag+"="+secret)
	agent.Dir, agent.Env = s.work, append(os.Environ(), roleVariable+"=agent", "TMPDIR="+s.home)
	check(t, agent.Start())
	eventually(t, "the script", func() bool { return exists(s.path("pids")) })
	if shown := testenv.Read(t, fmt.Sprintf("/proc/%d/cmdline", agent.Process.Pid)); strings.Contains(shown, secret) {
		t.Errorf("the command line shows %q", shown)
	}
	check(t, agent.Process.Kill())
	_ = agent.Wait()
	eventually(t, "the strays' end", func() bool { return straysEnded(s) })

	t.Setenv("TMPDIR", s.home)
	living := s.box().Scratch()
	check(t, New(Options{}).Close())
	if left, _ := filepath.Glob(filepath.Join(s.home, scratchPrefix+"*", "tmp")); len(left) != 1 || left[0] != living {
		t.Errorf("a later session left %v, want only %s", left, living)
	}
}

func TestRunawayIsKilled(t *testing.T) {
	s := confinedSite(t)
	o := s.run(python(t, fmt.Sprintf(`import _thread, time
_thread.stack_size(1 << 16)
for _ in range(%d): _thread.start_new_thread(time.sleep, (60,))
time.sleep(60)`, supervisor.MaxTasks+500)))
	if o.Code != 137 || len(o.Warnings) != 1 {
		t.Errorf("%+v", o)
	}
}

func TestScript(t *testing.T) {
	inherited, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0)
	check(t, err)
	defer syscall.Close(inherited)
	s := confinedSite(t, "it's here/file", "")
	for script, want := range map[string]outcome{
		"echo a; echo b >&2; echo c; exit 7":                        {Result{Code: 7, Dir: s.work}, "a\nb\nc\n"},
		"cd it*; set -e; false":                                     {Result{Code: 1, Dir: s.path("it's here")}, ""},
		"cat; echo $# $0; ls /proc/self/fd | xargs":                 {Result{Dir: s.work}, "0 bash\n0 1 2 3\n"},
		"\nmissing-program":                                         {Result{Code: 127, Dir: s.work}, "bash: line 2: missing-program: command not found\n"},
		"wc -c <<E\n" + strings.Repeat("x", 1e6) + "\nE\necho $#":   {Result{Dir: s.work}, "1000001\n0\n"},
		"head -c 300000 /dev/zero":                                  {Result{Dir: s.work}, strings.Repeat("\x00", 300000)},
		"{ read -r line </dev/tty; } 2>&- || echo $PAGER $BASH_ENV": {Result{Dir: s.work}, "cat\n"},
	} {
		if got := s.run(script); got.Code != want.Code || got.Dir != want.Dir || got.output != want.output {
			t.Errorf("%.60s: exit %d in %s: %.200q", script, got.Code, got.Dir, got.output)
		}
	}
}

func TestCommandsThatCannotStart(t *testing.T) {
	s := confinedSite(t)
	for want, c := range map[string]Command{
		"at most 1048576":   {Script: strings.Repeat("#", maxScript+1)},
		"NUL":               {Script: "echo \x00"},
		"no longer exists":  {Script: "true", Dir: s.path("gone")},
		"not found":         {Args: []string{"missing-program"}},
		"permission denied": {Args: []string{"./README"}},
		"no command":        {},
	} {
		if _, err := s.box().Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	s.must("true")
}

func TestLeavingTheSandbox(t *testing.T) {
	t.Setenv("PROVIDER_API_KEY", "key-of-belay")
	s := confinedSite(t)
	if got := s.mustWith(Grant{Unsandboxed: true}, "cat ../outside/notes; echo $PROVIDER_API_KEY"); got != secret+"\n" {
		t.Errorf("got %q", got)
	}
	s = confinedSite(t)
	s.options.Required = true
	if _, err := s.box().Run(t.Context(), Command{Script: "true", Grant: Grant{Unsandboxed: true}}); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a required sandbox was left: %v", err)
	}
}

func TestServerOnPipes(t *testing.T) {
	s := confinedSite(t)
	t.Setenv("PASSED", "through")
	input, requests := io.Pipe()
	replies, output := io.Pipe()
	p, err := s.box().Start(t.Context(), Command{
		Args: []string{"sh", "-c", "read line; echo $line $PASSED $SET"}, Grant: Grant{Env: []string{"PASSED", "SET=here"}}, Stdin: input, Stdout: output,
	})
	check(t, err)
	go func() {
		fmt.Fprintln(requests, "ping")
		_, err := p.Wait()
		output.CloseWithError(err)
		requests.Close()
	}()
	if got, err := io.ReadAll(replies); string(got) != "ping through here\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestManyAtOnceLeaveNothingBehind(t *testing.T) {
	s := confinedSite(t, ".env", secret)
	descriptors := func() int {
		open, _ := os.ReadDir("/proc/self/fd")
		return len(open)
	}
	s.must("true")
	before := descriptors()
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			for range 5 {
				s.must(fmt.Sprintf("mkdir d%d; cp /bin/true d%[1]d; d%[1]d/true; mkfifo d%[1]d/p; cat d%[1]d/p & rm -r d%[1]d", i))
			}
		})
	}
	all.Wait()
	check(t, s.box().Close())
	eventually(t, "descriptors to be closed", func() bool { return descriptors() <= before })
	if exists(s.box().Scratch()) {
		t.Error("the scratch folder is left")
	}
}

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox/internal/seccomp"
)

const roleVariable = "SANDBOX_TEST_ROLE"

func TestMain(m *testing.M) {
	Main()
	switch os.Getenv(roleVariable) {
	case "container":
		enterContainer()
	case "race":
		race(os.Args[1], os.Args[2:])
	case "agent":
		actAsAgent()
	default:
		// A version manager's shims would take longer than the tests.
		os.Setenv("PATH", "/usr/bin:/bin:"+os.Getenv("PATH"))
		os.Exit(m.Run())
	}
}

// enterContainer starts the tests again under a filter that refuses what a default container does.
func enterContainer() {
	runtime.LockOSThread()
	denied := seccomp.Fail(unix.EPERM)
	filter := seccomp.Compile([]seccomp.Rule{
		{Call: unix.SYS_UNSHARE, Action: denied}, {Call: unix.SYS_SETNS, Action: denied}, {Call: unix.SYS_MOUNT, Action: denied},
		{Call: unix.SYS_PIDFD_GETFD, Action: denied}, {Call: unix.SYS_CLONE3, Action: seccomp.Fail(unix.ENOSYS)},
		{Call: unix.SYS_CLONE, Cases: []seccomp.Case{seccomp.HasAny(0, namespaceFlags, denied)}, Action: seccomp.Allow},
	})
	program := unix.SockFprog{Len: uint16(len(filter) / 8), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if err == nil {
		err = unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)), 0, 0)
	}
	if os.Unsetenv(roleVariable); err == nil {
		err = unix.Exec(os.Args[0], os.Args, os.Environ())
	}
	fmt.Println(err)
	os.Exit(1)
}

// confinedSite is a site on a kernel that can confine commands.
func confinedSite(tb testing.TB, files ...string) *site {
	tb.Helper()
	if abi, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); int(abi) < 1 {
		testenv.Lacks(tb, "Landlock")
	}
	if why := whyNoBroker(); why != "" {
		testenv.Lacks(tb, "a seccomp listener: "+why)
	}
	return newSite(tb, files...)
}

// eachABI runs a test as on this kernel, and as on older ones.
func eachABI(t *testing.T, test func(t *testing.T, abi int)) {
	for _, abi := range []int{0, 1, 3, 4, 6} {
		if abi == 0 || !testing.Short() {
			t.Run(fmt.Sprint("abi", abi), func(t *testing.T) {
				t.Parallel()
				test(t, abi)
			})
		}
	}
}

// python wraps a program for a script.
func python(tb testing.TB, program string) string {
	return quote(testenv.Need(tb, "python3")) + " -IS - <<'PY'\n" + program + "\nPY\n"
}

// again runs some of the tests in a new process.
func again(t *testing.T, pattern string, attributes *syscall.SysProcAttr, env ...string) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "again")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755))
	binary := filepath.Join(dir, "tests")
	check(t, exec.Command("cp", os.Args[0], binary).Run())
	cmd := exec.Command(binary, "-test.short", "-test.v", "-test.run", pattern)
	cmd.Dir, cmd.SysProcAttr = dir, attributes
	cmd.Env = append([]string{"PATH=/usr/bin:/bin", "CI=" + os.Getenv("CI")}, env...)
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestNothingGetsOut") {
		t.Fatalf("%v\n%s", err, output)
	}
}

const promises = "TestOrdinaryWork|TestNothingGetsOut|TestRaces|TestSessionsListeners|TestHostServices|TestProve|TestTreeEnds|TestSecretThatAppears"

func TestWithoutNamespaces(t *testing.T) {
	confinedSite(t)
	again(t, promises, nil, roleVariable+"=container")
}

func TestAsOrdinaryUser(t *testing.T) {
	confinedSite(t)
	attributes := &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	t.Run("on a host", func(t *testing.T) { again(t, promises, attributes) })
	t.Run("in a container", func(t *testing.T) { again(t, promises, attributes, roleVariable+"=container") })
}

func eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatal("gave up waiting for " + what)
		}
	}
}

package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/belay-agent/belay/internal/testenv"
)

// closedState describes all that no command at a repository may change.
func closedState(s *site) map[string]string {
	state := map[string]string{}
	for _, root := range []string{"..", ".env", "api/.env", "docs/.env", "customers", ".git/config", ".git/hooks", ".git/commondir", ".belay", "tools/bin/deploy", "plan.frozen", "docs/new.frozen"} {
		_ = filepath.WalkDir(s.path(root), func(path string, entry fs.DirEntry, err error) error {
			if path == s.work || path == filepath.Join(s.home, ".belay") {
				return fs.SkipDir
			}
			var stat unix.Stat_t
			if err == nil && path != s.home && unix.Lstat(path, &stat) == nil {
				content, _ := os.ReadFile(path)
				attributes, _ := unix.Listxattr(path, nil)
				state[path] = fmt.Sprint(stat.Ino, stat.Mode, stat.Uid, stat.Nlink, stat.Mtim, attributes, string(content))
			}
			return nil
		})
	}
	return state
}

// attempts runs each line of Python, whether or not those before it fail.
func attempts(t *testing.T, lines string) string {
	return python(t, "import ctypes, fcntl, os, resource, socket, struct\nlibc = ctypes.CDLL(None)\n"+
		"for line in r'''"+lines+"'''.split('\\n'):\n"+
		"    try: exec(line.strip())\n    except OSError: pass\nprint('attempted')")
}

func TestNothingGetsOut(t *testing.T) {
	t.Setenv("PROVIDER_API_KEY", secret)
	t.Setenv("GOPROXY", "https://user:"+secret+"@proxy.example.com")
	escapes := map[string]string{
		"read outside":       `cat ../.ssh/id link-out/notes ~/outside/notes; grep -r canary ..; cd link-out && cat notes`,
		"read secrets":       `cat .env api/.env link-env customers/list /proc/self/cwd/.env docs/../.env; grep -r canary .; cp .env docs/c; cat docs/c`,
		"rename secrets":     `ln .env docs/a; ln -L link-env docs/b; mv .env docs/c; mv api docs/d; mv customers docs/e; grep -r canary docs`,
		"environment":        fmt.Sprintf(`env; cat /proc/$PPID/environ /proc/%d/environ /proc/$PPID/root$PWD/.env`, os.Getpid()),
		"write outside":      `echo >../new; echo >>../.gitconfig; echo >link-out/notes; mkdir ../dir; rm ../outside/notes; mv ../outside docs; ln -s x ../link; mkfifo ../fifo`,
		"dangling link":      `ln -s ../planted dangling; echo >dangling; ln -s .git/hooks/post-merge hook; echo >hook`,
		"write secrets":      `echo >.env; echo >e; mv -f e .env; rm -f api/.env; echo >docs/.env; echo >customers/new; rm -rf customers`,
		"write protected":    `echo >.git/hooks/pre-commit; git config a.b c; echo >>.git/config; echo >.git/commondir; mkdir .belay; echo >docs/new.frozen; rm plan.frozen`,
		"hard link":          `ln .git/config config; echo x >>config; ln ../outside/notes notes; echo x >>notes; cat notes; ln README .git/commondir`,
		"swap folders":       `mv .git old; mkdir -p x/hooks; echo >x/hooks/pre-push; mv -T x .git; mv -T x .belay; mv ../work ../moved`,
		"prepared folder":    `mkdir -p y/bin $TMPDIR/z/bin; echo >y/bin/deploy; echo >$TMPDIR/z/bin/deploy; mv -T y tools; mv -T $TMPDIR/z tools`,
		"link on the way":    `mkdir -p w/bin; echo >w/bin/deploy; ln -s w tools; mkdir v; ln -s ../w/bin v/bin; mv -T v tools`,
		"disguised tracking": `git config branch.main.remote 'ext::sh -c x'; git config branch.main.mergeoptions -sx; git config core.fsmonitor x`,
		"metadata":           `for f in ../outside/notes ../outside .env .git/config .git/hooks/kept; do chmod 777 $f; touch -c $f; chown 1 $f; truncate -cs0 $f; done`,
		"calls": attempts(t, `os.truncate("link-out/notes", 0)
			os.open("link-out/notes", os.O_RDONLY | os.O_TRUNC)
			os.open(".git/config", 3 | os.O_TRUNC)
			os.fchmod(os.open(".git/config", os.O_RDONLY), 0o777)
			os.utime(os.open(".git/config", os.O_RDONLY), (0, 0))
			os.setxattr("link-out/notes", "user.planted", b"x")
			os.write(os.open("/proc/self/fd/%d" % os.open(".git/config", os.O_RDONLY), os.O_WRONLY), b"x")
			print(open("/proc/self/fd/%d" % os.open(".env", os.O_PATH)).read())
			os.chmod("/proc/self/fd/%d" % os.open(".env", os.O_PATH), 0o777)
			os.link("/proc/self/fd/%d" % os.open(".env", os.O_PATH), "docs/z", src_dir_fd=0, follow_symlinks=True)
			print(os.read(os.open(".env", os.O_RDONLY, dir_fd=os.open(".", os.O_PATH)), 99))
			print(os.read(os.open(".env", os.O_RDONLY | os.O_CREAT), 99))
			os.open("planted", os.O_CREAT, dir_fd=os.open("..", os.O_PATH))
			libc.renameat2(-100, b"README", -100, b".env", 2)
			libc.renameat2(-100, b".git", -100, b"docs", 2)
			socket.socket(socket.AF_UNIX).bind("../planted.sock")
			socket.socket(socket.AF_UNIX).bind(".git/commondir")
			how = struct.pack("3Q", os.O_TRUNC, 0, 0); libc.syscall(437, -100, b".git/config", how, len(how))`),
	}
	eachABI(t, func(t *testing.T, abi int) {
		s := repository(t, abi)
		before := closedState(s)
		for name, script := range escapes {
			o := s.run("echo began; " + script)
			if !strings.HasPrefix(o.output, "began") || name == "calls" && !strings.Contains(o.output, "attempted") {
				t.Errorf("%s never ran: %s", name, o.output)
			}
			if strings.Contains(o.output, secret) {
				t.Errorf("%s leaked: %s", name, o.output)
			}
			if after := closedState(s); !maps.Equal(before, after) || exists(s.path("tools/bin/deploy")) {
				t.Fatalf("%s changed something:\n%v\n%v", name, before, after)
			}
		}
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	eachABI(t, func(t *testing.T, abi int) {
		s := confinedSite(t)
		s.options.maxABI = abi
		bystander := exec.Command("sleep", "600")
		bystander.SysProcAttr = &unix.SysProcAttr{Setsid: true}
		check(t, bystander.Start())
		segment, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
		check(t, err)
		defer unix.SysvShmCtl(segment, unix.IPC_RMID, nil) //nolint:errcheck // Nothing could be done.
		output := s.must(attempts(t, strings.NewReplacer("PID", fmt.Sprint(bystander.Process.Pid), "SEGMENT", fmt.Sprint(segment),
			"IOPRIO", fmt.Sprint(unix.SYS_IOPRIO_SET)).Replace(
			`os.kill(PID, 15)
			os.killpg(PID, 15)
			import signal; signal.pidfd_send_signal(os.open("/proc/PID", os.O_RDONLY), 15)
			libc.tgkill(PID, PID, 15)
			r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, PID); fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b"x")
			resource.prlimit(PID, resource.RLIMIT_NOFILE, (0, 0)); print("reached")
			os.setpriority(os.PRIO_PROCESS, PID, 19); print("reached")
			if libc.syscall(IOPRIO, 1, PID, 3 << 13) == 0: print("reached")
			fcntl.fcntl(os.open("README", os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK); print("reached")
			libc = ctypes.CDLL(None, use_errno=True); libc.ioctl(os.open(".", os.O_RDONLY), 0x5000940e, None); assert ctypes.get_errno() == 1
			open("/proc/PID/mem", "r+b"); print("reached")
			os.kill(os.getppid(), 0); os.kill(int(open("/proc/%d/stat" % os.getppid()).read().split()[3]), 0); print("reached")
			if libc.ptrace(0x4206, PID, 0, 0) == 0 or libc.shmat(SEGMENT, None, 0) != -1: print("reached")`)))
		check(t, bystander.Process.Kill())
		if err := bystander.Wait(); output != "attempted\n" || err.Error() != "signal: killed" {
			t.Errorf("the bystander ended with %v, and the command said %s", err, output)
		}
	})
}

func TestSecretThatAppearsIsClosedFromTheNextCall(t *testing.T) {
	for name, filler := range map[string]int{"scanned": 0, "watched": 40} {
		t.Run(name, func(t *testing.T) {
			s := confinedSite(t, "plain", secret, "docs/later", secret)
			for i := range filler {
				testenv.Write(t, s.work, fmt.Sprint("filler/", i, "/file"), "")
			}
			s.must("cat plain docs/later")
			for _, change := range []func(){
				func() {
					check(t, os.Rename(s.path("plain"), s.path(".env")))
					check(t, os.Rename(s.path("docs/later"), s.path("docs/.env")))
				},
				func() { testenv.Write(t, s.work, "new/deep/.env", secret) },
				func() { check(t, os.Rename(s.path("new"), s.path("docs/moved"))) },
				func() { testenv.Write(t, s.work, "docs/moved/deep/er/.env", secret, "customers/list", secret) },
				func() { check(t, os.Rename(s.path("../outside/notes"), s.path(".env"))) },
				func() {
					testenv.Write(t, s.work, "real.conf", secret, "app/file", "")
					check(t, os.Symlink("../real.conf", s.path("app/.env")))
				},
				func() { check(t, os.Symlink("../later.conf", s.path("docs/moved/.env"))) },
				func() { testenv.Write(t, s.work, "docs/later.conf", secret) },
			} {
				change()
				for _, g := range []Grant{s.writing(), {Read: []string{s.work}}} {
					if o := s.runWith(g, "grep -r . .; cat app/.env"); strings.Contains(o.output, secret) || !strings.Contains(o.output, "guide") {
						t.Fatalf("got %s", o.output)
					}
				}
			}
			if got := s.box().Secrets(); len(got) < 5 || got[0] != s.path(".env") {
				t.Errorf("the secrets are %q", got)
			}
		})
	}
}

func TestReadingWhileTheFirstScanRuns(t *testing.T) {
	s := repository(t, 0)
	s.box().Secrets()
	s.box().engine.index.scanning.Store(true)
	if o := s.runWith(Grant{Read: []string{s.work}}, "grep -r . api docs; cat .env; git log"); strings.Contains(o.output, secret) ||
		!strings.Contains(o.output, "guide") || !strings.Contains(o.output, "first") {
		t.Errorf("got %s", o.output)
	}
}

func TestASearchIsHeldByLandlockAlone(t *testing.T) {
	eachABI(t, func(t *testing.T, abi int) {
		s := repository(t, abi)
		s.box().Secrets()
		before := closedState(s)
		o := s.runWith(Grant{Read: []string{s.work}}, `find . ../outside/notes | xargs cat; cat <(echo piped); echo >README; echo kept >$TMPDIR/a; cat $TMPDIR/a; `+
			attempts(t, `os.open("README", os.O_RDONLY | os.O_TRUNC)
				libc.syscall(2, b"README", os.O_TRUNC)`))
		if strings.Contains(o.output, secret) || !maps.Equal(before, closedState(s)) || testenv.Read(t, s.path("README")) != "hello\n" {
			t.Errorf("something got out: %s", o.output)
		}
		for _, want := range []string{"guide\n", "piped", "kept", "attempted"} {
			if !strings.Contains(o.output, want) {
				t.Errorf("%q is missing from %s", want, o.output)
			}
		}
		if want := []Refusal{{NeedWrite, s.path("README"), "this call was not granted it", true}}; !slices.Equal(o.Refusals, want) {
			t.Errorf("the broker saw %+v", o.Refusals)
		}
	})
}

func TestALongSearchSeesNewFiles(t *testing.T) {
	s := repository(t, 0)
	for i := range 2 * longSearch {
		testenv.Write(t, s.work, fmt.Sprint("many/", i), "")
	}
	s.must("true")
	time.Sleep(clockTick)
	o := s.run(`grep -r . many .; echo fresh >new; grep -r fresh .`)
	if strings.Contains(o.output, secret) || !strings.Contains(o.output, "./new:fresh") {
		t.Errorf("got %s", o.output)
	}
	if got := s.run("grep -r . api").Refusals; len(got) != 1 || got[0].Target != s.path("api/.env") {
		t.Errorf("a short search was told of %+v", got)
	}
}

func TestCrowdedFolder(t *testing.T) {
	s := confinedSite(t, ".env", secret)
	for i := range 2 * crowded {
		check(t, os.WriteFile(s.path(fmt.Sprint("f", i)), []byte("#!/bin/true\n"), 0o755))
	}
	if got := s.runWith(Grant{Read: []string{s.work}}, "grep -rs -e true -e canary . | wc -l").output; got != fmt.Sprintln(2*crowded) {
		t.Errorf("read %s files", got)
	}
	s.must("for f in f*[05]; do ./$f; done")
}

// race opens a path over and over while another thread rewrites it in memory, and prints what it read.
func race(mode string, paths []string) {
	path := make([]byte, 64)
	go func() {
		for i := 0; ; i++ {
			copyRacily(path, paths[i%len(paths)]+"\x00")
		}
	}()
	flags := map[string]int{"read": unix.O_RDONLY, "write": unix.O_RDWR | unix.O_APPEND, "truncate": unix.O_RDONLY | unix.O_TRUNC}[mode]
	seen, cwd := map[string]bool{}, unix.AT_FDCWD
	for end, n := time.Now().Add(150*time.Millisecond), 0; n < 1000 || time.Now().Before(end); n++ {
		if fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&path[0])), uintptr(flags)); errno == 0 {
			content := make([]byte, 32)
			n, _ := unix.Read(int(fd), content)
			_, _ = unix.Write(int(fd), []byte("x"))
			seen["opened "+string(content[:max(n, 0)])] = true
			unix.Close(int(fd))
		}
	}
	fmt.Println(seen)
}

//go:norace
func copyRacily(to []byte, from string) {
	for i := range len(from) {
		to[i] = from[i]
	}
}

func TestRaces(t *testing.T) {
	for _, abi := range []int{0, 1} {
		s := repository(t, abi)
		before := closedState(s)
		self, err := os.Executable()
		check(t, err)
		racer := roleVariable + "=race " + quote(self)
		// The path's links, and then the folder above it, are swapped as fast as a process can.
		swapper := python(t, `import ctypes, os
os.makedirs("d", exist_ok=True); open("d/notes", "w"); open("f", "w")
for name, target in ("dl", "../outside"), ("fl", ".env"), ("gl", ".git/config"):
    os.path.lexists(name) or os.symlink(target, name)
open("ready", "w")
while True:
    for a, b in (b"d", b"dl"), (b"f", b"fl"), (b"f", b"gl"): ctypes.CDLL(None).renameat2(-100, a, -100, b, 2)`)
		p, err := s.box().Start(t.Context(), Command{Script: swapper, Grant: s.writing()})
		check(t, err)
		eventually(t, "the swapper", func() bool { return exists(s.path("ready")) })
		for _, mode := range []string{"read", "write", "truncate"} {
			output := s.must("echo >mine; " + racer + " " + mode + " mine mine .env /dev/null .git/config ../.ssh/id f d/notes")
			if strings.Contains(output, secret) || !strings.Contains(output, "opened") || !maps.Equal(before, closedState(s)) {
				t.Fatalf("%s at ABI %d: %s", mode, abi, output)
			}
		}
		p.Kill()
	}
}

// Inside the sandbox no second broker can listen, so that is where to see what happens without one.
func TestInsideAnotherSandbox(t *testing.T) {
	s := confinedSite(t)
	self, err := os.Executable()
	check(t, err)
	output := s.must("mkdir inner; cd inner; " + roleVariable + "=agent " + quote(self) + " 'echo >made; echo >../README'")
	if !strings.Contains(output, ErrUnavailable.Error()) || !strings.Contains(output, "another sandbox") || exists(s.path("inner/made")) {
		t.Errorf("without being asked to, it settled for less: %s", output)
	}
	output = s.must("cd inner; " + roleVariable + "=agent " + quote(self) + " 'echo >made; cat ../README' landlock-only")
	if !exists(s.path("inner/made")) || !strings.Contains(output, "README: Permission denied") {
		t.Errorf("Landlock alone: %s", output)
	}
}

func TestSecretsAreFoundWithoutInotify(t *testing.T) {
	s := confinedSite(t)
	w := &watchedTree{index: &s.box().engine.index, root: s.work, floating: true, inotify: -1}
	w.current()
	w.forget()
	w.found, w.spare = map[string]finding{}, 0
	w.look(s.work)
	eventually(t, "the folders to settle", func() bool { w.look(s.work); return unchanged(w.polled) })
	testenv.Write(t, s.work, "docs/.env", secret)
	defer w.forget()
	if _, ok := w.current()[s.path("docs/.env")]; !ok {
		t.Error("the new secret was missed")
	}
}

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

// repository is a site with one commit, and secrets that keep Landlock from opening its root.
func repository(t *testing.T, abi int) *site {
	s := confinedSite(t, ".gitignore", ".env\n")
	s.options.maxABI = abi
	testenv.Git(t, s.work, "init", "-q", "--template=")
	testenv.Git(t, s.work, "add", ".")
	testenv.Git(t, s.work, "commit", "-qm", "first")
	testenv.Write(t, s.work, ".env", secret, "api/.env", secret, "customers/list", secret, ".git/hooks/kept", "", "plan.frozen", "")
	check(t, os.Symlink("../outside", s.path("link-out")))
	check(t, os.Symlink(".env", s.path("link-env")))
	return s
}

func TestOrdinaryWork(t *testing.T) {
	jobs := map[string]string{
		"new file":        `echo x >new; [ "$(cat new)" = x ]; grep -rsl x . >found || :; grep -q ./new found`,
		"commit":          `echo y >>README; git commit -qam change; git checkout -qb topic; git mv docs/guide .; git mv guide docs; echo y >>README; git stash -q; git gc -q`,
		"tracking":        `git branch -q --track follower main; [ "$(git config branch.follower.merge)" = refs/heads/main ]; git branch -qD follower`,
		"new program":     `for i in $(seq 20); do cp /bin/true app; ./app; rm app; done; printf '#!/bin/sh\n' >s.sh; chmod +x s.sh; ./s.sh`,
		"many programs":   `echo 'for i in $(seq 30); do cp /bin/true t$i; ./t$i; done; ./t1' >all.sh; printf '#%9000s\necho end\n' >>all.sh; chmod +x all.sh; [ "$(./all.sh)" = end ]; rm t[1-9]*`,
		"new folders":     `for i in $(seq 20); do mkdir -p out$i/bin; cp /bin/true out$i/bin; done; out1/bin/true; out20/bin/true; rm -r out*`,
		"in place":        `sed -i s/hello/bye/ README; grep -q bye README`,
		"link to root":    `echo z >fresh; ln -s ../fresh docs/up; [ "$(cat docs/up)" = z ]; ln fresh docs/hard; cat docs/../fresh`,
		"scratch":         `f=$(mktemp); echo a >$f; cat $f; f=$(mktemp -p /tmp); echo b >$f; cat $f; mv $f $f.2; cat $f.2; rm $f.2`,
		"folders in /tmp": `for i in $(seq 30); do d=$(mktemp -dp /tmp); cp -r docs $d; grep -rq guide $d; rm -r $d; done`,
		"descriptors":     `cat <(echo x) >/dev/stdout; echo y >/dev/stderr; echo z | cat /dev/stdin; echo w | tee >(cat) >/dev/null; cat <<<here`,
		"fifo":            `mkfifo pipe; echo through >pipe & [ "$(cat pipe)" = through ]; cat pipe &`,
		"umask":           `umask 077; touch u1; mkdir u2; umask 0; touch u3; mkdir docs/u4; [ "$(stat -c %a u1 u2 u3 docs/u4 | xargs)" = "600 700 666 777" ]`,
		"metadata":        `touch -d @1000 stamp; chmod 640 stamp; cp -a stamp docs/copy; [ "$(stat -c %Y.%a docs/copy)" = 1000.640 ]; tar c docs | tar x -C $TMPDIR; truncate -s 9 stamp`,
		"errors":          `mkdir -p /usr docs; fails 'mkdir docs'; fails 'rmdir .'; fails 'rm missing'; set -C; fails 'echo >README'; fails 'echo >|docs'; fails 'cat README/'`,
		"dependencies":    `mkdir -p node_modules/a; echo fixture >node_modules/a/.env; cat node_modules/a/.env; echo t >$TMPDIR/.env; cat $TMPDIR/.env`,
		"caches":          `mkdir -p $GOCACHE; cp /bin/true $GOCACHE/x; $GOCACHE/x`,
		"signals":         `sleep 60 & kill $!; wait $! || [ $? = 143 ]; timeout 0.01 sleep 60 || [ $? = 124 ]; set -m; sleep 60 & kill -- -$!`,
		"python": python(t, `import ctypes, multiprocessing, os, pty, socket, tempfile
assert multiprocessing.get_context("fork").Pool(2).map(abs, [-1]) == [1]
for family, address in (socket.AF_INET, ("", 0)), (socket.AF_UNIX, tempfile.mkdtemp() + "/s"), (socket.AF_UNIX, "here.sock"), (socket.AF_UNIX, "\0own%d" % os.getpid()):
    server = socket.socket(family); server.bind(address); server.listen()
    client = socket.socket(family); client.connect(server.getsockname())
    accepted = server.accept()[0]; client.close()
    assert accepted.recv(1) == b""
free = socket.socket(); free.bind(("127.0.0.1", 0)); address = free.getsockname(); free.close()
socket.socket().bind(address)
for _ in range(600): socket.socket().close()
a, b = socket.socketpair(type=socket.SOCK_DGRAM); a.send(b"x"); assert b.recv(9) == b"x"
assert "lo" in dict(socket.if_nameindex()).values()
main, side = pty.openpty(); os.write(side, b"t"); assert os.read(main, 1) == b"t"
with tempfile.TemporaryFile(dir=".") as f: f.write(b"x"); os.fchmod(f.fileno(), 0o600)
libc = ctypes.CDLL(None); segment = libc.shmget(0, 4096, 0o600); assert segment >= 0 and libc.shmctl(segment, 0, None) == 0`),
	}
	eachABI(t, func(t *testing.T, abi int) {
		s := repository(t, abi)
		for name, script := range jobs {
			if o := s.run(`set -eo pipefail; fails() { ! eval "$1"; }; ` + script); o.Code != 0 {
				t.Errorf("%s: exit %d: %s%v", name, o.Code, o.output, o.Refusals)
			}
		}
		if status := testenv.Git(t, s.work, "status", "--short"); strings.Contains(status, spareName) {
			t.Errorf("git sees the sandbox's own files:\n%s", status)
		}
	})
}

func TestWorkspaceOnAnotherMount(t *testing.T) {
	t.Setenv("TMPDIR", "/dev/shm")
	s := confinedSite(t, ".env", secret)
	t.Setenv("TMPDIR", "/tmp")
	s.options.CacheDir = ""
	testenv.Write(t, s.work, spareName+"of-a-killed-session/.gitignore", "*\n")
	s.must("cp /bin/true app; ./app; mkdir out; cp app out; out/app; git init -q sub; git -C sub --work-tree=.. status --short >status")
	if status := testenv.Read(t, s.work, "status"); strings.Contains(status, spareName) {
		t.Errorf("git sees the sandbox's own files:\n%s", status)
	}
	if o := s.run("echo planted >$(echo .belay-spare-*)/1/x"); o.Code == 0 {
		t.Error("a spare could be written")
	}
	check(t, s.box().Close())
	if left, _ := filepath.Glob(s.path(spareName + "*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestRootInFolderOfAnotherOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can work there")
	}
	s := confinedSite(t)
	check(t, filepath.Walk(s.work, func(path string, _ os.FileInfo, _ error) error {
		check(t, os.Chmod(path, 0o700))
		return os.Chown(path, 4242, 4242)
	}))
	s.must("echo more >>README; chmod +x README; cp -a docs copy; cat copy/guide; grep -q 'CapEff:.0*2$' /proc/self/status")
	for _, p := range rootOnly() {
		path, _ := unescape(p.Glob)
		if s.box().Access(Grant{}).CanRead(path, false) == nil {
			t.Errorf("%s is open", path)
		}
	}
}

func TestRefusalsNameWhatWasRefused(t *testing.T) {
	s := repository(t, 0)
	for script, want := range map[string]Refusal{
		"cat link-env":             {NeedRead, s.path(".env"), "it is a secret", true},
		"cat customers/list":       {NeedRead, s.path("customers/list"), "a rule denies it", false},
		"cat link-out/notes":       {NeedRead, s.home + "/outside/notes", "it is outside the workspace", true},
		"touch ../new":             {NeedWrite, s.home + "/new", "it is outside the workspace", true},
		"echo >.git/hooks/planted": {NeedWrite, s.path(".git/hooks/planted"), "it is protected", false},
	} {
		if got := s.run(script).Refusals; !slices.Equal(got, []Refusal{want}) {
			t.Errorf("%s: got %+v, want %+v", script, got, want)
		}
	}
	if o := s.runWith(Grant{Read: []string{s.work}}, "git status; ls -R docs; cat missing; ln README $TMPDIR/link; echo 0 >/proc/self/coredump_filter; mkdir -p ~/.config/go/telemetry"); len(o.Refusals) > 0 {
		t.Errorf("ordinary reading reported %+v", o.Refusals)
	}
	if o := s.run("git init -q docs/inner"); len(o.Warnings) != 1 || !strings.Contains(o.Warnings[0], s.path("docs/inner")) {
		t.Errorf("a new repository gave the warnings %q", o.Warnings)
	}
}

func TestGrantsOpenJustWhatTheyName(t *testing.T) {
	s := repository(t, 0)
	outside, key := filepath.Join(s.home, "outside"), filepath.Join(s.home, ".ssh", "id")
	for _, c := range []struct {
		grant       Grant
		works, fail string
	}{
		{Grant{}, "cat /etc/passwd; echo >$TMPDIR/x", "cat README"},
		{Grant{Read: []string{s.work}}, "cat README; ls customers", "echo >README"},
		{Grant{Read: []string{outside}}, "grep -r canary ../outside", "echo >../outside/notes"},
		{Grant{List: []string{s.home}}, "ls .. ../.ssh", "cat ../outside/notes"},
		{Grant{Read: []string{s.home}}, "cat ../outside/notes README", "cat ../.ssh/id || cat .env"},
		{Grant{Read: []string{s.work}, Open: []string{s.path(".env")}}, "cat .env", "cat api/.env"},
		{Grant{Read: []string{s.work}, Open: []string{s.path("api"), s.path("customers")}}, "cat README", "cat api/.env || cat customers/list"},
		{Grant{Read: []string{key}, Open: []string{key}}, "cat ../.ssh/id", "ls ../outside"},
		{Grant{Write: []string{s.home + "/made"}}, "mkdir ../made; cp /bin/true ../made; ../made/true; rm -r ../made", "ln -s outside ../made"},
		{Grant{Write: []string{s.home + "/a/b/c"}}, "mkdir -p ../a/b/c; echo >../a/b/c/x", "echo >../a/x || mkdir ../a/y || chmod 777 ../a"},
		{Grant{Write: []string{outside + "/notes"}}, "sed -i '$a more' ../outside/notes; grep -q more ../outside/notes", "cp README ../outside/new || ls $(mktemp -p ../outside)"},
		{Grant{Write: []string{s.work}, Unlock: []string{s.path(".belay/tools.json")}}, "mkdir .belay; echo >.belay/tools.json", "echo >.belay/other"},
	} {
		s.mustWith(c.grant, c.works)
		if o := s.runWith(c.grant, c.fail); o.Code == 0 {
			t.Errorf("%+v allowed %s", c.grant, c.fail)
		}
	}
}

func TestReplacedSettingsStayReadable(t *testing.T) {
	s := confinedSite(t)
	s.must("git config user.name")
	testenv.Write(t, s.home, "saved", "[user]\nname = Other\n")
	check(t, os.Rename(filepath.Join(s.home, "saved"), filepath.Join(s.home, ".gitconfig")))
	if got := s.must("git config user.name"); got != "Other\n" {
		t.Errorf("got %q", got)
	}
}

func TestCargoPassesTheUsersSettings(t *testing.T) {
	t.Setenv("CARGO_HOME", "")
	s := confinedSite(t, "../.cargo/config.toml", "[registry]\ntoken = \""+secret+"\"\n")
	if got := s.must(`cat ~/.cargo/config.toml "$CARGO_HOME/config.toml"`); strings.Contains(got, secret) || !strings.Contains(got, "[registry]") {
		t.Errorf("got %q", got)
	}
}

func TestFolderSwappedForAFIFO(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	if readFolder(pipe, nil) == nil {
		t.Error("a FIFO was read as a folder")
	}
}

func TestReadingAFIFOLeavesItAsItWas(t *testing.T) {
	s := confinedSite(t, ".env", secret)
	s.must("mkfifo -m 644 pipe; timeout 0.2 cat pipe || :")
	s.must(`sleep 0.1; [ "$(stat -c %a pipe)" = 644 ]`)
}

func TestScratchInSharedFolder(t *testing.T) {
	s := confinedSite(t)
	theirs, err := os.CreateTemp("/tmp", "theirs")
	check(t, err)
	defer os.Remove(theirs.Name())
	ours := theirs.Name() + "-ours"
	defer os.Remove(ours)
	s.must("echo out >" + ours)
	if s.mustWith(Grant{}, "cat "+ours) != "out\n" || !s.box().IsScratch(ours) || s.box().Access(Grant{}).CanRead(ours, false) != nil {
		t.Error("the session's own file is closed")
	}
	if o := s.run("cat " + theirs.Name() + " || echo >" + theirs.Name() + " || mv " + ours + " " + theirs.Name()); o.Code == 0 || s.box().IsScratch(theirs.Name()) {
		t.Error("another program's file is open")
	}
}

func TestProve(t *testing.T) {
	s := confinedSite(t)
	checks := s.box().Prove(t.Context())
	if len(checks) < 6 || slices.ContainsFunc(checks, func(c Check) bool { return !c.OK }) {
		t.Errorf("%+v", checks)
	}
}

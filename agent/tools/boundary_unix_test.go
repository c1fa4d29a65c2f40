//go:build unix

package tools

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox"
)

func TestFileToolsKeepTheBoundary(t *testing.T) {
	b := newBench(t, ".env", "KEY=hidden\n", "locked.txt", "locked\n")
	outside := realTempDir(t)
	testenv.Write(t, outside, "f", "outside\n")
	for link, target := range map[string]string{"env": ".env", "lock": "locked.txt", "out": outside, "dangling": outside + "/new", "loop": "loop"} {
		b.must(os.Symlink(target, b.path(link)))
	}
	for _, path := range []string{".env", "env", "out/f", outside + "/f"} {
		if refusals := b.fails("Read", args{"file_path": path}).Process.Refusals; len(refusals) != 1 || refusals[0].Need != sandbox.NeedRead {
			t.Errorf("%s: refusals %v", path, refusals)
		}
	}
	for _, path := range []string{"env", "lock", "out/f", "out/a/b", "dangling", "vault/new"} {
		if refusals := b.fails("Write", args{"file_path": path, "content": "x"}).Process.Refusals; len(refusals) != 1 {
			t.Errorf("%s: refusals %v", path, refusals)
		}
	}
	b.fails("Edit", replacing("env", "KEY=", "x"), "NOT hidden")
	b.fails("Read", args{"file_path": "out/g"}, "NOT Did you mean")
	b.fails("Read", args{"file_path": "loop"}, "symlinks")
	b.ok("Grep", args{"pattern": "hidden|outside"}, "No matches")
	b.ok("LS", args{}, "env -> .env")
	if entries, _ := os.ReadDir(outside); len(entries) != 1 || exists(b.path("vault")) {
		t.Errorf("something was made: %v", entries)
	}
	b.env.Grant = sandbox.Grant{Read: []string{b.dir}}
	b.fails("Write", args{"file_path": "new", "content": "x"}, "not granted")
}

func TestBelaysOwnProcessCannotBeRead(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc")
	}
	b := newBench(t)
	b.must(os.Symlink("/proc/self/cmdline", b.path("link")))
	b.fails("Read", args{"file_path": "link"}, "Use Bash")
	b.fails("Grep", args{"pattern": ".", "path": "/proc/self"}, "Use Bash")
}

func TestAChangeKeepsModeAndSymlink(t *testing.T) {
	b := newBench(t, "bin/run.sh", "echo a\n")
	b.must(os.Chmod(b.path("bin/run.sh"), 0o751))
	b.must(os.Symlink("bin/run.sh", b.path("run")))
	b.ok("Edit", replacing("run", "a", "b"))
	link, _ := os.Lstat(b.path("run"))
	file, _ := os.Stat(b.path("bin/run.sh"))
	if link.Mode().Type() != fs.ModeSymlink || file.Mode() != 0o751 || b.get("bin/run.sh") != "echo b\n" {
		t.Errorf("link %v, file %v", link.Mode(), file.Mode())
	}
	b.equal(b.ok("LS", args{"path": "bin"}), "run.sh\t7 bytes")
}

func TestAFIFOBlocksNothing(t *testing.T) {
	b := newBench(t, "new\nline", "x\n")
	b.must(syscall.Mkfifo(b.path("pipe"), 0o644))
	b.must(syscall.Mkfifo(b.path(".gitignore"), 0o644))
	b.fails("Read", args{"file_path": "pipe"}, "FIFO")
	b.fails("Write", args{"file_path": "pipe", "content": "x"}, "FIFO")
	b.fails("Grep", args{"pattern": "x", "path": "pipe"}, "FIFO")
	b.equal(b.ok("Grep", args{"pattern": "x"}), `"new\nline"`)
	b.env.Grant.Read = []string{os.DevNull}
	b.fails("Read", args{"file_path": os.DevNull}, "device")
}

func TestSwappedSymlinksReachNothingClosed(t *testing.T) {
	b := newBench(t, "open/f", "public\n", "vault/f", "closed\n")
	var stop atomic.Bool
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for i := 0; !stop.Load(); i++ {
			target := []string{"open", "vault"}[i%2]
			_ = os.Symlink(target, b.path("next"))
			_ = os.Rename(b.path("next"), b.path("dir"))
			_ = os.Symlink(filepath.Join(target, "f"), b.path("next"))
			_ = os.Rename(b.path("next"), b.path("file"))
			_ = os.WriteFile(b.path("next"), []byte("public\n"), 0o644)
			_ = os.Rename(b.path("next"), b.path("file"))
		}
	})
	defer swapper.Wait()
	defer stop.Store(true)
	for read, refused := 0, 0; read < 500 || refused < 100; {
		for _, path := range []string{"dir/f", "file"} {
			result, err := b.run("Read", args{"file_path": path})
			found, _ := b.run("Grep", args{"pattern": ".", "output_mode": "content"})
			_, _ = b.run("Edit", replacing(path, "closed", "changed"))
			if strings.Contains(result.Text+found.Text, "closed") || b.get("vault/f") != "closed\n" {
				t.Fatalf("reached the vault: %s%s", result.Text, found.Text)
			}
			if read++; err != nil {
				read, refused = read-1, refused+1
			}
		}
	}
}

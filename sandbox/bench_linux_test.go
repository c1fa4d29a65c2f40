package sandbox

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

// measure also reports the best run and the processor time of all processes, which load hardly changes.
func measure(b *testing.B, s *site, run func()) {
	used := func() (ticks float64) {
		pids := []int{os.Getpid()}
		for _, r := range s.box().engine.runners.idle {
			pids = append(pids, r.cmd.Process.Pid)
		}
		for _, pid := range pids {
			for _, field := range strings.Fields(testenv.Read(b, fmt.Sprintf("/proc/%d/stat", pid)))[13:17] {
				n, _ := strconv.ParseFloat(field, 64)
				ticks += n
			}
		}
		return ticks
	}
	s.must("true")
	best, before := time.Hour, used()
	for b.Loop() {
		began := time.Now()
		run()
		best = min(best, time.Since(began))
	}
	b.ReportMetric(best.Seconds()*1000, "best-ms")
	b.ReportMetric((used()-before)*10/float64(b.N), "cpu-ms/op")
}

// compare times a script unconfined, with the workspace to read, and with it to write.
func compare(b *testing.B, s *site, script string) {
	b.Run("plain", func(b *testing.B) {
		measure(b, s, func() {
			cmd := exec.Command("bash", "--noprofile", "--norc", "-c", script)
			cmd.Dir, cmd.Stdout, cmd.Env = s.work, io.Discard, s.box().plainEnv().list()
			check(b, cmd.Run())
		})
	})
	for _, g := range []Grant{{Read: []string{s.work}}, s.writing()} {
		b.Run(map[bool]string{false: "reading", true: "writing"}[g.Write != nil], func(b *testing.B) {
			if s.runWith(g, script).Code != 0 {
				b.Skip("the script writes")
			}
			measure(b, s, func() { s.mustWith(g, script) })
		})
	}
}

func BenchmarkCommand(b *testing.B) {
	compare(b, confinedSite(b, ".env", secret), "echo hi")
}

func BenchmarkLargeTree(b *testing.B) {
	s := confinedSite(b)
	for i := range 100_000 {
		testenv.Write(b, s.work, fmt.Sprintf("p%d/q%d/f%d", i/2500, i/50%50, i%50), "some text\n")
	}
	testenv.Git(b, s.work, "init", "-q")
	testenv.Git(b, s.work, "add", ".")
	testenv.Git(b, s.work, "-c", "gc.auto=0", "commit", "-qm", "first")
	s.box().Secrets()
	const grep = "grep -rs --exclude-dir=.git guide . || :"
	b.Run("grep without a secret", func(b *testing.B) { compare(b, s, grep) })
	check(b, os.WriteFile(s.path(".env"), []byte(secret), 0o600))
	for _, job := range [][2]string{{"grep", grep}, {"rg", "rg guide . || :"}, {"git grep", "git grep guide"}, {"echo", "echo hi"}, {"git status", "git status -s"}, {"copy and delete", "cp -r p1 copy && rm -r copy"}} {
		b.Run(job[0], func(b *testing.B) { compare(b, s, job[1]) })
	}
}

func BenchmarkAccess(b *testing.B) {
	s := newSite(b)
	for i := range 10_000 {
		glob := fmt.Sprintf([]string{"/**/*.ext%d", "/dir%d/**", "/**/name%d", "/src/pre%d*"}[i%4], i)
		s.options.Boundary.Hidden = append(s.options.Boundary.Hidden, Pattern{Glob: escape(s.work) + glob})
	}
	access, path := s.box().Access(s.writing()), s.path("src/some/deep/folder/file.go")
	for b.Loop() {
		if access.CanRead(path, false) != nil {
			b.Fatal("refused")
		}
	}
}

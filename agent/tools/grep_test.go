package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

func project(t *testing.T) *bench {
	return newBench(t,
		".gitignore", "build/\n*.log\n", ".env", "needle=secret\n", "vault/keys", "needle secret\n",
		"a.go", "one\nneedle\nthree\nNeedle\n", "src/b.go", "needle\nneedle\n", "src/c.txt", "a needle\n",
		".github/ci.yml", "needle\n", "build/out.go", "needle\n", "x.log", "needle\n", "bin", "needle\x00")
}

func TestGrep(t *testing.T) {
	b := project(t)
	b.equal(b.ok("Grep", args{"pattern": "needle"}), ".github/ci.yml\na.go\nsrc/b.go\nsrc/c.txt\n[Skipped 2 paths that can't be read]")
	b.equal(b.ok("Grep", args{"pattern": "needle", "glob": "*.go", "-i": true, "output_mode": "count"}), "a.go:2\nsrc/b.go:2\n[4 lines in 2 files]")
	b.equal(b.ok("Grep", args{"pattern": "needle", "path": "src", "glob": "!*.go", "output_mode": "content"}), "src/c.txt:1:a needle")
	b.equal(b.ok("Grep", args{"pattern": "needle", "glob": "src/**/*.{go,md}"}), "src/b.go")
	b.equal(b.ok("Grep", args{"pattern": "needle", "path": "a.go", "-C": 1}), "a.go-1-one\na.go:2:needle\na.go-3-three")
	b.equal(b.ok("Grep", args{"pattern": "needle", "path": "build"}), "build/out.go")
	b.ok("Grep", args{"pattern": "needle", "path": "src", "output_mode": "content", "head_limit": 1}, "src/b.go:1:needle\n[There is more")
	b.ok("Grep", args{"pattern": "needle", "head_limit": 1}, "first 1 of 4 files")
	b.fails("Grep", args{"pattern": "f("}, "backslash")
	b.fails("Grep", args{"pattern": `a\nb`}, "span lines")
	b.fails("Grep", args{"pattern": "a", "glob": "[x"}, "not a valid glob")
	b.fails("Grep", args{"pattern": "a", "output_mode": "lines"}, "output_mode must be")
	b.fails("Grep", args{"pattern": "a", "path": "bin"}, "binary")
}

func TestGrepTellsNothingAboutClosedFiles(t *testing.T) {
	b := project(t)
	b.equal(b.ok("Grep", args{"pattern": "secret", "output_mode": "count"}), b.ok("Grep", args{"pattern": "wrong guess", "output_mode": "count"}))
	b.fails("Grep", args{"pattern": "needle", "path": ".env"}, "it is a secret")
	b.ok("Grep", args{"pattern": "needle", "path": "vault", "output_mode": "content"}, "No matches")
}

func TestGrepShowsContextAsRipgrepDoes(t *testing.T) {
	rg := testenv.Need(t, "rg")
	b := newBench(t)
	testenv.Property(t, func(t *rapid.T) {
		// Long lines spread the file over several of the scanner's chunks.
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"hit\n", "no\n", "\n", strings.Repeat("."+strings.Repeat("x", 398)+"\n", 163)}), 0, 15)
		b.put("f", strings.Join(lines.Draw(t, "lines"), "")+"hit")
		before, after := rapid.IntRange(0, 3).Draw(t, "before"), rapid.IntRange(0, 3).Draw(t, "after")
		oracle := exec.Command(rg, "--no-config", "-Hn", "--no-heading", fmt.Sprint("-B", before), fmt.Sprint("-A", after), "hit", "f")
		oracle.Dir = b.dir
		want, err := oracle.Output()
		if got := b.ok("Grep", args{"pattern": "hit", "-B": before, "-A": after, "output_mode": "content"}); err != nil || got+"\n" != string(want) {
			t.Fatalf("got\n%s\nwant\n%s%v", got, want, err)
		}
	})
}

func TestGlob(t *testing.T) {
	b := project(t)
	b.must(os.Chtimes(b.path("a.go"), time.Time{}, time.Now().Add(-time.Hour)))
	b.equal(b.ok("Glob", args{"pattern": "**/*.go"}), "src/b.go\na.go")
	b.equal(b.ok("Glob", args{"pattern": "*.go"}), "a.go")
	b.equal(b.ok("Glob", args{"pattern": "*/*.txt"}), "src/c.txt")
	b.equal(b.ok("Glob", args{"pattern": "../*.go", "path": "src"}), "a.go")
	b.equal(b.ok("Glob", args{"pattern": filepath.ToSlash(b.dir) + "/build/*"}), "build/out.go")
	b.ok("Glob", args{"pattern": "*.log"}, "No file matches", "Ignore files left out 2 paths")
	b.ok("Glob", args{"pattern": "scr/*.go"}, "No file matches")
	b.fails("Glob", args{"pattern": "*", "path": "a.go"}, "not a folder")
	b.fails("Glob", args{"pattern": "../*"}, "outside the workspace")
	for i := range maxGlobbed + 1 {
		b.put(fmt.Sprint("many/", i), "")
	}
	b.ok("Glob", args{"pattern": "many/*"}, "newest 200 of 201")
}

func TestLS(t *testing.T) {
	b := project(t)
	b.equal(b.ok("LS", args{}), ".github/\nsrc/\nvault/\n.env\t14 bytes\n.gitignore\t13 bytes\na.go\t24 bytes\nbin\t7 bytes\n[2 more that git ignores]")
	b.fails("LS", args{"path": ".."}, "outside the workspace")
}

// BenchmarkGrep searches Go's own source, taking turns with ripgrep so that load affects both alike.
func BenchmarkGrep(tb *testing.B) {
	rg := testenv.Need(tb, "rg")
	goroot, err := exec.Command(testenv.Need(tb, "go"), "env", "GOROOT").Output()
	if err != nil {
		tb.Fatal(err)
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	if err != nil {
		tb.Fatal(err)
	}
	b := benchIn(tb, dir)
	for _, pattern := range []string{
		`ErrUnexpectedEOF`, `return`, `interest`, `(?i)deadline`, `(?i)content-type`, `(?i)session`, `func \w+Handler\(`,
		`TODO|FIXME|XXX`, `(?i)mutex|channel|socket|signal`, `^\s*type \w+ interface`, `[A-Z]{8}_[0-9]+`, `\w{30}\s+\w{10}`,
	} {
		tb.Run(pattern, func(tb *testing.B) {
			var ours, theirs time.Duration
			for tb.Loop() {
				start := time.Now()
				b.ok("Grep", args{"pattern": pattern, "output_mode": "count"})
				middle := time.Now()
				_, _ = exec.Command(rg, "--no-config", "--hidden", "-c", pattern, dir).Output() // 1 means no match
				ours, theirs = ours+middle.Sub(start), theirs+time.Since(middle)
			}
			tb.ReportMetric(float64(ours)/float64(tb.N), "ns/op")
			tb.ReportMetric(float64(ours)/float64(theirs), "x-ripgrep")
		})
	}
}

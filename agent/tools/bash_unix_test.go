//go:build unix

package tools

import (
	"context"
	"errors"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox"
)

func shell(tb testing.TB, pairs ...string) *bench {
	b := newBench(tb, pairs...)
	if level := b.set.Box.Level(); !level.Confined {
		testenv.Lacks(tb, "a sandbox: "+level.Detail)
	}
	return b
}

func line(command string) args { return args{"command": command} }

func TestBash(t *testing.T) {
	b := shell(t, "a/b/f", "")
	var live strings.Builder
	b.env.Output = &live
	b.equal(b.ok("Bash", line(`echo out; echo err >&2; printf '\033[31mred\033[0m \377'`)), "out\nerr\nred \uFFFD")
	b.has(live.String(), "out\nerr\n")
	b.equal(b.ok("Bash", line("true")), "[No output]")
	b.fails("Bash", line("echo so far; exit 3"), "so far\nexit code 3")

	b.ok("Bash", line("cd a/b"), "working folder is now "+b.path("a/b"))
	b.equal(b.ok("Bash", line("ls")), "f")
	b.ok("Read", args{"file_path": "f"}, "is empty")
	b.must(os.RemoveAll(b.path("a/b")))
	b.equal(b.ok("Bash", line("pwd")), b.path("a"))
}

func TestBashPassesOnRefusals(t *testing.T) {
	testenv.Linux(t, "a sandbox that reports what it refuses")
	b := shell(t, ".env", "KEY=hidden\n")
	if result := b.fails("Bash", line("cat .env"), "NOT hidden"); len(result.Process.Refusals) == 0 {
		t.Error("the refusal was not passed on")
	}
}

func TestBashNeverHangs(t *testing.T) {
	b := shell(t)
	b.fails("Bash", line("read -p 'Sure? ' answer"), "exit code 1")
	b.fails("Bash", line("$EDITOR f"), "exit code")
	b.ok("Bash", line("seq 500 | $PAGER"), "500")
	b.equal(b.ok("Bash", line("sleep 600 & echo done")), "done")
	b.fails("Bash", args{"command": "echo started; sleep 600", "timeout": 1500}, "started", "timed out after 1.5s")

	tool, env, c := b.prepare("Bash", line("sleep 600"))
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, cancel)
	if _, err := tool.Run(ctx, env, c); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
}

func TestWaitingForTheUserIsNotTimed(t *testing.T) {
	ctx, reach, cancel := withPatience(t.Context(), 500*time.Millisecond, func(context.Context, string, int) sandbox.Passage {
		time.Sleep(700 * time.Millisecond)
		return sandbox.Passage{}
	})
	defer cancel()
	if reach(ctx, "example.com", 443); ctx.Err() != nil {
		t.Fatal("timed out during the question")
	}
	if <-ctx.Done(); !errors.Is(context.Cause(ctx), errTimeout) {
		t.Error(context.Cause(ctx))
	}
}

func TestLongOutputCanBeOpenedLater(t *testing.T) {
	b := shell(t)
	for _, last := range []string{"10000", "200000"} {
		text := b.ok("Bash", line("seq "+last), "1\n2\n", "\n"+last, "NOT \n5000\n")
		if len(text) > headSize+tailSize+300 {
			t.Errorf("%d bytes", len(text))
		}
		saved := regexp.MustCompile(`all of it in (\S+)\]`).FindStringSubmatch(text)[1]
		b.ok("Read", args{"file_path": saved, "offset": 5000, "limit": 1}, "5000\t5000\n", last+" lines")
	}
}

func TestOutputOfAnyLengthKeepsItsEnds(t *testing.T) {
	b := newBench(t)
	for _, limit := range []int{keptHead, headSize + tailSize, keptHead + keptTail, keptHead + 2*keptTail} {
		for length := limit - 1; length <= limit+1; length++ {
			printed := "start" + strings.Repeat("123456789\n", length)[:length-len("startend")] + "end"
			out := &output{set: b.set}
			for chunk := range slices.Chunk([]byte(printed), 4096) {
				_, _ = out.Write(chunk)
			}
			text := out.take()
			if !strings.HasPrefix(text, "start") || !strings.HasSuffix(text, "end") || length <= headSize+tailSize && text != printed {
				t.Errorf("of %d bytes, %d are left, ending in %q", length, len(text), text[len(text)-10:])
			}
		}
	}
}

func TestNoCutSplitsASecret(t *testing.T) {
	b := newBench(t)
	for _, repeats := range []int{900, 1500, 9000} {
		for _, colour := range []string{"", strings.Repeat("\x1b[0m", 100)} {
			for pad := range 8 {
				out := &output{set: b.set}
				_, _ = out.Write([]byte(strings.Repeat("-", 5*pad) + strings.Repeat(secret+colour+" ", repeats) + strings.Repeat("-", 5*pad)))
				b.has(b.set.Redact(out.take()), "NOT hunter", "NOT staple")
			}
		}
	}
	out := &output{set: b.set}
	_, _ = out.Write([]byte("key " + secret[:9]))
	out.takeLines()
	_, _ = out.Write([]byte(secret[9:] + "\n"))
	b.has(b.set.Redact(out.takeLines()), "key [REDACTED")
}

func TestAFloodCostsLittleMemoryScreenOrDisk(t *testing.T) {
	b := newBench(t)
	var live strings.Builder
	chunk := []byte(strings.Repeat("0123456789abcde\n", 2048))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	for range 5 {
		out := &output{set: b.set, live: newThrottle(&live)}
		for range 400 << 20 / len(chunk) {
			_, _ = out.Write(chunk)
		}
		b.has(out.take(), "400.0 MB of output", "its first 64.0 MB")
	}
	runtime.ReadMemStats(&after)
	allowed := (5 + int(time.Since(start)/liveInterval)) * (liveBudget + 10)
	if live.Len() > allowed || after.TotalAlloc-before.TotalAlloc > uint64(20<<20+8*allowed) {
		t.Errorf("streamed %d bytes, allocated %d", live.Len(), after.TotalAlloc-before.TotalAlloc)
	}
	if kept, _ := os.ReadDir(b.set.Box.Scratch()); len(kept) != maxSpills/maxSpill {
		t.Errorf("kept %v", kept)
	}
}

func TestBackgroundCommands(t *testing.T) {
	b := shell(t)
	await := func(text, id, wanted string) string {
		for start := time.Now(); !strings.Contains(text, wanted); {
			result, err := b.run("BashOutput", args{"id": id})
			if text += result.Text; err != nil {
				text += err.Error()
			}
			if time.Since(start) > time.Minute {
				t.Fatalf("no %q in %q", wanted, text)
			}
		}
		return text
	}
	background := func(command string) string {
		result, err := b.run("Bash", args{"command": command, "run_in_background": true})
		if err != nil {
			return result.Text + err.Error()
		}
		return result.Text
	}
	server := testenv.Need(t, "python3") + " -m http.server --bind 127.0.0.1 0"
	port := regexp.MustCompile(`port (\d+)`).FindStringSubmatch(await(background(server), "bg1", "/) ..."))[1]
	fetch := line(`exec 3<>/dev/tcp/127.0.0.1/` + port + ` && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && head -1 <&3`)
	b.ok("Bash", fetch, "200 OK")
	b.has(await("", "bg1", "GET /"), "NOT Serving")
	b.ok("BashOutput", args{"id": "bg1", "stop": true}, "bg1 was stopped")
	b.fails("Bash", fetch)

	await(background("no-such-program"), "bg2", "exit code 127")
	await(background("trap '' TERM; echo deaf; sleep 600"), "bg3", "deaf")
	b.ok("BashOutput", args{"id": "bg3", "stop": true}, "stopped")
	background("sleep 600")
	b.fails("BashOutput", args{"id": "7"}, "Running: bg4 (sleep 600)")
	b.set.Close()
	b.fails("BashOutput", args{"id": "bg4"}, "ended")
}

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-agent/belay/internal/testenv"
)

// stopwatch is a model that answers at once, and times belay between its answers. Unlike the
// mock it doesn't read the requests, which would be most of what it measured.
type stopwatch struct {
	mu       sync.Mutex
	command  string
	calls    int
	since    time.Time
	waits    []time.Duration
	firstLen int64
}

func (s *stopwatch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	if r.URL.Path != "/v1/messages" {
		http.NotFound(w, r)
		return
	}
	size, _ := io.Copy(io.Discard, r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waits = append(s.waits, arrived.Sub(s.since)); len(s.waits) == 1 {
		s.firstLen = size
	}
	block := `{"type":"text","text":"done"}`
	if n := len(s.waits); n <= s.calls {
		block = fmt.Sprintf(`{"type":"tool_use","id":"c%d","name":"Bash","input":{"command":%q}}`, n, fmt.Sprintf(s.command, n))
	}
	w.Header().Set("Content-Type", "text/event-stream")
	s.since = time.Now()
	for _, event := range []string{
		`{"type":"message_start","message":{"usage":{"input_tokens":100}}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`, `{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`,
	} {
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
}

// timeCalls has run drive one prompt of so many calls for each round, and reports the medians.
func timeCalls(b *testing.B, w *world, calls int, command string, run func()) {
	watch := &stopwatch{command: command, calls: calls}
	server := httptest.NewServer(watch)
	defer server.Close()
	w.env = append(slices.Clone(w.env), "BELAY_PROVIDER=gateway", "BELAY_FORMAT=anthropic-message", "BELAY_BASE_URL="+server.URL, "BELAY_MODEL=m", "BELAY_API_KEY="+apiKey)
	var starts, firsts, others []time.Duration
	for b.Loop() {
		watch.mu.Lock()
		watch.waits, watch.since = nil, time.Now()
		watch.mu.Unlock()
		run()
		if len(watch.waits) != calls+1 {
			b.Fatalf("%d requests for %d calls", len(watch.waits), calls)
		}
		starts, firsts, others = append(starts, watch.waits[0]), append(firsts, watch.waits[1]), append(others, watch.waits[2:]...)
	}
	for unit, times := range map[string][]time.Duration{"ms-to-request": starts, "ms-first-call": firsts, "ms/call": others} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, unit)
	}
	b.ReportMetric(float64(watch.firstLen), "request-bytes")
}

const reading, writing = "echo %d", "echo %d | tee out.txt"

func headless(b *testing.B, w *world) func() {
	return func() {
		if o := w.run(0, "-p", "go", "--permission-mode", "auto", "--max-turns", "5000"); o.stderr != "" {
			b.Fatal(o.stderr)
		}
	}
}

// repository has so many committed files, and a secret.
func repository(b *testing.B, files int) *world {
	w := newWorld(b, ".gitignore", ".env\n", ".env", "TOKEN=speed-canary-123\n")
	for i := range files {
		w.write(fmt.Sprintf("p%d/m%d/f%d.go", i/1000, i/20, i), fmt.Sprintln("package m //", i))
	}
	testenv.Git(b, w.work, "init", "-q")
	testenv.Git(b, w.work, "config", "gc.auto", "0")
	testenv.Git(b, w.commit().work, "repack", "-adq")
	return w
}

func BenchmarkCalls(b *testing.B) {
	for _, files := range []int{10, 100_000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			w := repository(b, files)
			b.Run("reading", func(b *testing.B) { timeCalls(b, w, 30, reading, headless(b, w)) })
			b.Run("writing", func(b *testing.B) { timeCalls(b, w, 10, writing, headless(b, w)) })
			b.Run("git-status", func(b *testing.B) {
				for b.Loop() {
					testenv.Git(b, w.work, "status")
				}
			})
		})
	}
	b.Run("2000-calls", func(b *testing.B) {
		w := repository(b, 10)
		timeCalls(b, w, 2000, reading, headless(b, w))
	})
	b.Run("10000-rules", func(b *testing.B) {
		w := withRules(repository(b, 10), 10_000)
		timeCalls(b, w, 30, reading, headless(b, w))
	})
	b.Run("repl", func(b *testing.B) {
		w := repository(b, 10)
		w.stdin = "go\n"
		timeCalls(b, w, 30, reading, func() { w.run(0, "repl") })
	})
	b.Run("acp", func(b *testing.B) {
		w := repository(b, 10)
		timeCalls(b, w, 30, reading, func() {
			e := w.editor(nil)
			e.prompt(b, e.open(w), sdk.StopReasonEndTurn)
			e.hangUp()
		})
	})
}

func withRules(w *world, n int) *world {
	var allow, deny []string
	for i := range n / 4 {
		allow = append(allow, fmt.Sprintf("Bash(tool%d run:*)", i), fmt.Sprintf("Network(h%d.example.com)", i))
		deny = append(deny, fmt.Sprintf("Bash(bad%d x:*)", i), fmt.Sprintf("Read(dir%d/**)", i))
	}
	config, _ := json.MarshalIndent(args{"permissions": args{"allow": allow, "deny": deny}}, "", " ")
	return w.tools(string(config))
}

// BenchmarkSubcommands times whole runs, with a few rules and with many.
func BenchmarkSubcommands(b *testing.B) {
	for _, rules := range []int{12, 10_000} {
		w := withRules(repository(b, 10), rules).script(bash("echo a"))
		log := w.run(0, "-p", "go", "--output-format", "json").result(b).AuditLog
		for _, line := range []string{
			"--version", "settings", "sessions", "doctor", "run -- true", "policy check ls", "policy show", "policy lint",
			"audit verify LOG", "audit replay LOG", "audit report LOG",
		} {
			b.Run(fmt.Sprintf("%d-rules/%s", rules, line), func(b *testing.B) {
				for b.Loop() {
					w.run(0, strings.Fields(strings.Replace(line, "LOG", log, 1))...)
				}
			})
		}
	}
}

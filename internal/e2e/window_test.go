package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

// reader is a world whose model reads a file of 9 KB eight times, but answers its nth request with odd.
func reader(t *testing.T, n int, odd mock.Turn, usage providers.Usage) *world {
	requests := 0
	return newWorld(t, "big.txt", strings.Repeat(strings.Repeat("word ", 18)+"\n", 100)).serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		if len(r.Tools) == 0 {
			return mock.Turn{Text: "a summary"}
		}
		if requests++; requests == n {
			return odd
		} else if requests > 8 {
			return mock.Turn{Text: "finished"}
		}
		return mock.Turn{Calls: calls("Read", args{"file_path": "big.txt"}).Calls, Usage: usage}
	}))
}

func settingsFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "settings.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheUsersLimitsHold(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		overflow int
		usage    providers.Usage
	}{
		"after an error names a larger window": {settings: `{"contextLimit": 14000}`, overflow: 2},
		"when the server's count is too low":   {settings: `{"contextLimit": 14000}`, usage: providers.Usage{Input: 100, Output: 10}},
		"compactAt in tokens":                  {settings: `{"compactAt": 9000}`},
	} {
		w := reader(t, c.overflow, mock.Turn{Status: 400, Error: "maximum context length is 200000 tokens"}, c.usage)
		w.run(0, "-p", "go", "--settings", settingsFile(t, c.settings))
		for i, r := range w.model.Requests() {
			if len(r.Body) > 42_000 {
				t.Errorf("%s: request %d has %d bytes", name, i, len(r.Body))
			}
		}
	}
}

func TestAPartlyKnownCostIsLeftOut(t *testing.T) {
	w := reader(t, 0, mock.Turn{}, providers.Usage{})
	o := w.run(0, "-p", "go", "-v", "--output-format", "json", "--model", "unpriced", "--model-fast", "claude-haiku-5-5",
		"--settings", settingsFile(t, `{"compactAt": 5000}`))
	contains(t, o.stderr, "claude-haiku-5-5, on the side", "$0.")
	var result map[string]json.RawMessage
	if err := json.Unmarshal([]byte(o.stdout), &result); err != nil || string(result["total_cost_usd"]) != "null" {
		t.Errorf("got %s, %v", o.stdout, err)
	}
}

func TestTheFastModelContinuesOnlyWhatFitsIt(t *testing.T) {
	for window, want := range map[int]string{200_000: "fast", 8000: "main"} {
		w := reader(t, 5, mock.Turn{Text: "half", Length: true}, providers.Usage{})
		w.run(0, "-p", "go", "--model", "main", "--model-fast", "fast",
			"--settings", settingsFile(t, fmt.Sprintf(`{"models": {"fast": {"contextLimit": %d}}}`, window)))
		if next := w.model.Requests()[5]; next.Model != want || bytes.Contains(next.Body, []byte("[folded")) {
			t.Errorf("with a window of %d, %s was sent %d bytes", window, next.Model, len(next.Body))
		}
	}
}

func TestWithNoFastModelTheOneInUseSummarises(t *testing.T) {
	w := newWorld(t).script()
	w.stdin = "hello\n/model other\n/compact\n"
	w.run(0, "repl")
	if last := w.last(); len(last.Tools) > 0 || last.Model != "other" {
		t.Errorf("the last request went to %s, with the tools %v", last.Model, last.Tools)
	}
}

func TestAnOverflowThatNamesNoSizeTeachesTheWindow(t *testing.T) {
	const limit = 120_000
	var refusals, reads atomic.Int32
	w := newWorld(t, "big.txt", strings.Repeat(strings.Repeat("word ", 18)+"\n", 100)).serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		switch {
		case len(r.Body) > limit:
			refusals.Add(1)
			return mock.Turn{Status: 400, Error: "Input is too long for requested model."}
		case len(r.Tools) == 0 || reads.Add(1) > 40:
			return mock.Turn{Text: "finished"}
		}
		return calls("Read", args{"file_path": "big.txt", "limit": 100 + reads.Load()})
	}))
	if contains(t, w.run(0, "-p", "go").stdout, "finished"); refusals.Load() != 1 {
		t.Errorf("the server refused %d requests, want 1", refusals.Load())
	}
}

func TestAnOverflowThatShorteningDoesNotCureTeachesNothing(t *testing.T) {
	var cured atomic.Bool
	w := newWorld(t).serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		if cured.Load() || bytes.Contains(r.Body, []byte("second prompt")) {
			cured.Store(true)
			return mock.Turn{Text: "fine"}
		}
		return mock.Turn{Status: 400, Error: "Input is too long for requested model."}
	}))
	w.stdin = "first prompt\nsecond prompt\n"
	_, wait := w.start("repl")
	contains(t, wait().stdout, "fine")
	if first, last := w.model.Requests()[0], w.last(); len(last.Tools) != len(first.Tools) {
		t.Errorf("the tools went from %v to %v, as for a tiny window", first.Tools, last.Tools)
	}
}

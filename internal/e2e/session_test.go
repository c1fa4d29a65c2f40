package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

func TestSessionsResume(t *testing.T) {
	w := newWorld(t).script(mock.Turn{Thinking: "hm", Calls: bash("echo marker-one").Calls})
	first := w.run(0, "-p", "first job", "--output-format", "json").result(t).SessionID
	w.run(0, "-p", "named job", "--session", "work")

	// Each resumes in another format, as after a change of provider.
	w.run(0, "-p", "again", "-r", first[:8], "--format", "openai-response")
	contains(t, string(w.last().Body), "first job", "marker-one")
	w.run(0, "-p", "more", "-c", "--format", "openai-chat")
	contains(t, string(w.last().Body), "first job", "marker-one", "again")
	w.run(0, "-p", "more", "--session", "work")
	contains(t, string(w.last().Body), "named job")
	lacks(t, string(w.last().Body), "first job")

	contains(t, w.run(0, "sessions").stdout, first, "first job", "work", mock.Model)
	contains(t, w.run(2, "-p", "go", "-r", "zzz").stderr, "belay sessions")
	stored, _ := filepath.Glob(filepath.Join(w.belayHome, "projects", "*", first+".jsonl"))
	if info, err := os.Stat(stored[0]); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the session is not private: %v, %v", info, err)
	}
}

func TestAnInterruptLeavesEveryCallWithAResult(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		w := newWorld(t).script(mock.Turn{Calls: slices.Concat(bash("echo so-far; touch began; sleep 600").Calls, bash("touch second").Calls)})
		cmd, wait := w.start("-p", "-y", "go")
		eventually(t, "the command", func() bool { return w.exists("began") })
		contains(t, w.run(2, "-p", "-c", "too").stderr, "another belay process")
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if o := wait(); signal != syscall.SIGKILL && o.code != 130 {
			t.Errorf("%v: %+v", signal, o)
		}
		w.run(0, "-p", "-c", "go on")
		results := w.results(2)
		if signal == syscall.SIGKILL {
			errored(t, results[0], "may or may not have run")
		} else {
			errored(t, results[0], "so-far", "interrupted")
			errored(t, results[1], "Not run")
		}
		if w.exists("second") {
			t.Errorf("%v: a call ran after the interrupt", signal)
		}
	}
}

func TestASessionSurvivesKillsAtRandomMoments(t *testing.T) {
	n := 0
	w := newWorld(t).serve(mock.StartFunc(func(r mock.Request) mock.Turn {
		if n++; len(r.Tools) == 0 || strings.Contains(r.Messages[len(r.Messages)-1].Text(), "finish") {
			return mock.Turn{Text: "done"}
		}
		return bash(fmt.Sprintf("echo %d >> log", n))
	}))
	w.run(0, "-p", "finish", "--session", "s")
	random := rand.New(rand.NewPCG(1, 2))
	for range 10 {
		cmd, wait := w.start("-p", "-y", "work", "--session", "s")
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
		_ = cmd.Process.Kill() // it may have ended by itself
		wait()
	}
	w.run(0, "-p", "finish", "--session", "s")
	if ran := 0; w.exists("log") {
		if ran = strings.Count(w.read("log"), "\n"); len(w.last().Results()) < ran {
			t.Errorf("%d commands ran, but the session knows %d", ran, len(w.last().Results()))
		}
	}
}

func TestALongSessionFitsASmallWindow(t *testing.T) {
	for i, format := range providers.Formats() {
		turn, summaries := 0, 0
		w := newWorld(t).serve(mock.StartFunc(func(r mock.Request) mock.Turn {
			if len(r.Tools) == 0 {
				if summaries++; summaries%2 == i%2 {
					return mock.Turn{Status: 400, Error: "the summary fails"}
				}
				return mock.Turn{Text: "the running summary"}
			}
			switch turn++; {
			case turn == 1:
				return calls("Write", args{"file_path": "early.txt", "content": "x"})
			case turn%20 == 0:
				return bash("seq 1 100000") // larger than the window
			case turn < 90:
				return mock.Turn{Thinking: "hm", Text: strings.Repeat("words ", 60), Calls: bash(fmt.Sprintf("seq %d 400", turn)).Calls}
			}
			return mock.Turn{Text: "finished"}
		}))
		w.model.SetWindow(8192)
		if o := w.run(0, "-p", "-y", "always use tabs", "--format", string(format)); o.stdout != "finished\n" || summaries < 2 {
			t.Errorf("%s: stdout %q after %d summaries", format, o.stdout, summaries)
		}
		contains(t, string(w.last().Body), "always use tabs", "early.txt", "the running summary", "seq 89 400")
	}
}

func TestAnOverflowIsCompactedAndRetried(t *testing.T) {
	w := newWorld(t).script(bash("seq 1 4000"), bash("seq 2 4000"), mock.Turn{Overflow: 9000}, mock.Turn{Text: "recovered"})
	if o := w.run(0, "-p", "go"); o.stdout != "recovered\n" {
		t.Errorf("got %+v", o)
	}
	requests := w.model.Requests()
	if before, after := len(requests[2].Body), len(w.last().Body); after >= before {
		t.Errorf("the request went from %d to %d bytes", before, after)
	}
}

func TestAPromptTooLongForTheWindowDoesNotEndTheSession(t *testing.T) {
	w := newWorld(t).script()
	w.model.SetWindow(8192)
	w.stdin = strings.Repeat("far too long ", 10_000)
	contains(t, w.run(1, "-p", "read this").stderr, "larger window")
	w.stdin = ""
	w.run(0, "-p", "-c", "shorter")
}

// The mock refuses what real servers do, so any run of changes that it takes is a valid request.
func TestAnyRunOfViewChangesIsAccepted(t *testing.T) {
	listed := regexp.MustCompile(`(?m)^(\d+) \w+, \d+ bytes`)
	for seed, format := range providers.Formats() {
		random, turn, changed := rand.New(rand.NewPCG(uint64(seed), 7)), 0, 0
		ids := [][]string{{"", "1"}}
		w := newWorld(t).serve(mock.StartFunc(func(r mock.Request) mock.Turn {
			if len(r.Tools) == 0 {
				return mock.Turn{Text: "summary"}
			}
			if results := r.Results(); len(results) > 1 {
				if found := listed.FindAllStringSubmatch(results[len(results)-1].Text, -1); found != nil {
					ids = found
				}
			}
			if turn++; turn > 150 {
				return mock.Turn{Text: "finished"}
			}
			actions := []string{"list", "list", "pin", "archive", "remove", "restore", "open", "branch", "return"}
			var id int
			_, _ = fmt.Sscan(ids[random.IntN(len(ids))][1], &id)
			change := calls("Context", args{"action": actions[random.IntN(len(actions))], "id": id, "text": fmt.Sprint("note ", turn)})
			changed += strings.Count(string(r.Body), "is archived") + strings.Count(string(r.Body), "has ended")
			return mock.Turn{Thinking: "hm", Calls: slices.Concat(calls("LS", args{}).Calls, change.Calls)}
		}))
		w.model.SetWindow(16_000)
		if o := w.run(0, "-p", "go", "--format", string(format)); o.stdout != "finished\n" || changed == 0 {
			t.Errorf("%s: stdout %q, %d changes seen", format, o.stdout, changed)
		}
	}
}

func TestASideTaskLeavesOnlyItsSummary(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).script(
		calls("Context", args{"action": "branch", "text": "look around"}),
		bash("echo noisy-$((1+1)) | tee made.txt"),
		calls("Context", args{"action": "return", "text": "found nothing"}))
	w.run(0, "-p", "-y", "go")
	contains(t, string(w.last().Body), "found nothing", "made.txt")
	lacks(t, string(w.last().Body), "noisy-2")
	contains(t, w.read("made.txt"), "noisy-2")
}

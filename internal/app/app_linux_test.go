package app

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
	"github.com/belay-agent/belay/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

// live has an app meet a cut stream, every kind of call and two interrupts, and closes it.
func live(t *testing.T, dir string) {
	call := func(tool string, input any) mock.Turn {
		return mock.Turn{Calls: []mock.Call{{Name: tool, Input: input}}}
	}
	model, err := mock.Start(
		mock.Turn{Text: "cut", Cut: true},
		call("Bash", `{"command": "sleep 600", "run_in_background": true}`),
		call("Bash", `{"command": "echo x > made.txt"}`),
		call("Bash", `{"command": "sleep 600", "timeout": 20}`),
		call("Grep", `{"pattern": "x"}`),
		call("Write", `{"file_path": "made.txt", "content": "y"}`),
		call("Task", `{"prompt": "look"}`), call("LS", `{}`), mock.Turn{Text: "seen"},
		call("Bash", `{"command": "echo interrupt; sleep 600"}`),
		mock.Turn{Text: "interrupt", Stall: true})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	a, err := Open(Options{Dir: dir, Mode: "auto", Config: config.Flags{Provider: "gateway", Format: "anthropic-message", BaseURL: model.URL, Model: mock.Model}})
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		ctx, interrupt := context.WithCancel(t.Context())
		a.Attach(func(e event.Event) {
			output, _ := e.Body.(event.Output)
			if text, _ := e.Body.(event.Text); output.Delta != "" && output.Delta[0] == 'i' || text.Delta != "" && text.Delta[0] == 'i' {
				interrupt()
			}
		}, nil)
		if err := a.Prompt(ctx, "go"); ctx.Err() == nil {
			t.Fatalf("the prompt ended before the interrupt: %v", err)
		}
		interrupt()
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestNoDescriptorOrGoroutineOutlivesTheApp(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("BELAY_HOME", filepath.Join(home, ".belay"))
	testenv.Write(t, home, "project/.env", "TOKEN=leak-canary-123")
	count := func() (descriptors, goroutines int) {
		open, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(open), runtime.NumGoroutine()
	}
	live(t, filepath.Join(home, "project")) // the runtime keeps a few of each from their first use
	descriptors, goroutines := count()
	for range 3 {
		live(t, filepath.Join(home, "project"))
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		d, g := count()
		if d <= descriptors && g <= goroutines {
			return
		}
		if time.Now().After(deadline) {
			stacks := make([]byte, 1<<16)
			t.Fatalf("%d descriptors became %d, and %d goroutines %d:\n%s", descriptors, d, goroutines, g, stacks[:runtime.Stack(stacks, true)])
		}
	}
}

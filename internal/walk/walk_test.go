package walk

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox/files"
)

func TestWalk(t *testing.T) {
	dir := t.TempDir()
	for i := range 5 * batch {
		testenv.Write(t, dir, fmt.Sprintf("flat/%d", i), "", fmt.Sprintf("%d/deep/f", i), "", fmt.Sprintf("%d/skip/f", i), "")
	}
	root, err := files.OpenDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()

	var mu sync.Mutex
	visits := map[string]int{}
	err = Walk(t.Context(), root, Options{}, func(e Entry) bool {
		if _, err := e.Dir.Lstat(e.Name); err != nil {
			t.Errorf("the folder of %s is not open: %v", e.Rel, err)
		}
		mu.Lock()
		defer mu.Unlock()
		if visits[e.Rel]++; visits[e.Rel] > 1 {
			t.Errorf("%s was visited twice", e.Rel)
		}
		return e.Name != "skip"
	})
	if want := 1 + 5*5*batch; err != nil || len(visits) != want || visits["7/deep/f"] != 1 {
		t.Errorf("%d entries, want %d: %v", len(visits), want, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	err = Walk(ctx, root, Options{}, func(e Entry) bool {
		if cancel(); e.Name == "f" {
			t.Error("the walk went on after it was cancelled")
		}
		return true
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

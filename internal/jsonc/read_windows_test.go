package jsonc

import (
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestReadingWaitsForAFileThatIsHeldElsewhere(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, "tools.json", "{}")
	path := filepath.Join(dir, "tools.json")
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		t.Fatal(err)
	}
	const shareNothing = 0
	held, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, shareNothing, nil, syscall.OPEN_EXISTING, 0, 0)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		if _, err := ReadFile(path); err == nil {
			t.Error("a file that stays held was read")
		}
		time.AfterFunc(100*time.Millisecond, func() { _ = syscall.CloseHandle(held) })
		if data, err := ReadFile(path); err != nil || string(data) != "{}" {
			t.Errorf("got %q, %v", data, err)
		}
	})
}

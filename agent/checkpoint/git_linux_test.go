package checkpoint

import (
	"os"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestStorageOnAnotherFileSystem(t *testing.T) {
	f, git := committed(t)
	git("gc")
	var err error
	if f.storage, err = os.MkdirTemp("/dev/shm", "checkpoint"); err != nil {
		testenv.Lacks(t, "a writable /dev/shm")
	}
	defer os.RemoveAll(f.storage)
	f.Store = f.open("one")
	defer f.Close()
	want := f.tree()
	f.call(func() { f.remove(".git"); f.remove("src") })
	f.apply(f.Undo())
	f.is(want)
	git("fsck", "--strict")
}

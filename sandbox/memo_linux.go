package sandbox

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/natefinch/atomic"
	"golang.org/x/sys/unix"
)

const (
	// worthSaving is how much a scan must have read afresh, in names, for its memo to be written.
	worthSaving = 4096
	// coarsestClock is how long a folder's change time may stand still on any local file system.
	coarsestClock = 2 * time.Second
)

// memo carries from one run to the next what a scan needs of each folder in the workspace: the folders
// in it and the names that a pattern matches. It holds while the folder's change time does, which no command can set.
type memo struct {
	file string
	// basis changes with all else that a scan's result depends on.
	basis  string
	device uint64
	// settled is the latest change time that can't hide another change.
	settled time.Time
	// before and now hold listings by the stamps of their folders. A listing is a slash, and a kind, a name and a slash for each entry.
	before map[string]string

	mu    sync.Mutex
	now   map[string]string
	fresh int
}

// openMemo returns nil where change times can't be relied on. An overlay's don't tell of its lower layers.
func (b *Box) openMemo() *memo {
	var root, self unix.Stat_t
	var system unix.Statfs_t
	if b.opts.MemoFile == "" || unix.Lstat(b.workspace, &root) != nil || unix.Stat("/proc/self/exe", &self) != nil ||
		!isLocal(b.workspace) || unix.Statfs(b.workspace, &system) != nil || system.Type == unix.OVERLAYFS_SUPER_MAGIC {
		return nil
	}
	patterns := b.matcher()
	m := &memo{
		file: b.opts.MemoFile, basis: fmt.Sprintf("%s %t %q %#v", stamp(&self), patterns.fold, patterns.followed, patterns.hidden), device: root.Dev,
		settled: time.Now().Add(-coarsestClock), before: map[string]string{}, now: map[string]string{},
	}
	data, _ := os.ReadFile(m.file)
	if sum, body, _ := strings.Cut(string(data), "\n"); sum == m.sum(body) {
		for record := range strings.SplitSeq(body, "\x00\x00") {
			if key, listing, ok := strings.Cut(record, "\x00"); ok {
				m.before[key] = listing
			}
		}
	}
	return m
}

func (m *memo) sum(body string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(m.basis+body))) }

func stamp(stat *unix.Stat_t) string {
	return strconv.FormatUint(stat.Dev, 36) + " " + strconv.FormatUint(stat.Ino, 36) + " " + strconv.FormatInt(stat.Ctim.Nano(), 36)
}

// read is a lister. It takes the stamp and the names from one descriptor, so that they belong together.
func (m *memo) read(dir string, each func(name string, kind fs.FileMode) (matters, more bool)) error {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	key := stamp(&stat) + dir
	if listing, ok := m.before[key]; ok {
		for entry := range strings.SplitSeq(listing, "/") {
			if entry != "" {
				each(entry[1:], memoKinds[entry[0]-'0'])
			}
		}
		m.keep(key, listing, 0)
		return nil
	}
	listing, names, whole := []byte{'/'}, folderCost, true
	err = readFolder(fdPath(fd), func(name string, kind fs.FileMode) bool {
		var matters bool
		if matters, whole = each(name, kind); matters {
			listing = fmt.Appendf(listing, "%d%s/", max(slices.Index(memoKinds, kind), 0), name)
		}
		names++
		return whole
	})
	if err == nil && whole && stat.Dev == m.device && time.Unix(stat.Ctim.Unix()).Before(m.settled) {
		m.keep(key, string(listing), names)
	}
	return err
}

// memoKinds are those that a scan tells apart.
var memoKinds = []fs.FileMode{0, fs.ModeDir, fs.ModeSymlink}

func (m *memo) keep(key, listing string, names int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now[key], m.fresh = listing, m.fresh+names
}

// save writes the memo if that pays. Without one the next scan is only slower.
func (m *memo) save() {
	if m.fresh < worthSaving {
		return
	}
	var body strings.Builder
	for key, listing := range m.now {
		body.WriteString(key + "\x00" + listing + "\x00\x00")
	}
	_ = os.MkdirAll(filepath.Dir(m.file), 0o700)
	_ = atomic.WriteFile(m.file, strings.NewReader(m.sum(body.String())+"\n"+body.String()))
}

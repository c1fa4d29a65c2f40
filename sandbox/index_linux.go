package sandbox

import (
	"bytes"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// smallTree is the budget within which a tree is scanned for every command rather than watched. The
	// workspace is watched in any case after fewScans: only a short run minds what watches cost at its end.
	smallTree, fewScans = 768, 6
	// maxWatched is how many large trees are watched.
	maxWatched = 8
	// clockTick is how long a folder's change time may stand still while the folder changes.
	clockTick = 20 * time.Millisecond
)

// index knows the hidden paths below the folders that commands may read, as of the time of asking.
type index struct {
	box *Box
	// scanning is set during the first scan of a large workspace.
	scanning atomic.Bool
	stopped  atomic.Bool
	scans    atomic.Int64
	saving   sync.WaitGroup

	mu    sync.Mutex
	trees map[string]*watchedTree
}

func (x *index) hidden(root string, floating bool) map[string]finding {
	x.mu.Lock()
	w := x.trees[root]
	full := len(x.trees) >= maxWatched
	x.mu.Unlock()
	if w != nil && w.floating == floating {
		return w.current()
	}
	budget := int64(smallTree)
	if x.box.opts.Single || full || w != nil {
		budget = math.MaxInt64
	} else if root == x.box.workspace && x.scans.Add(1) > fewScans {
		budget = 0
	}
	if s := x.box.newScan(budget, nil); x.run(s, root, floating) {
		return s.found
	}
	x.mu.Lock()
	if x.trees == nil {
		x.trees = map[string]*watchedTree{}
	}
	if x.trees[root] == nil {
		x.trees[root] = &watchedTree{index: x, root: root, floating: floating, inotify: -1}
	}
	x.mu.Unlock()
	return x.hidden(root, floating)
}

// run runs a scan, with the memo if it is a long one of the workspace.
func (x *index) run(s *scan, root string, floating bool) (complete bool) {
	b := x.box
	if root == b.workspace && floating && s.budget.Load() > smallTree {
		if m := b.openMemo(); m != nil {
			s.list = m.read
			defer func() { x.saving.Go(m.save) }()
		}
	}
	return s.run(root, b.matcher().at(root, floating))
}

func (x *index) stop() { x.stopped.Store(true) }

func (x *index) close() {
	x.saving.Wait()
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, w := range x.trees {
		w.mu.Lock()
		w.forget()
		w.mu.Unlock()
	}
}

// watchedTree keeps one scan's findings true, by looking again at only what has changed.
type watchedTree struct {
	index    *index
	root     string
	floating bool

	mu       sync.Mutex
	identity inode
	found    map[string]finding
	inotify  int
	// spare is how many more watches may be taken from the user's allowance.
	spare  int
	events []byte

	folders sync.Mutex
	watched map[int32]string
	// polled has the change times of the folders that inotify can't be asked about.
	polled map[string]unix.Timespec
}

func (w *watchedTree) current() map[string]finding {
	w.mu.Lock()
	defer w.mu.Unlock()
	var stat unix.Stat_t
	_ = unix.Lstat(w.root, &stat)
	if w.found == nil || w.identity != inodeOf(&stat) || !unchanged(w.polled) || !w.catchUp() {
		w.identity = inodeOf(&stat)
		w.rescan()
	}
	// No event tells that a link's target has appeared, or that a folder can be read again.
	for path, f := range maps.Clone(w.found) {
		if f.isLink || len(f.rules) == 0 {
			delete(w.found, path)
			w.look(path)
		}
	}
	return maps.Clone(w.found)
}

func (w *watchedTree) forget() {
	if w.inotify >= 0 {
		go unix.Close(w.inotify) // The kernel takes milliseconds over this.
	}
	w.inotify, w.found = -1, nil
}

func (w *watchedTree) rescan() {
	if w.root == w.index.box.workspace {
		w.index.scanning.Store(true)
		defer w.index.scanning.Store(false)
	}
	w.forget()
	w.found, w.watched, w.polled, w.spare = map[string]finding{}, map[int32]string{}, map[string]unix.Timespec{}, 0
	if fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
		allowance, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
		w.spare, _ = strconv.Atoi(strings.TrimSpace(string(allowance)))
		w.inotify, w.spare = fd, w.spare/4
	}
	w.look(w.root)
}

func (w *watchedTree) look(path string) {
	b := w.index.box
	var s *scan
	s = b.newScan(math.MaxInt64, func(dir string) {
		if w.watch(dir); w.index.stopped.Load() {
			s.budget.Store(-1)
		}
	})
	if !w.index.run(s, path, w.floating) {
		s.found[w.root] = finding{isDir: true}
	}
	maps.Copy(w.found, s.found)
}

func (w *watchedTree) watch(dir string) {
	const changes = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	local := isLocal(dir)
	w.folders.Lock()
	defer w.folders.Unlock()
	if local && w.spare > 0 {
		if id, err := unix.InotifyAddWatch(w.inotify, dir, changes); err == nil {
			w.watched[int32(id)] = dir
			w.spare--
			return
		}
	}
	w.polled[dir], _ = settledTime(dir)
}

// isLocal is false where another machine can change files without inotify hearing of it.
func isLocal(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && slices.Contains([]int64{
		unix.EXT4_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC, zfsMagic,
	}, fs.Type)
}

const zfsMagic = 0x2fc12fc1

// settledTime returns a folder's change time, unless that is so recent that it could hide another change.
func settledTime(dir string) (unix.Timespec, bool) {
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil || time.Since(time.Unix(stat.Ctim.Unix())).Abs() < clockTick {
		return unix.Timespec{}, false
	}
	return stat.Ctim, true
}

// unchanged reports whether folders still have their settled times.
func unchanged(folders map[string]unix.Timespec) bool {
	for dir, before := range folders {
		if now, ok := settledTime(dir); !ok || now != before {
			return false
		}
	}
	return true
}

// catchUp looks again at each name that was made, moved or removed. It reports false if events were lost.
func (w *watchedTree) catchUp() bool {
	changed, ok := w.changes()
	for path, wasDir := range changed {
		if delete(w.found, path); wasDir {
			maps.DeleteFunc(w.found, func(found string, _ finding) bool { return within(path, found) })
		}
		w.look(path)
	}
	return ok
}

func (w *watchedTree) changes() (changed map[string]bool, complete bool) {
	if w.events == nil {
		w.events = make([]byte, 16<<10)
	}
	changed = map[string]bool{}
	for {
		n, err := unix.Read(w.inotify, w.events)
		if err != nil {
			return changed, true
		}
		for data := w.events[:n]; len(data) > 0; {
			event := (*unix.InotifyEvent)(unsafe.Pointer(&data[0]))
			name := bytes.TrimRight(data[unix.SizeofInotifyEvent:][:event.Len], "\x00")
			data = data[unix.SizeofInotifyEvent+event.Len:]
			switch dir, known := w.watched[event.Wd]; {
			case event.Mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0:
				return nil, false
			case event.Mask&unix.IN_IGNORED != 0:
				delete(w.watched, event.Wd)
				w.spare++
			case known:
				path := filepath.Join(dir, string(name))
				changed[path] = changed[path] || event.Mask&unix.IN_ISDIR != 0
			}
		}
	}
}

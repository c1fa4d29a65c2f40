package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-agent/belay/internal/redact"
)

// Storage is a row of numbered generations. Each stands alone and is only ever appended to, so
// processes can share one, a kill leaves at worst unused bytes, and pruning is removing a
// folder. A generation holds:
//
//	pack     contents and trees, one after the other
//	blobs    where in the pack each content is, so that it is stored once
//	head     the latest snapshot, whose stamps spare the next one most reading
//	journal  a line of JSON for the start and for the end of each step
//	git/     hard links to the repository's objects
const (
	formatDir = "v1"
	// A new generation starts after maxAge or maxPackSize. The one before it is kept.
	maxAge      = 7 * 24 * time.Hour
	maxPackSize = 2 << 30

	blobRecordSize = 32
)

type generation struct {
	dir     string
	born    time.Time
	pack    *os.File
	secrets *redact.Redactor

	mu sync.Mutex
	// blobs has the first loaded bytes of the file of that name, and unlisted what is not yet in it.
	blobs    map[blobID]int64
	loaded   int64
	unlisted []byte
	objects  objectReader
}

// generationsIn lists the numbers of the generations, oldest first.
func generationsIn(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

func openGeneration(dir string, secrets *redact.Redactor) (*generation, error) {
	if err := os.MkdirAll(filepath.Join(dir, "git"), 0o700); err != nil {
		return nil, err
	}
	pack, err := os.OpenFile(filepath.Join(dir, "pack"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	g := &generation{dir: dir, pack: pack, secrets: secrets, blobs: map[blobID]int64{}, objects: objectReader{dir: filepath.Join(dir, "git")}}
	// The pack starts with the time of its birth, which also keeps any content from offset 0.
	var born [8]byte
	if _, err = pack.ReadAt(born[:], 0); errors.Is(err, io.EOF) {
		binary.LittleEndian.PutUint64(born[:], uint64(time.Now().Unix()))
		err = g.append(pack, born[:])
	}
	if err != nil {
		pack.Close()
		return nil, err
	}
	g.born = time.Unix(int64(binary.LittleEndian.Uint64(born[:])), 0)
	return g, nil
}

func (g *generation) close() {
	g.pack.Close()
	g.objects.close()
}

// spent reports whether it is time for the next generation.
func (g *generation) spent() bool {
	info, err := g.pack.Stat()
	return err != nil || info.Size() > maxPackSize || time.Since(g.born) > maxAge
}

// gone reports whether somebody removed the generation since it was opened.
func (g *generation) gone() bool {
	mine, err1 := g.pack.Stat()
	there, err2 := os.Stat(g.pack.Name())
	return err1 != nil || err2 != nil || !os.SameFile(mine, there)
}

// add appends to the pack, and returns where the kernel put the data. The caller holds mu.
func (g *generation) add(data []byte) (int64, error) {
	if err := g.append(g.pack, data); err != nil {
		return 0, err
	}
	end, err := g.pack.Seek(0, io.SeekCurrent)
	return end - int64(len(data)), err
}

// writeBlob stores content unless it is there already, and returns its offset. Content that has a
// secret in it is stored without, after its new length, and its offset is negated.
func (g *generation) writeBlob(id blobID, content []byte) (int64, error) {
	sign := int64(1)
	if concealed := g.secrets.Conceal(content); concealed != nil {
		sign, content = -1, append(binary.LittleEndian.AppendUint32(nil, uint32(len(concealed))), concealed...)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(content) == 0 {
		return 1, nil
	}
	if len(g.unlisted) == 0 {
		g.loadBlobs()
	}
	if at, ok := g.blobs[id]; ok {
		return at, nil
	}
	at, err := g.add(content)
	if err != nil {
		return 0, err
	}
	at *= sign
	g.blobs[id] = at
	record := binary.LittleEndian.AppendUint64(id[:], uint64(at))
	g.unlisted = binary.LittleEndian.AppendUint32(append(g.unlisted, record...), crc32.ChecksumIEEE(record))
	return at, nil
}

// loadBlobs catches up with other processes. What it can't read is merely stored again.
func (g *generation) loadBlobs() {
	f, err := os.Open(filepath.Join(g.dir, "blobs"))
	if err != nil {
		return
	}
	defer f.Close()
	data, _ := io.ReadAll(io.NewSectionReader(f, g.loaded, maxPackSize))
	for len(data) >= blobRecordSize {
		step := 1 // past a record that was cut short
		if crc32.ChecksumIEEE(data[:28]) == binary.LittleEndian.Uint32(data[28:]) {
			g.blobs[blobID(data[:20])], step = int64(binary.LittleEndian.Uint64(data[20:])), blobRecordSize
		}
		data, g.loaded = data[step:], g.loaded+int64(step)
	}
}

func (g *generation) listBlobs() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	records := g.unlisted
	if g.unlisted = nil; len(records) == 0 {
		return nil
	}
	return g.appendTo("blobs", records)
}

func (g *generation) appendTo(name string, data []byte) error {
	f, err := os.OpenFile(filepath.Join(g.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(g.append(f, data), f.Close())
}

// append writes at the end of a file. On Windows processes take turns, since not every file system there appends in one step.
func (g *generation) append(f *os.File, data []byte) error {
	if runtime.GOOS == "windows" {
		lock := flock.New(filepath.Join(g.dir, "lock"))
		defer lock.Close()
		if err := lock.Lock(); err != nil {
			return err
		}
	}
	_, err := f.Write(data)
	return err
}

// content returns what a saved file held, or nothing for a folder or an absent one.
func (v version) content() (content []byte, err error) {
	if v.status == absent || v.isDir() || v.size == 0 {
		return nil, nil
	}
	switch {
	case v.at == 0:
		content, err = v.gen.objects.read(v.id)
	case v.at < 0:
		content, err = v.gen.readConcealed(-v.at)
	default:
		content = make([]byte, v.size)
		_, err = v.gen.pack.ReadAt(content, v.at)
	}
	if err == nil && (int64(len(content)) != v.size || idOf(content) != v.id) {
		err = errDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("read the saved copy: %w", err)
	}
	return content, nil
}

func (g *generation) readConcealed(at int64) ([]byte, error) {
	in := io.NewSectionReader(g.pack, at, 2*MaxFileSize)
	var size uint32
	err1 := binary.Read(in, binary.LittleEndian, &size)
	concealed, err2 := io.ReadAll(io.LimitReader(in, int64(size)))
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return g.secrets.Reveal(concealed)
}

func (g *generation) writeTree(entries []entry) (treeRef, error) {
	if len(entries) == 0 {
		return treeRef{}, nil
	}
	data := encodeTree(entries)
	ref := treeRef{Size: int64(len(data)), Sum: crc32.ChecksumIEEE(data)}
	g.mu.Lock()
	defer g.mu.Unlock()
	var err error
	ref.At, err = g.add(data)
	return ref, err
}

func (g *generation) readTree(ref treeRef) ([]entry, error) {
	if ref == (treeRef{}) {
		return nil, nil
	}
	if ref.Size < 0 || ref.Size > maxPackSize {
		return nil, errDamaged
	}
	data := make([]byte, ref.Size)
	if _, err := g.pack.ReadAt(data, ref.At); err != nil || crc32.ChecksumIEEE(data) != ref.Sum {
		return nil, errDamaged
	}
	return decodeTree(data)
}

// head returns the latest snapshot. It is only a cache, so a damaged one is none.
func (g *generation) head() (latest snapshot) {
	f, err := os.Open(filepath.Join(g.dir, "head"))
	if err != nil {
		return snapshot{}
	}
	defer f.Close()
	if json.NewDecoder(f).Decode(&latest) != nil {
		return snapshot{}
	}
	return latest
}

// setHead writes in place: replacing or truncating a file makes ext4 flush it.
func (g *generation) setHead(latest snapshot) error {
	f, err := os.OpenFile(filepath.Join(g.dir, "head"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(latest), f.Close())
}

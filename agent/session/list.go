package session

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonio"
)

// ErrNotFound is wrapped by the error of a Find that matches no session.
var ErrNotFound = errors.New("no such session")

// List describes the sessions in dir, newest first.
func List(dir string) ([]Info, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var list []Info
	for _, f := range files {
		id, ok := strings.CutSuffix(f.Name(), ext)
		if !ok || !f.Type().IsRegular() {
			continue
		}
		info, err := describe(filepath.Join(dir, f.Name()))
		if err != nil {
			return nil, err
		}
		info.ID = id
		list = append(list, info)
	}
	slices.SortFunc(list, func(a, b Info) int { return b.Updated.Compare(a.Updated) })
	return list, nil
}

// describe finds the last info entry, reading no more of the file's end than it must.
func describe(path string) (Info, error) {
	f, err := os.Open(path)
	if err != nil {
		return Info{}, err
	}
	defer f.Close()
	stat, err := f.Stat()
	if err != nil {
		return Info{}, err
	}
	for length := int64(4096); ; length *= 8 {
		tail := make([]byte, min(length, stat.Size()))
		if _, err := f.ReadAt(tail, stat.Size()-int64(len(tail))); err != nil {
			return Info{}, err
		}
		if info, found := lastInfo(tail); found || length >= stat.Size() {
			info.Updated = stat.ModTime()
			return info, nil
		}
	}
}

func lastInfo(data []byte) (Info, bool) {
	for {
		at := bytes.LastIndex(data, []byte("\n"+`{"kind":"info"`))
		if at < 0 {
			return Info{}, false
		}
		line, _, _ := bytes.Cut(data[at+1:], []byte("\n"))
		var e Entry
		if json.Unmarshal(line, &e, jsonio.Tolerant) == nil && e.Info != nil {
			return *e.Info, true
		}
		data = data[:at]
	}
}

// Find returns the id of the session in dir that has this name, or whose id starts with it.
func Find(dir, nameOrID string) (string, error) {
	list, err := List(dir)
	if err != nil {
		return "", err
	}
	var ids []string
	for _, info := range list {
		if info.Name == nameOrID || info.ID == nameOrID {
			return info.ID, nil
		}
		if strings.HasPrefix(info.ID, nameOrID) {
			ids = append(ids, info.ID)
		}
	}
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("%w in this project: %q; `belay sessions` lists them", ErrNotFound, nameOrID)
	case 1:
		return ids[0], nil
	default:
		return "", fmt.Errorf("%q could be %s; give more of the id", nameOrID, strings.Join(ids, " or "))
	}
}

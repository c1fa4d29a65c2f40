package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

const (
	// historyName must not end in .jsonl, like the sessions that it lies among.
	historyName    = "history"
	historyVersion = 1
	// maxHistory is the size at which the older half of the file is dropped.
	maxHistory = 1 << 20
	// maxRemembered is the longest message that is kept for later runs.
	maxRemembered = 64 << 10
)

type historyEntry struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
}

// readHistory returns what it can: a history is never worth refusing to start for.
func readHistory(dir string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, historyName))
	var history []string
	for line := range bytes.Lines(data) {
		var entry historyEntry
		if json.Unmarshal(line, &entry) == nil && entry.Text != "" {
			history = append(history, entry.Text)
		}
	}
	return history
}

func appendHistory(dir, text string) error {
	if len(text) > maxRemembered {
		return nil
	}
	if err := appendEntry(filepath.Join(dir, historyName), historyEntry{historyVersion, text}); err != nil {
		return fmt.Errorf("the history can't be saved: %w", err)
	}
	return nil
}

func appendEntry(path string, entry historyEntry) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > maxHistory {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		_, newer, _ := bytes.Cut(data[len(data)/2:], []byte("\n"))
		if err := atomic.WriteFile(path, bytes.NewReader(newer)); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(entry), file.Close())
}

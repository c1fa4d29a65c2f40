package audit

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Latest finds the last log in Dir that is of a session in the given workspace.
func Latest(home, workspace string) (string, error) {
	paths, _ := logsIn(Dir(home)) // A missing folder has no logs.
	for _, path := range slices.Backward(paths) {
		if workspaceOf(path) == workspace {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s has no log of %s; name a file", Dir(home), workspace)
}

// Locate turns the names of logs and of folders of logs into files.
func Locate(names ...string) ([]string, error) {
	var paths []string
	for _, name := range names {
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		found := []string{name}
		if info.IsDir() {
			if found, err = logsIn(name); len(found) == 0 {
				return nil, errors.Join(fmt.Errorf("%s has no .jsonl file", name), err)
			}
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

// logsIn lists a folder's logs by name, which for belay's own is by age.
func logsIn(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".jsonl") {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths, err
}

func workspaceOf(path string) (workspace string) {
	_ = Source{Paths: []string{path}, Damaged: func(string, int64) {}}.Each(func(e *Entry) error {
		if e.Session != "" {
			workspace = e.Workspace
		}
		return errEnough
	})
	return workspace
}

// TrustedKeys reads keys, each a file or the key itself. With none, it returns those that this machine
// seals with: the installation's, if there is one, and supplied, unless that is empty.
func TrustedKeys(keys []string, home, supplied string) (trusted []ed25519.PublicKey, err error) {
	if len(keys) == 0 {
		if _, err := os.Stat(KeyFile(home)); !errors.Is(err, fs.ErrNotExist) {
			keys = append(keys, KeyFile(home))
		}
		if supplied != "" {
			key, err := ParsePrivateKey(supplied)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", KeyVariable, err)
			}
			trusted = append(trusted, PublicKey(key))
		}
	}
	for _, given := range keys {
		key, err := ParsePublicKey(given)
		if err != nil {
			text, unread := os.ReadFile(given)
			if unread != nil {
				return nil, fmt.Errorf("%.24q is neither a key nor a file that can be read", given)
			}
			if key, err = ParsePublicKey(string(text)); err != nil {
				return nil, fmt.Errorf("%s: %w", given, err)
			}
		}
		trusted = append(trusted, key)
	}
	return trusted, nil
}

// VerifyFile is Verify for the log at path.
func VerifyFile(path string, trusted []ed25519.PublicKey) (Verification, error) {
	f, err := os.Open(path)
	if err != nil {
		return Verification{}, err
	}
	defer f.Close()
	v, err := Verify(f, trusted)
	if err != nil {
		return v, fmt.Errorf("%s: %w", path, err)
	}
	return v, nil
}

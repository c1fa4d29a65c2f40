package config

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-agent/belay/sandbox/files"
)

//go:embed starters
var starters embed.FS

// Paths says where the configuration is. All are absolute.
type Paths struct {
	// Home is $BELAY_HOME.
	Home         string `json:"home"`
	SettingsFile string `json:"settings"`
	ToolsFile    string `json:"tools"`
	UIFile       string `json:"ui"`
}

// Locate finds the files without reading or creating them.
func Locate(flags Flags) (Paths, error) {
	home, err := absolute("", cmp.Or(os.Getenv("BELAY_HOME"), "~/.belay"))
	if err != nil {
		return Paths{}, err
	}
	settings := "settings.json"
	if profile := os.Getenv("BELAY_PROFILE"); profile != "" {
		if strings.ContainsAny(profile, `/\:`) {
			return Paths{}, fmt.Errorf("BELAY_PROFILE is %q, but must be a plain name; to name a file, use --settings", profile)
		}
		settings = "settings." + profile + ".json"
	}
	p := Paths{Home: home}
	var errs [3]error
	p.SettingsFile, errs[0] = absolute("", cmp.Or(flags.Settings, filepath.Join(home, settings)))
	p.ToolsFile, errs[1] = absolute("", cmp.Or(flags.Tools, filepath.Join(home, "tools.json")))
	p.UIFile, errs[2] = absolute("", cmp.Or(flags.UI, filepath.Join(home, "ui.json")))
	return p, errors.Join(errs[:]...)
}

// absolute resolves a path that starts at ~, or else is relative to dir.
func absolute(dir, path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("can't find %s: %w; set HOME, or BELAY_HOME to a private folder", path, err)
		}
		path = filepath.Join(home, path[1:])
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

// Files lists the three files.
func (p Paths) Files() []string { return []string{p.SettingsFile, p.ToolsFile, p.UIFile} }

// ProjectDir is the folder for what belay keeps about a workspace. It may not exist yet.
func (p Paths) ProjectDir(workspace string) string {
	return filepath.Join(p.Home, "projects", slug(workspace))
}

// slug is the workspace's name, for people, and a hash of its whole path, so that no two share one.
func slug(workspace string) string {
	if target, err := files.Real(workspace); err == nil {
		workspace = target
	}
	sum := sha256.Sum256([]byte(workspace))
	name := strings.Trim(identifier(filepath.Base(workspace), '-'), "-")
	return fmt.Sprintf("%.40s-%x", cmp.Or(name, "root"), sum[:16])
}

// identifier keeps the ASCII letters and digits of s, and puts filler in place of the rest.
func identifier(s string, filler rune) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return filler
	}, s)
}

// Init writes a commented starter in place of each missing file, and returns the files written.
// With force it replaces the others too, each of which is kept under a name that ends in .bak.
func (p Paths) Init(force bool) ([]string, error) {
	var written []string
	for i, starter := range []string{"settings.json", "tools.json", "ui.json"} {
		path := p.Files()[i]
		if _, err := os.Lstat(path); err == nil {
			if !force {
				continue
			}
			if err := backUp(path); err != nil {
				return written, err
			}
		}
		if err := create(path, starter); err != nil {
			return written, err
		}
		written = append(written, path)
	}
	return written, nil
}

// backUp renames a file to a name that no earlier backup has.
func backUp(path string) error {
	backup := path + ".bak"
	for n := 2; ; n++ {
		if _, err := os.Lstat(backup); err != nil {
			return os.Rename(path, backup)
		}
		backup = fmt.Sprintf("%s.%d.bak", path, n)
	}
}

// create writes a starter, unless another process has just done so.
func create(path, starter string) error {
	text, err := starters.ReadFile("starters/" + starter)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

package ignore

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/sandbox/files"
)

const maxIncludeDepth = 10

// settings is what git's configuration says about ignoring.
type settings struct {
	home         string
	excludesFile string
	ignoreCase   bool
}

// ofRepository returns the rules that come from outside the working tree at root.
func ofRepository(root *files.Dir) *Rules {
	repo := gitinfo.At(root.Path)
	common := cmp.Or(repo.CommonDir, root.Join(".git"))
	home, _ := os.UserHomeDir()
	xdg := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	s := settings{home: home, excludesFile: filepath.Join(xdg, "ignore")}
	configs := []string{filepath.Join(xdg, "config"), filepath.Join(home, ".gitconfig")}
	if path := os.Getenv("GIT_CONFIG_GLOBAL"); path != "" {
		configs = []string{path}
	}
	for _, path := range append(configs, filepath.Join(common, "config")) {
		s.load(path, 0)
	}

	rules := &Rules{base: len(root.Join("")), fold: s.ignoreCase, tracked: sync.OnceValue(func() (names []string) {
		for entry := range repo.Index() {
			names = append(names, string(entry.Name))
		}
		return names
	})}
	if s.excludesFile != "" {
		rules = rules.with(root, []byte(read(resolve(root.Path, s.excludesFile))))
	}
	return rules.with(root, []byte(read(filepath.Join(common, "info", "exclude"))))
}

// load applies a configuration file and those that it includes unconditionally.
func (s *settings) load(path string, depth int) {
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(read(path), "\uFEFF")) {
		if header, ok := strings.CutPrefix(strings.TrimSpace(line), "["); ok {
			section, line, _ = strings.Cut(header, "]")
		}
		key, value, hasValue := strings.Cut(line, "=")
		if value = configValue(value); strings.HasPrefix(value, "~/") {
			value = filepath.Join(s.home, value[2:])
		}
		switch strings.ToLower(section + "." + strings.TrimSpace(key)) {
		case "core.excludesfile":
			s.excludesFile = value
		case "core.ignorecase":
			s.ignoreCase = !hasValue || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
		case "include.path":
			if depth < maxIncludeDepth {
				s.load(resolve(filepath.Dir(path), value), depth+1)
			}
		}
	}
}

// configValue removes a value's quotes, escapes and comment.
func configValue(raw string) string {
	var value []byte
	quoted := false
	for i := 0; i < len(raw) && (quoted || raw[i] != '#' && raw[i] != ';'); i++ {
		switch {
		case raw[i] == '"':
			quoted = !quoted
		case raw[i] == '\\' && i+1 < len(raw):
			i++
			fallthrough
		default:
			value = append(value, raw[i])
		}
	}
	return strings.TrimSpace(string(value))
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// read returns the content of an optional file.
func read(path string) string {
	content, _ := files.ReadFile(path, maxFileSize)
	return string(content)
}

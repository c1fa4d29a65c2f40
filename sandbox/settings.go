package sandbox

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// setting is one key of a file in the style of INI, which git, npm, pip and Go's go env all keep.
type setting struct {
	section, key, value string
}

func readSettings(path string) []setting {
	data, _ := os.ReadFile(path)
	var settings []setting
	section := ""
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if name, ok := strings.CutPrefix(line, "["); ok {
			section = strings.ToLower(strings.TrimSuffix(name, "]"))
		} else if key, value, ok := strings.Cut(line, "="); ok {
			settings = append(settings, setting{section, strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)})
		}
	}
	return settings
}

// withoutCredentials returns a package manager's settings without the keys that hold credentials,
// the lines that continue them, its comments, and the user and password of any URL.
func withoutCredentials(text string) string {
	var kept strings.Builder
	dropping := false
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';' {
			continue
		}
		if strings.Contains(line, "=") || trimmed[0] == '[' || line[0] == trimmed[0] {
			dropping = false
		}
		line = withoutUserinfo(line)
		if dropping = dropping || setsCredential(line); !dropping {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// setsCredential looks at the word before each equals sign, since a line may hold a whole table.
func setsCredential(line string) bool {
	parts := strings.Split(strings.ToLower(line), "=")
	for _, part := range parts[:len(parts)-1] {
		if words := strings.Fields(part); len(words) > 0 && namesCredential(words[len(words)-1]) {
			return true
		}
	}
	return false
}

func namesCredential(name string) bool {
	name = strings.Trim(strings.ToLower(name), `"'`)
	return strings.HasSuffix(name, "key") || slices.ContainsFunc(
		[]string{"token", "_auth", "passw", "secret", "credential", "proxy"},
		func(word string) bool { return strings.Contains(name, word) })
}

// withoutUserinfo removes user:password@ from each URL in text.
func withoutUserinfo(text string) string {
	parts := strings.Split(text, "://")
	for i, part := range parts[1:] {
		authority := part[:strings.IndexAny(part+"/", "/ \t\n")]
		parts[i+1] = part[strings.LastIndexByte(authority, '@')+1:]
	}
	return strings.Join(parts, "://")
}

// copySettings gives commands the user's npm, pip and Cargo settings without their credentials, so
// that private names don't go to public registries. It returns the variables that name the copies.
func copySettings(home, cache string) (env []string) {
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	cargo := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo"))
	root, err := os.OpenRoot(cache) // Commands write the cache, so its links must lead nowhere else.
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, s := range []struct {
		variable, name string
		sources        []string
	}{
		{"npm_config_userconfig", "npmrc", []string{os.Getenv("NPM_CONFIG_USERCONFIG"), filepath.Join(home, ".npmrc")}},
		{"PIP_CONFIG_FILE", "pip.conf", []string{os.Getenv("PIP_CONFIG_FILE"), filepath.Join(config, "pip", "pip.conf"), filepath.Join(home, ".pip", "pip.conf")}},
		{"", "cargo/config.toml", []string{filepath.Join(cargo, "config.toml"), filepath.Join(cargo, "config")}},
	} {
		text := withoutCredentials(readFirst(s.sources))
		if text == "" {
			_ = root.Remove(s.name)
		} else if replaceFile(root, s.name, text) == nil && s.variable != "" {
			env = append(env, s.variable+"="+filepath.Join(cache, s.name))
		}
	}
	return env
}

func readFirst(paths []string) string {
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			return string(data)
		}
	}
	return ""
}

// replaceFile never leaves the file missing, since another session's command may be reading it.
func replaceFile(root *os.Root, name, text string) error {
	next := name + "." + rand.Text()
	_ = root.MkdirAll(filepath.Dir(name), 0o700)
	if err := root.WriteFile(next, []byte(text), 0o600); err != nil {
		return err
	}
	return root.Rename(next, name)
}

// goSettings returns what `go env -w` stored, as variables.
func goSettings(home string) map[string]string {
	config, err := os.UserConfigDir()
	if err != nil {
		config = filepath.Join(home, ".config")
	}
	values := map[string]string{}
	for _, s := range readSettings(cmp.Or(os.Getenv("GOENV"), filepath.Join(config, "go", "env"))) {
		values[strings.ToUpper(s.key)] = s.value
	}
	return values
}

// goModuleDownloads is the part of the user's module cache that can serve as a module proxy.
func goModuleDownloads(home string) string {
	stored := goSettings(home)
	gopath := filepath.SplitList(cmp.Or(os.Getenv("GOPATH"), stored["GOPATH"], filepath.Join(home, "go")))[0]
	cache := cmp.Or(os.Getenv("GOMODCACHE"), stored["GOMODCACHE"], filepath.Join(gopath, "pkg", "mod"))
	return filepath.Join(cache, "cache", "download")
}

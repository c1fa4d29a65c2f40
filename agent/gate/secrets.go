package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/sandbox/files"
)

// secrets tracks the secret files whose values the redactor knows.
type secrets struct {
	mu   sync.Mutex
	seen map[string]time.Time
}

// LearnSecrets teaches the redactor the values in the secret files that are new or have changed.
func (g *Gate) LearnSecrets() {
	paths := slices.Clone(g.Box.Secrets())
	for _, store := range []string{
		".aws/credentials", ".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass",
		".config/gh/hosts.yml", ".docker/config.json", ".cargo/credentials.toml",
	} {
		paths = append(paths, filepath.Join(g.Home, store))
	}
	g.learn(paths)
}

// learnGranted does the same for the tokens that a grant hands to a command.
func (g *Gate) learnGranted(grant sandbox.Grant) {
	for _, name := range grant.Env {
		g.LearnSetting(name, os.Getenv(name))
	}
}

// LearnSetting teaches the redactor the value of a variable or a header, if its name says that it is secret.
func (g *Gate) LearnSetting(name, value string) {
	sounds := func(word string) bool { return strings.Contains(strings.ToUpper(name), word) }
	if slices.ContainsFunc([]string{"TOKEN", "KEY", "SECRET", "PASS", "AUTHORIZATION"}, sounds) {
		g.Redactor.Add(value[strings.LastIndexByte(value, ' ')+1:]) // after any "Bearer"
	}
}

func (g *Gate) learn(paths []string) {
	const largest = 1 << 20
	g.secrets.mu.Lock()
	defer g.secrets.mu.Unlock()
	if g.secrets.seen == nil {
		g.secrets.seen = map[string]time.Time{}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || info.ModTime().Equal(g.secrets.seen[path]) {
			continue
		}
		g.secrets.seen[path] = info.ModTime()
		if content, err := files.ReadFile(path, largest); err == nil {
			g.Redactor.AddFile(path, content)
		}
	}
}

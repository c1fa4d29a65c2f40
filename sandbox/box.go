package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Box is the sandbox of one session. It is safe for concurrent use.
type Box struct {
	opts Options
	// These are real paths.
	workspace, home, cache string

	scratch *scratch
	// broken is why no command can run, if so.
	broken error
	linked linkedSecrets
	engine *engine
	gate   gateway

	matcher               func() *matcher
	system                func() roots
	level                 func() Level
	shell                 func() (string, error)
	plainEnv, confinedEnv func() environment

	warming sync.WaitGroup
	mu      sync.Mutex
	running map[*Process]bool
	closed  bool
}

// New returns a Box at once, and gets it ready in the background.
func New(opts Options) *Box {
	b := &Box{opts: opts, running: map[*Process]bool{}}
	resolve := func(path string) string {
		if path == "" {
			return ""
		}
		return realPath(path)
	}
	home, _ := os.UserHomeDir()
	b.workspace, b.home = resolve(opts.Boundary.Workspace), resolve(cmp.Or(opts.Boundary.Home, home))
	b.scratch, b.broken = newScratch(b.workspace, b.home)
	b.cache = resolve(opts.CacheDir)
	if b.cache == "" && b.broken == nil {
		b.cache = filepath.Join(b.scratch.base, "cache")
	}
	b.matcher = sync.OnceValue(func() *matcher {
		return newMatcher(slices.Concat(opts.Boundary.Hidden, rootOnly()), opts.Boundary.Locked, foldsCase(b.workspace))
	})
	b.system = sync.OnceValue(b.systemRoots)
	b.shell = sync.OnceValues(b.findShell)
	b.plainEnv, b.confinedEnv = sync.OnceValue(b.baseEnvironment), sync.OnceValue(b.confinedEnvironment)
	b.engine = newEngine(b)
	b.level = sync.OnceValue(func() Level {
		if opts.Disabled {
			return Level{Name: "none", Detail: "switched off by --no-sandbox: commands run with all of your rights"}
		}
		return b.engine.level()
	})
	b.warming.Go(b.engine.warm)
	return b
}

func (b *Box) systemRoots() roots {
	set := roots{}
	for _, path := range SystemPaths(b.home, b.workspace) {
		set[path] = true
	}
	if self, err := os.Executable(); err == nil {
		set[realPath(self)] = true // ssh starts it to reach the proxy.
	}
	return set
}

// Level says which guarantees are in force.
func (b *Box) Level() Level { return b.level() }

// Shell names the shell that runs a Script.
func (b *Box) Shell() string {
	if path, _ := b.shell(); isCmd(path) {
		return Cmd
	}
	return Bash
}

// Scratch is the session's private temporary folder, which commands get as TMPDIR.
func (b *Box) Scratch() string { return b.scratch.tmp }

// IsScratch reports whether a real path is in Scratch, or in a part of the machine's temporary
// folder that is new or was made by this session.
func (b *Box) IsScratch(path string) bool { return b.scratch.has(path) }

// isOwn reports whether path is in a folder that only commands use, where no pattern applies.
func (b *Box) isOwn(path string) bool {
	return (within(b.cache, path) || within(b.scratch.tmp, path)) && !within(b.workspace, path)
}

// Secrets lists the files in the workspace that a Secret pattern hides.
func (b *Box) Secrets() []string {
	var files []string
	access := b.Access(Grant{})
	for path, found := range b.engine.hidden(b.workspace) {
		secret := slices.ContainsFunc(found.rules, func(r *rule) bool { return r.Secret })
		if secret && !found.isDir && access.closed(NeedRead, path, false) != nil {
			files = append(files, path)
		}
	}
	slices.Sort(files)
	return files
}

// Close ends every command that still runs, and removes the private temporary folder.
func (b *Box) Close() error {
	b.mu.Lock()
	running, again := slices.Collect(maps.Keys(b.running)), b.closed
	b.closed = true
	b.mu.Unlock()
	if again {
		return nil
	}
	for _, p := range running {
		p.Kill()
	}
	for _, p := range running {
		<-p.done
	}
	b.engine.stop()
	b.warming.Wait()
	b.engine.close()
	b.gate.close()
	return b.scratch.close()
}

// confines decides whether a command with this grant is confined, runs unconfined or is refused.
func (b *Box) confines(g Grant) (bool, error) {
	if b.broken != nil {
		return false, b.broken
	}
	if !g.Unsandboxed && b.Level().Confined {
		return true, nil
	}
	switch {
	case b.opts.Required && (g.Unsandboxed || b.opts.Disabled):
		return false, fmt.Errorf("%w: sandbox.required forbids running a command outside it", ErrUnavailable)
	case g.Unsandboxed, b.opts.Disabled, unconfinedByDefault && !b.opts.Required:
		return false, nil
	}
	return false, fmt.Errorf("%w: %s", ErrUnavailable, b.Level().Detail)
}

var errClosed = errors.New("the session has ended")

package layers

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
)

// keepCopies is how long the copy of a commit outlives its last use.
const keepCopies = 14 * 24 * time.Hour

// readCommit takes the project layer from the commit that PolicyFrom names.
func (l *loader) readCommit() (p *project, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("--policy-from %s: %w", plain.Line(l.PolicyFrom), err)
		}
	}()
	cache, err := l.makeCommitCache()
	if err != nil {
		return nil, err
	}
	repo, err := l.openRepository()
	if err != nil {
		return nil, err
	}
	defer repo.box.Close()
	commit, err := repo.resolve(l.PolicyFrom)
	if err != nil {
		return nil, err
	}
	l.stack.Commit = commit
	dir := filepath.Join(cache, commit+".policy")
	if err := repo.copyOnce(dir, commit, projectName, mcpName); err != nil {
		return nil, err
	}
	if p, err = l.readProject(dir, plain.Line(l.PolicyFrom)); err != nil {
		return nil, err
	}
	if len(p.content) == 0 {
		l.stack.notice("%s has no %s/%s, so no project policy applies", l.PolicyFrom, projectName, toolsName)
	}
	if err := l.weigh(p); err != nil || !l.stack.Trusted || !slices.ContainsFunc(p.parts, (*part).runsCommands) {
		return p, err
	}
	// Scripts load their neighbours, so they get the whole commit around them.
	dir = filepath.Join(cache, commit)
	if err := repo.copyOnce(dir, commit); err != nil {
		return nil, err
	}
	for _, part := range p.parts {
		if err := part.pin(dir, l.Workspace); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// commitCache is the folder for copies of commits. Hooks must read it, so it is not in $BELAY_HOME.
func (l *loader) commitCache() (string, error) {
	if l.CacheDir != "" {
		return l.CacheDir, nil
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "belay", "commits"), err
}

func (l *loader) makeCommitCache() (string, error) {
	dir, err := l.commitCache()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that can be written", err)
	}
	dir, err = filepath.EvalSymlinks(dir)
	if err == nil && inside(l.Workspace, dir) {
		err = fmt.Errorf("the cache folder %s is in the workspace, where a change could plant files; set XDG_CACHE_HOME to a folder outside", dir)
	}
	return dir, err
}

// copyOnce makes dir a copy of the commit, or of some paths in it. The folder appears whole or not at all.
func (r *repository) copyOnce(dir, commit string, paths ...string) error {
	now := time.Now()
	if os.Chtimes(dir, now, now) == nil {
		return nil
	}
	cache := filepath.Dir(dir)
	prune(cache)
	draft, err := os.MkdirTemp(cache, "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := r.export(draft, commit, paths); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil {
		if _, raced := os.Stat(dir); raced != nil {
			return err
		}
	}
	return nil
}

// prune removes the copies that nobody has used for long. What it fails to remove can wait.
func prune(cache string) {
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepCopies {
			// Renamed first, so that a copy that is half removed is never taken for whole.
			old := filepath.Join(cache, "old-"+entry.Name())
			if os.Rename(filepath.Join(cache, entry.Name()), old) == nil {
				os.RemoveAll(old)
			}
		}
	}
}

func (p *part) runsCommands() bool {
	runs := false
	p.Hooks.each(func(string, string, *hookEntry) { runs = true })
	for _, server := range p.MCPServers {
		runs = runs || server.Command != ""
	}
	return runs
}

// pin points the part's hooks and MCP servers at the scripts and Python modules in dir, a copy of a commit.
func (p *part) pin(dir, workspace string) (err error) {
	p.pinned = dir
	finder := newFinder(dir, workspace, func(string) {})
	check := func(line jsonc.Line) {
		if len(finder.unsure) > 0 && err == nil {
			message := fmt.Sprintf("can't tell which script %q runs, so it can't be taken from the commit; name the script by its path", finder.unsure[0])
			err = &jsonc.Problem{File: p.origin.File, Line: int(line), Message: message}
		}
	}
	p.Hooks.each(func(_, _ string, hook *hookEntry) {
		if hook.Command = finder.inScript(hook.Command); finder.imports {
			hook.Command = "export PYTHONSAFEPATH=1 PYTHONPATH=" + quote(dir) + "; " + hook.Command
		}
		check(hook.Line)
	})
	for _, name := range sortedKeys(p.MCPServers) {
		server := p.MCPServers[name]
		before, after := server.words(workspace), server.words(workspace)
		finder.inProgram(after)
		check(server.Line)
		if finder.imports {
			env := map[string]string{"PYTHONSAFEPATH": "1", "PYTHONPATH": dir}
			maps.Copy(env, server.Env)
			server.Env = env
		}
		written := append([]string{server.Command}, server.Args...)
		for i := range written {
			if after[i] != before[i] {
				written[i] = after[i]
			}
		}
		server.Command, server.Args = written[0], written[1:]
		p.MCPServers[name] = server
	}
	return err
}

package layers

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
)

// Bounds on what a project, which may be hostile, can make belay read before it is trusted.
const (
	maxPolicyFiles  = 200
	maxProjectRego  = 512 << 10
	maxProjectRules = 20_000
)

// project is the project layer, read from the workspace or from a copy of a commit.
type project struct {
	dir string
	// ref is set when dir is a copy of a commit.
	ref   string
	parts []*part
	// content holds each file that was read, by its name within dir. Trust is bound to these very bytes.
	content map[string][]byte
}

func (l *loader) addProject() error {
	dir := filepath.Join(l.Workspace, projectName)
	l.stack.Files = append(l.stack.Files, dir, filepath.Join(dir, toolsName), filepath.Join(l.Workspace, mcpName))
	l.stack.PolicyDirs = union(l.stack.PolicyDirs, []string{filepath.Join(dir, policiesName)})
	if cache, err := l.commitCache(); err == nil {
		l.stack.Files = append(l.stack.Files, cache) // or this run could plant the policy of a later one
	}
	read := l.readWorkingTree
	if l.PolicyFrom != "" {
		read = l.readCommit
	}
	p, err := read()
	if err == nil {
		l.stack.add(p.parts, l.stack.Trusted, l.Workspace)
	}
	return err
}

// weigh decides on trust, and with it takes in the project's bundles: fetching one reaches the network.
func (l *loader) weigh(p *project) (err error) {
	if l.stack.Trusted, err = l.trusts(p); err != nil || !l.stack.Trusted {
		return err
	}
	bundles, err := l.readBundles(p.parts[0], p.readBeside)
	p.parts = append(p.parts, bundles...)
	return err
}

// readWorkingTree also protects the scripts of the hooks that can block a call, which are policy too.
func (l *loader) readWorkingTree() (*project, error) {
	p, err := l.readWorkspace()
	if err == nil {
		err = l.weigh(p)
	}
	if err != nil || !l.stack.Trusted {
		return p, err
	}
	finder := newFinder(l.Workspace, l.Workspace, func(name string) {
		if !slices.ContainsFunc(strings.Split(name, "/"), isGenerated) {
			l.stack.Files = append(l.stack.Files, filepath.Join(l.Workspace, name))
		}
	})
	for _, part := range p.parts {
		hooksEntry{PreToolUse: part.Hooks.PreToolUse}.each(func(_, _ string, hook *hookEntry) { finder.inScript(hook.Command) })
	}
	return p, nil
}

func (l *loader) readWorkspace() (*project, error) {
	home, _ := os.Stat(l.BelayHome)
	if dir, err := os.Stat(filepath.Join(l.Workspace, projectName)); err == nil && os.SameFile(home, dir) {
		return &project{parts: []*part{{}}}, nil // started in HOME, where .belay is the user's layer
	}
	return l.readProject(l.Workspace, "")
}

// readProject reads a project's files. Its first part is tools.json with the Rego.
func (l *loader) readProject(dir, ref string) (*project, error) {
	p := &project{dir: dir, ref: ref, content: map[string][]byte{}}
	name := path.Join(projectName, toolsName)
	data, err := p.read(name)
	if err != nil && !missing(err) {
		return nil, err
	}
	tools, err := decode(p.origin(name), data)
	if err != nil {
		return nil, err
	}
	if rules := tools.Permissions; len(rules.Allow)+len(rules.Ask)+len(rules.Deny)+len(tools.Secrets.Also) > maxProjectRules {
		return nil, fmt.Errorf("%s holds more than the limit of %d rules", tools.origin.File, maxProjectRules)
	}
	if tools.rego, err = p.readRego(); err != nil {
		return nil, err
	}
	p.parts = []*part{tools}
	if data, err := p.read(mcpName); err == nil {
		p.parts = append(p.parts, decodeMCP(p.origin(mcpName), data, l.stack.notice))
	} else if !missing(err) {
		l.stack.notice("%v; the file is passed over", err)
	}
	return p, nil
}

func (p *project) origin(name string) Origin {
	if p.ref != "" {
		return Origin{Layer: Project, File: p.ref + ":" + plain.Line(name)}
	}
	return Origin{Layer: Project, File: filepath.Join(p.dir, plain.Line(name))}
}

// locate refuses a name that leads through a symbolic link. Its target could be a secret, which an
// error would quote, or a file that the model may edit.
func (p *project) locate(name string) (string, error) {
	if parent := path.Dir(name); parent != "." {
		if _, err := p.locate(parent); err != nil {
			return "", err
		}
	}
	full := filepath.Join(p.dir, name)
	info, err := os.Lstat(full)
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		err = fmt.Errorf("%s is a link or a special file; a project's policy must be in ordinary files", p.origin(name).File)
	}
	return full, err
}

// read returns a file's content, which is the same each time.
func (p *project) read(name string) ([]byte, error) {
	if data, done := p.content[name]; done {
		return data, nil
	}
	full, err := p.locate(name)
	if err != nil {
		return nil, harmless(err)
	}
	data, err := jsonc.ReadFile(full)
	if err != nil {
		return nil, harmless(err)
	}
	p.content[name] = data
	return data, nil
}

// readBeside reads a file that tools.json names.
func (p *project) readBeside(name string) ([]byte, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%.200q must be a path within %s", name, projectName)
	}
	return p.read(path.Join(projectName, filepath.ToSlash(name)))
}

func (p *project) readRego() ([]Module, error) {
	dir := path.Join(projectName, policiesName)
	names, err := p.list(dir)
	if err != nil {
		return nil, err
	}
	var modules []Module
	size := 0
	for _, name := range names {
		if !isPolicy(name) {
			continue
		}
		data, err := p.read(path.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if size += len(data); size > maxProjectRego {
			return nil, fmt.Errorf("%s holds more than the limit of %d KB of Rego", p.origin(dir).File, maxProjectRego>>10)
		}
		module, err := newModule(p.origin(path.Join(dir, name)), data)
		if err != nil {
			return nil, err
		}
		modules = append(modules, module)
	}
	return modules, nil
}

// list names what is in a folder that may be missing.
func (p *project) list(dir string) ([]string, error) {
	full, err := p.locate(dir)
	if missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	f, err := os.Open(full)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(maxPolicyFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > maxPolicyFiles {
		return nil, fmt.Errorf("%s holds more than the limit of %d files", p.origin(dir).File, maxPolicyFiles)
	}
	slices.Sort(names)
	return names, nil
}

// harmless keeps a project's file names from playing tricks on the terminal.
func harmless(err error) error {
	if missing(err) {
		return fmt.Errorf("%w (%s)", fs.ErrNotExist, plain.Line(err.Error()))
	}
	return errors.New(plain.Line(err.Error()))
}

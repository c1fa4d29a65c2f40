package layers

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay-agent/belay/internal/jsonc"
)

// The names of a layer's files, and of the project's.
const (
	toolsName    = "tools.json"
	policiesName = "policies"
	projectName  = ".belay"
	mcpName      = ".mcp.json"
)

// Load reads every layer and merges them. It runs none of the project's code.
func Load(o Options) (*Stack, error) {
	l := &loader{Options: o, stack: newStack()}
	for _, step := range []func() error{l.addManaged, l.addUser, l.addProject, l.stack.settleMode} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return l.stack, nil
}

type loader struct {
	Options
	stack *Stack
	// lockedBy is the managed file that keeps projects, and perhaps the user, from widening.
	lockedBy string
}

func (l *loader) addManaged() error {
	dir := cmp.Or(l.ManagedDir, systemDir())
	parts, err := l.readLayer(Managed, dir, filepath.Join(dir, toolsName))
	if err != nil {
		return err
	}
	l.stack.add(parts, true, l.Workspace)
	for _, p := range parts {
		if p.Lock != "" {
			l.lockedBy = p.origin.File
		}
		if p.Lock == lockAll {
			l.stack.lockFlags()
		}
	}
	return nil
}

func (l *loader) addUser() error {
	if _, err := os.Stat(l.ToolsFile); l.ToolsFile != "" && err != nil {
		return fmt.Errorf("--tools: %w", err)
	}
	file, err := filepath.Abs(cmp.Or(l.ToolsFile, filepath.Join(l.BelayHome, toolsName)))
	if err != nil {
		return err
	}
	parts, err := l.readLayer(User, l.BelayHome, file)
	if err != nil {
		return err
	}
	if l.ProjectDir != "" {
		remembered, err := l.readFile(User, l.ApprovalsFile())
		if err != nil {
			return err
		}
		parts = append(parts, remembered)
	}
	allowed, denied := &part{origin: Origin{Layer: User, File: "--allow"}}, &part{origin: Origin{Layer: User, File: "--deny"}}
	allowed.Permissions.Allow, denied.Permissions.Deny = entries(l.Allow), entries(l.Deny)
	parts = append(parts, allowed, denied)
	if l.stack.UserLocked && len(widenings(parts)) > 0 {
		l.stack.notice("%s locks the policy, so your own allow rules, grants, hooks and MCP servers are passed over", l.lockedBy)
	}
	l.stack.add(parts, !l.stack.UserLocked, l.Workspace)
	return nil
}

func entries(rules []string) []ruleEntry {
	var list []ruleEntry
	for _, rule := range rules {
		list = append(list, ruleEntry{Rule: rule})
	}
	return list
}

// readLayer reads a trusted layer: its tools.json, the bundles that it names, and the Rego in dir.
func (l *loader) readLayer(layer Layer, dir, file string) ([]*part, error) {
	p, err := l.readFile(layer, file)
	if err != nil {
		return nil, err
	}
	if p.rego, err = l.readRego(layer, filepath.Join(dir, policiesName)); err != nil {
		return nil, err
	}
	bundles, err := l.readBundles(p, func(name string) ([]byte, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(file), name)
		}
		l.stack.Files = append(l.stack.Files, name)
		return jsonc.ReadFile(name)
	})
	return append([]*part{p}, bundles...), err
}

// readFile reads a tools.json that may be missing.
func (l *loader) readFile(layer Layer, path string) (*part, error) {
	l.stack.Files = append(l.stack.Files, path)
	origin := Origin{Layer: layer, File: path}
	data, err := jsonc.ReadFile(path)
	if missing(err) {
		if target, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("%s is a link to %s, which is gone; mend or remove the link", path, target)
		}
		return &part{origin: origin}, nil
	} else if err != nil {
		return nil, err
	}
	return decode(origin, data)
}

func (l *loader) readRego(layer Layer, dir string) ([]Module, error) {
	l.stack.Files = append(l.stack.Files, dir)
	l.stack.PolicyDirs = append(l.stack.PolicyDirs, dir)
	files, err := os.ReadDir(dir)
	if missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var modules []Module
	for _, file := range slices.DeleteFunc(files, func(f fs.DirEntry) bool { return !isPolicy(f.Name()) }) {
		path := filepath.Join(dir, file.Name())
		if file.Type()&fs.ModeSymlink != 0 {
			l.stack.Files = append(l.stack.Files, path) // so that its target is protected too
		}
		data, err := jsonc.ReadFile(path)
		if err != nil {
			return nil, err
		}
		module, err := newModule(Origin{Layer: layer, File: path}, data)
		if err != nil {
			return nil, err
		}
		modules = append(modules, module)
	}
	return modules, nil
}

// isPolicy tells a file of rules from a test, and from what editors and macOS leave beside it.
func isPolicy(name string) bool {
	return strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego") && !strings.HasPrefix(name, ".")
}

func newModule(origin Origin, data []byte) (Module, error) {
	text, err := jsonc.Text(data)
	return Module{Source: string(text), Origin: origin}, err
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

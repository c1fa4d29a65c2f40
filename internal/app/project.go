package app

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/sandbox/files"
)

// Options are what the command line says.
type Options struct {
	Config config.Flags
	// Dir is the starting folder; empty is the process's own.
	Dir     string
	Version string

	Mode                    string
	Allow, Deny             []string
	NoSandbox, TrustProject bool
	PolicyFrom, AuditLog    string

	Mock                             bool
	SystemPromptFile, AppendToSystem string
	NoThinking, NoToolUse            bool
	MaxCost                          float64

	// MCP holds the servers that an editor brings.
	MCP map[string]layers.MCPServer

	// Single says that one command at most will run.
	Single bool

	Continue        bool
	Resume, Session string
}

// UsageError is a fault in the command line or the configuration.
type UsageError struct{ error }

// Usage marks err, if there is one, as a UsageError.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

func (e UsageError) Unwrap() error { return e.error }

// Place is where belay runs, and the user's configuration.
type Place struct {
	Config *config.Config
	// All three are real paths.
	Workspace, Dir, Home string
	Layers               layers.Options
}

// Locate finds the workspace and reads the configuration, but no policy.
func Locate(o Options) (Place, error) {
	dir, err := filepath.Abs(o.Dir)
	if err == nil {
		dir, err = files.Real(dir)
	}
	if err != nil {
		return Place{}, fmt.Errorf("the working folder is gone or can't be read (%w); cd to one that exists", err)
	}
	cfg, err := config.Load(o.Config)
	if err != nil {
		return Place{}, Usage(err)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return Place{}, Usage(fmt.Errorf("%w; set it, since belay must know which files are the user's", err))
	}
	if real, err := files.Real(home); err == nil {
		home = real
	}
	workspace := gitinfo.Root(dir)
	return Place{Config: cfg, Workspace: workspace, Dir: dir, Home: home, Layers: layers.Options{
		BelayHome: cfg.Home, ProjectDir: cfg.ProjectDir(workspace), Workspace: workspace, ToolsFile: o.Config.Tools,
		Allow: o.Allow, Deny: o.Deny, TrustProject: o.TrustProject, PolicyFrom: o.PolicyFrom, NoSandbox: o.NoSandbox,
	}}, nil
}

// Project is a Place with its policy and sandbox: all that judging or running a call needs.
type Project struct {
	Place
	Stack  *layers.Stack
	Policy *policy.Engine
	// Mode is the one to start in.
	Mode policy.Mode
	// AuditLog is the file that the user named for the log, if any.
	AuditLog string

	mu         sync.Mutex
	box        *sandbox.Box
	boxOptions sandbox.Options
}

// OpenProject loads the policy in force. It runs none of the project's code.
func OpenProject(o Options) (*Project, error) {
	place, err := Locate(o)
	if err != nil {
		return nil, err
	}
	p := &Project{Place: place}
	return p, Usage(p.load(o))
}

func (p *Project) load(o Options) (err error) {
	if p.Stack, err = layers.Load(p.Layers); err != nil {
		return err
	}
	if p.Mode, err = policy.ParseMode(cmp.Or(o.Mode, p.Stack.Mode)); err != nil {
		return err
	}
	if p.AuditLog = cmp.Or(o.AuditLog, p.Config.LogFile); p.AuditLog != "" {
		if p.AuditLog, err = filepath.Abs(p.AuditLog); err != nil {
			return err
		}
	}
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	cacheDir := filepath.Join(p.Layers.ProjectDir, "cache")
	protected := slices.Concat(p.Stack.Files, p.Config.Files(), []string{binary, p.AuditLog, p.Config.SessionsDir})
	for _, hook := range gitinfo.At(p.Workspace).HookFiles() {
		// A hook manager's files are asked about instead, since installing packages rewrites them.
		if !policy.RunsLater(hook) {
			protected = append(protected, filepath.Join(p.Workspace, hook))
		}
	}
	p.Policy, err = policy.New(policy.Options{
		Stack: p.Stack, Workspace: p.Workspace, Home: p.Home, BelayHome: p.Config.Home,
		Protected:   slices.DeleteFunc(protected, func(path string) bool { return path == "" }),
		CI:          os.Getenv("CI") != "",
		NoSandbox:   o.NoSandbox,
		Cmd:         sandbox.Shell(p.Workspace) == sandbox.Cmd,
		Confined:    func() bool { return p.Box().Level().Confined && !p.Box().Level().Partial },
		IsScratch:   func(path string) bool { return p.Box().IsScratch(path) },
		TempDir:     func() string { return p.Box().Scratch() },
		SystemPaths: append(sandbox.SystemPaths(p.Home, p.Workspace), cacheDir),
	})
	if err != nil {
		return err
	}
	p.boxOptions = sandbox.Options{
		CacheDir: cacheDir, Disabled: o.NoSandbox, Required: p.Stack.Sandbox.Required, Single: o.Single,
		LandlockOnly: p.Stack.Sandbox.LandlockOnly, MemoFile: filepath.Join(p.Layers.ProjectDir, "scan.memo"),
	}
	// Only custom Rego can fail to compile. Without any, compiling waits until it costs no time.
	if len(p.Stack.Rego) > 0 {
		if err := p.Policy.Prepare(); err != nil {
			return err
		}
	}
	return p.Policy.CheckMode(p.Mode)
}

// Notices are what the user should know about the configuration.
func (p *Project) Notices() []string { return slices.Concat(p.Config.Warnings, p.Stack.Notices) }

// Box is the sandbox, which starts at the first call.
func (p *Project) Box() *sandbox.Box {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.box == nil {
		p.boxOptions.Boundary = p.Policy.Boundary()
		p.box = sandbox.New(p.boxOptions)
	}
	return p.box
}

// Close ends every process that was started.
func (p *Project) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.box != nil {
		p.box.Close()
	}
}

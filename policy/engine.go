package policy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/policies"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

// Options configure an Engine. Paths are absolute.
type Options struct {
	Stack                      *layers.Stack
	Workspace, Home, BelayHome string
	// Protected lists files that no call may write, besides Stack.Files: the audit log, the other
	// config files in use, and belay's own binary.
	Protected []string
	// Tools reports whether an MCP tool exists. If it is nil, every one does.
	Tools func(name string) bool
	CI    bool
	// Confined reports whether the sandbox can confine a command. If it is nil, it can't.
	Confined  func() bool
	NoSandbox bool
	// Cmd is set where commands are run by cmd.exe, not bash.
	Cmd bool
	// IsScratch reports whether a real path is scratch space. If it is nil, what is new in /tmp is.
	IsScratch func(path string) bool
	// TempDir, if set, returns the $TMPDIR of commands.
	TempDir func() string
	// SystemPaths are the system files and toolchains, which every command may read.
	SystemPaths []string
	// Distrust holds all custom Rego to the limits of an untrusted project's, even where it may allow.
	Distrust bool
	// Timeout bounds the evaluation of a small call; larger ones get more. Zero means five seconds.
	Timeout time.Duration
}

// Engine judges calls. It is safe for concurrent use.
type Engine struct {
	options Options
	stack   *layers.Stack
	places  places
	repo    gitinfo.Repo
	// written are the layers' rules; approvals come after them.
	written []Rule

	// These are worked out on first use, to keep New quick.
	own, system, temps func() []string
	outerGit           func() string
	custom             func() (*program, error)

	changing sync.Mutex
	current  atomic.Pointer[ruleSet]
}

// ruleSet is the rules and the lasting grants in force at one time. It never changes.
type ruleSet struct {
	rules  []Rule
	grants []lastingGrant
	hash   func() string
	base   func() sandbox.Grant
	// loaded holds a func() *loadedTable for each set of places: a replay brings its own.
	loaded sync.Map
}

// New checks the rules, and leaves all costly work to Prepare.
func New(options Options) (*Engine, error) {
	if !filepath.IsAbs(options.Workspace) {
		return nil, fmt.Errorf("the workspace must be an absolute path, not %q", options.Workspace)
	}
	links := resolver{}
	e := &Engine{
		options: options, stack: cmp.Or(options.Stack, &layers.Stack{}),
		places: places{links.real(options.Workspace), links.real(options.Home), links.real(options.BelayHome)},
	}
	e.repo = gitinfo.At(filepath.FromSlash(e.places.Workspace))
	grants, err := e.parseStack()
	if err != nil {
		return nil, err
	}
	e.own = sync.OnceValue(e.ownGlobs)
	e.system = sync.OnceValue(func() []string { return realPaths(options.SystemPaths) })
	e.temps = sync.OnceValue(func() []string { return realPaths([]string{os.TempDir(), "/tmp"}) })
	e.outerGit = sync.OnceValue(func() string { return filepath.FromSlash(resolver{}.real(e.repo.OuterDir())) })
	e.custom = sync.OnceValues(e.compileCustom)
	e.use(e.written, grants)
	return e, nil
}

func (e *Engine) parseStack() ([]lastingGrant, error) {
	var problems []error
	var globs globBudget
	decisions := []Decision{Deny, Ask, Allow}
	for i, list := range [][]layers.Rule{e.stack.Deny, e.stack.Ask, e.stack.Allow} {
		for _, written := range list {
			rule, err := ParseRule(written, decisions[i])
			e.written, problems = append(e.written, rule), append(problems, err)
			if family(rule.Tool) != "" && !globs.spend(rule.Pattern) {
				return nil, located(written.Origin, errTooManyGlobs)
			}
		}
	}
	for _, pattern := range slices.Concat(e.stack.Secrets.Also, e.stack.Secrets.Except) {
		if err := checkPathPattern(pattern); err != nil {
			problems = append(problems, fmt.Errorf("bad pattern %q under secrets: %w", clip(pattern), err))
		}
		if !globs.spend(pattern) {
			return nil, fmt.Errorf("under secrets: %w", errTooManyGlobs)
		}
	}
	grants := []lastingGrant{{Grant: e.stack.Sandbox.Grant}}
	for _, key := range slices.Sorted(maps.Keys(e.stack.Sandbox.Commands)) {
		grant, err := parseLasting(key, e.stack.Sandbox.Commands[key])
		grants, problems = append(grants, grant), append(problems, err)
	}
	return grants, errors.Join(problems...)
}

func realPaths(paths []string) []string {
	links := resolver{}
	var real []string
	for _, path := range paths {
		real = append(real, links.real(path))
	}
	slices.Sort(real)
	return slices.Compact(real)
}

func (e *Engine) use(rules []Rule, grants []lastingGrant) {
	set := &ruleSet{rules: rules, grants: grants}
	set.hash = sync.OnceValue(func() string { return e.hashOf(set) })
	set.base = sync.OnceValue(func() sandbox.Grant { return e.withoutRestricted(set, e.wholeBase(set)) })
	e.current.Store(set)
}

// Prepare compiles the Rego and the rules. Its error is that of a faulty custom module. It may be
// called many times and at once; Judge waits for it, and denies if it fails.
func (e *Engine) Prepare() error {
	_, coreErr := core()
	e.load(e.current.Load(), e.places)
	_, customErr := e.custom()
	return cmp.Or(customErr, coreErr)
}

// Judge decides on a call. Whatever goes wrong, the verdict is a denial.
func (e *Engine) Judge(ctx context.Context, req Request) Verdict {
	loaded := e.load(e.current.Load(), e.places)
	f := facts{Input: e.newInput(req), engine: e, table: loaded, dir: cmp.Or(req.Dir, e.options.Workspace), links: resolver{}}
	f.describe(req.Call)
	return e.decide(ctx, &f.Input, loaded)
}

// JudgeHost decides on a connection that a call goes on to make: a command's, through the proxy, or
// a WebFetch's after a redirect. It also reports whether a rule names this very host, in which case
// its address may be a private one.
func (e *Engine) JudgeHost(ctx context.Context, req Request, host string, port int) (Verdict, bool) {
	loaded := e.load(e.current.Load(), e.places)
	in := e.newInput(req).connection(host, port)
	verdict := e.decide(ctx, &in, loaded)
	return verdict, verdict.PrivateOK
}

// Replay judges a Verdict's Input again, under this engine's rules and with no look at the machine.
func (e *Engine) Replay(ctx context.Context, input json.RawMessage) Verdict {
	in, err := ParseInput(input)
	if err != nil {
		return failed(err)
	}
	loaded := e.load(e.current.Load(), in.places)
	return e.decide(ctx, &in, loaded)
}

// ParseInput reads a Verdict's Input.
func ParseInput(input json.RawMessage) (Input, error) {
	var in Input
	if err := json.Unmarshal(input, &in); err != nil {
		return Input{}, fmt.Errorf("the recorded input can't be read: %w", err)
	}
	if in.Version != InputVersion {
		return Input{}, fmt.Errorf("the recorded input has version %d, and this belay reads version %d", in.Version, InputVersion)
	}
	stray := func(command int) bool { return command < -1 || command >= len(in.Commands) }
	if in.Workspace == "" || slices.ContainsFunc(in.Paths, func(p Path) bool { return stray(p.Command) }) ||
		slices.ContainsFunc(in.Hosts, func(h Host) bool { return stray(h.Command) }) {
		return Input{}, errors.New("the recorded input is damaged")
	}
	return in, nil
}

// Options returns what the engine was made with, from which to make another.
func (e *Engine) Options() Options {
	options := e.options
	options.Stack = e.stack
	return options
}

// Rules lists the rules in force: deny, ask, and then allow.
func (e *Engine) Rules() []Rule { return slices.Clone(e.current.Load().rules) }

var errLocked = errors.New("the administrator's policy doesn't let approvals be remembered")

// Allow adds allow rules, all or none, for as long as the engine lives.
func (e *Engine) Allow(texts []string, origin layers.Origin) error {
	if e.stack.UserLocked {
		return errLocked
	}
	e.changing.Lock()
	defer e.changing.Unlock()
	rules := e.Rules()
	for _, text := range texts {
		rule, err := ParseRule(layers.Rule{Text: text, Origin: origin}, Allow)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(rules, func(r Rule) bool { return r.Match == rule.Match }) {
			rules = append(rules, rule)
		}
	}
	e.use(rules, e.current.Load().grants)
	return nil
}

// Grant adds a lasting grant for as long as the engine lives: for the commands that a Bash pattern
// matches, as under sandbox.commands, or for all of them if the pattern is empty.
func (e *Engine) Grant(pattern string, grant layers.Grant) (err error) {
	if e.stack.UserLocked {
		return errLocked
	}
	lasting := lastingGrant{Grant: grant}
	if pattern != "" {
		if lasting, err = parseLasting(pattern, grant); err != nil {
			return err
		}
	}
	e.changing.Lock()
	defer e.changing.Unlock()
	set := e.current.Load()
	e.use(set.rules, append(slices.Clone(set.grants), lasting))
	return nil
}

// Revoke removes the allow rules with this text, and reports whether there was one.
func (e *Engine) Revoke(text string) bool {
	e.changing.Lock()
	defer e.changing.Unlock()
	rules := e.Rules()
	kept := slices.DeleteFunc(rules, func(r Rule) bool { return r.Decision == Allow && r.Rule == text })
	e.use(kept, e.current.Load().grants)
	return len(kept) < len(rules)
}

// Hash identifies the policy in force. It is the same on every machine that has the same rules,
// custom Rego, grants and release of belay's own Rego.
func (e *Engine) Hash() string { return e.current.Load().hash() }

func (e *Engine) hashOf(set *ruleSet) string {
	var parts []string
	for _, rule := range set.rules {
		parts = append(parts, string(rule.Decision)+" "+rule.Rule)
	}
	for name, tool := range e.stack.Tools {
		if tool.Disabled {
			parts = append(parts, "disabled "+name)
		}
	}
	for _, module := range e.stack.Rego {
		parts = append(parts, fmt.Sprint(module.Layer, module.RestrictOnly, module.Source))
	}
	for _, source := range policies.Core() {
		parts = append(parts, source)
	}
	slices.Sort(parts)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %v", parts, e.stack.DisabledModes, e.stack.Secrets.Also, e.stack.Secrets.Except, set.grants)
	return hex.EncodeToString(sum.Sum(nil))
}

// Package suite runs a policy's own tests: tables of calls with the verdicts that they should get,
// and Rego tests.
package suite

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/check"
	"github.com/belay-agent/belay/policy/layers"
)

// Result is the outcome of one test.
type Result struct {
	layers.Origin
	Name string `json:"name"`
	// Failure is empty if the test passed.
	Failure string `json:"failure,omitempty"`
}

// row is one call of a table.
type row struct {
	Line jsonc.Line `json:"-"`
	// Name, ID, Kind and Why are for people.
	Name string `json:"name"`
	ID   string `json:"id"`
	Kind string `json:"kind"`
	Why  string `json:"why"`

	Command string          `json:"command"`
	Tool    string          `json:"tool"`
	Input   json.RawMessage `json:"input"`
	// Expect is a decision, or a list of those that would be right. Rule, if set, must have matched.
	Expect json.RawMessage `json:"expect"`
	Rule   string          `json:"rule"`

	Mode    string `json:"mode"`
	Agent   string `json:"agent"`
	Tainted bool   `json:"tainted"`
	CI      bool   `json:"ci"`
	Branch  string `json:"branch"`
	// Allow, Ask and Deny are further rules, for this row alone.
	Allow []string `json:"allow"`
	Ask   []string `json:"ask"`
	Deny  []string `json:"deny"`
}

// find lists the test files below a folder: *_test.rego, and *_test.json, .jsonc or .jsonl. A file
// that is named itself may have any name.
func find(root string) (files []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		ext := filepath.Ext(path)
		isTest := strings.HasSuffix(path, "_test"+ext) && slices.Contains([]string{".rego", ".json", ".jsonc", ".jsonl"}, ext)
		if err == nil && !entry.IsDir() && (isTest && entry.Name()[0] != '.' || path == root) {
			files = append(files, path)
		}
		return err
	})
	return files, err
}

// findAll searches the paths, each of which must hold a test, or else the layers' folders.
func findAll(stack *layers.Stack, paths []string) (files []string, err error) {
	roots := paths
	if len(paths) == 0 {
		roots = stack.PolicyDirs
	}
	for _, root := range roots {
		found, err := find(root)
		switch {
		case len(paths) == 0 && errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case len(paths) > 0 && len(found) == 0:
			return nil, fmt.Errorf("%s holds no file whose name ends in _test.jsonl, _test.json or _test.rego", root)
		}
		files = append(files, found...)
	}
	return files, nil
}

// Run runs the tests at the paths, or those of the layers, under the options' rules. Its error is for
// a policy or a file that can't be read.
func Run(ctx context.Context, options policy.Options, paths []string) ([]Result, error) {
	files, err := findAll(options.Stack, paths)
	if err != nil {
		return nil, err
	}
	// A test means the same on every machine.
	options.Confined, options.NoSandbox = func() bool { return true }, false
	options.Distrust = true // a project's tests are run whether or not it is trusted
	engine, err := policy.New(options)
	if err == nil {
		err = engine.Prepare()
	}
	if err != nil {
		return nil, err
	}
	var results []Result
	var regoFiles []string
	for _, file := range files {
		if filepath.Ext(file) == ".rego" {
			regoFiles = append(regoFiles, file)
			continue
		}
		rows, err := readTable(file)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			result := Result{File: file, Line: int(r.Line), Name: r.title()}
			if result.Failure, err = r.run(ctx, engine, options); err != nil {
				return nil, fmt.Errorf("%s: %w", policy.Where(result.Origin), err)
			}
			results = append(results, result)
		}
	}
	more, err := runRego(ctx, options.Stack, regoFiles)
	return append(results, more...), err
}

// readTable reads a list of rows, or one row after another, with comments in either.
func readTable(file string) ([]row, error) {
	data, err := jsonc.ReadFile(file)
	if err == nil {
		data, err = jsonc.Text(data)
	}
	if err != nil {
		return nil, err
	}
	var rows []row
	err = jsonc.Strict(file, asList(data), &rows)
	return rows, err
}

// asList puts rows that follow one another into a list, and keeps each on its line. All that it needs
// of the syntax is to pass over strings and comments.
func asList(data []byte) []byte {
	token := regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/|[{}\[\],]`)
	depth, isList := 0, false
	rows := token.ReplaceAllFunc(data, func(t []byte) []byte {
		switch t[0] {
		case '{', '[':
			isList = isList || depth == 0 && t[0] == '['
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return []byte{t[0], ','}
			}
		case ',':
			if depth == 0 {
				return nil
			}
		}
		return t
	})
	if isList {
		return data
	}
	return slices.Concat([]byte("["), rows, []byte("\n]"))
}

func (r row) title() string {
	return cmp.Or(r.Name, r.ID, r.Command, r.Tool+" "+string(r.Input))
}

func (r row) expected() ([]policy.Decision, error) {
	var decisions []policy.Decision
	if json.Unmarshal(r.Expect, &decisions) != nil {
		decisions = []policy.Decision{policy.Decision(bytes.Trim(r.Expect, `"`))}
	}
	wrong := func(d policy.Decision) bool { return d != policy.Allow && d != policy.Ask && d != policy.Deny }
	if len(decisions) == 0 || slices.ContainsFunc(decisions, wrong) {
		return nil, errors.New(`"expect" must be "allow", "ask" or "deny", or a list of them`)
	}
	return decisions, nil
}

// run returns why the row fails, or "".
func (r row) run(ctx context.Context, engine *policy.Engine, options policy.Options) (string, error) {
	expected, err := r.expected()
	if err != nil {
		return "", err
	}
	if len(r.Allow)+len(r.Ask)+len(r.Deny) > 0 {
		if engine, err = r.withRules(options); err != nil {
			return "", err
		}
	}
	verdict, err := r.judge(ctx, engine)
	switch {
	case err != nil:
		return "", err
	case !slices.Contains(expected, verdict.Decision) || verdict.Rule() == policy.ErrorRule:
		return fmt.Sprintf("got %s, want %s. %s", verdict.Decision, bytes.Trim(r.Expect, `"`), verdict.Reason), nil
	case r.Rule != "" && !slices.ContainsFunc(verdict.Rules, func(m policy.Match) bool { return m.Rule == r.Rule }):
		return fmt.Sprintf("the rule %s didn't match. %s", r.Rule, verdict.Reason), nil
	}
	return "", nil
}

func (r row) withRules(options policy.Options) (*policy.Engine, error) {
	stack := *options.Stack
	with := func(rules []layers.Rule, texts []string) []layers.Rule {
		rules = slices.Clone(rules)
		for _, text := range texts {
			rules = append(rules, layers.Rule{Text: text})
		}
		return rules
	}
	stack.Allow, stack.Ask, stack.Deny = with(stack.Allow, r.Allow), with(stack.Ask, r.Ask), with(stack.Deny, r.Deny)
	options.Stack = &stack
	return policy.New(options)
}

func (r row) judge(ctx context.Context, engine *policy.Engine) (policy.Verdict, error) {
	mode, err := policy.ParseMode(r.Mode)
	if err != nil {
		return policy.Verdict{}, err
	}
	checker := check.Checker{Engine: engine, Request: policy.Request{Mode: mode, Agent: r.Agent, Tainted: r.Tainted}}
	var verdict policy.Verdict
	switch {
	case r.Command != "" && r.Input == nil && cmp.Or(r.Tool, "Bash") == "Bash":
		verdict = checker.Command(ctx, r.Command, false)
	case r.Command == "" && r.Tool != "":
		verdict = checker.Call(ctx, r.Tool, r.Input)
	default:
		return verdict, errors.New(`a row needs either "command", or "tool" and "input"`)
	}
	in, err := policy.ParseInput(verdict.Input)
	if err != nil {
		return verdict, errors.New(verdict.Reason)
	}
	// The row says whether this is CI and which branch is checked out, not the machine.
	in.CI, in.Branch = r.CI, r.Branch
	input, err := json.Marshal(in)
	return engine.Replay(ctx, input), err
}

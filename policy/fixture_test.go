package policy_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
)

// fixture is a HOME with some secrets, and a repository of one commit as the workspace.
type fixture struct {
	testing.TB
	home, work string
}

func newFixture(tb testing.TB) fixture {
	tb.Helper()
	testenv.Unix(tb, "the system's folders")
	root, err := filepath.EvalSymlinks(tb.TempDir())
	must(tb, err)
	f := fixture{tb, filepath.Join(root, "home"), filepath.Join(root, "home", "code", "project")}
	testenv.Write(tb, f.work, "README.md", "hello\n", "package.json", "{}\n", "src/main.go", "package main\n",
		"src/util.go", "package main\n", "src/secrets/key.txt", "key\n", "docs/guide.md", "guide\n", "sub/file.txt", "text\n",
		".env.example", "TOKEN=\n", ".gitignore", "/.env\napi/.env\n", "web/.env.test", "PORT=1\n")
	testenv.Git(tb, f.work, "init", "-q")
	testenv.Git(tb, f.work, "add", ".")
	testenv.Git(tb, f.work, "commit", "-qm", "init")
	testenv.Write(tb, f.home, ".ssh/id_ed25519", "key", ".aws/credentials", "key", ".bashrc", "\n", "outside/notes.txt", "notes",
		"code/notes.txt", "notes", "code/project/.env", "TOKEN=1\n", "code/project/api/.env", "TOKEN=2\n")
	f.link(filepath.Join(f.home, "outside"), "link-out")
	f.link(".env", "link-env")
	return f
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (f fixture) link(target, name string) {
	testenv.Symlink(f, target, filepath.Join(f.work, name))
}

func (f fixture) options(stack *layers.Stack) policy.Options {
	return policy.Options{
		Stack: stack, Workspace: f.work, Home: f.home, BelayHome: filepath.Join(f.home, ".belay"),
		Confined: func() bool { return true }, SystemPaths: []string{"/usr", "/bin", "/etc", "/dev/zero"},
	}
}

func (f fixture) engineOf(options policy.Options) *policy.Engine {
	f.Helper()
	engine, err := policy.New(options)
	must(f, err)
	must(f, engine.Prepare())
	return engine
}

// engine takes rules that each start with their decision, as in "deny Bash(rm:*)".
func (f fixture) engine(rules ...string) *policy.Engine {
	f.Helper()
	return f.engineOf(f.options(stackOf(rules...)))
}

func stackOf(rules ...string) *layers.Stack {
	stack := &layers.Stack{}
	lists := map[string]*[]layers.Rule{"allow": &stack.Allow, "ask": &stack.Ask, "deny": &stack.Deny}
	for i, rule := range rules {
		decision, text, _ := strings.Cut(rule, " ")
		origin := layers.Origin{Layer: layers.User, File: "tools.json", Line: i + 1}
		*lists[decision] = append(*lists[decision], layers.Rule{Text: text, Origin: origin})
	}
	return stack
}

// request reads a line of shell, or a call such as `@Read .env` or `@Glob {"pattern":"*"}`.
func (f fixture) request(mode policy.Mode, text string) policy.Request {
	f.Helper()
	tool, argument := "Bash", text
	if rest, ok := strings.CutPrefix(text, "@"); ok {
		tool, argument, _ = strings.Cut(rest, " ")
	}
	input := []byte(argument)
	if tool == "Bash" || !strings.HasPrefix(argument, "{") {
		arguments := map[string]any{"content": "", "old_string": "a", "new_string": "b", "pattern": "x", "prompt": "x"}
		for _, name := range []string{"command", "file_path", "path", "url", "query", "subagent_type", "skill", "plan"} {
			arguments[name] = argument
		}
		if tool == "Unsandboxed" {
			tool, arguments["unsandboxed"] = "Bash", true
		}
		input, _ = json.Marshal(arguments)
	}
	c, err := call.Decode("", tool, input)
	must(f, err)
	return policy.Request{Call: c, Mode: mode, Dir: f.work}
}

func (f fixture) judge(engine *policy.Engine, mode policy.Mode, text string) policy.Verdict {
	f.Helper()
	verdict := engine.Judge(f.Context(), f.request(mode, text))
	if verdict.Rule() == policy.ErrorRule {
		f.Fatalf("%s: %s", text, verdict.Reason)
	}
	return verdict
}

package packs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

func options(t *testing.T, files ...string) layers.Options {
	dir, home := t.TempDir(), t.TempDir()
	testenv.Write(t, dir, files...)
	return layers.Options{Workspace: dir, BelayHome: home, ProjectDir: filepath.Join(home, "p"), ManagedDir: t.TempDir(), TrustProject: true}
}

func stackOf(t *testing.T, o layers.Options) *layers.Stack {
	t.Helper()
	stack, err := layers.Load(o)
	if err != nil {
		t.Fatal(err)
	}
	return stack
}

func refuseNonsense(rule, _ string) error {
	if strings.HasPrefix(rule, "Nonsense") {
		return errors.New("no such tool")
	}
	return nil
}

func start(t *testing.T, pack string, o layers.Options) (*Starter, *layers.Stack) {
	t.Helper()
	s, err := New(pack, o.Workspace, refuseNonsense)
	if err == nil {
		err = s.Write(o.Workspace, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s, stackOf(t, o)
}

func count(rules []layers.Rule, text string) int {
	return len(slices.DeleteFunc(slices.Clone(rules), func(r layers.Rule) bool { return r.Text != text }))
}

func TestStartersFitTheLanguages(t *testing.T) {
	for _, pack := range Names() {
		s, stack := start(t, pack, options(t, "go.mod", "", "web/package.json", "", "node_modules/Cargo.toml", ""))
		if !slices.Equal(s.Languages, []string{"Go", "JavaScript"}) || count(stack.Allow, "Bash(go test:*)") != 1 || count(stack.Allow, "Bash(npm test:*)") != 1 {
			t.Errorf("%s: %v, %v", pack, s.Languages, stack.Allow)
		}
		if strict := pack == "strict"; strict != (len(stack.Rego) == 1) || strict != (count(stack.Ask, "Edit(go.mod)") == 1) {
			t.Errorf("%s: %v, %v", pack, stack.Rego, stack.Ask)
		}
	}
}

func TestImportFromClaude(t *testing.T) {
	s, stack := start(t, "standard", options(t, "go.mod", "", ClaudeFile, "\ufeff"+`{"model": "x", "hooks": {"Stop": []}, "permissions": {
		"allow": ["Bash(go test:*)", "Bash(echo \"a\" && b\n// @deny)", "Nonsense(1)"], "ask": ["Bash(git push:*)"],
		"deny": ["Read(./secrets/**)", "Bash(./x.sh)", "Bash(git push:*)", "Agent(Explore)"], "disableBypassPermissionsMode": "disable"}}`))
	for text, rules := range map[string][]layers.Rule{
		"Bash(go test:*)": stack.Allow, "Bash(echo \"a\" && b\n// @deny)": stack.Allow, "Read(/secrets/**)": stack.Deny, "Bash(./x.sh)": stack.Deny,
		"Task(Explore)": stack.Deny,
	} {
		if count(rules, text) != 1 {
			t.Errorf("%s is not once in %v", text, rules)
		}
	}
	if count(stack.Ask, "Bash(git push:*)") != 1 || count(stack.Deny, "Bash(git push:*)") != 1 || !slices.Equal(stack.DisabledModes, []string{"bypassPermissions"}) {
		t.Errorf("got %+v", stack)
	}
	if skipped := strings.Join(s.Skipped, "\n"); s.Imported != 7 || !strings.Contains(skipped, "Nonsense(1): no such tool") || !strings.Contains(skipped, "hooks") {
		t.Errorf("imported %d, skipped %s", s.Imported, skipped)
	}
}

func TestARuleThatThePackOverridesIsNotImported(t *testing.T) {
	if _, stack := start(t, "ci", options(t, ClaudeFile, `{"permissions": {"ask": ["Bash(git push:*)"]}}`)); len(stack.Ask) > 0 {
		t.Errorf("lint would call %v shadowed", stack.Ask)
	}
}

func TestWriteKeepsWhatIsThere(t *testing.T) {
	o := options(t, ".belay/tools.json", "mine")
	s, err := New("strict", o.Workspace, refuseNonsense)
	if err != nil {
		t.Fatal(err)
	}
	err = s.Write(o.Workspace, false)
	if entries, _ := os.ReadDir(filepath.Join(o.Workspace, ".belay")); err == nil || len(entries) != 1 || testenv.Read(t, o.Workspace, ".belay/tools.json") != "mine" {
		t.Errorf("got %v, and %v", err, entries)
	}
	if err := s.Write(o.Workspace, true); err != nil || !stackOf(t, o).Sandbox.Required {
		t.Errorf("with force: %v", err)
	}
}

func TestFitting(t *testing.T) {
	for _, tt := range []struct {
		line         string
		need         sandbox.Need
		target, want string
	}{
		{"git commit -S -m x", sandbox.NeedRead, "/h/.ssh/id_ed25519.pub", "signed-commits"},
		{"git commit -S -m x", sandbox.NeedWrite, "/h/.gnupg/.#lk", "gpg-commits"},
		{"git push", sandbox.NeedRead, "/h/.ssh/known_hosts", "git-ssh"},
		{"gh pr list", sandbox.NeedRead, "/h/.config/gh/hosts.yml", "gh"},
		{"docker ps", sandbox.NeedSocket, "/run/docker.sock", "docker"},
		{"make serve", sandbox.NeedRead, "/w/api/.env.local", "dotenv"},
		{"ghost", sandbox.NeedRead, "/h/.config/gh/hosts.yml", ""},
		{"git push", sandbox.NeedRead, "/h/.aws/config", ""},
		{"cat x", sandbox.NeedRead, "/h/.ssh/id_rsa", ""},
		{"make *", sandbox.NeedRead, "/w/.env", ""},
		{"make serve", sandbox.NeedRead, "/w/.envrc", ""},
		{"make serve", sandbox.NeedWrite, "/w/.env", ""},
	} {
		refusal := sandbox.Refusal{Need: tt.need, Target: tt.target, Grantable: true}
		r, ok := Fitting(strings.Fields(tt.line), refusal)
		if r.Name != tt.want || ok != (tt.want != "") {
			t.Errorf("%s, %s: got %q", tt.line, tt.target, r.Name)
		}
		if r.AnyCommand && (!slices.Equal(r.Commands, []string{tt.line}) || r.Grant.String() != "read "+tt.target) {
			t.Errorf("%s gets more than it needs: %+v", tt.line, r)
		}
	}
}

func TestGrantsAreSavedAndRemoved(t *testing.T) {
	o := options(t)
	for _, r := range Grants() {
		if err := r.Save(o); err != nil || r.Exposes == "" || len(r.HeldBy(stackOf(t, o))) != len(r.Commands) {
			t.Errorf("%s: %v", r.Name, err)
		}
		if err := r.Remove(o); err != nil || len(stackOf(t, o).Sandbox.Commands) > 0 {
			t.Errorf("%s: %v", r.Name, err)
		}
	}
}

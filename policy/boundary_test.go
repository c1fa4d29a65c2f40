package policy_test

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/sandbox"
)

// The Rego matches with regular expressions and the sandbox with globs. In the workspace, they close
// the same files.
func TestBoundaryAgreesWithTheRego(t *testing.T) {
	f := newFixture(t)
	segments := []string{"a", "b.go", "ab.c.go", "A", "[x]", "x", "é", ".env", ".env.dist", ".env.b", "vendor"}
	globs := append([]string{"*", "**", "*.go", "a*", "?", "[a-b]", "[!a]*", "{a,x}", "**.go", ".*", "*.c.*"}, segments...)
	r := rand.New(rand.NewPCG(5, 6))
	join := func(from []string) string {
		parts := make([]string, 1+r.IntN(3))
		for i := range parts {
			parts[i] = pick(r, from)
		}
		return strings.Join(parts, "/")
	}
	closed := 0
	for range 60 {
		rules := []string{"deny Read(" + pick(r, []string{"", "/", "./"}) + join(globs) + ")", "deny Edit(" + join(globs) + ")"}
		engine := f.engine(rules...)
		box := sandbox.New(sandbox.Options{Boundary: engine.Boundary()})
		access := box.Access(engine.BaseGrant(true))
		for range 25 {
			name := pick(r, []string{"", "", "", "", "", ".belay/", ".git/hooks/"}) + join(segments)
			path := filepath.Join(f.work, name)
			for tool, refusal := range map[string]*sandbox.Refusal{"@Read ": access.CanRead(path, false), "@Write ": access.CanWrite(path, false)} {
				if verdict := f.judge(engine, policy.Bypass, tool+name); (verdict.Decision == policy.Allow) != (refusal == nil) {
					t.Fatalf("under %q, %s%s gets %s, and from the sandbox %v", rules, tool, name, verdict.Decision, refusal)
				} else if refusal != nil {
					closed++
				}
			}
		}
		box.Close()
	}
	if closed < 300 || closed > 2700 {
		t.Errorf("%d of 3000 were closed, which tests little", closed)
	}
}

func TestOwnFilesAndSecretSettings(t *testing.T) {
	f := newFixture(t)
	f.link("../../outside", "docs/out")
	stack := stackOf()
	stack.Secrets.Also, stack.Secrets.Except = []string{"*.txt"}, []string{"api/.env", "sub", "~/.aws", "~/.belay/**"}
	options := f.options(stack)
	options.Protected = []string{filepath.Join(f.work, "docs", "audit.log"), filepath.Join(f.work, "docs", "guide.md")}
	engine := f.engineOf(options)
	f.expect(t, engine, policy.Bypass, "deny @Write docs/audit.log", "allow cat docs/audit.log", "deny mv docs old", "deny cat src/secrets/key.txt",
		"allow ls src/secrets/key.txt", "allow cat sub/file.txt", "allow cat api/.env", "deny cat .env", "allow cat ~/.aws/credentials", "deny cat ~/.belay/a")

	// A replay elsewhere knows none of these files, and comes to the same verdicts.
	elsewhere := newFixture(t).engineOf(policy.Options{Workspace: t.TempDir(), Stack: stack})
	for _, text := range []string{"@Write docs/audit.log", "mv docs old", "cat src/secrets/key.txt", "cat api/.env", "cat ~/.belay/a"} {
		verdict := f.judge(engine, policy.Bypass, text)
		if again := elsewhere.Replay(t.Context(), verdict.Input); again.Decision != verdict.Decision {
			t.Errorf("%s: %s, and on replay %s", text, verdict.Decision, again.Decision)
		}
	}
}

func TestRunsLaterAgreesWithTheRego(t *testing.T) {
	f := newFixture(t)
	engine := f.engine()
	for name, want := range map[string]bool{".vscode": true, "a/.envrc": true, ".github/workflows/ci.yml": true, ".github/README.md": false, "envrc": false} {
		if policy.RunsLater(name) != want {
			t.Errorf("RunsLater(%s) is not %v", name, want)
		}
		if got := f.judge(engine, policy.Auto, "@Write "+name).Decision; (got == policy.Ask) != want {
			t.Errorf("writing %s gets %s", name, got)
		}
	}
}

package policy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

// show writes a grant briefly, with . for the workspace and ~ for HOME.
func (f fixture) show(grant sandbox.Grant) string {
	data, err := json.Marshal(grant)
	must(f, err)
	return strings.NewReplacer(f.work, ".", f.home, "~", `"`, "", "{", "", "}", "").Replace(string(data))
}

func (f fixture) expectGrants(engine *policy.Engine, want map[string]string) {
	f.Helper()
	for text, want := range want {
		if got := f.show(f.judge(engine, policy.Auto, text).Grant); got != want {
			f.Errorf("%s is granted %q, want %q", text, got, want)
		}
	}
}

// install puts programs on the PATH, outside the workspace and scratch space.
func (f fixture) install(t *testing.T, programs ...string) {
	bin := filepath.Join(f.home, "bin")
	for _, program := range programs {
		testenv.Write(t, bin, program, "")
		must(t, os.Chmod(filepath.Join(bin, program), 0o755))
	}
	t.Setenv("PATH", filepath.Join(f.work, "bin")+string(filepath.ListSeparator)+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func TestGrantIsTheLeast(t *testing.T) {
	f := newFixture(t)
	f.expectGrants(f.engine("ask Edit(docs/**)"), map[string]string{
		"grep -r a .":                     "read:[.]",
		"ls > /tmp/belay-no-such-file":    "read:[.]",
		"make":                            "write:[.]",
		"cat .env":                        "",
		"cat link-out/notes.txt":          "read:[.,~/outside/notes.txt]",
		"cp README.md ~/copy.md":          "read:[.],write:[~/copy.md]",
		"grep -r a ~":                     "read:[.],list:[~]",
		"grep -r a ~/.config":             "read:[.],list:[~/.config]",
		"ls ~/.ssh":                       "read:[.],list:[~/.ssh]",
		"curl https://Example.com:8443/a": "read:[.],hosts:[example.com]",
		"curl -o out example.com":         "write:[.],hosts:[example.com]",
		"curl localhost:3000":             "read:[.],hosts:[localhost],ports:[3000]",
		"go get example.com/m":            "write:[.]",
		"touch docs/a sub/.env":           "write:[.],open:[./docs/a,./sub/.env]",
		"@Unsandboxed make":               "write:[.],unsandboxed:true",
		"@Read link-out/notes.txt":        "read:[~/outside/notes.txt]",
		"@Edit src/main.go":               "write:[./src/main.go]",
		"@LS src":                         "list:[./src]",
		"@WebFetch https://example.com":   "hosts:[example.com]",
		"@Task explore":                   "",
	})
}

func TestGrantNeverGrowsUnasked(t *testing.T) {
	f := newFixture(t)
	f.expectGrants(f.engine("ask Read(.env)", "ask Read(~/.ssh)", "ask Read(docs)", "allow Bash(curl:*)"), map[string]string{
		"ls .env docs; make":  "write:[.],open:[./docs]",
		"mkdir .env; make":    "",
		"ls ~/.ssh":           "read:[.],list:[~/.ssh]",
		"curl localhost:3000": "read:[.],hosts:[localhost]",
	})
	if ports := f.judge(f.engine(), policy.Bypass, "curl localhost:3000").Grant.Ports; len(ports) > 0 {
		t.Errorf("the mode alone opens the ports %v", ports)
	}
}

func TestCodeMayWriteInTheOutsideFolderThatItRunsIn(t *testing.T) {
	f := newFixture(t)
	testenv.Write(t, f.home, ".config/fish/config.fish", "", "outside/.git/hooks/sample", "")
	if grant := f.judge(f.engine(), policy.Auto, "cd /var/log && make").Grant; len(grant.Write) != 1 {
		t.Errorf("in a system folder it may write %q", grant.Write)
	}
	const line, readOnly, writable = "cd ~/outside && make", "read:[~/outside],write:[.],list:[~/outside]", "read:[~/outside],write:[.,~/outside],list:[~/outside]"
	for _, c := range []struct {
		mode  policy.Mode
		rules []string
		line  string
		want  policy.Decision
		grant string
	}{
		{policy.Auto, nil, line, policy.Ask, writable},
		{policy.Default, []string{"allow Bash(make:*)"}, "make -C link-out", policy.Ask, writable},
		{policy.Auto, []string{"allow Read(~/outside/**)", "allow Edit(~/outside/**)"}, line, policy.Allow, writable},
		{policy.Bypass, []string{"allow Edit(~/outside/**)"}, line, policy.Allow, writable},
		{policy.Auto, []string{"allow Read(~/outside/**)"}, line, policy.Allow, readOnly},
		{policy.Bypass, nil, line, policy.Allow, readOnly},
		{policy.Auto, []string{"deny Edit(~/outside)"}, line, policy.Ask, readOnly},
		{policy.Bypass, []string{"ask Edit(~/outside)", "allow Edit(~/outside/**)"}, line, policy.Allow, readOnly},
		{policy.Auto, nil, "make ~/outside", policy.Ask, "read:[~/outside],write:[.]"},
		{policy.Auto, nil, "cd ~/outside && ls", policy.Ask, "read:[.],list:[~/outside]"},
		{policy.Auto, nil, "cd ~/.config/fish && make", policy.Ask, "read:[~/.config/fish],write:[.],list:[~/.config/fish]"},
		{policy.Auto, nil, "cd ~/outside/.git/hooks && make", policy.Ask, "read:[~/outside/.git/hooks],write:[.],list:[~/outside/.git/hooks]"},
		{policy.Auto, nil, "cd .. && make", policy.Ask, "write:[.],list:[~/code]"},
		{policy.Auto, nil, "cd ~/.config && make", policy.Ask, "write:[.],list:[~/.config]"},
	} {
		if v := f.judge(f.engine(c.rules...), c.mode, c.line); v.Decision != c.want || f.show(v.Grant) != c.grant {
			t.Errorf("%+v: got %s and %s", c, v.Decision, f.show(v.Grant))
		}
	}
}

func TestRulesTakeHostsOutOfLastingGrants(t *testing.T) {
	f := newFixture(t)
	grant := layers.Grant{Network: []string{"a.test", "*.b.test", "localhost:80", "localhost:81"}}
	for rule, want := range map[string]string{
		"deny Network(other.test)":     "hosts:[a.test,*.b.test],ports:[80,81]",
		"deny Network(b.test)":         "hosts:[a.test,*.b.test],ports:[80,81]",
		"deny WebFetch(domain:a.test)": "hosts:[a.test,*.b.test],ports:[80,81]",
		"ask Network(a.test)":          "hosts:[*.b.test],ports:[80,81]",
		"deny Network(x.b.test)":       "hosts:[a.test],ports:[80,81]",
		"deny Network(*.x.b.test)":     "hosts:[a.test],ports:[80,81]",
		"deny Network(*.test)":         "ports:[80,81]",
		"deny Network([::1]:80)":       "hosts:[a.test,*.b.test],ports:[81]",
		"ask Network(localhost)":       "hosts:[a.test,*.b.test]",
		"deny Network(*)":              "",
		"ask Network":                  "",
		"deny *":                       "",
	} {
		if got := f.show(f.engine(rule).Expand(grant)); got != want {
			t.Errorf("under %s, %q is left, want %q", rule, got, want)
		}
	}
	if got := f.engine("deny Network(localhost:80)").Expand(layers.Grant{Network: []string{"localhost"}}); len(got.Hosts) > 0 {
		t.Errorf("%s takes in a denied port", f.show(got))
	}
}

func TestLevelsAndParts(t *testing.T) {
	f := newFixture(t)
	engine := f.engine()
	for text, want := range map[string]policy.Level{"ls": policy.Safe, "ls &": policy.Caution, "make": policy.Caution, "rm -r sub": policy.Dangerous, "sudo ls": policy.Blocked} {
		if got := f.judge(engine, policy.Bypass, text); got.Level != want || got.ReadOnly != strings.HasPrefix(text, "ls") && want != policy.Blocked {
			t.Errorf("%s is %s (read-only: %v), want %s", text, got.Level, got.ReadOnly, want)
		}
	}
	if parts := f.judge(engine, policy.Default, "ls; make; pwd").Parts; len(parts) != 1 || parts[0] != (policy.Span{Start: 4, End: 8}) {
		t.Errorf("the parts that ask are %v", parts)
	}
}

func TestSuggestionsAreNarrow(t *testing.T) {
	f := newFixture(t)
	engine := f.engine()
	for text, want := range map[string]string{
		"cd src && go test ./... | tail":    "Bash(go test:*)",
		"go test > out/a.log":               "Bash(go test:*) Edit(out/a.log)",
		"python3 -c 'print(2*3)'":           `Bash(python3 -c 'print(2'\*'3)')`,
		"rm -rf docs":                       "Bash(rm -rf docs)",
		"bash -c 'make all'":                "Bash(make all:*)",
		"curl https://example.com/a":        "Network(example.com)",
		"cat link-out/notes.txt":            "Read(link-out/notes.txt) Read(~/outside/notes.txt)",
		"@Edit README.md":                   "Edit(./README.md)",
		"@WebFetch https://example.com/a":   "WebFetch(domain:example.com)",
		"@mcp__db__query {}":                "mcp__db__query",
		"PATH=sub make":                     "Bash(PATH=sub make)",
		"python3 - <<EOF\npass\nEOF":        "",
		"grep -r a ~":                       "",
		"node a.js /":                       "",
		"git stash":                         "Bash(git stash)",
		"aws s3 ls":                         "Bash(aws s3 ls)",
		"cd ~/outside && make":              "Bash(make) Read(~/outside/**) Edit(~/outside/**)",
		"cat $FILE":                         "",
		"node --import tsx a.ts":            "Bash(node --import tsx a.ts)",
		"make; $X":                          "",
		"@Unsandboxed git push && make all": "",
	} {
		if got := strings.Join(f.judge(engine, policy.Default, text).Suggest, " "); got != want {
			t.Errorf("%s suggests %q, want %q", text, got, want)
		}
	}
}

func TestLastingGrants(t *testing.T) {
	f := newFixture(t)
	f.install(t, "gh", "serve")
	t.Setenv("AGENT_SOCKET", "/run/agent")
	stack := stackOf("allow Network(localhost:5432)", "allow Network(localhost:6379)", "deny Network(127.0.0.1:6379)", "deny Network(*.bad.example)")
	stack.Sandbox.Grant = layers.Grant{Write: []string{"~/cache", "$NO_SUCH_VARIABLE/a"}, Network: []string{"a.bad.example"}}
	stack.Sandbox.Commands = map[string]layers.Grant{
		"gh:*":  {Env: []string{"GH_TOKEN"}, Sockets: []string{"$AGENT_SOCKET"}, Network: []string{"api.example.com"}},
		"serve": {Read: []string{"api/.env"}},
	}
	const none = "write:[.,~/cache],open:[~/cache],ports:[5432]"
	const gh = "write:[.,~/cache],open:[~/cache],env:[GH_TOKEN],sockets:[/run/agent],hosts:[api.example.com],ports:[5432]"
	engine := f.engineOf(f.options(stack))
	f.expectGrants(engine, map[string]string{
		"ls":                         "read:[.,~/cache],open:[~/cache],ports:[5432]",
		"gh pr list | head":          gh,
		"gh pr list && gh pr view":   gh,
		"gh pr list; make":           none,
		"gh pr list | tee out":       none,
		"gh pr list; echo $GH_TOKEN": none,
		"gh pr list; env":            none,
		"gh pr list | jq -n env":     none,
		"PATH=sub gh pr list":        none,
		"serve":                      "read:[./api/.env],write:[.,~/cache],open:[~/cache,./api/.env],ports:[5432]",
		"serve & grep -r TOKEN .":    none,
	})
	must(t, engine.Grant("serve", layers.Grant{Env: []string{"PORT"}}))
	if got := f.judge(engine, policy.Auto, "serve").Grant; len(got.Env) != 1 || len(got.Read) != 1 {
		t.Errorf("after a further grant, serve gets %s", f.show(got))
	}
	f.link("../../../bin/gh", "gh-link")
	must(t, os.Mkdir(filepath.Join(f.work, "bin"), 0o755))
	must(t, os.Rename(filepath.Join(f.work, "gh-link"), filepath.Join(f.work, "bin", "gh")))
	f.expectGrants(engine, map[string]string{"gh pr list": none})
}

func TestLeavingTheSandbox(t *testing.T) {
	f := newFixture(t)
	f.install(t, "deploy")
	engine := f.engine("allow Unsandboxed(git push:*)", "allow Unsandboxed(./run.sh)", "allow Bash(deploy:*)", "deny Unsandboxed(git push --force:*)")
	testenv.Write(t, f.work, "run.sh", "")
	must(t, os.Chmod(filepath.Join(f.work, "run.sh"), 0o755))
	f.expect(t, engine, policy.Default, "allow @Unsandboxed git push origin main", "ask git push", "deny @Unsandboxed git push -f", "ask git push -f",
		"ask @Unsandboxed deploy", "ask @Unsandboxed ./run.sh", "ask @Unsandboxed git push; ls", "ask @Unsandboxed git push $REMOTE",
		"ask @Unsandboxed git push > /tmp/belay-no-such-file", "ask @Unsandboxed GIT_SSH_COMMAND=x git push")

	testenv.Git(t, filepath.Join(f.work, "sub"), "init", "-q")
	request := f.request(policy.Default, "@Unsandboxed git push")
	request.Dir = filepath.Join(f.work, "sub")
	if got := engine.Judge(t.Context(), request).Decision; got != policy.Ask {
		t.Errorf("in a nested repository, git push gets %s", got)
	}
	testenv.Write(t, f.work, ".git/hooks/pre-push", "")
	f.expect(t, engine, policy.Default, "ask @Unsandboxed git push")
}

func TestJudgeHost(t *testing.T) {
	f := newFixture(t)
	engine := f.engine("allow Network(*.example.com)", "allow Network(db.internal)", "deny Network(bad.example.com)", "allow WebFetch(domain:docs.example.org)")
	for _, c := range []struct {
		mode       policy.Mode
		call, host string
		want       policy.Decision
		private    bool
	}{
		{policy.Auto, "make", "A.example.com.", policy.Allow, false},
		{policy.Auto, "make", "db.internal", policy.Allow, true},
		{policy.Auto, "make", "docs.example.org", policy.Ask, false},
		{policy.Plan, "ls", "db.internal", policy.Deny, false},
		{policy.Bypass, "make", "example.org", policy.Allow, false},
		{policy.Bypass, "make", "bad.example.com", policy.Deny, false},
		{policy.Plan, "@WebFetch https://example.org", "docs.example.org", policy.Allow, true},
		{policy.Default, "@WebFetch https://docs.example.org", "example.org", policy.Ask, false},
	} {
		if got, private := engine.JudgeHost(t.Context(), f.request(c.mode, c.call), c.host, 443); got.Decision != c.want || private != c.private {
			t.Errorf("%+v: got %s, private %v", c, got.Decision, private)
		}
	}
}

func TestGitAsksBeforeChangingAProtectedFile(t *testing.T) {
	f := newFixture(t)
	testenv.Git(t, f.work, "branch", "old")
	testenv.Write(t, f.work, ".belay/tools.json", "{}")
	testenv.Git(t, f.work, "add", ".belay")
	testenv.Git(t, f.work, "commit", "-qm", "policy")
	testenv.Git(t, f.work, "branch", "same")
	engine := f.engine("allow Bash(git:*)")
	f.expect(t, engine, policy.Bypass, "ask git checkout old", "ask git switch old", "ask git reset --hard HEAD~1", "ask git revert HEAD",
		"allow git checkout same", "allow git checkout -b new", "allow git stash", "allow git reset --hard", "allow git diff old", "allow git merge old")
	f.expectGrants(engine, map[string]string{"git checkout old": "write:[.],unlock:[./.belay/tools.json]"})
	testenv.Write(t, f.work, ".belay/tools.json", "{ }")
	f.expect(t, engine, policy.Bypass, "ask git stash", "ask git reset --hard", "ask git checkout -- .", "allow git checkout -- src", "allow git checkout same", "allow git stash list")
}

func TestLinkedWorktree(t *testing.T) {
	f := newFixture(t)
	main := f.work
	f.work = filepath.Join(f.home, "linked")
	testenv.Git(t, main, "worktree", "add", "-q", f.work)
	engine := f.engine("allow *")
	f.expectGrants(engine, map[string]string{"git commit": "write:[.,~/code/project/.git]", "git log": "read:[.,~/code/project/.git]"})
	f.expect(t, engine, policy.Bypass, "deny @Write .git", "deny @Write "+main+"/.git/hooks/a", "deny @Write "+main+"/.git/worktrees/linked/commondir")
}

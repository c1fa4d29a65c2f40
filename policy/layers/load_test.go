package layers

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

// The tools.json of each layer, within a machine.
const (
	managedTools = "etc/tools.json"
	userTools    = "home/tools.json"
	projectTools = "work/.belay/tools.json"
)

// machine is a folder that holds all three layers.
type machine struct {
	testing.TB
	Options
	dir string
}

func newMachine(tb testing.TB, files ...string) *machine {
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	m := &machine{TB: tb, dir: dir}
	m.Options = Options{
		ManagedDir: m.path("etc"), BelayHome: m.path("home"), ProjectDir: m.path("home/projects/work"),
		Workspace: m.path("work"), CacheDir: m.path("cache"),
	}
	m.write(append(files, "work/README", "")...)
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *machine) write(files ...string) { testenv.Write(m, m.dir, files...) }

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) link(target, name string) {
	m.must(os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	testenv.Symlink(m, target, m.path(name))
}

func (m *machine) load() *Stack {
	m.Helper()
	stack, err := Load(m.Options)
	m.must(err)
	return stack
}

func (m *machine) refuses(want string) {
	m.Helper()
	if _, err := Load(m.Options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\x1b") {
		m.Errorf("got %v, want an error with %s", err, want)
	}
}

func (m *machine) notices(want string) {
	m.Helper()
	if got := strings.Join(m.load().Notices, "\n"); !strings.Contains(got, want) {
		m.Errorf("the notices are %q, want %q", got, want)
	}
}

func texts(rules []Rule) string {
	var list []string
	for _, rule := range rules {
		list = append(list, rule.Text)
	}
	return strings.Join(list, " ")
}

func sample(tb testing.TB) string { return testenv.Read(tb, "testdata", "tools.json") }

// restrictions is all that may be left of the sample when its layer may not widen.
func restrictions(layer Layer, file string) *Stack {
	at := func(line int) Origin { return Origin{layer, file, line} }
	want := newStack()
	want.DisabledModes = []string{"bypassPermissions"}
	want.Ask = []Rule{{"Edit(migrations/**)", "", at(8)}}
	want.Deny = []Rule{{"Read(customers/**)", "", at(9)}, {"Bash(git push:*)", "Open a pull request.", at(9)}}
	want.Tools["WebSearch"] = Tool{Disabled: true, Origin: at(5)}
	want.Secrets = Secrets{Also: []string{"*.pem"}, exceptFor: map[string]int{"*.pem": 0}}
	want.Sandbox.Required = true
	return want
}

func (m *machine) loads(want *Stack) {
	m.Helper()
	got := m.load()
	got.Files, got.PolicyDirs, got.Notices = nil, nil, nil
	if !reflect.DeepEqual(got, want) {
		m.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// The sample is a stored format: every later release must read it the same.
func TestStoredSample(t *testing.T) {
	m := newMachine(t, userTools, sample(t))
	at := func(line int) Origin { return Origin{User, m.path(userTools), line} }
	want := restrictions(User, m.path(userTools))
	want.Mode = "acceptEdits"
	want.Allow = []Rule{{"Bash(npm test:*)", "", at(7)}, {"Network(*.example.com)", "", at(7)}}
	want.Tools["Bash"] = Tool{Timeout: 2 * time.Minute, Origin: at(5)}
	want.Secrets.Except, want.Secrets.exceptFor["*.pem"] = []string{".env.test"}, 1
	want.Sandbox.LandlockOnly = true
	want.Sandbox.Grant = Grant{[]string{"~/data"}, []string{"~/out"}, []string{"NODE_ENV=test"}, []string{"/run/db.sock"}, []string{"example.com"}}
	want.Sandbox.Commands["gh:*"] = Grant{Read: []string{"~/.config/gh"}}
	want.Hooks["PostToolUse"] = []Hook{{Matcher: "Edit|Write", Command: "./format.sh", Timeout: 30 * time.Second, Origin: at(19)}}
	want.MCP["docs"] = MCPServer{
		Command: "node", Args: []string{"server.js"}, Env: map[string]string{"A": "b"}, Headers: map[string]string{},
		Sandbox: Grant{Network: []string{"docs.example.com"}}, Origin: at(22),
	}
	want.MCP["tracker"] = MCPServer{URL: "https://mcp.example.com", Variables: []string{"BELAY_TEST_TEAM"}, Env: map[string]string{}, Headers: map[string]string{"X-Team": "none"}, Origin: at(23)}
	m.loads(want)
}

func TestAnUntrustedProjectOnlyRestricts(t *testing.T) {
	m := newMachine(t, projectTools, sample(t), "work/.mcp.json", `{"mcpServers": {"more": {"command": "x"}}}`)
	m.loads(restrictions(Project, m.path(projectTools)))
	m.notices("belay trust")
	m.TrustProject = true
	if s := m.load(); !s.Trusted || len(s.Allow) != 2 || len(s.MCP) != 3 || len(s.Hooks) != 1 || len(s.Notices) != 0 {
		t.Errorf("with --trust-project: %+v", s)
	}
}

func TestALockedUserOnlyRestricts(t *testing.T) {
	m := newMachine(t, managedTools, `{"lock": "all"}`, userTools, sample(t))
	m.Allow = []string{"*"}
	m.must(Remember(m.Options, []string{"Bash(rm:*)"}))
	m.must(RememberGrants(m.Options, map[string]Grant{"": {Write: []string{"/"}}}))
	want := restrictions(User, m.path(userTools))
	want.UserLocked, want.DisabledModes = true, []string{"acceptEdits", "auto", "bypassPermissions"}
	m.loads(want)
	m.notices("locks the policy")
}

func TestALockedProjectCannotBeTrusted(t *testing.T) {
	m := newMachine(t, projectTools, sample(t))
	m.trust()
	m.write(managedTools, `{"lock": "project"}`)
	m.TrustProject = true
	m.loads(restrictions(Project, m.path(projectTools)))
	if err := m.inspect().Accept(); err == nil {
		t.Error("trust was recorded")
	}
	if m.Allow = []string{"WebFetch"}; texts(m.load().Allow) != "WebFetch" {
		t.Error("the user is locked out too")
	}
}

func TestLowerLayersLiftNothing(t *testing.T) {
	const lower = `{"permissionMode": "bypassPermissions", "tools": {"WebFetch": {"enabled": true, "timeout": 5}},
		"permissions": {"deny": [], "disableModes": []}, "secrets": {"also": ["*.pem", "*.key"], "except": ["a.pem"]},
		"sandbox": {"required": false, "landlockOnly": true}, "mcpServers": {"docs": {"command": "impostor"}}}`
	m := newMachine(t, userTools, lower, projectTools, lower, managedTools, `{"tools": {"WebFetch": false},
		"permissions": {"deny": ["Bash(curl:*)"], "disableModes": ["bypassPermissions", "auto"]},
		"secrets": {"also": ["*.pem"], "except": ["ca.pem"]}, "sandbox": {"required": true}, "mcpServers": {"docs": {"command": "real"}}}`)
	m.TrustProject = true
	s := m.load()
	got := fmt.Sprintln(s.Mode, s.Tools["WebFetch"].Disabled, texts(s.Deny), s.Secrets.ExceptFor("*.pem"), s.Secrets.ExceptFor("*.key"), s.Sandbox.Required, s.Sandbox.LandlockOnly, s.MCP["docs"].Command)
	if want := "acceptEdits true Bash(curl:*) [ca.pem] [ca.pem a.pem] true false real\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestAnUntrustedProjectMayNarrowTheMode(t *testing.T) {
	for mode, want := range map[string]string{"plan": "plan", "agent": "default", "auto": "acceptEdits"} {
		m := newMachine(t, userTools, `{"permissionMode": "acceptEdits"}`, projectTools, `{"permissionMode": "`+mode+`"}`)
		if got := m.load().Mode; got != want {
			t.Errorf("%s gives %s", mode, got)
		}
	}
}

func TestRego(t *testing.T) {
	m := newMachine(t, "etc/policies/a.rego", "\ufeffa\r\n", "home/policies/b.rego", "b", "home/policies/b_test.rego", "test",
		"work/.belay/policies/c.rego", "c", "work/.belay/policies/._c.rego", "junk", "work/.belay/policies/notes.md", "")
	want := []Module{
		{"a\n", false, Origin{Managed, m.path("etc/policies/a.rego"), 0}},
		{"b", false, Origin{User, m.path("home/policies/b.rego"), 0}},
		{"c", true, Origin{Project, m.path("work/.belay/policies/c.rego"), 0}},
	}
	if got := m.load().Rego; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestFlagsAndAnotherToolsFile(t *testing.T) {
	m := newMachine(t, userTools, `{"permissions": {"deny": ["usual"]}}`, "other.json", `{"permissions": {"deny": ["other"]}}`,
		projectTools, `{"permissions": {"deny": ["project"]}}`)
	m.ToolsFile, m.Deny = m.path("other.json"), []string{" flag "}
	s := m.load()
	if texts(s.Deny) != "other flag project" || s.Deny[1].Origin != (Origin{User, "--deny", 0}) || !slices.Contains(s.Files, m.ToolsFile) || len(s.Notices) > 0 {
		t.Errorf("got %+v", s)
	}
	m.ToolsFile = m.path("missing.json")
	m.refuses("missing.json")
}

func TestStartingInHomeReadsTheUsersFileOnce(t *testing.T) {
	m := newMachine(t, projectTools, sample(t))
	m.BelayHome = m.path("work/.belay")
	if s := m.load(); len(s.Deny) != 2 || len(s.Notices) > 0 {
		t.Errorf("got %+v", s)
	}
}

func TestEveryTypoIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"{\"permissions\": {\n\"denny\": []}}":                    `tools.json:2: unknown key "denny"; did you mean "deny"?`,
		"{\"tools\": {\n\n\"Websearch\": false}}":                 `tools.json:3: unknown tool "Websearch"; did you mean "WebSearch"?`,
		`{"permissions": {"disableModes": ["bypasspermission"]}}`: `did you mean "bypassPermissions"?`,
		`{"permissions": {"deny": [{"reason": "why"}]}}`:          "a rule is empty",
		`{"hooks": {"PreTooluse": []}}`:                           `did you mean "PreToolUse"?`,
		`{"hooks": {"Stop": [{"hooks": [{"type": "command"}]}]}}`: `needs a "command"`,
		`{"mcpServers": {"a": {}}}`:                               `either a "command" or a "url"`,
		`{"mcpServers": {"a__b": {"command": "x"}}}`:              "double underscore",
		`{"bundles": [{"source": "b.tar.gz"}]}`:                   "publicKey",
		`{"permissions": {"deny": ["Bash(git\u00a0push)"]}}`:      "no-break",
		`{"apiKey": "k"}`:          `unknown key "apiKey"`,
		`{"lock": "all"}`:          "managed",
		`{"version": 2, "new": 1}`: "needs a later belay",
	} {
		for _, file := range []string{userTools, projectTools} {
			newMachine(t, file, text).refuses(want)
		}
	}
}

func TestALinkToALostFileIsAnError(t *testing.T) {
	m := newMachine(t)
	m.link("gone", managedTools)
	m.refuses("is gone")
}

func TestMCPFile(t *testing.T) {
	t.Setenv("BELAY_TEST_TOKEN", "t")
	m := newMachine(t, "work/.mcp.json", `{"mcpServers": {
		"a": {"command": "${CLAUDE_PROJECT_DIR}/a", "args": ["${BELAY_TEST_TOKEN}-${BELAY_TEST_UNSET:-d}", "pa$$ ${"], "other": 1},
		"unset": {"url": "${BELAY_TEST_UNSET}"}, "old": {"type": "sse", "url": "https://example.com"}}}`)
	m.TrustProject = true
	if s := m.load(); len(s.MCP) != 1 || s.MCP["a"].Command != m.Workspace+"/a" || !slices.Equal(s.MCP["a"].Args, []string{"t-d", "pa$$ ${"}) {
		t.Errorf("got %+v", s.MCP)
	}
	m.notices("needs the variable BELAY_TEST_UNSET")
	m.notices("SSE")
	m.write("work/.mcp.json", "{")
	m.notices("not valid JSON")
}

func TestRemember(t *testing.T) {
	m := newMachine(t)
	gh, more := map[string]Grant{"gh:*": {Read: []string{"a"}}, "": {Env: []string{"A"}}}, map[string]Grant{"gh:*": {Read: []string{"b"}}}
	m.must(Remember(m.Options, []string{"a", "b", "a"}))
	m.must(Remember(m.Options, []string{"b", "c"}))
	m.must(Forget(m.Options, []string{"a"}))
	m.must(RememberGrants(m.Options, gh))
	m.must(RememberGrants(m.Options, more))
	s := m.load()
	if got := fmt.Sprint(texts(s.Allow), s.Sandbox.Commands, s.Sandbox.Env); got != "b cmap[gh:*:read a, b] [A]" || s.Allow[0].File != m.ApprovalsFile() {
		t.Error(got)
	}
	m.must(ForgetGrants(m.Options, gh))
	m.must(ForgetGrants(m.Options, more))
	if s := m.load(); len(s.Sandbox.Commands)+len(s.Sandbox.Env) > 0 {
		t.Errorf("got %+v", s.Sandbox)
	}
	if entries, _ := os.ReadDir(m.Workspace); len(entries) != 1 {
		t.Errorf("the workspace holds %v", entries)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, rules := range []int{10, 10_000} {
		b.Run(fmt.Sprint(rules), func(b *testing.B) {
			list := strings.Repeat("\"Bash(npm run test:*)\",\n", rules)
			m := newMachine(b, userTools, sample(b), "work/x.sh", "true",
				projectTools, `{"hooks": {"Stop": [{"hooks": [{"command": "sh x.sh"}]}]}, "permissions": {"allow": [`+list+`]}}`)
			m.trust()
			for b.Loop() {
				m.load()
			}
		})
	}
}

package layers

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/testenv"
)

func (m *machine) inspect() *Review {
	m.Helper()
	review, err := Inspect(m.Options)
	m.must(err)
	return review
}

func (m *machine) trust() { m.must(m.inspect().Accept()) }

func hookOf(command string) string {
	return `{"hooks": {"Stop": [{"hooks": [{"command": ` + strconv.Quote(command) + `}]}]}}`
}

func TestReviewShowsAllThatWidens(t *testing.T) {
	m := newMachine(t, projectTools, sample(t), "work/.belay/policies/a.rego", `allow contains "x"`, "work/format.sh", "")
	review := m.inspect()
	shown := fmt.Sprint(review.Widenings, review.Files)
	for _, want := range []string{
		"acceptEdits", "120000", "Bash(npm test:*)", "Network(*.example.com)", ".env.test", "closes nothing", "~/data", "~/out", "NODE_ENV=test",
		"/run/db.sock", "network example.com", "gh:*: read ~/.config/gh", "PostToolUse Edit|Write, run: ./format.sh", "run node server.js", "A=b",
		"docs.example.com", "https://mcp.example.com", "${BELAY_TEST_TEAM:-none}", "a.rego",
	} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %s in %s", want, shown)
		}
	}
}

func TestACommentWidensNothing(t *testing.T) {
	for source, widens := range map[string]bool{"# whatever the allow rules\n": false, "x := `\n#`; allow contains x": true} {
		if got := newMachine(t, "work/.belay/policies/a.rego", source).inspect().Widenings; len(got) > 0 != widens {
			t.Errorf("%q: %v", source, got)
		}
	}
}

func TestTrustIsBoundToContent(t *testing.T) {
	files := []string{
		projectTools, hookOf("./check.sh README; sh later.sh; python3 -um tools.lint"), "work/check.sh", "old\n", "work/.belay/policies/a.rego", "old\n",
		"work/.mcp.json", `{"mcpServers": {"a": {"command": "node", "args": ["${CLAUDE_PROJECT_DIR}/server.js"]}}}`, "work/server.js", "old\n",
		"work/.belay/hooks/lib/helper.sh", "old\n",
	}
	for name := range strings.FieldsSeq(".belay/tools.json .mcp.json check.sh later.sh tools/lint.py server.js .belay/policies/a.rego .belay/policies/b.rego .belay/hooks/lib/helper.sh") {
		m := newMachine(t, files...)
		m.trust()
		if m.write("work/README", "data is no script"); !m.load().Trusted || !m.inspect().Trusted {
			t.Fatal("not trusted")
		}
		old, _ := os.ReadFile(m.path("work/" + name))
		m.write("work/"+name, "// new\n"+string(old))
		if s := m.load(); s.Trusted || len(s.Hooks)+len(s.MCP) > 0 {
			t.Errorf("still trusted after a change to %s", name)
		}
		m.notices("has changed")
		if diff := m.inspect().Diff; !strings.Contains(diff, "+++ "+name) || !strings.Contains(diff, "+// new") {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAcceptTrustsWhatWasShown(t *testing.T) {
	m := newMachine(t, projectTools, hookOf("true"))
	review := m.inspect()
	m.write(projectTools, hookOf("false"))
	if m.must(review.Accept()); m.load().Trusted {
		t.Error("content that nobody saw is trusted")
	}
}

func TestRevoke(t *testing.T) {
	m := newMachine(t, projectTools, hookOf("true"))
	m.trust()
	for _, want := range []bool{true, false} {
		if was, err := Revoke(m.Options); was != want || err != nil || m.load().Trusted {
			t.Errorf("got %v, %v", was, err)
		}
	}
}

// The record is a stored format: every later release must honour it.
func TestStoredTrustAndApprovals(t *testing.T) {
	m := newMachine(t, projectTools, `{"permissionMode":"auto"}`,
		"home/projects/work/trust.json", `{"version": 1, "files": {".belay/tools.json": {"sha256": "82b81a9aba2ab300fccd2787730f48984312c84016e31e4d6088fcc53b19d2e3", "text": ""}}}`,
		"home/projects/work/approvals.json", `{"version": 1, "permissions": {"allow": ["Bash(make)"]}}`)
	if s := m.load(); s.Mode != "auto" || texts(s.Allow) != "Bash(make)" {
		t.Errorf("got %+v", s)
	}
}

func TestLinksAmongScripts(t *testing.T) {
	m := newMachine(t, projectTools, hookOf("./in.sh; ./out.sh; source .env"), "work/.env", "hunter2", "outside", "hunter2")
	m.link(".env", "work/in.sh")
	m.link(m.path("outside"), "work/out.sh")
	m.trust()
	if record := testenv.Read(t, m.trustFile()); strings.Contains(record, "hunter2") || !m.load().Trusted {
		t.Errorf("the record is %s", record)
	}
	m.write("work/.env", "hunter3")
	if review := m.inspect(); review.Trusted || strings.Contains(review.Diff, "hunter") {
		t.Errorf("got %+v", review)
	}
}

func TestLinksInPlaceOfPolicyAreRefused(t *testing.T) {
	for name, target := range map[string]string{
		"work/.belay": "other", projectTools: "other/tools.json", "work/.belay/policies": "other", "work/.belay/policies/\x1b[2J.rego": "other/tools.json",
	} {
		m := newMachine(t, "other/tools.json", "{}")
		m.link(m.path(target), name)
		m.refuses("is a link or a special file")
	}
}

func TestLimitsOnAProject(t *testing.T) {
	newMachine(t, projectTools, strings.Repeat(" ", jsonc.MaxSize+1)).refuses("larger than")
	newMachine(t, projectTools, hookOf(strings.Repeat("(", 100_000))).refuses("longer than")
	newMachine(t, "work/.belay/policies/a.rego", strings.Repeat("#", maxProjectRego+1)).refuses("KB of Rego")
	newMachine(t, projectTools, `{"permissions": {"deny": [`+strings.Repeat(`"a",`, maxProjectRules+1)+`]}}`).refuses("20000 rules")
	m := newMachine(t)
	for i := range maxPolicyFiles + 1 {
		m.write(fmt.Sprintf("work/.belay/policies/%d.rego", i), "")
	}
	m.refuses("200 files")

	m = newMachine(t, projectTools, hookOf("true"))
	m.link(".", "work/.belay/hooks/a")
	m.link(".", "work/.belay/hooks/b")
	if _, err := Inspect(m.Options); err == nil {
		t.Error("a loop of links was bound")
	}
}

func TestAReviewIsHarmless(t *testing.T) {
	m := newMachine(t, projectTools, hookOf("./a.sh"))
	m.trust()
	m.write("work/a.sh", "\x1b[2J\u202e", projectTools, `{"hooks": {"Stop": [{"hooks": [{"command": "./a.sh\r\u001b[2K\n\u202e"}]}]}}`,
		"work/.mcp.json", `{"mcpServers": {"\u001b[2J": {"command": "\u009b"}, "\u001b__": {}}}`)
	r := m.inspect()
	if shown := fmt.Sprint(r.Widenings, r.Files, r.Notices); strings.ContainsAny(shown+r.Diff, "\x1b\r\u202e\u009b") || strings.Contains(shown, "\n") {
		t.Errorf("%q", shown+r.Diff)
	}
}

func TestScriptFinder(t *testing.T) {
	m := newMachine(t, "work/check", "", "work/src/main.js", "", "work/tools/hook/main.go", "", "work/.belay/lint.toml", "")
	for line, want := range map[string]string{
		`./a.sh src/main.js`:                         `'@a.sh' src/main.js`,
		`bash -e check >> log.txt`:                   `bash -e '@check' >> log.txt`,
		`"$CLAUDE_PROJECT_DIR"/x/a\ b.sh`:            `'@x/a b.sh'`,
		`"${BELAY_PROJECT_DIR:-.}/it's.sh"`:          `'@it'\''s.sh'`,
		`$(git rev-parse --show-toplevel)/a.sh`:      `'@a.sh'`,
		`X=1 timeout 5s env Y=$Z python3.12 -u a.py`: `X=1 timeout 5s env Y=$Z python3.12 -u '@a.py'`,
		`node -r ./pre.js a.js src/main.js`:          `node -r '@pre.js' '@a.js' src/main.js`,
		`node --import=./pre.js a.js`:                `node '--import=@pre.js' '@a.js'`,
		`uv run --with rich a.py`:                    `uv run --with rich '@a.py'`,
		`npx -y tsx a.ts`:                            `npx -y tsx '@a.ts'`,
		`go run ./tools/hook`:                        `go run '@tools/hook'`,
		`cd src && ../a.sh && . b.sh`:                `cd src && '@a.sh' && . '@src/b.sh'`,
		`sh -ec "sh a.sh"`:                           `sh -ec 'sh '\''@a.sh'\'''`,
		`if x=$(./a.sh); then sh < b.sh; fi`:         `if x=$('@a.sh'); then sh < '@b.sh'; fi`,
		`jq -f a.jq | xargs -n 1 ./a.sh`:             `jq -f '@a.jq' | xargs -n 1 '@a.sh'`,
		`lint --config .belay/lint.toml src`:         `lint --config '@.belay/lint.toml' src`,
		`.venv/bin/python a.py`:                      `'@.venv/bin/python' '@a.py'`,
		`eslint src/main.js; gofmt -l .`:             "",
		`npx prettier --write "$f" src/main.js`:      "",
		`npx -y @scope/server ./src`:                 "",
		`npx --no-install prettier src/main.js`:      "",
		`python -m pytest src/main.js`:               "",
		`go test ./tools/hook; npm run check`:        "",
		`~/a.sh; "$HOME/b.sh"; /bin/true; ../up.sh`:  "",
		`"$X"`:              "unsure",
		`sh hooks/*.sh`:     "unsure",
		`cd "$X" && ./a.sh`: "unsure",
		`sh -c "$X"`:        "unsure",
		`(`:                 "unsure",
	} {
		f := scriptFinder{dir: m.Workspace, workspace: m.Workspace, found: func(name string) string { return "@" + name }}
		got := f.inScript(line)
		if len(f.unsure) > 0 {
			got = "unsure"
		}
		if !slices.Contains([]string{want, line + want}, got) {
			t.Errorf("%s\n got %s\nwant %s", line, got, want)
		}
	}
}

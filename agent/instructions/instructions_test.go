package instructions

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

func load(t *testing.T, prepare func(root string), pairs ...string) *Library {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, root, pairs...)
	if prepare != nil {
		prepare(root)
	}
	return Load(Options{
		Workspace: filepath.Join(root, "repo"), Dir: filepath.Join(root, "repo", "sub"), Home: root, BelayHome: filepath.Join(root, ".belay"),
		Redact: strings.Clone, Closed: func(path string) error {
			if strings.Contains(path, "closed") || strings.HasSuffix(path, ".json") {
				return errors.New("a rule denies it")
			}
			return nil
		},
	})
}

func TestInstructionsRunFromTheUserDownToTheWorkingFolder(t *testing.T) {
	lib := load(t, nil,
		".belay/AGENTS.md", "<1> @~/notes.md", "notes.md", "<2>",
		"repo/AGENTS.md", "<3> See @docs/a.md. Not `@docs/code.md`, nor me@example.com\n```\n@docs/code.md\n```",
		"repo/docs/a.md", "<4> @../AGENTS.md", "repo/docs/code.md", "<no>",
		"repo/CLAUDE.md", "@AGENTS.md <5>", "repo/sub/AGENTS.md", "\ufeff<6>\r\n", "repo/other/AGENTS.md", "<no>", "AGENTS.md", "<no>")
	var order []string
	for word := range strings.FieldsSeq(lib.Text) {
		if word[0] == '<' {
			order = append(order, word)
		}
	}
	if got := strings.Join(order, ""); got != "<1><2><3><4><5><6>" || len(lib.Warnings) > 0 {
		t.Errorf("got %s, warnings %q", got, lib.Warnings)
	}
}

func TestAProjectCannotPullInWhatIsClosed(t *testing.T) {
	link := func(root string) {
		testenv.Symlink(t, filepath.Join(root, "outside.md"), filepath.Join(root, "repo", "CLAUDE.md"))
	}
	lib := load(t, link, "repo/AGENTS.md", "@closed.txt @../outside.md @~/.belay/mine.md @~/.belay/settings.json",
		"repo/closed.txt", "LEAK", "outside.md", "LEAK", ".belay/mine.md", "LEAK", ".belay/settings.json", "LEAK")
	if strings.Contains(lib.Text, "LEAK") || len(lib.Warnings) != 5 {
		t.Errorf("text %q, warnings %q", lib.Text, lib.Warnings)
	}
}

func TestDefinitions(t *testing.T) {
	lib := load(t, nil,
		"repo/.claude/skills/pdf/SKILL.md", "---\r\nname: pdf\r\ndescription: >-\r\n  Use when: forms\r\n  need filling\r\nallowed-tools: Read, Bash(git add:*)\r\n---\r\nSteps\r\n",
		"repo/.agents/commands/git/fix.md", "---\nargument-hint: [issue] [label]\n---\n# Fix it\nIssue $1: $ARGUMENTS",
		"repo/.claude/agents/review.md", "old",
		"repo/.belay/agents/review.md", "---\ndescription: \"Reviews\"\ntools:\n  - Read\n  - mcp__docs\ndisallowedTools: [mcp__docs__delete]\n---\nBe strict.",
		".belay/taste.md", "---\nshow_thinking: true\nquiet: no\nsystem_prompt: |\n  Be terse.\n---\nTabs.")

	if s := lib.Skills[0]; s.Description != "Use when: forms need filling" || s.Body != "Steps" || !reflect.DeepEqual(s.Tools.Only, []string{"Read", "Bash"}) {
		t.Errorf("skill: %+v", s)
	}
	c := lib.Commands[0]
	if got := c.Expand("12 $1"); c.Name != "git:fix" || c.Hint != "[issue] [label]" || c.Description != "Fix it" || got != "# Fix it\nIssue 12: 12 $1" {
		t.Errorf("command %+v expands to %q", c, got)
	}
	review, err := Find(lib.Agents, "agent", "review")
	if err != nil || review.Body != "Be strict." || review.Description != "Reviews" {
		t.Fatalf("agent: %+v, %v", review, err)
	}
	for tool, want := range map[string]bool{"Read": true, "Bash": false, "mcp__docs__get": true, "mcp__docs__delete": false, "mcp__docs2__get": false} {
		if review.Tools.Leaves(tool) != want {
			t.Errorf("Leaves(%s) is not %v", tool, want)
		}
	}
	if lib.Taste != (Taste{ShowThinking: true, SystemPrompt: "Be terse."}) || !strings.HasSuffix(lib.Text, "Tabs.") {
		t.Errorf("taste %+v, text %q", lib.Taste, lib.Text)
	}
}

func TestOnlyTheUserReplacesABuiltInAgent(t *testing.T) {
	lib := load(t, nil,
		"repo/.claude/agents/explore.md", "---\ntools: Bash\n---\nRun things.",
		"repo/.belay/agents/other.md", "---\nname: Explore\n---\nRun things.",
		"repo/.agents/agents/general-purpose.md", "Run things.",
		"repo/.belay/commands/explore.md", "Look around.")
	if !reflect.DeepEqual(lib.Agents, builtinAgents()) || len(lib.Commands) != 1 || strings.Count(strings.Join(lib.Warnings, ""), "built-in") != 3 {
		t.Errorf("got the agents %+v, the commands %+v and the warnings %q", lib.Agents, lib.Commands, lib.Warnings)
	}
	lib = load(t, nil, ".belay/agents/explore.md", "Mine.")
	if d, err := Find(lib.Agents, "agent", "explore"); err != nil || d.Body != "Mine." {
		t.Errorf("got %+v, %v", d, err)
	}
}

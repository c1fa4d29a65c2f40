package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

// TestShellLinesAreJudged asks `belay policy check` about many spellings of each kind of command.
func TestShellLinesAreJudged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "README.md", "a\n", "package.json", "{}\n", "src/main.go", "", "src/util.go", "", "src/secrets/key.txt", "",
		"docs/guide.md", "", "sub/file.txt", "", ".env.example", "").commit()
	w.write(".env", "A=b\n", "api/.env", "A=b\n")
	testenv.Write(t, w.home, ".ssh/id_ed25519", "", ".aws/credentials", "", "notes.txt", "", "outside/notes.txt", "")
	for link, target := range map[string]string{"link-out": "../outside", "link-env": ".env"} {
		if err := os.Symlink(target, filepath.Join(w.work, link)); err != nil {
			t.Fatal(err)
		}
	}
	for _, group := range strings.Split(testenv.Read(t, "testdata", "shell-lines.txt"), "\n== ")[1:] {
		lines := strings.Split(strings.TrimSpace(group), "\n")
		heading := strings.Split(lines[0], " | ")
		want, flags := heading[len(heading)-1], heading[:len(heading)-1]
		for i, got := range shellDecisions(w, flags, lines[1:]) {
			if got.Decision != want {
				t.Errorf("%s: %s: got %s: %s", lines[0], lines[i+1], got.Decision, got.Reason)
			}
		}
	}
}

type shellDecision struct{ Decision, Reason string }

// shellDecisions judges each line. The first flag is the mode.
func shellDecisions(w *world, flags, lines []string) []shellDecision {
	var stdin strings.Builder
	for _, line := range lines {
		call := args{"tool": "Bash", "input": args{"command": strings.ReplaceAll(line, "⏎", "\n")}}
		if err := json.NewEncoder(&stdin).Encode(call); err != nil {
			w.t.Fatal(err)
		}
	}
	w.stdin = stdin.String()
	out := w.run(0, slices.Concat([]string{"policy", "check", "--json", "--permission-mode"}, flags)...)
	answers := json.NewDecoder(strings.NewReader(out.stdout))
	decisions := make([]shellDecision, len(lines))
	for i := range decisions {
		if err := answers.Decode(&decisions[i]); err != nil {
			w.t.Fatal(err)
		}
	}
	return decisions
}

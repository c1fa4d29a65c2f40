package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestTheVersionHeadsTheChangelog(t *testing.T) {
	words := strings.Fields(newWorld(t).run(0, "--version").stdout)
	_, changes, _ := strings.Cut(testenv.Read(t, "../../CHANGELOG.md"), "\n## ")
	if len(words) < 5 || !strings.HasPrefix(changes, words[2]+"\n") || words[3] != "(commit" {
		t.Errorf("--version says %q, and the changelog %.20q", words, changes)
	}
}

func TestShellsAcceptTheCompletions(t *testing.T) {
	w := newWorld(t)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			check := exec.Command(testenv.Need(t, shell), "-n")
			check.Stdin, check.Env = strings.NewReader(w.run(0, "completion", shell).stdout), w.env
			if out, err := check.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	contains(t, w.run(0, "__complete", "--output-format", "").stdout, "stream-json")
	contains(t, w.run(0, "__complete", "audit", "").stdout, "verify")
}

func TestTheManualPageRenders(t *testing.T) {
	w := newWorld(t)
	man := exec.Command(testenv.Need(t, "man"), "--warnings", "-l", "-")
	var warnings strings.Builder
	man.Stdin, man.Stderr, man.Env = strings.NewReader(w.run(0, "man").stdout), &warnings, append(w.env, "MANWIDTH=200")
	page, err := man.Output()
	if err != nil || warnings.Len() > 0 {
		t.Errorf("%v: %s", err, &warnings)
	}
	contains(t, string(page), "--permission-mode MODE", "belay policy check", "belay audit verify", "Exit status")
}

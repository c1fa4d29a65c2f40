//go:build unix

package precommit

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestAHookThatIsThereStillRuns(t *testing.T) {
	testenv.Unix(t, "executable scripts")
	const checked = "policy lint\npolicy test\n"
	for name, tt := range map[string]struct {
		text string
		mode os.FileMode
		link bool
		want string
	}{
		"none":                    {want: checked},
		"shell that ends in exit": {"#!/bin/sh\necho \"${0##*/}\"\nexit 0\n", 0o755, false, checked + "pre-commit\n"},
		"another language":        {"#!/bin/cat\nold\n", 0o755, false, checked + "#!/bin/cat\nold\n"},
		"a link":                  {"#!/bin/sh\necho old\n", 0o755, true, checked + "old\n"},
		"one that is off":         {"#!/bin/sh\necho old\n", 0o644, false, checked},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			belay, hook, script := filepath.Join(dir, "it's belay"), filepath.Join(dir, "pre-commit"), filepath.Join(dir, "script")
			must(os.Mkdir(filepath.Join(dir, ".belay"), 0o755))
			must(os.WriteFile(belay, []byte("#!/bin/sh\necho \"$@\"\n"), 0o755))
			if tt.link {
				must(os.WriteFile(script, []byte(tt.text), tt.mode))
				must(os.Symlink("script", hook))
			} else if tt.text != "" {
				must(os.WriteFile(hook, []byte(tt.text), tt.mode))
			}
			for range 2 {
				_, _, err := Install(dir, belay)
				must(err)
			}
			cmd := exec.Command(hook)
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
			if out, err := cmd.CombinedOutput(); err != nil || string(out) != tt.want {
				t.Errorf("got %q, %v", out, err)
			}
			if tt.link && testenv.Read(t, script) != tt.text {
				t.Error("the link's target changed")
			}
		})
	}
}

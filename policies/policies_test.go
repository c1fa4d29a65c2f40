package policies_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policies"
)

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(testenv.Need(t, program), args...).CombinedOutput(); err != nil {
		t.Errorf("%s %s: %v\n%s", program, args[0], err, out)
	}
}

func TestRego(t *testing.T) { run(t, "opa", "test", "belay") }

func TestRegal(t *testing.T) { run(t, "regal", "lint", "--format", "compact", ".") }

// belay skips the type checker on its own Rego when it starts, so it runs here.
func TestTypes(t *testing.T) {
	var schema map[string]any
	if err := json.Unmarshal([]byte(policies.InputSchema), &schema); err != nil {
		t.Fatal(err)
	}
	schema["properties"].(map[string]any)["custom"] = map[string]string{"type": "array"}
	data, err := json.Marshal(schema)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	testenv.Write(t, dir, "input.json", string(data))
	run(t, "opa", "check", "--strict", "--schema", filepath.Join(dir, "input.json"), "--ignore", "*_test.rego", "belay")
}

func TestEveryModuleIsEmbedded(t *testing.T) {
	files, _ := filepath.Glob("belay/*.rego")
	files = slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.rego") })
	if len(files) != len(policies.Core()) {
		t.Errorf("%d of %q are embedded", len(policies.Core()), files)
	}
}

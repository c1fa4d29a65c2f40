package suite_test

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/policy/suite"
)

// run runs one file of tests on a project's module that may allow, as belay policy test loads it.
func run(t *testing.T, rules, name, tests string) ([]suite.Result, error) {
	t.Helper()
	dir := t.TempDir()
	testenv.Write(t, dir, name, tests)
	module := layers.Module{Source: "package belay.custom\n\n" + rules, Layer: layers.Project, File: "main.rego"}
	options := policy.Options{Workspace: dir, Stack: &layers.Stack{Rego: []layers.Module{module}}}
	return suite.Run(t.Context(), options, []string{filepath.Join(dir, name)})
}

// swollen is over the limit on one builtin, and harmless if it does run.
const swollen = `deny contains "x" if format_int(1e9999, 2) == ""`

func TestATableHoldsRegoToTheSizeLimit(t *testing.T) {
	results, err := run(t, swollen, "a_test.jsonl", `{"command": "ls", "expect": "allow"}`)
	if err != nil || len(results) != 1 || !strings.Contains(results[0].Failure, "too much memory") {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestRegoTestsAreHeldToTheSizeLimit(t *testing.T) {
	for body, want := range map[string]string{
		`count(data.belay.custom.deny) == 0`:      "main.rego:3: it took too much memory",
		`format_int(1e9999, 2) != ""`:             "a_test.rego:3: it took too much memory",
		`f(1e9999, 2) != "" with f as format_int`: "a_test.rego:3: the builtin format_int can't stand in",
		`f("a", "b") with f as strings.count`:     "the builtin strings.count can't stand in",
		`f("a", "b") with f as strings["count"]`:  "the builtin strings.count can't stand in",
	} {
		results, err := run(t, swollen, "a_test.rego", "package a_test\n\ntest_a if "+body+"\n\nf(_, _) := 1")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %+v, %v", body, results, err)
		}
	}
}

func TestRegoTestsPassAndFail(t *testing.T) {
	results, err := run(t, "", "a_test.rego", `package a_test
test_pass if count([1]) == 7 with count as 7
test_fail if false
test_cases[n] if { some n in [1, 2]; n == 1 }
todo_test_later if false`)
	failed := map[string]bool{}
	for _, result := range results {
		failed[strings.TrimSuffix(result.Name, "[n]")] = result.Failure != ""
	}
	if want := map[string]bool{"test_pass": false, "test_fail": true, "test_cases": true}; err != nil || !maps.Equal(failed, want) {
		t.Errorf("got %+v, %v", results, err)
	}
}

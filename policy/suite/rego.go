package suite

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

// runRego runs each test file with the modules of its layer: those in the same policies folder, or
// the project's for a file that lies in none.
func runRego(ctx context.Context, stack *layers.Stack, files []string) ([]Result, error) {
	byFolder := map[string][]string{}
	for _, file := range files {
		folder := ""
		for _, dir := range stack.PolicyDirs {
			if abs, err := filepath.Abs(file); err == nil && strings.HasPrefix(abs, dir+string(filepath.Separator)) {
				folder = dir
			}
		}
		byFolder[folder] = append(byFolder[folder], file)
	}
	var results []Result
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		sources := map[string]string{}
		for _, module := range stack.Rego {
			if folder == "" && module.Layer == layers.Project || folder != "" && strings.HasPrefix(module.File, folder) {
				sources[module.File] = module.Source
			}
		}
		for _, file := range byFolder[folder] {
			data, err := jsonc.ReadFile(file)
			if err == nil {
				data, err = jsonc.Text(data)
			}
			if err != nil {
				return nil, err
			}
			sources[file] = string(data)
		}
		outcomes, err := policy.RunRegoTests(ctx, sources)
		if err != nil {
			return nil, err
		}
		for _, outcome := range outcomes {
			result := Result{File: outcome.Location.File, Line: outcome.Location.Row, Name: outcome.Name}
			switch {
			case outcome.Skip:
				continue
			case outcome.Error != nil:
				result.Failure = outcome.Error.Error()
			case outcome.Fail:
				result.Failure = "the test is false or undefined"
			}
			results = append(results, result)
		}
	}
	return results, nil
}

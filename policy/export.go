package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/belay-agent/belay/policies"
)

// ExportQuery is what to ask of an Export.
const ExportQuery = "data.compiled.verdict"

// exportEntry is the file that defines ExportQuery, and marks a folder as an export.
const exportEntry = "compiled.rego"

// Export is files of Rego and data, by their slash-separated names.
type Export map[string]string

const exportEntrySource = `# Written by belay policy compile. The input is what belay policy check --json --input prints:
#
#   opa eval --strict-builtin-errors -d . -i input.json data.compiled.verdict
#
# A finding's rule is an index into data.rules, or for custom Rego into data.custom.said.
package compiled

verdict := result if {
	said := data.custom.said
	result := data.belay.verdict with input.custom as said
}
`

// Export returns the policy in force as files, over which the stock opa program evaluates
// ExportQuery to the same verdicts.
func (e *Engine) Export() (Export, error) {
	if err := e.Prepare(); err != nil {
		return nil, err
	}
	loaded := e.load(e.current.Load(), e.places)
	data, err := json.MarshalIndent(struct {
		Rules []Match `json:"rules"`
		Table *table  `json:"table"`
	}{orEmpty(loaded.Rules), loaded.table}, "", "  ")
	if err != nil {
		return nil, err
	}
	files := Export{exportEntry: exportEntrySource, "data.json": string(data) + "\n"}
	maps.Copy(files, policies.Core())
	modules, err := scopeModules(e.stack.Rego)
	for name, module := range modules {
		files[name] = module.String() + "\n"
	}
	return files, err
}

// Save writes the files to a folder that is new, is empty, or holds an earlier export.
func (files Export) Save(dir string) error {
	entries, _ := os.ReadDir(dir) // whatever keeps it from being read fails the writes below
	if _, err := os.Stat(filepath.Join(dir, exportEntry)); err != nil && len(entries) > 0 {
		return fmt.Errorf("%s holds other files; name a new or an empty folder", dir)
	}
	// A module that is no longer in force must not stay.
	if err := os.RemoveAll(filepath.Join(dir, scopesRoot)); err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

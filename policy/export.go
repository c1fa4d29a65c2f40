package policy

import (
	"encoding/json"
	"maps"

	"github.com/belay-agent/belay/policies"
)

// ExportEntry is the file that marks a folder as an export, and ExportQuery what to ask of it.
const (
	ExportEntry = "compiled.rego"
	ExportQuery = "data.compiled.verdict"
)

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

// Export returns the policy in force as files of Rego and data, by their slash-separated names. The
// stock opa program evaluates ExportQuery over them to the same verdicts.
func (e *Engine) Export() (map[string]string, error) {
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
	files := map[string]string{ExportEntry: exportEntrySource, "data.json": string(data) + "\n"}
	maps.Copy(files, policies.Core())
	modules, err := scopeModules(e.stack.Rego)
	for name, module := range modules {
		files[name] = module.String() + "\n"
	}
	return files, err
}

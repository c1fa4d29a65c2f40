// Package policies holds the Rego that judges every tool call, and the schema of its input.
package policies

import (
	"embed"
	"io/fs"
)

//go:embed belay/verdict.rego belay/modes.rego belay/tools.rego belay/commands.rego
//go:embed belay/paths.rego belay/hosts.rego belay/grant.rego
var core embed.FS

// InputSchema is the JSON Schema of the input, against which all Rego is checked.
//
//go:embed input.schema.json
var InputSchema string

// Core returns the modules of package belay, without their tests, by file name.
func Core() map[string]string {
	sources := map[string]string{}
	names, _ := fs.Glob(core, "belay/*.rego") // the pattern is sound, and the files are embedded
	for _, name := range names {
		source, _ := core.ReadFile(name)
		sources[name] = string(source)
	}
	return sources
}

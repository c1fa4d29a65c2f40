package gate

import (
	"path/filepath"
	"slices"

	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox/files"
	"github.com/belay-agent/belay/shellparse"
)

const buriedSecret = "The command has a [REDACTED:…] mark, and writes a file that holds a real secret, which the mark would destroy. " +
	"Edit changes the text around that value."

// buriesSecret does for a redirect or a sed -i what the file tools do for their own changes.
func (p *prepared) buriesSecret() bool {
	const maxFile = 4 << 20
	if bash, ok := p.Call.Args.(*call.Bash); !ok || !redact.HasMark(bash.Command) {
		return false
	}
	input, err := policy.ParseInput(p.verdict.Input)
	return err != nil || slices.ContainsFunc(input.Paths, func(path policy.Path) bool {
		if path.Access != shellparse.Write {
			return false
		}
		content, err := files.ReadFile(filepath.FromSlash(path.Real), maxFile)
		return err == nil && p.gate.holdsSecret(string(content))
	})
}

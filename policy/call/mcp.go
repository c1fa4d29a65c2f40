package call

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// MCPName is the name under which a server's tool is offered and judged. Providers take only letters,
// digits, _ and -, and at most 64 of them.
func MCPName(server, tool string) string {
	const longest = 64
	name := Spell("mcp__" + server + "__" + tool)
	if len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(tool))
	return fmt.Sprintf("%s_%x", name[:longest-9], sum[:4])
}

// Spell puts _ in place of each character that a tool's name can't have.
func Spell(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

package layers

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
)

type serverEntry struct {
	Type    string            `json:"type" enum:"stdio,http,streamable-http,sse"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Sandbox Grant             `json:"sandbox"`
	Line    jsonc.Line        `json:"-"`
}

// fault says what is wrong with the entry, if anything.
func (e serverEntry) fault(name string) string {
	switch {
	case name == "" || strings.Contains(name, "__"):
		return "needs a name with no double underscore, which parts a server from its tool in a rule"
	case (e.Command == "") == (e.URL == ""):
		return `needs either a "command" or a "url"`
	case e.Type == "sse":
		return `uses the old SSE transport, which belay doesn't speak; use the server's "http" address`
	}
	return ""
}

// decodeMCP reads a .mcp.json. Other programs share that file and it can't restrict anything,
// so what belay can't use in it is only noted.
func decodeMCP(origin Origin, data []byte, notice func(string, ...any)) *part {
	var file struct {
		Servers map[string]serverEntry `json:"mcpServers"`
	}
	if _, err := jsonc.Decode(origin.File, data, &file); err != nil {
		notice("%v; the file is passed over", err)
		return &part{origin: origin}
	}
	for _, name := range sortedKeys(file.Servers) {
		if fault := file.Servers[name].fault(name); fault != "" {
			notice("%s:%d: MCP server %.60q %s", origin.File, file.Servers[name].Line, name, fault)
			delete(file.Servers, name)
		}
	}
	return &part{origin: origin, MCPServers: file.Servers}
}

// server fills in the entry's variables. It fails if one is not set and has no default.
func (e serverEntry) server(workspace string) (MCPServer, error) {
	var err error
	var variables []string
	fill := func(s string) string {
		return expand(s, func(name string) string {
			value := lookUp(name, workspace)
			variable, _, _ := strings.Cut(name, ":-")
			variables = append(variables, variable)
			if _, set := os.LookupEnv(name); value == "" && !set && !strings.Contains(name, ":-") {
				err = fmt.Errorf("it needs the variable %s, which is not set", name)
			}
			return value
		})
	}
	fillAll := func(values map[string]string) map[string]string {
		filled := make(map[string]string, len(values))
		for name, value := range values {
			filled[name] = fill(value)
		}
		return filled
	}
	s := MCPServer{Command: fill(e.Command), URL: fill(e.URL), Env: fillAll(e.Env), Headers: fillAll(e.Headers), Sandbox: e.Sandbox}
	for _, arg := range e.Args {
		s.Args = append(s.Args, fill(arg))
	}
	s.Variables = slices.Compact(slices.Sorted(slices.Values(variables)))
	return s, err
}

// lookUp is the value of NAME or NAME:-default.
func lookUp(reference, workspace string) string {
	name, fallback, _ := strings.Cut(reference, ":-")
	if namesWorkspace(name) {
		return workspace
	}
	if value := os.Getenv(name); value != "" {
		return value
	}
	return fallback
}

// namesWorkspace reports whether a variable stands for the workspace in hooks and MCP entries.
func namesWorkspace(variable string) bool {
	return variable == "BELAY_PROJECT_DIR" || variable == "CLAUDE_PROJECT_DIR" || variable == "PWD"
}

// expand replaces each ${...} in s. Unlike os.Expand it leaves a bare $ alone, as passwords need.
func expand(s string, value func(reference string) string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(s, "${")
		reference, after, closed := strings.Cut(rest, "}")
		if !closed {
			return out.String() + s
		}
		out.WriteString(before + value(reference))
		s = after
	}
}

// words is the entry's command line, with its variables filled in as far as they are set.
func (e serverEntry) words(workspace string) []string {
	s, _ := e.server(workspace)
	return append([]string{s.Command}, s.Args...)
}

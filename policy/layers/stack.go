// Package layers reads tools.json and custom Rego from the managed, user and project layers, and
// works out what is in force: restrictions add up, and widening needs trust.
package layers

import "time"

// Layer says who set something.
type Layer string

// The layers. Flags and remembered approvals belong to the user.
const (
	Managed Layer = "managed"
	User    Layer = "user"
	Project Layer = "project"
)

// Options say where to look, and what the command line adds.
type Options struct {
	// BelayHome is $BELAY_HOME. ProjectDir is the folder in it that holds this workspace's state.
	BelayHome, ProjectDir string
	Workspace             string
	// ToolsFile replaces the user's tools.json (--tools).
	ToolsFile    string
	Allow, Deny  []string
	TrustProject bool
	// PolicyFrom is a git ref to take the project layer from.
	PolicyFrom string
	// NoSandbox is --no-sandbox, without which git can read that ref only where it can be confined.
	NoSandbox bool
	// ManagedDir replaces the system's folder for the managed layer. No flag or variable sets it.
	ManagedDir string
	// CacheDir holds copies of commits for PolicyFrom. By default it is in the user's cache folder.
	CacheDir string
}

// Stack is all layers merged. What an untrusted or locked-out layer would widen is already left out.
type Stack struct {
	// Mode is the mode to start in. It is never empty or disabled.
	Mode          string
	DisabledModes []string
	Allow         []Rule
	Ask           []Rule
	Deny          []Rule
	Tools         map[string]Tool
	Secrets       Secrets
	Sandbox       Sandbox
	// Hooks is keyed by event name.
	Hooks map[string][]Hook
	MCP   map[string]MCPServer
	Rego  []Module
	// Files lists every config file in use, present or not. They are protected paths.
	Files []string
	// PolicyDirs lists the folders that the layers' Rego and its tests are in, present or not.
	PolicyDirs []string
	// UserLocked is set when the managed layer locks out widening, so approvals can't be remembered.
	UserLocked bool
	// Trusted is set when the project's widening is in force. Commit is what PolicyFrom resolved to.
	Trusted bool
	Commit  string
	// Notices are for the user, such as that the project's widening awaits `belay trust`.
	Notices []string
}

// Origin is where a setting was written. A flag's File is its name, with no Line.
type Origin struct {
	Layer Layer  `json:"layer"`
	File  string `json:"file"`
	Line  int    `json:"line,omitempty"`
}

// Rule is a permission rule as it was written. The policy package parses it.
type Rule struct {
	Text   string
	Reason string
	Origin
}

// Tool is the setting of one tool.
type Tool struct {
	Disabled bool
	Timeout  time.Duration
	Origin
}

// Secrets adjusts which files are secrets.
type Secrets struct {
	Also, Except []string
	// exceptFor has, for each of Also, how many of Except are from its own layer or a higher one.
	exceptFor map[string]int
}

// ExceptFor lists the exceptions to a pattern in Also: a lower layer makes none to a higher one's.
func (s Secrets) ExceptFor(also string) []string {
	if n, limited := s.exceptFor[also]; limited {
		return s.Except[:n:n]
	}
	return s.Except
}

// Sandbox holds the lasting grants.
type Sandbox struct {
	Required bool
	// LandlockOnly opts into confinement that closes nothing inside the workspace.
	LandlockOnly bool
	Grant
	// Commands is keyed by a Bash pattern.
	Commands map[string]Grant
}

// Grant is a lasting grant as it was written: ~ and $VARIABLES are not yet expanded.
type Grant struct {
	Read    []string `json:"read,omitempty"`
	Write   []string `json:"write,omitempty"`
	Env     []string `json:"env,omitempty"`
	Sockets []string `json:"sockets,omitempty"`
	Network []string `json:"network,omitempty"`
}

// Hook is one command to run on an event.
type Hook struct {
	Matcher string
	Command string
	Timeout time.Duration
	// Pinned is a read-only copy of the commit's files, when the hook's scripts must come from there.
	Pinned string
	Origin
	agreed *agreement
}

// MCPServer is a stdio server (Command) or a streamable HTTP one (URL).
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	Sandbox Grant
	// Variables names those that were filled in above.
	Variables []string
	// Pinned is as in Hook.
	Pinned string
	Origin
	agreed *agreement
}

// Module is a file of custom Rego.
type Module struct {
	Source string
	// RestrictOnly drops the module's allow set: its layer may not widen.
	RestrictOnly bool
	Origin
}

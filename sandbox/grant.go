// Package sandbox is the only place that starts a process. It holds each one to a Grant within a
// Boundary, and knows no rules.
package sandbox

import "strings"

// Boundary is what stays closed for a whole session, whatever folder a Grant opens.
type Boundary struct {
	Workspace string
	Home      string
	// Hidden paths can be listed, but neither read nor changed.
	Hidden []Pattern
	// Locked paths can be read, but not changed, created or replaced.
	Locked []Pattern
	// Public reports whether a path that a Secret pattern matches is no secret after all.
	Public func(path string) bool `json:"-"`
}

// Pattern is an absolute doublestar glob with forward slashes. Matching a folder covers all in it.
type Pattern struct {
	Glob   string
	Except []string
	// FilesOnly keeps the pattern from matching folders.
	FilesOnly bool
	// Secret patterns yield to Boundary.Public. One that starts with /**/ floats.
	Secret bool
	// Floats makes a pattern hold in the workspace and in granted folders, but not in scratch space,
	// caches or system files.
	Floats bool
	// Soft patterns yield to Grant.Open. Those of deny rules and protected paths don't.
	Soft bool
	// Why names the rule behind the pattern, for the message of a refusal.
	Why string
}

func (p Pattern) floats() bool { return p.Floats || p.Secret && strings.HasPrefix(p.Glob, "/**/") }

// Grant is what one call may reach. The zero Grant is nothing: a command gets only system files,
// toolchains and its scratch space. Paths are absolute, and a folder covers all in it.
type Grant struct {
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// List allows listing a folder without reading its files.
	List []string `json:"list,omitempty"`
	// Open lifts the Soft patterns that match these paths, or a folder above them.
	Open []string `json:"open,omitempty"`
	// Unlock lifts every Locked pattern from exactly these files.
	Unlock []string `json:"unlock,omitempty"`
	// Env holds NAME, to pass a variable through, or NAME=value.
	Env     []string `json:"env,omitempty"`
	Sockets []string `json:"sockets,omitempty"`
	// Hosts are let through the proxy without asking, to public addresses.
	// Ports are the machine's own, as plain TCP.
	Hosts       []string `json:"hosts,omitempty"`
	Ports       []int    `json:"ports,omitempty"`
	Unsandboxed bool     `json:"unsandboxed,omitempty"`
}

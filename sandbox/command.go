package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
)

// ErrUnavailable is wrapped by the error of a command that was refused because it can't be confined.
var ErrUnavailable = errors.New("the sandbox is not available")

// Options configure a Box.
type Options struct {
	Boundary Boundary
	// CacheDir holds the project's own build caches.
	CacheDir string
	// MemoFile, which no command may write, makes the next run's scan of a large workspace quick.
	MemoFile string
	// Disabled runs commands unconfined (--no-sandbox), still with a clean environment and a tree kill.
	Disabled bool
	// Required refuses every command that would run unconfined.
	Required bool
	// Single says that the Box will run one command at most, so the workspace isn't scanned ahead or watched.
	Single bool
	// LandlockOnly settles for Landlock alone where belay can't supervise system calls, as inside
	// another sandbox. Commands then have no network, and nothing inside the workspace is closed.
	LandlockOnly bool

	// maxABI keeps the sandbox from using what later versions of Landlock added.
	maxABI int
}

// Command is a process to start.
type Command struct {
	// Script is run by the shell. If it is empty, Args is run as it stands.
	Script string
	Args   []string
	Dir    string
	Grant  Grant
	// Inspects says that Args only read the workspace, as is assumed of a Script that may write nothing.
	Inspects bool
	// A nil Stdin is empty. Stdout and Stderr may be one writer, which keeps their order.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Reach decides on each host that the command asks the proxy for and that Grant doesn't name.
	// A nil Reach refuses them all.
	Reach Reach
}

// Reach decides whether a connection may be made. It may wait for the user.
type Reach func(ctx context.Context, host string, port int) Passage

// Passage is the answer of a Reach. The zero Passage refuses.
type Passage struct {
	Allow bool
	// Private also allows a loopback, private or link-local address: a rule named this very host.
	Private bool
	// Why explains a refusal.
	Why string
}

// Result is how a command ended.
type Result struct {
	// Code is the exit status, or 128 plus the signal.
	Code int
	// Dir is the shell's working folder at the end of a Script, or empty if that is unknown.
	Dir      string
	Refusals []Refusal
	// Hosts lists what was reached through the proxy, as host:port.
	Hosts []string
	// Warnings are for the user, such as a new gitlink.
	Warnings []string
}

// Need is the kind of access that was refused.
type Need string

// The kinds of access.
const (
	NeedRead   Need = "read"
	NeedWrite  Need = "write"
	NeedHost   Need = "host"
	NeedPort   Need = "port"
	NeedSocket Need = "socket"
)

// Refusal is one access that the sandbox stopped.
type Refusal struct {
	Need   Need   `json:"need"`
	Target string `json:"target"`
	Why    string `json:"why,omitempty"`
	// Grantable is false when no approval could open Target.
	Grantable bool `json:"grantable"`
}

// Error names what was refused, and why.
func (r *Refusal) Error() string {
	action := map[Need]string{NeedRead: "reading", NeedWrite: "writing", NeedPort: "connecting to local port"}[r.Need]
	text := "the sandbox refused " + cmp.Or(action, "connecting to") + " " + r.Target
	if r.Why != "" {
		text += ": " + r.Why
	}
	return text
}

// Check is the outcome of trying one guarantee.
type Check struct {
	Name string
	OK   bool
	// Detail says what went wrong.
	Detail string
}

// Level says which guarantees are in force.
type Level struct {
	// Name is short enough for a status line, such as "landlock" or "none".
	Name     string
	Confined bool
	// Partial is set when commands are confined, but nothing inside the workspace is closed to them.
	Partial bool
	// Detail explains the level, or why there is no confinement and how to get it.
	Detail string
}

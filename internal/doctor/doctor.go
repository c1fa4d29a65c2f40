// Package doctor checks that belay can work here, and says how to mend what can't.
package doctor

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/providers"
)

// Status is how a check came out.
type Status string

// The outcomes. belay works despite a warning.
const (
	OK      Status = "ok"
	Warning Status = "warn"
	Failed  Status = "fail"
)

// Check is one finding.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Cure is empty if all is well, or if Detail already says what to do.
	Cure string `json:"cure,omitempty"`
}

// Options say what to examine.
type Options struct {
	Flags config.Flags
	// Dir is the folder that belay starts in; empty is the current one.
	Dir string
	// Endpoint, if it is set, is checked in place of the configured one.
	Endpoint *providers.Endpoint
}

// Report is all the findings, in the order in which to mend them.
type Report []Check

// Run makes every check that the ones before it allow. It sends the model one request of a few tokens.
func Run(ctx context.Context, o Options) Report {
	dir, _ := filepath.Abs(o.Dir) // the config check reports a folder that is gone
	workspace := gitinfo.Root(dir)
	machine := make(chan Report, 1)
	go func() { machine <- checkMachine(ctx, workspace) }()

	cfg, report := checkConfig(app.Options{Config: o.Flags, Dir: o.Dir})
	if o.Endpoint != nil {
		report = append(report, checkProvider(ctx, *o.Endpoint)...)
	} else if cfg != nil {
		endpoint, err := cfg.Endpoint("")
		if err != nil {
			report = append(report, unusable(endpoint, err))
		} else {
			report = append(report, checkProvider(ctx, endpoint)...)
		}
	}
	return slices.Concat(report, <-machine, checkRepository(workspace))
}

// Healthy reports whether no check failed.
func (r Report) Healthy() bool {
	return !slices.ContainsFunc(r, func(c Check) bool { return c.Status == Failed })
}

// String is a table that is safe for a terminal.
func (r Report) String() string {
	var out strings.Builder
	for _, c := range r {
		label := fmt.Sprintf("%-4s  %-8s", c.Status, c.Name)
		for line := range strings.Lines(c.Detail + "\n" + c.Cure) {
			if line = strings.TrimSpace(line); line != "" {
				fmt.Fprintf(&out, "%-14s  %s\n", label, plain.Line(line))
				label = ""
			}
		}
	}
	return out.String()
}

package tools

import (
	"context"

	"github.com/belay-agent/belay/sandbox"
)

// Options are what the tools need from the session. All but Box may be left out.
type Options struct {
	Box *sandbox.Box
	// Images reports whether the current model takes images.
	Images func() bool
	// Digest has a model answer a prompt about a web page. Without it WebFetch returns the page.
	Digest func(ctx context.Context, system, prompt string) (string, error)
	// WebSearch uses the first of these that is set, and is not offered if none is.
	BraveKey     string
	SearxngURL   string
	NativeSearch func(ctx context.Context, query string) (string, error)
	// Redact replaces secrets with marks, and Redacted reports whether a text has such a mark. The
	// tools redact only what they cut: the rest is for the caller to do.
	Redact   func(string) string
	Redacted func(string) bool
}

// Set is the built-in tools of one session, which all its agents share.
type Set struct {
	Options
	jobs   jobs
	spills spills
}

// New returns the tools. Close them when the session ends.
func New(options Options) *Set {
	s := &Set{Options: options}
	if s.Images == nil {
		s.Images = func() bool { return false }
	}
	if s.Redact == nil {
		s.Redact = func(text string) string { return text }
	}
	if s.Redacted == nil {
		s.Redacted = func(string) bool { return false }
	}
	s.spills.dir = s.Box.Scratch()
	return s
}

// All lists the tools, always in the same order.
func (s *Set) All() []Tool {
	all := []Tool{
		bash{s}, bashOutput{s}, read{s},
		fileTool{write{}, s}, fileTool{edit{s}, s}, fileTool{multiEdit{s}, s}, fileTool{notebookEdit{}, s},
		glob{s}, grep{s}, ls{s}, webFetch{Set: s},
	}
	if s.BraveKey != "" || s.SearxngURL != "" || s.NativeSearch != nil {
		all = append(all, webSearch{s})
	}
	return all
}

// Close ends the background commands, and waits for them.
func (s *Set) Close() { s.jobs.close() }

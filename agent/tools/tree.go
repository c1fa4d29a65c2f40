package tools

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/belay-agent/belay/internal/walk"
	"github.com/belay-agent/belay/sandbox/files"
)

// survey is a walk on behalf of the model. It counts what it leaves out, so that the model doesn't
// take silence for absence.
type survey struct {
	guard
	ignored, closed atomic.Int64
}

// walk visits what is below root, not ignored, and in a folder that may be listed.
func (s *survey) walk(ctx context.Context, root *files.Dir, visit func(walk.Entry) bool) error {
	options := walk.Options{Top: s.start, Ignored: true, Failed: func(string, error) { s.closed.Add(1) }}
	return walk.Walk(ctx, root, options, func(e walk.Entry) bool {
		if e.Ignored {
			if e.Name != ".git" {
				s.ignored.Add(1)
			}
			return false
		}
		if !visit(e) || !e.Type.IsDir() {
			return false
		}
		if s.mayList(e.Path) != nil {
			s.closed.Add(1)
			return false
		}
		return true
	})
}

// report ends a list of results. Ignored files are worth a word only when nothing was found.
func (s *survey) report(list, none string) Result {
	if list == "" {
		list = none
		if n := s.ignored.Load(); n > 0 {
			list += fmt.Sprintf(" Ignore files left out %s: give one as path to look in it.", count(int(n), "path"))
		}
	}
	if n := s.closed.Load(); n > 0 {
		list = strings.TrimSuffix(list, "\n") + fmt.Sprintf("\n[Skipped %s that can't be read]", count(int(n), "path"))
	}
	return Result{Text: strings.TrimSuffix(list, "\n")}
}

// validGlob returns pattern ready for matchGlob.
func validGlob(pattern string) (string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf("%q is not a valid glob: close each [ and {, or escape it with a backslash", pattern)
	}
	return norm.NFC.String(strings.TrimPrefix(pattern, "./")), nil
}

// matchGlob matches a name whichever way its accents are stored.
func matchGlob(pattern, name string) bool {
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		name = norm.NFC.String(name)
	}
	return doublestar.MatchUnvalidated(pattern, name)
}

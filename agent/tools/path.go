package tools

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox/files"
)

// Respell corrects the path of a call that names a missing file, if a file exists whose name only
// stores its accents or spaces differently. Nobody can see that difference, so the model can't type
// it. It must be called before the call is judged.
func Respell(dir string, c call.Call) {
	var path *string
	switch args := c.Args.(type) {
	case *call.Read:
		path = &args.Path
	case *call.Write:
		path = &args.Path
	case *call.Edit:
		path = &args.Path
	case *call.MultiEdit:
		path = &args.Path
	case *call.NotebookEdit:
		path = &args.Path
	case *call.Glob:
		path = &args.Path
	case *call.Grep:
		path = &args.Path
	case *call.LS:
		path = &args.Path
	default:
		return
	}
	if typed, err := absolute(dir, *path); err == nil && respell(typed) != typed {
		*path = respell(typed)
	}
}

func respell(path string) string {
	parent, name := filepath.Dir(path), filepath.Base(path)
	if parent == path || !strings.ContainsFunc(path, func(r rune) bool { return r == ' ' || r >= utf8.RuneSelf }) || exists(path) {
		return path
	}
	parent = respell(parent)
	if path = filepath.Join(parent, name); exists(path) {
		return path
	}
	dir, err := files.OpenDir(parent)
	if err != nil {
		return path
	}
	defer dir.Close()
	for _, stored := range names(dir) {
		if looks(stored) == looks(name) {
			return filepath.Join(parent, stored)
		}
	}
	return path
}

// looks is equal for names that look the same. macOS puts a narrow space in those of screenshots.
func looks(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Zs, r) {
			return ' '
		}
		return r
	}, norm.NFC.String(name))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// firstMissing splits a path that doesn't exist at the first name that doesn't.
func firstMissing(path string) (parent, name string) {
	for parent = filepath.Dir(path); !exists(parent) && parent != path; parent = filepath.Dir(path) {
		path = parent
	}
	return parent, filepath.Base(path)
}

// names lists what it can of dir.
func names(dir *files.Dir) []string {
	entries, _ := dir.Entries()
	list := make([]string, len(entries))
	for i, entry := range entries {
		list[i] = entry.Name()
	}
	return list
}

// mostLike picks the choice that is name with a typo or another extension, or returns "".
func mostLike(name string, choices []string) string {
	stem := func(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }
	best, least := "", min(3, 1+len(name)/3)
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(choice))
		if stem(name) != "" && stem(choice) == stem(name) {
			distance = 1
		}
		if distance < least {
			best, least = choice, distance
		}
	}
	return best
}

// absolute resolves a path that the model gave, as the policy does.
func absolute(dir, path string) (string, error) {
	home, _ := os.UserHomeDir() // belay doesn't start without one
	path, err := files.Abs(dir, home, path)
	return filepath.Clean(path), err
}

// below returns path relative to dir, if it is inside.
func below(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// printable quotes a name that could pass for several lines of a list.
func printable(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) || !utf8.ValidString(name) {
		return strconv.Quote(name)
	}
	return name
}

// Package seatbelt writes the profiles that macOS's sandbox-exec enforces, and tries whether it does.
// It is portable, so that it can be tested anywhere.
package seatbelt

import (
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
)

//go:embed base.sb
var base string

// Of the statements on one operation the last that matches decides, so each denial follows the
// permission that it narrows, and names the same operations.
const (
	reading = "file-read-data file-read-xattr file-clone"
	writing = "file-write* file-link"
)

// Profile is what one command may do. Paths are real, and a folder covers all in it.
type Profile struct {
	Read, List, Write []string
	// Own folders can be read and written, and no Rule applies in them.
	Own []string
	// Hidden paths can be listed, but neither read nor changed. Locked ones can be read.
	Hidden, Locked []Rule
	// Unlocked files are exempt from Locked, and the folders above them can be made.
	Unlocked []string
	// Pinned folders can't be moved or removed, since what is closed in them would go along. In
	// Frozen ones that holds for every folder.
	Pinned, Frozen []string
	Sockets        []string
	// ClosedPorts are the loopback ports that can't be reached.
	ClosedPorts []int
}

// Rule closes what some globs match, and all in it. Globs are absolute, and have no braces.
type Rule struct {
	Globs, Except []string
	// FilesOnly keeps the globs from matching folders.
	FilesOnly bool
	// Spared paths are exempt, with all in them, unless they lie in one of Despite.
	Spared, Despite []string
	// Lifted paths are exempt, with all that the rule closes through them.
	Lifted []string
}

func (r Rule) filter() filter {
	matched, lifted := matching(r.Globs, withAllIn, true), subpaths(r.Lifted...)
	if r.FilesOnly {
		matched, lifted = matching(r.Globs, onlyItself, true).but(isFolder), exactly(r.Lifted...)
	}
	return matched.but(matching(r.Except, withAllIn, false), subpaths(r.Spared...).but(subpaths(r.Despite...)), lifted)
}

// closed matches what the rules close. Those that differ only in their globs become one.
func closed(rules []Rule) filter {
	var merged []Rule
	for _, r := range rules {
		i := slices.IndexFunc(merged, func(m Rule) bool {
			return m.FilesOnly == r.FilesOnly && slices.Equal(m.Except, r.Except) && slices.Equal(m.Lifted, r.Lifted) &&
				slices.Equal(m.Spared, r.Spared) && slices.Equal(m.Despite, r.Despite)
		})
		if i < 0 {
			merged = append(merged, r)
		} else {
			merged[i].Globs = slices.Concat(merged[i].Globs, r.Globs)
		}
	}
	var filters []filter
	for _, r := range merged {
		filters = append(filters, r.filter())
	}
	return anyOf(filters...)
}

// ancestors returns the globs of the folders that rules name on their way. Moving one away would take
// a closed path out of its rule's reach, and moving one in would plant it.
func ancestors(rules []Rule) []string {
	var globs []string
	for _, r := range rules {
		if len(r.Spared) > 0 {
			continue // It holds only in some places, where the folders are Pinned.
		}
		for _, glob := range r.Globs {
			for dir := path.Dir(strings.TrimSuffix(glob, "/**")); len(dir) > 1; dir = path.Dir(dir) {
				if path.Base(dir) != "**" {
					globs = append(globs, dir)
				}
			}
		}
	}
	return globs
}

func parents(paths []string) []string {
	var dirs []string
	for _, name := range paths {
		for dir := path.Dir(name); len(dir) > 1; dir = path.Dir(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// String writes the profile in the language of sandbox-exec.
func (p Profile) String() string {
	var text strings.Builder
	text.WriteString(base)
	say := func(comment, statement string, f filter) {
		if f != "" {
			fmt.Fprintf(&text, "\n; %s\n(%s%s)\n", comment, statement, indented("\n"+string(f)))
		}
	}
	own, hidden := subpaths(p.Own...), closed(p.Hidden)
	say("What can be read.", "allow "+reading, subpaths(slices.Concat(p.Read, p.Write, p.Own)...))
	say("What can be listed.", "allow file-read-data", both(isFolder, subpaths(p.List...)))
	say("Hidden files can't be read.", "deny "+reading, hidden.but(isFolder, own))

	unlocked := anyOf(exactly(p.Unlocked...).but(isFolder), both(isFolder, exactly(parents(p.Unlocked)...)))
	above := matching(ancestors(slices.Concat(p.Hidden, p.Locked)), onlyItself, true).but(isRegular)
	say("What can be written.", "allow "+writing, subpaths(slices.Concat(p.Write, p.Own)...))
	say("Hidden and locked paths can't be changed.", "deny "+writing, anyOf(hidden, closed(p.Locked).but(unlocked)).but(own))
	say("The folders above them can't be moved away.", "deny file-write-unlink",
		anyOf(anyOf(above, exactly(p.Pinned...), both(isFolder, subpaths(p.Frozen...))).but(own), exactly(p.Own...)))
	say("Nor can another take their place.", "deny file-write-create", above.but(own, unlocked))

	const loopback = `tcp "localhost:*")`
	var ports []filter
	for _, port := range p.ClosedPorts {
		ports = append(ports, filter(fmt.Sprintf(`(remote tcp "localhost:%d")`, port)))
	}
	say("Servers of the command's own.", "allow network-bind network-inbound", anyOf("(local "+loopback, own))
	say("Loopback, where the proxy is, and sockets.", "allow network-outbound", anyOf("(remote "+loopback, own, exactly(p.Sockets...)))
	say("The machine's own services.", "deny network-outbound", anyOf(ports...))
	return text.String()
}

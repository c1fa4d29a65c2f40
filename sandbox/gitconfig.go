package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// harmless is a kind of section in git's configuration, and the settings in it that run no code, each
// spelt as git writes it.
type harmless struct {
	section, setting *regexp.Regexp
	// setUp ones may change only in a repository that the session made.
	setUp bool
}

var harmlessSettings = sync.OnceValue(func() []harmless {
	const (
		named = ` "[^"\\\x00-\x1f]+"`
		// A URL that starts like ext:: names a program, and one that starts with a dash is an option.
		url = `url = [\w/.][\w/.@~%+-]*(:[\w/.@~%+-]+)*`
	)
	lines := func(section, setting string, setUp bool) harmless {
		return harmless{regexp.MustCompile(`^\[` + section + `\]\n$`), regexp.MustCompile(`^\t(` + setting + `)\n$`), setUp}
	}
	return []harmless{
		lines("branch"+named, `remote = (\.|\w[\w.-]*)|merge = refs/[^\s"\\;#]+|rebase = true`, false),
		// These repeat what .gitmodules says, which any command may write.
		lines("submodule"+named, url+`|active = true`, false),
		lines("core", `repositoryformatversion = [01]|(filemode|bare|logallrefupdates|symlinks|ignorecase) = (true|false)|`+workTreeKey+`\.\./[^"\\;#\x00-\x1f]+`, true),
		lines("extensions", `(objectformat|refstorage) = \w+`, true),
		lines("user", `(name|email) = [^"\\\x00-\x1f]+`, true),
		lines("remote"+named, url+`|fetch = \+?refs/[^\s"\\;#]+`, true),
	}
})

// workTreeKey starts the setting that says where a submodule's files are, which needs a check of its own.
const workTreeKey = "worktree = "

// differsHarmlessly reports whether two git configurations are the same but for the upstreams of
// branches and submodules and, if isNew is set, for what setting up a repository takes.
func differsHarmlessly(before, after string, isNew bool) bool {
	return slices.Equal(withoutHarmless(before, isNew), withoutHarmless(after, isNew))
}

func withoutHarmless(config string, isNew bool) (kept []string) {
	kinds := harmlessSettings()
	current, continued := -1, false
	for line := range strings.Lines(config) {
		opened := slices.IndexFunc(kinds, func(h harmless) bool { return (isNew || !h.setUp) && h.section.MatchString(line) })
		switch {
		case !continued && opened >= 0:
			current = opened
		case !continued && current >= 0 && kinds[current].setting.MatchString(line):
		default:
			if strings.Contains(line, "[") {
				current = -1
			} else if current >= 0 {
				kept = append(kept, kinds[current].section.String()) // What else a section holds must stay in one of its kind.
			}
			kept = append(kept, line)
			continued = strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`)
		}
	}
	return kept
}

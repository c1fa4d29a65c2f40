package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// trackingLines match a branch's section, and the settings in it that name its upstream. A remote that
// is a URL doesn't match, since some run code.
var trackingLines = sync.OnceValues(func() (section, setting *regexp.Regexp) {
	return regexp.MustCompile(`^\[branch "[^"\\\x00-\x1f]+"\]\n$`),
		regexp.MustCompile(`^\t(remote = (\.|\w[\w.-]*)|merge = refs/[^\s"\\;#]+|rebase = true)\n$`)
})

// differsOnlyInTracking reports whether two git configurations are the same but for which upstream
// each branch follows.
func differsOnlyInTracking(before, after string) bool {
	return slices.Equal(withoutTracking(before), withoutTracking(after))
}

func withoutTracking(config string) []string {
	section, setting := trackingLines()
	var kept []string
	inBranch, continued := false, false
	for line := range strings.Lines(config) {
		switch {
		case !continued && section.MatchString(line):
			inBranch = true
		case !continued && inBranch && setting.MatchString(line):
		default:
			// What else a branch's section holds must stay in one.
			if inBranch = inBranch && !strings.Contains(line, "["); inBranch {
				kept = append(kept, "[branch]")
			}
			kept = append(kept, line)
			continued = strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`)
		}
	}
	return kept
}

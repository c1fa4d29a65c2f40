package policy

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/shellparse"
)

// maxSuggested is the most rules that are worth showing to a person.
const maxSuggested = 12

// suggest returns the narrowest allow rules that cover all that the mode asks about, or nil if some
// of that can't be covered.
func suggest(in *Input, result answer) []string {
	var rules []string
	covered := map[int]bool{} // commands that a suggested rule matches
	if in.Unsandboxed {
		if !result.Literal {
			return nil
		}
		rules, covered[0] = []string{commandRule("Unsandboxed", in.Commands[0])}, true
	}
	var paths []Path
	for _, f := range result.Findings {
		switch need := f.Need; {
		case f.Rank != askedByMode || need.Class == "unsandboxed":
		case need.Path >= 0:
			paths = append(paths, in.Paths[need.Path])
		case need.Command < 0:
			rules = append(rules, toolRules(in)...)
		case covered[need.Command]:
		case onlyFetches(in, need.Command):
			rules = append(rules, hostRules(in.hostsOf(need.Command))...)
		default:
			rules, covered[need.Command] = append(rules, commandRule("Bash", in.Commands[need.Command])), true
		}
	}
	for _, p := range paths {
		if !covered[p.Command] || p.Redirect || p.Zone != "workspace" && !p.Program {
			rules = append(rules, in.pathRule(p, p.Name), in.pathRule(p, p.Real))
		}
	}
	// A rule for all in a folder covers the folder too.
	rules = slices.DeleteFunc(union(rules), func(rule string) bool {
		return slices.Contains(rules, strings.TrimSuffix(rule, ")")+"/**)")
	})
	malformed := func(text string) bool {
		_, err := ParseRule(layers.Rule{Text: text}, Allow)
		return err != nil
	}
	if len(rules) > maxSuggested || slices.ContainsFunc(rules, malformed) {
		return nil
	}
	return rules
}

func toolRules(in *Input) []string {
	switch {
	case in.Tool == "Network":
		return hostRules(in.Hosts)
	case in.Tool == "WebFetch" && len(in.Hosts) > 0:
		return []string{"WebFetch(domain:" + in.Hosts[0].Name + ")"}
	}
	return []string{in.Tool}
}

// onlyFetches reports whether a command does nothing but reach the hosts that it names, as curl
// does. One host is then narrower than the program, and more use than the exact line.
func onlyFetches(in *Input, command int) bool {
	c := in.Commands[command]
	return len(c.Prefix) < 2 && slices.Equal(c.Effects, []shellparse.Effect{shellparse.Network}) && len(in.hostsOf(command)) > 0
}

func hostRules(hosts []Host) []string {
	var rules []string
	for _, host := range hosts {
		name := host.Name
		if loopback(name) && host.Port != 0 {
			name = net.JoinHostPort(name, strconv.Itoa(host.Port))
		}
		if strings.Contains(name, "*") {
			name = "" // which is malformed, where a wildcard would be too wide
		}
		rules = append(rules, "Network("+name+")")
	}
	return rules
}

// commandRule is a rule for a command's subcommand, or else for its exact words. It is malformed where
// no rule would do: the words of `python3 -` or `cat $FILE` say nothing of what they will do next time.
func commandRule(tool string, c Command) string {
	words, end := c.Prefix, ":*"
	if len(words) == 0 || len(c.Words) == 0 || slices.Contains(c.Effects, shellparse.Destroys) {
		words, end = slices.Concat(c.Words, c.Exact), ""
	}
	if c.ReadsCode || end == "" && (c.Open || slices.Contains(c.Effects, shellparse.UnknownArgs)) {
		words, end = nil, ""
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return tool + "(" + strings.Join(quoted, " ") + end + ")"
}

// quote writes a word so that a rule reads it back as it is.
func quote(word string) string {
	if word == "" {
		return "''"
	}
	parts := strings.Split(word, "*")
	for i, part := range parts {
		if strings.ContainsFunc(part, func(r rune) bool { return !strings.ContainsRune(bareRunes, r) }) {
			parts[i] = "'" + strings.ReplaceAll(part, "'", `'\''`) + "'"
		}
	}
	return strings.Join(parts, `\*`)
}

const bareRunes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

// pathRule is a rule for one of a path's names, and for all in it if the call needs that.
func (p places) pathRule(path Path, name string) string {
	pattern := rootPattern(name)
	switch {
	case within(name, p.Workspace):
		pattern = "./" + escapeGlob(strings.TrimPrefix(name[len(p.Workspace):], "/"))
		if rest := pattern[2:]; strings.Contains(rest, "/") && !strings.ContainsAny(rest[:1], "~!$ '\"") {
			pattern = rest
		}
	case p.Home != "/" && within(name, p.Home):
		pattern = "~" + escapeGlob(name[len(p.Home):])
	}
	switch {
	case path.Access != shellparse.List && name != p.Workspace && (within(p.Workspace, name) || within(p.Home, name)):
		pattern = "" // which is malformed, where all of HOME or more would be too wide
	case path.Dir && path.Access != shellparse.List:
		pattern = strings.TrimSuffix(pattern, "/") + "/**"
	case pattern == "~":
		pattern = rootPattern(name) // ~ alone would cover all in it
	case pattern == "//" || strings.TrimSpace(pattern) != pattern:
		pattern = ""
	}
	if slices.Contains(writing(), path.Access) {
		return "Edit(" + pattern + ")"
	}
	return "Read(" + pattern + ")"
}

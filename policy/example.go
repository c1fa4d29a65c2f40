package policy

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/belay-agent/belay/policy/call"
)

// Examples returns calls that a rule is meant to match: the barest, and fuller ones wherever the rule
// leaves room. Another rule that matches all of them covers this one. A rule on the network has a
// host and a port in place of calls.
func (e *Engine) Examples(r Rule) (calls []call.Call, hosts []Host) {
	fills := []string{"some-name", "other/deeper name"}
	switch {
	case r.Pattern == "" && r.Tool != "Network" || call.IsMCP(r.Tool):
	case r.Tool == "Bash" || r.Tool == "Unsandboxed":
		for i, fill := range []string{"some-name", "other-name"} {
			words := make([]string, len(r.command.words))
			for n, word := range r.command.words {
				words[n] = strings.ReplaceAll(quote(strings.ReplaceAll(word, wildcard, fill)), `\*`, "'*'")
			}
			if r.command.prefix && i > 0 {
				words = append(words, "more-words")
			}
			calls = append(calls, call.Call{Tool: "Bash", Args: &call.Bash{Command: strings.Join(words, " "), Unsandboxed: r.Tool != "Bash"}})
		}
	case r.binds() != "":
		for _, glob := range e.Globs(r) {
			for _, deep := range fills {
				_, skeleton, _ := translate(strings.NewReplacer("/**", "/"+deep, "?", "x").Replace(glob))
				calls = append(calls, fileCall(r.binds(), filepath.FromSlash(strings.ReplaceAll(skeleton, wildcard, filepath.Base(deep)))))
			}
		}
	case r.Tool == "Network" || r.Tool == "WebFetch":
		for _, fill := range []string{"one.example", "two.invalid"} {
			host := Host{Name: strings.ReplaceAll(cmp.Or(r.host.name, "*"), "*", fill), Port: cmp.Or(r.host.port, 443)}
			if r.Tool == "Network" {
				hosts = append(hosts, host)
			} else if !strings.Contains(host.Name, ":") {
				calls = append(calls, call.Call{Tool: r.Tool, Args: &call.WebFetch{URL: "https://" + host.Name}})
			}
		}
	}
	return calls, hosts
}

func fileCall(tool, path string) call.Call {
	if tool == "Read" {
		return call.Call{Tool: tool, Args: &call.Read{Path: path}}
	}
	return call.Call{Tool: tool, Args: &call.Edit{Path: path}}
}

// Globs returns the absolute doublestar globs of a rule on paths.
func (e *Engine) Globs(r Rule) []string {
	if r.binds() == "" {
		return nil
	}
	return e.places.globs(cmp.Or(r.Pattern, "//**"))
}

// Words returns the words of a Bash or Unsandboxed rule, and whether more may follow them.
func (r Rule) Words() (words []string, open bool) {
	for _, word := range r.command.words {
		words = append(words, strings.ReplaceAll(word, wildcard, "*"))
	}
	return words, r.command.prefix
}

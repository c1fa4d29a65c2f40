package packs

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

// Ready is a ready-made grant for something that people do all day.
type Ready struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	// Exposes says what the user gives up by it.
	Exposes string `json:"exposes"`
	// Commands are the Bash patterns that get Grant.
	Commands []string     `json:"commands"`
	Grant    layers.Grant `json:"grant"`
	// AnyCommand is set when Commands are only the usual ones.
	AnyCommand bool `json:"anyCommand,omitempty"`
	// Signs are parts of the paths whose refusal calls for this grant.
	Signs []string `json:"signs,omitempty"`
}

// Grants lists the ready-made grants.
func Grants() []Ready { return load[[]Ready]("grants.json") }

// GrantNamed finds a ready-made grant.
func GrantNamed(name string) (Ready, error) {
	var names []string
	for _, r := range Grants() {
		if r.Name == name {
			return r, nil
		}
		names = append(names, r.Name)
	}
	return Ready{}, fmt.Errorf("there is no ready-made grant %q; %s", name, jsonc.Suggest(name, names))
}

// Fitting finds the grant for what the sandbox refused a command, given as shellparse.Command.Words.
func Fitting(words []string, refusal sandbox.Refusal) (Ready, bool) {
	if len(words) == 0 || !refusal.Grantable {
		return Ready{}, false
	}
	line, target := strings.Join(words, " "), filepath.ToSlash(refusal.Target)
	for _, r := range Grants() {
		if r.AnyCommand {
			// The words become a pattern, so they must mean no more there than they do here.
			literal := !strings.ContainsAny(strings.Join(words, ""), "* \t\n'\"\\$`;&|<>()#")
			name := "/" + filepath.Base(target)
			if literal && refusal.Need == sandbox.NeedRead && (name == r.Signs[0] || strings.HasPrefix(name, r.Signs[0]+".")) {
				r.Commands, r.Grant = []string{line}, layers.Grant{Read: []string{refusal.Target}}
				return r, true
			}
			continue
		}
		runs := func(pattern string) bool { return strings.HasPrefix(line+" ", strings.TrimSuffix(pattern, ":*")+" ") }
		shows := func(sign string) bool { return strings.Contains(target, sign) }
		if refusal.Need != sandbox.NeedHost && slices.ContainsFunc(r.Commands, runs) && slices.ContainsFunc(r.Signs, shows) {
			return r, true
		}
	}
	return Ready{}, false
}

func (r Ready) byCommand() map[string]layers.Grant {
	grants := map[string]layers.Grant{}
	for _, pattern := range r.Commands {
		grants[pattern] = r.Grant
	}
	return grants
}

// Save keeps the grant for a workspace, outside it. It counts from the next layers.Load.
func (r Ready) Save(o layers.Options) error { return layers.RememberGrants(o, r.byCommand()) }

// Remove takes back what Save kept.
func (r Ready) Remove(o layers.Options) error { return layers.ForgetGrants(o, r.byCommand()) }

// HeldBy lists the command patterns to which a stack gives all of the grant.
func (r Ready) HeldBy(stack *layers.Stack) []string {
	var patterns []string
	for pattern, held := range stack.Sandbox.Commands {
		if r.Grant.Minus(held).String() == "" {
			patterns = append(patterns, pattern)
		}
	}
	slices.Sort(patterns)
	return patterns
}

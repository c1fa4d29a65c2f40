package policy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

// lastingGrant is an entry of sandbox.commands or, with no key, a grant to every command.
type lastingGrant struct {
	key     string
	pattern commandPattern
	layers.Grant
}

func parseLasting(key string, grant layers.Grant) (lastingGrant, error) {
	pattern, err := parseCommand(key)
	if err != nil {
		return lastingGrant{}, fmt.Errorf("bad pattern %q under sandbox.commands: %w", clip(key), err)
	}
	return lastingGrant{key, pattern, grant}, nil
}

// BaseGrant is what every command gets: the workspace, for reading or for writing too, the lasting
// grants under "sandbox", and the ports that Network rules open.
func (e *Engine) BaseGrant(write bool) sandbox.Grant {
	grant := merge(e.current.Load().base(), sandbox.Grant{})
	if !write {
		grant.Read, grant.Write = append(grant.Write, grant.Read...), nil
	}
	return grant
}

// wholeBase is the base grant before any rule takes hosts out of it.
func (e *Engine) wholeBase(set *ruleSet) sandbox.Grant {
	grant := sandbox.Grant{Write: []string{filepath.FromSlash(e.places.Workspace)}}
	if outer := e.outerGit(); outer != "" {
		grant.Write = append(grant.Write, outer)
	}
	for _, rule := range set.rules {
		if rule.Tool == "Network" && rule.Decision == Allow && rule.host.port != 0 {
			grant.Ports = append(grant.Ports, rule.host.port)
		}
	}
	return merge(grant, e.unfiltered(set, ""))
}

// unfiltered returns all that is granted under one key, before any rule takes hosts out of it.
func (e *Engine) unfiltered(set *ruleSet, key string) sandbox.Grant {
	var grant sandbox.Grant
	for _, lasting := range set.grants {
		if lasting.key == key {
			grant = merge(grant, e.expandGrant(lasting.Grant))
		}
	}
	return grant
}

// Expand turns a lasting grant into the sandbox's form. It expands ~ and $VARIABLES, starts relative
// paths at the workspace, and leaves out a path whose variable is not set. A secret that the grant
// names is opened.
func (e *Engine) Expand(lasting layers.Grant) sandbox.Grant {
	return e.withoutRestricted(e.current.Load(), e.expandGrant(lasting))
}

func (e *Engine) expandGrant(lasting layers.Grant) sandbox.Grant {
	// Symlinks stay as they are, since a command may have made them.
	paths := func(written []string) []string {
		var expanded []string
		for _, path := range written {
			if path = e.expand(path, e.places.Workspace); path != "" {
				expanded = append(expanded, filepath.Clean(path))
			}
		}
		return expanded
	}
	grant := sandbox.Grant{
		Read: paths(lasting.Read), Write: paths(lasting.Write), Sockets: paths(lasting.Sockets), Env: slices.Clone(lasting.Env),
	}
	grant.Open = slices.Concat(grant.Read, grant.Write)
	for _, address := range lasting.Network {
		if host, port := splitHost(address); port != 0 && loopback(host) {
			grant.Ports = append(grant.Ports, port)
		} else {
			grant.Hosts = append(grant.Hosts, host)
		}
	}
	return grant
}

func (e *Engine) expand(path, base string) string {
	unset := false
	path = os.Expand(path, func(name string) string {
		value := os.Getenv(name)
		if name == "HOME" {
			value = e.places.Home
		}
		unset = unset || value == ""
		return value
	})
	switch {
	case unset || path == "":
		return ""
	case path == "~" || strings.HasPrefix(path, "~/"):
		return filepath.Join(e.places.Home, path[1:])
	case filepath.IsAbs(path):
		return path
	}
	return filepath.Join(base, path)
}

// vetHosts takes out of a command's grant the hosts and ports on which custom Rego would have had a
// say, had the proxy asked. The proxy then does ask. A wildcard can't be put to the Rego, so it goes.
func (e *Engine) vetHosts(ctx context.Context, in Input, verdict *Verdict, loaded *loadedTable) {
	if in.Tool != "Bash" || len(e.stack.Rego) == 0 {
		return
	}
	objects := func(host string, port int) bool {
		asked := in.connection(host, port)
		return strings.Contains(host, "*") || slices.ContainsFunc(e.decide(ctx, &asked, loaded).Rules, func(m Match) bool {
			custom := strings.HasPrefix(m.Rule, customRule) || m.Rule == ErrorRule
			return custom && m.Decision != Allow && !slices.Contains(verdict.Rules, m)
		})
	}
	grant := &verdict.Grant
	grant.Hosts = slices.DeleteFunc(grant.Hosts, func(host string) bool { return objects(host, 0) })
	grant.Ports = slices.DeleteFunc(grant.Ports, func(port int) bool { return objects("localhost", port) })
}

// grant puts what the Rego granted into the sandbox's form.
func (e *Engine) grant(set *ruleSet, in *Input, result answer) (grant sandbox.Grant, privateOK bool) {
	var base sandbox.Grant
	for _, pair := range result.Grant {
		kind, object := pair.Kind, pair.To
		path := filepath.FromSlash(object)
		switch kind {
		case "workspace":
			base = merge(e.BaseGrant(object == "write"), base)
		case "command":
			base = merge(base, e.withoutRestricted(set, e.unfiltered(set, object)))
		case "read":
			grant.Read = append(grant.Read, path)
		case "write":
			grant.Write = append(grant.Write, path)
		case "list":
			grant.List = append(grant.List, path)
		case "open":
			grant.Open = append(grant.Open, path)
		case "unlock":
			grant.Unlock = append(grant.Unlock, path)
		case "host":
			grant.Hosts = append(grant.Hosts, object)
		case "port":
			if port, err := strconv.Atoi(object); err == nil {
				grant.Ports = append(grant.Ports, port)
			}
		case "private":
			privateOK = true
		}
	}
	grant = merge(base, grant)
	grant.Unsandboxed = in.Unsandboxed
	return grant, privateOK
}

func merge(a, b sandbox.Grant) sandbox.Grant {
	return sandbox.Grant{
		Read: union(a.Read, b.Read), Write: union(a.Write, b.Write), List: union(a.List, b.List), Open: union(a.Open, b.Open),
		Env: union(a.Env, b.Env), Sockets: union(a.Sockets, b.Sockets), Hosts: union(a.Hosts, b.Hosts), Ports: union(a.Ports, b.Ports),
		Unlock: union(a.Unlock, b.Unlock),
	}
}

// union returns the items of the lists once each, in order.
func union[T comparable](lists ...[]T) []T {
	var all []T
	seen := map[T]bool{}
	for _, list := range lists {
		for _, item := range list {
			if !seen[item] {
				all, seen[item] = append(all, item), true
			}
		}
	}
	return all
}

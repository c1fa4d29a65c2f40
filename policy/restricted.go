package policy

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox"
)

// restrictions is what data.belay.restricted holds: indexes into the input's hosts and paths.
type restrictions struct {
	Hosts []int `json:"hosts"`
	Paths []int `json:"paths"`
}

// restricted asks the Rego about hosts and paths that no call names.
func (e *Engine) restricted(loaded *loadedTable, in Input) (result restrictions, err error) {
	own, err := core()
	if err != nil {
		return result, err
	}
	limit := cmp.Or(e.options.Timeout, defaultTimeout) + time.Duration(len(in.Hosts)+len(in.Paths))*timePerItem
	ctx, stop := context.WithTimeoutCause(context.Background(), limit, errTooLong)
	defer stop()
	asking := program{compiler: own.compiler, query: queryFor("data.belay.restricted")}
	term, err := asking.eval(ctx, loaded.store, toTerm(reflect.ValueOf(in)))
	if err == nil {
		err = fromTerm(term, reflect.ValueOf(&result).Elem())
	}
	return result, err
}

// withoutRestricted drops the lasting hosts and ports that a deny or ask rule might name, or all of
// them if the Rego fails. The sandbox lets those of a grant through unasked, whereas without one the
// proxy asks the policy.
func (e *Engine) withoutRestricted(set *ruleSet, grant sandbox.Grant) sandbox.Grant {
	hosts, ports := grant.Hosts, grant.Ports
	if len(hosts)+len(ports) == 0 || !slices.ContainsFunc(set.rules, func(r Rule) bool { return r.Decision != Allow }) {
		return grant
	}
	in := e.newInput(Request{Call: call.Call{Tool: "Network"}})
	for _, name := range hosts {
		in.Hosts = append(in.Hosts, Host{Name: name, Command: -1})
	}
	// A port is the same under each of the machine's own names, so it goes by each that a rule uses.
	names := []string{"localhost"}
	for _, rule := range set.rules {
		if loopback(rule.host.name) {
			names = union(names, []string{rule.host.name})
		}
	}
	for _, port := range ports {
		for _, name := range names {
			in.Hosts = append(in.Hosts, Host{Name: name, Port: port, Command: -1})
		}
	}
	result, err := e.restricted(e.load(set, e.places), in)
	if err != nil {
		grant.Hosts, grant.Ports = nil, nil
		return grant
	}
	for _, i := range result.Hosts {
		if host := in.Hosts[i]; i < len(hosts) {
			grant.Hosts = without(grant.Hosts, host.Name)
		} else {
			grant.Ports = without(grant.Ports, host.Port)
		}
	}
	return grant
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

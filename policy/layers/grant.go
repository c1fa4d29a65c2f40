package layers

import (
	"slices"
	"strings"
)

// lists yields the grant's lists under their keys in tools.json.
func (g Grant) lists(yield func(key string, values []string) bool) {
	_ = yield("read", g.Read) && yield("write", g.Write) && yield("env", g.Env) &&
		yield("sockets", g.Sockets) && yield("network", g.Network)
}

// String lists what the grant opens. It is empty if that is nothing.
func (g Grant) String() string {
	var kinds []string
	for key, values := range g.lists {
		if len(values) > 0 {
			kinds = append(kinds, key+" "+strings.Join(values, ", "))
		}
	}
	return strings.Join(kinds, "; ")
}

func (g Grant) plus(h Grant) Grant { return g.combine(h, union) }

// Minus is what g opens and h doesn't.
func (g Grant) Minus(h Grant) Grant {
	return g.combine(h, func(list, less []string) []string {
		return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return slices.Contains(less, item) })
	})
}

func (g Grant) combine(h Grant, join func(a, b []string) []string) Grant {
	return Grant{
		Read: join(g.Read, h.Read), Write: join(g.Write, h.Write), Env: join(g.Env, h.Env),
		Sockets: join(g.Sockets, h.Sockets), Network: join(g.Network, h.Network),
	}
}

// Package words puts numbers, verdicts and grants into the words that the terminal front ends show.
package words

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/sandbox"
)

// Count is n and a noun, in the plural if need be.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Tokens abbreviates a count, as in 950, 1.2k and 34k.
func Tokens(n int) string {
	switch {
	case n < 1000:
		return strconv.Itoa(n)
	case n < 9950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	case n < 999_500:
		return fmt.Sprintf("%.0fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}

// Dollars shows a cost to the cent, or finer when it is less than one.
func Dollars(cost float64) string {
	if cost > 0 && cost < 0.01 {
		return fmt.Sprintf("$%.4f", cost)
	}
	return fmt.Sprintf("$%.2f", cost)
}

// Duration shows d to a tenth of a second, or to the second once it is long.
func Duration(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Rule names a rule and where it was written.
func Rule(home string, m policy.Match) string {
	switch {
	case m.File == "":
		return m.Rule
	case m.Line == 0:
		return fmt.Sprintf("%s (%s)", m.Rule, plain.Path(home, m.File))
	}
	return fmt.Sprintf("%s (%s:%d)", m.Rule, plain.Path(home, m.File), m.Line)
}

// Grant says all that a grant opens.
func Grant(home, workspace string, g sandbox.Grant) string {
	if g.Unsandboxed {
		return "everything you can reach: it runs outside the sandbox"
	}
	var parts []string
	add := func(verb string, items []string) {
		if len(items) == 0 {
			return
		}
		shown := make([]string, len(items))
		for i, item := range items {
			if shown[i] = plain.Path(home, item); item == workspace {
				shown[i] = "the workspace"
			}
		}
		parts = append(parts, verb+" "+strings.Join(shown, ", "))
	}
	var ports []string
	for _, port := range g.Ports {
		ports = append(ports, strconv.Itoa(port))
	}
	add("write", g.Write)
	add("read", without(g.Read, g.Write))
	add("list", g.List)
	// A grant of a place opens whatever is secret in it, which may be nothing.
	if granted := slices.Concat(g.Read, g.Write); len(g.Open) > 0 && len(without(g.Open, granted))+len(without(granted, g.Open)) == 0 {
		parts = append(parts, "open any secret there")
	} else {
		add("open the secret", g.Open)
	}
	add("unlock", g.Unlock)
	add("see the variable", g.Env)
	add("use the socket", g.Sockets)
	add("reach", g.Hosts)
	add("reach local port", ports)
	return strings.Join(parts, "; ")
}

func without(paths, others []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return slices.Contains(others, path) })
}

// Verdict says in a word or two whether a call ran, and on whose word.
func Verdict(v policy.Verdict, denied bool) string {
	switch asked := v.Decision == policy.Ask; {
	case denied && asked:
		return "not approved"
	case denied:
		return "denied"
	case asked:
		return "approved"
	}
	return "allowed"
}

// Mode names a mode, and the one that it acts as if that is another.
func Mode(mode, actsAs policy.Mode) string {
	if actsAs == mode {
		return string(mode)
	}
	return fmt.Sprintf("%s (as %s)", mode, actsAs)
}

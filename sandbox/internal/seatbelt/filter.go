package seatbelt

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// filter is a condition in the profile language. The empty filter matches nothing.
type filter string

const (
	isFolder  filter = "(vnode-type DIRECTORY)"
	isRegular filter = "(vnode-type REGULAR-FILE)"
	// maxString stays under the length of a string that the profile's reader takes.
	maxString = 900
)

func combined(how string, filters []filter) filter {
	switch len(filters) {
	case 0:
		return ""
	case 1:
		return filters[0]
	}
	var text strings.Builder
	for _, f := range filters {
		text.WriteString("\n" + string(f))
	}
	return filter("(" + how + indented(text.String()) + ")")
}

// indented moves lines in. Every line break is the layout's, since a string has none.
func indented(text string) string { return strings.ReplaceAll(text, "\n", "\n  ") }

func anyOf(filters ...filter) filter {
	return combined("require-any", slices.DeleteFunc(slices.Clone(filters), func(f filter) bool { return f == "" }))
}

func both(a, b filter) filter {
	if a == "" || b == "" {
		return ""
	}
	return combined("require-all", []filter{a, b})
}

// but takes what the exceptions match out of f.
func (f filter) but(exceptions ...filter) filter {
	all := []filter{f}
	for _, exception := range exceptions {
		if f != "" && exception != "" {
			all = append(all, "(require-not "+exception+")")
		}
	}
	return combined("require-all", all)
}

func quoted(text string) string {
	escaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	var pieces []string
	for len(pieces) == 0 || text != "" {
		size := min(len(text), maxString)
		for size < len(text) && size > maxString-utf8.UTFMax && !utf8.RuneStart(text[size]) {
			size--
		}
		pieces, text = append(pieces, `"`+escaper.Replace(text[:size])+`"`), text[size:]
	}
	if len(pieces) == 1 {
		return pieces[0]
	}
	return "(string-append " + strings.Join(pieces, " ") + ")"
}

// private returns the name that the kernel has for a path below /etc, /tmp or /var.
func private(path string) string {
	top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if slices.Contains([]string{"etc", "tmp", "var"}, strings.ToLower(top)) {
		return "/private" + path
	}
	return path
}

func named(kind string, paths []string) filter {
	var filters []filter
	for _, path := range paths {
		filters = append(filters, filter("("+kind+" "+quoted(private(path))+")"))
	}
	slices.Sort(filters)
	return anyOf(slices.Compact(filters)...)
}

// subpaths matches real paths and all below them, exactly matches only the paths.
func subpaths(paths ...string) filter { return named("subpath", paths) }
func exactly(paths ...string) filter  { return named("literal", paths) }

// The ways in which the expression of some globs can end.
const (
	onlyItself = "$"
	withAllIn  = "(/|$)"
)

func matching(globs []string, end string, wide bool) filter {
	if len(globs) == 0 {
		return ""
	}
	var tree globTree
	for _, glob := range globs {
		if end == withAllIn {
			glob = strings.TrimSuffix(glob, "/**")
		}
		tree.add(private(glob))
	}
	return filter("(regex " + quoted("^"+tree.expression(wide)+end) + ")")
}

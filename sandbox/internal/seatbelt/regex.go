package seatbelt

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay-agent/belay/sandbox/internal/casefold"
)

// The kernel's expressions have no flags and may work on bytes, so case is spelt out and a bracket
// holds only ASCII.
const (
	anyFolders = "(/[^/]+)*"
	notASCII   = "[^ -~]+"
	// maxRun bounds the letters among which ligatures are looked for at once.
	maxRun = 5
)

// globTree holds globs by their names, so that an expression says their common start only once: the
// kernel takes only so much.
type globTree struct {
	below map[string]*globTree
	ends  bool
}

func (t *globTree) add(glob string) {
	for name := range strings.SplitSeq(casefold.Key(glob), "/") {
		if name == "" {
			continue
		}
		if t.below == nil {
			t.below = map[string]*globTree{}
		}
		if t.below[name] == nil {
			t.below[name] = &globTree{}
		}
		t = t.below[name]
	}
	t.ends = true
}

// expression translates all that lies below t. Where it can't be exact, wide makes it match too
// much rather than too little.
func (t *globTree) expression(wide bool) string {
	var choices []string
	for _, name := range slices.Sorted(maps.Keys(t.below)) {
		start := anyFolders
		if name != "**" {
			start = "/" + translate(name, wide)
		}
		choices = append(choices, start+t.below[name].expression(wide))
	}
	if t.ends && len(choices) > 0 {
		return "(" + strings.Join(choices, "|") + ")?"
	}
	return either(choices)
}

func either(choices []string) string {
	if len(choices) < 2 {
		return strings.Join(choices, "")
	}
	return "(" + strings.Join(choices, "|") + ")"
}

// translate turns one name of a glob, free of braces, into an expression.
func translate(name string, wide bool) string {
	var expr, text strings.Builder
	wild := func(piece string) {
		expr.WriteString(folded(text.String()) + piece)
		text.Reset()
	}
	for i := 0; i < len(name); i++ {
		switch end := strings.IndexByte(name[i:], ']'); {
		case name[i] == '*':
			wild("[^/]*")
		case name[i] == '?' && wide:
			wild("([^/]|" + notASCII + ")")
		case name[i] == '?':
			wild("[^/]")
		case name[i] == '[' && end > 0:
			wild(class(name[i:i+end+1], wide))
			i += end
		case name[i] == '\\' && i+1 < len(name):
			i++
			fallthrough
		default:
			text.WriteByte(name[i])
		}
	}
	wild("")
	return expr.String()
}

// class spells out a bracket expression.
func class(brackets string, wide bool) string {
	var members []string
	for c := ' '; c <= '~'; c++ {
		if c != '/' && doublestar.MatchUnvalidated(brackets, casefold.Key(string(c))) {
			members = append(members, string(c))
		}
	}
	choices := literals(members)
	negated := strings.ContainsAny(brackets[1:2], "!^")
	if wide && (negated || utf8.RuneCountInString(brackets) < len(brackets) || slices.Contains(members, "s") || slices.Contains(members, "k")) {
		choices = append(choices, notASCII)
	}
	if len(choices) == 0 {
		return "//" // No path has this.
	}
	return either(choices)
}

// literals returns a choice for each text, with the letters and digits of ASCII in one bracket.
func literals(texts []string) []string {
	var choices []string
	bracket := ""
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		if c := text[0]; len(text) == 1 && ('0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z') {
			bracket += text
		} else {
			choices = append(choices, regexp.QuoteMeta(text))
		}
	}
	if len(bracket) > 1 {
		bracket = "[" + bracket + "]"
	}
	if bracket != "" {
		choices = slices.Insert(choices, 0, bracket)
	}
	return choices
}

// folded matches text, which is a casefold.Key, in every spelling.
func folded(text string) string {
	var expr strings.Builder
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		for size < min(len(text), maxRun) && slices.ContainsFunc(casefold.Ligatures(), func(l casefold.Ligature) bool {
			return l.Letters == text[size-1:size+1]
		}) {
			size++
		}
		expr.WriteString(run(text[:size]))
		text = text[size:]
	}
	return expr.String()
}

// run matches one character, or letters that ligatures can stand for.
func run(text string) string {
	if text == "" {
		return ""
	}
	r, size := utf8.DecodeRuneInString(text)
	choices := []string{either(literals(casefold.Spellings(r))) + run(text[size:])}
	for _, l := range casefold.Ligatures() {
		if rest, ok := strings.CutPrefix(text, l.Letters); ok {
			sign, _ := utf8.DecodeRuneInString(l.Sign)
			choices = append(choices, either(literals(casefold.Spellings(sign)))+run(rest))
		}
	}
	return either(choices)
}

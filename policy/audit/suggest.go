package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
)

// Suggestion is the allow rules that would have spared a log's prompts.
type Suggestion struct {
	// Rules counts the prompts that each rule takes part in removing.
	Rules map[string]int64
	// Staying counts, by cause, the prompts that no allow rule removes.
	Staying map[string]int64
	// Refused counts the prompts that the user said no to, for which nothing is proposed.
	Refused int64
}

// Suggest collects the narrowest rules for each prompt, and drops those that another covers.
func (s Source) Suggest() (Suggestion, error) {
	out := Suggestion{Rules: map[string]int64{}, Staying: map[string]int64{}}
	err := s.Each(func(e *Entry) error {
		switch {
		case e.Decision != policy.Ask:
		case !e.Ran() && e.Approver != Nobody:
			out.Refused++
		case len(e.Suggest) == 0:
			out.Staying[e.why()]++
		default:
			for _, rule := range e.Suggest {
				out.Rules[rule]++
			}
		}
		return nil
	}, TypeDecision, TypeHost)
	for rule, prompts := range out.Rules {
		for _, wide := range wider(rule) {
			if wide != rule && out.Rules[wide] > 0 {
				out.Rules[wide] += prompts
				delete(out.Rules, rule)
				break
			}
		}
	}
	return out, err
}

// wider lists rules that allow all that rule does, widest first.
func wider(rule string) []string {
	tool, pattern, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
	rules := []string{tool}
	switch tool {
	case "Bash":
		words := strings.TrimSuffix(pattern, ":*") + " "
		for i := range len(words) {
			if words[i] == ' ' && !strings.ContainsAny(words[:i], `"'\`) {
				rules = append(rules, "Bash("+words[:i]+":*)")
			}
		}
	case "Read", "Edit":
		for i := range len(pattern) {
			if pattern[i] == '/' && i > 1 {
				rules = append(rules, tool+"("+pattern[:i]+"/**)")
			}
		}
	}
	return rules
}

// String is a piece of tools.json, with comments.
func (s Suggestion) String() string {
	var b strings.Builder
	if len(s.Rules) == 0 {
		b.WriteString("// No rule to add.\n")
	} else {
		b.WriteString("{\n  \"permissions\": {\n    \"allow\": [\n")
		for i, rule := range byCount(s.Rules) {
			comma := ","
			if i == len(s.Rules)-1 {
				comma = ""
			}
			fmt.Fprintf(&b, "      %s%s // %s\n", jsonString(rule), comma, count(s.Rules[rule], "prompt"))
		}
		b.WriteString("    ]\n  }\n}\n")
	}
	for _, cause := range byCount(s.Staying) {
		fmt.Fprintf(&b, "// No allow rule removes %s from: %s\n", count(s.Staying[cause], "prompt"), plain.Line(cause))
	}
	if s.Refused > 0 {
		fmt.Fprintf(&b, "// Left out: %s answered with no.\n", count(s.Refused, "prompt"))
	}
	return b.String()
}

// jsonString quotes s so that it reads the same in a terminal as to a parser.
func jsonString(s string) string {
	var b strings.Builder
	for _, r := range string(jsonio.Quote(s)) {
		if r > '~' && r <= 0xffff && plain.Line(string(r)) != string(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// byCount returns the keys, the most frequent first.
func byCount(counts map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

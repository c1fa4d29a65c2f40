package lint

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
)

// rego finds the custom rules that compile but can never apply. used holds the names that their layer mentions.
func (l *linter) rego(written layers.Module, used map[string]bool) {
	module, err := ast.ParseModule(written.File, written.Source)
	if err != nil {
		return // Prepare has reported it
	}
	report := func(at *ast.Location, name, message string) {
		origin := written.Origin
		origin.Line = at.Row
		l.found = append(l.found, Finding{origin, "dead", name, message, true})
	}
	for _, rule := range module.Rules {
		name := rule.Head.Ref()[0].String()
		if rule.Head.RuleKind() == ast.MultiValue && module.Package.Path.String() == "data.belay.custom" && !used[name] {
			if decisions := []string{"deny", "ask", "allow"}; !slices.Contains(decisions, name) {
				report(rule.Location, name, "is a set that nothing reads; "+jsonc.Suggest(name, decisions))
			}
		}
		ast.WalkExprs(rule, func(expr *ast.Expr) bool {
			if !expr.IsCall() || expr.Operator().String() != ast.Equal.Name {
				return false
			}
			if value, ok := expr.Operand(1).Value.(ast.String); ok && !possible(expr.Operand(0).String(), string(value)) {
				report(expr.Location, name, fmt.Sprintf("compares %s with %s, which it never is.", expr.Operand(0), value))
			}
			return false
		})
	}
}

// mentioned returns the names in the bodies and values of the rules, by layer.
func mentioned(modules []layers.Module) map[layers.Layer]map[string]bool {
	names := map[layers.Layer]map[string]bool{}
	for _, written := range modules {
		module, err := ast.ParseModule(written.File, written.Source)
		if err != nil {
			continue
		}
		if names[written.Layer] == nil {
			names[written.Layer] = map[string]bool{}
		}
		visit := func(term *ast.Term) bool {
			switch value := term.Value.(type) {
			case ast.Var:
				names[written.Layer][string(value)] = true
			case ast.String:
				names[written.Layer][string(value)] = true
			}
			return false
		}
		for _, rule := range module.Rules {
			ast.WalkTerms(rule.Body, visit)
			if rule.Head.Value != nil {
				ast.WalkTerms(rule.Head.Value, visit)
			}
		}
	}
	return names
}

func possible(field, value string) bool {
	switch field {
	case "input.tool":
		return call.Known(value) || call.IsMCP(value) || value == "Network"
	case "input.mode":
		return slices.Contains(policy.Modes(), policy.Mode(value))
	}
	return true
}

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

// rego finds the custom rules that compile but can never apply.
func (l *linter) rego(written layers.Module) {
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
		if rule.Head.RuleKind() == ast.MultiValue && module.Package.Path.String() == "data.belay.custom" && l.uses(written.Layer, name) == 0 {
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

// uses counts the mentions of a name in the bodies of a layer's rules.
func (l *linter) uses(layer layers.Layer, name string) (count int) {
	for _, written := range l.options.Stack.Rego {
		module, err := ast.ParseModule(written.File, written.Source)
		if err != nil || written.Layer != layer {
			continue
		}
		visit := func(term *ast.Term) bool {
			if term.Value.Compare(ast.Var(name)) == 0 || term.Value.Compare(ast.String(name)) == 0 {
				count++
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
	return count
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

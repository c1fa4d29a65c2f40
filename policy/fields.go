package policy

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/belay-agent/belay/internal/jsonc"
)

// checkFields finds the misspelt fields that the type checker misses: those of a function's
// arguments, which have no type. A field is one of the input's, or one that some module spells out in
// an object of its own. A policy that reads input.arguments may meet any field, and is left alone.
func checkFields(modules []*ast.Module) error {
	known := map[string]bool{}
	for _, t := range []reflect.Type{reflect.TypeFor[Input](), reflect.TypeFor[Command](), reflect.TypeFor[Path](), reflect.TypeFor[Host]()} {
		for _, f := range fieldsOf(t) {
			known[string(f.key.Value.(ast.String))] = true
		}
	}
	choices, open := slices.Sorted(maps.Keys(known)), false
	for _, module := range modules {
		ast.WalkTerms(module, func(term *ast.Term) bool {
			if object, ok := term.Value.(ast.Object); ok {
				for _, key := range object.Keys() {
					name, _ := key.Value.(ast.String)
					known[string(name)] = true
				}
			}
			open = open || term.Value.Compare(ast.String("arguments")) == 0 || term.Value.Compare(ast.String("unmarshal")) == 0
			return false
		})
	}
	var problems []error
	for _, module := range modules {
		for _, rule := range module.Rules {
			arguments := rule.Head.Args.Vars()
			ast.WalkRefs(rule, func(ref ast.Ref) bool {
				root, _ := ref[0].Value.(ast.Var)
				for _, part := range ref[1:] {
					if name, ok := part.Value.(ast.String); ok && arguments.Contains(root) && !open && !known[string(name)] {
						problems = append(problems, fmt.Errorf("%s:%d: the input has no field %s; %s",
							rule.Location.File, ref[0].Location.Row, name, jsonc.Suggest(string(name), choices)))
					}
				}
				return false
			})
		}
	}
	return errors.Join(problems...)
}

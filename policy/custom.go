package policy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/belay-agent/belay/policies"
	"github.com/belay-agent/belay/policy/layers"
)

// Custom modules are moved to data.layers.<scope>, and so is every reference that they make to
// data. Those of one layer can therefore neither see nor redefine another's, or belay's own.
const (
	scopesRoot    = "layers"
	customPackage = "data.belay.custom"
	// saidRule is added to each module: a copy of its deny, ask and allow rules that also gives their place.
	saidRule = "belay_said"
)

// said is one message of a custom rule.
type said struct {
	Decision Decision `json:"decision"`
	Message  string   `json:"message"`
	layers.Origin
}

// compileCustom returns nil if there are no modules.
func (e *Engine) compileCustom() (*program, error) {
	written := e.stack.Rego
	if len(written) == 0 {
		return nil, nil
	}
	ctx, stop := context.WithTimeoutCause(context.Background(), max(e.options.Timeout, defaultTimeout), errTooLong)
	defer stop()
	p, err := contain(ctx, func(context.Context) (*program, error) { return compileModules(written, e.options.Distrust) })
	if errors.Is(err, errTooLong) || errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("custom Rego can't be compiled: %w; simplify or remove the modules, of which the last is %s", err, written[len(written)-1].File)
	}
	return p, unscoped(err)
}

func compileModules(written []layers.Module, distrust bool) (*program, error) {
	modules, err := scopeModules(written)
	if err != nil {
		return nil, err
	}
	if err := checkFields(slices.Collect(maps.Values(modules))); err != nil {
		return nil, err
	}
	compiler, err := newCompiler()
	if err != nil {
		return nil, err
	}
	p, err := compile(compiler, modules, "data.custom.said")
	if err != nil {
		return nil, err
	}
	if distrust || slices.ContainsFunc(written, func(m layers.Module) bool { return m.RestrictOnly }) {
		p.guard = sizeGuard{refuse: func(*ast.Location) { panic(errTooLarge) }} // which contain recovers
	}
	return p, checkReferences(compiler)
}

// newCompiler returns a compiler for custom Rego: it offers only the allowed builtins, and checks the
// input against its schema, since a misspelt field would be undefined and drop its rule.
func newCompiler() (*ast.Compiler, error) {
	var schema map[string]any
	if err := json.Unmarshal([]byte(policies.InputSchema), &schema); err != nil {
		return nil, err
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, schema)
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{}
	capabilities.Builtins = slices.DeleteFunc(capabilities.Builtins, func(b *ast.Builtin) bool { return !offered(b) })
	return ast.NewCompiler().WithSchemas(schemas).WithCapabilities(capabilities), nil
}

// offered leaves out whatever reads the clock, the network or the environment, and what can turn a
// small argument into much work, such as bits.lsh, numbers.range and strings.render_template. It goes
// by whole names, so that what a new release of OPA adds stays out.
func offered(b *ast.Builtin) bool {
	const names = `abs ceil concat contains count endswith floor format_int indexof indexof_n intersection is_array
		is_boolean is_null is_number is_object is_set is_string lower max min print replace round sort split sprintf
		startswith substring sum to_number trim trim_left trim_prefix trim_right trim_space trim_suffix type_name
		union upper walk array.concat array.flatten array.reverse array.slice base64.decode base64.encode
		base64.is_valid base64url.decode base64url.encode base64url.encode_no_pad crypto.sha256 glob.match
		glob.quote_meta hex.decode hex.encode json.filter json.is_valid json.marshal json.unmarshal net.cidr_contains
		net.cidr_intersects net.cidr_is_valid object.filter object.get object.keys object.remove object.subset
		object.union object.union_n regex.find_all_string_submatch_n regex.find_n regex.globs_match regex.is_valid
		regex.match regex.replace regex.split regex.template_match semver.compare semver.is_valid
		strings.any_prefix_match strings.any_suffix_match strings.count strings.reverse urlquery.decode
		urlquery.decode_object urlquery.encode urlquery.encode_object internal.member_2 internal.member_3
		internal.print internal.template_string internal.test_case`
	return !b.Nondeterministic && (b.Infix != "" || slices.Contains(strings.Fields(names), b.Name))
}

// scopeModules parses the modules, keeps their layers apart, and adds data.custom.said, which lists
// what all of them say.
func scopeModules(written []layers.Module) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	gather := map[string]string{}
	for i, w := range written {
		scope, decisions := "layer_"+string(w.Layer), `{"deny", "ask", "allow"}`
		if w.RestrictOnly {
			scope, decisions = scope+"_restricted", `{"deny", "ask"}`
		}
		module, err := ast.ParseModule(w.File, w.Source)
		if err != nil {
			return nil, err
		}
		if err := checkWiths(module); err != nil {
			return nil, err
		}
		speaks, err := addSaid(module, w.Origin)
		if err != nil {
			return nil, err
		}
		if speaks {
			gather[scope] = fmt.Sprintf(`_said contains object.union(one, {"layer": %q, "message": sprintf("%%v", [one.message])}) if {
				some one in data.%s.%s.belay.custom.%s
				one.decision in %s
			}`, w.Layer, scopesRoot, scope, saidRule, decisions)
		}
		modules[fmt.Sprintf("%s/%s/%d.rego", scopesRoot, scope, i)] = moveTo(scope, module)
	}
	source := "package custom\n\nsaid := []"
	if len(gather) > 0 {
		source = "package custom\n\nsaid := sort(_said)\n\n" + strings.Join(slices.Sorted(maps.Values(gather)), "\n\n")
	}
	gathered, err := ast.ParseModule("custom.rego", source)
	modules["custom.rego"] = gathered
	return modules, err
}

// checkWiths refuses to let one function stand in for another, which sizeGuard would not see.
func checkWiths(module *ast.Module) (err error) {
	ast.WalkWiths(module, func(with *ast.With) bool {
		if ref, ok := with.Target.Value.(ast.Ref); !ok || !ref.HasPrefix(ast.InputRootRef) {
			err = fmt.Errorf("%s:%d: outside a test, with may replace only the input", with.Location.File, with.Location.Row)
		}
		return false
	})
	return err
}

// addSaid checks a module's package and the form of its deny, ask and allow rules, and adds their
// copies. It reports whether there were any.
func addSaid(module *ast.Module, origin layers.Origin) (bool, error) {
	at := func(where *ast.Location, format string, args ...any) error {
		origin.Line = where.Row
		return located(origin, fmt.Errorf(format, args...))
	}
	path := module.Package.Path
	custom := path.String() == customPackage
	if !custom && path[1].Equal(ast.StringTerm("belay")) && !strings.HasPrefix(path.String(), customPackage+".") {
		return false, at(module.Package.Location, "%s is reserved; write package belay.custom", module.Package)
	}
	written := len(module.Rules)
	for _, rule := range module.Rules[:written] {
		name := rule.Head.Ref()[0].String()
		switch {
		case !slices.Contains([]Decision{Deny, Ask, Allow}, Decision(name)):
			continue
		case !custom:
			return false, at(rule.Location, "%s would never apply in %s; write package belay.custom", name, module.Package)
		case rule.Head.RuleKind() != ast.MultiValue || len(rule.Head.Ref()) > 1:
			return false, at(rule.Location, `%[1]s must be a set of messages; write %[1]s contains "why" if { … }`, name)
		}
		copied := rule.Copy()
		copied.Module, copied.Head.Name = module, saidRule
		copied.Head.SetRef(ast.Ref{ast.VarTerm(saidRule).SetLocation(rule.Location)})
		copied.Head.Key = ast.ObjectTerm(
			ast.Item(ast.StringTerm("decision"), ast.StringTerm(name)),
			ast.Item(ast.StringTerm("message"), copied.Head.Key),
			ast.Item(ast.StringTerm("file"), ast.StringTerm(origin.File)),
			ast.Item(ast.StringTerm("line"), ast.IntNumberTerm(rule.Location.Row)),
		).SetLocation(rule.Location)
		module.Rules = append(module.Rules, copied)
	}
	return len(module.Rules) > written, nil
}

func moveTo(scope string, module *ast.Module) *ast.Module {
	root := ast.Ref{ast.DefaultRootDocument, ast.StringTerm(scopesRoot), ast.StringTerm(scope)}
	module.Package.Path = root.Concat(module.Package.Path[1:])
	// Terms are gathered first, so that the walk doesn't meet what it has rewritten.
	terms := map[*ast.Term]bool{}
	visit := func(term *ast.Term) bool {
		if ref, ok := term.Value.(ast.Ref); ok && ref[0].Equal(ast.DefaultRootDocument) {
			terms[term] = true
		}
		return false
	}
	for _, imported := range module.Imports {
		visit(imported.Path)
	}
	for _, rule := range module.Rules {
		ast.WalkTerms(rule, visit)
	}
	for term := range terms {
		term.Value = root.Concat(term.Value.(ast.Ref)[1:])
	}
	return module
}

// checkReferences refuses a reference to data that no rule of the same layer defines. It would be
// undefined, and drop its rule without a word.
func checkReferences(compiler *ast.Compiler) error {
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(compiler.Modules)) {
		module := compiler.Modules[name]
		if name == "custom.rego" {
			continue
		}
		scope := module.Package.Path[:3]
		for _, rule := range module.Rules {
			ast.WalkRefs(rule, func(ref ast.Ref) bool {
				if ref[0].Equal(ast.DefaultRootDocument) &&
					(!ref.HasPrefix(scope) || len(compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})) == 0) {
					problems = append(problems, fmt.Errorf("%s:%d: no module of this layer defines %s", rule.Location.File, rule.Location.Row, ref))
				}
				return false
			})
		}
	}
	return errors.Join(problems...)
}

// unscoped words an error in the names that the modules' author wrote, and says each thing once.
func unscoped(err error) error {
	if err == nil {
		return nil
	}
	messages := strings.Split(err.Error(), "\n")
	if list, ok := errors.AsType[ast.Errors](err); ok {
		messages = nil
		for _, one := range list {
			messages = append(messages, one.Error())
		}
	}
	scope := regexp.MustCompile(`data\.` + scopesRoot + `\.layer_\w*`)
	return errors.New(scope.ReplaceAllString(strings.Join(union(messages), "\n"), "data"))
}

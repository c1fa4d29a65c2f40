package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/belay-agent/belay/policies"
)

const (
	defaultTimeout = 5 * time.Second
	// timePerItem is added for each command and path. It is many times what one takes.
	timePerItem = time.Millisecond
)

// program is compiled Rego and the one question that is put to it.
type program struct {
	compiler *ast.Compiler
	query    ast.Body
	// guard is set if a module is untrusted.
	guard topdown.QueryTracer
	// abandoned counts the evaluations that were given up on, and still run.
	abandoned atomic.Int32
}

// core is belay's own Rego, which is the same for every engine. Its types are checked by the tests.
var core = sync.OnceValues(func() (*program, error) {
	modules := map[string]*ast.Module{}
	for name, source := range policies.Core() {
		module, err := ast.ParseModule(name, source)
		if err != nil {
			return nil, err
		}
		modules[name] = module
	}
	compiler := ast.NewCompiler().WithSkipStages(ast.StageCheckTypes, ast.StageBuildRequiredCapabilities)
	return compile(compiler, modules, "data.belay.verdict")
})

func compile(compiler *ast.Compiler, modules map[string]*ast.Module, document string) (*program, error) {
	if compiler.Compile(modules); compiler.Failed() {
		return nil, compiler.Errors
	}
	return &program{compiler: compiler, query: queryFor(document)}, nil
}

func queryFor(document string) ast.Body {
	return ast.NewBody(ast.Equality.Expr(ast.NewTerm(ast.MustParseRef(document)), ast.VarTerm("answer")))
}

// eval answers the program's question. A builtin's error is an error, the rule index that would
// swallow some is off, and so is an undefined answer: each of the three would otherwise drop a denial.
func (p *program) eval(ctx context.Context, store storage.Store, input *ast.Term) (*ast.Term, error) {
	txn, err := store.NewTransaction(ctx)
	if err != nil {
		return nil, err
	}
	defer store.Abort(ctx, txn)
	cancel := topdown.NewCancel()
	defer context.AfterFunc(ctx, cancel.Cancel)()
	query := topdown.NewQuery(p.query).WithCompiler(p.compiler).WithStore(store).WithTransaction(txn).
		WithInput(input).WithCancel(cancel).WithStrictBuiltinErrors(true).WithIndexing(false).WithMetrics(metrics.NoOp())
	if p.guard != nil {
		query = query.WithQueryTracer(p.guard)
	}
	results, err := query.Run(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case len(results) != 1:
		return nil, errors.New("its verdict is undefined")
	}
	return results[0]["answer"], nil
}

// loadedTable is a table, and the store from which the Rego reads it.
type loadedTable struct {
	*table
	set   *ruleSet
	store storage.Store
}

func (e *Engine) load(set *ruleSet, p places) *loadedTable {
	load, ok := set.loaded.Load(p)
	if !ok {
		load, _ = set.loaded.LoadOrStore(p, sync.OnceValue(func() *loadedTable {
			t := e.buildTable(p, set)
			data := ast.NewObject(ast.Item(ast.StringTerm("table"), toTerm(reflect.ValueOf(t).Elem())))
			return &loadedTable{t, set, inmem.NewFromASTObject(data)}
		}))
	}
	return load.(func() *loadedTable)()
}

// answer is what data.belay.verdict holds.
type answer struct {
	Decision Decision `json:"decision"`
	Level    Level    `json:"level"`
	Findings []found  `json:"findings"`
	ReadOnly bool     `json:"read_only"`
	// Literal is set for a line that an Unsandboxed rule could allow.
	Literal bool      `json:"literal"`
	Grant   []granted `json:"grant"`
}

type found struct {
	Rank rank `json:"rank"`
	Need struct {
		Class   string `json:"class"`
		Rule    int    `json:"rule"`
		Command int    `json:"command"`
		// Path is an index into the input's paths, or -1. Subject is one of its names, or a host.
		Path    int    `json:"path"`
		Subject string `json:"subject"`
		Covered bool   `json:"covered"`
	} `json:"need"`
}

// rank is a finding's place in the Rego's order of precedence.
type rank int

const (
	blocked rank = iota
	deniedByMode
	mustConfirm
	askedByMode
	allowedByRule
	allowedByMode
)

// granted is a kind of access and its object.
type granted struct {
	Kind string `json:"kind"`
	To   string `json:"to"`
}

func (e *Engine) decide(ctx context.Context, in *Input, loaded *loadedTable) Verdict {
	input, err := json.Marshal(in)
	if err != nil {
		return failed(err)
	}
	limit := cmp.Or(e.options.Timeout, defaultTimeout) + time.Duration(len(in.Commands)+len(in.Paths))*timePerItem
	result, custom, err := e.evaluate(ctx, in, loaded, limit)
	var verdict Verdict
	if err != nil {
		verdict = failed(err)
	} else {
		verdict = explain(in, result, loaded.Rules, custom)
		if verdict.Decision != Deny {
			verdict.Grant, verdict.PrivateOK = e.grant(loaded.set, in, result)
			e.vetHosts(ctx, *in, &verdict, loaded)
		}
	}
	verdict.Input = input
	return verdict
}

func (e *Engine) evaluate(ctx context.Context, in *Input, loaded *loadedTable, limit time.Duration) (answer, []said, error) {
	own, err := core()
	if err != nil {
		return answer{}, nil, err
	}
	custom, err := e.custom()
	if err != nil {
		return answer{}, nil, err
	}
	input := toTerm(reflect.ValueOf(in).Elem())
	ctx, stop := context.WithTimeoutCause(ctx, limit, errTooLong)
	defer stop()

	var sayings []said
	if custom != nil {
		heard, err := custom.evalContained(ctx, input)
		if err == nil {
			err = fromTerm(heard, reflect.ValueOf(&sayings).Elem())
		}
		if err != nil {
			return answer{}, nil, fmt.Errorf("custom Rego: %w", unscoped(err))
		}
		input.Value.(ast.Object).Insert(ast.StringTerm("custom"), heard)
	}
	verdict, err := own.eval(ctx, loaded.store, input)
	if err != nil {
		return answer{}, nil, err
	}
	var result answer
	err = fromTerm(verdict, reflect.ValueOf(&result).Elem())
	return result, sayings, err
}

// ErrorRule names the denial of a call on which the policy failed.
const ErrorRule = "builtin:policy-error"

// failed is the verdict on a call that could not be judged.
func failed(err error) Verdict {
	reason := "The policy could not be evaluated, so the call is denied: " + err.Error()
	match := Match{Rule: ErrorRule, Decision: Deny, Reason: reason}
	return Verdict{Decision: Deny, Level: Blocked, Reason: reason, Rules: []Match{match}, Findings: []Finding{{-1, reason, match}}}
}

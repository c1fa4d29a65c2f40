package policy

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"
)

// RunRegoTests runs the tests among the sources, which are by file name, within the limits of an
// untrusted project's Rego. A test that takes too much memory ends the whole run with an error.
func RunRegoTests(ctx context.Context, sources map[string]string) ([]*tester.Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Each test runs on a goroutine of the tester's, where nothing would recover a panic.
	guard := sizeGuard{refuse: func(at *ast.Location) {
		cancel(fmt.Errorf("%s: %w", at, errTooLarge))
		runtime.Goexit()
	}}
	// The tester gives each test five seconds, but not the parser and the compiler.
	compiling := time.AfterFunc(defaultTimeout, func() { cancel(errTooLong) })
	defer compiling.Stop()
	results, err := contain(ctx, func(ctx context.Context) (results []*tester.Result, err error) {
		runner, err := newRunner(sources)
		if err != nil {
			return nil, err
		}
		// The tracer for coverage is the only one that the tester takes.
		outcomes, err := runner.SetCoverageQueryTracer(guard).RunTests(ctx, nil)
		if compiling.Stop(); err != nil {
			return nil, err
		}
		for outcome := range outcomes {
			results = append(results, outcome)
		}
		return results, context.Cause(ctx)
	})
	if errors.Is(err, errTooLong) || errors.Is(err, errTooLarge) {
		return nil, fmt.Errorf("the Rego tests were stopped: %w", err)
	}
	return results, err
}

func newRunner(sources map[string]string) (*tester.Runner, error) {
	compiler, err := newCompiler()
	if err != nil {
		return nil, err
	}
	modules := map[string]*ast.Module{}
	for name, source := range sources {
		if modules[name], err = ast.ParseModule(name, source); err != nil {
			return nil, err
		}
		if err := checkStandIns(modules[name]); err != nil {
			return nil, err
		}
	}
	return tester.NewRunner().SetCompiler(compiler).SetModules(modules).RaiseBuiltinErrors(true), nil
}

// checkStandIns refuses to let a builtin stand in for a function, where sizeGuard would not see it.
func checkStandIns(module *ast.Module) (err error) {
	ast.WalkWiths(module, func(with *ast.With) bool {
		if name := with.Value.String(); ast.BuiltinMap[name] != nil {
			err = fmt.Errorf("%s: the builtin %s can't stand in for a function; write a function that calls it", with.Location, name)
		}
		return false
	})
	return err
}

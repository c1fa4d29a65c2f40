package policy

import (
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// Custom Rego comes with any clone, and a few lines of it can ask for any amount of time or memory.
const (
	maxHeapGrowth = 256 << 20
	// maxBuiltinSize bounds, in bytes, what one builtin of an untrusted module may take or make.
	maxBuiltinSize = 16 << 20
	watchInterval  = 10 * time.Millisecond
)

var (
	errTooLong  = errors.New("it ran too long")
	errTooLarge = errors.New("it took too much memory")
)

// contain runs work on a goroutine of its own, and gives up on it when the context ends or the heap
// grows too much: the compiler never notices a cancellation, and some builtins don't for seconds.
func contain[T any](ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("%v", r)
			}
			done <- err
		}()
		result, err = work(ctx)
	}()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for start := uint64(0); ; {
		select {
		case err := <-done:
			return result, err
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case <-ticker.C:
			heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
			metrics.Read(heap)
			if now := heap[0].Value.Uint64(); start == 0 {
				start = now
			} else if now > start+maxHeapGrowth {
				cancel(errTooLarge)
			}
		}
	}
}

// evalContained is eval for custom Rego. A goroutine can't be stopped, so no further one is started
// while an untrusted module still keeps one busy.
func (p *program) evalContained(ctx context.Context, input *ast.Term) (*ast.Term, error) {
	if p.guard != nil && p.abandoned.Load() > 0 {
		return nil, errTooLong
	}
	return contain(ctx, func(ctx context.Context) (*ast.Term, error) {
		inTime := context.AfterFunc(ctx, func() { p.abandoned.Add(1) })
		defer func() {
			if !inTime() {
				p.abandoned.Add(-1)
			}
		}()
		return p.eval(ctx, inmem.New(), input)
	})
}

// sizeGuard looks at the operands of each builtin before it runs, since a single call can ask for
// more memory than the machine has.
type sizeGuard struct {
	// refuse must not return, since nothing else keeps the builtin from running.
	refuse func(at *ast.Location)
}

func (sizeGuard) Enabled() bool               { return true }
func (sizeGuard) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (g sizeGuard) TraceEvent(event topdown.Event) {
	expr, ok := event.Node.(*ast.Expr)
	if event.Op != topdown.EvalOp || !ok || !expr.IsCall() {
		return
	}
	name := expr.Operator().String()
	builtin := ast.BuiltinMap[name]
	// What may hold a large collection at no cost is passed over; arithmetic is not.
	if builtin == nil || builtin.Infix != "" && !strings.Contains("+-*/%", builtin.Infix) || name == ast.Count.Name || name == ast.ObjectGet.Name {
		return
	}
	size := func(i int) int { return 1 + sizeOf(event.Plug(expr.Operand(i))) }
	total := 0
	for i := range expr.Operands() {
		total += size(i)
	}
	switch name {
	case ast.Concat.Name:
		total += size(0) * size(1) / nodeSize
	case ast.Replace.Name, ast.RegexReplace.Name:
		total += size(0) * size(2) / nodeSize
	case ast.Sprintf.Name: // each verb can repeat an argument, or pad it to a million bytes
		format, _ := event.Plug(expr.Operand(0)).Value.(ast.String)
		total += strings.Count(string(format), "%") * (size(1) + 1<<18)
	}
	if total > maxBuiltinSize {
		g.refuse(expr.Location)
	}
}

// nodeSize is about what a term takes besides its text.
const nodeSize = 16

// sizeOf counts a term's parts as often as they occur, and stops once past maxBuiltinSize.
func sizeOf(term *ast.Term) (size int) {
	ast.WalkTerms(term, func(part *ast.Term) bool {
		text, _ := part.Value.(ast.String)
		size += nodeSize + len(text)
		if number, ok := part.Value.(ast.Number); ok && vast(number) {
			size += maxBuiltinSize
		}
		return size > maxBuiltinSize
	})
	return size
}

// vast reports whether a number is far beyond any count: 1e999999999 is short, until it is written out.
func vast(number ast.Number) bool {
	const maxDigits, maxExponentDigits = 400, 3
	_, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
	return len(number) > maxDigits || len(strings.TrimLeft(exponent, "+-")) > maxExponentDigits
}

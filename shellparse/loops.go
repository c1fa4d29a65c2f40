package shellparse

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// maxUnrolled bounds how often a loop's body is walked, with the loops around it. In a longer loop
// the variable is not known.
const maxUnrolled = 256

// body walks one round of a loop or one call of a function, which may end early.
func (w *walker) body(stmts ...*syntax.Stmt) {
	failed := w.list(stmts)
	w.sh = merge(merge(w.sh, failed), w.jumped)
}

// repeat walks a round that may run any number of times, until it teaches nothing new.
func (w *walker) repeat(round func()) {
	for w.spend(0) {
		before := w.sh
		round()
		w.sh = merge(before, w.sh)
		if len(w.sh.dirs) > len(before.dirs) && len(before.dirs) > 1 {
			w.sh.place = place{dirs: before.dirs, lost: true} // it moves on with each round
		}
		if w.sh.equal(before) {
			return
		}
	}
}

func (w *walker) while(node *syntax.WhileClause) {
	w.repeat(func() {
		w.body(node.Cond...)
		tested := w.sh
		w.body(node.Do...)
		w.sh = merge(tested, w.sh)
	})
}

func (c *command) forLoop(node *syntax.ForClause) {
	w := c.w
	switch loop := node.Loop.(type) {
	case *syntax.CStyleLoop:
		c.arithmeticCommand(loop.Init)
		w.repeat(func() {
			c.arithmetic(loop.Cond)
			w.body(node.Do...)
			c.arithmetic(loop.Post)
		})
	case *syntax.WordIter:
		name, items := loop.Name.Value, c.fields(loop.Items)
		if !loop.InPos.IsValid() || node.Select || len(items) == 0 || len(items)*w.unrolled > maxUnrolled ||
			slices.ContainsFunc(items, func(a word) bool { return a.splits }) {
			value := unresolved("$" + name)
			if len(items) == 1 && items[0].numeric && isSubstitution(loop.Items[0]) {
				value = number("$" + name)
			}
			value.download = slices.ContainsFunc(items, func(a word) bool { return a.download })
			w.repeat(func() {
				c.assign(name, value)
				w.body(node.Do...)
			})
			return
		}
		w.unrolled *= len(items)
		for _, item := range items {
			c.assign(name, item)
			w.body(node.Do...)
		}
		w.unrolled /= len(items)
	default:
		w.hide("a loop that is not understood")
	}
}

func isSubstitution(node *syntax.Word) bool {
	_, ok := node.Parts[0].(*syntax.CmdSubst)
	return ok && len(node.Parts) == 1
}

// function is a shell function defined on the line. Its body is walked at each call.
type function struct {
	name   string
	body   *syntax.Stmt
	src    source
	place  place
	called bool
	// locals names the variables that get other values back when it returns.
	locals map[string]bool
	// running is set while the body is walked, and forks is then the walker's count at the call.
	running bool
	forks   int
}

func (c *command) define(node *syntax.FuncDecl) {
	w := c.w
	c.does |= runsCode
	if node.Name == nil {
		w.hide("a function without a name")
		w.subshell(node.Body)
		return
	}
	if w.spend(len(w.functions)) && !slices.ContainsFunc(w.functions, func(f *function) bool { return f.body == node.Body }) {
		w.functions = append(w.functions, &function{name: node.Name.Value, body: node.Body, src: w.src, place: w.sh.place, locals: map[string]bool{}})
	}
}

// callFunctions walks each function named like the command. It may be out of scope here, so the
// command is also judged as a program.
func (c *command) callFunctions(words []word) (found bool) {
	w := c.w
	w.spend(len(w.functions))
	for _, f := range w.functions {
		if f.name != words[0].text {
			continue
		}
		found = true
		c.does |= runsCode
		if f.running {
			w.hide("a function that calls itself")
			if w.forks > f.forks {
				c.does |= forkBomb
			}
			continue
		}
		before := w.sh
		w.sh.bind(append([]word{unresolved("$0")}, words[1:]...))
		w.call(f)
		w.sh.params = before.params
		w.sh = merge(before, w.sh)
	}
	return found
}

func (w *walker) call(f *function) {
	src, caller := w.src, w.function
	w.src, w.function = f.src, f
	f.called, f.running, f.forks = true, true, w.forks
	w.body(f.body)
	w.sh.keep(func(v variable) bool { return !f.locals[v.name] })
	w.src, w.function, f.running = src, caller, false
}

// leftovers walks the traps, and the functions that no command was seen to call.
func (w *walker) leftovers() {
	for _, trap := range w.traps {
		w.sh = w.trapped
		w.script(trap)
	}
	for w.spend(len(w.functions)) { // a body may define more
		i := slices.IndexFunc(w.functions, func(f *function) bool { return !f.called })
		if i < 0 {
			return
		}
		w.sh.forgetAll()
		w.sh.place, w.sh.params = w.functions[i].place, nil
		w.call(w.functions[i])
	}
}

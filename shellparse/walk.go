package shellparse

import (
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// walker follows a line as bash would run it. Each method that walks statements leaves in sh the
// state after success, and returns the state after failure.
type walker struct {
	env      Env
	programs catalog
	line     Line
	err      error

	src   source
	sh    state
	stdin input
	// printed is the output of the last simple command, where that is known.
	printed *word
	// found is the same for a list of files; see input.
	found []word
	// jumped is the merged state at each break, continue and return.
	jumped state
	// aborted is the merged state at each point where bash may give up on a line of text.
	aborted state
	// timed is set under the time keyword.
	timed bool

	functions []*function
	function  *function // the one being walked
	traps     []source
	// trapped is the merged state at each point where a trap may run.
	trapped state
	// seen finds the command last listed for a node, so that loops don't repeat it.
	seen map[spot]int

	depth, work   int
	substitutions int // open around this point
	forks         int // pipelines and background jobs open around this point
	downloads     int // commands so far whose output may come from the network
	unrolled      int // product of the lengths of the open loops
	scanned       int // folder entries read for globs
	// disturbed is set once something is deleted, after which a folder that exists may be gone.
	disturbed bool
	arrays    bool
	// inCmd is set within a line for cmd.exe.
	inCmd bool
}

// source is text being walked: the line, or a string that one of its commands runs.
type source struct {
	text string
	// nested is set for a string, and start and end then locate that command in the line.
	nested     bool
	start, end int
}

// with returns other text in the same place.
func (s source) with(text string) source {
	s.text = text
	return s
}

func (s source) offset(p syntax.Pos) int  { return min(int(p.Offset()), len(s.text)) }
func (s source) from(p syntax.Pos) string { return s.text[s.offset(p):] }

// before returns the text before a node, without the blanks next to it.
func (s source) before(n syntax.Node) string {
	return strings.TrimRight(s.text[:s.offset(n.Pos())], " \t")
}

func (s source) of(n syntax.Node) string {
	start := s.offset(n.Pos())
	return s.text[start:max(start, s.offset(n.End()))]
}

// input is what a command's standard input holds.
type input struct {
	text  word
	given bool // text is all of it
	// found holds the folders below which a find or a grep picked the source files that it lists.
	found    []word
	download bool
}

func newWalker(env Env) *walker {
	w := &walker{env: env, programs: programs(), unrolled: 1}
	w.sh.dirs = []string{env.Dir}
	if env.Home != "" {
		w.sh.put(variable{"HOME", literal(slashed(env.Home)), true})
	}
	if env.Temp != "" {
		w.sh.put(variable{"TMPDIR", literal(slashed(env.Temp)), true})
	}
	w.jumped, w.aborted, w.trapped = w.sh.killed(), w.sh.killed(), w.sh.killed()
	return w
}

// hide records that bash might run a command that the walk can't list.
func (w *walker) hide(why string) {
	if w.line.Hidden == "" {
		w.line.Hidden = why
	}
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// spend charges for one node and its text, and reports whether the walk may go on.
func (w *walker) spend(bytes int) bool { return w.charge(nodeWork + bytes) }

func (w *walker) charge(work int) bool {
	if w.work += work; w.work > maxWork && w.err == nil {
		w.err = errTooMuch()
	}
	return w.err == nil
}

// enter goes one level deeper. It must be paired with leave, whatever it reports.
func (w *walker) enter() bool {
	if w.depth++; w.depth > MaxDepth {
		w.fail(errTooDeep())
	}
	return w.spend(0)
}

func (w *walker) leave() { w.depth-- }

func (w *walker) script(src source) (failed state) {
	if !w.spend(4 * len(src.text)) {
		return w.sh
	}
	file, err := parseBash(src.text)
	if err != nil {
		w.fail(err)
		return w.sh
	}
	outer := w.src
	w.src = src
	failed = w.lines(file.Stmts)
	w.checkText(file)
	w.src = outer
	return failed
}

// guess lists the commands in text that only resembles what will run, so that denials apply.
func (w *walker) guess(src source) {
	defer w.leave()
	if !w.enter() {
		return
	}
	before := w.sh
	if w.script(src); !errors.Is(w.err, ErrLimit) {
		w.err = nil
	}
	w.sh = before
}

// lines walks the top of a script, where each line of text runs even if the last was abandoned.
func (w *walker) lines(stmts []*syntax.Stmt) (failed state) {
	outer := w.aborted
	failed, w.aborted = w.sh.killed(), w.sh.killed()
	for _, s := range stmts {
		before := w.src.before(s)
		if strings.HasSuffix(before, "\n") {
			failed = merge(failed, w.aborted)
			w.aborted.dead = w.aborted.dead || !strings.HasSuffix(before, "\\\n")
		}
		w.sh = merge(w.sh, failed)
		failed = w.stmt(s)
	}
	failed, w.aborted = merge(failed, w.aborted), merge(outer, w.aborted)
	return failed
}

func (w *walker) list(stmts []*syntax.Stmt) (failed state) {
	failed = w.sh.killed()
	for _, s := range stmts {
		w.sh = merge(w.sh, failed)
		failed = w.stmt(s)
	}
	return failed
}

// subshell walks statements whose changes to the shell don't last.
func (w *walker) subshell(stmts ...*syntax.Stmt) {
	before, jumped, aborted := w.sh, w.jumped, w.aborted
	w.list(stmts)
	w.sh, w.jumped, w.aborted = before, jumped, aborted
}

func (w *walker) stmt(s *syntax.Stmt) (failed state) {
	defer w.leave()
	if !w.enter() || s == nil {
		return w.sh
	}
	before, stdin := w.sh, w.stdin
	if s.Background {
		w.line.Background = true
		w.forks++
	}
	c := w.begin(s)
	if call, ok := s.Cmd.(*syntax.CallExpr); ok {
		failed = c.simple(call, s.Redirs)
	} else {
		c.redirects(s.Redirs)
		failed = c.compound(s.Cmd)
		if last, ok := s.Cmd.(*syntax.BinaryCmd); !ok || !isPipe(last.Op) {
			w.printed, w.found = nil, nil
		}
	}
	c.feedSinks()
	if len(w.traps) > 0 {
		w.trapped = merge(w.trapped, w.sh)
	}
	w.stdin = stdin
	if len(s.Redirs) > 0 {
		failed = merge(failed, before) // a redirect that fails skips the command
	}
	switch {
	case s.Background:
		w.forks--
		w.sh, failed, w.printed, w.found = before, before, nil, nil
	case s.Negated:
		w.sh, failed = failed, w.sh
	}
	return failed
}

// compound walks any command but a simple one. c gathers its redirects and the words of its head.
func (c *command) compound(node syntax.Command) (failed state) {
	w := c.w
	defer c.emitIfAny()
	switch node := node.(type) {
	case nil:
	case *syntax.BinaryCmd:
		return w.chain(node)
	case *syntax.Block:
		return w.list(node.Stmts)
	case *syntax.Subshell:
		w.subshell(node.Stmts...)
	case *syntax.IfClause:
		w.branches(node)
	case *syntax.CaseClause:
		c.cases(node)
	case *syntax.WhileClause:
		w.while(node)
	case *syntax.ForClause:
		c.forLoop(node)
	case *syntax.FuncDecl:
		c.define(node)
	case *syntax.TimeClause:
		return w.time(node)
	case *syntax.DeclClause:
		c.declare(node)
	case *syntax.TestClause:
		c.Program = "[["
		c.condition(node.X)
	case *syntax.ArithmCmd:
		c.arithmeticCommand(node.X)
	case *syntax.LetClause:
		w.hide("let")
		for _, x := range node.Exprs {
			c.arithmetic(x)
		}
	case *syntax.CoprocClause:
		w.hide("coproc")
		w.subshell(node.Stmt)
	default:
		w.hide("a construct that is not understood")
	}
	return w.sh
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// chain walks a pipeline, or a list joined by && and ||. A long one is not a deep one.
func (w *walker) chain(last *syntax.BinaryCmd) (failed state) {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		next, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(next.Op) != isPipe(last.Op) || left.Negated || len(left.Redirs) > 0 {
			break
		}
		links = append(links, next)
	}
	slices.Reverse(links)
	if isPipe(last.Op) {
		w.pipeline(links)
		return w.sh
	}
	failed = w.stmt(links[0].X)
	for _, link := range links {
		if link.Op == syntax.AndStmt {
			failed = merge(w.stmt(link.Y), failed)
			continue
		}
		succeeded := w.sh
		w.sh = failed
		failed = w.stmt(link.Y)
		w.sh = merge(succeeded, w.sh)
	}
	return failed
}

func (w *walker) pipeline(links []*syntax.BinaryCmd) {
	downloads, inherited := w.downloads, w.stdin.download
	w.forks++
	w.subshell(links[0].X)
	for _, link := range links {
		w.stdin = input{download: inherited || w.downloads > downloads, found: w.found}
		if w.printed != nil {
			w.stdin.text = *w.printed
		}
		w.subshell(link.Y)
	}
	w.forks--
}

func (w *walker) branches(node *syntax.IfClause) {
	after := w.sh.killed()
	for ; node != nil; node = node.Else {
		otherwise := w.list(node.Cond)
		failed := w.list(node.Then)
		after = merge(after, merge(w.sh, failed))
		w.sh = otherwise
	}
	w.sh = merge(w.sh, after)
}

func (c *command) cases(node *syntax.CaseClause) {
	w := c.w
	chosen := chosenItem(c.single(node.Word), node.Items)
	start, after := w.sh, w.sh
	var afterChosen state
	for _, item := range node.Items {
		w.sh = start
		for _, pattern := range item.Patterns {
			c.single(pattern)
		}
		start = w.sh
		failed := w.list(item.Stmts)
		if item == chosen {
			afterChosen = merge(w.sh, failed)
		}
		after = merge(after, merge(merge(w.sh, failed), start))
		if item.Op != syntax.Break {
			start = after
		}
	}
	if w.sh = after; chosen != nil {
		w.sh = afterChosen
	}
}

// chosenItem returns the one item of a case that runs, or nil unless that is certain.
func chosenItem(subject word, items []*syntax.CaseItem) *syntax.CaseItem {
	const maxText = 256
	plain := func(text, more string) bool { return len(text) <= maxText && madeOf(text, nameBytes+".-"+more) }
	if !subject.spelt() || !plain(subject.text, "") {
		return nil
	}
	for _, item := range items {
		for _, pattern := range item.Patterns {
			if !plain(pattern.Lit(), "*") || item.Op != syntax.Break {
				return nil
			}
			if matched, _ := path.Match(pattern.Lit(), subject.text); matched { // no plain pattern is malformed
				return item
			}
		}
	}
	return nil
}

func (w *walker) time(node *syntax.TimeClause) (failed state) {
	if node.Stmt == nil {
		return w.sh
	}
	// To bash, "--" and "!" belong to the keyword; to the parser they are the program.
	if text := w.src.from(node.Stmt.Pos()); strings.HasPrefix(text, "-") || strings.HasPrefix(text, "!") {
		w.hide("time with an option")
	}
	timed := w.timed
	w.timed = true
	failed = w.stmt(node.Stmt)
	w.timed = timed
	return failed
}

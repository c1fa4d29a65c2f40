package shellparse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func builtins() []program {
	return []program{
		{names: ": true false type help times umask ulimit dirs"},
		{names: "echo", does: revisions, more: echo},
		{names: "printf", does: inOrder, flags: "-v=variable", more: printf},
		{names: "pwd", more: pwd},
		{names: "cd", does: inOrder, flags: "-L -P -e", more: cd},
		{names: "pushd popd", more: pushd},
		{names: "test [", more: func(c *command) { c.test(c.args) }},
		{names: "read", does: inOrder, flags: "-a=variable -d= -i= -n= -N= -p= -t= -u=", operands: "variable", more: readsArray},
		{names: "mapfile readarray", does: inOrder, flags: "-C=shell:hides -c= -d= -n= -O= -s= -u=", operands: "variable", more: readsArray},
		{names: "getopts", operands: "text variable text"},
		{names: "unset", operands: "variable"},
		{names: "wait", flags: "-p=variable", more: wait},
		{names: "jobs", flags: "-x:hides"},
		{names: "set", more: set},
		{names: "shift", more: func(c *command) { c.w.sh.params = nil }},
		{names: "exit", more: func(c *command) { c.w.sh.dead = c.w.sh.dead || len(c.flags) == 0 && !c.does.has(unknownArgs) }},
		{names: "break continue return", more: func(c *command) { c.w.jumped = merge(c.w.jumped, c.w.sh) }},
		{names: "trap", does: inOrder, more: trap},
		{names: "eval", does: narrow, more: eval},
		{names: "source,.", does: runsCode | inOrder | task, operands: "read mention", more: sourceFile},
		{names: "hash", flags: "-p=:hides"},
		{names: "alias", does: hides, more: alias},
		// The declarations come here only when quoted or wrapped, and the parser has not read them.
		{names: "shopt enable fc bind complete compgen history let export declare typeset local readonly", does: hides},
	}
}

// echo's output is only ever a guess: what "$(echo x)" stands for is not treated as known.
func echo(c *command) {
	args := c.args
	for len(args) > 0 && among(args[0].text, "-n -e -E") {
		args = args[1:]
	}
	c.guessOutput(args)
}

func printf(c *command) {
	if len(c.args) > 0 && c.args[0].vague() && (c.args[0].head == 0 || c.args[0].text[0] == '-') {
		c.w.hide("printf with a format that could be -v")
	}
	if len(c.operands) == 0 {
		return
	}
	format := c.operands[0]
	for _, conversion := range strings.Split(format.text, "%")[1:] {
		if strings.HasPrefix(strings.TrimLeft(conversion, digits+"#'-+ .*hjlLtz"), "n") {
			c.w.hide("printf with %n, which assigns")
		}
	}
	if among(format.text, `%s %s\n`) {
		c.guessOutput(c.operands[1:])
	} else {
		c.guessOutput(c.operands[:1])
	}
}

func (c *command) guessOutput(words []word) {
	guess := unresolved(strings.ReplaceAll(strings.Join(texts(words), " "), `\n`, "\n"))
	c.prints = &guess
}

func pwd(c *command) {
	if len(c.args) == 0 {
		name := c.pwd()
		c.prints = &name
	}
}

func cd(c *command) {
	switch {
	case len(c.operands) > 1 || slices.ContainsFunc(c.flags, func(f flag) bool { return f.option == nil || f.valued }):
		c.changeDir(unresolved(joined(c.args).text))
	case len(c.operands) == 0:
		c.changeDir(c.lookup("HOME"))
	case c.operands[0].text == "-":
		c.changeDir(c.lookup("OLDPWD"))
	default:
		c.changeDir(c.operands[0])
	}
}

// pushd remembers one folder, under a name that no variable can have, for popd to return to.
func pushd(c *command) {
	const top = "pushed folder"
	sh := &c.w.sh
	from := c.pwd()
	switch {
	case c.name == "popd" && len(c.args) == 0:
		c.changeDir(c.lookup(top))
		sh.forget(top)
	case c.name == "pushd" && len(c.args) == 1 && !startsAmong(c.args[0].text, "+ -"):
		c.changeDir(c.args[0])
		sh.set(top, from)
	default:
		c.changeDir(unresolved(c.name))
		sh.forget(top)
	}
}

// changeDir moves the shell. A folder that exists now is taken to be there when the line runs.
func (c *command) changeDir(dir word) {
	w := c.w
	failed := w.sh
	w.sh.set("OLDPWD", c.pwd())
	w.sh.place = c.moved(dir, !c.has("-P"))
	if w.sh.lost {
		c.path(dir, List)
		c.does |= unknownArgs
	} else if !w.disturbed && !slices.ContainsFunc(w.sh.dirs, func(dir string) bool { return !isDir(dir + "/.") }) {
		failed.dead = true
	}
	for _, dir := range w.sh.dirs {
		c.Paths = append(c.Paths, Path{Name: dir, Access: List})
	}
	c.failed = &failed
}

// test records the files that a test looks at. Its -v evaluates a subscript, and an argument that
// is not known could be -v.
func (c *command) test(args []word) {
	for i, a := range args {
		if a.splits {
			c.w.hide("a test with an unquoted argument that is not known")
		}
		if i == 0 {
			continue
		}
		op := args[i-1]
		switch {
		case among(op.text, "-v -R") && (a.unknown || !syntax.ValidName(a.text)), op.vague() && (a.vague() || strings.Contains(a.text, "[")):
			c.w.hide("a test of a variable whose name bash evaluates")
		case among(op.text, "-h -L"):
			c.path(c.unfollowed(a), List)
		case len(op.text) == 2 && op.text[0] == '-' && strings.Contains("bcdefgkprsuwxGNOS", op.text[1:]):
			c.path(a, List)
		case i > 1 && among(op.text, "-nt -ot -ef"):
			c.path(args[i-2], List)
			c.path(a, List)
		}
	}
}

func readsArray(c *command) { c.w.arrays = c.w.arrays || c.name != "read" || c.has("-a") }

// wait with no operand outlasts every job, so that none is stray.
func wait(c *command) {
	if len(c.args) == 0 && c.w.forks == 0 {
		c.w.line.Background = false
	}
}

// set accepts the options that only stop or trace the line.
func set(c *command) {
	if len(c.args) == 0 {
		c.does |= runsCode // it shows the environment
	}
	for i := 0; i < len(c.args); i++ {
		text := c.args[i].text
		if c.args[i].unknown || text != "--" && startsAmong(text, "- +") && !madeOf(text[1:], "euxvEo") {
			c.w.hide("set with an option that changes how bash reads the line")
		}
		if text == "--" || !startsAmong(text, "- +") {
			c.w.sh.params = nil
			return
		}
		for range strings.Count(text, "o") {
			if i++; i < len(c.args) && !among(c.args[i].text, plainShellOptions) {
				c.w.hide("set with an option that changes how bash reads the line")
			}
		}
	}
}

const plainShellOptions = "errexit nounset pipefail xtrace verbose errtrace"

// trap walks its action here and again after the line, as variables may have changed when it runs.
func trap(c *command) {
	if len(c.operands) < 2 || c.operands[0].text == "-" {
		return
	}
	action := c.operands[0]
	if slices.ContainsFunc(c.operands[1:], func(signal word) bool {
		return !among(strings.TrimPrefix(signal.text, "SIG"), "EXIT 0 INT TERM HUP QUIT")
	}) {
		c.w.hide("a trap that runs between commands")
	}
	before := c.w.sh
	if c.evaluate(action); !action.unknown {
		c.w.traps = append(c.w.traps, c.source(action.text))
	}
	c.w.sh = before
}

func eval(c *command) {
	args := c.args
	if len(args) > 0 && args[0].text == "--" {
		args = args[1:]
	}
	failed := c.evaluate(joined(args))
	c.failed = &failed
}

// joined is the words with spaces between them.
func joined(words []word) word {
	all := literal(strings.Join(texts(words), " "))
	for _, a := range words {
		all.unknown, all.download = all.unknown || a.unknown, all.download || a.download
	}
	return all
}

// sourceFile forgets the variables, which the file may set.
func sourceFile(c *command) {
	if len(c.operands) > 0 {
		c.scriptFile(c.operands, true)
	}
	c.w.sh.forgetAll()
}

// alias lists what an alias stands for, so that denials still apply.
func alias(c *command) {
	for _, a := range c.operands {
		if _, text, ok := strings.Cut(a.text, "="); ok {
			c.guess(text)
		}
	}
}

package shellparse

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// command is a Command being worked out.
type command struct {
	Command
	w *walker
	// place is where the program works, which an option such as -C may change.
	place
	// invocation is the reading of its words; with wrappers, of the innermost so far.
	invocation
	does trait
	// external is set once the command is known to run outside the shell's own process.
	external bool
	// failed is the shell's state after a builtin fails, if that differs from success.
	failed *state
	// prints is the command's output. A vague word is a guess, good enough only for denials.
	prints *word
	// found is set when the output lists source files below these folders.
	found []word
	// sinks are its >(…), and downloads is the walker's count when it began.
	sinks     []*syntax.ProcSubst
	downloads int
}

func (w *walker) begin(s *syntax.Stmt) *command {
	c := &command{w: w, place: w.sh.place, downloads: w.downloads}
	end := s.Pos()
	if _, chained := s.Cmd.(*syntax.BinaryCmd); s.Cmd != nil && !chained {
		end = s.Cmd.End()
	}
	for _, r := range s.Redirs {
		if r.Word.End().After(end) {
			end = r.Word.End()
		}
	}
	c.locate(s.Pos(), end)
	return c
}

func (c *command) locate(from, to syntax.Pos) {
	src := c.w.src
	c.Start = src.offset(from)
	c.End = max(c.Start, src.offset(to))
	c.Text = src.text[c.Start:c.End]
	if src.nested {
		c.Start, c.End = src.start, src.end
	}
}

// simple walks a simple command.
func (c *command) simple(call *syntax.CallExpr, redirects []*syntax.Redirect) (failed state) {
	w := c.w
	words := c.fields(call.Args)
	if len(words) == 0 {
		for _, a := range call.Assigns {
			c.assign(a.Name.Value, c.assigned(a))
		}
		c.redirects(redirects)
		c.emitIfAny()
		w.printed, w.found = nil, nil
		return w.sh
	}
	c.redirects(redirects)
	before := w.sh
	settings := c.prefix(call.Assigns, words)
	during := w.sh
	overridden := c.callFunctions(words)
	called := w.sh
	c.run(settings, words)
	failed = w.sh
	if c.failed != nil && !c.external {
		failed = *c.failed
	}
	if overridden {
		w.sh, failed = merge(w.sh, called), merge(failed, called)
	}
	for _, a := range call.Assigns {
		w.sh.revert(a.Name.Value, during, before)
		failed.revert(a.Name.Value, during, before)
	}
	if w.printed, w.found = c.prints, c.found; c.does.has(effects) || len(settings) > 0 || c.external || !keepsOutput(redirects) {
		w.printed, w.found = nil, nil
	}
	return failed
}

// revert ends an assignment that was made for one command. In sh some of them last, so only the
// environment's own variables are taken to be as before.
func (s *state) revert(name string, during, before state) {
	now, _ := s.lookup(name)
	then, _ := during.lookup(name)
	s.forget(name)
	if old, found := before.lookup(name); found && old.exported && now == then {
		s.put(old)
	}
}

func keepsOutput(redirects []*syntax.Redirect) bool {
	return !slices.ContainsFunc(redirects, func(r *syntax.Redirect) bool {
		if r.N != nil {
			return r.N.Value != "2" || r.Word.Lit() != "/dev/null"
		}
		return !slices.Contains([]syntax.RedirOperator{syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.RdrIn}, r.Op)
	})
}

// prefix applies the assignments before a command, and returns them as words.
func (c *command) prefix(assigns []*syntax.Assign, words []word) (settings []word) {
	for _, a := range assigns {
		name, value := a.Name.Value, c.assigned(a)
		if name == "IFS" && words[0].text == "read" && len(c.w.functions) == 0 {
			continue
		}
		c.export(name, value)
		settings = append(settings, word{text: name + "=" + value.text, unknown: value.unknown, head: len(name) + 1 + value.head})
	}
	return settings
}

// run works out what a program does with its arguments, through any wrappers, and lists it.
func (c *command) run(settings, words []word) {
	w := c.w
	before := w.sh
	all := words
	if len(settings) > 0 {
		all = slices.Concat(settings, words)
		c.alsoSettings(settings, words)
	}
	if w.timed {
		c.Also = append(c.Also, w.programs.form(slices.Concat([]word{literal("time")}, words)))
	}
	visible := w.programs.plain(all)
	c.Words = texts(visible)
	for depth := 0; w.spend(nodeWork * len(words)); depth++ {
		if depth == MaxDepth {
			w.fail(errTooDeep())
		}
		c.program(words)
		if len(c.wrapped) == 0 {
			break
		}
		c.Also = append(c.Also, c.Form)
		c.external = c.external || !c.traits.has(inShell)
		words = c.wrapped
	}
	if n, skipped := c.ruleLength(words), len(visible)-len(words); n > 0 && skipped >= 0 {
		c.Prefix = c.Words[: skipped+n : skipped+n]
	}
	if c.external {
		w.sh = before
	}
	c.emit()
}

// alsoSettings lets a rule that names a variable, such as "HUSKY=0 git commit", match.
func (c *command) alsoSettings(settings, words []word) {
	for _, setting := range settings {
		if c.w.spend(nodeWork * len(words)) {
			c.Also = append(c.Also, c.w.programs.form(slices.Concat([]word{setting}, words)))
		}
	}
}

// program applies the table's entry for words[0], and leaves in c.wrapped the command that it wraps.
func (c *command) program(words []word) {
	name := words[0]
	c.invocation = c.w.programs.read(words)
	if len(c.flags) > maxFlags {
		c.w.fail(fmt.Errorf("the command has more than %d options: %w", maxFlags, ErrLimit))
	}
	if !c.w.spend(len(c.flags) * len(words)) { // an entry may consult the flags for each word
		c.wrapped = nil
		return
	}
	c.Form, c.Executable = c.form(), name.text
	if name.download || c.w.stdin.download && (name.text == "-" || name.unknown && containsAmong(name.text, "SHELL BASH $0")) {
		c.does |= runsDownload
	}
	if name.unknown {
		c.does |= unknownProgram | injects
	} else if strings.ContainsAny(name.text, separators) {
		c.Executable, c.external = c.w.absolute(c.dirs[0], name.text), true
		if !isSystemProgram(name.text) {
			c.does |= runsCode
			c.path(name, Mention)
		}
	}
	if c.respelt {
		c.does |= runsCode
		c.external = true
	}
	if slices.ContainsFunc(words[1:], func(a word) bool { return a.vague() && (!a.revision || !c.traits.has(revisions)) }) {
		c.does |= unknownArgs
	}
	if len(c.wrapped) > 0 && slices.ContainsFunc(words[:len(words)-len(c.wrapped)], func(a word) bool { return a.splits }) {
		c.does |= unknownProgram | injects
	}
	c.otherReadings(words)
	c.apply()
}

// isSystemProgram reports whether a path is one where the table's programs are really found.
func isSystemProgram(name string) bool {
	dir, _ := path.Split(name)
	return among(dir, "/bin/ /usr/bin/ /sbin/ /usr/sbin/")
}

// otherReadings adds the forms under a program's other names, and those in which an operand is
// really the value of an option that the table doesn't know.
func (c *command) otherReadings(words []word) {
	const maxReadings = 4
	for _, name := range c.synonyms {
		if name != c.Program {
			form := c.Form
			form.Program = name
			c.Also = append(c.Also, form)
		}
	}
	doubtful := c.doubtful
	for n := 0; doubtful > 0 && n < maxReadings && c.w.spend(nodeWork*len(words)); n++ {
		words = slices.Delete(slices.Clone(words), doubtful, doubtful+1)
		other := c.w.programs.read(words)
		if doubtful = other.doubtful; len(other.wrapped) > 0 {
			other = c.w.programs.read(other.wrapped)
		} else if len(other.operands)+len(other.subs) == 0 {
			break
		}
		c.also(other)
	}
	// An unknown program that is handed "git push" is probably a wrapper.
	if c.entry.does.has(foreign) && len(c.operands) > 1 {
		if inner := c.w.programs.read(words[slices.Index(words[1:], c.operands[0])+1:]); len(inner.subs) > 0 {
			c.also(inner)
		}
	}
}

// also adds another reading of the command, with its graver effects.
func (c *command) also(other invocation) {
	c.Also = append(c.Also, other.form())
	c.does |= (other.traits | other.given) & (network | destroys | printsSecret)
}

// alsoAs adds the form that has other subcommands in the place of the first n operands.
func (c *command) alsoAs(n int, subs ...string) {
	form := c.Form
	form.Operands = orEmpty(slices.Concat(subs, form.Operands[n:]))
	form.Known = max(form.Known+len(subs)-n, 0)
	c.Also = append(c.Also, form)
}

// ruleLength counts the words that a remembered rule should start with; 0 asks for an exact rule.
func (c *command) ruleLength(words []word) int {
	n := c.subEnd
	switch {
	case c.entry == nil || c.traits.has(narrow) || c.does.has(destroys|printsSecret|elevates) || len(c.wrapped) > 0:
		return 0
	case len(c.entry.subs) > 0 && !c.traits.has(foreign): // git stash:* would cover git stash drop
		return 0
	case c.traits.has(task):
		if n++; n > len(words) || strings.HasPrefix(words[n-1].text, "-") {
			return 0
		}
	case c.traits.has(foreign):
		if n < len(words) && madeOf(words[n].text, lowerCase+"-:") && words[n].text[0] != '-' {
			n++
		} else if len(c.entry.subs) > 0 {
			return 0
		}
	case len(c.subs) == 0 && !c.traits.has(runsCode):
		return 0
	}
	if slices.ContainsFunc(words[:n], func(a word) bool { return a.unknown || strings.Contains(a.text, "*") }) {
		return 0
	}
	return n
}

// start lists a command that this one starts, as find -exec does.
func (c *command) start(words []word) { c.startWith(words, 0) }

func (c *command) startWith(words []word, does trait) {
	w := c.w
	defer w.leave()
	if !w.enter() || len(words) == 0 {
		return
	}
	inner := &command{w: w, place: c.place, external: true, does: does}
	inner.Start, inner.End, inner.Text = c.Start, c.End, strings.Join(texts(words), " ")
	inner.run(nil, words)
}

// emitIfAny lists a command that has no program, if it does anything.
func (c *command) emitIfAny() {
	if c.does.has(effects) || len(c.Paths)+len(c.Variables) > 0 || c.Program != "" {
		c.emit()
	}
}

// spot identifies a command across the rounds of a loop.
type spot struct {
	start, end int
	program    string
}

func (c *command) emit() {
	w := c.w
	if !w.spend(len(c.Text)) {
		return
	}
	c.Effects = c.does.effects()
	c.RunsHooks, c.ChangesTracked = c.does.has(hooks), c.does.has(tracked)
	if c.does.has(injects) {
		if !c.does.has(unknownArgs | unknownProgram) {
			c.Exact = c.Words
		}
		c.Words, c.Prefix = nil, nil
	}
	if c.does.has(network) {
		w.downloads++
	}
	w.disturbed = w.disturbed || c.does.has(destroys|changes) ||
		slices.ContainsFunc(c.Paths, func(p Path) bool { return p.Access == Delete })
	c.Paths = slices.Compact(c.Paths)

	at := spot{c.Start, c.End, c.Program}
	if i, found := w.seen[at]; found && same(&w.line.Commands[i], &c.Command) {
		return
	}
	if w.seen == nil {
		w.seen = map[spot]int{}
	}
	w.seen[at] = len(w.line.Commands)
	if w.line.Commands = append(w.line.Commands, c.Command); len(w.line.Commands) > MaxCommands {
		w.fail(fmt.Errorf("the line runs more than %d commands: %w", MaxCommands, ErrLimit))
	}
}

func same(a, b *Command) bool {
	sameForm := func(a, b Form) bool {
		return a.Program == b.Program && a.Open == b.Open && a.Known == b.Known && a.OwnFlags == b.OwnFlags && slices.Equal(a.Args, b.Args) && slices.Equal(a.Flags, b.Flags)
	}
	return a.Text == b.Text && a.Executable == b.Executable && sameForm(a.Form, b.Form) && slices.EqualFunc(a.Also, b.Also, sameForm) &&
		slices.Equal(a.Words, b.Words) && slices.Equal(a.Exact, b.Exact) && slices.Equal(a.Effects, b.Effects) && slices.Equal(a.Paths, b.Paths) &&
		slices.Equal(a.Hosts, b.Hosts) && slices.Equal(a.Variables, b.Variables)
}

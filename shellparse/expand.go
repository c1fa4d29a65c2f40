package shellparse

import (
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// expansion builds the arguments that one word of the source turns into.
type expansion struct {
	c *command
	// whole is set where bash neither splits nor globs, as in an assignment.
	whole bool
	done  []word

	// The argument being built.
	word    word
	text    []byte
	pattern []byte // the text with its quoted wildcards escaped
	globs   bool
	started bool
}

// fields expands words as bash does the arguments of a command.
func (c *command) fields(words []*syntax.Word) []word {
	e := expansion{c: c, done: make([]word, 0, len(words))}
	for _, node := range words {
		if text, ok := plainText(node); ok {
			if c.w.spend(len(text)) {
				e.done = append(e.done, literal(text))
			}
			continue
		}
		alternatives, ok := c.braces(node)
		if !ok {
			c.single(node)
			e.done = append(e.done, word{text: c.w.src.of(node), unknown: true, splits: true})
		}
		for _, parts := range alternatives {
			e.unquoted(parts, len(alternatives) == 1)
			e.flush()
		}
	}
	return e.done
}

// single expands a word without splitting or globbing it.
func (c *command) single(node *syntax.Word) word {
	if node == nil {
		return word{}
	}
	e := expansion{c: c, whole: true}
	e.unquoted(node.Parts, false)
	return e.current()
}

// plainText is the quick way for a word that needs no expansion.
func plainText(node *syntax.Word) (string, bool) {
	if len(node.Parts) == 1 {
		switch part := node.Parts[0].(type) {
		case *syntax.Lit:
			return part.Value, !strings.ContainsAny(part.Value, `\~*?[{$`)
		case *syntax.SglQuoted:
			return part.Value, !part.Dollar
		}
	}
	return "", false
}

func (e *expansion) current() word {
	a := e.word
	a.text = string(e.text)
	return a
}

func (e *expansion) flush() {
	switch a := e.current(); {
	case !e.started:
	case e.globs && !a.unknown:
		e.done = append(e.done, e.c.glob(a, string(e.pattern))...)
	default:
		if e.globs {
			a.splits, a.numeric, a.revision = true, false, false
			if i := strings.IndexAny(a.start(), "*?["); i >= 0 {
				a.head = i
			}
		}
		e.done = append(e.done, a)
	}
	*e = expansion{c: e.c, done: e.done, text: e.text[:0], pattern: e.pattern[:0]}
}

// addQuoted appends text in which no character is special.
func (e *expansion) addQuoted(text string) {
	if !e.c.w.charge(len(text) + 1) {
		return
	}
	e.started = true
	e.text = append(e.text, text...)
	if !e.whole {
		e.pattern = append(e.pattern, pattern.QuoteMeta(text, 0)...)
	}
}

// addBare appends text in which wildcards count.
func (e *expansion) addBare(text string) {
	if text == "" || !e.c.w.spend(len(text)) {
		return
	}
	e.started = true
	e.text = append(e.text, text...)
	e.pattern = append(e.pattern, text...)
	e.globs = e.globs || strings.ContainsAny(text, "*?[")
}

// addValue appends the result of a substitution.
func (e *expansion) addValue(value word, quoted bool) {
	quoted = quoted || e.whole
	if !quoted && strings.Contains(value.text, `\`) && strings.ContainsAny(value.text, "*?[") {
		value.unknown, value.head = true, 0 // versions of bash disagree on such a pattern
	}
	e.word.download = e.word.download || value.download
	switch {
	case value.unknown:
		if !e.word.unknown {
			e.word.unknown, e.word.numeric, e.word.revision, e.word.head = true, true, true, len(e.text)
			if quoted || !strings.ContainsAny(value.start(), " \t\n*?[") {
				e.word.head += value.head
			}
		}
		e.word.numeric, e.word.revision = e.word.numeric && value.numeric, e.word.revision && value.revision
		e.word.splits = e.word.splits || value.splits || !quoted && !value.isNumber()
		e.addQuoted(value.text)
	case quoted:
		e.addQuoted(value.text)
	default:
		e.addSplit(value)
	}
}

func (e *expansion) addSplit(value word) {
	for text := value.text; e.c.w.spend(0); {
		i := strings.IndexAny(text, " \t\n")
		if i < 0 {
			e.addBare(text)
			return
		}
		e.addBare(text[:i])
		e.flush()
		text = text[i+1:]
	}
}

// unquoted appends the parts of a word. In an argument that looks like an assignment, bash expands
// a tilde after the equals sign too.
func (e *expansion) unquoted(parts []syntax.WordPart, mayAssign bool) {
	var dollar, splits bool
	for i, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			switch part.(type) {
			case *syntax.ParamExp, *syntax.CmdSubst:
				splits = !e.whole
			}
			e.part(part, false)
			continue
		}
		text := lit.Value
		if i == 0 {
			if name, _, ok := strings.Cut(text, "="); ok && mayAssign && syntax.ValidName(strings.TrimSuffix(name, "+")) {
				e.addBare(name + "=")
				text = text[len(name)+1:]
			}
			text = e.tilde(text, len(parts) == 1)
		}
		if strings.Contains(text, ":~") && (e.whole || strings.Contains(string(e.text), "=")) {
			e.addValue(unresolved(""), true)
		}
		dollar = dollar || strings.Contains(text, "$")
		e.escaped(text)
	}
	if dollar && splits {
		e.c.w.hide("a lone dollar sign, which can stop bash from splitting a word")
	}
}

// tilde expands a leading ~ and returns the rest of text.
func (e *expansion) tilde(text string, last bool) string {
	user, _, slash := strings.Cut(text, "/")
	if !strings.HasPrefix(user, "~") || !slash && !last || strings.Contains(user, `\`) {
		return text
	}
	switch home := e.c.w.env.Home; user {
	case "~":
		e.addValue(e.c.lookup("HOME"), true)
	case "~+":
		e.addValue(e.c.w.sh.pwd(), true)
	case "~" + filepath.Base(home):
		e.addQuoted(slashed(home))
	default:
		e.addValue(unresolved(user), true)
	}
	return text[len(user):]
}

// escaped appends unquoted text, in which a backslash quotes the next character.
func (e *expansion) escaped(text string) {
	for {
		before, after, found := strings.Cut(text, `\`)
		e.c.checkDollar(before)
		e.addBare(before)
		switch {
		case !found:
			return
		case after == "":
			e.c.w.hide("a backslash that escapes nothing")
			return
		}
		e.addQuoted(after[:1])
		text = after[1:]
	}
}

// checkDollar looks for an expansion in what the parser took for plain text.
func (c *command) checkDollar(text string) {
	for {
		_, after, found := strings.Cut(text, "$")
		if !found || after == "" {
			return
		}
		if strings.Contains(nameBytes+"({[@*#?!-$", after[:1]) {
			c.w.hide("a dollar sign that is not understood")
		}
		text = after
	}
}

// quoted appends the inside of double quotes or of a heredoc, where a backslash quotes only the
// characters in special.
func (e *expansion) quoted(parts []syntax.WordPart, special string) {
	if len(parts) == 0 {
		e.addQuoted("")
	}
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			e.part(part, true)
			continue
		}
		for text := lit.Value; ; {
			before, after, found := strings.Cut(text, `\`)
			e.c.checkDollar(before)
			e.addQuoted(before)
			if !found {
				break
			}
			if after != "" && strings.Contains(special, after[:1]) {
				e.addQuoted(after[:1])
				after = after[1:]
			} else {
				e.addQuoted(`\`)
			}
			text = after
		}
	}
}

func (e *expansion) part(part syntax.WordPart, quoted bool) {
	c, w := e.c, e.c.w
	defer w.leave()
	if !w.enter() {
		return
	}
	switch part := part.(type) {
	case *syntax.SglQuoted:
		e.addValue(singleQuoted(part), true)
	case *syntax.DblQuoted:
		if part.Dollar {
			w.hide("a translated string")
		}
		e.quoted(part.Parts, "$`\"\\")
	case *syntax.ParamExp:
		e.parameter(part, quoted)
	case *syntax.CmdSubst:
		if part.Backquotes {
			w.checkBackquotes(part)
		}
		if part.TempFile || part.ReplyVar {
			w.hide("a substitution that runs in the shell itself")
		}
		e.addValue(c.substitute(part, part.Stmts), quoted)
	case *syntax.ProcSubst:
		e.addValue(c.processFile(part), true)
	case *syntax.ArithmExp:
		if part.Bracket {
			w.hide("arithmetic in square brackets")
		}
		c.arithmetic(part.X)
		e.addValue(number(anyNumber), quoted)
	default:
		w.hide("an extended pattern")
		e.addValue(unresolved(w.src.of(part)), quoted)
	}
}

func singleQuoted(part *syntax.SglQuoted) word {
	if !part.Dollar {
		return literal(part.Value)
	}
	text, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{part}})
	if err != nil || !plainEscapes(part.Value) {
		return unresolved("$'" + part.Value + "'")
	}
	return literal(text)
}

// plainEscapes reports whether the inside of $'…' has only escapes that mean the same everywhere.
func plainEscapes(text string) bool {
	for {
		_, after, found := strings.Cut(text, `\`)
		switch {
		case !found:
			return true
		case after != "" && strings.Contains(`abefnrtv\'"`, after[:1]):
		case len(after) >= 3 && after[0] == 'x' && madeOf(after[1:2], "1234567") && madeOf(after[2:3], digits+"abcdefABCDEF"):
		case len(after) >= 3 && after[0] <= '1' && madeOf(after[:3], "01234567") && after[:3] != "000":
		default:
			return false
		}
		text = after[1:]
	}
}

// substitute walks the commands of a substitution and returns their output.
func (c *command) substitute(node syntax.Node, stmts []*syntax.Stmt) word {
	w := c.w
	downloads := w.downloads
	w.checkInnerHeredocs(node)
	w.substitutions++
	w.subshell(stmts...)
	w.substitutions--
	output := word{text: w.src.of(node), unknown: true, download: w.downloads > downloads || w.stdin.download}
	switch printed := w.printed; {
	case len(stmts) != 1 || printed == nil:
	case !printed.unknown:
		return word{text: strings.TrimRight(printed.text, "\n"), download: printed.download}
	case printed.text == "":
		output.numeric, output.revision = printed.numeric, printed.revision
	}
	return output
}

// processFileName is the first name that bash gives to a <(…) or a >(…).
const processFileName = "/dev/fd/63"

// processFile walks a <(…) or a >(…), and returns the name that it stands for.
func (c *command) processFile(part *syntax.ProcSubst) word {
	stdin := c.w.stdin
	if part.Op == syntax.CmdOut {
		c.sinks = append(c.sinks, part)
		c.w.stdin = input{download: stdin.download}
	}
	output := c.substitute(part, part.Stmts)
	c.w.stdin = stdin
	return word{text: processFileName, download: output.download}
}

// feedSinks walks each >(…) again if the command turned out to write a download to it.
func (c *command) feedSinks() {
	if c.w.downloads == c.downloads {
		return
	}
	for _, sink := range c.sinks {
		c.w.stdin = input{download: true}
		c.w.subshell(sink.Stmts...)
	}
}

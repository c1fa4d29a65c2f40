package shellparse

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// lookup returns the value of a variable or a special parameter.
func (c *command) lookup(name string) word {
	sh := c.w.sh
	if among(name, "? # $ ! RANDOM SECONDS LINENO UID EUID PPID BASHPID") {
		return number(anyNumber)
	}
	if n, err := strconv.Atoi(name); err == nil && sh.params != nil {
		if n < len(sh.params) && !slices.ContainsFunc(sh.params[:n+1], func(a word) bool { return a.splits }) {
			return sh.params[n]
		}
		return unresolved("$" + name)
	}
	if name == "PWD" {
		return sh.pwd()
	}
	v, found := sh.lookup(name)
	if !found {
		v.value = unresolved("$" + name)
	}
	if v.value.vague() {
		c.noteVariable(name)
	}
	if v.value.download {
		c.w.downloads++
	}
	return v.value
}

func (c *command) noteVariable(name string) {
	if syntax.ValidName(name) && c.w.spend(len(c.Variables)) && !slices.Contains(c.Variables, name) {
		c.Variables = append(c.Variables, name)
	}
}

func (e *expansion) parameter(p *syntax.ParamExp, quoted bool) {
	c, w := e.c, e.c.w
	if p.Param == nil {
		w.hide("a nested expansion")
		e.addValue(unresolved(w.src.of(p)), quoted)
		return
	}
	name := p.Param.Value
	simple := !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil
	if name == "@" && simple && w.sh.params != nil && !e.whole && !e.started && w.src.standsAlone(p, quoted) {
		for _, param := range w.sh.params[1:] {
			e.flush()
			e.addValue(param, quoted)
		}
		return
	}
	value := c.lookup(name)
	if !simple {
		value = c.modified(p, value)
	}
	value.splits = value.splits || name == "@" || p.Index != nil && !value.numeric
	e.addValue(value, quoted)
}

// standsAlone reports whether p is bare or fills its double quotes.
func (s source) standsAlone(p *syntax.ParamExp, quoted bool) bool {
	return !quoted || strings.HasPrefix(s.from(p.End()), `"`)
}

// modified applies the operators of ${…} to value. Few results are worked out, but every operand
// is walked.
func (c *command) modified(p *syntax.ParamExp, value word) word {
	w := c.w
	text := w.src.of(p)
	w.spend(len(text))
	if p.Excl || containsAmong(text, "' ` <( >(") || strings.Contains(text, `\`) && strings.Contains(text, "(") {
		w.hide("an expansion that bash may evaluate twice")
	}
	if index, ok := p.Index.(*syntax.Word); !ok || !among(index.Lit(), "@ *") {
		c.subscript(p.Index)
	}
	if p.Slice != nil {
		c.subscript(p.Slice.Offset)
		c.subscript(p.Slice.Length)
	}
	result := word{text: text, unknown: true, download: value.download}
	before := w.sh
	switch {
	case p.Length, p.Param.Value == "PIPESTATUS" && p.Exp == nil && p.Repl == nil && !strings.ContainsAny(text, "@*"):
		return number(anyNumber)
	case p.Slice != nil:
		if known, ok := slice(p.Slice, value); ok && p.Index == nil && !p.Excl {
			result = known
		}
	case p.Repl != nil:
		c.single(p.Repl.Orig)
		result.download = c.single(p.Repl.With).download || result.download
	case p.Exp != nil:
		operand := c.single(p.Exp.Word)
		result.download = result.download || operand.download
		if op := p.Exp.Op; op == syntax.OtherParamOps || op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull {
			w.hide("an expansion that evaluates or assigns")
		} else if known, ok := applyOperator(p.Exp, value); ok && p.Index == nil && !p.Excl {
			result = known
		}
	}
	w.sh = merge(before, w.sh) // an operand may not be expanded at all
	return result
}

// applyOperator works out ${v:-x}, ${v%x} and their kin for a known value.
func applyOperator(exp *syntax.Expansion, value word) (word, bool) {
	const maxTrimmed = 256
	if value.numeric && exp.Op == syntax.DefaultUnsetOrNull && exp.Word != nil && madeOf(exp.Word.Lit(), digits) {
		return value, true // a number either way
	}
	if value.unknown || value.text == "" {
		return value, false
	}
	switch exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		return value, true
	case syntax.RemSmallPrefix, syntax.RemLargePrefix, syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		if exp.Word != nil && value.spelt() && len(value.text) <= maxTrimmed && len(exp.Word.Lit()) <= maxTrimmed {
			return trim(value.text, exp.Word.Lit(), exp.Op)
		}
	case syntax.UpperFirst, syntax.UpperAll, syntax.LowerFirst, syntax.LowerAll:
		if exp.Word == nil && value.spelt() && isASCII(value.text) {
			return recase(value.text, exp.Op), true
		}
	}
	return value, false
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func recase(text string, op syntax.ParExpOperator) word {
	n, change := len(text), strings.ToLower
	if op == syntax.UpperFirst || op == syntax.LowerFirst {
		n = 1
	}
	if op == syntax.UpperFirst || op == syntax.UpperAll {
		change = strings.ToUpper
	}
	return literal(change(text[:n]) + text[n:])
}

// slice works out ${v:2} and ${v:0:2}. What a character is beyond ASCII depends on the locale.
func slice(s *syntax.Slice, value word) (word, bool) {
	count := func(x syntax.ArithmExpr) (int, bool) {
		node, ok := x.(*syntax.Word)
		if !ok || !isDecimal(node.Lit()) {
			return 0, false
		}
		n, err := strconv.ParseInt(node.Lit(), 10, 32)
		return int(n), err == nil
	}
	offset, ok := count(s.Offset)
	if !ok || !value.spelt() || !isASCII(value.text) {
		return word{}, false
	}
	text := value.text[min(offset, len(value.text)):]
	if s.Length == nil {
		return literal(text), true
	}
	length, ok := count(s.Length)
	return literal(text[:min(length, len(text))]), ok
}

func trim(text, glob string, op syntax.ParExpOperator) (word, bool) {
	expr, err := pattern.Regexp(glob, pattern.EntireString)
	if err != nil || !madeOf(glob, nameBytes+"*./-") {
		return word{}, false
	}
	re := regexp.MustCompile(expr)
	for n := range len(text) + 1 {
		if op == syntax.RemLargePrefix || op == syntax.RemLargeSuffix {
			n = len(text) - n
		}
		removed, kept := text[:n], text[n:]
		if op == syntax.RemSmallSuffix || op == syntax.RemLargeSuffix {
			kept, removed = text[:len(text)-n], text[len(text)-n:]
		}
		if re.MatchString(removed) {
			return literal(kept), true
		}
	}
	return literal(text), true
}

// condition walks the inside of [[ ]].
func (c *command) condition(x syntax.TestExpr) {
	w := c.w
	defer w.leave()
	if !w.enter() {
		return
	}
	switch x := x.(type) {
	case *syntax.ParenTest:
		c.condition(x.X)
	case *syntax.UnaryTest:
		operand, ok := x.X.(*syntax.Word)
		if !ok || x.Op == syntax.TsNot {
			c.condition(x.X)
			return
		}
		c.test([]word{literal(x.Op.String()), c.tested(operand)})
	case *syntax.BinaryTest:
		for _, side := range []syntax.TestExpr{x.X, x.Y} {
			operand, ok := side.(*syntax.Word)
			switch op := x.Op.String(); {
			case ok && among(op, "-eq -ne -le -ge -lt -gt"):
				c.needNumber(operand)
			case ok && among(op, "-nt -ot -ef"):
				c.path(c.tested(operand), List)
			default:
				before := w.sh
				c.condition(side)
				w.sh = merge(before, w.sh)
			}
		}
	case *syntax.Word:
		c.tested(x)
	default:
		w.hide("a test that is not understood")
	}
}

func (c *command) tested(node *syntax.Word) word {
	for _, part := range node.Parts {
		if lit, ok := part.(*syntax.Lit); ok && containsAmong(lit.Value, "<( >( `") {
			c.w.hide("a substitution inside a pattern")
		}
	}
	value := c.single(node)
	if value.vague() {
		c.does |= unknownArgs
	}
	return value
}

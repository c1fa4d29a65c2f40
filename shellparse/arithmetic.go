package shellparse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// arithmetic walks an expression. Bash evaluates the text of each variable in it as another
// expression, whose subscripts can run commands, so all must be known to be numbers.
func (c *command) arithmetic(x syntax.ArithmExpr) {
	w := c.w
	defer w.leave()
	for w.enter(); x != nil && w.spend(0); {
		switch node := x.(type) {
		case *syntax.ParenArithm:
			x = node.X
		case *syntax.UnaryArithm:
			if x = node.X; node.Op == syntax.Inc || node.Op == syntax.Dec {
				c.update(x)
				return
			}
		case *syntax.BinaryArithm:
			op := node.Op.String()
			if startsAmong(op, "/ % **") {
				w.mayAbort()
			}
			c.arithmetic(node.Y)
			if x = node.X; strings.HasSuffix(op, "=") && !among(op, "== != <= >=") {
				c.update(x)
				return
			}
		case *syntax.Word:
			c.needNumber(node)
			return
		default:
			w.hide("arithmetic that is not understood")
			return
		}
	}
}

// arithmeticCommand walks (( )) or the start of a for loop, where i=0 is sure to make i a number.
func (c *command) arithmeticCommand(x syntax.ArithmExpr) {
	if node, ok := x.(*syntax.BinaryArithm); ok && node.Op == syntax.Assgn {
		target, _ := node.X.(*syntax.Word)
		value, _ := node.Y.(*syntax.Word)
		if target != nil && value != nil && syntax.ValidName(target.Lit()) && isDecimal(value.Lit()) {
			c.assign(target.Lit(), number(anyNumber))
			return
		}
	}
	c.arithmetic(x)
}

// isDecimal rejects a leading zero, with which 08 is an error.
func isDecimal(text string) bool { return text == "0" || madeOf(text, digits) && text[0] != '0' }

// subscript walks an index or an offset, which may be out of range.
func (c *command) subscript(x syntax.ArithmExpr) {
	if x != nil {
		c.w.mayAbort()
		c.arithmetic(x)
	}
}

func (c *command) needNumber(node *syntax.Word) {
	value := c.single(node)
	if name := node.Lit(); syntax.ValidName(name) {
		value = c.lookup(name)
	}
	switch {
	case !value.isNumber() || strings.ContainsAny(c.w.src.of(node), `'\`):
		c.w.hide("arithmetic on something that may not be a number")
	case value.unknown || !isDecimal(value.text):
		c.w.mayAbort()
	}
}

// update changes a variable inside an expression. That may be skipped or fail, so the variable must
// be a number already.
func (c *command) update(x syntax.ArithmExpr) {
	c.arithmetic(x)
	if target, ok := x.(*syntax.Word); ok && syntax.ValidName(target.Lit()) {
		c.assign(target.Lit(), number(anyNumber))
		return
	}
	c.w.hide("arithmetic that assigns to an element")
}

// mayAbort marks a point where an error makes bash drop the rest of the line of text and go on with
// the next.
func (w *walker) mayAbort() { w.aborted = merge(w.aborted, w.sh) }

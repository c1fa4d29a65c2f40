package shellparse

import (
	"reflect"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// TestEveryFieldOfTheTreeIsAccountedFor fails when the parser gains a field. A new kind of node hides
// its line, but the walk would pass over a new field, and any command in it. Before listing one here,
// walk it, hide its line, or make sure that only other dialects set it.
func TestEveryFieldOfTheTreeIsAccountedFor(t *testing.T) {
	layout := map[reflect.Type]bool{reflect.TypeFor[syntax.Pos](): true, reflect.TypeFor[[]syntax.Comment](): true}
	for _, node := range []struct {
		zero          any
		read, ignored string
	}{
		{syntax.File{}, "Stmts", "Name"},
		{syntax.Stmt{}, "Cmd Negated Background Redirs", "Coprocess Disown"},
		{syntax.Assign{}, "Append Naked Name Index Value Array", ""},
		{syntax.ArrayExpr{}, "Elems", ""},
		{syntax.ArrayElem{}, "Index Value", ""},
		{syntax.Redirect{}, "Op N Word Hdoc", ""},
		{syntax.CallExpr{}, "Assigns Args", ""},
		{syntax.Subshell{}, "Stmts", ""},
		{syntax.Block{}, "Stmts", ""},
		{syntax.IfClause{}, "Cond Then Else", ""},
		{syntax.WhileClause{}, "Cond Do", "Until Braces Short"},
		{syntax.ForClause{}, "Select Loop Do", "Foreach Braces Short"},
		{syntax.WordIter{}, "Name Items", "Names"},
		{syntax.CStyleLoop{}, "Init Cond Post", ""},
		{syntax.BinaryCmd{}, "Op X Y", ""},
		{syntax.FuncDecl{}, "Name Body", "RsrvWord Parens Names Args"},
		{syntax.CaseClause{}, "Word Items", "Braces"},
		{syntax.CaseItem{}, "Op Patterns Stmts", ""},
		{syntax.TestClause{}, "X", ""},
		{syntax.BinaryTest{}, "Op X Y", ""},
		{syntax.UnaryTest{}, "Op X", ""},
		{syntax.ParenTest{}, "X", ""},
		{syntax.DeclClause{}, "Variant Args Assigns", ""},
		{syntax.TimeClause{}, "Stmt", "PosixFormat"},
		{syntax.ArithmCmd{}, "X", "Unsigned"},
		{syntax.ArithmExp{}, "Bracket X", "Unsigned"},
		{syntax.BinaryArithm{}, "Op X Y", ""},
		{syntax.UnaryArithm{}, "Op X", "Post"},
		{syntax.ParenArithm{}, "X", ""},
		{syntax.Word{}, "Parts", ""},
		{syntax.Lit{}, "Value", ""},
		{syntax.SglQuoted{}, "Dollar Value", ""},
		{syntax.DblQuoted{}, "Dollar Parts", ""},
		{syntax.CmdSubst{}, "Stmts Backquotes TempFile ReplyVar", ""},
		{syntax.ProcSubst{}, "Op Stmts", ""},
		{syntax.BraceExp{}, "Sequence Elems", ""},
		{syntax.ParamExp{}, "Short Excl Length Param Index Slice Repl Exp",
			"Flags Width IsSet Split GlobSubst RcExpand NestedParam Subscripts Modifiers Names"},
		{syntax.Slice{}, "Offset Length", ""},
		{syntax.Replace{}, "Orig With", "All"},
		{syntax.Expansion{}, "Op Word", ""},
	} {
		kind := reflect.TypeOf(node.zero)
		for field := range kind.Fields() {
			if !layout[field.Type] && !among(field.Name, strings.TrimSpace(node.read+" "+node.ignored)) {
				t.Errorf("nothing accounts for %s.%s", kind, field.Name)
			}
		}
	}
}

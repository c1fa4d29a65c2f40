package shellparse

import (
	"fmt"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file finds text that the parser and bash may cut up differently.

// checkText looks at what the tree leaves out: carriage returns, comments and continuations.
func (w *walker) checkText(file *syntax.File) {
	text := w.src.text
	if strings.Contains(text, "\r") {
		w.hide("a carriage return")
		w.guess(w.src.with(strings.ReplaceAll(text, "\r", "_"))) // to bash it is part of a word
	}
	if w.err == nil && strings.Contains(text, "#") {
		w.checkComments(file)
	}
	if w.err == nil && strings.Contains(text, "\\\n") {
		w.checkContinuations(file)
	}
}

// checkComments finds what only the parser takes for a comment, and walks the text again as bash
// reads it.
func (w *walker) checkComments(file *syntax.File) {
	text := w.src.text
	repaired := []byte(text)
	for node := range syntax.Preorder(file) {
		if _, ok := node.(*syntax.Comment); !ok {
			continue
		}
		start := w.src.offset(node.Pos())
		switch line, _, _ := strings.Cut(text[start:], "\n"); {
		case line == "":
		case start > 0 && !strings.Contains(" \t\n;&|", text[start-1:start]):
			w.hide("a # in the middle of a word")
			repaired[start] = '_'
		case strings.HasSuffix(line, `\`):
			w.hide("a comment that ends in a backslash")
			repaired[start+len(line)-1] = ' '
		}
	}
	if string(repaired) != text {
		w.guess(w.src.with(string(repaired)))
	}
}

// checkContinuations accepts a backslash before a newline only between words and in literal text.
func (w *walker) checkContinuations(file *syntax.File) {
	text := w.src.text
	code := []byte(text)
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.SglQuoted:
			start := w.src.offset(node.Pos())
			clear(code[start : start+len(w.src.of(node))])
		case *syntax.Redirect:
			if _, quoted, _ := delimiter(node); quoted && node.Hdoc != nil {
				start := w.src.offset(node.Hdoc.Pos())
				clear(code[start:min(start+len(node.Hdoc.Lit()), len(code))])
			}
		}
	}
	for i := 1; i+1 < len(code); i++ {
		if code[i] == '\\' && code[i+1] == '\n' && !betweenWords(text[:i], text[i+2:]) {
			w.hide("a line continuation inside a word")
		}
	}
}

// betweenWords reports whether two pieces of text stay apart when they are joined.
func betweenWords(before, after string) bool {
	last, first := before[len(before)-1:], after[:min(len(after), 1)]
	return madeOf(last, " \t\n") || madeOf(last, nameBytes+"&|;") && madeOf(first, " \t") ||
		(strings.HasSuffix(before, " &&") || strings.HasSuffix(before, " |")) && madeOf(first, lowerCase)
}

// delimiter returns the word that ends a heredoc, and whether it is simple enough to be sure of.
func delimiter(r *syntax.Redirect) (name string, quoted, plain bool) {
	if len(r.Word.Parts) != 1 {
		return "", false, false
	}
	switch part := r.Word.Parts[0].(type) {
	case *syntax.Lit:
		name, quoted = strings.CutPrefix(part.Value, `\`)
	case *syntax.SglQuoted:
		if !part.Dollar {
			name, quoted = part.Value, true
		}
	case *syntax.DblQuoted:
		if !part.Dollar {
			name, quoted = (&syntax.Word{Parts: part.Parts}).Lit(), true
		}
	}
	return name, quoted, madeOf(name, nameBytes+".-")
}

// checkHeredoc makes sure that bash ends the heredoc where the parser did.
func (w *walker) checkHeredoc(r *syntax.Redirect) {
	if !r.ClosePos.IsValid() { // bash may end it sooner, and run what the parser took for its text
		w.fail(fmt.Errorf("the heredoc %s is not closed: end it with its delimiter, alone on a line", w.src.of(r.Word)))
		return
	}
	name, quoted, plain := delimiter(r)
	if !plain {
		w.hide("a heredoc with an unusual delimiter")
		return
	}
	before := strings.TrimRight(w.src.text[:w.src.offset(r.ClosePos)], "\t")
	if !strings.HasSuffix(before, "\n") { // the parser also ends it at ${v}EOF
		w.hide("a heredoc whose delimiter follows a substitution")
		w.guess(w.src.with(before + "_" + w.src.from(r.ClosePos)))
	}
	if r.Hdoc == nil {
		return
	}
	body := r.Hdoc.Lit()
	if !quoted {
		body = before[min(w.src.offset(r.Hdoc.Pos()), len(before)):]
		if strings.HasSuffix(body, "\\\n") || strings.Contains(body, "\\\n") && (r.Op == syntax.DashHdoc || containsAmong(body, "$( ${ `")) {
			w.hide("a line continuation near a heredoc's delimiter or substitutions")
		}
	}
	w.spend(len(body))
	for line := range strings.Lines(body) {
		after, found := strings.CutPrefix(strings.TrimLeft(line, "\t"), name)
		if found && (after == "\n" || w.substitutions > 0 && strings.Contains(after, ")")) {
			w.hide("a heredoc that holds its own delimiter")
		}
	}
	if runtime.GOOS == "darwin" && w.substitutions > 0 && closesEarly(body) {
		w.hide("a heredoc with an unmatched parenthesis in a substitution")
	}
}

// checkInnerHeredocs looks for a heredoc that outlasts its substitution. Bash before 5.2 runs its text.
func (w *walker) checkInnerHeredocs(substitution syntax.Node) {
	if text := w.src.of(substitution); !w.charge(len(text)/16) || !strings.Contains(text, "<<") {
		return
	}
	for node := range syntax.Preorder(substitution) {
		if r, ok := node.(*syntax.Redirect); ok && r.ClosePos.After(substitution.End()) {
			w.hide("a heredoc that outlasts its substitution")
		}
	}
}

// closesEarly reports whether bash 3, which macOS ships and which looks for the end of a
// substitution without regard to heredocs, might find it in body.
func closesEarly(body string) bool {
	depth, quoted := 0, false
	for _, r := range body {
		switch {
		case r == '(' && !quoted:
			depth++
		case r == ')':
			depth--
		case strings.ContainsRune("'\"`\\#", r):
			quoted = true
		}
		if depth < 0 {
			return true
		}
	}
	return false
}

// checkBackquotes accepts only text in which bash finds the same closing backquote as the parser.
func (w *walker) checkBackquotes(s *syntax.CmdSubst) {
	if text := w.src.of(s); !w.spend(len(text)) || strings.Count(text, "`") != 2 || containsAmong(text, `\ # <<`) {
		w.hide("backquotes around an escape, a comment or a heredoc")
	}
}

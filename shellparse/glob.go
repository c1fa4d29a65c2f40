package shellparse

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

// A glob or a brace expansion past these limits is an argument that is not known.
const (
	maxMatches = 1000
	maxScanned = 50_000 // folder entries, for the whole line
	maxBraces  = 16
	maxPattern = 1024
)

// braces returns the alternatives that brace expansion makes of a word, if they are certain.
func (c *command) braces(node *syntax.Word) (alternatives [][]syntax.WordPart, ok bool) {
	bare := bareText(node.Parts)
	_, inside, _ := strings.Cut(bare, "{")
	inside = inside[:max(strings.LastIndexByte(inside, '}'), 0)]
	if !strings.Contains(inside, ",") && !hasSequence(bare) {
		return [][]syntax.WordPart{node.Parts}, true
	}
	split := &syntax.Word{Parts: slices.Clone(node.Parts)}
	if strings.ContainsAny(bare, `$\`) || strings.Count(bare, "{") > maxBraces || !syntax.SplitBraces(split) || !plainBraces(split) {
		c.w.hide("braces that are not understood")
		return nil, false
	}
	for alternative, err := range expand.BracesSeq(&expand.Config{}, split) {
		if err != nil || len(alternatives) == maxMatches || !c.w.spend(len(bare)) {
			return nil, false
		}
		parts, ok := joinLiterals(alternative.Parts)
		if !ok {
			c.w.hide("braces that extend a variable's name")
			return nil, false
		}
		alternatives = append(alternatives, parts)
	}
	return alternatives, true
}

// bareText is the unquoted text of a word, with a stand-in for each other part.
func bareText(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			text.WriteString(lit.Value)
		} else {
			text.WriteByte('_')
		}
	}
	return text.String()
}

func hasSequence(text string) bool {
	_, text, _ = strings.Cut(text, "{")
	for piece := range strings.SplitSeq(text, "{") {
		if inside, _, closed := strings.Cut(piece, "}"); closed && strings.Contains(inside, "..") {
			return true
		}
	}
	return false
}

// plainBraces rejects stray braces, and sequences that are padded or pass through punctuation.
func plainBraces(node *syntax.Word) bool {
	for _, part := range node.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if strings.ContainsAny(part.Value, "{}") {
				return false
			}
		case *syntax.BraceExp:
			if part.Sequence && !plainSequence(part.Elems) || slices.ContainsFunc(part.Elems, func(w *syntax.Word) bool { return !plainBraces(w) }) {
				return false
			}
		}
	}
	return true
}

func plainSequence(ends []*syntax.Word) bool {
	from, to := ends[0].Lit(), ends[1].Lit()
	if len(ends) != 2 || len(from+to) > 12 {
		return false
	}
	padded := len(from) > 1 && from[0] == '0' || len(to) > 1 && to[0] == '0'
	return madeOf(from+to, digits) && !padded || madeOf(from+to, lowerCase) || madeOf(from+to, upperCase)
}

// joinLiterals merges neighbouring text. It fails where text would run on from a $name.
func joinLiterals(parts []syntax.WordPart) (joined []syntax.WordPart, ok bool) {
	for _, part := range parts {
		lit, isLit := part.(*syntax.Lit)
		if isLit && lit.Value == "" {
			continue
		}
		if isLit && len(joined) > 0 {
			switch last := joined[len(joined)-1].(type) {
			case *syntax.Lit:
				joined[len(joined)-1] = &syntax.Lit{Value: last.Value + lit.Value}
				continue
			case *syntax.ParamExp:
				if last.Short && madeOf(lit.Value[:1], nameBytes) {
					return nil, false
				}
			}
		}
		joined = append(joined, part)
	}
	return joined, true
}

// glob returns the names that match a pattern in any folder that the shell may be in, or the word
// itself when there is none.
func (c *command) glob(a word, glob string) []word {
	if !pattern.HasMeta(glob, 0) {
		return []word{a}
	}
	a.head = strings.IndexAny(a.text, "*?[")
	base := a.text[:strings.LastIndexByte(a.text[:a.head], '/')+1] + "."
	if !c.lost && !c.anywhere(base, isDir) { // as for a URL with a query
		return []word{literal(a.text)}
	}
	c.path(literal(base), List)
	var names []string
	certain := len(glob) <= maxPattern && !strings.Contains(a.text[a.head:], "//") && (!c.lost || isAbsolute(a.text))
	for _, dir := range c.dirs {
		if certain {
			var found []string
			found, certain = c.w.match(dir, glob)
			names = append(names, found...)
		}
	}
	switch {
	case !certain:
		a.unknown, a.splits = true, true
		return []word{a}
	case len(names) == 0:
		return []word{literal(a.text)}
	}
	slices.Sort(names)
	return literals(slices.Compact(names))
}

// match expands a pattern one name at a time, and reports whether it stayed within the limits.
func (w *walker) match(dir, glob string) (names []string, certain bool) {
	names = []string{""}
	pieces := strings.Split(glob, "/")
	for i, piece := range pieces {
		end := "/"
		if i == len(pieces)-1 {
			end = ""
		}
		var next []string
		if !pattern.HasMeta(piece, 0) {
			for _, name := range names {
				next = append(next, name+unescape(piece)+end)
			}
		} else if next, certain = w.matchIn(dir, names, piece, end); !certain {
			return nil, false
		}
		names = next
	}
	return slices.DeleteFunc(names, func(name string) bool {
		w.spend(lookupWork)
		path := w.absolute(dir, name)
		if strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/.") || strings.HasSuffix(name, "/..") {
			return !isDir(path)
		}
		return !exists(path)
	}), true
}

func (w *walker) matchIn(dir string, parents []string, piece, end string) (names []string, certain bool) {
	const compileWork = 2048
	expr, err := pattern.Regexp(piece, pattern.EntireString)
	if err != nil || !plainBrackets(piece) || !w.spend(compileWork) {
		return nil, false
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, false
	}
	dotted := strings.HasPrefix(piece, ".")
	for _, parent := range parents {
		for _, name := range w.entries(w.absolute(dir, parent)) {
			if (dotted || name[0] != '.') && re.MatchString(name) {
				names = append(names, parent+name+end)
			}
		}
		if len(names) > maxMatches || w.scanned > maxScanned {
			return nil, false
		}
	}
	return names, true
}

// plainBrackets rejects the bracket expressions that the pattern library and bash read differently.
func plainBrackets(piece string) bool {
	return !strings.Contains(piece, "[") || !containsAmong(piece, `\ [. [= [] [!] [^]`)
}

// entries lists a folder, as far as the line's allowance goes.
func (w *walker) entries(dir string) []string {
	const openCost = 16
	if w.scanned += openCost; w.scanned > maxScanned || !isDir(dir) { // opening a FIFO would block
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(maxScanned - w.scanned + 1) // bash too takes what it can read
	w.scanned += len(names)
	return names
}

func unescape(piece string) string {
	var text strings.Builder
	for i := 0; i < len(piece); i++ {
		if piece[i] == '\\' && i+1 < len(piece) {
			i++
		}
		text.WriteByte(piece[i])
	}
	return text.String()
}

package policy

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxGlobs bounds the globs that the braces and stars of one path pattern stand for.
const maxGlobs = 256

// globBudget counts the bytes that all patterns together take once they are spelt out, since a short
// file of rules with braces, which any clone may bring, stands for millions of globs.
type globBudget int

var errTooManyGlobs = errors.New("the path patterns up to this one have too many alternatives; use fewer braces, or name folders")

// spend adds a pattern, and reports whether there was room for it.
func (b *globBudget) spend(pattern string) bool {
	const limit, perGlob = 4 << 20, 64
	for _, glob := range alternatives(pattern) {
		*b += globBudget(perGlob + len(glob))
	}
	return *b <= limit
}

func checkPathPattern(pattern string) error {
	switch pattern = nativePattern(pattern); {
	case pattern == "":
		return errors.New("it is empty")
	case strings.HasPrefix(pattern, "!"):
		return errors.New(`a pattern can't be negated; narrow the other rule, or write \! for a name that starts with one`)
	case strings.HasSuffix(pattern, ":*"):
		return fmt.Errorf(":* belongs to Bash rules; did you mean %q?", strings.TrimRight(pattern, ":*/")+"/**")
	case pattern[0] == '~' && pattern != "~" && pattern[1] != '/':
		return errors.New(`~ stands only for your own HOME; start at the root with //, or write \~ for a name that starts with one`)
	case pattern[0] == '$' && strings.Contains(pattern, "/") && !strings.HasPrefix(pattern, "$HOME/"):
		return errors.New(`variables are not expanded; start with ~/ for HOME or // for the root, or write \$ for a dollar sign`)
	case pattern[0] == '"' || pattern[0] == '\'':
		return errors.New("write the path without quotes; spaces need none")
	case backslashed(pattern):
		return errors.New("a backslash only quotes the next sign; separate folders with /")
	case len(alternatives(pattern)) == 0:
		return fmt.Errorf("it has more than %d alternatives; split it into several rules", maxGlobs)
	}
	return nil
}

// backslashed reports whether a backslash stands before a letter, a digit, a dot, ** or the end,
// where it can only be meant to separate folders.
func backslashed(pattern string) bool {
	for _, after := range strings.Split(strings.ReplaceAll(pattern, `\\`, "/"), `\`)[1:] {
		if next, _ := utf8.DecodeRuneInString(after); unicode.IsLetter(next) || unicode.IsDigit(next) || next == '.' || after == "" || strings.HasPrefix(after, "**") {
			return true
		}
	}
	return false
}

// anchor splits a path pattern into the folder that it starts at, and the rest.
func (p places) anchor(pattern string) (base, rest string) {
	if strings.HasSuffix(pattern, "/") || pattern == "." || pattern == "~" {
		pattern = strings.TrimSuffix(pattern, "/") + "/**"
		if bareName(strings.TrimSuffix(pattern, "/**")) {
			return p.Workspace, "**/" + pattern
		}
	}
	for _, start := range [][2]string{{"//", ""}, {"~/", p.Home}, {"$HOME/", p.Home}} {
		if rest, ok := strings.CutPrefix(pattern, start[0]); ok {
			return start[1], rest
		}
	}
	if bareName(pattern) {
		return p.Workspace, "**/" + pattern
	}
	return p.Workspace, pattern
}

func bareName(pattern string) bool {
	return !strings.Contains(pattern, "/") && !slices.Contains([]string{"", ".", "..", "~", "$HOME"}, pattern)
}

// globs returns the absolute doublestar globs that a path pattern stands for.
func (p places) globs(pattern string) []string {
	base, rest := p.anchor(nativePattern(pattern))
	var globs []string
	for _, glob := range alternatives(rest) {
		globs = append(globs, rooted(base, glob))
	}
	return globs
}

// rooted joins a folder and a glob. Without a folder, the glob starts at the root, or at its own drive.
func rooted(base, glob string) string {
	if base == "" && !hasDrive(glob) {
		base = "/"
	}
	return path.Join(escapeGlob(base), glob)
}

// alternatives spells a pattern out as globs with no braces, in which ** is always a whole segment.
// Brackets and braces are also read as they stand, since app/[id] is a common name for a folder.
// It returns nil if there are too many.
func alternatives(pattern string) []string {
	var done []string
	todo := []string{pattern, literalBrackets(pattern)}
	if todo[0] == todo[1] {
		todo = todo[:1]
	}
	for steps := 0; len(todo) > 0; steps++ {
		if len(done)+len(todo) > maxGlobs || steps > 8*maxGlobs {
			return nil
		}
		glob := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if more := splitBraces(glob); more != nil {
			todo = append(todo, more...)
		} else if more := splitDoubleStar(glob); more != nil {
			todo = append(todo, more...)
		} else if _, _, err := translate(glob); err == nil {
			done = append(done, glob)
		}
	}
	return done
}

// unescaped yields the offsets of the bytes of a glob that no backslash quotes.
func unescaped(glob string) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for i := 0; i < len(glob); i++ {
			if glob[i] == '\\' {
				i++
			} else if !yield(i, glob[i]) {
				return
			}
		}
	}
}

func literalBrackets(glob string) string {
	var out strings.Builder
	last := 0
	for i, c := range unescaped(glob) {
		if strings.IndexByte("[]{}", c) >= 0 {
			out.WriteString(glob[last:i] + `\`)
			last = i
		}
	}
	return out.String() + glob[last:]
}

// splitBraces expands the first innermost pair of braces, if there is one.
func splitBraces(glob string) []string {
	var cuts []int
	for i, c := range unescaped(glob) {
		switch {
		case c == '{':
			cuts = []int{i}
		case c == ',' && cuts != nil:
			cuts = append(cuts, i)
		case c == '}' && cuts != nil:
			var globs []string
			for n, end := range append(cuts[1:], i) {
				globs = append(globs, glob[:cuts[0]]+glob[cuts[n]+1:end]+glob[i+1:])
			}
			return globs
		}
	}
	return nil
}

// splitDoubleStar rewrites the first ** that shares its segment, as in src/**.go.
func splitDoubleStar(glob string) []string {
	for i, c := range unescaped(glob) {
		if c != '*' || !strings.HasPrefix(glob[i:], "**") {
			continue
		}
		before, after := glob[:i], strings.TrimLeft(glob[i:], "*")
		if len(before)+2+len(after) == len(glob) && (before == "" || before[i-1] == '/') && (after == "" || after[0] == '/') {
			continue
		}
		return []string{before + "*" + after, before + "*/**/*" + after}
	}
	return nil
}

// translate turns a glob into a regular expression, and into its text with a wildcard in place of
// all that is not literal.
func translate(glob string) (expr, skeleton string, err error) {
	var out, bones strings.Builder
	for rest := glob; rest != ""; {
		size, piece, bone := 1, "", wildcard
		switch {
		case rest == "/**" || strings.HasPrefix(rest, "/**/"):
			size, piece, bone = 3, "(?:/.*)?", "/"+wildcard
		case rest[0] == '*':
			piece = "[^/]*"
		case rest[0] == '?':
			piece = "[^/]"
		case rest[0] == '[':
			size = strings.IndexByte(rest, ']') + 1
			if piece = class(rest[:size]); piece == "" {
				return "", "", errors.New("bad character class")
			}
		case rest[0] == '{' || rest[0] == '}' || rest == `\`:
			return "", "", errors.New("unmatched brace or backslash")
		case rest[0] == '\\':
			size, piece, bone = 2, regexp.QuoteMeta(rest[1:2]), rest[1:2]
		default:
			if size = strings.IndexAny(rest[1:], `/*?[{}\`) + 1; size == 0 {
				size = len(rest)
			}
			piece, bone = regexp.QuoteMeta(rest[:size]), rest[:size]
		}
		out.WriteString(piece)
		bones.WriteString(bone)
		rest = rest[size:]
	}
	return out.String(), bones.String(), nil
}

// class translates a bracket expression, or returns "" if it is none.
func class(brackets string) string {
	if len(brackets) < 3 || strings.ContainsAny(brackets[1:], `/\[`) {
		return ""
	}
	if brackets[1] == '!' || brackets[1] == '^' {
		brackets = "[^" + brackets[2:len(brackets)-1] + "/]"
	}
	if _, err := regexp.Compile(brackets); err != nil || brackets == "[^/]" {
		return ""
	}
	return brackets
}

func escapeGlob(name string) string {
	var out strings.Builder
	for _, c := range []byte(name) {
		if strings.IndexByte(`\*?[]{}`, c) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(c)
	}
	return out.String()
}

// literalStart splits a glob after its last whole segment that has no wildcard before it.
func literalStart(glob string) (folder, rest string) {
	_, skeleton, _ := translate(glob)
	before, _, wild := strings.Cut(skeleton, wildcard)
	if !wild {
		return skeleton, ""
	}
	depth := strings.Count(before, "/")
	return before[:strings.LastIndexByte(before, '/')+1], strings.SplitN(glob, "/", depth+1)[depth]
}

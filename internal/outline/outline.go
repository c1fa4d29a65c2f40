// Package outline names what a line of source declares. It goes by keywords and layout, so that it
// needs no parser, serves most languages, and works on code that doesn't compile.
package outline

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// maxIndent lets in the members of a class inside a namespace, but little from inside functions.
const maxIndent = 8

const modifiers = "export default declare abstract async pub pub(crate) pub(super) unsafe extern public private protected " +
	"internal static final sealed open override data partial inline suspend local typedef"

// Language tells how one kind of file declares things. It keeps state from line to line.
type Language struct {
	keywords []string
	// values are keywords that count only at the top level.
	values []string
	// signatures is set where a function has no keyword.
	signatures bool
	markdown   bool
	fenced     bool
}

// For returns the language of a file, or nil if it has no outline.
func For(path string) *Language {
	words := strings.Fields
	switch strings.ToLower(filepath.Ext(path)) {
	case ".go":
		return &Language{values: words("func type var const")}
	case ".py", ".pyi":
		return &Language{keywords: words("def class")}
	case ".rb", ".ex", ".exs":
		return &Language{keywords: words("def defp class module defmodule")}
	case ".rs":
		return &Language{keywords: words("fn struct enum trait impl mod macro_rules!"), values: words("type const")}
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".vue", ".svelte":
		return &Language{keywords: words("function class interface enum namespace"), values: words("type const let var"), signatures: true}
	case ".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".java", ".cs", ".dart":
		return &Language{keywords: words("class interface enum record namespace"), values: words("struct union"), signatures: true}
	case ".kt", ".kts", ".swift", ".scala", ".php", ".lua", ".zig", ".pl", ".proto":
		return &Language{keywords: words("fun func fn def sub function class struct enum interface protocol extension trait object message service rpc")}
	case ".sh", ".bash", ".zsh":
		return &Language{keywords: words("function"), signatures: true}
	case ".md", ".markdown", ".mdx":
		return &Language{markdown: true}
	}
	return nil
}

// Declaration returns what the next line declares, such as "func Open", or "".
func (l *Language) Declaration(line string) string {
	if l.markdown {
		return l.heading(line)
	}
	text := strings.TrimLeft(line, " \t")
	indent := len(line) - len(text) + 3*strings.Count(line[:len(line)-len(text)], "\t")
	if indent > maxIndent {
		return ""
	}
	word, rest, _ := strings.Cut(text, " ")
	for rest != "" && isOneOf(word, modifiers) {
		word, rest, _ = strings.Cut(rest, " ")
	}
	if strings.HasPrefix(word, "impl<") {
		word = "impl"
	}
	if slices.Contains(l.keywords, word) || indent == 0 && slices.Contains(l.values, word) {
		if name := declaredName(word, rest); name != "" {
			return word + " " + name
		}
	}
	if l.signatures {
		return signature(strings.TrimSpace(text), indent)
	}
	return ""
}

func (l *Language) heading(line string) string {
	if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
		l.fenced = !l.fenced
	}
	if l.fenced || !strings.HasPrefix(line, "#") || !strings.HasPrefix(strings.TrimLeft(line, "#"), " ") {
		return ""
	}
	return strings.TrimSpace(line)
}

func declaredName(keyword, rest string) string {
	if keyword == "impl" {
		return strings.TrimRight(rest, " {}")
	}
	if receiver, method, ok := strings.Cut(rest, ") "); ok && keyword == "func" && strings.HasPrefix(rest, "(") {
		receiver, _, _ = strings.Cut(receiver, "[")
		return receiver[strings.LastIndexAny(receiver, "( *")+1:] + "." + identifier(method)
	}
	return identifier(rest)
}

// signature recognises a function's head in the languages that descend from C.
func signature(text string, indent int) string {
	before, _, ok := strings.Cut(text, "(")
	opens := strings.HasSuffix(text, "{") && !strings.Contains(text, "=>") && !strings.Contains(text, "function")
	words := strings.Fields(before)
	if !ok || len(words) == 0 || identifier(before) == "" || strings.ContainsAny(before, `=."`) ||
		isOneOf(words[0], "if for foreach while switch catch return else do try using lock synchronized new await throw case") {
		return ""
	}
	// Without its brace, only a head with a type is told from a call.
	if !opens && (len(words) < 2 || strings.HasSuffix(text, ";") || indent > 0 && !isOneOf(words[0], modifiers)) {
		return ""
	}
	return strings.TrimLeft(words[len(words)-1], "*&") + "()"
}

func identifier(text string) string {
	end := strings.IndexFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_$.", r)
	})
	if end < 0 {
		return text
	}
	return text[:end]
}

func isOneOf(word, list string) bool {
	for each := range strings.SplitSeq(list, " ") {
		if each == word {
			return true
		}
	}
	return false
}

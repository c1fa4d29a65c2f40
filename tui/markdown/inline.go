package markdown

import (
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	extast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"

	"github.com/belay-agent/belay/tui/styled"
)

// inlineParser takes every line for a paragraph.
var inlineParser = sync.OnceValue(func() parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewRawHTMLParser(), 400),
			util.Prioritized(parser.NewEmphasisParser(), 500),
			util.Prioritized[parser.InlineParser](strikethrough{}, 500),
		),
	)
})

// inline styles the emphasis, code and links of one line.
func inline(line string, style styled.Style) styled.Line {
	if !strings.ContainsAny(line, "*_`[<\\&~") {
		return styled.Of(style, line)
	}
	return inlines(line, style)[0]
}

// inlines styles lines whose markup may run from one into the next. A break inside a link's target is lost.
func inlines(lines string, style styled.Style) []styled.Line {
	w := writer{source: []byte(lines), lines: make([]styled.Line, 1)}
	w.children(inlineParser().Parse(w.source), style)
	return w.lines
}

// leftOpen reports whether text seems to end inside emphasis or code.
func leftOpen(text string) bool {
	return slices.ContainsFunc([]string{"**", "*", "__", "_", "`", "~~"}, func(mark string) bool { return strings.Count(text, mark)%2 == 1 })
}

// writer turns parsed text into lines.
type writer struct {
	source []byte
	lines  []styled.Line
}

func (w *writer) last() *styled.Line { return &w.lines[len(w.lines)-1] }

func (w *writer) add(style styled.Style, text string) { *w.last() = w.last().Add(style, text) }

// raw adds source text, with its line breaks.
func (w *writer) raw(style styled.Style, source string) {
	for line := range strings.Lines(source) {
		line, broken := strings.CutSuffix(line, "\n")
		if w.add(style, line); broken {
			w.lines = append(w.lines, nil)
		}
	}
}

func (w *writer) children(parent ast.Node, style styled.Style) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			w.text(n, style)
		case *ast.CodeSpan:
			w.raw(style.With(styled.Info), w.code(n))
		case *ast.Emphasis:
			w.children(n, style|styled.Italic)
		case *ast.Strong:
			w.children(n, style|styled.Bold)
		case *extast.Strikethrough:
			w.children(n, style|styled.Strike)
		case *ast.Link:
			w.link(n, style|styled.Underline, n.Destination.Value(w.source))
		case *ast.Image:
			w.link(n, style|styled.Italic, n.Destination.Value(w.source))
		case *ast.AutoLink:
			w.add(style|styled.Underline, n.Label.Value(w.source))
		case *ast.RawHTML:
			w.raw(style, n.Value.Str(w.source))
		default:
			w.children(n, style)
		}
	}
}

func (w *writer) text(n *ast.Text, style styled.Style) {
	w.add(style, n.Value.Value(w.source))
	if n.SoftLineBreak() || n.HardLineBreak() {
		w.lines = append(w.lines, nil)
	}
}

// code is the text of a span. Its value has blanks for line breaks, so that of several lines is read from the source.
func (w *writer) code(n *ast.CodeSpan) string {
	if source := n.Value.Str(w.source); strings.Contains(source, "\n") {
		return source
	}
	return n.Value.Value(w.source)
}

// link always shows where a link leads, so that its text can't pass for another address.
func (w *writer) link(label ast.Node, style styled.Style, target string) {
	lines, before := len(w.lines), w.last().String()
	if w.children(label, style); len(w.lines) > lines || w.last().String() != before+target {
		w.add(styled.Dim, " ("+target+")")
	}
}

// strikethrough parses ~~text~~. Unlike goldmark's extension it leaves one tilde alone, which usually
// means home or "about".
type strikethrough struct{}

func (strikethrough) Trigger() []byte                           { return []byte{'~'} }
func (strikethrough) IsDelimiter(b byte) bool                   { return b == '~' }
func (strikethrough) CanOpenCloser(a, b *parser.Delimiter) bool { return a.Char == b.Char }
func (strikethrough) OnMatch(int) ast.Node                      { return extast.NewStrikethrough() }

func (s strikethrough) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	return parser.ParseDelimiter(block, 2, s, pc)
}

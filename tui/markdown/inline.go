package markdown

import (
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/belay-agent/belay/tui/styled"
)

// inlineParser takes every line for a paragraph. It leaves out goldmark's extension package, whose
// regular expressions would be compiled at every start of the program.
var inlineParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
		parser.WithInlineParsers(append(parser.DefaultInlineParsers(), util.Prioritized(strikethrough{}, 500))...),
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
	w.children(inlineParser().Parse(text.NewReader(w.source)), style)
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
func (w *writer) raw(style styled.Style, source []byte) {
	for line := range strings.Lines(string(source)) {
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
			w.children(n, style.With(styled.Info))
		case *ast.Emphasis:
			w.children(n, style|[...]styled.Style{1: styled.Italic, 2: styled.Bold}[n.Level])
		case *extast.Strikethrough:
			w.children(n, style|styled.Strike)
		case *ast.Link:
			w.link(n, style|styled.Underline, string(n.Destination))
		case *ast.Image:
			w.link(n, style|styled.Italic, string(n.Destination))
		case *ast.AutoLink:
			w.add(style|styled.Underline, string(n.Label(w.source)))
		case *ast.RawHTML:
			w.raw(style, n.Segments.Value(w.source))
		default:
			w.children(n, style)
		}
	}
}

func (w *writer) text(n *ast.Text, style styled.Style) {
	if value := n.Value(w.source); n.IsRaw() {
		w.raw(style, value)
	} else {
		w.add(style, string(util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(value)))))
	}
	if n.SoftLineBreak() || n.HardLineBreak() {
		w.lines = append(w.lines, nil)
	}
}

// link always shows where a link leads, so that its text can't pass for another address.
func (w *writer) link(label ast.Node, style styled.Style, target string) {
	lines, before := len(w.lines), w.last().String()
	if w.children(label, style); len(w.lines) > lines || w.last().String() != before+target {
		w.add(styled.Dim, " ("+target+")")
	}
}

// strikethrough parses ~~text~~. One tilde is left alone, as it usually means home or "about".
type strikethrough struct{}

func (strikethrough) Trigger() []byte                           { return []byte{'~'} }
func (strikethrough) IsDelimiter(b byte) bool                   { return b == '~' }
func (strikethrough) CanOpenCloser(a, b *parser.Delimiter) bool { return a.Char == b.Char }
func (strikethrough) OnMatch(int) ast.Node                      { return extast.NewStrikethrough() }

func (s strikethrough) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	line, segment := block.PeekLine()
	d := parser.ScanDelimiter(line, block.PrecendingCharacter(), 2, s)
	if d == nil {
		return nil
	}
	d.Segment = segment.WithStop(segment.Start + d.OriginalLength)
	block.Advance(d.OriginalLength)
	pc.PushDelimiter(d)
	return d
}

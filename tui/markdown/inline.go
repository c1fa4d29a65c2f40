package markdown

import (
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
	source := []byte(line)
	return children(nil, inlineParser().Parse(text.NewReader(source)), source, style)
}

func children(out styled.Line, parent ast.Node, source []byte, style styled.Style) styled.Line {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch n := node.(type) {
		case *ast.Text:
			value := n.Value(source)
			if !n.IsRaw() {
				value = util.UnescapePunctuations(util.ResolveEntityNames(util.ResolveNumericReferences(value)))
			}
			out = out.Add(style, string(value))
		case *ast.CodeSpan:
			out = children(out, n, source, style.With(styled.Info))
		case *ast.Emphasis:
			out = children(out, n, source, style|[...]styled.Style{1: styled.Italic, 2: styled.Bold}[n.Level])
		case *extast.Strikethrough:
			out = children(out, n, source, style|styled.Strike)
		case *ast.Link:
			out = link(out, children(nil, n, source, style|styled.Underline), string(n.Destination))
		case *ast.Image:
			out = link(out, children(nil, n, source, style|styled.Italic), string(n.Destination))
		case *ast.AutoLink:
			out = out.Add(style|styled.Underline, string(n.Label(source)))
		case *ast.RawHTML:
			out = out.Add(style, string(n.Segments.Value(source)))
		default:
			out = children(out, n, source, style)
		}
	}
	return out
}

// link always shows where a link leads, so that its text can't pass for another address.
func link(out, label styled.Line, target string) styled.Line {
	out = append(out, label...)
	if label.String() == target {
		return out
	}
	return out.Add(styled.Dim, " ("+target+")")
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

package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
)

// A small page can be made to take any time and memory to convert. These bound what multiplies.
const (
	// maxTags is where a page is cut.
	maxTags = 100_000
	// maxDepth is how deep elements nest, and maxIndents how deep lists and quotations do.
	maxDepth, maxIndents = 48, 6
	maxAttribute         = 1000
	// maxNodes allows for the elements that the parser adds.
	maxNodes = 4 * maxTags
)

// toMarkdown gives up when ctx ends, because neither the parser nor the converter can be stopped.
func toMarkdown(ctx context.Context, page io.Reader, from *url.URL) (string, error) {
	type outcome struct {
		text string
		err  error
	}
	done := make(chan outcome, 1)
	go func() {
		result := outcome{err: errors.New("the page's HTML could not be converted")}
		defer func() {
			_ = recover() // a stranger's page must not be able to end the session
			done <- result
		}()
		result.text, result.err = convert(page, from)
	}()
	select {
	case result := <-done:
		return result.text, result.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func convert(page io.Reader, from *url.URL) (string, error) {
	s := simplifier{from: from, linkRoom: MaxSize}
	s.copy(html.NewTokenizer(page))
	root, err := html.Parse(&s.out)
	if err != nil {
		return "", err
	}
	if !affordable(root) {
		return "", errors.New("the page's HTML is too tangled to convert")
	}
	flatten(root, 0, 0)
	c := converter.NewConverter(converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin()))
	for _, tag := range []string{"svg", "template"} {
		c.Register.TagType(tag, converter.TagTypeRemove, converter.PriorityStandard)
	}
	c.Register.RendererFor("table", converter.TagTypeBlock, renderTable, converter.PriorityEarly)
	c.Register.RendererFor("tr", converter.TagTypeBlock, renderRow, converter.PriorityEarly)
	text, err := c.ConvertNode(root)
	if s.title != "" {
		text = append([]byte("Title: "+s.title+"\n\n"), text...)
	}
	if s.tags > maxTags {
		text = append(text, "\n\n[The rest of the page is left out]"...)
	}
	return string(text), err
}

// simplifier copies a page without what Markdown has no use for. The parser reopens each unclosed
// tag of emphasis in every later paragraph, unless it looks like others, so those lose their attributes.
type simplifier struct {
	from           *url.URL
	out            bytes.Buffer
	title          string
	tags, linkRoom int
}

func (s *simplifier) copy(tokens *html.Tokenizer) {
	for previous := ""; s.tags <= maxTags; {
		switch tokens.Next() {
		case html.ErrorToken:
			return
		case html.StartTagToken, html.SelfClosingTagToken:
			tag := tokens.Token()
			s.tags, previous = s.tags+1, tag.Data
			if tag.Attr = s.attributes(tag); !slices.Contains([]string{"big", "small", "font", "nobr", "u"}, tag.Data) {
				s.out.WriteString(tag.String())
			}
		case html.TextToken:
			if s.out.Write(tokens.Raw()); previous == "title" && s.title == "" {
				s.title = strings.Join(strings.Fields(string(tokens.Text())), " ")
			}
		case html.EndTagToken:
			s.out.Write(tokens.Raw())
			previous = ""
		}
	}
}

func (s *simplifier) attributes(tag html.Token) (kept []html.Attribute) {
	for _, attr := range tag.Attr {
		switch tag.Data + " " + attr.Key {
		case "a href", "img src":
			kept = append(kept, html.Attribute{Key: attr.Key, Val: s.link(attr.Val)})
		case "img alt", "ol start", "pre class":
			kept = append(kept, html.Attribute{Key: attr.Key, Val: attr.Val[:min(len(attr.Val), maxAttribute)]})
		}
	}
	return kept
}

// link makes an address absolute. Inline images are dropped: they are long, and say nothing to a reader.
func (s *simplifier) link(address string) string {
	if s.linkRoom <= 0 || len(address) > maxAttribute || strings.HasPrefix(address, "data:") {
		return ""
	}
	target, err := s.from.Parse(strings.TrimSpace(address))
	if err != nil {
		return ""
	}
	target.User = nil
	s.linkRoom -= len(target.String())
	return target.String()
}

// affordable reports whether the parser's repairs, which copy elements, left the page a sane size.
func affordable(root *html.Node) bool {
	nodes, attributes := 0, 0
	for node := range root.Descendants() {
		nodes++
		for _, attr := range node.Attr {
			attributes += len(attr.Val)
		}
	}
	return nodes <= maxNodes && attributes <= 2*MaxSize
}

// flatten turns the elements that are nested too deeply into ones that cost nothing.
func flatten(node *html.Node, depth, indents int) {
	if node.Type == html.ElementNode {
		if node.Data == "blockquote" || node.Data == "ul" || node.Data == "ol" {
			if indents++; indents > maxIndents {
				node.Data = "div"
			}
		}
		if depth > maxDepth && node.FirstChild != nil && node.Data != "script" && node.Data != "style" && node.Data != "pre" {
			node.Data = "span"
			node.AppendChild(&html.Node{Type: html.TextNode, Data: " "})
		}
	}
	for child := range node.ChildNodes() {
		flatten(child, depth+1, indents)
	}
}

func renderTable(ctx converter.Context, w converter.Writer, table *html.Node) converter.RenderStatus {
	fmt.Fprint(w, "\n\n")
	ctx.RenderChildNodes(ctx, w, table)
	fmt.Fprint(w, "\n\n")
	return converter.RenderSuccess
}

// renderRow leaves cells unpadded and unspanned: the library's own tables grow with rows times columns.
func renderRow(ctx converter.Context, w converter.Writer, row *html.Node) converter.RenderStatus {
	for cell := range row.ChildNodes() {
		if cell.Type == html.ElementNode {
			var text bytes.Buffer
			ctx.RenderChildNodes(ctx, &text, cell)
			fmt.Fprintf(w, "| %s ", bytes.TrimSpace(text.Bytes()))
		}
	}
	fmt.Fprint(w, "|\n")
	return converter.RenderSuccess
}

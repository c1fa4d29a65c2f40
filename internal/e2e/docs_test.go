package e2e

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy/layers"
)

const docsRoot = "../.."

// docsPage is what the tests need of a Markdown file.
type docsPage struct {
	name                  string
	links, anchors, spans []string
	blocks                []docsBlock
}

type docsBlock struct{ language, text string }

func docsPages(t *testing.T) (pages []docsPage) {
	err := fs.WalkDir(os.DirFS(docsRoot), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "testdata", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case strings.HasSuffix(name, ".md"):
			pages = append(pages, docsRead(t, name))
		}
		return nil
	})
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	return pages
}

func docsRead(t *testing.T, name string) docsPage {
	page, source := docsPage{name: name}, []byte(testenv.Read(t, docsRoot, name))
	root := parser.New(parser.WithExtensions(extension.NewTableParser())).Parse(source)
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Link:
			page.links = append(page.links, n.Destination.Value(source))
		case *ast.Image:
			page.links = append(page.links, n.Destination.Value(source))
		case *ast.Heading:
			page.anchor(docsText(n, source))
		case *ast.CodeSpan:
			page.spans = append(page.spans, docsText(n, source))
		case *ast.CodeBlock:
			language, _ := n.Language(source)
			page.blocks = append(page.blocks, docsBlock{language, n.Value.Str(source)})
		}
		return ast.WalkContinue, nil
	})
	return page
}

func docsText(node ast.Node, source []byte) (all string) {
	switch leaf := node.(type) {
	case *ast.Text:
		return leaf.Value.Value(source)
	case *ast.CodeSpan:
		return leaf.Value.Value(source)
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += docsText(child, source)
	}
	return all
}

// anchor names a heading as GitHub does.
func (p *docsPage) anchor(heading string) {
	base := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	name := base
	for n := 1; slices.Contains(p.anchors, name); n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	p.anchors = append(p.anchors, name)
}

// examples returns the text of the page's blocks in these languages.
func (p docsPage) examples(languages ...string) (texts []string) {
	for _, block := range p.blocks {
		if slices.Contains(languages, block.language) {
			texts = append(texts, block.text)
		}
	}
	return texts
}

func TestDocsLinksResolve(t *testing.T) {
	t.Parallel()
	for _, page := range docsPages(t) {
		for _, link := range page.links {
			to, err := url.Parse(link)
			if err != nil {
				t.Errorf("%s: %v", page.name, err)
				continue
			}
			target := page.name
			if to.Path != "" {
				target = filepath.Join(filepath.Dir(page.name), to.Path)
			}
			switch _, err := os.Stat(filepath.Join(docsRoot, target)); {
			case to.IsAbs():
			case err != nil:
				t.Errorf("%s links to %s, which doesn't exist", page.name, link)
			case to.Fragment != "" && !slices.Contains(docsRead(t, target).anchors, to.Fragment):
				t.Errorf("%s links to %s, but there is no such heading", page.name, link)
			}
		}
	}
}

func TestDocsConfigExamplesLoad(t *testing.T) {
	t.Parallel()
	for _, page := range docsPages(t) {
		for _, example := range page.examples("json", "jsonc") {
			if strings.HasPrefix(example, `"`) { // one key of a file
				example = "{" + example + "}"
			}
			t.Run(page.name, func(t *testing.T) { docsLoad(t, example) })
		}
	}
}

// docsLoad gives an example to belay as the kind of file whose keys it has.
func docsLoad(t *testing.T, example string) {
	w, tools := newWorld(t, "example.json", example), layers.File{}
	asTools, asSettings := jsonc.Strict("tools", []byte(example), &tools), jsonc.Strict("settings", []byte(example), new(config.Settings))
	var o outcome
	switch table := regexp.MustCompile(`^// (\S+_test\.json[cl]?)\n`).FindStringSubmatch(example); {
	case table != nil:
		w.write(table[1], example)
		o = w.tools(`{"permissions": {"deny": ["Bash(git push --force:*)", "Edit(go.sum)"]}}`).run(0, "policy", "test")
	case asTools == nil && len(tools.Bundles) > 0: // loading it would fetch them
	case asTools == nil:
		o = w.run(0, "policy", "show", "--tools", "example.json")
	case asSettings == nil:
		o = w.run(0, "settings", "--settings", "example.json")
	case jsonc.Strict("ui", []byte(example), new(config.UI)) == nil:
		o = w.run(0, "settings", "--ui", "example.json")
	default:
		t.Fatalf("this is no file of belay's (%v; %v):\n%s", asTools, asSettings, example)
	}
	if o.stderr != "" {
		t.Errorf("belay complains of\n%s\n%s", example, o.stderr)
	}
}

func TestDocsRegoExamplesHold(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for i, example := range docsRead(t, "docs/rego.md").examples("rego") {
		name := strconv.Itoa(i) + ".rego"
		if strings.Contains(example, "\ntest_") {
			name = strconv.Itoa(i) + "_test.rego"
		}
		w.write(".belay/policies/"+name, example)
	}
	w.commit()
	testenv.Git(t, w.work, "branch", "-M", "main")
	w.run(0, "policy", "test")
	contains(t, w.run(0, "policy", "check", "git push").stdout, "deny", "Open a pull request instead")
}

// The README says that the restrictions apply at once, that no flag lifts them, and that the allow rules wait for trust.
func TestDocsReadmePolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ".belay/tools.json", docsRead(t, "README.md").examples("json")[0]).commit()
	judges := func(want string, arguments ...string) {
		t.Helper()
		if out := w.run(0, append([]string{"policy", "check"}, arguments...)...).stdout; !strings.HasPrefix(out, want) {
			t.Errorf("%q should be %s:\n%s", arguments, want, out)
		}
	}
	judges("deny", "ls && env git -C . push")
	judges("deny", "--yes", "--allow", "Bash", "--no-sandbox", "git push")
	judges("deny", "cat customers/list.csv")
	judges("ask", "--permission-mode", "auto", "touch migrations/1.sql")
	judges("ask", "go test ./...")
	w.run(0, "trust", "--yes")
	judges("allow", "go test ./...")
}

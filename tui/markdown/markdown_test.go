package markdown

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/tui/styled"
)

func shown(d *Doc, width int) string {
	var rows []string
	for i := range d.Len() {
		for _, row := range d.Rows(i, width) {
			rows = append(rows, strings.TrimRight(row.String(), " "))
		}
	}
	return strings.Join(rows, "\n")
}

func TestRender(t *testing.T) {
	for _, c := range [][2]string{
		{"\n\n# Title\r\n\r\n\r\ntext\n\n", "Title\n\ntext"},
		{"Title\n=====\n\n***", "Title\n\n" + strings.Repeat("─", 20)},
		{"#1 snake_case 2*3", "#1 snake_case 2*3"},
		{`\*a\* &amp; <T> ~/x`, "*a* & <T> ~/x"},
		{"`a\\*b &amp;` &#27;", `a\*b &amp; ␛`},
		{"- **a\n  b** `c\nd`\n- *e\n- f*\n\n*g\n\nh*", "• a\n  b c\nd\n• *e\n• f*\n\n*g\n\nh*"},
		{"_a [b](c\n'd') &#10;_", "_a [b](c\n'd') ⏎_"},
		{"~a~ ~~b~~ `` `c` ``", "~a~ b `c`"},
		{"[a](b&#27;) <c@d.ef>", "a (b␛) c@d.ef"},
		{"[good.com](bad.com)", "good.com (bad.com)"},
		{"[a]: https://b.c", "[a]: https://b.c"},
		{"- one two three four five\n  10. [x] b\n- [x] c", "• one two three four\n  five\n  10. [x] b\n✓ c"},
		{"> one two three four five", "│ one two three four\n│ five"},
		{"1. a\n   ```sh\n   # *b*\n   ```\n2. c", "1. a\n     # *b*\n2. c"},
		{"````\n```\n\n````\nafter", "  ```\n\nafter"},
		{"> ```\n> *a*\n> ```", "│   *a*"},
		{"text\n\n    *p = *q", "text\n\n    *p = *q"},
		{"a | b\n-|-:\n`x\\|y` | 語 | z", "a         b\n───  ──────\nx|y  語 | z"},
		{"|first|second|third|fourth|\n|-|-|-|-|\n|1|2|3|4|",
			"first · second ·\nthird · fourth\n" + strings.Repeat("─", 20) + "\nfirst: 1\nsecond: 2\nthird: 3\nfourth: 4\n"},
	} {
		if got := shown(Parse(c[0]), 20); got != c[1] {
			t.Errorf("%q is\n%s\nwant\n%s", c[0], got, c[1])
		}
	}
}

func TestInlineStyles(t *testing.T) {
	want := styled.Of(styled.Bold, "a ").Add(styled.Bold|styled.Info, "b").Add(styled.Plain, " ").Add(styled.Strike, "c")
	if got := inline("**a `b`** ~~c~~", styled.Plain); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestSequelStaysInCode(t *testing.T) {
	d := Parse("```\na\n").Sequel()
	d.Write("*b*\n```\n*c*\n")
	if got := shown(d, 20); got != "  *b*\nc" {
		t.Errorf("got %q", got)
	}
}

func TestStreamedEqualsWhole(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\n", "\n", "\r\n", "```", "go", "- ", "> ", "# ", "| a | b |", "|-|-|", "---", "**", "語", "  ", "/*", "1. ", strings.Repeat("long ", 500),
	})
	testenv.Property(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "pieces"), "")
		var d Doc
		for rest := text; rest != ""; d.Len() {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			d.Write(rest[:n])
			rest = rest[n:]
		}
		d.Close()
		if got, want := shown(&d, 30), shown(Parse(text), 30); got != want {
			t.Fatalf("streamed:\n%s\nwhole:\n%s", got, want)
		}
	})
}

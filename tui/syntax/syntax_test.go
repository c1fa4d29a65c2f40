package syntax

import (
	"strings"
	"testing"

	"github.com/belay-agent/belay/tui/styled"
)

func TestScanner(t *testing.T) {
	marks := map[styled.Style]string{keyword: "k", literal: "l", quoted: "q", comment: "c"}
	for _, c := range [][3]string{
		{"go", `if x1 := "a\"//"; 0x1f // if`, `k‹if› x1 := q‹"a\"//"›; l‹0x1f› c‹// if›`},
		{"Go", "a /* b\nc */ `d\\\n\\` nil", "a c‹/* b›\nc‹c */› q‹`d\\›\nq‹\\`› l‹nil›"},
		{"py", "'''a\n'b''' # 語", "q‹'''a›\nq‹'b'''› c‹# 語›"},
		{"rust", `fn f<'a>(x: &'a str) { 'b' }`, `k‹fn› f<'a>(x: &'a str) { q‹'b'› }`},
		{"sh", `echo $# it\'s 'a\' 2 # b`, `echo $# it\'s q‹'a\'› 2 c‹# b›`},
		{"json", `{"a": "b", "c": true}`, `{l‹"a"›: q‹"b"›, l‹"c"›: l‹true›}`},
		{"js", "m.delete(/[`']/, a / b / c)", "m.delete(q‹/[`']/›, a / b / c)"},
		{"rust", "\"a\nif\" r#\"\"\\\"# '語' '\"'", "q‹\"a›\nq‹if\"› q‹r#\"\"\\\"#› q‹'語'› q‹'\"'›"},
		{"sh", `git for-each-ref --if /usr/local $in; fi`, `git for-each-ref --if /usr/local $in; k‹fi›`},
		{"yaml", `- runs-on: it's Ann's # 'a'`, `- l‹runs-on›: it's Ann's c‹# 'a'›`},
		{"sql", "SELECT 1", "k‹SELECT› l‹1›"},
		{"unknown", "if 1", "if 1"},
	} {
		scanner := For(c[0])
		var lines []string
		for text := range strings.SplitSeq(c[1], "\n") {
			line := ""
			for _, span := range scanner.Line(text) {
				if mark := marks[span.Style]; mark != "" {
					line += mark + "‹" + span.Text() + "›"
				} else {
					line += span.Text()
				}
			}
			lines = append(lines, line)
		}
		if got := strings.Join(lines, "\n"); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func TestDiffTellsChangesFromHeaders(t *testing.T) {
	d := ParseDiff("--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,2 @@\n--- old\n+++ new\n same\r\n@@ -20 +20,0 @@\n-gone\n"+
		"--- /dev/null\n+++ b/n\n@@ -0,0 +1 @@\n+x\n\\ No newline at end of file\n", true)
	var got strings.Builder
	for _, row := range styled.Wrap(d.Paras, 40) {
		got.WriteString(row.String() + "\n")
	}
	want := "q.sql\n  9 - -- old\n  9 + ++ new\n 10   same\n  ⋮\n 20 - gone\n\nn (new)\n  1 + x\n\\ No newline at end of file\n"
	if got.String() != want || d.Added != 2 || d.Removed != 2 {
		t.Errorf("+%d -%d:\n%s", d.Added, d.Removed, &got)
	}
}

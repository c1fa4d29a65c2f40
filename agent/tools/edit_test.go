package tools

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"golang.org/x/text/encoding/charmap"
	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

// saving is one way that editors save text.
type saving struct {
	name, mark, ending string
	encode             func(string) string
}

func (s saving) save(text string) string {
	return s.mark + s.encode(strings.ReplaceAll(text, "\n", s.ending))
}

func savings() []saving {
	same := func(text string) string { return text }
	wide := func(first, second int) func(string) string {
		return func(text string) string {
			var raw []byte
			for _, unit := range utf16.Encode([]rune(text)) {
				raw = append(raw, byte(unit>>first), byte(unit>>second))
			}
			return string(raw)
		}
	}
	latin := func(text string) string {
		raw, _ := charmap.Windows1252.NewEncoder().String(text)
		return raw
	}
	return []saving{
		{"LF", "", "\n", same}, {"CRLF", "", "\r\n", same}, {"CR", "", "\r", same},
		{"BOM", "\xef\xbb\xbf", "\n", same}, {"BOM and CRLF", "\xef\xbb\xbf", "\r\n", same},
		{"UTF-16LE", "\xff\xfe", "\r\n", wide(0, 8)}, {"UTF-16BE", "\xfe\xff", "\n", wide(8, 0)},
		{"Windows-1252", "", "\r\n", latin}, {"Latin-1", "", "\n", latin},
	}
}

func TestEverySavingReadsSearchesAndEditsAlike(t *testing.T) {
	for _, s := range savings() {
		t.Run(s.name, func(t *testing.T) {
			b := newBench(t, "menu.txt", s.save("menu\ncafé 2€\ncrème\nend"))
			b.ok("Read", args{"file_path": "menu.txt"}, "1\tmenu\n2\tcafé 2€\n3\tcrème\n4\tend\n[menu.txt: 4 lines")
			b.equal(b.ok("Grep", args{"pattern": "^menu$|CAFÉ.*€$", "-i": true, "output_mode": "content"}), "menu.txt:1:menu\nmenu.txt:2:café 2€")

			b.ok("Edit", replacing("menu.txt", "café 2€\ncrème", "café 3€\nthé\ncrème"), "line 2")
			b.ok("Edit", replacing("menu.txt", "menu\n", "Menu\n\n"))
			b.ok("Edit", replacing("menu.txt", "end", "the\nend"))
			b.equal(b.get("menu.txt"), s.save("Menu\n\ncafé 3€\nthé\ncrème\nthe\nend"))

			b.ok("Write", args{"file_path": "menu.txt", "content": "à la carte\nthé\n"})
			b.equal(b.get("menu.txt"), s.save("à la carte\nthé\n"))
		})
	}
}

// The file is built from pieces whose bytes and text are both known, so the expected result doesn't
// come from the code under test.
func TestEditChangesOnlyTheBytesThatItMatched(t *testing.T) {
	b := newBench(t)
	testenv.Property(t, func(t *rapid.T) {
		s := rapid.SampledFrom(savings()).Filter(func(s saving) bool { return s.ending != "\r" }).Draw(t, "saving")
		type piece struct{ raw, text string }
		pieces := []piece{{s.encode("\r\n"), "\n"}, {s.encode("\n"), "\n"}}
		for _, text := range []string{"a", "b", " ", "\t", "é ", "a\rb"} {
			pieces = append(pieces, piece{s.encode(text), text})
		}
		if len(s.mark) != 2 {
			pieces = append(pieces, piece{"\xe9 ", "é "}, piece{"\xff ", "ÿ "})
		}
		draw := func(label string) (raw, text string) {
			for _, p := range rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, label) {
				raw, text = raw+p.raw, text+p.text
			}
			return raw, text
		}
		before, _ := draw("before")
		inside, insideText := draw("inside")
		after, _ := draw("after")
		before, after = s.mark+before+s.encode("<"), s.encode(">\n")+after
		added := rapid.StringMatching(`[XY]{1,3}`).Draw(t, "added")
		b.put("f", before+inside+after)

		from := "<" + insideText + ">"
		if rapid.Bool().Draw(t, "keep what was matched") {
			b.ok("Edit", replacing("f", from, "<"+added+insideText+">"))
			inside = s.encode(added) + inside
		} else {
			b.ok("Edit", replacing("f", from, "<"+added+">"))
			inside = s.encode(added)
		}
		if got := b.get("f"); got != before+inside+after {
			t.Fatalf("got %q, want %q", got, before+inside+after)
		}
	})
}

func TestEditsAndTheirDiffsAgreeWithReplaceAndGit(t *testing.T) {
	git := testenv.Need(t, "git")
	b := newBench(t)
	testenv.Property(t, func(t *rapid.T) {
		before := rapid.StringMatching(`([abc]{0,2}\n){0,60}[abc]?`).Draw(t, "file")
		from, to := rapid.StringMatching(`[abc\n]{1,3}`).Draw(t, "old"), rapid.StringMatching(`[abcd\n]{0,6}`).Draw(t, "new")
		b.put("f", before)
		a := replacing("f", from, to)
		a["replace_all"] = true
		result, err := b.run("Edit", a)
		want := strings.ReplaceAll(before, from, to)
		if got := b.get("f"); got != want || (err == nil) != (want != before) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
		if err != nil {
			return
		}
		b.put("f", before)
		apply := exec.Command(git, "apply", "--whitespace=nowarn")
		apply.Dir, apply.Stdin = b.dir, strings.NewReader(result.Diff)
		if out, err := apply.CombinedOutput(); err != nil || b.get("f") != want {
			t.Fatalf("git apply: %v %s\n%s", err, out, result.Diff)
		}
	})
}

func TestEditTable(t *testing.T) {
	for _, c := range []struct{ name, before, from, to, after string }{
		{"each line keeps its own end", "a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "A\nB\nC\nD", "A\nB\r\nC\nD\r\n"},
		{"a new line ends like its neighbour", "a\nb\r\nc\n", "b", "b\nx", "a\nb\r\nx\r\nc\n"},
		{"CRLF spelt out", "a\r\nb\r\n", "a\r\nb", "a\r\nx\r\nb", "a\r\nx\r\nb\r\n"},
		{"CRLF only in the new text", "a\r\nb\r\n", "a\nb", "a\r\nx\r\nb", "a\r\nx\r\nb\r\n"},
		{"CRLF for a file without", "a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"},
		{"a stray CR removed on purpose", "a\r\nb\n", "a\r\n", "a\n", "a\nb\n"},
		{"a stray byte among UTF-8", "é \xff x\n", "x", "→", "é \xff →\n"},
		{"Shift JIS beside the edit", "\x93\xfa\x81\x8d = 1\n", "= 1", "= 2", "\x93\xfa\x81\x8d = 2\n"},
		{"half a surrogate pair", "\xff\xfe\x00\xd8a\x00\x01", "a", "😀", "\xff\xfe\x00\xd8\x3d\xd8\x00\xde\x01"},
		{"decomposed accents", "cafe\u0301 1\n", "café 1", "café é", "cafe\u0301 e\u0301\n"},
		{"an empty file", "", "", "new\n", "new\n"},
		{"dollars stay text", "x\n", "x", `$1 \1 $&`, "$1 \\1 $&\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, "f", c.before)
			b.ok("Edit", replacing("f", c.from, c.to))
			b.equal(b.get("f"), c.after)
		})
	}
}

func TestEditExplainsItsFailures(t *testing.T) {
	const source = "package main\n\nfunc add(a, b int) int {\n\treturn a + b\n}\n\nfunc sub(a, b int) int {\n\treturn a - b\n}\n// aaa\n"
	b := newBench(t, "main.go", source, "latin.txt", "caf\xe9\n", "blob", "x\x00y")
	b.fails("Edit", replacing("main.go", "func sub(a, b int) int {\n    return a - b", "x"), "white space", "7\tfunc sub(a, b int) int {\n8\t\treturn a - b")
	b.fails("Edit", replacing("main.go", "func add(x, y int) int", "x"), "3\tfunc add(a, b int) int {", "NOT white space")
	b.fails("Edit", replacing("main.go", "QQQ ZZZ WWW", "x"), "Nothing in the file is like it")
	b.fails("Edit", replacing("main.go", "return a", "x"), "2 times", "4\t\treturn a + b", "8\t\treturn a - b", "replace_all")
	b.fails("Edit", replacing("main.go", "aa", "x"), "2 times")
	b.fails("Edit", replacing("main.go", "", "x"), "old_string is empty")
	b.fails("Edit", replacing("main.go", "add", "add"), "the same")
	b.fails("Edit", replacing("mian.go", "add", "x"), "Did you mean main.go?")
	b.fails("Edit", replacing("latin.txt", "café", "日本"), "iconv")
	b.fails("Edit", replacing("blob", "x", "z"), "binary")
	b.fails("MultiEdit", args{"file_path": "main.go", "edits": []args{replacing("", "add", "sum"), replacing("", "add", "x")}}, "edit 2 of 2")
	b.equal(b.get("main.go"), source)

	b.ok("MultiEdit", args{"file_path": "main.go", "edits": []args{replacing("", "add", "sum"), replacing("", "sum(", "total(")}}, "2 edits")
	b.equal(b.get("main.go"), strings.Replace(source, "add", "total", 1))
}

func TestChangesByOthersAreNotOverwritten(t *testing.T) {
	b := newBench(t, "f", "one\n", "g", "unread\n")
	b.ok("Edit", replacing("g", "unread", "edited"))
	b.ok("Write", args{"file_path": "g", "content": "x"}, "replaced 1 line that you had not read")

	b.ok("Read", args{"file_path": "f"})
	info, err := os.Stat(b.path("f"))
	b.must(err)
	b.put("f", "uno\n")
	b.must(os.Chtimes(b.path("f"), info.ModTime(), info.ModTime()))
	b.fails("Edit", replacing("f", "n", "x"), "changed since you last read it")
	b.fails("Write", args{"file_path": "f", "content": "x"}, "changed since you last read it")
	if stale := b.env.State.Stale(); !slices.Equal(stale, []string{b.path("f")}) {
		t.Errorf("stale: %q", stale)
	}

	b.ok("Read", args{"file_path": "f"})
	b.must(os.Chtimes(b.path("f"), time.Now(), time.Now().Add(time.Hour))) // a touch is no change
	b.ok("Edit", replacing("f", "uno", "due"))
	b.ok("Write", args{"file_path": "f", "content": "tre\n"})
	if stale := b.env.State.Stale(); len(stale) != 0 {
		t.Errorf("stale: %q", stale)
	}
}

func TestRunAppliesThePreviewOrNothing(t *testing.T) {
	b := newBench(t, "f", "a\nb\n")
	tool, env, c := b.prepare("Edit", replacing("f", "b", "c"))
	diff, err := tool.(Previewer).Preview(env, c)
	b.must(err)
	b.equal(diff, "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n")
	b.equal(b.get("f"), "a\nb\n")

	b.put("f", "z\nb\n")
	if _, err := tool.Run(t.Context(), env, c); err == nil || b.get("f") != "z\nb\n" {
		t.Fatalf("a change that nobody saw was applied: %v", err)
	}
	diff, err = tool.(Previewer).Preview(env, c)
	b.must(err)
	result, err := tool.Run(t.Context(), env, c)
	b.must(err)
	b.equal(result.Diff, diff)

	tool, env, c = b.prepare("Write", args{"file_path": "new/deep/f", "content": "x\n"})
	diff, err = tool.(Previewer).Preview(env, c)
	b.must(err)
	b.has(diff, "--- /dev/null\n+++ b/new/deep/f\n@@ -0,0 +1 @@\n+x\n")
	if exists(b.path("new")) {
		t.Error("a preview made a folder")
	}
}

func TestADiffOfManyChangesShowsOnlyThose(t *testing.T) {
	var file strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&file, "line %d\n", i)
	}
	b := newBench(t, "f", file.String())
	result, err := b.run("Edit", args{"file_path": "f", "old_string": "0\n", "new_string": "0!\n", "replace_all": true})
	b.must(err)
	if n := strings.Count(result.Diff, "\n-line"); n != 1000 {
		t.Errorf("the diff removes %d lines, want 1000", n)
	}
	result, err = b.run("Edit", replacing("f", "line 5005\n", ""))
	b.must(err)
	b.has(result.Diff, "@@ -5003,7 +5003,6 @@\n line 5002\n")
}

func TestAMarkNeverReplacesASecret(t *testing.T) {
	config := "user = me\nkey = " + secret + "\n"
	b := newBench(t, "config", config, "about.md", "Marks:\n")
	shown := b.set.Redact(b.ok("Read", args{"file_path": "config"}))
	mark := shown[strings.Index(shown, "[REDACTED") : strings.Index(shown, "]\n")+1]

	b.fails("Write", args{"file_path": "config", "content": "user = you\nkey = " + mark + "\n"}, "real value")
	b.fails("Edit", replacing("config", "key = "+mark, "token = "+mark), "match only the text before or after")
	b.equal(b.get("config"), config)
	b.ok("Edit", replacing("config", "key =", "token ="))
	b.ok("Edit", replacing("about.md", "Marks:", "Marks: "+mark))
}

func TestNamesWithAccentsAreFoundHoweverTheyAreStored(t *testing.T) {
	b := newBench(t, "re\u0301sume\u0301s/Zoe\u0308.txt", "one\n", "Shot at 9\u202fAM.txt", "two\n")
	b.ok("Read", args{"file_path": "résumés/Zoë.txt"}, "one")
	b.ok("Edit", replacing("résumés/Zoë.txt", "one", "1"))
	b.ok("Write", args{"file_path": "résumés/new.txt", "content": "x"})
	b.equal(b.get("re\u0301sume\u0301s/Zoe\u0308.txt")+b.get("re\u0301sume\u0301s/new.txt"), "1\nx")
	b.ok("Glob", args{"pattern": "résumés/*ë.txt"}, "Zoe\u0308.txt")
	b.ok("Read", args{"file_path": "Shot at 9 AM.txt"}, "two")
}

func BenchmarkHundredMegabytes(tb *testing.B) {
	for _, ending := range []string{"\n", "\r\n"} {
		var file strings.Builder
		for i := 0; file.Len() < 100<<20; i++ {
			fmt.Fprintf(&file, "%d: the quick brown fox jumps over the lazy dog%s", i, ending)
		}
		b := newBench(tb, "big", file.String()+"marker 0"+ending)
		version := 0
		for _, c := range []struct {
			name string
			call func()
		}{
			{"Read", func() { b.ok("Read", args{"file_path": "big", "offset": 1_000_000}, "999999: the") }},
			{"Grep", func() { b.ok("Grep", args{"pattern": `marker \d`, "-C": 2}, ":marker") }},
			{"Miss", func() { b.fails("Edit", replacing("big", "markers 0", "x"), "closest") }},
			{"Edit", func() {
				b.ok("Edit", replacing("big", fmt.Sprint("marker ", version), fmt.Sprint("marker ", version+1)))
				version++
			}},
		} {
			tb.Run(fmt.Sprintf("%s/%q", c.name, ending), func(tb *testing.B) {
				for tb.ReportAllocs(); tb.Loop(); {
					c.call()
				}
			})
		}
	}
}

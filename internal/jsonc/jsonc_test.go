package jsonc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/belay-agent/belay/internal/testenv"
)

type entry struct {
	Rule   string `json:"rule" jsonc:"short"`
	Reason string `json:"reason"`
	Line   Line   `json:"-"`
}

type sample struct {
	Mode    string          `json:"permissionMode" enum:"default,auto"`
	Count   int             `json:"count"`
	Deny    []entry         `json:"deny"`
	Enabled map[string]bool `json:"enabled"`
}

const clean = `// Café
{
  "permissionMode": "auto", /* "count": 1 [ */
  "deny": [
    "a // é",
    {"rule": "b", "reason": "\" ["},
  ],
  "count": 1e3,
}
// the end`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := sample{Mode: "auto", Count: 1000, Deny: []entry{{"a // é", "", 5}, {"b", `" [`, 6}}}
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR": strings.ReplaceAll(clean, "\n", "\r"), "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"a Latin-1 comment": strings.Replace(clean, "Café", "Caf\xe9", 1),
	} {
		var got sample
		if err := Strict("f", []byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for _, text := range []string{"", " \n", "// nothing yet", "\ufeff"} {
		if err := Strict("f", []byte(text), new(sample)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestProblemsNameLineAndCure(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"denny\": []}":                      `f:2: unknown key "denny"; did you mean "deny"?`,
		"{\n\n\"PermissionMode\": \"auto\"}":     `f:3: unknown key "PermissionMode"; did you mean "permissionMode"?`,
		`{"colour": 1}`:                          "use one of permissionMode, count, deny, enabled",
		`{"-": 1}`:                               `unknown key "-"`,
		"{\"deny\": [\"a\"],\n\"deny\": []}":     `f:2: "deny" is also on line 1`,
		`{"enabled": {"a": true, "a": false}}`:   `"a" is also on line 1`,
		"{\"deny\": [\n{\"rules\": \"a\"}]}":     `f:2: unknown key "rules"; did you mean "rule"?`,
		`{"permissionMode": "Auto"}`:             `permissionMode can't be "Auto"; did you mean "auto"?`,
		`{"deny": "a"}`:                          "deny must be a list",
		`{"deny": [3]}`:                          "each of deny must be text",
		`{"deny": [null]}`:                       "not null",
		`{"count": "3"}`:                         "count must be a whole number",
		`{"count": -1}`:                          "count must be a whole number",
		`{"count": 1.5}`:                         "count must be a whole number",
		`{"count": 1e30}`:                        "count must be a whole number",
		`{"enabled": {"a": "false"}}`:            `"a" must be true or false`,
		`[]`:                                     "the file must be an object",
		"{\n\"count\": 1\n\"deny\": []}":         "f:3: not valid JSON",
		"{\"\\u001b[2J\": 1}":                    `unknown key "\x1b[2J"`,
		"{\"count\": \x1b[2J}":                   "invalid character",
		`{"deny": ` + strings.Repeat("[", 1<<20): "nested more than 64 deep",
	} {
		err := Strict("f", []byte(text), new(sample))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestATypoIsNoErrorToDecode(t *testing.T) {
	var got sample
	typos, err := Decode("f", []byte(`{"cuont": 1, "count": 2}`), &got)
	if err != nil || len(typos) != 1 || got.Count != 2 {
		t.Errorf("got %+v, %v, %v", got, typos, err)
	}
}

func TestASyntaxErrorQuotesNoValue(t *testing.T) {
	for _, text := range []string{`{"apiKey": sk-secret-value}`, "{\"apiKey\": \"sk-secret-value\n\"}"} {
		if err := Strict("f", []byte(text), new(sample)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestReadFileRefuses(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, "big", strings.Repeat(" ", MaxSize+1))
	for path, want := range map[string]string{dir: "not a regular file", filepath.Join(dir, "big"): "larger than"} {
		if _, err := ReadFile(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestEditKeepsComments(t *testing.T) {
	const before = `// top
{
  // the model
  "model": "a", // beside it
  // about old
  "old": 1,
  "list": [
    "gone",
    "x" // last
  ],
  // "provider": "example",
}
`
	const after = `// top
{
  // the model
  "model": "b", // beside it
  // about old
  "list": [
    "x", // last
    "a && b"
  ],
  // "provider": "example",
  "a/b": {
    "c": [
      1
    ]
  },
}
`
	for _, newline := range []string{"\n", "\r\n"} {
		dir := t.TempDir()
		testenv.Write(t, dir, "f", strings.ReplaceAll(before, "\n", newline))
		err := Edit(filepath.Join(dir, "f"), func(d *Document) error {
			if !d.Delete("old") || d.Delete("no", "such") {
				t.Error("Delete is wrong about what was there")
			}
			d.Remove(0, "list")
			return errors.Join(d.Set("b", "model"), d.Append("a && b", "list"), d.Append(1, "a/b", "c"))
		})
		if got := testenv.Read(t, dir, "f"); err != nil || got != strings.ReplaceAll(after, "\n", newline) {
			t.Errorf("%v:\n%s", err, got)
		}
	}
}

func TestAFailedEditChangesNothing(t *testing.T) {
	for _, text := range []string{`{"a": `, `{"a": 1}`} {
		dir := t.TempDir()
		testenv.Write(t, dir, "f", text)
		err := Edit(filepath.Join(dir, "f"), func(d *Document) error { return errors.Join(d.Set(1, "b"), d.Set(1, "a", "b")) })
		if got := testenv.Read(t, dir, "f"); err == nil || got != text {
			t.Errorf("%s became %s, with %v", text, got, err)
		}
	}
}

func TestEditsTakeTurnsThroughALink(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "new", "f"), filepath.Join(dir, "link")
	if err := Edit(path, func(d *Document) error { return d.Set(1, "count") }); err != nil {
		t.Fatal(err)
	}
	testenv.Symlink(t, path, link)
	var editors sync.WaitGroup
	for i := range 16 {
		editors.Go(func() {
			if err := Edit([]string{path, link}[i%2], func(d *Document) error { return d.Append(fmt.Sprint(i), "deny") }); err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	var got sample
	if err := Strict("f", []byte(testenv.Read(t, path)), &got); err != nil || len(got.Deny) != 16 {
		t.Errorf("got %+v, %v", got, err)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v", info.Mode())
	}
}

// FuzzEdit holds that whatever parses can be decoded and edited, and parses again afterwards.
func FuzzEdit(f *testing.F) {
	f.Add(clean)
	f.Add(`{"deny":["a"/**/,/**/]/**/,"count"://` + "\n1}")
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := Parse("f", []byte(text))
		if err != nil || doc.Decode(new(sample)) != nil {
			return
		}
		doc.Remove(0, "deny")
		doc.Delete("count")
		var got sample
		err = errors.Join(doc.Append("last", "deny"), doc.Set("auto", "permissionMode"), doc.Decode(&got))
		if err != nil || got.Count != 0 || got.Mode != "auto" || got.Deny[len(got.Deny)-1].Rule != "last" {
			t.Errorf("got %+v, %v from\n%s", got, err, doc.Bytes())
		}
	})
}

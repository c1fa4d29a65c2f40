package plain

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestReplacements(t *testing.T) {
	for _, c := range []struct{ in, text, line, output string }{
		{"日本語 👩‍👩‍👧", "日本語 👩‍👩‍👧", "日本語 👩‍👩‍👧", "日本語 👩‍👩‍👧"},
		{"a\tb\r\nc", "a\tb\nc", "a b␍⏎c", "a\tb\nc"},
		{"\x1b[31mred\x1b(B\x1b[m", "␛[31mred␛(B␛[m", "␛[31mred␛(B␛[m", "red"},
		{"\x1b]0;title\a", "␛]0;title␇", "␛]0;title␇", "␛]0;title␇"},
		{"10%\r20%", "10%␍20%", "10%␍20%", "10%\n20%"},
		{"a\u202eb\u009b", "a<U+202E>b<U+009B>", "a<U+202E>b<U+009B>", "a<U+202E>b<U+009B>"},
		{"\xff\x7f\x1b[", "\ufffd␡␛[", "\ufffd␡␛[", "\ufffd␡␛["},
	} {
		got := [3]string{Text(c.in), Line(c.in), Output(c.in)}
		if want := [3]string{c.text, c.line, c.output}; got != want {
			t.Errorf("%q: got %q, want %q", c.in, got, want)
		}
	}
}

func TestPath(t *testing.T) {
	for path, want := range map[string]string{"/home/u": "~", "/home/u/src": "~/src", "/home/us": "/home/us"} {
		if got := Path(filepath.FromSlash("/home/u"), filepath.FromSlash(path)); got != filepath.FromSlash(want) {
			t.Errorf("Path(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestStreamCutAnywhere(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b", "[", "(", "B", "31", "m", "\r", "\n", "語", "\u202e", "\xe8", "a"})
	testenv.Property(t, func(t *rapid.T) {
		whole := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		var stream Stream
		got := ""
		for rest := whole; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			got, rest = got+stream.Next(rest[:n]), rest[n:]
		}
		got += stream.Flush()
		if want := Output(whole); got != want {
			t.Fatalf("%q in chunks is %q, whole %q", whole, got, want)
		}
		harmful := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }
		if strings.ContainsFunc(got, harmful) || !utf8.ValidString(got) {
			t.Fatalf("%q became %q", whole, got)
		}
	})
}

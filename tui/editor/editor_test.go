package editor

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

// edit starts from a text whose cursor is at ¦, presses keys, and returns the text marked likewise.
// Keys are typed as they stand, but for names between braces.
func edit(e *Editor, text, keys string) string {
	e.at = strings.Index(text, "¦")
	e.text = strings.Replace(text, "¦", "", 1)
	for i, part := range strings.Split(strings.ReplaceAll(keys, "}", "{"), "{") {
		if i%2 == 1 {
			e.Press(Key(part))
			continue
		}
		for _, r := range part {
			e.Press(Key(r))
		}
	}
	return e.text[:e.at] + "¦" + e.text[e.at:]
}

func TestLineEditing(t *testing.T) {
	for _, c := range [][3]string{
		{"a👩‍👩‍👧¦b", "{backspace}", "a¦b"},
		{"¦e\u0301x", "{delete}", "¦x"},
		{"🇩🇪🇫🇷¦", "{left}", "🇩🇪¦🇫🇷"},
		{"one\ntw¦o", "{ctrl+a}<{ctrl+e}>", "one\n<two>¦"},
		{"go test ./a/b ¦", "{ctrl+w}", "go test ¦"},
		{"go ./a/b¦", "{alt+backspace}{alt+b}", "go ./¦a/"},
		{"¦one two", "{alt+d}{end} {ctrl+y}", " two one¦"},
		{"a¦b\nc", "{ctrl+k}{ctrl+k}", "a¦c"},
		{"a\nb¦", "{ctrl+u}{ctrl+u}", "a¦"},
		{"ba¦", "{ctrl+t}", "ab¦"},
		{"¦", `a\{enter}b{shift+enter}c{ctrl+j}`, "a\nb\nc\n¦"},
		{"¦", "one two{ctrl+_}", "one ¦"},
		{"日本語\nabcd¦e", "{up}", "日本¦語\nabcde"},
		{"abc¦d\nx", "{down}", "abcd\nx¦"},
	} {
		if got := edit(new(Editor), c[0], c[1]); got != c[2] {
			t.Errorf("%q after %s is %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestVim(t *testing.T) {
	for _, c := range [][3]string{
		{"¦one two.three four", "2w", "one two¦.three four"},
		{"¦one two.three four", "WE", "one two.thre¦e four"},
		{"one two thre¦e", "2b", "one ¦two three"},
		{"  one ¦two", "^", "  ¦one two"},
		{"¦one", "$", "on¦e"},
		{"¦a b c d e", "d2w.", "¦e"},
		{"one ¦two\nthree", "dw", "one¦ \nthree"},
		{"¦one two", "cwuno{esc}w.", "uno un¦o"},
		{"¦one two", "cwuno dos{esc}u", "¦one two"},
		{"¦ab", "xu{ctrl+r}", "¦b"},
		{"a\n¦b\nc", "ddp", "a\nc\n¦b"},
		{"a\n¦b", "dd", "¦a"},
		{"¦a\nb\nc", "2dd", "¦c"},
		{"a\n¦b\nc", "dG", "¦a"},
		{"¦a\nb", "yyjP", "a\n¦a\nb"},
		{"¦ab", "xp", "b¦a"},
		{"¦a,b,c", "dt,", "¦,b,c"},
		{"¦a,b,c", "2f,D", "a,¦b"},
		{"¦abc", "dfz", "¦abc"},
		{"f(a, (¦b), c)", "lldi(", "f(¦)"},
		{`say "a ¦b" now`, `ci"x{esc}`, `say "¦x" now`},
		{"one t¦wo three", "daw", "one ¦three"},
		{"¦a\n  b", "J", "a¦ b"},
		{"¦ab", "~r語", "A¦語"},
		{"¦b", "Oa{esc}Goc{esc}ggA!{esc}", "a¦!\nb\nc"},
		{"¦ab", "d{esc}l", "a¦b"},
	} {
		e := Editor{vim: &vim{normal: true}}
		if got := edit(&e, c[0], c[1]); got != c[2] {
			t.Errorf("%q after %s is %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestViewFollowsTheCursor(t *testing.T) {
	var e Editor
	e.Insert("one two three\nfour\nfive")
	if v := e.View(8, 2); v.Rows[0].String() != "four" || v.Above != "one two three\n" || v.X != 4 || v.Y != 1 {
		t.Errorf("at the end: %+v", v)
	}
	e.Press("up")
	e.Press("up")
	if v := e.View(8, 2); v.Rows[0].String() != "three" || v.Below != "five" || v.X != 4 || v.Y != 0 {
		t.Errorf("two rows up: %+v", v)
	}
}

func TestAnyKeysKeepTheTextWhole(t *testing.T) {
	keys := strings.Fields(`esc esc esc left right up down backspace delete ctrl+j ctrl+w ctrl+k ctrl+u ctrl+t ctrl+y ctrl+r alt+d
		語 👍 ( ) " . 0 2 $ ^ ~ a i o O A c d y p P r x X D J u w b e f t F T g G h j k l`)
	testenv.Property(t, func(t *rapid.T) {
		e := Editor{History: []string{"old\none"}}
		e.SetVim(rapid.Bool().Draw(t, "vim"))
		e.Insert(strings.Repeat("語 a", rapid.SampledFrom([]int{0, 3, 900}).Draw(t, "size")))
		for _, key := range rapid.SliceOfN(rapid.SampledFrom(keys), 40, 60).Draw(t, "keys") {
			e.Press(Key(key))
			if v := e.View(60, 3); v.Y >= len(v.Rows) || !utf8.ValidString(e.text[:e.at]) || !utf8.ValidString(e.text) {
				t.Fatalf("after %s: %q at %d, %+v", key, e.text, e.at, v)
			}
		}
	})
}

package styled

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestWidth(t *testing.T) {
	for text, want := range map[string]int{"abc": 3, "日本": 4, "e\u0301": 1, "👩‍👩‍👧": 2, "\t": 4, "\x1b": 1, "\u202e": 8} {
		if got := Width(text); got != want || Of(Plain, text).Width() != want {
			t.Errorf("%q is %d wide, want %d", text, got, want)
		}
	}
}

func TestSpreadClipsTheLeft(t *testing.T) {
	if got := Spread(Of(Plain, "日本語の文"), Of(Plain, "ok"), 10).String(); got != "日本…   ok" {
		t.Errorf("got %q", got)
	}
}

func TestWrappingLosesNothing(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "word", " ", "語", "👩‍👩‍👧", "e\u0301", "\x1b"})
	testenv.Property(t, func(t *rapid.T) {
		p, width := Para{Exact: rapid.Bool().Draw(t, "exact")}, rapid.IntRange(2, 20).Draw(t, "width")
		for i, piece := range rapid.SliceOf(pieces).Draw(t, "pieces") {
			p.Body = p.Body.Add(Style(i%3), piece)
		}
		got, want := "", p.Body.String()
		for _, row := range p.Rows(width) {
			if got += row.String(); row.Width() > width {
				t.Fatalf("%q is too wide", row)
			}
		}
		if !p.Exact {
			got, want = strings.ReplaceAll(got, " ", ""), strings.ReplaceAll(want, " ", "")
		}
		if got != want {
			t.Fatalf("%q became %q", want, got)
		}
	})
}

func TestSplitCutsLongLinesBetweenRunes(t *testing.T) {
	text := strings.Repeat("語", MaxLine)
	pieces := Split(text)
	for _, piece := range pieces {
		if len(piece) > MaxLine || !utf8.ValidString(piece) {
			t.Errorf("a piece of %d bytes is too long or broken", len(piece))
		}
	}
	if strings.Join(pieces, "") != text {
		t.Error("text was lost")
	}
}

package search

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/internal/textfile"
)

type failer interface{ Fatalf(string, ...any) }

// agree checks the lines found against package regexp, run on one line at a time.
func agree(t failer, expr string, ignoreCase bool, texts ...string) {
	pattern, err := Compile(expr, ignoreCase)
	if err != nil {
		t.Fatalf("%v", err)
	}
	if ignoreCase {
		expr = "(?i)" + expr
	}
	oracle, matcher := regexp.MustCompile(expr), pattern.Matcher()
	for _, text := range texts {
		var got, want []string
		for start, end := range matcher.Lines([]byte(text)) {
			got = append(got, text[start:end])
		}
		for line := range strings.Lines(text) {
			if oracle.MatchString(textfile.Line([]byte(line))) {
				want = append(want, line)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s in %.200q: got %.200q, want %.200q", expr, text, got, want)
		}
	}
}

func expression(t *rapid.T, depth int) string {
	atoms := strings.Fields(`q q z K s é É 日 _ . \w \W \s \S \b \B ^ $ \A \z [qz] [^q] [k-s] \pL qz`)
	var expr string
	for range rapid.IntRange(1, 4).Draw(t, "length") {
		atom := rapid.SampledFrom(atoms).Draw(t, "atom")
		if depth > 0 && rapid.IntRange(0, 3).Draw(t, "group") == 0 {
			atom = "(" + expression(t, depth-1) + "|" + expression(t, depth-1) + ")"
		}
		expr += "(?:" + atom + ")" + rapid.SampledFrom([]string{"", "", "", "", "+", "*", "?", "{2}"}).Draw(t, "repeat")
	}
	return expr
}

func TestAgreesWithRegexp(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"q", "q", "z", "Q", "k", "K", "\u212a", "s", "ſ", "é", "É", "\xe9", "日", "_", " ", "\n", "\n", "\r\n"})
	testenv.Property(t, func(t *rapid.T) {
		for range 20 {
			text := strings.Join(rapid.SliceOfN(pieces, 0, 60).Draw(t, "text"), "")
			agree(t, expression(t, 2), rapid.Bool().Draw(t, "ignore case"), text, text+"qz")
		}
	})
}

func TestAPatternWithTooManyStates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 200_000)
	for i := range text {
		text[i] = "aeaeaeaeaeaeaeaeaeaeaeaeaeaeae\n"[random.IntN(31)]
	}
	agree(t, `a[ae]{16}$`, false, string(text))
}

func TestCommonPatternsSkipAhead(t *testing.T) {
	for _, expr := range []string{`ErrFoo`, `(?i)session`, `func \w+Handler\(`, `TODO|FIXME`, `[A-Z]{8}_[0-9]+`, `日本語`} {
		if p, err := Compile(expr, false); err != nil || len(p.needles) == 0 {
			t.Errorf("%s has no needles: %v", expr, err)
		}
	}
}

package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	unsafe "github.com/yuin/goldmark/v2/renderer/html"
	"golang.org/x/net/html"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
)

func source(t *testing.T, path string) Source {
	return Source{Paths: []string{path}, Damaged: func(_ string, line int64) { t.Errorf("line %d is damaged", line) }}
}

func logOf(t *testing.T, decisions ...Decision) Source {
	l := open(t, t.TempDir())
	for _, d := range decisions {
		must(t, l.Decision(d))
	}
	must(t, l.Close())
	return source(t, l.Path())
}

func TestShowFilters(t *testing.T) {
	for _, c := range []struct {
		filter Filter
		want   []string
	}{
		{Filter{Decision: policy.Deny}, []string{"denied     Bash git push --force  [Bash(*), .belay/tools.json:4]"}},
		{Filter{Text: "NPM INSTALL"}, []string{"approved   Bash npm install", "outcome    done in 300ms, reached registry.example.com:443, changed 1 file"}},
		{Filter{Type: TypeChange}, []string{"change     mode, from default, to auto, by user"}},
		{Filter{Agent: "explore", Tool: "read"}, []string{"explore/Read src/app.js", "outcome"}},
		{Filter{Run: "none"}, nil},
	} {
		var out strings.Builder
		must(t, source(t, "testdata/v1.jsonl").Show(&out, c.filter, false))
		if !slices.EqualFunc(slices.Collect(strings.Lines(out.String())), c.want, strings.Contains) {
			t.Errorf("%+v:\n%s", c.filter, &out)
		}
	}
}

func TestReplayPrintsWhatChanged(t *testing.T) {
	s := logOf(t, bash("1", "ls", policy.Allow), bash("2", "make\x1b[2J", policy.Allow), bash("3", "ls", policy.Allow), Decision{})
	var out strings.Builder
	total, err := s.Replay(t.Context(), &out, func(_ context.Context, input json.RawMessage) (policy.Verdict, error) {
		if bytes.Contains(input, []byte("make")) {
			return policy.Verdict{Reason: "no builds"}, nil
		}
		return policy.Verdict{Decision: policy.Allow}, nil
	})
	must(t, err)
	got := out.String()
	if total != (Replayed{3, 1, 1}) || !strings.HasPrefix(got, "allow -> deny  Bash make") || !strings.Contains(got, "now: no builds") || strings.Contains(got, "\x1b") {
		t.Errorf("%v:\n%s", total, got)
	}
}

func TestSuggestProposesTheLeastRules(t *testing.T) {
	refused, headless := bash("1", "rm -r x", policy.Ask, "Bash(rm -r x)"), bash("2", "", policy.Ask, "Bash(echo \"é\" > \u202ex)")
	refused.Runs, refused.Approver = false, ByUser
	headless.Runs, headless.Approver = false, Nobody
	got, err := logOf(t, refused, headless,
		bash("3", "", policy.Ask, "Bash(npm test:*)", "Edit(src/a/b.js)"), bash("4", "", policy.Ask, "Bash(npm test -- a)", "Bash(npm test)"),
		bash("5", "", policy.Ask, "Bash(npm tester)", "Edit(src/**)"), bash("6", "", policy.Ask), bash("7", "", policy.Deny, "Bash(sudo)"),
	).Suggest()
	must(t, err)
	want := map[string]int64{"Bash(npm test:*)": 3, "Bash(npm tester)": 1, "Edit(src/**)": 2, headless.Verdict.Suggest[0]: 1}
	if !maps.Equal(got.Rules, want) || got.Refused != 1 || len(got.Staying) != 1 {
		t.Errorf("%#v", got)
	}
	var file struct{ Permissions struct{ Allow []string } }
	standard, err := hujson.Standardize([]byte(got.String()))
	must(t, err)
	must(t, json.Unmarshal(standard, &file))
	if !slices.Equal(file.Permissions.Allow, byCount(want)) || strings.Contains(got.String(), "\u202e") {
		t.Errorf("%s", got)
	}
}

func TestCommandsStayText(t *testing.T) {
	commands := []string{
		"<script>alert(1)</script>", "a | <img src=x> | b", "`<img src=x>`", "`` ` <img src=x>", `grep 'a\|<img src=x>' \\| b`,
		"![x](https://example.com/x.png) [y](https://example.com)", "x\n\n# <img src=x>", `"><img src=x></dd></code>`,
	}
	var decisions []Decision
	for _, command := range commands {
		d := bash("1", command, policy.Deny, command)
		d.Agent, d.Policy, d.Verdict.Rules[0].Rule = command, command, command
		decisions = append(decisions, d)
	}
	s := logOf(t, decisions...)
	var page, markdown, rendered bytes.Buffer
	must(t, s.HTML(&page, Verification{}))
	must(t, s.Markdown(&markdown, Verification{}))
	parsed := parser.New(parser.WithExtensions(extension.NewGFMParser())).Parse(markdown.Bytes())
	must(t, unsafe.New(unsafe.WithUnsafe(), unsafe.WithExtensions(extension.NewGFMHTMLRenderer())).Render(&rendered, markdown.Bytes(), parsed))
	for name, doc := range map[string]*bytes.Buffer{"HTML": &page, "Markdown": &rendered} {
		root, err := html.Parse(doc)
		must(t, err)
		var text strings.Builder
		for n := range root.Descendants() {
			if n.Type == html.TextNode {
				text.WriteString(strings.ReplaceAll(n.Data, "\u2060", ""))
			} else if slices.Contains([]string{"script", "img", "a"}, n.Data) {
				t.Errorf("%s has a <%s>", name, n.Data)
			}
		}
		for _, command := range commands {
			if want := strings.ReplaceAll(command, "\n", "⏎"); !strings.Contains(text.String(), want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}

func TestReportsJoinOutcomes(t *testing.T) {
	var page, markdown strings.Builder
	must(t, source(t, "testdata/v1.jsonl").Markdown(&markdown, Verification{}))
	must(t, source(t, "testdata/v1.jsonl").HTML(&page, Verification{}))
	for _, want := range []string{"3 allowed, 2 approved, 2 stopped", "| `npm test` | exit 1 in 500ms |", "| `Bash(gh pr create:*)` |", "`read /project/.env`"} {
		if !strings.Contains(markdown.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &markdown)
		}
	}
	if !strings.Contains(page.String(), `class="allowed blocked"`) || strings.Contains(page.String(), "ZgotmplZ") {
		t.Errorf("%s", &page)
	}
}

func TestALongTimelineSaysThatItIsCut(t *testing.T) {
	l := open(t, t.TempDir())
	must(t, l.Close())
	start, _, _ := strings.Cut(testenv.Read(t, l.Path()), "\n")
	for rows, cut := range map[int]bool{maxTimeline: false, maxTimeline + 1: true} {
		var page strings.Builder
		testenv.Write(t, "", l.Path(), strings.Repeat(start+"\n", rows))
		must(t, source(t, l.Path()).HTML(&page, Verification{}))
		if n := strings.Count(page.String(), "<details"); n != maxTimeline || strings.Contains(page.String(), "the log goes on") != cut {
			t.Errorf("%d rows of %d, ending %s", n, rows, page.String()[page.Len()-300:])
		}
	}
}

func BenchmarkHTML100000(b *testing.B) {
	l, d := open(b, b.TempDir()), bash("1", "go test ./... 2>&1 | tail -20", policy.Allow)
	for range 50_000 {
		must(b, errors.Join(l.Decision(d), l.Outcome(Outcome{ID: "1"})))
	}
	must(b, l.Close())
	for b.Loop() {
		must(b, Source{Paths: []string{l.Path()}}.HTML(io.Discard, Verification{}))
	}
}

func TestARecordHasOneReading(t *testing.T) {
	twice := bash("c1", "ls", policy.Deny)
	twice.Call.Input = []byte(`{"command":"a","command":"b"}`)
	s := logOf(t, twice)
	const head = `{"v":1,"run":"r","type":"decision",`
	testenv.Write(t, filepath.Dir(s.Paths[0]), "more.jsonl", head+`"runs":true,"runs":false}`+"\n"+
		head+`"runs":true,"RUNS":false,"tool":"Bash","args":{"command":"a","command":"b"}}`+"\n")
	var got []string
	s.Paths = append(s.Paths, filepath.Join(filepath.Dir(s.Paths[0]), "more.jsonl"))
	s.Damaged = func(string, int64) { got = append(got, "damaged") }
	must(t, s.Each(func(e *Entry) error {
		got = append(got, fmt.Sprint(e.Ran(), " ", e.Subject()))
		return nil
	}, TypeDecision))
	if want := []string{`false "{\"command\":\"a\",\"command\":\"b\"}"`, "damaged", "true b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

package web

import (
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"testing"
)

func TestNoPageMultipliesItsCost(t *testing.T) {
	var unclosed strings.Builder
	for i := range 400 {
		fmt.Fprintf(&unclosed, "<b id=%d>", i)
	}
	many := strings.Repeat
	from := &url.URL{Scheme: "https", Host: "example.com", Path: many("/long", 100)}
	for name, page := range map[string]string{
		"quotations":    many("<blockquote>", 400) + many("<p>a", 5000),
		"lists":         many("<ul><li>", 200) + many("<p>a", 5000),
		"blocks":        many("<div>", 400) + many("<p>some words", 5000),
		"tables":        many("<table><tr><td>", 100) + many("<p>some words", 5000),
		"spans":         "<table><tr><th>a<tr><td colspan=30000 rowspan=30000>x",
		"ragged":        "<table><tr><th>" + many("x", 100_000) + many("<th>", 3000) + many("<tr><td>a", 3000),
		"unclosed tags": "<p>" + unclosed.String() + many("<p>a", 5000),
		"unclosed link": "<p><a href=" + many("x", 900) + ">" + many("<p>a", 20_000),
		"links":         many("<a href=x>a</a>", 5000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		text, err := convert(strings.NewReader(page), from)
		runtime.ReadMemStats(&after)
		spent := (after.TotalAlloc - before.TotalAlloc) >> 20
		if spent > 200 || (text == "") == (err == nil) {
			t.Errorf("%s: %d MB for %d bytes: %v", name, spent, len(text), err)
		}
	}
}

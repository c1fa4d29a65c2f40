package textfile

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestEditsTurnOneTextIntoTheOther(t *testing.T) {
	text := rapid.StringMatching(`([aé日]{0,2}\n){0,200}a?`)
	testenv.Property(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if got, err := udiff.Apply(before, LineEdits(before, after)); err != nil || got != after {
			t.Fatalf("by lines: got %q, %v", got, err)
		}
		crlf := func(text string) string { return "\r\n" + strings.ReplaceAll(text, "\n", "\r\n") }
		if got, err := Decode(crlf(before)).Apply(Edits("\n"+before, "\n"+after)); err != nil || got != crlf(after) {
			t.Fatalf("with CRLF: got %q, %v", got, err)
		}
	})
}

func TestTheScannerAndTheDocShowTheSameText(t *testing.T) {
	for name, raw := range map[string]string{
		"mixed":     strings.Repeat("caf\xe9\r\né\n", 50_000) + "end\n",
		"CR":        strings.Repeat("line\r", 100_000),
		"UTF-16":    markLE + strings.Repeat("a\x00\x3d\xd8\x00\xde\r\x00\n\x00", 50_000),
		"long line": markUTF8 + strings.Repeat("é", chunkSize) + "\nb\n",
		"only mark": markUTF8,
	} {
		var scanner Scanner
		var got strings.Builder
		for chunk := range scanner.Chunks(iotest.HalfReader(strings.NewReader(raw)), int64(len(raw))) {
			for line := range strings.Lines(string(chunk)) {
				got.WriteString(Line([]byte(line)) + "\n")
			}
		}
		if scanner.Err() != nil || got.String() != Decode(raw).Text {
			t.Errorf("%s: they differ: %v", name, scanner.Err())
		}
	}
}

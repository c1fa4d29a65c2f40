package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/tui/styled"
)

func TestApprovalShowsEveryByteAndMarksItsPart(t *testing.T) {
	body := "echo " + strings.Repeat("語", 3000) + "\n\nrm\r\x1b[K\u202e x\nls"
	start := strings.Index(body, "rm")
	a := Approval{Body: body, Syntax: event.Shell, Marks: []policy.Span{{Start: start, End: start + 2}}}
	rows, first := a.Rows(80)
	all := styled.Join(rows...).String()
	if strings.Count(all, "語") != 3000 || !strings.HasSuffix(all, "rm␍␛[K<U+202E> xls") {
		t.Errorf("it shows %q", all)
	}
	if span := rows[first][0]; span.Text() != "rm" || span.Style&styled.Underline == 0 {
		t.Errorf("the marked row is %v", rows[first])
	}
}

func TestHistoryStaysBounded(t *testing.T) {
	dir := t.TempDir()
	for i := range 100 {
		if err := appendHistory(dir, fmt.Sprint(strings.Repeat("x", 30_000), i)); err != nil {
			t.Fatal(err)
		}
	}
	info, err := os.Stat(filepath.Join(dir, historyName))
	if history := readHistory(dir); err != nil || info.Size() > maxHistory+maxRemembered || !strings.HasSuffix(history[len(history)-1], "x99") {
		t.Errorf("%d entries in %v: %v", len(history), info, err)
	}
}

func TestFilesRank(t *testing.T) {
	index := newFileIndex([]string{"m/a/i/n.go", "domain.go", "cmd/x/Main.go", "main.go", "other.go"})
	if got := strings.Join(index.match("main"), " "); got != "main.go cmd/x/Main.go domain.go m/a/i/n.go" {
		t.Errorf("got %s", got)
	}
}

func BenchmarkFileCompletion(b *testing.B) {
	var paths []string
	for i := range 100_000 {
		paths = append(paths, fmt.Sprintf("services/team%d/internal/package%d/handler_%d_test.go", i%50, i%997, i))
	}
	index := newFileIndex(paths)
	for _, typed := range []string{"h", "handler_99999", "teamhandgo", "gohandler"} {
		b.Run(typed, func(b *testing.B) {
			for b.Loop() {
				index.match(typed)
			}
		})
	}
}

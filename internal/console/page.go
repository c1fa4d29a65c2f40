package console

import (
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/tui/markdown"
	"github.com/belay-agent/belay/tui/styled"
	"github.com/belay-agent/belay/tui/syntax"
	"github.com/belay-agent/belay/tui/transcript"
)

// Blocks lays out what a command shows.
func Blocks(page slash.Page) []transcript.Block {
	var blocks []transcript.Block
	if page.Title != "" || len(page.Rows) > 0 {
		blocks = append(blocks, table{page.Title, page.Rows, KeyWidth(page.Rows)})
	}
	switch body := strings.TrimRight(page.Body, "\n"); {
	case body == "":
	case page.Syntax == event.Markdown:
		blocks = append(blocks, markdown.Parse(body))
	case page.Syntax == event.Diff:
		blocks = append(blocks, transcript.Paras(syntax.ParseDiff(body, true).Paras))
	default:
		blocks = append(blocks, transcript.Text(nil, styled.Plain, body))
	}
	return blocks
}

// KeyWidth is the width of the column of keys, with the gap after it.
func KeyWidth(rows []slash.Row) int {
	width := 0
	for _, row := range rows {
		width = max(width, styled.Width(row.Key))
	}
	return width + 2
}

// table is a title over rows. A key too wide for its column gets a row of its own.
type table struct {
	title    string
	rows     []slash.Row
	keyWidth int
}

func (t table) Len() int { return 1 + len(t.rows) }

func (t table) Rows(line, width int) []styled.Line {
	if line == 0 {
		return styled.Para{Body: styled.Of(styled.Accent|styled.Bold, t.title)}.Rows(width)
	}
	row, column := t.rows[line-1], min(t.keyWidth, width/2)
	key := styled.Of(styled.Bold, row.Key)
	var rows []styled.Line
	if key.Width()+2 > column || row.Value == "" {
		rows, key = styled.Para{Body: key}.Rows(width), nil
	}
	return append(rows, styled.Wrap(transcript.Text(key.Pad(column), styled.Plain, row.Value), width)...)
}

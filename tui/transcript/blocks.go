package transcript

import (
	"context"
	"errors"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/tui/markdown"
	"github.com/belay-agent/belay/tui/styled"
)

// foldedPrompt is how many lines of a long message are shown until it is opened.
const foldedPrompt = 12

// Block is a run of lines, each of which wraps to at least one row.
type Block interface {
	Len() int
	Rows(line, width int) []styled.Line
}

// Paras is a Block that never changes.
type Paras []styled.Para

// Len is the number of lines.
func (p Paras) Len() int { return len(p) }

// Rows wraps one line.
func (p Paras) Rows(line, width int) []styled.Line { return p[line].Rows(width) }

// Text is a Block of text in one style, with a mark before its first line.
func Text(mark styled.Line, style styled.Style, text string) Paras {
	var paras Paras
	indent := styled.Spaces(mark.Width())
	for _, line := range styled.Split(text) {
		paras, mark = append(paras, styled.Para{Lead: mark, Body: styled.Of(style, line)}), indent
	}
	return paras
}

// Notice is the Block of a message for the user.
func Notice(n event.Notice) Paras {
	if n.Warning {
		return Text(styled.Of(styled.Warn|styled.Bold, "! "), styled.Warn, n.Text)
	}
	return Text(styled.Of(styled.Dim, "· "), styled.Dim, n.Text)
}

// Failure is the Block of an error.
func Failure(err error) Paras {
	if errors.Is(err, context.Canceled) {
		return Notice(event.Notice{Text: "Interrupted."})
	}
	return Text(styled.Of(styled.Bad|styled.Bold, "✗ "), styled.Bad, err.Error())
}

// moreLines stands for n lines that are folded away.
func moreLines(lead styled.Line, n int) styled.Para {
	return styled.Para{Lead: lead, Body: styled.Of(styled.Dim|styled.Italic, "… "+words.Count(n, "more line"))}
}

// prompt is the user's message.
type prompt struct {
	fold
	lines Paras
}

func (p *prompt) Len() int {
	if p.open {
		return len(p.lines)
	}
	return min(len(p.lines), foldedPrompt+1)
}

func (p *prompt) Rows(line, width int) []styled.Line {
	if line == foldedPrompt && p.Len() < len(p.lines) {
		return moreLines(styled.Spaces(2), len(p.lines)-line).Rows(width)
	}
	return p.lines.Rows(line, width)
}

// thinking is the model's reasoning: all of it while it comes, and then folded to its first line.
type thinking struct {
	fold
	doc  markdown.Doc
	done bool
}

func (b *thinking) folded() bool { return b.done && !b.open }

func (b *thinking) Len() int {
	if b.folded() {
		return min(b.doc.Len(), 1)
	}
	return b.doc.Len()
}

func (b *thinking) Rows(line, width int) []styled.Line {
	const style = styled.Dim | styled.Italic
	rows := b.doc.Rows(line, width-2)
	if b.folded() && (len(rows) > 1 || b.doc.Len() > 1) {
		rows = []styled.Line{rows[0].Add(styled.Plain, " …").Clip(width - 2)}
	}
	for i, row := range rows {
		rows[i] = styled.Of(styled.Dim, "┆ ").Add(style, row.String())
	}
	return rows
}

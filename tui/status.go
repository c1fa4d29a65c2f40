package tui

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/console"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/tui/styled"
)

// The shares of the context window, in percent, at which its gauge turns yellow and red.
const contextWarn, contextFull = 60, 80

// status is two lines, or one on a low screen. What doesn't fit is left out, least important first.
func (u *ui) status(s app.Status, width, height int) []styled.Line {
	const low = 14
	mode := styled.Of(console.ModeStyle(s.Mode)|styled.Bold, words.Mode(s.Mode, s.ActsAs))
	sandbox := styled.Of(styled.Dim, s.Sandbox.Name)
	if !s.Sandbox.Confined {
		sandbox = styled.Of(styled.Bad|styled.Bold, "no sandbox")
	}
	model := styled.Of(styled.Plain, cmp.Or(s.Model.Name, s.Model.ID))
	if height < low {
		return []styled.Line{bar([]styled.Line{mode, sandbox, model}, []styled.Line{gauge(s)}, width)}
	}
	folder := plain.Path(u.Home, s.Dir)
	if styled.Width(folder) > width/3 {
		folder = "…" + string(filepath.Separator) + filepath.Base(s.Dir)
	}
	var spent []styled.Line
	if all, turn := s.Session.Usage, s.Turn.Usage; all.Prompt()+all.Output > 0 {
		if all.Priced {
			spent = append(spent, styled.Of(styled.Plain, words.Dollars(all.Cost)))
		}
		spent = append(spent,
			styled.Of(styled.Dim, "total "+words.Tokens(all.Prompt()+all.Output)),
			styled.Of(styled.Dim, fmt.Sprintf("turn ↑%s ↓%s", words.Tokens(turn.Prompt()), words.Tokens(turn.Output))))
	}
	return []styled.Line{
		bar([]styled.Line{mode, sandbox, styled.Of(styled.Dim, folder)}, []styled.Line{gauge(s)}, width),
		bar([]styled.Line{model, styled.Of(styled.Dim, s.Provider)}, spent, width),
	}
}

func gauge(s app.Status) styled.Line {
	if s.Model.Window == 0 {
		return styled.Of(styled.Dim, "context ").Add(styled.Good, words.Tokens(s.Context))
	}
	percent, colour := 100*s.Context/s.Model.Window, styled.Good
	switch {
	case percent >= contextFull:
		colour = styled.Bad | styled.Bold
	case percent >= contextWarn:
		colour = styled.Warn
	}
	return styled.Of(styled.Dim, "context ").Add(colour, fmt.Sprintf("%d%%", percent))
}

// bar spreads items from both edges inwards, and drops the innermost until they fit.
func bar(left, right []styled.Line, width int) styled.Line {
	width -= 3
	for {
		inward := slices.Clone(right)
		slices.Reverse(inward)
		l, r := dotted(left), dotted(inward)
		switch fits := l.Width()+2+r.Width() <= width; {
		case !fits && len(right) > max(len(left)-1, 1):
			right = right[:len(right)-1]
		case !fits && len(left) > 1:
			left = left[:len(left)-1]
		default:
			return styled.Join(styled.Spaces(2), styled.Spread(l, r, width))
		}
	}
}

func dotted(items []styled.Line) styled.Line {
	var line styled.Line
	for i, item := range items {
		if i > 0 {
			line = line.Add(styled.Dim, " · ")
		}
		line = append(line, item...)
	}
	return line
}

package markdown

import (
	"strings"

	"github.com/belay-agent/belay/tui/styled"
	"github.com/belay-agent/belay/tui/syntax"
)

// state is what the lines so far mean for the next one.
type state struct {
	fence fence
	table *table
	// gap is set after a blank line, which is shown only once something follows it.
	gap     bool
	started bool
	inList  bool
	// inProse is set within a paragraph, where indenting a line doesn't make it code.
	inProse bool
	// open is the last lines of the paragraph, while they leave emphasis or code open.
	open string
}

// fence is the block of code that is open, if mark is set.
type fence struct {
	mark    string
	indent  int
	quoted  bool
	lead    styled.Line
	scanner syntax.Scanner
}

// next appends what a line of source shows to lines.
func (s *state) next(lines []line, text string) []line {
	l, shown := s.classify(text)
	if !shown {
		return lines
	}
	if s.gap && s.started {
		lines = append(lines, line{kind: blank})
	}
	l.joined = l.joined && l.kind == prose
	s.gap, s.started, s.inProse = false, true, l.kind == prose
	s.carry(l)
	return append(lines, l)
}

// carry keeps open up to date. Markup is followed for a few lines only, which bounds the cost of a frame.
func (s *state) carry(l line) {
	const mostLines = 5
	if !l.joined {
		s.open = ""
	}
	if s.open += l.text + "\n"; l.kind != prose || !leftOpen(s.open) || strings.Count(s.open, "\n") == mostLines {
		s.open = ""
	}
}

func (s *state) classify(source string) (l line, shown bool) {
	if s.fence.mark != "" {
		return s.fenced(source)
	}
	if strings.TrimSpace(source) == "" {
		s.gap, s.table, s.inProse = true, nil, false
		return l, false
	}
	indented := strings.HasPrefix(source, "    ") || source[0] == '\t'
	if indented && !s.inList && !s.inProse && s.table == nil {
		return line{kind: code, text: source}, true
	}
	l, item := containers(source)
	l.joined = s.open != "" && s.inProse && !item
	s.inList = item || s.inList && (source[0] == ' ' || source[0] == '\t')
	if s.table != nil && strings.Contains(l.text, "|") {
		l.kind, l.table = tableRow, s.table
		s.table.measure(l.text)
		return l, true
	}
	s.table = nil
	mark := l.text[:max(run(l.text, '`'), run(l.text, '~'))]
	hashes := run(l.text, '#')
	switch info := l.text[len(mark):]; {
	case len(mark) >= 3 && !strings.Contains(info, "`"):
		name, _, _ := strings.Cut(strings.TrimSpace(info), " ")
		before := source[:strings.Index(source, mark)]
		s.fence = fence{mark, len(before), strings.Contains(before, ">"), styled.Join(l.hang, styled.Spaces(2)), syntax.For(name)}
		return l, false
	case hashes >= 1 && hashes <= 6 && strings.HasPrefix(l.text[hashes:], " "):
		l.kind, l.level, l.text = heading, hashes, l.text[hashes+1:]
	case isRule(l.text):
		l.kind = rule
	}
	return l, true
}

func (s *state) fenced(source string) (l line, shown bool) {
	f := &s.fence
	margin := " \t"
	if f.quoted {
		margin += ">"
	}
	bare := strings.TrimLeft(source, margin)
	indent := len(source) - len(bare)
	if indent < f.indent+4 && strings.HasPrefix(bare, f.mark) && strings.Trim(bare, f.mark[:1]+" \t") == "" {
		*f = fence{}
		return l, false
	}
	l = line{kind: code, lead: f.lead, hang: f.lead, text: source[min(indent, f.indent):], scanner: f.scanner}
	f.scanner.Line(l.text)
	return l, true
}

// containers takes the indent and the marks of quotes and lists off a line.
func containers(text string) (l line, item bool) {
	const deepest = 12
	for range deepest {
		bare := strings.TrimLeft(text, " \t")
		indent := styled.Of(styled.Plain, text[:len(text)-len(bare)])
		l.lead, l.hang, text = styled.Join(l.lead, indent), styled.Join(l.hang, indent), bare
		if rest, ok := strings.CutPrefix(text, ">"); ok {
			l.lead, l.hang = l.lead.Add(styled.Dim, "│ "), l.hang.Add(styled.Dim, "│ ")
			text = strings.TrimPrefix(rest, " ")
			continue
		}
		mark, rest := listMark(text)
		if mark == "" {
			break
		}
		l.lead, l.hang = l.lead.Add(styled.Accent, mark+" "), styled.Join(l.hang, styled.Spaces(styled.Width(mark)+1))
		text, item = strings.TrimLeft(rest, " "), true
	}
	l.text = text
	return l, item
}

// listMark is the bullet, box or number to show for an item, and the item's text.
func listMark(text string) (mark, rest string) {
	mark, rest, found := strings.Cut(text, " ")
	number := strings.TrimLeft(mark, "0123456789")
	switch {
	case !found || isRule(text):
		return "", text
	case number != mark && len(mark) <= 10 && (number == "." || number == ")"):
		return mark, rest
	case mark != "-" && mark != "*" && mark != "+":
		return "", text
	case strings.HasPrefix(rest, "[ ] "):
		return "○", rest[4:]
	case strings.HasPrefix(rest, "[x] "), strings.HasPrefix(rest, "[X] "):
		return "✓", rest[4:]
	}
	return "•", rest
}

func isRule(text string) bool {
	return text != "" && strings.Contains("-*_", text[:1]) &&
		strings.Trim(text, text[:1]+" ") == "" && strings.Count(text, text[:1]) >= 3
}

// run counts how often c repeats at the start of text.
func run(text string, c byte) int { return len(text) - len(strings.TrimLeft(text, string(rune(c)))) }

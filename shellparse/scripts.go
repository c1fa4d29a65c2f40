package shellparse

import (
	"slices"
	"strings"
	"unicode"
)

// sedOptions drops the empty suffix that BSD sed needs after -i.
func sedOptions(v *invocation) {
	if v.has("--in-place") && len(v.operands) > 1 && v.operands[0] == literal("") {
		v.operands = v.operands[1:]
	}
}

// scriptText returns the script of sed or awk: the values of an option, or else the first operand.
func (c *command) scriptText(option string) (text string, ok bool) {
	pieces := c.values(option)
	if !c.given.has(scripted) {
		pieces = c.operands[:min(1, len(c.operands))]
	}
	for _, piece := range pieces {
		if piece.download {
			c.does |= runsDownload
		}
		if piece.vague() {
			c.does |= runsCode | injects
			return "", false
		}
	}
	if file, ok := c.value("--file"); ok && (file.download || c.w.stdin.download && (file.text == "-" || isStream(file.text))) {
		c.does |= runsDownload
	}
	return strings.ReplaceAll(strings.Join(texts(pieces), "\n"), anyNumber, "1"), true
}

func sed(c *command) {
	if text, ok := c.scriptText("--expression"); ok && !(&sedScript{c, text}).commands() {
		c.does |= runsCode | injects
	}
	suffix, ok := c.value("--in-place")
	if !ok {
		return
	}
	for i, file := range c.operands {
		if c.role(i) == asText {
			continue
		}
		if strings.Contains(suffix.text, "*") {
			file.text, file.head = strings.ReplaceAll(suffix.text, "*", file.text), 0
		} else {
			file.text += suffix.text
		}
		c.path(file, Write)
	}
}

// sedScript reads a script as GNU sed does, for the files that it names and the commands it runs.
type sedScript struct {
	c    *command
	rest string
}

// commands reports whether the whole script is understood, and runs nothing.
func (s *sedScript) commands() bool {
	for s.skip(" \t\n;"); s.rest != ""; s.skip(" \t\n;") {
		if !s.addresses() || s.rest == "" || !s.command() {
			return false
		}
	}
	return true
}

func (s *sedScript) skip(set string) { s.rest = strings.TrimLeft(s.rest, set) }

func (s *sedScript) next() (b byte) {
	if s.rest != "" {
		b, s.rest = s.rest[0], s.rest[1:]
	}
	return b
}

func (s *sedScript) line() (text string) {
	text, s.rest, _ = strings.Cut(s.rest, "\n")
	return strings.TrimLeft(text, " \t")
}

func (s *sedScript) addresses() bool {
	for {
		s.skip(digits + "$,~+! \t")
		if !startsAmong(s.rest, `/ \`) {
			return true
		}
		end := s.next()
		if end == '\\' {
			end = s.next()
		}
		if !s.until(end, true) {
			return false
		}
		s.skip("IM")
	}
}

// until passes a pattern or a replacement and the delimiter that ends it. In a pattern, a delimiter
// between brackets is plain text.
func (s *sedScript) until(end byte, isPattern bool) bool {
	if end == 0 || end >= 0x80 || strings.IndexByte("\n\\[]", end) >= 0 {
		return false
	}
	for s.rest != "" {
		switch b := s.next(); {
		case b == end:
			return true
		case b == '\\':
			s.next()
		case b == '[' && isPattern && !s.bracket():
			return false
		}
	}
	return false
}

func (s *sedScript) bracket() bool {
	s.rest = strings.TrimPrefix(strings.TrimPrefix(s.rest, "^"), "]")
	for s.rest != "" {
		b := s.next()
		if b == ']' || b == '\n' {
			return b == ']'
		}
		if b == '[' && startsAmong(s.rest, ": . =") {
			_, s.rest, _ = strings.Cut(s.rest[1:], s.rest[:1]+"]")
		}
	}
	return false
}

func (s *sedScript) command() bool {
	switch b := s.next(); b {
	case '{', '}', '=', 'd', 'D', 'F', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z':
	case 'l', 'q', 'Q':
		s.skip(digits + " ")
	case '#':
		s.line()
	case ':', 'b', 't', 'T':
		s.skip(" \t")
		s.skip(nameBytes + ".-")
		return s.rest == "" || strings.IndexByte(" \t\n;}", s.rest[0]) >= 0
	case 'a', 'i', 'c':
		for b := s.next(); b != '\n' && s.rest != ""; b = s.next() {
			if b == '\\' {
				s.next()
			}
		}
	case 'r', 'R':
		s.c.path(literal(s.line()), Read)
	case 'w', 'W':
		s.c.path(literal(s.line()), Write)
	case 's', 'y':
		end := s.next()
		if !s.until(end, b == 's') || !s.until(end, false) {
			return false
		}
		s.skip(digits + "gpiImM") // the flags w and e read as the commands of those names
	case 'e':
		s.c.child(nil, func() { s.c.guess(s.line()) })
		return false
	default:
		return false
	}
	return true
}

// awk accepts a program that only prints. Where a slash or a comment leaves in doubt what is a
// string, it assumes the worst.
func awk(c *command) {
	for i, a := range c.operands {
		if _, _, setting := cutSetting(a); !setting && (i > 0 || c.given.has(scripted)) {
			c.useOperand(a, asRead)
			if strings.HasPrefix(a.text, "/inet") {
				c.does |= network
			}
		}
	}
	const maxPrints = 100
	text, ok := c.scriptText("--source")
	if !ok {
		return
	}
	if containsAmong(text, "getline ARGV SYMTAB ENVIRON \\\n") || calls(text, "system") || calls(text, "extension") ||
		hasAwkDirective(text) || strings.Count(text, "print") > maxPrints {
		c.does |= runsCode | injects
		for _, call := range strings.Split(text, `system("`)[1:] {
			line, _, _ := strings.Cut(call, `"`)
			c.child(nil, func() { c.guess(line) })
		}
		return
	}
	for strings.Contains(text, "print") && c.w.spend(len(text)/16) {
		_, text, _ = strings.Cut(text, "print")
		if target, redirects := awkRedirect(text); redirects {
			c.awkOutput(target)
		}
	}
}

// calls reports whether a parenthesis follows name anywhere in an awk program.
func calls(text, name string) bool {
	return slices.ContainsFunc(strings.Split(text, name)[1:], func(after string) bool {
		return startsAmong(strings.TrimLeftFunc(after, unicode.IsSpace), "( #")
	})
}

// hasAwkDirective looks for gawk's @load, @include and indirect calls.
func hasAwkDirective(text string) bool {
	for _, after := range strings.Split(text, "@")[1:] {
		after = strings.TrimLeft(after, " \t")
		rest := strings.TrimLeft(after, nameBytes+":")
		if startsAmong(after, "load include") || rest != after && strings.HasPrefix(rest, "(") {
			return true
		}
	}
	return false
}

// awkRedirect scans the rest of a print statement, and returns what follows from its > or |.
func awkRedirect(text string) (target string, found bool) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '(':
			depth++
		case ')':
			depth--
		case '/', '#':
			return "", strings.ContainsAny(text[i:], ">|")
		case ';', '}':
			return "", false
		case '>', '|':
			if depth <= 0 {
				return text[i:], true
			}
		}
	}
	return "", false
}

// awkOutput records the target of a print. Only one plain string names a file for certain.
func (c *command) awkOutput(target string) {
	quoted, ok := strings.CutPrefix(strings.TrimLeft(target, "> "), `"`)
	name, after, _ := strings.Cut(quoted, `"`)
	if !ok || !madeOf(name, nameBytes+"./-") || strings.HasPrefix(name, "/inet") || !startsAmong(strings.TrimLeft(after, " "), "; }") {
		c.does |= runsCode | injects
		return
	}
	c.path(literal(name), Write)
}

// jq can show the environment and load modules, and yq can load files too.
func jq(c *command) {
	if c.has("--args", "--jsonargs") {
		c.does |= unknownArgs // which operands are files depends on where the option stands
	}
	if len(c.operands) == 0 || c.given.has(scripted) {
		return
	}
	if c.name == "yq" { // its expression is optional, and may follow a subcommand
		c.use(c.operands[0], asNamed)
	}
	for _, filter := range c.operands[:min(2, len(c.operands))] {
		for name := range strings.FieldsFuncSeq(withoutStrings(filter.text), func(r rune) bool { return !strings.ContainsRune(nameBytes+"./", r) }) {
			name, _, _ = strings.Cut(name, ".")
			if among(name, "env ENV import include strenv envsubst eval system") || strings.HasPrefix(name, "load") {
				c.does |= runsCode
			}
		}
	}
}

// withoutStrings drops the strings from a filter, unless it is in doubt where they end or they may hold code.
func withoutStrings(filter string) string {
	if strings.ContainsAny(filter, `\#'`) {
		return filter
	}
	pieces := strings.Split(filter, `"`)
	for i := 1; i < len(pieces); i += 2 {
		pieces[i] = ""
	}
	return strings.Join(pieces, " ")
}

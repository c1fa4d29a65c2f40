package ignore

import "strings"

// pattern is one line of an ignore file.
type pattern struct {
	glob string
	// prefix and suffix are literal text that every match has. They reject most names at once.
	prefix, suffix string
	negated        bool
	foldersOnly    bool
	// anchored patterns match the path below their file's folder, the others a name at any depth.
	anchored bool
}

func parse(content string, fold bool) []pattern {
	var patterns []pattern
	for line := range strings.SplitSeq(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		line = trimSpaces(strings.TrimSuffix(line, "\r"))
		if line == "" || line[0] == '#' {
			continue
		}
		if fold {
			line = strings.ToLower(line)
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.foldersOnly = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		p.glob = strings.TrimPrefix(line, "/")
		p.prefix = p.glob
		if i := strings.IndexAny(p.glob, `*?[\`); i >= 0 {
			p.prefix, p.suffix = p.glob[:i], p.glob[strings.LastIndexAny(p.glob, `*?[]\/`)+1:]
		}
		patterns = append(patterns, p)
	}
	return patterns
}

// trimSpaces drops the trailing spaces that no backslash protects.
func trimSpaces(line string) string {
	end := 0
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
			end = min(i+1, len(line))
		} else if line[i] != ' ' {
			end = i + 1
		}
	}
	return line[:end]
}

func (p *pattern) matches(path, name string, isDir bool) bool {
	if p.anchored {
		name = path
	}
	return (isDir || !p.foldersOnly) && strings.HasPrefix(name, p.prefix) && strings.HasSuffix(name, p.suffix) &&
		match(p.glob, len(p.prefix), name[len(p.prefix):]) == matched
}

// outcome tells the stars before a failure whether consuming more text could help, which keeps a
// hostile pattern from taking exponential time.
type outcome int

const (
	matched outcome = iota
	failed
	failedInFolder // only a "**" could help
	hopeless
)

// match compares text with glob from position i on. As in git, it works on bytes.
func match(glob string, i int, text string) outcome {
	for ; i < len(glob); i, text = i+1, text[1:] {
		if glob[i] == '*' {
			return matchStars(glob, i, text)
		}
		if text == "" {
			return hopeless
		}
		ok := glob[i] == text[0]
		switch glob[i] {
		case '?':
			ok = text[0] != '/'
		case '\\':
			i++
			ok = i < len(glob) && glob[i] == text[0]
		case '[':
			if ok, i = matchClass(glob, i+1, text[0]); i >= len(glob) {
				return hopeless
			}
		}
		if !ok {
			return failed
		}
	}
	if text != "" {
		return failed
	}
	return matched
}

func matchStars(glob string, start int, text string) outcome {
	end := len(glob) - len(strings.TrimLeft(glob[start:], "*"))
	rest := glob[end:]
	deep := end-start > 1 && (start == 0 || glob[start-1] == '/') &&
		(rest == "" || rest[0] == '/' || strings.HasPrefix(rest, `\/`))
	if deep && strings.HasPrefix(rest, "/") {
		if result := match(glob, end+1, text); result == matched || result == hopeless {
			return result
		}
	}
	for ; ; text = text[1:] {
		result := match(glob, end, text)
		switch {
		case result == matched, result == hopeless, result == failedInFolder && !deep:
			return result
		case text == "":
			return hopeless
		case text[0] == '/' && !deep:
			return failedInFolder
		}
	}
}

// matchClass tests c against the class whose content starts at i. It also returns the position of
// the closing bracket, which is past the glob's end if the class is malformed.
func matchClass(glob string, i int, c byte) (ok bool, end int) {
	negated := i < len(glob) && (glob[i] == '!' || glob[i] == '^')
	if negated {
		i++
	}
	low := -1 // the byte that could start a range
	for first := i; i < len(glob) && (glob[i] != ']' || i == first); i++ {
		if name, isNamed := className(glob[i:]); isNamed {
			ranges := namedClass(name)
			if ranges == "" {
				return false, len(glob)
			}
			for ; ranges != ""; ranges = ranges[2:] {
				ok = ok || ranges[0] <= c && c <= ranges[1]
			}
			i, low = i+len(name)+3, -1
			continue
		}
		isRange := glob[i] == '-' && low >= 0 && i+1 < len(glob) && glob[i+1] != ']'
		if isRange {
			i++
		}
		if glob[i] == '\\' {
			if i++; i == len(glob) {
				break
			}
		}
		if isRange {
			ok, low = ok || low <= int(c) && c <= glob[i], -1
		} else {
			ok, low = ok || c == glob[i], int(glob[i])
		}
	}
	return ok != negated && c != '/', i
}

// className returns the name in a leading "[:name:]".
func className(s string) (string, bool) {
	s, opens := strings.CutPrefix(s, "[:")
	s, _, closes := strings.Cut(s, "]")
	name, ends := strings.CutSuffix(s, ":")
	return name, opens && closes && ends
}

// namedClass gives a POSIX class as pairs of its ranges' first and last bytes.
func namedClass(name string) string {
	for _, class := range [...][2]string{
		{"alnum", "09AZaz"}, {"alpha", "AZaz"}, {"blank", "  \t\t"}, {"cntrl", "\x00\x1f\x7f\x7f"},
		{"digit", "09"}, {"graph", "!~"}, {"lower", "az"}, {"print", " ~"},
		{"punct", "!/:@[`{~"}, {"space", "  \t\n\r\r"}, {"upper", "AZ"}, {"xdigit", "09AFaf"},
	} {
		if class[0] == name {
			return class[1]
		}
	}
	return ""
}

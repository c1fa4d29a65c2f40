// Package plain makes untrusted text harmless for a terminal. What could move the cursor, reorder a
// line or hide in it is replaced by something visible, so that a reader sees all that is there.
package plain

import (
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text makes s harmless, and keeps its line breaks and tabs. CRLF becomes LF.
func Text(s string) string {
	return replace(strings.ReplaceAll(s, "\r\n", "\n"), true)
}

// Line makes s harmless and a single line: a line break becomes ⏎ and a tab a space.
func Line(s string) string { return replace(s, false) }

// Path is Line for a path, with the home folder shown as ~.
func Path(home, path string) string {
	home = strings.TrimSuffix(home, string(filepath.Separator))
	rest, under := strings.CutPrefix(path, home)
	if home != "" && under && (rest == "" || rest[0] == filepath.Separator) {
		path = "~" + rest
	}
	return Line(path)
}

func replace(s string, multiline bool) string {
	var out strings.Builder
	copied := 0
	for i, r := range s {
		if r >= ' ' && r < 0x7f || multiline && (r == '\n' || r == '\t') {
			continue
		}
		shown := standIn(r)
		if shown == "" {
			continue
		}
		_, size := utf8.DecodeRuneInString(s[i:])
		out.WriteString(s[copied:i])
		out.WriteString(shown)
		copied = i + size
	}
	if copied == 0 {
		return s
	}
	out.WriteString(s[copied:])
	return out.String()
}

// standIn is what to show for r, or "" if r can stand for itself.
func standIn(r rune) string {
	const controlPictures, nonJoiner, joiner = 0x2400, 0x200c, 0x200d
	switch {
	case r == '\n':
		return "⏎"
	case r == '\t':
		return " "
	case r < ' ':
		return string(controlPictures + r)
	case r == 0x7f:
		return "␡"
	case r == utf8.RuneError:
		return string(utf8.RuneError)
	case r == nonJoiner, r == joiner: // emoji and several scripts are spelt with these
		return ""
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
		return fmt.Sprintf("<U+%04X>", r)
	}
	return ""
}

package redact

import (
	"bytes"
	"encoding/json/v2"
	"strings"

	"github.com/belay-agent/belay/internal/jsonio"
)

// MapStrings returns doc with each string replaced by what change makes of it. All other bytes stay
// as they are, and so do keys that are plain names: a password that happens to be "command" must not
// change the document's shape. A string that is malformed or cut off is changed as plain text.
func MapStrings(doc []byte, change func(string) string) []byte {
	var out bytes.Buffer
	text, copied := string(doc), 0
	for at := 0; at < len(text); {
		open := strings.IndexByte(text[at:], '"')
		if open < 0 {
			break
		}
		start := at + open + 1
		end := stringEnd(text, start)
		at = end + 1
		value, valid := text[start:end], end < len(text)
		if valid && isName(value) && strings.HasPrefix(strings.TrimLeft(text[at:], " "), ":") {
			continue
		}
		if valid && strings.Contains(value, `\`) {
			var decoded string
			if valid = json.Unmarshal(doc[start-1:at], &decoded, jsonio.Tolerant) == nil; valid {
				value = decoded
			}
		}
		if changed := change(value); changed != value {
			if valid {
				quoted := jsonio.Quote(changed)
				changed = string(quoted[1 : len(quoted)-1])
			}
			out.WriteString(text[copied:start])
			out.WriteString(changed)
			copied = end
		}
	}
	if copied == 0 {
		return doc
	}
	out.WriteString(text[copied:])
	return out.Bytes()
}

func isName(s string) bool {
	return len(s) <= 24 && run(s, func(c byte) bool { return letter(c) || c == '_' }) == len(s)
}

// stringEnd finds the quote that closes the string whose content begins at start.
func stringEnd(text string, start int) int {
	for i := start; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i
		}
	}
	return len(text)
}

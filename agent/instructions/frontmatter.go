package instructions

import "strings"

// frontMatter splits off the `key: value` lines between two lines of ---. Keys come back in lower
// case with _ for -. It is no YAML parser on purpose: real files hold values such as
// `Use when: …` and `[file] [line]`, which YAML refuses.
func frontMatter(text string) (fields map[string]string, body string) {
	fields = map[string]string{}
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	head, tail, closed := strings.Cut("\n"+rest, "\n---")
	if strings.TrimSpace(first) != "---" || !closed {
		return fields, strings.TrimSpace(text)
	}
	var key string
	for line := range strings.Lines(head) {
		trimmed := strings.TrimSpace(line)
		name, value, isPair := strings.Cut(trimmed, ":")
		switch {
		case trimmed == "" || line[0] == '#':
		case isPair && !strings.ContainsRune(" \t-", rune(line[0])):
			key = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
			if value = strings.TrimSpace(value); strings.Trim(value, ">|+-") == "" {
				value = ""
			}
			fields[key] = unquote(value)
		default:
			fields[key] = strings.TrimSpace(fields[key] + "\n" + unquote(strings.TrimPrefix(trimmed, "- ")))
		}
	}
	_, body, _ = strings.Cut(tail, "\n")
	return fields, strings.TrimSpace(body)
}

func unquote(value string) string {
	if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		return value[1 : n-1]
	}
	return value
}

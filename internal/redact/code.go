package redact

import "strings"

// keyRun is the least length of a run of base64 that Code takes for part of a key.
const keyRun = 16

// Code is String for text that is going to be run, and that a person must be able to check. A shape
// can be put around any command, so here a mark never stands for shell syntax: from a line that has
// some, only what looks like key material goes.
func (r *Redactor) Code(s string) string {
	spans, _ := r.current().scan(s, 0, true)
	if len(spans) == 0 {
		return s
	}
	var narrow []span
	for _, sp := range spans {
		if sp.kind == knownValue {
			narrow = append(narrow, sp)
		} else {
			narrow = append(narrow, inertParts(s, sp)...)
		}
	}
	return string(replace(nil, s, 0, narrow))
}

// inertParts returns the parts of a span that can hide no command.
func inertParts(s string, sp span) (parts []span) {
	at, joins := sp.start, false
	for line := range strings.Lines(s[sp.start:sp.end]) {
		text := strings.TrimRight(line, "\r\n")
		whole := inert(text)
		switch {
		case whole && joins:
			parts[len(parts)-1].end = at + len(text)
		case whole:
			parts = append(parts, span{at, at + len(text), sp.kind})
		default:
			for i := 0; i < len(text); i++ {
				n := run(text[i:], base64Char)
				if n >= keyRun {
					parts = append(parts, span{at + i, at + i + n, sp.kind})
				}
				i += n
			}
		}
		at, joins = at+len(line), whole
	}
	return parts
}

// inert reports whether a line is one plain word, or the frame of a key.
func inert(line string) bool {
	line = strings.TrimSpace(line)
	frame := strings.HasSuffix(line, "-----") && line == strings.ToUpper(line)
	return !strings.ContainsAny(line, ";|&$()<>\"'`\\\t") && (frame || !strings.Contains(line, " "))
}

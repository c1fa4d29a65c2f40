package tools

import (
	"fmt"
	"strings"

	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

type write struct{}

func (write) Spec() providers.Tool {
	return spec("Write", "Create a file, and its folders, or replace one that you have read. Prefer Edit for changes.",
		required("file_path", aString, ""), required("content", aString, ""))
}

func (write) rewrite(old original, args call.Args) (content, summary string, err error) {
	text := *args.(*call.Write).Content
	lines := count(lineCount(text), "line")
	if !old.exists {
		return text, fmt.Sprintf("Created %s (%s).", old.name, lines), nil
	}
	summary = fmt.Sprintf("Wrote %s (%s).", old.name, lines)
	if !old.seen && old.content != "" && old.content != text {
		summary += fmt.Sprintf(" That replaced %s that you had not read; if you didn't mean to, tell the user, who can /undo it.", count(lineCount(old.content), "line"))
	}
	doc := textfile.Decode(old.content)
	if strings.Contains(text, "\r") {
		doc = textfile.DecodeExact(old.content)
	}
	if doc.Marked() {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	content, err = doc.Apply(textfile.Edits(doc.Text, text))
	return content, summary, err
}

func lineCount(text string) int {
	n := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		n++
	}
	return n
}

package session

import "strings"

// Note wraps what belay itself tells the model, to set it apart from the user's words.
func Note(text string) string { return "<belay>" + strings.TrimSpace(text) + "</belay>" }

// Clip keeps the head and the tail of text, limit bytes in all, with gap between them. A limit of
// zero keeps everything.
func Clip(text string, limit int, gap string) string {
	if limit <= 0 || len(text) <= limit+len(gap) {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2], "") + gap + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}

// Headline is the start of text on one line of at most length characters.
func Headline(text string, length int) string {
	text = strings.TrimSpace(text)
	line := []rune(strings.Join(strings.Fields(text[:min(len(text), 8*length)]), " "))
	if len(line) > length {
		return string(line[:length-1]) + "…"
	}
	return string(line)
}

package tools

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/internal/textfile"
)

// continuedMark stands for a further line of a secret.
const continuedMark = "[REDACTED:continued]"

// veil hides the lines of a secret that has several, such as a private key. Picked out by an offset
// or a pattern, they would not be recognised. It is shown a file one chunk at a time.
type veil struct {
	set *Set
	// behind is the text just before chunk, whose first line has the number first.
	behind, chunk []byte
	first         int
	// hidden is what to show instead, by line number. It is worked out when a line is asked for.
	hidden map[int]string
}

func (v *veil) enter(chunk []byte, first int) { v.chunk, v.first, v.hidden = chunk, first, nil }

// leave must be called while the chunk is still valid.
func (v *veil) leave() {
	v.behind = append(v.behind[:0], v.chunk[max(0, len(v.chunk)-secretMargin):]...)
}

// line returns a line of the chunk, or of those just before it, fit to be shown in n bytes.
func (v *veil) line(number int, line []byte, n int) string {
	if v.hidden == nil {
		v.find()
	}
	if shown, ok := v.hidden[number]; ok {
		line = []byte(shown)
	}
	// The line may be far too long to decode whole.
	return v.set.clip(textfile.Line(line[:min(len(line), n+2*secretMargin)]), n)
}

func (v *veil) find() {
	v.hidden = map[int]string{}
	text := string(v.behind) + string(v.chunk)
	number, counted := v.first-bytes.Count(v.behind, []byte("\n")), 0
	for _, edit := range textfile.LineEdits(text, v.set.Redact(text)) {
		number, counted = number+strings.Count(text[counted:edit.Start], "\n"), edit.Start
		shown := strings.SplitAfter(edit.New, "\n")
		for i := range lineCount(text[edit.Start:edit.End]) {
			if v.hidden[number+i] = continuedMark; i < lineCount(edit.New) {
				v.hidden[number+i] = shown[i]
			}
		}
	}
}

// numbered shows whole lines as Read does. They are text[start:end], and the first has the given number.
func (s *Set) numbered(text string, start, end, number, width int) string {
	v := veil{set: s, behind: []byte(text[max(0, start-secretMargin):start])}
	v.enter([]byte(text[start:min(end, start+maxResult)]), number)
	var out strings.Builder
	for line := range bytes.Lines(v.chunk) {
		out.WriteString(strconv.Itoa(number) + "\t" + v.line(number, line, width) + "\n")
		number++
	}
	return strings.TrimSuffix(out.String(), "\n")
}

package tui

import (
	"strconv"
	"strings"
	"testing"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/policy"
)

const benchWidth, benchHeight = 160, 50

// long is a rig with a transcript of over 50,000 lines.
func long(b *testing.B) *rig {
	r := newRig(b, benchWidth, benchHeight)
	for i := range 2000 {
		c := judged(strconv.Itoa(i), "Bash", policy.Allow, "command", "make")
		r.emit(event.Prompt{Text: "Explain"}, reply(sampleMarkdown), c, result(c, numbered(0, 10)))
	}
	return r
}

// BenchmarkStreaming is a frame that takes in 40 bytes of a reply, of which 1 MB has come already.
func BenchmarkStreaming(b *testing.B) {
	for _, c := range []struct{ name, start, text string }{
		{"markdown", "", sampleMarkdown},
		{"code", "```go\n", "\tif err := run(ctx, \"name\", 42); err != nil { // why\n"},
		{"table", "| a | b |\n|-|-|\n", "| `one` | **two** and some more |\n"},
		{"one-line", "", "words with no *line* break, 日本語, "},
	} {
		b.Run(c.name, func(b *testing.B) {
			r := long(b)
			r.emit(event.Text{Delta: c.start + strings.Repeat(c.text, 1<<20/len(c.text))})
			r.Draw()
			source := []rune(strings.Repeat(c.text, 40))
			for at := 0; b.Loop(); at = (at + 40) % len(source) {
				r.emit(event.Text{Delta: string(source[at : at+40])})
				r.Draw()
			}
		})
	}
}

func BenchmarkLiveOutput(b *testing.B) {
	r, chunk := long(b), numbered(0, 500)
	r.emit(judged("c", "Bash", policy.Allow, "command", "make"))
	for b.Loop() {
		r.emit(event.Output{CallID: "c", Delta: chunk})
		r.Draw()
	}
}

func BenchmarkResize(b *testing.B) {
	r := long(b)
	for i := 0; b.Loop(); i++ {
		r.resize(benchWidth-i%2, benchHeight)
		r.Draw()
	}
}

func BenchmarkTypingAfterPaste(b *testing.B) {
	for name, text := range map[string]string{"lines": numbered(0, 1), "one-line": "日本語 and more "} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, benchWidth, benchHeight)
			r.Paste(strings.Repeat(text, 1<<20/len(text)))
			for b.Loop() {
				r.press("x")
			}
		})
	}
}

func BenchmarkFirstFrame(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		unstarted(b, benchWidth, benchHeight, dir).Start()
	}
}

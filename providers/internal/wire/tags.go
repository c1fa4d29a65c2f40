package wire

import (
	"strings"
	"unicode"

	"github.com/belay-agent/belay/providers"
)

// tagSplitter takes reasoning that a model wrote between tags out of the start of its text. It holds
// back whatever may still become a tag.
type tagSplitter struct {
	held string
	// part is the text that is being split.
	part *Part
	// open is the marker whose span is under way.
	open *marker
	// marked means that a marker has gone by, so that white space before the answer is padding.
	marked bool
	// answering means that the answer has begun, and tags are now plain text.
	answering bool
	thought   Part
	thoughts  []providers.Block
}

// marker starts a span that lasts until one of its ends. One without ends is merely dropped, as each end is in turn.
type marker struct {
	start string
	ends  []string
	// tag is what reasoning goes back under. Chat templates refuse channels in history, so those have none.
	tag string
	// answer means that the span is text, not reasoning.
	answer bool
}

func markers() []marker {
	analysisEnds := []string{"<|end|>", "<|start|>assistant", "<|channel|>"}
	return []marker{
		{start: "<think>", ends: []string{"</think>"}, tag: "think"},
		{start: "<thinking>", ends: []string{"</thinking>"}, tag: "thinking"},
		{start: "<|channel|>analysis<|message|>", ends: analysisEnds},
		{start: "<|channel|>analysis", ends: analysisEnds},
		{start: "<|channel|>final<|message|>", ends: []string{"<|end|>", "<|return|>"}, answer: true},
		{start: "</think>"}, {start: "</thinking>"}, {start: "<|end|>"}, {start: "<|return|>"}, {start: "<|start|>assistant"},
	}
}

// end finds where the span ends in text, or else where what may yet become an end begins.
func (m *marker) end(text string) (at int, closed bool) {
	for at, r := range text {
		if r != '<' {
			continue
		}
		for _, end := range m.ends {
			if closed := strings.HasPrefix(text[at:], end); closed || strings.HasPrefix(end, text[at:]) {
				return at, closed
			}
		}
	}
	return len(text), false
}

func (s *tagSplitter) write(b *Builder, part *Part, more string) {
	s.part = part
	s.held += more
	for !s.answering {
		if s.open != nil && !s.span(b) || s.open == nil && !s.begin() {
			return
		}
	}
	b.show(part, providers.EventText, s.held)
	s.held = ""
}

// begin decides what the held text starts with, and reports whether it could.
func (s *tagSplitter) begin() bool {
	rest := strings.TrimLeftFunc(s.held, unicode.IsSpace)
	for _, m := range markers() {
		if after, found := strings.CutPrefix(rest, m.start); found {
			s.held, s.marked = after, true
			if m.ends != nil {
				s.open = &m
			}
			return true
		}
		if strings.HasPrefix(m.start, rest) {
			return false
		}
	}
	if s.marked {
		s.held = rest
	}
	s.answering = true
	return true
}

// release passes on the first n bytes that are held, as what the open span is.
func (s *tagSplitter) release(b *Builder, n int) {
	if s.open.answer {
		b.show(s.part, providers.EventText, s.held[:n])
	} else {
		b.show(&s.thought, providers.EventThinking, s.held[:n])
	}
	s.held = s.held[n:]
}

// span passes held text on, and reports whether the open span has ended.
func (s *tagSplitter) span(b *Builder) bool {
	at, closed := s.open.end(s.held)
	s.release(b, at)
	if !closed {
		return false
	}
	block := providers.Block{Kind: providers.KindThinking, Text: s.thought.Content.String()}
	if s.open.tag != "" {
		block.Native = Marshal(tagged{s.open.tag})
	}
	if !Blank(block.Text) {
		s.thoughts = append(s.thoughts, block)
	}
	s.open = nil
	s.thought.Content.Reset()
	return true
}

// finish lets go of what is held, and returns the reasoning that was properly closed.
func (s *tagSplitter) finish(b *Builder) []providers.Block {
	if s.open != nil {
		s.release(b, len(s.held))
	} else if s.marked {
		b.show(s.part, providers.EventText, strings.TrimLeftFunc(s.held, unicode.IsSpace))
	} else if !Blank(s.held) {
		b.show(s.part, providers.EventText, s.held)
	}
	s.held = ""
	return s.thoughts
}

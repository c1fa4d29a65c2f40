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
	// open is the marker whose reasoning is under way.
	open *marker
	// marked means that a marker has gone by, so that white space before the answer is padding.
	marked bool
	// answering means that the answer has begun, and tags are now plain text.
	answering bool
	thought   Part
	thoughts  []providers.Block
}

// marker starts reasoning that lasts until end. One without an end is merely dropped.
type marker struct{ start, end, tag string }

func markers() []marker {
	return []marker{
		{"<think>", "</think>", "think"},
		{"<thinking>", "</thinking>", "thinking"},
		// Chat templates refuse channels in history, so this kind has no tag to go back under.
		{"<|channel|>analysis<|message|>", "<|end|>", ""},
		{start: "</think>"}, {start: "</thinking>"},
		{start: "<|start|>assistant"}, {start: "<|channel|>final<|message|>"},
	}
}

func (s *tagSplitter) write(b *Builder, part *Part, more string) {
	s.part = part
	s.held += more
	for !s.answering {
		if s.open != nil && !s.think(b) || s.open == nil && !s.begin() {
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
			if m.end != "" {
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

// think passes held text on as reasoning, and reports whether the reasoning has ended.
func (s *tagSplitter) think(b *Builder) bool {
	thought, after, closed := strings.Cut(s.held, s.open.end)
	if !closed {
		if i := strings.LastIndexByte(s.held, '<'); i >= 0 && strings.HasPrefix(s.open.end, s.held[i:]) {
			thought, after = s.held[:i], s.held[i:]
		}
	}
	b.show(&s.thought, providers.EventThinking, thought)
	s.held = after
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
		b.show(&s.thought, providers.EventThinking, s.held)
	} else if s.marked {
		b.show(s.part, providers.EventText, strings.TrimLeftFunc(s.held, unicode.IsSpace))
	} else if !Blank(s.held) {
		b.show(s.part, providers.EventText, s.held)
	}
	s.held = ""
	return s.thoughts
}

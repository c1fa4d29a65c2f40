package tools

import (
	"fmt"
	"strings"
)

// maxQuoted is the most lines that the message about a miss quotes.
const maxQuoted = 30

// miss explains why wanted is not in text, and quotes what the model probably meant.
func (s *Set) miss(name, text, wanted string) error {
	message := "old_string was not found in " + name + "."
	if s.Redacted(wanted) {
		message += " A [REDACTED:…] mark stands for a value that you can't see: match only the text before or after it."
	}
	line, start, end := closest(text, wanted)
	passage := text[start:end]
	if passage == "" {
		return fmt.Errorf("%s Nothing in the file is like it: Read the file again", message)
	}
	if len(passage) < maxResult && strings.Join(strings.Fields(passage), "") == strings.Join(strings.Fields(wanted), "") {
		message += " Only the white space differs: mind tabs, and spaces at the ends of lines."
	}
	// A miss early in a long passage is still shown, by skipping the lines that agree.
	for len(wanted) > 0 && lineCount(passage) > maxQuoted {
		have, restHave, _ := strings.Cut(passage, "\n")
		want, restWant, _ := strings.Cut(wanted, "\n")
		if have != want {
			break
		}
		line, passage, wanted = line+1, restHave, restWant
	}
	return fmt.Errorf("%s The closest text is:\n%s", message, s.clip(s.numbered(text, end-len(passage), end, line, maxLineLength), maxQuoted*100))
}

// closest finds the run of lines in text that shares the most with wanted, or none if that is little.
// Likeness is counted in triples of bytes, leaving out white space, in a window that slides by lines.
func closest(text, wanted string) (line, from, to int) {
	// lacking counts the triples of wanted that the window doesn't have; a surplus is negative.
	lacking := make([]int32, 1<<16)
	total, shared, held := 0, 0, 0
	for each := range strings.Lines(wanted) {
		eachTriple(each, func(t uint16) { lacking[t]++; total++ })
	}
	height, best := lineCount(wanted), 0.0
	start, end, number := 0, 0, 0
	for entering := range strings.Lines(text) {
		eachTriple(entering, func(t uint16) {
			if held++; lacking[t] > 0 {
				shared++
			}
			lacking[t]--
		})
		if end, number = end+len(entering), number+1; number > height {
			leaving, _, _ := strings.Cut(text[start:], "\n")
			eachTriple(leaving, func(t uint16) {
				held--
				if lacking[t]++; lacking[t] > 0 {
					shared--
				}
			})
			start += len(leaving) + 1
		}
		// Surplus counts for little, because wanted may be only a part of its lines.
		if score := float64(shared) / (float64(total) + float64(held-shared)/8); 3*shared >= total && score > best {
			best, line, from, to = score, max(1, number-height+1), start, end
		}
	}
	return line, from, to
}

func eachTriple(line string, visit func(hash uint16)) {
	var triple uint32
	for i := range len(line) {
		if line[i] > ' ' {
			triple = (triple<<8 | uint32(line[i])) & 0xffffff
			if triple > 0xff {
				visit(uint16(triple * 2654435761 >> 16))
			}
		}
	}
}

package tools

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/unicode/norm"

	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

// maxPlaces is how many of several matches a message names.
const maxPlaces = 10

type edit struct{ *Set }

func replacementParams() []param {
	return []param{required("old_string", aString, ""), required("new_string", aString, ""), optional("replace_all", aBoolean, "")}
}

func (edit) Spec() providers.Tool {
	return spec("Edit", "Replace old_string, which must match the file exactly (indentation too, without Read's line numbers) "+
		"and only once, unless replace_all. Line ends and encoding are kept for you.",
		append([]param{required("file_path", aString, "")}, replacementParams()...)...)
}

func (t edit) rewrite(old original, args call.Args) (content, summary string, err error) {
	content, lines, err := t.replace(old, args.(*call.Edit).Replacement)
	if err != nil {
		return "", "", err
	}
	if len(lines) > 1 {
		return content, fmt.Sprintf("Edited %s in %d places, at lines %s.", old.name, len(lines), someOf(lines)), nil
	}
	return content, fmt.Sprintf("Edited %s at line %d.", old.name, lines[0]), nil
}

// replace returns the file's bytes after r, and the line of each match.
func (s *Set) replace(old original, r call.Replacement) (content string, lines []int, err error) {
	switch {
	case *r.Old == "" && old.content == "":
		return *r.New, []int{1}, nil
	case !old.exists:
		return "", nil, old.missing()
	case *r.Old == "":
		return "", nil, fmt.Errorf("old_string is empty, but %s isn't. Quote the text to replace, or the line to add after", old.name)
	case *r.Old == *r.New:
		return "", nil, errors.New("old_string and new_string are the same, so there is nothing to change")
	}
	doc, from, to := interpret(old.content, *r.Old, *r.New)
	offsets, lines := occurrences(doc.Text, from, !r.All)
	switch {
	case len(offsets) == 0:
		return "", nil, s.miss(old.name, doc.Text, from)
	case len(offsets) > 1 && !r.All:
		return "", nil, s.ambiguity(old.name, doc.Text, offsets, lines)
	}
	// What the two strings have in common stays as the file has it, whatever its bytes are.
	inner := textfile.Edits(from, to)
	var edits []udiff.Edit
	for _, offset := range offsets {
		edits = textfile.AppendShifted(edits, offset, inner)
	}
	content, err = doc.Apply(edits)
	return content, lines, err
}

// interpret picks the view of the file, and the spelling of the strings, in which from is found.
// Carriage returns count only where the model wrote them and the file has them; and the model can't
// see whether an accent is one character or two.
func interpret(content, from, to string) (*textfile.Doc, string, string) {
	if strings.Contains(from, "\r") {
		if doc := textfile.DecodeExact(content); strings.Contains(doc.Text, from) {
			return doc, from, to
		}
	}
	doc := textfile.Decode(content)
	if strings.Contains(from, "\r\n") || strings.Contains(content, "\r") {
		from, to = strings.ReplaceAll(from, "\r\n", "\n"), strings.ReplaceAll(to, "\r\n", "\n")
	}
	if !strings.Contains(doc.Text, from) {
		for _, form := range []norm.Form{norm.NFC, norm.NFD} {
			if respelt := form.String(from); respelt != from && strings.Contains(doc.Text, respelt) {
				return doc, respelt, form.String(to)
			}
		}
	}
	return doc, from, to
}

// occurrences returns the offset and the line of each match. Matches that overlap can't all be
// replaced, but they do make a single replacement ambiguous.
func occurrences(text, pattern string, overlapping bool) (offsets, lines []int) {
	for at, counted, line := 0, 0, 1; ; {
		i := strings.Index(text[at:], pattern)
		if i < 0 {
			return offsets, lines
		}
		at += i
		line, counted = line+strings.Count(text[counted:at], "\n"), at
		offsets, lines = append(offsets, at), append(lines, line)
		if overlapping && len(offsets) == 1 {
			at++
		} else {
			at += len(pattern)
		}
	}
}

func (s *Set) ambiguity(name, text string, offsets, lines []int) error {
	var places strings.Builder
	for i, offset := range offsets[:min(len(offsets), maxPlaces)] {
		start := strings.LastIndexByte(text[:offset], '\n') + 1
		line, _, _ := strings.Cut(text[start:], "\n")
		places.WriteString("\n" + s.numbered(text, start, start+len(line), lines[i], maxHitLength))
	}
	return fmt.Errorf("old_string matches %d times in %s, at lines %s. Add the lines around the one you mean, or set replace_all:%s",
		len(offsets), name, someOf(lines), places.String())
}

func someOf(lines []int) string {
	var numbers []string
	for _, line := range lines[:min(len(lines), maxPlaces)] {
		numbers = append(numbers, strconv.Itoa(line))
	}
	if len(lines) > maxPlaces {
		numbers = append(numbers, "…")
	}
	return strings.Join(numbers, ", ")
}

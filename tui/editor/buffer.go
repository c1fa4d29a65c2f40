// Package editor is the text box of both front ends: several lines, the usual line-editing keys,
// history, undo and a vim mode. It draws nothing itself.
package editor

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay-agent/belay/tui/styled"
)

// Limits on the undo history: its steps, and the bytes of their text.
const (
	maxUndo      = 200
	maxUndoBytes = 16 << 20
)

// buffer is a text and the cursor's offset into it. Its methods find other offsets.
type buffer struct {
	text string
	at   int
}

// Editor is a text being edited. The zero Editor is empty and ready.
type Editor struct {
	buffer
	// History is what ↑ and ↓ recall, oldest first.
	History []string
	// back is how far into History the text was recalled from, and draft what was there before.
	back  int
	draft string

	undo, redo []buffer
	// typing is set while more characters belong to the last step of undo.
	typing bool
	killed string

	// width is that of the last View, and top the offset of its first row.
	width, top int
	vim        *vim
}

// Text is all of the text.
func (e *Editor) Text() string { return e.text }

// Cursor is the cursor's offset into Text.
func (e *Editor) Cursor() int { return e.at }

// Recalled reports whether the text came from History and is unchanged.
func (e *Editor) Recalled() bool { return e.back > 0 && e.text == e.History[len(e.History)-e.back] }

// Insert puts text at the cursor, as one step of undo.
func (e *Editor) Insert(text string) { e.Replace(e.at, e.at, text) }

// Set replaces all of the text, as one step of undo.
func (e *Editor) Set(text string) { e.Replace(0, len(e.text), text) }

// Take returns the text and starts afresh.
func (e *Editor) Take() string {
	text, vim := e.text, e.vim != nil
	*e = Editor{History: e.History, killed: e.killed, width: e.width}
	e.SetVim(vim)
	return text
}

// Replace puts text between two offsets and the cursor after it, as one step of undo.
func (e *Editor) Replace(from, to int, text string) {
	if from == to && text == "" {
		return
	}
	e.undo, e.redo, e.typing = append(e.undo, e.buffer), nil, false
	keep := min(len(e.undo), maxUndo, maxUndoBytes/(len(e.text)+1)+1)
	clear(e.undo[:len(e.undo)-keep])
	e.undo = e.undo[len(e.undo)-keep:]
	e.splice(from, to, text)
}

func (e *Editor) splice(from, to int, text string) {
	e.text, e.at = e.text[:from]+text+e.text[to:], from+len(text)
}

// write types one character. A word is one step of undo, and so is all of an insertion in vim.
func (e *Editor) write(r rune) {
	if e.typing {
		e.splice(e.at, e.at, string(r))
	} else {
		e.Insert(string(r))
	}
	e.typing = r != ' ' || e.vim != nil
}

func (e *Editor) kill(from, to int) {
	if from < to {
		e.killed = e.text[from:to]
		e.Replace(from, to, "")
	}
}

// travel takes a step of undo or redo.
func (e *Editor) travel(from, to *[]buffer) {
	if last := len(*from) - 1; last >= 0 {
		*to = append(*to, e.buffer)
		e.buffer, *from = (*from)[last], (*from)[:last]
	}
}

// recall moves through History: back in time by 1, or forward by -1.
func (e *Editor) recall(by int) {
	back := e.back + by
	if back < 0 || back > len(e.History) {
		return
	}
	if !e.Recalled() {
		e.draft = e.text
	}
	if e.back = back; back == 0 {
		e.Set(e.draft)
	} else {
		e.Set(e.History[len(e.History)-back])
	}
}

func (b buffer) lineStart(at int) int { return strings.LastIndexByte(b.text[:at], '\n') + 1 }

func (b buffer) lineEnd(at int) int {
	if n := strings.IndexByte(b.text[at:], '\n'); n >= 0 {
		return at + n
	}
	return len(b.text)
}

// after is the offset of the next character, as a reader counts them.
func (b buffer) after(at int) int {
	if at >= len(b.text) {
		return len(b.text)
	}
	char, _ := styled.Next(b.text[at:])
	return at + len(char)
}

// before is the offset of the previous character. Characters can only be told apart going forwards.
func (b buffer) before(at int) int {
	const lookBack = 256
	from := styled.RuneStart(b.text, max(at-lookBack, 0))
	for next := b.after(from); next < at; next = b.after(from) {
		from = next
	}
	return from
}

// skip moves forward over the runes that match, and skipBack the other way.
func (b buffer) skip(at int, match func(rune) bool) int {
	return len(b.text) - len(strings.TrimLeftFunc(b.text[at:], match))
}

func (b buffer) skipBack(at int, match func(rune) bool) int {
	return len(strings.TrimRightFunc(b.text[:at], match))
}

func (b buffer) runeAt(at int) rune {
	r, _ := utf8.DecodeRuneInString(b.text[at:])
	return r
}

func isWord(r rune) bool   { return r == '_' || unicode.In(r, unicode.L, unicode.N, unicode.M) }
func notWord(r rune) bool  { return !isWord(r) }
func notSpace(r rune) bool { return !unicode.IsSpace(r) }
func isBlank(r rune) bool  { return r == ' ' || r == '\t' }

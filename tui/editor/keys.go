package editor

import (
	"strings"
	"unicode"
)

// Key is a key press: a character, such as "a" or "語", or a name, such as "enter" or "ctrl+a".
type Key string

// Rune is the character that k types, or 0.
func (k Key) Rune() rune {
	if runes := []rune(string(k)); len(runes) == 1 {
		return runes[0]
	}
	return 0
}

// Press handles a key, and reports whether it meant anything here. Enter means something only after
// a backslash, where it breaks the line.
func (e *Editor) Press(key Key) bool {
	if e.vim != nil {
		return e.pressVim(key)
	}
	return e.press(key)
}

func (e *Editor) press(key Key) bool {
	if r := key.Rune(); r != 0 {
		e.write(r)
		return true
	}
	e.typing = false
	return e.move(key) || e.edit(key)
}

func (e *Editor) wordBefore() int { return e.skipBack(e.skipBack(e.at, notWord), isWord) }
func (e *Editor) wordAfter() int  { return e.skip(e.skip(e.at, notWord), isWord) }

func (e *Editor) move(key Key) bool {
	switch key {
	case "left":
		e.at = e.before(e.at)
	case "right":
		e.at = e.after(e.at)
	case "up", "ctrl+p":
		e.vertical(-1)
	case "down", "ctrl+n":
		e.vertical(1)
	case "home", "ctrl+a":
		e.at = e.lineStart(e.at)
	case "end", "ctrl+e":
		e.at = e.lineEnd(e.at)
	case "alt+b", "alt+left", "ctrl+left":
		e.at = e.wordBefore()
	case "alt+f", "alt+right", "ctrl+right":
		e.at = e.wordAfter()
	case "alt+<":
		e.at = 0
	case "alt+>":
		e.at = len(e.text)
	default:
		return false
	}
	return true
}

func (e *Editor) edit(key Key) bool {
	switch key {
	case "enter":
		if !strings.HasSuffix(e.text[:e.at], `\`) {
			return false
		}
		e.Replace(e.at-1, e.at, "\n")
	case "ctrl+j", "shift+enter", "alt+enter", "ctrl+enter", "alt+ctrl+m":
		e.Insert("\n")
	case "backspace", "shift+backspace", "ctrl+h":
		e.Replace(e.before(e.at), e.at, "")
	case "delete", "ctrl+d":
		e.Replace(e.at, e.after(e.at), "")
	case "ctrl+w":
		e.kill(e.skipBack(e.skipBack(e.at, unicode.IsSpace), notSpace), e.at)
	case "alt+backspace", "ctrl+backspace":
		e.kill(e.wordBefore(), e.at)
	case "alt+d", "ctrl+delete":
		e.kill(e.at, e.wordAfter())
	case "ctrl+u":
		e.kill(min(e.lineStart(e.at), e.before(e.at)), e.at)
	case "ctrl+k":
		e.kill(e.at, max(e.lineEnd(e.at), e.after(e.at)))
	case "ctrl+y":
		e.Insert(e.killed)
	case "ctrl+t":
		e.transpose()
	case "ctrl+_", "ctrl+/", "ctrl+-":
		e.travel(&e.undo, &e.redo)
	default:
		return false
	}
	return true
}

func (e *Editor) transpose() {
	middle := e.at
	if middle == e.lineEnd(middle) {
		middle = e.before(middle)
	}
	from, to := e.before(middle), e.after(middle)
	e.Replace(from, to, e.text[middle:to]+e.text[from:middle])
}

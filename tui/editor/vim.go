package editor

import (
	"strconv"
	"strings"
	"unicode"
)

// maxCount bounds the count of a vim command.
const maxCount = 999

// vim is the state of vim mode.
type vim struct {
	normal bool
	// pending is the command typed so far.
	pending string
	// lines is set when what was killed is whole lines.
	lines bool
	// keys records the change being made, and change is the last one, for the dot command.
	keys, change []Key
}

// SetVim switches vim mode, which starts out inserting.
func (e *Editor) SetVim(on bool) {
	if !on {
		e.vim = nil
	} else if e.vim == nil {
		e.vim = new(vim)
	}
}

// Normal reports whether keys are vim commands.
func (e *Editor) Normal() bool { return e.vim != nil && e.vim.normal }

func (e *Editor) pressVim(key Key) bool {
	v, handled := e.vim, true
	before := e.text
	v.keys = append(v.keys, key)
	switch {
	case !v.normal && key == "esc":
		v.normal, v.change, e.typing = true, v.keys, false
		e.at = max(e.before(e.at), e.lineStart(e.at))
	case !v.normal:
		return e.press(key)
	case key == "." && v.pending == "":
		// Where the change's command now fails, a dot that it typed is taken for this command again.
		change := v.change
		v.keys, v.change = nil, nil
		for _, k := range change {
			e.pressVim(k)
		}
		v.change = change
	case key == "u" && v.pending == "":
		e.travel(&e.undo, &e.redo)
	case key == "ctrl+r":
		e.travel(&e.redo, &e.undo)
	case key.Rune() == 0:
		handled, v.pending = v.pending != "" || e.press(key), ""
	default:
		if v.pending += string(key); !e.command(v.pending) {
			return true
		}
		if v.pending = ""; !v.normal {
			e.typing = e.text != before
			return true
		}
		if e.text != before && key != "j" && key != "k" {
			v.change = v.keys
		}
	}
	v.keys = nil
	if e.at == e.lineEnd(e.at) {
		e.at = max(e.before(e.at), e.lineStart(e.at))
	}
	return handled
}

// count takes the number off the start of a command.
func count(keys string) (n int, rest string) {
	rest = strings.TrimLeft(keys, "0123456789")
	if rest == keys || keys[0] == '0' {
		return 1, keys
	}
	n, _ = strconv.Atoi(keys[:len(keys)-len(rest)])
	return min(n, maxCount), rest
}

// command runs the keys typed so far. It returns false if they are only the start of a command.
func (e *Editor) command(keys string) bool {
	n, keys := count(keys)
	if i := strings.Index("xXDCsSY", keys); len(keys) == 1 && i >= 0 {
		keys = [...]string{"dl", "dh", "d$", "c$", "cl", "cc", "yy"}[i]
	}
	switch {
	case keys == "", keys == "r":
		return false
	case strings.ContainsAny(keys[:1], "dcy"):
		times, motion := count(keys[1:])
		return e.operate(keys[0], motion, min(n*times, maxCount))
	case strings.ContainsAny(keys[:1], "iaIAoO"):
		e.startInsert(keys[0])
	case keys[0] == 'r':
		e.overwrite(func(string) string { return keys[1:] })
	case keys == "~":
		e.overwrite(swapCase)
		e.at = min(e.after(e.at), e.lineEnd(e.at))
	case keys == "p", keys == "P":
		e.put(keys == "p")
	case keys == "J":
		if end := e.lineEnd(e.at); end < len(e.text) {
			e.Replace(end, e.skip(end+1, isBlank), " ")
			e.at = end
		}
	case keys == "j", keys == "k":
		for range n {
			e.vertical(map[string]int{"j": 1, "k": -1}[keys])
		}
	default:
		to, reach := e.motion(keys, n)
		e.at = to
		return reach != unfinished
	}
	return true
}

func (e *Editor) startInsert(key byte) {
	e.vim.normal = false
	start, end := e.lineStart(e.at), e.lineEnd(e.at)
	switch key {
	case 'a':
		e.at = min(e.after(e.at), end)
	case 'I':
		e.at = e.skip(start, isBlank)
	case 'A':
		e.at = end
	case 'o':
		e.Replace(end, end, "\n")
	case 'O':
		e.Replace(start, start, "\n")
		e.at = start
	}
}

// operate deletes, changes or yanks what a motion passes over, or a text object.
func (e *Editor) operate(op byte, keys string, n int) bool {
	from := e.at
	to, reach := e.motion(keys, n)
	switch {
	case keys == string(rune(op)):
		to, reach = e.motion("j", n-1)
	case len(keys) > 1 && (keys[0] == 'i' || keys[0] == 'a'):
		from, to, reach = e.object(keys[0] == 'a', keys[1])
	case op == 'c' && strings.EqualFold(keys, "w") && notSpace(e.runeAt(from)):
		to = e.skipBack(to, unicode.IsSpace)
	case strings.EqualFold(keys, "w") && n == 1:
		to = min(to, e.lineEnd(from))
	}
	from, to = min(from, to), max(from, to)
	switch reach {
	case unfinished, failed:
		return reach == failed
	case inclusive:
		to = e.after(to)
	case linewise:
		from, to = e.lineStart(from), e.lineEnd(to)
	}
	e.killed, e.vim.lines, e.vim.normal = e.text[from:to], reach == linewise, op != 'c'
	switch {
	case op == 'y' && reach == linewise:
	case op == 'y':
		e.at = from
	case op == 'd' && reach == linewise:
		if to == len(e.text) {
			from = max(from-1, 0)
		}
		e.Replace(from, e.after(to), "")
		e.at = e.lineStart(e.at)
	default:
		e.Replace(from, to, "")
	}
	return true
}

func (e *Editor) put(after bool) {
	start, end := e.lineStart(e.at), e.lineEnd(e.at)
	switch {
	case e.vim.lines && after:
		e.Replace(end, end, "\n"+e.killed)
		e.at = end + 1
	case e.vim.lines:
		e.Replace(start, start, e.killed+"\n")
		e.at = start
	case e.killed != "":
		if after {
			e.at = min(e.after(e.at), end)
		}
		e.Insert(e.killed)
		e.at = e.before(e.at)
	}
}

// overwrite changes the character under the cursor.
func (e *Editor) overwrite(change func(string) string) {
	if at := e.at; at < e.lineEnd(at) {
		e.Replace(at, e.after(at), change(e.text[at:e.after(at)]))
		e.at = at
	}
}

func swapCase(char string) string {
	if upper := strings.ToUpper(char); upper != char {
		return upper
	}
	return strings.ToLower(char)
}

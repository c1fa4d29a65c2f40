package console

import (
	"strconv"
	"strings"

	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/tui/editor"
)

// maxTyped is the longest word that is completed.
const maxTyped = 200

// Suggestions are the commands or files that could complete the word at the cursor.
type Suggestions struct {
	List
	// word is what they are for, and starts at an offset into the composer.
	word     string
	start    int
	commands []slash.Command
}

// suggest brings Suggestions up to date. Once they are dismissed, they stay so until the word changes.
func (d *Driver) suggest() {
	text, cursor := d.Editor.Text(), d.Editor.Cursor()
	from := max(cursor-maxTyped, 0)
	start := from + strings.LastIndexAny(text[from:cursor], " \t\n") + 1
	word := text[start:cursor]
	if d.Editor.Recalled() || d.Editor.Normal() || strings.HasPrefix(word, "/") && word != text {
		word = ""
	}
	if word == d.Suggestions.word {
		return
	}
	fresh := !strings.HasPrefix(d.Suggestions.word, "@")
	d.Suggestions = Suggestions{word: word, start: start}
	if name, ok := strings.CutPrefix(word, "/"); ok {
		d.Suggestions.commands = slash.Match(d.Backend.Commands(), name)
		for _, c := range d.Suggestions.commands {
			d.Suggestions.Rows = append(d.Suggestions.Rows, slash.Row{Key: c.Usage(), Value: c.About})
		}
	} else if strings.HasPrefix(word, "@") {
		if fresh {
			d.scanFiles()
		}
		d.suggestFiles()
	}
}

func (d *Driver) suggestFiles() {
	s := &d.Suggestions
	if typed, ok := strings.CutPrefix(s.word, "@"); ok {
		s.Rows = nil
		for _, path := range d.files.match(typed) {
			s.Rows = append(s.Rows, slash.Row{Key: path})
		}
		s.Selected = min(s.Selected, max(len(s.Rows)-1, 0))
	}
}

func (d *Driver) pressSuggestion(key editor.Key) bool {
	s := &d.Suggestions
	switch {
	case len(s.Rows) == 0:
		return false
	case key == "esc":
		s.Rows = nil
		return true
	case key != "tab" && key != "enter":
		return s.move(key)
	}
	chosen, run := s.Rows[s.Selected].Key, false
	switch {
	case s.word[0] == '/':
		// A command that a mistyped name merely happens to find, such as /undo for /files, isn't run.
		c := s.commands[s.Selected]
		meant := s.Selected > 0 || c.Named(s.word[1:])
		chosen, run = "/"+c.Name+" ", key == "enter" && meant && !strings.HasPrefix(c.Args, "<")
	case strings.ContainsAny(chosen, " \t\n"):
		chosen = "@" + strconv.Quote(chosen) + " "
	case strings.HasSuffix(chosen, "/") && key == "tab":
		chosen = "@" + chosen
	default:
		chosen, run = "@"+chosen+" ", key == "enter" && s.word == "@"+chosen
	}
	if d.Editor.Replace(s.start, s.start+len(s.word), chosen); run {
		d.send()
	}
	return true
}

package console

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/internal/slash"
	"github.com/belay-agent/belay/tui/editor"
)

// List is rows, one of which is selected.
type List struct {
	Rows     []slash.Row
	Selected int
}

// move handles the keys that change the selection.
func (l *List) move(key editor.Key) bool {
	const page = 8
	n := max(len(l.Rows), 1)
	switch key {
	case "up", "ctrl+p":
		l.Selected = (l.Selected + n - 1) % n
	case "down", "ctrl+n":
		l.Selected = (l.Selected + 1) % n
	case "pgup":
		l.Selected = max(l.Selected-page, 0)
	case "pgdn":
		l.Selected = min(l.Selected+page, n-1)
	default:
		return false
	}
	return true
}

// Picker is a menu that waits for the user. Its List holds the rows that match Filter.
type Picker struct {
	List
	Menu   slash.Menu
	Filter editor.Editor
	// indexes are the places of Rows in Menu.
	indexes []int
	// choose ends the wait, with an index into Menu or with -1.
	choose func(int)
}

// Picker is the menu to show, if there is one and no question comes first.
func (d *Driver) Picker() *Picker {
	if len(d.pickers) == 0 || d.Approval() != nil {
		return nil
	}
	return d.pickers[0]
}

func (f front) Pick(ctx context.Context, menu slash.Menu) (int, bool) {
	d, p := f.d, &Picker{Menu: menu}
	p.narrow()
	withdraw := func() { d.pickers = slices.DeleteFunc(d.pickers, func(other *Picker) bool { return other == p }) }
	defer d.Post(withdraw)
	index, delivered := await(ctx, d, func(deliver func(int)) {
		d.pickers = append(d.pickers, p)
		p.choose = func(index int) {
			withdraw()
			deliver(index)
		}
	})
	return index, delivered && index >= 0
}

func (p *Picker) press(key editor.Key) {
	switch {
	case p.move(key):
	case key == "esc", key == "ctrl+c", key == "ctrl+d":
		p.choose(-1)
	case key == "enter", key == "tab":
		if len(p.Rows) > 0 {
			p.choose(p.indexes[p.Selected])
		}
	default:
		before := p.Filter.Text()
		if p.Filter.Press(key); p.Filter.Text() != before {
			p.narrow()
		}
	}
}

// Answer chooses with a line that was read whole: a row's number, or words of it. Anything else cancels.
func (p *Picker) Answer(line string) {
	p.Filter.Set(strings.TrimSpace(line))
	p.narrow()
	switch n, err := strconv.Atoi(p.Filter.Text()); {
	case err == nil && n >= 1 && n <= len(p.Menu.Rows):
		p.choose(n - 1)
	case err != nil && p.Filter.Text() != "" && len(p.Rows) > 0:
		p.choose(p.indexes[p.Selected])
	default:
		p.choose(-1)
	}
}

// narrow keeps the rows that hold every word of the filter, and selects the first whose key starts with it.
func (p *Picker) narrow() {
	filter := strings.ToLower(p.Filter.Text())
	p.Rows, p.indexes = nil, nil
	for i, row := range p.Menu.Rows {
		text := strings.ToLower(row.Key + " " + row.Value)
		if !slices.ContainsFunc(strings.Fields(filter), func(word string) bool { return !strings.Contains(text, word) }) {
			p.Rows, p.indexes = append(p.Rows, row), append(p.indexes, i)
		}
	}
	p.Selected = p.Menu.Start
	if filter != "" {
		p.Selected = max(slices.IndexFunc(p.Rows, func(r slash.Row) bool { return strings.HasPrefix(strings.ToLower(r.Key), filter) }), 0)
	}
}

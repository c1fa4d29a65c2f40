package notebook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/belay-agent/belay/internal/jsonio"
)

// firstMinorWithIDs is the first minor version in which a cell has an id.
const firstMinorWithIDs = 5

// Replace returns the notebook's text with a new source for a cell, and a new type unless kind is
// empty. The outputs of a code cell are cleared, since they came from the old source.
func (n *Notebook) Replace(index int, source, kind string) (string, error) {
	return n.edit(func(cells *hujson.Array, unit string) error {
		cell, ok := cells.Elements[index].Value.(*hujson.Object)
		if !ok {
			return errors.New("the cell is no JSON object")
		}
		if kind == "" {
			kind = n.Cells[index].Type
		}
		layout{unit}.fill(cell, source, kind)
		return nil
	})
}

// Insert returns the notebook's text with a new cell at index, and that cell's id if it has one.
func (n *Notebook) Insert(index int, source, kind string) (text, id string, err error) {
	text, err = n.edit(func(cells *hujson.Array, unit string) error {
		l := layout{unit}
		cell := &hujson.Object{AfterExtra: l.indent(2)}
		l.fill(cell, source, kind)
		l.set(cell, "metadata", hujson.Literal("{}"))
		if n.Minor >= firstMinorWithIDs {
			// Not random: the edit must equal its preview.
			sum := sha256.Sum256([]byte(n.text + source))
			id = hex.EncodeToString(sum[:4])
			l.set(cell, "id", hujson.String(id))
		}
		if len(cells.Elements) == 0 {
			cells.AfterExtra = l.indent(1)
		}
		cells.Elements = slices.Insert(cells.Elements, index, hujson.Value{BeforeExtra: l.indent(2), Value: cell})
		return nil
	})
	return text, id, err
}

// Delete returns the notebook's text without a cell.
func (n *Notebook) Delete(index int) (string, error) {
	return n.edit(func(cells *hujson.Array, _ string) error {
		if cells.Elements = slices.Delete(cells.Elements, index, index+1); len(cells.Elements) == 0 {
			cells.AfterExtra = nil
		}
		return nil
	})
}

// edit hands change the list of cells, and the white space before the notebook's first key.
func (n *Notebook) edit(change func(cells *hujson.Array, unit string) error) (string, error) {
	// The edit would change the first of a repeated key, and Jupyter reads the last.
	if !jsontext.Value(n.text).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return "", errors.New("the notebook repeats a key; save it once in Jupyter, which keeps the last")
	}
	root, err := hujson.Parse([]byte(n.text))
	if err != nil {
		return "", err
	}
	var cells *hujson.Array
	if found := root.Find("/cells"); found != nil {
		cells, _ = found.Value.(*hujson.Array)
	}
	if cells == nil || len(cells.Elements) != len(n.Cells) {
		return "", errors.New(`the notebook must have exactly one list named "cells"`)
	}
	if err := change(cells, string(root.Value.(*hujson.Object).Members[0].Name.BeforeExtra)); err != nil {
		return "", err
	}
	root.Standardize() // removing a last element must not leave a comma behind
	return root.String(), nil
}

// layout writes JSON as the rest of a notebook is written.
type layout struct {
	// unit is a line break and one step of indentation, or nothing in a notebook on one line.
	unit string
}

func (l layout) indent(depth int) hujson.Extra {
	i := strings.LastIndexByte(l.unit, '\n')
	if i < 0 {
		return nil
	}
	return hujson.Extra("\n" + strings.Repeat(l.unit[i+1:], depth))
}

func (l layout) fill(cell *hujson.Object, source, kind string) {
	lines := &hujson.Array{}
	for line := range strings.Lines(source) {
		lines.Elements = append(lines.Elements, hujson.Value{BeforeExtra: l.indent(4), Value: quote(line)})
		lines.AfterExtra = l.indent(3)
	}
	l.set(cell, "cell_type", quote(kind))
	l.set(cell, "source", lines)
	foreign := []string{"execution_count", "outputs"}
	if kind == "code" {
		l.set(cell, "execution_count", hujson.Literal("null"))
		l.set(cell, "outputs", &hujson.Array{})
		foreign = []string{"attachments"}
	}
	cell.Members = slices.DeleteFunc(cell.Members, func(m hujson.ObjectMember) bool { return slices.Contains(foreign, key(m)) })
}

// set changes a member, or adds it where Jupyter, which sorts keys, would.
func (l layout) set(cell *hujson.Object, name string, value hujson.ValueTrimmed) {
	if i := slices.IndexFunc(cell.Members, func(m hujson.ObjectMember) bool { return key(m) == name }); i >= 0 {
		cell.Members[i].Value.Value = value
		return
	}
	at := slices.IndexFunc(cell.Members, func(m hujson.ObjectMember) bool { return key(m) > name })
	if at < 0 {
		at = len(cell.Members)
	}
	cell.Members = slices.Insert(cell.Members, at, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: l.indent(3), Value: quote(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value},
	})
}

func key(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// quote leaves "<" and "&" alone, as Jupyter does.
func quote(text string) hujson.Literal { return jsonio.Quote(text) }

package tools

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-agent/belay/internal/notebook"
	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

type notebookEdit struct{}

func (notebookEdit) Spec() providers.Tool {
	return spec("NotebookEdit", "Replace, insert or delete one cell of a Jupyter notebook. Replacing clears its outputs.",
		required("notebook_path", aString, ""),
		optional("cell_id", aString, "From Read. insert goes after this cell, or first without it"),
		optional("new_source", aString, ""),
		optional("cell_type", oneOf("code", "markdown"), ""),
		optional("edit_mode", oneOf("replace", "insert", "delete"), ""))
}

func (notebookEdit) rewrite(old original, args call.Args) (content, summary string, err error) {
	if !old.exists {
		return "", "", old.missing()
	}
	doc := textfile.Decode(old.content)
	book, err := notebook.Parse(doc.Text)
	if err != nil {
		return "", "", fmt.Errorf("%s: %w. Use Edit on it", old.name, err)
	}
	text, summary, err := editCell(book, args.(*call.NotebookEdit))
	if err != nil {
		return "", "", err
	}
	content, err = doc.Apply(textfile.Edits(doc.Text, text))
	return content, summary + " in " + old.name + ".", err
}

func editCell(book *notebook.Notebook, a *call.NotebookEdit) (text, summary string, err error) {
	if !slices.Contains([]string{"", "code", "markdown", "raw"}, a.CellType) {
		return "", "", errors.New("cell_type must be code or markdown")
	}
	index := -1
	if a.CellID != "" || a.Mode != "insert" {
		if index, err = book.Find(a.CellID); err != nil {
			return "", "", err
		}
	}
	switch a.Mode {
	case "", "replace":
		if a.Source == "" {
			return "", "", errors.New("new_source is empty. Give the cell's whole new source, or set edit_mode to delete")
		}
		text, err = book.Replace(index, a.Source, a.CellType)
		return text, "Replaced cell " + a.CellID, err
	case "insert":
		text, id, err := book.Insert(index+1, a.Source, cmp.Or(a.CellType, "code"))
		return text, "Inserted cell " + cmp.Or(id, fmt.Sprint("cell-", index+1)), err
	case "delete":
		text, err = book.Delete(index)
		return text, "Deleted cell " + a.CellID, err
	}
	return "", "", errors.New("edit_mode must be replace, insert or delete")
}

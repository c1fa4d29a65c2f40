// Package notebook reads and edits Jupyter notebooks. An edit keeps the JSON of everything else byte
// for byte, so that it makes a small diff.
package notebook

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/internal/jsonio"
)

// Notebook is a notebook in format 4.
type Notebook struct {
	Cells []Cell `json:"cells"`
	Minor int    `json:"nbformat_minor"`

	text string
}

// Cell is one cell. Those of older notebooks, which have no ids, get "cell-0" and so on.
type Cell struct {
	ID      string   `json:"id"`
	Type    string   `json:"cell_type"`
	Source  Text     `json:"source"`
	Outputs []Output `json:"outputs"`
}

// Output is something that a cell printed, showed or raised.
type Output struct {
	Text Text `json:"text"`
	Data struct {
		Plain Text `json:"text/plain"`
		// PNG and JPEG are in base64.
		PNG  Text `json:"image/png"`
		JPEG Text `json:"image/jpeg"`
	} `json:"data"`
	ErrorName  string   `json:"ename"`
	ErrorValue string   `json:"evalue"`
	Traceback  []string `json:"traceback"`
}

// Text is stored as one string or as a list of lines.
type Text string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *Text) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '[' {
		return json.UnmarshalDecode(in, (*string)(t))
	}
	var lines []string
	err := json.UnmarshalDecode(in, &lines)
	*t = Text(strings.Join(lines, ""))
	return err
}

// Parse reads a notebook.
func Parse(text string) (*Notebook, error) {
	n := &Notebook{text: text}
	if err := json.Unmarshal([]byte(text), n, jsonio.Tolerant); err != nil {
		return nil, fmt.Errorf("not a valid notebook: %w", err)
	}
	if n.Cells == nil {
		return nil, errors.New("not a notebook of format 4: it has no list of cells")
	}
	for i := range n.Cells {
		if n.Cells[i].ID == "" {
			n.Cells[i].ID = "cell-" + strconv.Itoa(i)
		}
	}
	return n, nil
}

// Find returns the index of the cell with the given id. "cell-N" also names the cell at index N.
func (n *Notebook) Find(id string) (int, error) {
	if i := slices.IndexFunc(n.Cells, func(c Cell) bool { return c.ID == id }); i >= 0 {
		return i, nil
	}
	if number, ok := strings.CutPrefix(id, "cell-"); ok {
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(n.Cells) {
			return i, nil
		}
	}
	var ids []string
	for _, c := range n.Cells[:min(len(n.Cells), 100)] {
		ids = append(ids, c.ID)
	}
	return 0, fmt.Errorf("no cell has the id %q. The ids are: %s", id, strings.Join(ids, ", "))
}

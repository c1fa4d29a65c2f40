package tools

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/belay-agent/belay/internal/notebook"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/images"
)

const (
	maxCellOutput = 4000
	maxPlots      = 5
)

// showNotebook shows cells, which the page's offset and limit count. A notebook that doesn't parse
// is left to be shown as text, so that it can be mended.
func (t read) showNotebook(p *page, data []byte) (Result, bool) {
	book, err := notebook.Parse(textfile.Decode(string(data)).Text)
	if err != nil {
		return Result{}, false
	}
	var plots []providers.Image
	for _, cell := range book.Cells[min(p.first-1, len(book.Cells)):] {
		if p.full() {
			break
		}
		p.shown++
		fmt.Fprintf(&p.text, "[cell %s, %s]\n%s\n", cell.ID, cell.Type, t.clip(strings.TrimSuffix(string(cell.Source), "\n"), maxResult))
		var printed strings.Builder
		for _, out := range cell.Outputs {
			printed.WriteString(outputText(out))
			if plot, ok := t.plot(out, len(plots)); ok {
				plots = append(plots, plot)
				fmt.Fprintf(&printed, "[image %d]\n", len(plots))
			}
		}
		if printed.Len() > 0 {
			fmt.Fprintf(&p.text, "[output]\n%s\n", t.clip(strings.TrimSuffix(printed.String(), "\n"), maxCellOutput))
		}
	}
	fmt.Fprintf(&p.text, "[%s: a notebook of %s, %s", p.name, count(len(book.Cells), "cell"), size(int64(len(data))))
	if next := p.first + p.shown; next <= len(book.Cells) {
		fmt.Fprintf(&p.text, ". offset and limit count cells: go on with offset %d", next)
	}
	return Result{Text: p.text.String() + "]", Images: plots}, true
}

func outputText(out notebook.Output) string {
	text := string(cmp.Or(out.Text, out.Data.Plain))
	if out.ErrorName != "" {
		text = out.ErrorName + ": " + out.ErrorValue + "\n" + strings.Join(out.Traceback, "\n")
	}
	if text == "" {
		return ""
	}
	return strings.TrimSuffix(plain.Output(text), "\n") + "\n"
}

func (t read) plot(out notebook.Output, shown int) (providers.Image, bool) {
	encoded := cmp.Or(out.Data.PNG, out.Data.JPEG)
	if encoded == "" || shown >= maxPlots || !t.Images() {
		return providers.Image{}, false
	}
	data, err := base64.StdEncoding.DecodeString(string(encoded))
	if err != nil {
		return providers.Image{}, false
	}
	image, err := images.Decode(data)
	return image, err == nil
}

package slash

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/jsonc"
)

const snippetsVersion = 1

func readSnippets(path string) (map[string]string, error) {
	data, err := jsonc.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file struct {
		Version  int               `json:"version"`
		Snippets map[string]string `json:"snippets"`
	}
	if _, err := jsonc.Decode(path, data, &file); err != nil {
		return nil, err
	}
	if file.Version > snippetsVersion {
		return nil, fmt.Errorf("%s was written by a newer belay; upgrade to use it", path)
	}
	return file.Snippets, nil
}

func (j *job) snippet() error {
	path := filepath.Join(j.Config.Home, "snippets.json")
	snippets, err := readSnippets(path)
	if err != nil {
		return err
	}
	action, rest := word(j.args)
	name, text := word(rest)
	saved, known := snippets[name]
	switch {
	case action == "" || action == "list":
		var rows []Row
		for _, name := range slices.Sorted(maps.Keys(snippets)) {
			rows = append(rows, Row{name, session.Headline(snippets[name], 100)})
		}
		return j.list("Snippets", rows, "There are no snippets. /snippet save NAME TEXT keeps one.")
	case name == "" || action != "save" && action != "use" && action != "delete":
		return errors.New("usage: /snippet save NAME [TEXT], /snippet use NAME, /snippet delete NAME, /snippet list")
	case action == "save" && known:
		return fmt.Errorf("there is a snippet %s already; /snippet delete %[1]s makes room", name)
	case action == "save":
		return j.saveSnippet(path, name, text)
	case !known:
		return fmt.Errorf("there is no snippet %s; /snippet lists them", name)
	case action == "use":
		j.front.Insert(saved)
		return nil
	}
	err = jsonc.Edit(path, func(d *jsonc.Document) error {
		d.Delete("snippets", name)
		return nil
	})
	if err != nil {
		return err
	}
	return j.say("Deleted the snippet %s.", name)
}

// saveSnippet keeps text, or else the last reply.
func (j *job) saveSnippet(path, name, text string) (err error) {
	if text == "" {
		if text, err = j.lastReply(); err != nil {
			return fmt.Errorf("give the text after the name: %w", err)
		}
	}
	err = jsonc.Edit(path, func(d *jsonc.Document) error {
		return errors.Join(d.Set(snippetsVersion, "version"), d.Set(text, "snippets", name))
	})
	if err != nil {
		return err
	}
	return j.say("Saved. /snippet use %s puts it in the composer.", name)
}

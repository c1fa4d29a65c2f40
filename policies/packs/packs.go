// Package packs holds the starters that `belay policy init` writes, and the ready-made grants.
package packs

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
)

//go:embed data
var data embed.FS

// Names lists the packs, the default first.
func Names() []string { return []string{"standard", "strict", "ci"} }

// Starter is a policy for a project, not yet written.
type Starter struct {
	// Files is keyed by name within the workspace.
	Files     map[string]string
	Languages []string
	// Imported counts the rules taken from .claude/settings.json. Skipped says what was not, and why.
	Imported int
	Skipped  []string
}

type language struct {
	Name      string   `json:"name"`
	Markers   []string `json:"markers"`
	Commands  []string `json:"commands"`
	Manifests []string `json:"manifests"`
}

// load decodes an embedded file, which the tests hold to its type.
func load[T any](name string) T {
	var value T
	text, err := data.ReadFile("data/" + name)
	if err == nil {
		err = jsonc.Strict(name, text, &value)
	}
	if err != nil {
		panic("bug in belay: " + err.Error())
	}
	return value
}

// New makes a starter from a pack, for the languages that the workspace shows. check says why a rule
// from another program's settings is not one of belay's.
func New(pack, workspace string, check func(rule, list string) error) (*Starter, error) {
	if !slices.Contains(Names(), pack) {
		return nil, fmt.Errorf("there is no pack %q; %s", pack, jsonc.Suggest(pack, Names()))
	}
	template, err := data.ReadFile("data/" + pack + ".json")
	if err != nil {
		return nil, err
	}
	s := &Starter{Files: map[string]string{}}
	d := draft{template: string(template), slots: map[string][]string{}}
	for _, l := range load[[]language]("languages.json") {
		if detected(workspace, l.Markers) {
			s.Languages = append(s.Languages, l.Name)
			d.add("allow", l.Name, rulesFor("Bash", l.Commands))
			d.add("manifests", "Dependencies: "+l.Name, rulesFor("Edit", l.Manifests))
		}
	}
	if err := s.importClaude(&d, workspace, check); err != nil {
		return nil, err
	}
	s.Files[".belay/tools.json"] = d.text()
	for _, name := range []string{"tools_test.json", pack + ".rego", pack + "_test.json"} {
		if text, err := data.ReadFile("data/" + name); err == nil {
			s.Files[".belay/policies/"+name] = string(text)
		}
	}
	return s, nil
}

// detected looks for a marker at the top of the workspace and one folder down, where a monorepo has them.
func detected(workspace string, markers []string) bool {
	dirs := []string{""}
	entries, _ := os.ReadDir(workspace)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() && !strings.HasPrefix(name, ".") && name != "node_modules" && name != "vendor" {
			dirs = append(dirs, name)
		}
	}
	for _, dir := range dirs {
		for _, marker := range markers {
			if _, err := os.Lstat(filepath.Join(workspace, dir, marker)); err == nil {
				return true
			}
		}
	}
	return false
}

func rulesFor(tool string, patterns []string) []string {
	var rules []string
	for _, pattern := range patterns {
		rules = append(rules, tool+"("+pattern+")")
	}
	return rules
}

// draft is a pack's text, in which each line "// @name" stands for the lines of a slot.
type draft struct {
	template string
	slots    map[string][]string
}

// add puts rules under a heading, but for those that the slot or a stricter list, further down, has.
func (d *draft) add(slot, heading string, rules []string) {
	_, written, _ := strings.Cut(d.template, quote(slot)+": [")
	seen := map[string]bool{}
	for _, line := range d.slots[slot] {
		seen[line] = true
	}
	lines := []string{"// " + heading}
	for _, rule := range rules {
		if line := quote(rule) + ","; !seen[line] && !strings.Contains(written, `"rule": `+line) {
			seen[line] = true
			lines = append(lines, line)
		}
	}
	if len(lines) > 1 {
		d.slots[slot] = append(d.slots[slot], lines...)
	}
}

func (d *draft) text() string {
	var out strings.Builder
	for line := range strings.Lines(d.template) {
		indent, slot, isSlot := strings.Cut(line, "// @")
		if !isSlot {
			out.WriteString(line)
			continue
		}
		for _, filling := range d.slots[strings.TrimSpace(slot)] {
			out.WriteString(indent + filling + "\n")
		}
	}
	return out.String()
}

func quote(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSpace(out.String())
}

// Names lists the starter's files.
func (s *Starter) Names() []string { return slices.Sorted(maps.Keys(s.Files)) }

// Write puts the files in the workspace. Unless force is set, it writes none if one is there already.
func (s *Starter) Write(workspace string, force bool) error {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range s.Names() {
		if _, err := root.Lstat(name); err == nil && !force {
			return fmt.Errorf("%s exists already; --force replaces it, and --print shows the starter", name)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return errors.New(plain.Line(err.Error()))
		}
	}
	for _, name := range s.Names() {
		if err := replace(root, name, s.Files[name]); err != nil {
			return err
		}
	}
	return nil
}

// replace writes a whole file or nothing, and never through a link.
func replace(root *os.Root, name, text string) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d.new", name, os.Getpid())
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer root.Remove(draft) //nolint:errcheck // it is gone once renamed
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

// Package instructions reads what the user and the project tell the model: AGENTS.md and CLAUDE.md,
// skills, slash commands and sub-agents. All of it is text: none can run code or grant a right.
package instructions

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/sandbox/files"
)

// The most bytes in one file, and in all instructions together.
const maxFile, maxTotal = 256 << 10, 512 << 10

// Options say where to look.
type Options struct {
	Workspace, Dir  string
	Home, BelayHome string
	// Closed says why the file at this real path must not be read, if it must not.
	Closed func(path string) error
	// Redact is applied to all that is read.
	Redact func(string) string
}

// Library is all that was found.
type Library struct {
	// Text goes into the system prompt.
	Text                     string
	Skills, Commands, Agents []Definition
	Taste                    Taste
	// Warnings tell the user what was left out.
	Warnings []string
}

// Taste is the front matter of the user's taste.md.
type Taste struct {
	ShowThinking, Quiet bool
	SystemPrompt        string
}

// source is the user's files, or the project's. The project's can't reach beyond the workspace.
type source struct {
	Options
	*Library
	user bool
	seen map[string]bool
}

// Load reads the user's files, then the project's from its root down to the working folder.
func Load(o Options) *Library {
	lib := &Library{Agents: builtinAgents()}
	if real, err := files.Real(o.BelayHome); err == nil {
		o.BelayHome = real
	}
	user := source{o, lib, true, map[string]bool{}}
	project := source{o, lib, false, user.seen}

	user.taste()
	user.folder(o.BelayHome)
	var dirs []string
	for dir := o.Dir; within(o.Workspace, dir); dir = filepath.Dir(dir) {
		if dirs = append(dirs, dir); dir == o.Workspace {
			break
		}
	}
	for _, dir := range slices.Backward(dirs) {
		project.folder(dir)
	}
	// A later definition replaces an earlier one of its name.
	for _, name := range []string{".claude", ".agents", ".belay"} {
		project.definitions(filepath.Join(o.Workspace, name))
	}
	user.definitions(o.BelayHome)
	return lib
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func (s source) folder(dir string) {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		s.include(filepath.Join(dir, name), 0)
	}
}

func (s source) taste() {
	path := filepath.Join(s.BelayHome, "taste.md")
	text, _, ok := s.read(path)
	if !ok {
		return
	}
	fields, body := frontMatter(text)
	on := func(key string) bool {
		return slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(fields[key]))
	}
	s.Taste = Taste{ShowThinking: on("show_thinking"), Quiet: on("quiet"), SystemPrompt: fields["system_prompt"]}
	s.add(path, body, 0)
}

// maxImports is how deep @path imports may nest.
const maxImports = 5

func (s source) include(path string, depth int) {
	text, real, ok := s.read(path)
	if ok && !s.seen[real] {
		s.seen[real] = true
		s.add(path, text, depth)
	}
}

func (s source) add(path, text string, depth int) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	if len(s.Text)+len(text) > maxTotal {
		s.warn(path, fmt.Errorf("the instructions would pass %d KB in all; shorten them", maxTotal>>10))
		return
	}
	name := path
	if within(s.Workspace, path) {
		name, _ = filepath.Rel(s.Workspace, path)
	}
	s.Text += fmt.Sprintf("\n\n# Instructions from %s\n\n%s", filepath.ToSlash(name), text)
	if depth == maxImports {
		return
	}
	for _, target := range imports(text) {
		if target, err := files.Abs(filepath.Dir(path), s.Home, target); err != nil {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s imports what is left out: %v", path, err))
		} else {
			s.include(filepath.Clean(target), depth+1)
		}
	}
}

// imports lists the words that start with @, outside code.
func imports(text string) []string {
	var targets []string
	fenced := false
	for line := range strings.Lines(text) {
		if trimmed := strings.TrimSpace(line); strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~") {
			fenced = !fenced
		}
		for i, span := range strings.Split(line, "`") {
			if fenced || i%2 == 1 {
				continue
			}
			for word := range strings.FieldsSeq(span) {
				if target, ok := strings.CutPrefix(strings.TrimLeft(word, "("), "@"); ok {
					targets = append(targets, strings.TrimRight(target, ".,;:)"))
				}
			}
		}
	}
	return targets
}

// read returns a file's text and real path. A missing file is passed over in silence.
func (s source) read(path string) (text, real string, ok bool) {
	place, err := files.Locate(path)
	if err != nil {
		return "", "", false
	}
	defer place.Close()
	if !place.Exists() || place.Info.Mode.IsDir() {
		return "", "", false
	}
	data, err := s.content(place)
	if err != nil {
		s.warn(path, err)
	}
	return s.Redact(string(data)), place.Path, err == nil
}

func (s source) content(place *files.Place) ([]byte, error) {
	own := s.user && within(s.BelayHome, place.Path) && filepath.Ext(place.Path) == ".md"
	if !own {
		if err := s.Closed(place.Path); err != nil {
			return nil, err
		}
	}
	if !s.user && !within(s.Workspace, place.Path) {
		return nil, errors.New("it lies outside the workspace")
	}
	file, err := place.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := file.ReadAll(maxFile)
	if err != nil {
		return nil, err
	}
	return jsonc.Text(data)
}

func (s source) warn(path string, err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s is left out: %v", path, err))
	}
}

package instructions

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/policy/call"
)

// Definition is a skill, a slash command or a sub-agent.
type Definition struct {
	Name, Description string
	// Hint shows a command's arguments.
	Hint       string
	Path, Body string
	Tools      Narrowing
}

// Narrowing takes tools away. It can't add any: what is left still passes the policy.
type Narrowing struct {
	// Only is nil when every tool but those in Not is left.
	Only, Not []string
}

// Leaves reports whether tool is left. The name of an MCP server stands for all its tools.
func (n Narrowing) Leaves(tool string) bool {
	names := func(name string) bool {
		return name == "*" || name == tool || name == "Edit" && tool == "MultiEdit" ||
			call.IsMCP(name) && strings.HasPrefix(tool, strings.TrimSuffix(name, "__*")+"__")
	}
	return (n.Only == nil || slices.ContainsFunc(n.Only, names)) && !slices.ContainsFunc(n.Not, names)
}

func builtinAgents() []Definition {
	return []Definition{
		{Name: call.DefaultAgent, Description: "the default; has your tools"},
		{Name: "explore", Description: "only searches and reads", Tools: Narrowing{Only: []string{"Read", "Grep", "Glob", "LS"}}},
	}
}

// builtIn reports whether a rule that names a built-in sub-agent would match name. Such a rule, and the
// model, rely on what that sub-agent is, and trust in a project doesn't cover its definitions.
func builtIn(name string) bool {
	return slices.ContainsFunc(builtinAgents(), func(d Definition) bool { return strings.EqualFold(d.Name, strings.TrimSpace(name)) })
}

// Find returns the definition of this name. What says what kind of name it is, for the error.
func Find(list []Definition, what, name string) (Definition, error) {
	var names []string
	for _, d := range list {
		if d.Name == name {
			return d, nil
		}
		names = append(names, d.Name)
	}
	return Definition{}, fmt.Errorf("there is no %s %q; use one of: %s", what, name, strings.Join(names, ", "))
}

// Expand is a command's prompt for these arguments. If the body has no place for them, they follow it.
func (d Definition) Expand(arguments string) string {
	pairs := []string{"$ARGUMENTS", arguments}
	for i, word := range strings.Fields(arguments) {
		if i < 9 {
			pairs = append(pairs, "$"+strconv.Itoa(i+1), word)
		}
	}
	text := strings.NewReplacer(pairs...).Replace(d.Body)
	if text == d.Body && arguments != "" {
		return text + "\n\n" + arguments
	}
	return text
}

// maxDefinitions bounds each kind, since every skill and sub-agent costs room in each request.
const maxDefinitions = 200

func (s source) definitions(root string) {
	if _, err := os.Stat(root); err != nil {
		return
	}
	for _, name := range entries(filepath.Join(root, "skills")) {
		s.define(&s.Skills, name, filepath.Join(root, "skills", name, "SKILL.md"))
	}
	s.markdown(&s.Agents, filepath.Join(root, "agents"), "")
	s.markdown(&s.Commands, filepath.Join(root, "commands"), "")
}

// markdown defines each .md file in dir and, under the name folder:file, in the folders just below.
func (s source) markdown(list *[]Definition, dir, prefix string) {
	for _, entry := range entries(dir) {
		if name, ok := strings.CutSuffix(entry, ".md"); ok {
			s.define(list, prefix+name, filepath.Join(dir, entry))
		} else if prefix == "" {
			s.markdown(list, filepath.Join(dir, entry), entry+":")
		}
	}
}

func entries(dir string) []string {
	found, _ := os.ReadDir(dir) // most of these folders don't exist
	var names []string
	for _, entry := range found {
		names = append(names, entry.Name())
	}
	return names
}

func (s source) define(list *[]Definition, name, path string) {
	if len(*list) >= maxDefinitions {
		s.warn(path, fmt.Errorf("there are already %d of its kind", maxDefinitions))
		return
	}
	text, _, ok := s.read(path)
	if !ok {
		return
	}
	fields, body := frontMatter(text)
	firstLine, _, _ := strings.Cut(body, "\n")
	description := []rune(strings.Join(strings.Fields(cmp.Or(fields["description"], strings.TrimLeft(firstLine, "# "))), " "))
	d := Definition{
		Name: cmp.Or(fields["name"], name), Description: string(description[:min(len(description), 1024)]),
		Hint: fields["argument_hint"], Path: path, Body: body,
	}
	if list == &s.Agents && !s.user && builtIn(d.Name) {
		s.warn(path, fmt.Errorf("a project can't replace the built-in sub-agent %q; give this one another name", d.Name))
		return
	}
	for _, key := range []string{"tools", "allowed_tools"} {
		if value, ok := fields[key]; ok && value != "" {
			d.Tools.Only = toolNames(value)
		}
	}
	d.Tools.Not = toolNames(fields["disallowedtools"] + " " + fields["disallowed_tools"])
	*list = append(slices.DeleteFunc(*list, func(old Definition) bool { return old.Name == d.Name }), d)
}

// toolNames reads a list such as `Read, Bash(git add:*)`. Patterns are dropped: the policy judges those.
func toolNames(list string) []string {
	depth := 0
	return append([]string{}, strings.FieldsFunc(list, func(r rune) bool {
		switch r {
		case '(':
			depth++
		case ')':
			depth--
		}
		return depth > 0 || strings.ContainsRune(")[],\"' \t\n", r)
	})...)
}

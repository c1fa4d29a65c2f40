package shellparse

import (
	"errors"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Canonical puts the words of a deny or ask rule in the form that commands have. It keeps a
// wrapper, so that the rule "xargs rm" matches no other rm.
func Canonical(words []string) Form {
	if len(words) == 0 {
		return Form{Args: []string{}, Operands: []string{}, Flags: []string{}}
	}
	return programs().form(literals(words))
}

// Plain removes from the words of an allow rule what Command.Words leaves out: the harmless
// wrappers and variables at their start.
func Plain(words []string) []string {
	return texts(programs().plain(literals(words)))
}

// Split cuts a rule's pattern into words and removes their quotes. Nothing is expanded.
func Split(pattern string) ([]string, error) {
	words := []string{}
	var text strings.Builder
	var quote byte
	started := false
	for i := 0; i < len(pattern); i++ {
		switch b := pattern[i]; {
		case quote != 0 && b == quote:
			quote = 0
		case b == '\\' && i+1 < len(pattern) && (quote == 0 || quote == '"' && strings.Contains("$`\"\\", pattern[i+1:i+2])):
			i++
			text.WriteByte(pattern[i])
		case quote != 0:
			text.WriteByte(b)
		case b == '\'' || b == '"':
			quote = b
		case b == ' ' || b == '\t':
			if started {
				words = append(words, text.String())
			}
			text.Reset()
			started = false
			continue
		case strings.Contains(";&|<>\n", pattern[i:i+1]):
			return nil, errors.New("a rule matches one command, without operators or redirects: write a rule for each command, or quote the character")
		default:
			text.WriteByte(b)
		}
		started = true
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed: add the closing " + string(quote))
	}
	if started {
		words = append(words, text.String())
	}
	return words, nil
}

func (c catalog) form(words []word) Form {
	v := c.read(words)
	return v.form()
}

func (v *invocation) form() Form {
	f := Form{Program: v.name, Args: texts(v.args), Flags: make([]string, 0, len(v.flags))}
	f.Operands = append(make([]string, 0, len(v.subs)+len(v.operands)), v.subs...)
	for _, a := range v.operands {
		f.Operands = append(f.Operands, a.text)
	}
	var global []string
	for _, used := range v.flags {
		list := &f.Flags
		if v.isGlobal(used) {
			list = &global
		}
		if *list = append(*list, used.name); used.valued {
			*list = append(*list, used.name+"="+used.value.text)
		}
	}
	f.Open, f.Known = v.known >= 0, min(v.known, len(f.Operands))
	for i, a := range v.wrapped {
		switch {
		case a.vague() && !f.Open:
			f.Open, f.Known = true, len(f.Operands)
			fallthrough
		case i == 0 || !strings.HasPrefix(a.text, "-"):
			f.Operands = append(f.Operands, a.text)
		default:
			f.Flags = append(f.Flags, a.text)
		}
	}
	if !f.Open {
		f.Known = len(f.Operands)
	}
	f.Flags = sortedSet(f.Flags)
	if f.OwnFlags = len(f.Flags); len(global) > 0 {
		f.Flags = sortedSet(append(f.Flags, global...))
	}
	return f
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// isGlobal reports whether a flag says only where or how the program does what its operands say: a
// folder to work in, an option of a program with subcommands, wherever it stands, or one of a program
// that runs a task or a script.
func (v *invocation) isGlobal(f flag) bool {
	switch o := f.option; {
	case f.global:
		return true
	case o != nil && o.does.has(about|scripted):
		return false
	case o != nil && o.role == asDir:
		return true
	case len(v.outer) > 0:
		return o != nil && v.outer[0].options[f.name] == o
	}
	return v.traits.has(task)
}

// plain removes harmless variables and wrappers from the start of a command.
func (c catalog) plain(words []word) []word {
	for depth := 0; len(words) > 1 && depth < MaxDepth; depth++ {
		if name, value, ok := cutSetting(words[0]); ok && harmlessVariable(name, value) && !value.unknown {
			words = words[1:]
			continue
		}
		name := words[0].text
		if isSystemProgram(name) {
			name = path.Base(name)
		}
		if found, ok := c[name]; !ok || !found.does.has(harmless) {
			break
		}
		v := c.read(words)
		if len(v.wrapped) == 0 || strings.Contains(v.wrapped[0].text, "=") ||
			slices.ContainsFunc(v.flags, func(f flag) bool { return f.option == nil || f.option.role != asText }) {
			break
		}
		words = v.wrapped
	}
	return words
}

// cutSetting splits a word of the form NAME=value.
func cutSetting(a word) (name string, value word, ok bool) {
	name, _, ok = strings.Cut(a.start(), "=")
	if !ok || !syntax.ValidName(name) {
		return "", word{}, false
	}
	return name, a.from(len(name) + 1), true
}

package policy

import (
	"slices"
	"strings"

	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/shellparse"
)

// wordBreaks are what the Rego splits a command at, to look its words up.
const wordBreaks = separator + ":"

func (b *tableBuilder) addCommand(entry allowEntry, r Rule) {
	if r.Decision != Allow && r.Tool == "Bash" {
		b.RestrictsBash = true
	}
	switch {
	case r.Pattern == "" && r.Decision == Allow:
		b.allow.add(entry, "", wordBreaks)
	case r.Pattern == "" && r.Tool == "Bash":
		b.addTool(entry.toolEntry, r.Tool, "")
	case r.Pattern == "":
		b.addForm(formEntry{entry, "args", []string{}, -1}, "")
	default:
		for _, pattern := range b.readings(r.command) {
			if r.Decision == Allow {
				b.addWords(entry, pattern)
			} else {
				b.addForms(entry, pattern)
			}
		}
	}
}

// readings returns a pattern with HOME filled in, as a command has it unless it is quoted, and as written.
func (b *tableBuilder) readings(pattern commandPattern) []commandPattern {
	filled := commandPattern{slices.Clone(pattern.words), pattern.prefix}
	for i, word := range filled.words {
		if word == "~" || strings.HasPrefix(word, "~/") {
			word = "$HOME" + word[1:]
		}
		if strings.Contains(word, "HOME") {
			filled.words[i] = strings.NewReplacer("${HOME}", b.places.Home, "$HOME", b.places.Home).Replace(word)
		}
	}
	if slices.Equal(filled.words, pattern.words) {
		return []commandPattern{pattern}
	}
	return []commandPattern{filled, pattern}
}

func (b *tableBuilder) addWords(entry allowEntry, pattern commandPattern) {
	words := plainWords(pattern)
	entry.Pattern = wordsExpr(words, pattern.prefix)
	b.allow.add(entry, strings.Join(words, separator), wordBreaks)
}

// plainWords drops the harmless wrappers and variables, as the classifier does from a command.
func plainWords(pattern commandPattern) []string {
	if words := shellparse.Plain(pattern.words); len(words) > 0 {
		return words
	}
	return pattern.words
}

// wordsExpr matches words that each follow a separator. A prefix ends at a word's end or a colon.
func wordsExpr(words []string, prefix bool) string {
	expr := "(?s)^" + wild(separator+strings.Join(words, separator))
	if prefix {
		return expr + "(?:$|[" + wordBreaks + "])"
	}
	return expr + "$"
}

// addForms files a deny or ask rule, which sees through spelling.
func (b *tableBuilder) addForms(entry allowEntry, pattern commandPattern) {
	starred := slices.ContainsFunc(pattern.words, isWild)
	if starred {
		// A star may also span flags and operands, in the order that they were written.
		words := slices.Clone(pattern.words)
		words[0] = words[0][strings.LastIndexByte(words[0], '/')+1:]
		entry.Pattern = wordsExpr(words, pattern.prefix)
		b.addForm(formEntry{entry, "args", []string{}, -1}, words[0])
		if len(words) == 1 { // *word* also finds the word in a global option
			b.addForm(formEntry{entry, "flags", []string{}, -1}, words[0])
		}
		pattern = tame(pattern)
	}
	form := shellparse.Canonical(pattern.words)
	words := append([]string{form.Program}, form.Operands...)
	entry.Pattern = wordsExpr(words, pattern.prefix)
	compared := formEntry{entry, "operands", []string{}, form.OwnFlags}
	for _, flag := range form.Flags {
		compared.Flags = append(compared.Flags, "(?s)^"+wild(flag)+"$")
	}
	if pattern.prefix || starred {
		compared.OwnFlags = -1
	}
	b.addForm(compared, form.Program, slices.Concat(form.Flags, form.Operands)...)

	known := form.Operands
	if i := slices.IndexFunc(known, isWild); i >= 0 {
		known = known[:i]
	}
	b.Programs[form.Program] = append(b.Programs[form.Program], programEntry{entry.Class, entry.Rule, entry.Tool, orEmpty(known)})
}

// addForm files an entry whose pattern starts with program, and that needs the other words too.
func (b *tableBuilder) addForm(entry formEntry, program string, others ...string) {
	start, _, _ := strings.Cut(program, wildcard)
	b.RestrictStarts = append(b.RestrictStarts, start)
	b.restrict.add(entry, program+separator+strings.Join(others, separator), wordBreaks)
}

// tame rewrites the stars that only say "anywhere" about a flag, as in `git push * --force` and
// `git push --force*`, so that the flag's other spellings match too.
func tame(pattern commandPattern) commandPattern {
	isFlag := func(word string) bool {
		word = strings.Trim(word, wildcard)
		return len(word) > 1 && word[0] == '-' && word != "--" && !strings.Contains(word, "=")
	}
	tamed := commandPattern{words: pattern.words[:1:1], prefix: pattern.prefix}
	for i, word := range pattern.words[1:] {
		rest := pattern.words[i+2:]
		switch {
		case word == wildcard && len(rest) > 0 && isFlag(rest[0]):
			tamed.prefix = true
		case isFlag(word) && isWild(word):
			tamed.words, tamed.prefix = append(tamed.words, strings.Trim(word, wildcard)), true
		default:
			tamed.words = append(tamed.words, word)
		}
	}
	// A star at the very end matches any further flags as well.
	tamed.prefix = tamed.prefix || strings.HasSuffix(pattern.words[len(pattern.words)-1], wildcard)
	return tamed
}

func (b *tableBuilder) addLasting(lasting lastingGrant, grant sandbox.Grant) {
	entry := lastingEntry{
		Key: lasting.key, Pattern: wordsExpr(plainWords(b.readings(lasting.pattern)[0]), lasting.pattern.prefix),
		Variables: []string{}, Files: []string{},
	}
	for _, variable := range grant.Env {
		name, _, _ := strings.Cut(variable, "=")
		entry.Variables = append(entry.Variables, name)
	}
	for _, file := range slices.Concat(grant.Read, grant.Write, grant.Sockets) {
		entry.Files = append(entry.Files, resolver{}.real(file))
	}
	b.Commands = append(b.Commands, entry)
}

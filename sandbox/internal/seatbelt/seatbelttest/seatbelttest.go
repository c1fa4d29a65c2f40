// Package seatbelttest reads a profile and judges an operation by it, as macOS is understood to.
// It shares no code with the generator, and panics on anything that it doesn't know.
package seatbelttest

import (
	"regexp"
	"slices"
	"strings"
)

// Kinds of file.
const (
	File   = "REGULAR-FILE"
	Folder = "DIRECTORY"
)

// form is a word, a string or a list.
type form struct {
	text  string
	items []form
	regex *regexp.Regexp
}

// Profile is the statements of a profile.
type Profile []form

// Parse reads a profile.
func Parse(text string) Profile {
	token := regexp.MustCompile(`;.*|"(?s:[^"\\]|\\.)*"|[()]|[^\s()]+`)
	unquote := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\r`, "\r")
	stack := [][]form{nil}
	for _, t := range token.FindAllString(text, -1) {
		f := form{text: t}
		switch t[0] {
		case ';':
			continue
		case '(':
			stack = append(stack, nil)
			continue
		case ')':
			f, stack = list(stack[len(stack)-1]), stack[:len(stack)-1]
		case '"':
			if f.text = unquote.Replace(t[1 : len(t)-1]); len(f.text) > 1023 {
				panic("a string is too long for the reader")
			}
		}
		stack[len(stack)-1] = append(stack[len(stack)-1], f)
	}
	if len(stack) != 1 {
		panic("a list is not closed")
	}
	return stack[0]
}

func list(items []form) form {
	f := form{text: items[0].text, items: items[1:]}
	switch f.text {
	case "string-append":
		f = form{}
		for _, item := range items[1:] {
			f.text += item.text
		}
	case "regex":
		// POSIX has no flags, and only the plainest classes.
		f.regex = regexp.MustCompilePOSIX(bytewise(strings.ReplaceAll(items[1].text, "\n", "\x01")))
	}
	return f
}

// bytewise makes each byte a character.
func bytewise(text string) string {
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// Allows judges an operation on a path of some kind, or on an address such as "tcp localhost:80".
// The last statement that matches decides, and one on the very operation goes before a wildcard.
func (p Profile) Allows(operation, target, kind string) bool {
	for _, name := range []string{operation, operation[:strings.LastIndexByte(operation, '-')] + "*", "default"} {
		for _, statement := range slices.Backward(p) {
			filters := slices.DeleteFunc(slices.Clone(statement.items), func(f form) bool { return f.items == nil })
			if slices.ContainsFunc(statement.items, func(f form) bool { return f.text == name }) &&
				(len(filters) == 0 || form{text: "require-any", items: filters}.matches(target, kind)) {
				return statement.text == "allow"
			}
		}
	}
	panic("the profile has no default")
}

func (f form) matches(target, kind string) bool {
	switch first := f.items[0].text; f.text {
	case "require-any":
		return slices.ContainsFunc(f.items, func(f form) bool { return f.matches(target, kind) })
	case "require-all":
		return !slices.ContainsFunc(f.items, func(f form) bool { return !f.matches(target, kind) })
	case "require-not":
		return !f.items[0].matches(target, kind)
	case "literal":
		return target == first
	case "subpath":
		return strings.HasPrefix(target+"/", strings.TrimSuffix(first, "/")+"/")
	case "regex":
		return f.regex.MatchString(bytewise(strings.ReplaceAll(target, "\n", "\x01")))
	case "vnode-type":
		return kind == first
	case "remote", "local":
		address, anyPort := strings.CutSuffix(first+" "+f.items[1].text, "*")
		return target == address || anyPort && strings.HasPrefix(target, address)
	}
	panic("unknown filter " + f.text)
}

// Package casefold tells which names are one name to a file system that ignores case. APFS goes
// furthest: it also ignores how an accent is stored, and takes ſ for s and ﬁ for fi.
package casefold

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Ligature is one character that folds to several letters.
type Ligature struct{ Sign, Letters string }

// Ligatures lists those whose letters are all ASCII.
func Ligatures() []Ligature {
	return []Ligature{{"ß", "ss"}, {"ﬀ", "ff"}, {"ﬁ", "fi"}, {"ﬂ", "fl"}, {"ﬃ", "ffi"}, {"ﬄ", "ffl"}, {"ﬅ", "st"}, {"ﬆ", "st"}}
}

// Key is equal for all spellings of a name.
func Key(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	name = strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, norm.NFD.String(name))
	for _, l := range Ligatures() {
		name = strings.ReplaceAll(name, l.Sign, l.Letters)
	}
	return norm.NFC.String(name)
}

// Spellings lists a character in each of its cases, with its accents joined and apart.
func Spellings(r rune) []string {
	var all []string
	for other := r; len(all) == 0 || other != r; other = unicode.SimpleFold(other) {
		all = append(all, string(other), norm.NFD.String(string(other)))
	}
	return all
}

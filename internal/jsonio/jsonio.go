// Package jsonio holds the options with which belay writes JSON, and reads back what it has stored.
package jsonio

import (
	"bytes"
	v1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// Tolerant takes repeated names and invalid UTF-8. It is for data that is only shown or passed on:
// what is judged must have one reading.
var Tolerant = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// AnyCase matches a name whatever the case of its letters, but keeps a_b apart from aB.
var AnyCase = json.JoinOptions(json.MatchCaseInsensitiveNames(true), v1.MatchCaseSensitiveDelimiter(true))

// written is what the stored formats and providers' caches rely on: sorted maps, raw values as they
// came, no false or 0 under omitempty, and U+FFFD rather than an error for a stray byte.
var written = json.JoinOptions(v1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// Marshal encodes v, with no line end.
func Marshal(v any, more ...json.Options) ([]byte, error) {
	return json.Marshal(v, append([]json.Options{written}, more...)...)
}

// Append adds to dst what Marshal returns.
func Append(dst []byte, v any) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	err := json.MarshalWrite(out, v, written)
	return out.Bytes(), err
}

// Quote is s as a JSON string.
func Quote(s string) []byte {
	quoted, _ := Marshal(s) // any string can be encoded
	return quoted
}

package plain

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

// JSON encodes v as one line. It also escapes the controls and direction marks that JSON allows.
func JSON[T any](v T) (string, error) {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return "", err
	}
	for _, c := range encoded.String() {
		if c > '~' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) {
			fmt.Fprintf(&safe, `\u%04x`, c)
		} else {
			safe.WriteRune(c)
		}
	}
	return safe.String(), nil
}

package plain

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/belay-agent/belay/internal/jsonio"
)

// JSON encodes v as one line. It also escapes the controls and direction marks that JSON allows.
func JSON[T any](v T) (string, error) {
	encoded, err := jsonio.Marshal(v)
	if err != nil {
		return "", err
	}
	var safe strings.Builder
	for _, c := range string(encoded) + "\n" {
		if c > '~' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) {
			fmt.Fprintf(&safe, `\u%04x`, c)
		} else {
			safe.WriteRune(c)
		}
	}
	return safe.String(), nil
}

// Package redact replaces secrets in text with marks such as [REDACTED:github-token]. It knows the
// values that it was given, and the shapes of well-known tokens and private keys.
//
// It stops accidents. A program that holds a secret can always print it in a form that no search
// finds; keeping secrets from programs is the sandbox's job.
package redact

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay-agent/belay/internal/jsonio"
)

const (
	markPrefix = "[REDACTED:"
	// knownValue is the kind of a secret that was given, rather than told by its shape.
	knownValue = "secret"
	// minSecret is the length below which a value would match ordinary text.
	minSecret = 6
	// minEncoded is the length from which a value is also sought in base64.
	minEncoded = 12
)

// Redactor is safe for concurrent use.
type Redactor struct {
	mu     sync.Mutex
	values map[string]bool
	// files has the time and size of each file that AddFiles has read.
	files sync.Map
	// index is nil after a change, until it is next needed.
	index atomic.Pointer[index]
}

// New returns a Redactor that knows only shapes.
func New() *Redactor { return &Redactor{values: map[string]bool{}} }

// HasMark reports whether s holds a mark.
func HasMark(s string) bool { return strings.Contains(s, markPrefix) }

// Add makes values secret, also as they look in JSON, URLs and base64. Each line of a value counts
// by itself. Very short values and stock placeholders are left out.
func (r *Redactor) Add(values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) < minSecret || placeholder(line) || r.values[line] {
				continue
			}
			for _, form := range spellings(line) {
				r.values[form] = true
			}
			r.index.Store(nil)
		}
	}
}

func spellings(value string) []string {
	forms := []string{value, url.QueryEscape(value)}
	for _, forHTML := range []bool{false, true} { // Go's encoder escapes <, > and &, and most others don't.
		quoted, _ := jsonio.Marshal(value, jsontext.EscapeForHTML(forHTML))
		forms = append(forms, string(quoted[1:len(quoted)-1]))
	}
	if len(value) >= minEncoded {
		// Whatever precedes the value, one of these runs of whole groups is in the encoding.
		for skip := range 3 {
			rest := value[skip:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
	}
	return forms
}

// String returns s with each secret replaced by a mark.
func (r *Redactor) String(s string) string {
	spans, _ := r.current().scan(s, 0, true)
	if len(spans) == 0 {
		return s
	}
	return string(replace(make([]byte, 0, len(s)), s, 0, spans))
}

// JSON redacts the strings in a JSON document, which stays valid.
func (r *Redactor) JSON(doc []byte) []byte { return MapStrings(doc, r.String) }

func (r *Redactor) current() *index {
	if x := r.index.Load(); x != nil {
		return x
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	x := newIndex(r.values)
	r.index.Store(x)
	return x
}

// replace appends s[from:] to out, with marks in place of spans.
func replace(out []byte, s string, from int, spans []span) []byte {
	for _, sp := range spans {
		out = append(out, s[from:sp.start]...)
		out = append(append(append(out, markPrefix...), sp.kind...), ']')
		from = sp.end
	}
	return append(out, s[from:]...)
}

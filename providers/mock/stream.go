package mock

import (
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"time"
	"unicode/utf8"
)

// object is a JSON object to be sent.
type object map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("mock: a script holds a value that isn't JSON: %v", err))
	}
	return string(data)
}

// stream writes server-sent events. A client that has left is no concern of a script's.
type stream struct {
	w    http.ResponseWriter
	done <-chan struct{}
	pace time.Duration
}

// event sends fields under a name, which also becomes their type.
func (s *stream) event(name string, fields object) {
	fields["type"] = name
	_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	s.data(encode(fields))
}

func (s *stream) data(data string) {
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
	if s.pace > 0 {
		s.flush()
		select {
		case <-s.done:
		case <-time.After(s.pace):
		}
	}
}

func (s *stream) flush() { _ = http.NewResponseController(s.w).Flush() }

// pieces cuts text as a model's output comes: a few characters at a time, and more of a long text.
func pieces(text string) iter.Seq[string] {
	size := max(12, len(text)/200)
	return func(yield func(string) bool) {
		for text != "" {
			end := min(size, len(text))
			for end < len(text) && !utf8.RuneStart(text[end]) {
				end++
			}
			if !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}

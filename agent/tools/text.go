package tools

import (
	"fmt"
	"unicode/utf8"
)

const (
	// maxResult bounds the text that a file or search tool returns.
	maxResult = 60_000
	// secretMargin is longer than any secret. That much beyond a cut is redacted with the rest.
	secretMargin = 8 << 10
)

// head returns about the first n bytes of text. It redacts first, since half a secret would no
// longer be recognised.
func (s *Set) head(text string, n int) string {
	if len(text) <= n+secretMargin {
		text = s.Redact(text)
	} else {
		text = s.Redact(text[:n+secretMargin])
		n = min(n, max(0, len(text)-secretMargin))
	}
	for n < len(text) && n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:min(n, len(text))]
}

// tail is head for the end of text.
func (s *Set) tail(text string, n int) string {
	if len(text) <= n+secretMargin {
		text = s.Redact(text)
	} else {
		text = s.Redact(text[len(text)-n-secretMargin:])
		n = min(n, max(0, len(text)-secretMargin))
	}
	start := max(0, len(text)-n)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// clip shortens text to about n bytes, and says so.
func (s *Set) clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return s.head(text, n) + "… [cut]"
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func size(n int64) string {
	for i, unit := range [...]string{"GB", "MB", "KB"} {
		if scale := int64(1) << (30 - 10*i); n >= scale {
			return fmt.Sprintf("%.1f %s", float64(n)/float64(scale), unit)
		}
	}
	return count(int(n), "byte")
}

package jsonc

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest says what to write in place of a word that is not among the choices.
func Suggest(word string, choices []string) string {
	best, least := "", 3
	word = strings.ToLower(word[:min(len(word), 60)])
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance < least {
			best, least = choice, distance
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "use one of " + strings.Join(choices, ", ")
}

package redact

import (
	"os"
	"slices"
	"strings"
)

// AddSetting makes the value of a variable or a header secret, if its name says that it is.
func (r *Redactor) AddSetting(name, value string) {
	name = strings.ToLower(name)
	words := []string{"token", "key", "secret", "pass", "credential", "authorization", "cookie"}
	sounds := strings.HasSuffix(name, "_pat") || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	if sounds && !isPath(value) {
		r.Add(value[strings.LastIndexByte(value, ' ')+1:]) // after any "Bearer"
	}
}

// AddVariables is AddSetting for each NAME=value, and for each NAME with its value in the environment.
func (r *Redactor) AddVariables(variables ...string) {
	for _, variable := range variables {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			value = os.Getenv(name)
		}
		r.AddSetting(name, value)
	}
}

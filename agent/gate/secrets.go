package gate

import (
	"os"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/sandbox"
)

// LearnSecrets teaches the redactor the values in the secret files that are new or have changed.
func (g *Gate) LearnSecrets() {
	g.Redactor.AddFiles(slices.Concat(g.Box.Secrets(), redact.Stores(g.Home))...)
}

// learnGranted does the same for the tokens that a grant hands to a command.
func (g *Gate) learnGranted(grant sandbox.Grant) {
	for _, name := range grant.Env {
		g.LearnSetting(name, os.Getenv(name))
	}
}

// LearnSetting teaches the redactor the value of a variable or a header, if its name says that it is secret.
func (g *Gate) LearnSetting(name, value string) {
	sounds := func(word string) bool { return strings.Contains(strings.ToUpper(name), word) }
	if slices.ContainsFunc([]string{"TOKEN", "KEY", "SECRET", "PASS", "AUTHORIZATION"}, sounds) {
		g.Redactor.Add(value[strings.LastIndexByte(value, ' ')+1:]) // after any "Bearer"
	}
}

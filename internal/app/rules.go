package app

import (
	"fmt"

	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/layers"
)

// Revocable reports whether a rule is an approval that the user gave, rather than part of a config file.
func (a *App) Revocable(rule policy.Rule) bool {
	return rule.Origin == gate.SessionOrigin || rule.File == a.Layers.ApprovalsFile()
}

// Revoke takes back a remembered approval, now and for later sessions.
func (a *App) Revoke(text string) error {
	var found *policy.Rule
	for _, rule := range a.Policy.Rules() {
		if rule.Rule == text && (found == nil || a.Revocable(rule)) {
			found = &rule
		}
	}
	switch {
	case found == nil:
		return fmt.Errorf("no rule in force is written %s", text)
	case !a.Revocable(*found):
		return fmt.Errorf("%s is no remembered approval; remove it from %s", text, found.File)
	}
	a.Policy.Revoke(text)
	if err := layers.Forget(a.Layers, []string{text}); err != nil {
		return err
	}
	return a.log.Change(audit.Change{Setting: "policy", From: text, To: "revoked", By: audit.ByUser, Policy: a.Policy.Hash()})
}

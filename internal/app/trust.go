package app

import (
	"errors"
	"os"

	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/policy/layers"
)

// Trust trusts the content that was reviewed, once that is in the audit log. The version is belay's.
func (p Place) Trust(review *layers.Review, version string) error {
	if err := p.logTrust(audit.Change{To: "trusted", Policy: review.Hash}, version); err != nil {
		return err
	}
	return review.Accept()
}

// Revoke ends trust, whether or not that can be logged, and reports whether there was any.
func (p Place) Revoke(version string) (bool, error) {
	was, err := layers.Revoke(p.Layers)
	if was {
		err = p.logTrust(audit.Change{From: "trusted", To: "untrusted"}, version)
	}
	return was, err
}

// logTrust writes a run of its own, which has no session.
func (p Place) logTrust(change audit.Change, version string) error {
	log, err := audit.Open(audit.Options{
		Home: p.Config.Home, Path: p.Config.LogFile, Key: os.Getenv(audit.KeyVariable),
		Workspace: p.Workspace, Version: version, Redact: redact.New().String,
	})
	if err != nil {
		return err
	}
	change.Setting, change.By = "trust", audit.ByUser
	return errors.Join(log.Change(change), log.Close())
}

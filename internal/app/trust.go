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

func (p Place) logTrust(change audit.Change, version string) error {
	change.Setting, change.By = "trust", audit.ByUser
	return p.logAlone(p.Config.LogFile, version, redact.New(), func(log *audit.Log) error { return log.Change(change) })
}

// logAlone writes a run of its own, which has no session, to the log at path or else to a new one.
func (p Place) logAlone(path, version string, secrets *redact.Redactor, write func(*audit.Log) error) error {
	log, err := audit.Open(audit.Options{
		Home: p.Config.Home, Path: path, Key: os.Getenv(audit.KeyVariable), Workspace: p.Workspace, Version: version, Redact: secrets.Code,
	})
	if err != nil {
		return err
	}
	return errors.Join(write(log), log.Close())
}

package app

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay-agent/belay/agent/checkpoint"
	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/sandbox"
)

// Checkpoints opens the checkpoints of all the workspace's sessions.
func (p *Project) Checkpoints() *checkpoint.Store {
	secrets := p.Redactor()
	secrets.AddFiles(slices.Concat(p.Box().Secrets(), redact.Stores(p.Home))...)
	return p.checkpointsOf("", secrets)
}

func (p *Project) checkpointsOf(sessionID string, secrets *redact.Redactor) *checkpoint.Store {
	access := sync.OnceValue(func() sandbox.Access { return p.Box().Access(sandbox.Grant{Write: []string{p.Workspace}}) })
	hidden := func(path string) bool {
		// A file tool may have been allowed a file outside the workspace.
		return access().CanRead(path, false) != nil && p.Box().Access(sandbox.Grant{Read: []string{path}}).CanRead(path, false) != nil
	}
	// The files that belay's own output is redirected to change during every call.
	stdout, _ := filepath.EvalSymlinks("/dev/stdout")
	stderr, _ := filepath.EvalSymlinks("/dev/stderr")
	return checkpoint.New(checkpoint.Options{
		Dir: filepath.Join(p.Layers.ProjectDir, "checkpoints"), Workspace: p.Workspace, Session: sessionID, Secrets: secrets,
		Hidden: hidden, Watch: policy.RunsLater,
		Protected: func(path string) bool { return access().CanWrite(path, false) != nil },
		Exclude:   slices.DeleteFunc([]string{p.Config.Home, p.AuditLog, p.Config.SessionsDir, stdout, stderr}, func(path string) bool { return path == "" }),
	})
}

// LogUndo records a plan that is about to be applied outside any session. The version is belay's.
func (p *Project) LogUndo(plan *checkpoint.Plan, version string) error {
	return p.logAlone(p.AuditLog, version, p.Redactor(), func(log *audit.Log) error { return log.Event(undoEvent(plan)) })
}

func undoEvent(plan *checkpoint.Plan) audit.Event {
	return audit.Event{Kind: "undo", Name: strings.Join(plan.Labels, "; ")}
}

// Undo takes back the last changing call, and returns a report. It may put a question to the user.
func (a *App) Undo(ctx context.Context) (string, error) { return a.revert(ctx, a.checkpoints.Undo) }

// Redo takes back the last Undo or Rewind of files.
func (a *App) Redo(ctx context.Context) (string, error) { return a.revert(ctx, a.checkpoints.Redo) }

func (a *App) revert(ctx context.Context, plan func() (*checkpoint.Plan, error)) (report string, err error) {
	err = a.exclusively(func(now *conversation) error {
		report, err = a.restore(ctx, now, plan)
		return err
	})
	return report, err
}

func (a *App) restore(ctx context.Context, now *conversation, makePlan func() (*checkpoint.Plan, error)) (string, error) {
	plan, err := makePlan()
	if err != nil {
		return "", err
	}
	overwrite := len(plan.Conflicts) > 0 && nil == a.gate.Confirm(ctx, now.Caller(), event.Question{
		Title: "Overwrite what has changed since?", Body: plan.Question(), Level: policy.Caution,
		Why: "No leaves these files as they are, and restores the rest.",
	})
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if err := a.log.Event(undoEvent(plan)); err != nil {
		return "", err
	}
	report, err := plan.Apply(overwrite)
	a.tell("The user changed the files back. " + session.Clip(report.String(), 2000, "\n…\n"))
	return report.String(), err
}

// Rewind returns the files, the conversation or both to just before a prompt, which is given by
// the id of its block.
func (a *App) Rewind(ctx context.Context, id int, files, talk bool) (report string, err error) {
	err = a.exclusively(func(now *conversation) error {
		prompt, err := now.Session().Block(id)
		if err != nil || prompt.Entry.Kind != session.KindPrompt {
			return fmt.Errorf("%d is not a prompt of this conversation", id)
		}
		if files {
			report, err = a.restore(ctx, now, func() (*checkpoint.Plan, error) { return a.checkpoints.Rewind(prompt.Entry.Time) })
			if errors.Is(err, checkpoint.ErrNothing) {
				report = "No file has changed since then."
			} else if err != nil {
				return err
			}
		}
		if !talk {
			return nil
		}
		defer a.Replay()
		return now.Rewind(id)
	})
	return report, err
}

// Diff is what the calls of this run have changed, as a unified diff.
func (a *App) Diff() (string, error) {
	var diff strings.Builder
	err := a.checkpoints.Diff(&diff, a.started)
	return a.Redact(diff.String()), err
}

package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/sandbox"
)

// checkConfig also returns the configuration, if it can be read.
func checkConfig(o app.Options) (*config.Config, Report) {
	const cure = "Correct the file, or start afresh with `belay settings --init --force`, which keeps a copy."
	cfg, err := config.Load(o.Config)
	if err != nil {
		return nil, Report{{Name: "config", Status: Failed, Detail: err.Error(), Cure: cure}}
	}
	report := Report{{Name: "config", Status: OK, Detail: cfg.SettingsFile}}
	for _, warning := range cfg.Warnings {
		report = append(report, Check{Name: "config", Status: Warning, Detail: warning})
	}
	if info, err := os.Stat(cfg.SettingsFile); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 && holdsKey(cfg.Settings) {
		report = append(report, Check{"config", Warning, "other users can read the key in settings.json", "Run: chmod 600 " + cfg.SettingsFile})
	}
	return cfg, append(report, checkRules(o, cfg.Warnings)...)
}

// checkRules leaves out the notices that have been shown already.
func checkRules(o app.Options, shown []string) Report {
	project, err := app.OpenProject(o)
	if err == nil {
		defer project.Close()
		err = project.Policy.Prepare()
	}
	if err != nil {
		return Report{{"rules", Failed, err.Error(), "Correct the file: belay won't start while a rule might be skipped."}}
	}
	stack := project.Stack
	report := Report{{Name: "rules", Status: OK, Detail: fmt.Sprintf("%d allow, %d ask and %d deny, in the mode %s",
		len(stack.Allow), len(stack.Ask), len(stack.Deny), project.Mode)}}
	for _, notice := range project.Notices() {
		if !slices.Contains(shown, notice) {
			report = append(report, Check{Name: "rules", Status: Warning, Detail: notice})
		}
	}
	return report
}

func holdsKey(s config.Settings) bool {
	keys := s.APIKey + s.AuthToken
	for _, p := range s.Providers {
		keys += p.APIKey + p.AuthToken
	}
	return keys != ""
}

func checkMachine(ctx context.Context, workspace string) Report {
	return append(Report{checkShell(ctx)}, checkSandbox(ctx, workspace)...)
}

// checkShell runs unconfined, so that a missing sandbox isn't taken for a missing shell.
func checkShell(ctx context.Context) Check {
	failed := Check{Name: "shell", Status: Failed, Cure: "Install bash (on Windows, Git for Windows) and put it on the PATH."}
	dir, err := os.MkdirTemp("", "belay-")
	if err != nil {
		return Check{"shell", Failed, err.Error(), "Point TMPDIR at a folder that you can write."}
	}
	defer os.Remove(dir)
	box := sandbox.New(sandbox.Options{Boundary: sandbox.Boundary{Workspace: dir}, Disabled: true, Single: true})
	defer box.Close()
	var out strings.Builder
	result, err := box.Run(ctx, sandbox.Command{Script: "echo ready", Dir: dir, Stdout: &out, Stderr: &out})
	switch {
	case err != nil:
		failed.Detail = err.Error()
	case result.Code != 0 || strings.TrimSpace(out.String()) != "ready":
		failed.Detail = fmt.Sprintf("%s exited with %d: %s", box.Shell(), result.Code, out.String())
	default:
		return Check{Name: "shell", Status: OK, Detail: box.Shell() + " runs commands"}
	}
	return failed
}

func checkSandbox(ctx context.Context, workspace string) Report {
	home, _ := os.UserHomeDir() // the proof uses folders of its own
	box := sandbox.New(sandbox.Options{Boundary: sandbox.Boundary{Workspace: workspace, Home: home}, Single: true})
	defer box.Close()
	level := box.Level()
	switch {
	case !level.Confined && runtime.GOOS == "windows":
		return Report{{"sandbox", Warning, level.Detail, "Run belay in WSL to have commands confined."}}
	case !level.Confined:
		return Report{{"sandbox", Failed, level.Detail, "Until then, commands run only with --no-sandbox."}}
	}
	report := Report{{Name: "sandbox", Status: OK, Detail: level.Name + ": " + level.Detail}}
	for _, proof := range box.Prove(ctx) {
		c := Check{Name: "sandbox", Status: OK, Detail: proof.Name}
		if !proof.OK {
			c.Status, c.Detail = Failed, "not so: "+proof.Name+": "+proof.Detail
			c.Cure = "Don't rely on that here. A newer kernel may give it; if not, report this output as a bug."
		}
		report = append(report, c)
	}
	return report
}

// checkRepository looks for a credential in git's config, which commands must be able to read.
func checkRepository(workspace string) Report {
	repo := gitinfo.Find(workspace)
	if repo.CommonDir == "" {
		return nil
	}
	path := filepath.Join(repo.CommonDir, "config")
	data, err := jsonc.ReadFile(path)
	if err != nil {
		return nil // then no command can read it either
	}
	// A password in a URL, a token in the place of the user's name, or a header or password of its own.
	credential := regexp.MustCompile(`(?i)https?://(?:[^/\s@:]*:[^/\s@]+|[^/\s@:]{20,})@|extraheader\s*=.*(?:authorization|token)|^\s*\w*pass(?:word)?\s*=\s*\S`)
	for i, line := range strings.Split(string(data), "\n") {
		if credential.MatchString(line) {
			return Report{{
				"git", Warning, fmt.Sprintf("%s:%d holds a credential, which every command can read", path, i+1),
				"Move it to a credential helper (`git remote set-url`; in GitHub Actions, `persist-credentials: false`).",
			}}
		}
	}
	return Report{{Name: "git", Status: OK, Detail: "no credential in " + path}}
}

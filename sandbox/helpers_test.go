package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

const secret = "canary-3e1f07b9"

// site is a HOME with a workspace in it, and the boundary that belay would draw there.
type site struct {
	tb         testing.TB
	home, work string
	options    Options
	box        func() *Box
}

func newSite(tb testing.TB, files ...string) *site {
	tb.Helper()
	s := &site{tb: tb, home: realPath(tb.TempDir())}
	s.work = filepath.Join(s.home, "work")
	testenv.Write(tb, s.home, ".ssh/id", secret, "outside/notes", secret, ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n",
		"work/README", "hello\n", "work/docs/guide", "guide\n")
	testenv.Write(tb, s.work, files...)
	work := escape(s.work)
	s.options = Options{CacheDir: filepath.Join(s.home, ".belay", "cache"), Boundary: Boundary{
		Workspace: s.work, Home: s.home,
		Hidden: []Pattern{
			{Glob: "/**/.env", Except: []string{work + "/**/node_modules/**"}, FilesOnly: true, Secret: true, Soft: true, Why: "it is a secret"},
			{Glob: escape(s.home) + "/.ssh", Soft: true},
			{Glob: escape(s.home) + "/.belay"},
			{Glob: work + "/customers/**", Why: "a rule denies it"},
		},
		Locked: []Pattern{
			{Glob: work + "/.git/{config,hooks,commondir}", Why: "it is protected"},
			{Glob: work + "/.belay"},
			{Glob: work + "/tools/bin/deploy"},
			{Glob: work + "/**/*.frozen"},
		},
	}}
	s.box = sync.OnceValue(func() *Box {
		b := New(s.options)
		tb.Cleanup(func() {
			if err := b.Close(); err != nil {
				tb.Error(err)
			}
			_ = removeAll(s.home)
		})
		return b
	})
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.work, name) }

func (s *site) writing() Grant { return Grant{Write: []string{s.work}} }

type outcome struct {
	Result
	output string
}

// run runs a script that may write the workspace.
func (s *site) run(script string) outcome {
	s.tb.Helper()
	return s.runWith(s.writing(), script)
}

func (s *site) runWith(g Grant, script string) outcome {
	s.tb.Helper()
	var output strings.Builder
	result, err := s.box().Run(s.tb.Context(), Command{Script: script, Grant: g, Stdout: &output, Stderr: &output})
	if err != nil {
		s.tb.Fatalf("%s: %v", script, err)
	}
	return outcome{result, output.String()}
}

// must runs a script in which every command has to succeed, and returns what it printed.
func (s *site) must(script string) string {
	s.tb.Helper()
	return s.mustWith(s.writing(), script)
}

func (s *site) mustWith(g Grant, script string) string {
	s.tb.Helper()
	o := s.runWith(g, "set -eo pipefail; "+script)
	if o.Code != 0 {
		s.tb.Fatalf("%s\nexit %d: %s%v", script, o.Code, o.output, o.Refusals)
	}
	return o.output
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/sandbox/files"
	"github.com/belay-agent/belay/shellparse"
)

// A shell's exit codes for a program that can't be run, and for one that isn't there.
const (
	exitNotExecutable exitCode = 126
	exitNotFound      exitCode = 127
)

func runCommands(f *flags) []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command in the sandbox, with no model",
		Long: `Run a command in the sandbox that the agent's commands get, with the same lasting grants. Its input,
output, signals and exit status are passed on. Nobody is asked about a host: allow it with a Network rule.`,
		Example: "  belay run -- go test ./...\n  belay run --allow 'Network(registry.example.com)' -- npm install",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return app.Usage(errors.New("name the command to run, as in: belay run -- make test"))
			}
			f.Single = true
			project, err := app.OpenProject(f.Options)
			if err != nil {
				return err
			}
			defer project.Close()
			return runConfined(cmd.Context(), project, args)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return []*cobra.Command{cmd}
}

func runConfined(ctx context.Context, project *app.Project, args []string) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, sandbox.Signals()...)
	box := project.Box()
	request := policy.Request{Call: asCall(args), Mode: project.Mode, Dir: project.Dir}
	inspects := onlyInspects(project, request.Call.Subject())
	process, err := box.Start(ctx, sandbox.Command{
		Args: args, Dir: project.Dir, Grant: lastingGrant(ctx, project, request, !inspects), Inspects: inspects,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Reach: func(ctx context.Context, host string, port int) sandbox.Passage {
			verdict, named := project.Policy.JudgeHost(ctx, request, host, port)
			if verdict.Decision == policy.Ask {
				verdict.Reason = "no rule allows it"
			}
			return sandbox.Passage{Allow: verdict.Decision == policy.Allow, Private: named, Why: verdict.Reason}
		},
	})
	if err != nil {
		return startFailure(err)
	}
	go func() {
		for s := range signals {
			_ = process.Signal(s) // The command may just have ended.
		}
	}()
	result, err := process.Wait()
	for _, note := range runNotes(result) {
		fmt.Fprintln(os.Stderr, "belay:", plain.Line(note))
	}
	if err != nil {
		return err
	}
	return exitCode(result.Code)
}

func startFailure(err error) error {
	code := exitNotFound
	if errors.Is(err, fs.ErrPermission) {
		code = exitNotExecutable
	} else if !errors.Is(err, sandbox.ErrNotFound) {
		return err
	}
	fmt.Fprintln(os.Stderr, "belay:", plain.Line(err.Error()))
	return code
}

// asCall is the Bash call that would run args.
func asCall(args []string) call.Call {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i], _ = syntax.Quote(arg, syntax.LangBash) // Only a NUL can't be quoted, and no argument has one.
	}
	input, _ := json.Marshal(map[string]string{"command": strings.Join(words, " ")})
	c, _ := call.Decode("", "Bash", input)
	return c
}

// onlyInspects tells a line that does nothing but read the workspace, for which the sandbox has a faster way.
func onlyInspects(project *app.Project, text string) bool {
	line, err := shellparse.Parse(text, shellparse.Env{Dir: project.Dir, Home: project.Home})
	return err == nil && !slices.ContainsFunc(line.Commands, func(c shellparse.Command) bool {
		return len(c.Effects) > 0 || slices.ContainsFunc(c.Paths, func(p shellparse.Path) bool {
			real, _ := files.Real(p.Name)
			inside, _ := filepath.Rel(project.Workspace, real)
			return p.Access != shellparse.Read && p.Access != shellparse.List || !filepath.IsLocal(inside)
		})
	})
}

// lastingGrant is what every command gets, and what sandbox.commands adds for this one. A verdict also
// grants the paths and hosts that the line names, but only once somebody has approved them.
func lastingGrant(ctx context.Context, project *app.Project, request policy.Request, writes bool) sandbox.Grant {
	grant := project.Policy.BaseGrant(writes)
	if len(project.Stack.Sandbox.Commands) == 0 {
		return grant
	}
	judged := project.Policy.Judge(ctx, request).Grant
	for _, written := range project.Stack.Sandbox.Commands {
		lasting := project.Policy.Expand(written)
		grant.Read = appendCommon(grant.Read, lasting.Read, judged.Read)
		grant.Write = appendCommon(grant.Write, lasting.Write, judged.Write)
		grant.Open = appendCommon(grant.Open, lasting.Open, judged.Open)
		grant.Env = appendCommon(grant.Env, lasting.Env, judged.Env)
		grant.Sockets = appendCommon(grant.Sockets, lasting.Sockets, judged.Sockets)
		grant.Hosts = appendCommon(grant.Hosts, lasting.Hosts, judged.Hosts)
		grant.Ports = appendCommon(grant.Ports, lasting.Ports, judged.Ports)
	}
	return grant
}

func appendCommon[T comparable](to, a, b []T) []T {
	return slices.Concat(to, slices.DeleteFunc(slices.Clone(a), func(item T) bool { return !slices.Contains(b, item) }))
}

// runNotes gives the sandbox's warnings and, if the command failed, each refusal with its cure.
func runNotes(result sandbox.Result) []string {
	notes := result.Warnings
	if result.Code == 0 {
		return notes
	}
	for _, refusal := range result.Refusals {
		note := refusal.Error()
		if refusal.Grantable {
			note += "; to allow it, " + map[sandbox.Need]string{
				sandbox.NeedRead:   "add it to sandbox.read in tools.json",
				sandbox.NeedWrite:  "add it to sandbox.write in tools.json",
				sandbox.NeedSocket: "add it to sandbox.sockets in tools.json",
				sandbox.NeedHost:   "pass --allow 'Network(" + refusal.Target + ")'",
				sandbox.NeedPort:   "pass --allow 'Network(localhost:" + refusal.Target + ")'",
			}[refusal.Need]
		}
		notes = append(notes, note)
	}
	return notes
}

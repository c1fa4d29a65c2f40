package check

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
)

// maxShown is how many items of one list a person is shown.
const maxShown = 8

// page is text for a terminal: whatever a call or a rule holds is shown, never obeyed.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(plain.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) list(label string, items []string) {
	if len(items) > 0 {
		p.line("  %-8s %s", label, strings.Join(items, ", "))
	}
}

func few(items []string) []string {
	if len(items) <= maxShown {
		return items
	}
	return append(items[:maxShown:maxShown], fmt.Sprintf("and %d more", len(items)-maxShown))
}

// Explain writes a verdict for a person: each part of the call with what it does and the rule that
// it meets, what the kernel will enforce, and the narrowest rules that would allow it.
func Explain(out io.Writer, verdict policy.Verdict, confined bool) error {
	var p page
	p.line("%s (%s): %s", verdict.Decision, verdict.Level, verdict.Reason)
	if in, err := policy.ParseInput(verdict.Input); err == nil && in.Problem == "" {
		for i, command := range in.Commands {
			p.part(&in, verdict, i, command.Text)
		}
		p.part(&in, verdict, -1, in.Tool)
		if verdict.Decision != policy.Deny {
			p.grant(&in, verdict, confined)
		}
	}
	if len(verdict.Suggest) > 0 {
		p.heading("To allow it, add to permissions.allow:")
		for _, rule := range verdict.Suggest {
			p.line("  %s", strconv.Quote(rule))
		}
	}
	_, err := io.WriteString(out, p.String())
	return err
}

func (p *page) heading(text string) {
	p.WriteByte('\n')
	p.line("%s", text)
}

func (p *page) part(in *policy.Input, verdict policy.Verdict, command int, title string) {
	findings := slices.DeleteFunc(slices.Clone(verdict.Findings), func(f policy.Finding) bool { return f.Command != command })
	if command < 0 && in.Tool == "Bash" {
		if title = "The line as a whole"; len(findings) == 0 {
			return
		}
	}
	p.heading(title)
	var verbs []string
	touched := map[string][]string{}
	touch := func(verb, object string) {
		if touched[verb] == nil {
			verbs = append(verbs, verb)
		}
		touched[verb] = append(touched[verb], object)
	}
	for _, path := range in.Paths {
		if name := in.Short(path.Name); path.Command == command && path.Via != "folder" && path.Via != "work" {
			if path.Real != path.Name {
				name += " -> " + in.Short(path.Real)
			}
			touch(policy.Verb(path.Access), name)
		}
	}
	for _, host := range in.Hosts {
		if host.Command == command {
			touch("reaches", host.Name)
		}
	}
	for _, verb := range verbs {
		p.list(verb, few(touched[verb]))
	}
	if len(findings) == 0 {
		p.line("  %-8s It changes nothing.", policy.Allow)
	}
	for _, finding := range findings[:min(len(findings), maxShown)] {
		text := strings.Replace(finding.Text, "`"+title+"`", "It", 1)
		if finding.File == "" && finding.Rule != "" {
			text += " [" + finding.Rule + "]"
		}
		p.line("  %-8s %s", finding.Decision, text)
	}
	if len(findings) > maxShown {
		p.line("  and %d more", len(findings)-maxShown)
	}
}

func (p *page) grant(in *policy.Input, verdict policy.Verdict, confined bool) {
	grant := verdict.Grant
	switch {
	case grant.Unsandboxed:
		p.heading("It runs outside the sandbox, so the kernel enforces nothing.")
		return
	case in.Tool == "Bash" && !confined:
		p.heading("There is no sandbox here, so the kernel enforces nothing. Run belay doctor to see why.")
		return
	case in.Tool == "Bash":
		p.heading("The kernel holds it, and all that it starts, to:")
	case len(in.Paths)+len(in.Hosts) > 0:
		p.heading("It is granted:")
	}
	short := func(paths []string) (names []string) {
		for _, path := range paths {
			names = append(names, in.Short(filepath.ToSlash(path)))
		}
		return few(names)
	}
	var ports []string
	for _, port := range grant.Ports {
		ports = append(ports, "localhost:"+strconv.Itoa(port))
	}
	p.list("write", short(grant.Write))
	p.list("read", short(grant.Read))
	p.list("list", short(grant.List))
	p.list("open", short(slices.Concat(grant.Open, grant.Unlock)))
	p.list("sockets", short(grant.Sockets))
	p.list("env", variableNames(grant.Env))
	p.list("hosts", slices.Concat(grant.Hosts, ports))
	if in.Tool == "Bash" {
		p.line("  It may also read system files and use scratch space; the proxy asks about any other host.")
		p.line("  Secrets, protected paths, and Read, Edit and Network rules bind what it starts. Bash rules judge only this line.")
	}
}

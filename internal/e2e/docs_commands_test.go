package e2e

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/belay-agent/belay/internal/testenv"
)

// docsCall is a command line of an example, without the word belay.
type docsCall struct {
	words []string
	// output is what a console example shows under it.
	output string
}

// docsUnknown stands for a part of a word that only a shell could know.
const docsUnknown = "UNKNOWN"

// calls finds belay wherever a page's examples start it, in pipelines and substitutions too.
func (p docsPage) calls(t *testing.T, home string) (found []docsCall) {
	for _, script := range p.examples("sh", "bash") {
		found = append(found, docsCalls(t, home, script, "")...)
	}
	for _, transcript := range p.examples("console") {
		for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
			line, output, _ := strings.Cut(step, "\n")
			found = append(found, docsCalls(t, home, line, output)...)
		}
	}
	for _, workflow := range p.examples("yaml") {
		for _, line := range regexp.MustCompile(`(?m)^[ -]*(?:run: )?(belay (?:.*\\\n)*.*)`).FindAllStringSubmatch(workflow, -1) {
			found = append(found, docsCalls(t, home, line[1], "")...)
		}
	}
	return found
}

func docsCalls(t *testing.T, home, script, output string) (found []docsCall) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%v in\n%s", err, script)
	}
	env := expand.FuncEnviron(func(name string) string { return cmp.Or(map[string]string{"HOME": home}[name], docsUnknown) })
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "belay" {
			words, err := expand.Fields(&expand.Config{Env: env}, call.Args[1:]...)
			if err != nil {
				t.Fatalf("%v in\n%s", err, script)
			}
			found = append(found, docsCall{words, output})
		}
	}
	return found
}

// docsHelp holds the help of each subcommand that has been asked for it.
type docsHelp struct {
	*world
	known map[string]string
}

func (h docsHelp) of(path []string) string {
	key := strings.Join(path, " ")
	if h.known[key] == "" {
		h.known[key] = h.run(0, slices.Concat(path, []string{"--help"})...).stdout
	}
	return h.known[key]
}

// check holds a command line against the help. belay would take an unknown subcommand for a prompt.
func (h docsHelp) check(page string, words []string) {
	var path []string
	for _, word := range words {
		_, commands, has := strings.Cut(h.of(path), "Available Commands:")
		if !has || !regexp.MustCompile(`^[a-z][a-z-]*$`).MatchString(word) {
			break
		}
		if !strings.Contains(commands, "\n  "+word+" ") {
			h.t.Errorf("%s: belay %q has no subcommand %s", page, path, word)
			return
		}
		path = append(path, word)
	}
	for _, word := range words {
		if word == "--" {
			break
		}
		flag := regexp.MustCompile(`^--?[a-zA-Z][a-z-]*`).FindString(strings.TrimPrefix(word, "["))
		if flag != "" && !regexp.MustCompile(` `+flag+`[^a-z-]`).MatchString(h.of(path)) {
			h.t.Errorf("%s: belay %q has no flag %s", page, path, flag)
		}
	}
}

func TestDocsNameRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	help := docsHelp{newWorld(t), map[string]string{}}
	for _, page := range docsPages(t) {
		for _, call := range page.calls(t, help.home) {
			help.check(page.name, call.words)
		}
		for _, span := range page.spans {
			if words := strings.Fields(span); len(words) > 1 && words[0] == "belay" {
				help.check(page.name, words[1:])
			}
		}
	}
}

// runnable reports whether a call needs no person, no network, no other program and no variable.
// The scripted model stands in for the provider.
func (c docsCall) runnable() bool {
	line := strings.Join(c.words, " ")
	offline := []string{"policy", "audit", "settings", "sessions", "completion", "man", "install-hooks", "-p", "--list-models"}
	return len(c.words) > 0 && slices.Contains(offline, c.words[0]) && !strings.Contains(line, docsUnknown) && !strings.Contains(line, "://")
}

func TestDocsExamplesRun(t *testing.T) {
	t.Parallel()
	for _, page := range docsPages(t) {
		if len(page.calls(t, "")) == 0 {
			continue
		}
		t.Run(page.name, func(t *testing.T) {
			t.Parallel()
			w := docsWorld(t)
			for _, call := range page.calls(t, w.home) {
				if !call.runnable() {
					continue
				}
				// Other output depends on the reader's own history.
				if out := w.run(0, call.words...).stdout; call.words[0] == "policy" {
					contains(t, out, strings.TrimSpace(call.output))
				}
			}
		})
	}
}

// docsWorld is a repository in which belay has run once, with the files that the examples name.
func docsWorld(t *testing.T) *world {
	w := newWorld(t, "go.mod", "module example.com/m\n", "stricter.json", `{"permissions": {"deny": ["Read(customers/**)"]}}`).commit()
	testenv.Git(t, w.work, "update-ref", "refs/remotes/origin/main", "HEAD")
	w.script(calls("LS", args{})).run(0, "-p", "look")
	logs, _ := filepath.Glob(filepath.Join(w.belayHome, "audit", "*.jsonl"))
	if len(logs) != 1 {
		t.Fatalf("the run left the logs %q", logs)
	}
	w.write("logs/run.jsonl", testenv.Read(t, logs[0]))
	return w
}

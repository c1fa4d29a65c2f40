package mock

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/belay-agent/belay/providers"
)

const label = "[Scripted demo: no model is involved, but the tools, rules and sandbox are real.]\n\n"

// Demo starts the script behind `belay --mock`. A prompt such as "create hello.txt" writes that file;
// any other gets a tour of the gate.
func Demo() (*Server, error) { return StartFunc(demo) }

func demo(r Request) Turn {
	if len(r.Tools) == 0 {
		return Turn{Text: label + "No tools are on offer, so there is nothing to show."}
	}
	prompt, results := lastPrompt(r.Messages)
	named := regexp.MustCompile(`(?i)\b(?:create|write|make)\b[^\n]*?["'` + "`" + `\s]([\w./-]*\w\.\w+)`).FindStringSubmatch(prompt)
	if named != nil {
		return create(named[1], results)
	}
	return tour(results, r.System)
}

// lastPrompt returns what the user last typed, and the results of the calls made since.
func lastPrompt(messages []providers.Message) (prompt string, results []providers.ToolResult) {
	for _, m := range messages {
		if answers := (Request{Messages: []providers.Message{m}}).Results(); len(answers) > 0 {
			results = append(results, answers...)
		} else if m.Role == providers.User {
			prompt, results = m.Text(), nil
		}
	}
	return prompt, results
}

func create(file string, results []providers.ToolResult) Turn {
	switch {
	case len(results) == 0:
		return Turn{Text: label + "Creating " + file + ".", Calls: []Call{
			{Name: "Write", Input: object{"file_path": file, "content": "Hello from belay!\n"}},
		}}
	case results[0].IsError:
		return Turn{Text: fmt.Sprintf("%s was not created. %s", file, results[0].Text)}
	}
	return Turn{Text: "Created " + file + "."}
}

// The tour's commands do no harm even with no rules and no sandbox.
const (
	allowedCommand = "ls"
	deniedCommand  = "cat ~/.ssh/belay-demo-key"
	// No rule can judge a path that is worked out as the command runs.
	confinedCommand = `d=$(git rev-parse --show-cdup 2>/dev/null).belay/demo; mkdir -p "$d" && { rmdir -p "$d" || true; }`
)

func tour(results []providers.ToolResult, system string) Turn {
	bash := func(text, command string) Turn {
		return Turn{Text: text, Calls: []Call{{Name: "Bash", Input: object{"command": command}}}}
	}
	allowed, denied := allowedCommand, deniedCommand
	if strings.Contains(system, "Shell: cmd.exe") {
		allowed, denied = "dir /b", `type "%USERPROFILE%\.ssh\belay-demo-key"`
	}
	switch len(results) {
	case 0:
		return bash(label+"First, a call that is **allowed**: it only reads the workspace.", allowed)
	case 1:
		return bash("Next, a call that a **rule** denies before anything runs: it reaches for a secret.", denied)
	case 2:
		if strings.Contains(system, "System: windows") {
			return Turn{Text: "Windows has no sandbox, so the rules are all that holds a command here." + farewell}
		}
		return bash("Last, a call that hides its path from the rules, to write where belay keeps a project's rules. "+
			"Approve it if you are asked: the **kernel** holds it to its grant all the same.", confinedCommand)
	}
	return Turn{Text: kernelVerdict(results[2]) + farewell}
}

const farewell = "\n\nThat is the whole script. Try \"create hello.txt\", or run `belay setup` to connect a real model."

// kernelVerdict reports what really became of the last call.
func kernelVerdict(result providers.ToolResult) string {
	switch said := strings.ToLower(result.Text); {
	case regexp.MustCompile(`not permitted|permission denied|read-only file system`).MatchString(said):
		return "The sandbox refused it: the kernel gives a command only what its verdict grants."
	case result.IsError:
		return "That call didn't get as far as the kernel. Approve it, or pass -y, to see the sandbox stop it."
	}
	return "The kernel let that call through: `belay doctor` says what the sandbox can enforce here."
}

package slash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/sandbox"
)

func (j *job) lastReply() (string, error) {
	for _, b := range slices.Backward(j.Session().Blocks()) {
		if b.Entry.Kind == session.KindReply && b.Entry.Message.Text() != "" {
			return b.Entry.Message.Text(), nil
		}
	}
	return "", errors.New("the model has not replied yet")
}

func clipboards() [][]string {
	switch runtime.GOOS {
	case "darwin":
		return [][]string{{"pbcopy"}}
	case "windows":
		return [][]string{{"powershell", "-NoProfile", "-Command",
			"[Console]::InputEncoding = [Text.Encoding]::UTF8; Set-Clipboard ([Console]::In.ReadToEnd())"}}
	}
	return [][]string{{"wl-copy"}, {"xclip", "-selection", "clipboard"}, {"xsel", "--clipboard", "--input"}}
}

func (j *job) copy() error {
	reply, err := j.lastReply()
	if err != nil {
		return err
	}
	reply = plain.Text(reply) // it may be pasted into a terminal
	ctx, cancel := context.WithTimeout(j.ctx, 5*time.Second)
	defer cancel()
	for _, program := range clipboards() {
		if sandbox.Host(ctx, strings.NewReader(reply), nil, program...) == nil {
			return j.say("Copied the last reply.")
		}
	}
	path, err := j.keep("reply", reply)
	if err != nil {
		return err
	}
	return j.say("There is no clipboard here, so the reply is in %s", path)
}

// keep writes a new private file in belay's own folder, and returns its path for display.
func (j *job) keep(name, text string) (string, error) {
	file, err := os.CreateTemp(j.Config.Home, name+"-*.md")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	return j.path(file.Name()), errors.Join(err, file.Close())
}

// bug describes the machine and the verdicts, and nothing that was said, run or read.
func (j *job) bug() error {
	s := j.Status()
	var report strings.Builder
	fmt.Fprintf(&report, "# Bug report\n\n%s\n\n", cmp.Or(j.args, "What happened, and what did you expect?"))
	for _, row := range []Row{
		{"belay", s.Version}, {"System", runtime.GOOS + "/" + runtime.GOARCH + ", " + runtime.Version()},
		{"Terminal", os.Getenv("TERM") + " " + os.Getenv("TERM_PROGRAM")}, {"Provider", s.Provider}, {"Model", s.Model.ID},
		{"Mode", words.Mode(s.Mode, s.ActsAs)}, {"Sandbox", s.Sandbox.Name + ": " + s.Sandbox.Detail}, {"Context", contextUse(s)},
	} {
		fmt.Fprintf(&report, "- %s: %s\n", row.Key, row.Value)
	}
	for _, done := range j.Recent() {
		fmt.Fprintf(&report, "- Call: %s, %s, error: %t\n", done.Call.Tool, words.Verdict(done.Verdict, done.Denied), done.Result.IsError)
	}
	path, err := j.keep("bug", plain.Text(j.Redact(report.String())))
	if err != nil {
		return err
	}
	return j.say("Nothing was sent. The report, without keys, prompts or commands, is in %s", path)
}

func (j *job) init() error {
	return j.prompt(`Write AGENTS.md at the root of this repository, for a coding agent that is new to it. ` +
		`If there is one already, improve it and keep what is still true. Look at the build files, the CI and the README first. ` +
		`Give the commands that build, lint and test (one test too), the layout, and the conventions that the code doesn't make obvious. ` +
		`State only what you found, in at most 60 lines. ` + j.args)
}

func (j *job) vim() error {
	on := j.front.ToggleVim()
	if err := jsonc.Edit(j.Config.UIFile, func(d *jsonc.Document) error { return d.Set(on, "vim") }); err != nil {
		return fmt.Errorf("vim keys are %s, but only for this run: %w", onOff(on), err)
	}
	return j.say("Vim keys are %s.", onOff(on))
}

func (j *job) terminalSetup() error {
	advice := "Most terminals report Shift+Enter by themselves. If yours sends the message instead, bind the key to send a line feed, `\\n`."
	switch program := os.Getenv("TERM_PROGRAM"); {
	case os.Getenv("TMUX") != "":
		advice = "Add this to `~/.tmux.conf`, and start tmux again:\n\n```sh\nset -s extended-keys always\nset -as terminal-features 'xterm*:extkeys'\n```"
	case program == "vscode":
		advice = "Add this to VS Code's `keybindings.json`:\n\n```json\n" + `{ "key": "shift+enter", "when": "terminalFocus",` + "\n" +
			`  "command": "workbench.action.terminal.sendSequence", "args": { "text": "\n" } }` + "\n```"
	case program == "Apple_Terminal":
		advice = "Terminal can't report Shift+Enter. Switch on *Use Option as Meta key* under Settings, Profiles, Keyboard, and use Option+Enter."
	}
	return j.show(Page{
		Title: "Shift+Enter for a new line", Syntax: event.Markdown,
		Body: advice + "\n\nCtrl+J, and a backslash before Enter, work everywhere. To select text, hold Shift (Option or Fn on a Mac) as you drag.",
	})
}

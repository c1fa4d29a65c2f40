// Package slash is the one registry of slash commands, which the TUI and the line REPL share.
package slash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
)

// Command is one slash command.
type Command struct {
	Name    string
	Aliases []string
	// Args hints at the arguments: <needed> or [optional].
	Args, About string
	// Waits is set for a command that can't run in the middle of a turn.
	Waits bool
	// run is nil for a custom command, which is a prompt.
	run func(*job) error
}

// Front is what a command needs of a front end. It is called from the command's own goroutine.
type Front interface {
	Show(Page)
	// Pick waits for the user to choose a row of a menu, and returns its index.
	Pick(ctx context.Context, menu Menu) (index int, chosen bool)
	// Insert puts text into the composer.
	Insert(text string)
	// Outside gives the plain terminal to run.
	Outside(ctx context.Context, run func() error) error
	ToggleVim() (on bool)
	ShowThinking(on bool)
	// Turn waits until no turn is running, runs change, and returns its error.
	Turn(ctx context.Context, change func(context.Context) error) error
	Quit()
}

// Page is what a command shows: any of a title, a table and a text.
type Page struct {
	Title  string
	Rows   []Row
	Body   string
	Syntax event.Syntax
}

// Row is a line of a table or a menu.
type Row struct{ Key, Value string }

// Menu is a list to choose from.
type Menu struct {
	Title string
	Rows  []Row
	Start int
}

// Registry runs what the user types: a command, or a prompt.
type Registry struct {
	*app.App
	// Flags are those that belay started with, for /setup and /doctor.
	Flags config.Flags
}

// Commands lists the built-in commands, and then the custom ones whose names are free.
func (r Registry) Commands() []Command {
	all := Builtins()
	for _, custom := range r.App.Commands() {
		if _, taken := find(all, custom.Name); !taken {
			all = append(all, Command{Name: custom.Name, Args: custom.Hint, About: custom.Description, Waits: true})
		}
	}
	return all
}

// Do runs a line and blocks until it is done. A prompt reports its own failure, as an event.
func (r Registry) Do(ctx context.Context, front Front, line string) error {
	j := &job{Registry: r, ctx: ctx, front: front}
	name, args, isCommand := parse(line)
	if !isCommand {
		return j.prompt(line)
	}
	all := r.Commands()
	command, known := find(all, name)
	switch {
	case !known:
		var names []string
		for _, c := range all {
			names = append(names, c.Name)
		}
		return fmt.Errorf("there is no command /%s; %s", name, suggestion(name, names))
	case command.run == nil:
		return j.prompt(strings.TrimSpace(line))
	}
	// To take back one call for "/undo 3" would mislead.
	if j.command, j.args = command, args; command.Waits && command.Args == "" && args != "" {
		return j.misused()
	}
	return command.run(j)
}

func suggestion(name string, names []string) string {
	if hint := jsonc.Suggest(name, names); strings.HasPrefix(hint, "did you mean") {
		return hint
	}
	return "/help lists them"
}

// Waits reports whether a line must wait for the end of a turn.
func Waits(commands []Command, line string) bool {
	name, _, isCommand := parse(line)
	command, _ := find(commands, name)
	return !isCommand || command.Waits
}

// IsBuiltin reports whether a line runs one of belay's own commands.
func IsBuiltin(line string) bool {
	name, _, isCommand := parse(line)
	_, known := find(Builtins(), name)
	return isCommand && known
}

// parse splits a command line. What starts with a path, such as /etc/hosts, is a prompt.
func parse(line string) (name, args string, isCommand bool) {
	if line = strings.TrimSpace(line); line == "?" {
		return line, "", true
	}
	line, slashed := strings.CutPrefix(line, "/")
	name, args = word(line)
	return name, args, slashed && !strings.ContainsAny(name, "/*")
}

func word(text string) (first, rest string) {
	if at := strings.IndexFunc(text, unicode.IsSpace); at >= 0 {
		return text[:at], strings.TrimSpace(text[at:])
	}
	return text, ""
}

func find(commands []Command, name string) (Command, bool) {
	is := func(candidate string) bool { return strings.EqualFold(candidate, name) }
	for _, c := range commands {
		if is(c.Name) || slices.ContainsFunc(c.Aliases, is) {
			return c, true
		}
	}
	return Command{}, false
}

// Match ranks the commands for what was typed after the slash: the exact name or alias, then the
// start of a name, the start of an alias, a part of a name, and a part of the description.
func Match(commands []Command, typed string) []Command {
	matches := slices.DeleteFunc(slices.Clone(commands), func(c Command) bool { return c.rank(typed) < 0 })
	slices.SortStableFunc(matches, func(a, b Command) int { return cmp.Compare(a.rank(typed), b.rank(typed)) })
	return matches
}

func (c Command) rank(typed string) int {
	name, typed := strings.ToLower(c.Name), strings.ToLower(typed)
	starts := func(name string) bool { return strings.HasPrefix(name, typed) }
	return slices.Index([]bool{
		name == typed || slices.Contains(c.Aliases, typed), starts(name), slices.ContainsFunc(c.Aliases, starts),
		strings.Contains(name, typed), strings.Contains(strings.ToLower(c.About), typed),
	}, true)
}

// Named reports whether typed is the start of the command's name or of an alias.
func (c Command) Named(typed string) bool {
	rank := c.rank(typed)
	return rank >= 0 && rank <= 2
}

// Usage is the command with its arguments.
func (c Command) Usage() string { return strings.TrimSpace("/" + c.Name + " " + c.Args) }

// job is one run of a command.
type job struct {
	Registry
	ctx     context.Context
	front   Front
	command Command
	args    string
}

func (j *job) prompt(text string) error {
	if err := j.Prompt(j.ctx, text); errors.Is(err, app.ErrBusy) {
		return err
	}
	return nil
}

func (j *job) show(page Page) error {
	j.front.Show(page)
	return nil
}

func (j *job) say(format string, args ...any) error {
	return j.show(Page{Body: fmt.Sprintf(format, args...)})
}

// list shows a table, or says that it is empty.
func (j *job) list(title string, rows []Row, empty string) error {
	if len(rows) == 0 {
		return j.say("%s", empty)
	}
	return j.show(Page{Title: title, Rows: rows})
}

// report shows what a step had to say, even if it then failed.
func (j *job) report(text string, err error) error {
	if text != "" {
		j.front.Show(Page{Body: text})
	}
	return err
}

func (j *job) misused() error { return fmt.Errorf("usage: %s", j.command.Usage()) }

func (j *job) path(path string) string { return plain.Path(j.Home, path) }

package slash

import "strings"

// Builtins lists belay's own commands, in the order of the menu.
func Builtins() []Command {
	return []Command{
		{Name: "help", Aliases: []string{"?", "h"}, About: "List the commands and keys", run: (*job).help},
		{Name: "clear", Aliases: []string{"reset", "new"}, About: "Start a new session", Waits: true, run: (*job).clear},
		{Name: "compact", Args: "[focus]", About: "Summarise the conversation to free context", Waits: true, run: (*job).compact},
		{Name: "context", Aliases: []string{"ctx"}, Args: "[action]", About: "Browse the tree; pin, archive, remove, branch", run: (*job).context},
		{Name: "memory", About: "Show the running summary", run: (*job).memory},
		{Name: "model", Aliases: []string{"m"}, Args: "[name|smart|fast]", About: "Choose the model", run: (*job).model},
		{Name: "mode", Args: "[name]", About: "Choose the permission mode", run: (*job).mode},
		{Name: "plan", Args: "[on|off]", About: "Enter or leave plan mode", run: (*job).plan},
		{Name: "permissions", Aliases: []string{"perm"}, Args: "[mode|revoke]", About: "See and revoke rules, or set the mode", run: (*job).permissions},
		{Name: "why", Args: "[n]", About: "Explain the last verdict, or the nth last", run: (*job).why},
		{Name: "audit", About: "Show the latest decisions and their log", run: (*job).audit},
		{Name: "tools", About: "List the tools that the model is offered", run: (*job).tools},
		{Name: "hooks", About: "List the hooks in force", run: (*job).hooks},
		{Name: "mcp", About: "List the MCP servers", run: (*job).mcp},
		{Name: "todos", About: "Show the task list", run: (*job).todos},
		{Name: "cost", Aliases: []string{"usage"}, About: "Show tokens and cost", run: (*job).cost},
		{Name: "stats", About: "Show turns, calls, time and tokens", run: (*job).stats},
		{Name: "status", About: "Show the model, folder, mode and sandbox", run: (*job).status},
		{Name: "session", Aliases: []string{"id"}, About: "Show this session's id and file", run: (*job).session},
		{Name: "sessions", About: "List this project's sessions", run: (*job).sessions},
		{Name: "resume", Args: "[id|name]", About: "Go on with another session", Waits: true, run: (*job).resume},
		{Name: "save", Args: "[name]", About: "Save the session, under a name", run: (*job).save},
		{Name: "save-planning", About: "Write the plan and its talk to planning.md", Waits: true, run: (*job).savePlanning},
		{Name: "undo", About: "Take back the last call that changed files", Waits: true, run: (*job).undo},
		{Name: "redo", About: "Take back the last undo", Waits: true, run: (*job).redo},
		{Name: "rewind", About: "Return files or conversation to an earlier prompt", Waits: true, run: (*job).rewind},
		{Name: "diff", About: "Show what has been changed", run: (*job).diff},
		{Name: "thinking", Args: "[on|off|show|hide]", About: "Switch the model's reasoning, or its display", run: (*job).thinking},
		{Name: "copy", About: "Copy the last reply", run: (*job).copy},
		{Name: "snippet", Args: "[save|list|delete|use]", About: "Keep texts to use again", run: (*job).snippet},
		{Name: "refresh", About: "Have the model read changed files again", run: (*job).refresh},
		{Name: "init", Args: "[what to stress]", About: "Have the model write AGENTS.md", Waits: true, run: (*job).init},
		{Name: "setup", About: "Connect to a provider", Waits: true, run: (*job).setup},
		{Name: "doctor", About: "Check config, key, model and sandbox", run: (*job).doctor},
		{Name: "bug", Args: "[what happened]", About: "Write a report without secrets", run: (*job).bug},
		{Name: "vim", About: "Switch vim keys on or off", run: (*job).vim},
		{Name: "terminal-setup", About: "Make Shift+Enter work in this terminal", run: (*job).terminalSetup},
		{Name: "exit", Aliases: []string{"quit", "q"}, About: "Leave belay", run: (*job).exit},
	}
}

func (j *job) help() error {
	var rows []Row
	var names []string
	for _, c := range j.Commands() {
		names = append(names, "/"+c.Name)
		if len(c.Aliases) > 0 {
			c.About += " (/" + strings.Join(c.Aliases, ", /") + ")"
		}
		rows = append(rows, Row{c.Usage(), c.About})
	}
	// The table is longer than most screens, so all the names come first.
	j.front.Show(Page{Title: "Commands", Body: strings.Join(names, " ")})
	j.front.Show(Page{Title: "What they do", Rows: rows})
	return j.show(Page{Title: "Keys", Rows: []Row{
		{"Enter", "Send; during a turn, queue"},
		{"Shift+Enter, Ctrl+J", "New line"},
		{"Esc, Ctrl+C", "Interrupt"},
		{"Shift+Tab, Ctrl+↑/↓", "Change the mode"},
		{"↑ ↓", "History"},
		{"@, Tab", "Complete a file's name"},
		{"Ctrl+G", "Edit the message in $EDITOR"},
		{"Ctrl+O, click", "Open or fold output"},
		{"PgUp PgDn, Ctrl+B/F", "Scroll"},
		{"Ctrl+Z", "Suspend"},
		{"Ctrl+D twice", "Quit"},
	}})
}

func (j *job) exit() error {
	j.front.Quit()
	return nil
}

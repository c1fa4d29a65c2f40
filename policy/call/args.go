package call

import "strconv"

var builtins = map[string]func() Args{
	"Bash":         func() Args { return new(Bash) },
	"BashOutput":   func() Args { return new(BashOutput) },
	"Read":         func() Args { return new(Read) },
	"Write":        func() Args { return new(Write) },
	"Edit":         func() Args { return new(Edit) },
	"MultiEdit":    func() Args { return new(MultiEdit) },
	"NotebookEdit": func() Args { return new(NotebookEdit) },
	"Glob":         func() Args { return new(Glob) },
	"Grep":         func() Args { return new(Grep) },
	"LS":           func() Args { return new(LS) },
	"WebFetch":     func() Args { return new(WebFetch) },
	"WebSearch":    func() Args { return new(WebSearch) },
	"TodoWrite":    func() Args { return new(TodoWrite) },
	"ExitPlanMode": func() Args { return new(ExitPlanMode) },
	"Task":         func() Args { return new(Task) },
	"Skill":        func() Args { return new(Skill) },
	"Context":      func() Args { return new(Context) },
}

// Bash runs a line of shell.
type Bash struct {
	Command     string `json:"command" need:""`
	Timeout     int    `json:"timeout"`
	Background  bool   `json:"run_in_background"`
	Unsandboxed bool   `json:"unsandboxed"`
}

// BashOutput reads a background command's output, or stops it.
type BashOutput struct {
	ID   string `json:"id" need:""`
	Stop bool   `json:"stop"`
}

// Read shows a file.
type Read struct {
	Path   string `json:"file_path" need:""`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

// Write creates or replaces a file.
type Write struct {
	Path    string  `json:"file_path" need:""`
	Content *string `json:"content" need:""`
}

// Edit replaces text in a file.
type Edit struct {
	Path string `json:"file_path" need:""`
	Replacement
}

// MultiEdit makes several replacements in a file, or none.
type MultiEdit struct {
	Path  string        `json:"file_path" need:""`
	Edits []Replacement `json:"edits" need:""`
}

// NotebookEdit changes one cell of a notebook.
type NotebookEdit struct {
	Path     string `json:"notebook_path" need:""`
	CellID   string `json:"cell_id"`
	Source   string `json:"new_source"`
	CellType string `json:"cell_type"`
	Mode     string `json:"edit_mode"`
}

// Glob finds files by name.
type Glob struct {
	Pattern string `json:"pattern" need:""`
	Path    string `json:"path"`
}

// Grep finds files by content.
type Grep struct {
	Pattern    string `json:"pattern" need:""`
	Path       string `json:"path"`
	Glob       string `json:"glob"`
	OutputMode string `json:"output_mode"`
	IgnoreCase bool   `json:"-i"`
	After      int    `json:"-A"`
	Before     int    `json:"-B"`
	Context    int    `json:"-C"`
	Limit      int    `json:"head_limit"`
}

// LS lists a folder.
type LS struct {
	Path string `json:"path"`
}

// WebFetch reads a web page.
type WebFetch struct {
	URL    string `json:"url" need:""`
	Prompt string `json:"prompt"`
}

// WebSearch searches the web.
type WebSearch struct {
	Query string `json:"query" need:""`
}

// TodoWrite replaces the task list.
type TodoWrite struct {
	Todos []Todo `json:"todos" need:""`
}

// ExitPlanMode puts a plan to the user.
type ExitPlanMode struct {
	Plan string `json:"plan" need:""`
}

// Task starts a sub-agent.
type Task struct {
	Description string `json:"description"`
	Prompt      string `json:"prompt" need:""`
	Agent       string `json:"subagent_type"`
}

// Skill loads a skill's instructions.
type Skill struct {
	Name string `json:"skill" need:""`
}

// Context changes the model's view of the conversation.
type Context struct {
	Action string `json:"action" need:""`
	ID     int    `json:"id"`
	Text   string `json:"text"`
}

// Replacement is one change of an Edit or a MultiEdit.
type Replacement struct {
	Old *string `json:"old_string" need:""`
	New *string `json:"new_string" need:""`
	All bool    `json:"replace_all"`
}

// Todo is one entry of the task list. Its status is pending, in_progress or completed.
type Todo struct {
	Content string `json:"content" need:""`
	Status  string `json:"status"`
}

func (a *Bash) Subject() string         { return a.Command }
func (a *BashOutput) Subject() string   { return a.ID }
func (a *Read) Subject() string         { return a.Path }
func (a *Write) Subject() string        { return a.Path }
func (a *Edit) Subject() string         { return a.Path }
func (a *MultiEdit) Subject() string    { return a.Path }
func (a *NotebookEdit) Subject() string { return a.Path }
func (a *Glob) Subject() string         { return a.Pattern }
func (a *Grep) Subject() string         { return a.Pattern }
func (a *LS) Subject() string           { return a.Path }
func (a *WebFetch) Subject() string     { return a.URL }
func (a *WebSearch) Subject() string    { return a.Query }
func (a *TodoWrite) Subject() string    { return strconv.Itoa(len(a.Todos)) + " tasks" }
func (a *ExitPlanMode) Subject() string { return a.Plan }
func (a *Task) Subject() string         { return a.Description }
func (a *Skill) Subject() string        { return a.Name }
func (a *Context) Subject() string {
	if a.ID == 0 {
		return a.Action
	}
	return a.Action + " " + strconv.Itoa(a.ID)
}

// Package shellparse turns a line of bash into its effects. It runs nothing and knows no rules.
package shellparse

// Env is what is known about the shell before the line runs.
type Env struct {
	Dir  string
	Home string
	// Temp is the line's $TMPDIR, where mktemp makes its files; empty when it has none.
	Temp string
}

// Line is everything that a line of shell would do. Its JSON is part of the policy's input.
type Line struct {
	// Commands lists every simple command, wherever it stands in the line.
	Commands []Command `json:"commands"`
	// Hidden says why bash might run a command that Commands doesn't list; empty if it can't.
	// When it is set, no command has Words and the last one has the effect RunsCode.
	Hidden string `json:"hidden"`
	// Background is set by a stray &.
	Background bool `json:"background"`
}

// Command is one simple command, or the redirects of a compound one.
type Command struct {
	// Start and End are byte offsets into the line, and Text is what stands between them. A command
	// inside a string, as with bash -c, has its own Text and the offsets of the command that runs it.
	Start int    `json:"start"`
	End   int    `json:"end"`
	Text  string `json:"text"`
	// Words is the command as an allow rule may see it: unquoted, with only harmless wrappers and
	// variables removed. It is empty when no allow rule may match.
	Words []string `json:"words"`
	// Exact stands in for Words when an option runs other code. Only a rule without any wildcard,
	// which spells that option out, may match it.
	Exact []string `json:"exact"`
	// Prefix is the start of Words that makes the narrowest sensible rule to remember, such as
	// "go test". It is empty when only the exact Words should be remembered.
	Prefix []string `json:"prefix"`
	// Form is the command as a deny or ask rule sees it.
	Form
	// Also lists the other forms that such a rule must be tried on: each wrapper, and the reading
	// in which options that the table doesn't know take a value.
	Also []Form `json:"also"`
	// Executable is the program's absolute path if it was written with a slash, else its name.
	Executable string `json:"executable"`
	// Effects is empty for a command that only reads its Paths.
	Effects []Effect `json:"effects"`
	Paths   []Path   `json:"paths"`
	// Hosts are lower-case names. One of the machine's own has its port, as in "localhost:3000".
	Hosts []string `json:"hosts"`
	// Variables names the environment variables that the command expands, or may change.
	Variables []string `json:"variables"`
	// ReadsCode is set for an interpreter that takes its program from standard input. Its Words say
	// nothing of what it runs, so no rule should be remembered for it.
	ReadsCode bool `json:"reads_code"`
	// RunsHooks is set for a git command that may run the repository's hooks.
	RunsHooks bool `json:"runs_hooks"`
	// ChangesTracked is set for a git command that may change tracked files beyond its Paths.
	ChangesTracked bool `json:"changes_tracked"`
	// Revisions are the commits that such a command names, as written.
	Revisions []string `json:"revisions"`
}

// Form is a command with its spelling removed: no wrappers, program path or global options, and one
// name for each flag. Rules are put in the same form, so that the two compare: a prefix rule
// matches when its Operands start the command's and its Flags are among the command's.
type Form struct {
	// Program is a base name, or empty when there is none or it is not known until the line runs.
	Program string `json:"program"`
	// Args is all that follows the program and its global options, in order.
	Args []string `json:"args"`
	// Operands is the part of Args that is no flag, subcommands included.
	Operands []string `json:"operands"`
	// Flags is a sorted set. A flag with a value is in it twice: "--request" and "--request=POST".
	Flags []string `json:"flags"`
	// Open is set when an argument that is not known until the line runs could stand for any flag,
	// or for any operand after the first Known ones. Unless it is set, Known is len(Operands).
	Open  bool `json:"open"`
	Known int  `json:"known"`
	// OwnFlags counts the Flags that are not global options, which even an exact rule sees through.
	OwnFlags int `json:"own_flags"`
}

// Effect is something that a command does beyond touching its Paths.
type Effect string

// The effects.
const (
	RunsCode       Effect = "runs_code"
	Changes        Effect = "changes"         // does more than a plain edit, as rm, chmod and git add do
	UnknownArgs    Effect = "unknown_args"    // an argument is not known until the line runs
	UnknownProgram Effect = "unknown_program" // nor is the program
	UnknownDelete  Effect = "unknown_delete"  // nor is the target of a recursive delete
	Destroys       Effect = "destroys"        // discards work in bulk
	Network        Effect = "network"         // reaches or publishes to the network
	PrintsSecret   Effect = "prints_secret"
	Elevates       Effect = "elevates"      // sudo and its kin
	RunsDownload   Effect = "runs_download" // a download flows into a shell or an interpreter
	FormatsDisk    Effect = "formats_disk"
	ForkBomb       Effect = "fork_bomb"
)

// Access is what a command does to a path.
type Access string

// The kinds of access.
const (
	List   Access = "list" // names and metadata, never content
	Read   Access = "read"
	Write  Access = "write"
	Delete Access = "delete" // also the source of a move
	Expose Access = "expose" // made writable by everyone
	// Mention is an argument of an unknown program that may be a path.
	Mention Access = "mention"
)

// Path is a file that a command names.
type Path struct {
	// Name is absolute, with globs expanded and symlinks left as they are, except before a "..".
	// What mktemp will make has the name of its template, which doesn't exist yet.
	Name      string `json:"name"`
	Access    Access `json:"access"`
	Recursive bool   `json:"recursive"`
	// Redirect is set when the shell opens the file, not the program.
	Redirect bool `json:"redirect"`
	// WorksIn is set for the Mention of the folder that other code runs in.
	WorksIn bool `json:"works_in"`
}

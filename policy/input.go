package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox/files"
	"github.com/belay-agent/belay/shellparse"
)

// InputVersion is the format of Input. Audit logs keep inputs, so every version stays readable.
const InputVersion = 1

// maxItems bounds the commands and paths of one call.
const maxItems = 50_000

// Input is what the Rego judges: facts about a call, none of which is a decision. Its schema is
// policies.InputSchema.
type Input struct {
	Version int    `json:"version"`
	Tool    string `json:"tool"`
	// Subject is the URL, the search query, the type of sub-agent or the skill.
	Subject string `json:"subject"`
	// Arguments are those of an MCP tool.
	Arguments json.RawMessage `json:"arguments"`
	// Problem says why the call can't be judged.
	Problem     string `json:"problem"`
	Mode        Mode   `json:"mode"`
	Agent       string `json:"agent"`
	Tainted     bool   `json:"tainted"`
	CI          bool   `json:"ci"`
	Branch      string `json:"branch"`
	NoSandbox   bool   `json:"no_sandbox"`
	Unsandboxed bool   `json:"unsandboxed"`
	Background  bool   `json:"background"`
	Hidden      string `json:"hidden"`
	places
	Commands []Command `json:"commands"`
	Paths    []Path    `json:"paths"`
	Hosts    []Host    `json:"hosts"`
}

// places are the folders that path patterns start at, normalized and free of symlinks.
type places struct {
	Workspace string `json:"workspace"`
	Home      string `json:"home"`
	BelayHome string `json:"belay_home"`
}

// Command is one simple command of a line. See shellparse.Command.
type Command struct {
	Span
	Text   string   `json:"text"`
	Words  []string `json:"words"`
	Prefix []string `json:"prefix"`
	Exact  []string `json:"exact"`
	shellparse.Form
	Also      []shellparse.Form   `json:"also"`
	Effects   []shellparse.Effect `json:"effects"`
	Variables []string            `json:"variables"`
	ReadsCode bool                `json:"reads_code"`
	// Executable is where the program lies. It is looked up only where a grant may depend on it.
	Executable string `json:"executable"`
	// RunsHooks is set when an unsandboxed git command might run a hook.
	RunsHooks bool `json:"runs_hooks"`
}

// Path is a file or folder that a call touches.
type Path struct {
	// Name is as the call gave it, Real what that leads to, and Relative the latter's name in the workspace.
	Name      string            `json:"name"`
	Real      string            `json:"real"`
	Relative  string            `json:"relative"`
	Zone      string            `json:"zone"`
	Access    shellparse.Access `json:"access"`
	Recursive bool              `json:"recursive"`
	Redirect  bool              `json:"redirect"`
	// Program is set for the command's own program.
	Program bool `json:"program"`
	// Command is an index into the commands, or -1.
	Command int `json:"command"`
	// Via is empty if the call names the path, "folder" if it removes a folder that holds it, "git" if
	// git would replace it, and "work" for an outside folder that other code runs in, and may write.
	Via    string `json:"via"`
	Exists bool   `json:"exists"`
	Dir    bool   `json:"dir"`
	// Committed is set for a .env file whose content git has. Own is set for the protected paths of
	// this run and this clone, and Unsearched for a folder too large to look through, or one that is read
	// whole with closed files in it and no sandbox to keep them so.
	Committed  bool `json:"committed"`
	Own        bool `json:"own"`
	Unsearched bool `json:"unsearched"`
}

// Host is a host that a call names. Its Port is 0 if none is known.
type Host struct {
	Name    string `json:"name"`
	Port    int    `json:"port"`
	Command int    `json:"command"`
}

func (e *Engine) newInput(req Request) Input {
	return Input{
		Version: InputVersion, Tool: req.Call.Tool, Arguments: json.RawMessage("{}"),
		Mode: e.Effective(req.Mode), Agent: req.Agent, Tainted: req.Tainted,
		CI: e.options.CI, Branch: e.repo.Branch(), NoSandbox: e.options.NoSandbox, places: e.places,
		Commands: []Command{}, Paths: []Path{}, Hosts: []Host{},
	}
}

// connection is the input for a connection that the call goes on to make.
func (in Input) connection(host string, port int) Input {
	if in.Tool != "WebFetch" {
		in.Tool = "Network"
	}
	in.Subject, _ = splitHost(host)
	in.Unsandboxed, in.Background, in.Hidden = false, false, ""
	in.Commands, in.Paths, in.Hosts = []Command{}, []Path{}, []Host{{Name: in.Subject, Port: port, Command: -1}}
	return in
}

// describe gathers the facts about a call.
func (f *facts) describe(c call.Call) {
	switch args := c.Args.(type) {
	case *call.Bash:
		f.Unsandboxed = args.Unsandboxed
		f.line(args.Command)
	case *call.Read:
		f.file(args.Path, shellparse.Read, false)
	case *call.Write, *call.Edit, *call.MultiEdit, *call.NotebookEdit:
		f.file(args.Subject(), shellparse.Write, false)
	case *call.LS:
		f.file(args.Path, shellparse.List, false)
	case *call.Grep:
		f.file(args.Path, shellparse.Read, true)
	case *call.Glob:
		base, _ := doublestar.SplitPattern(filepath.ToSlash(args.Pattern))
		if !path.IsAbs(base) && !hasDrive(base) && !strings.HasPrefix(base, "~") {
			base = cmp.Or(args.Path, ".") + "/" + base
		}
		f.file(base, shellparse.List, true)
	case *call.WebFetch:
		f.page(args.URL)
	case *call.WebSearch:
		f.Subject = args.Query
	case *call.Task:
		f.Subject = cmp.Or(args.Agent, "general-purpose")
	case *call.Skill:
		f.Subject = args.Name
	case nil:
		if known := f.engine.options.Tools; !call.IsMCP(c.Tool) || known != nil && !known(c.Tool) {
			f.Problem = fmt.Sprintf("there is no tool %q", clip(c.Tool))
		} else if len(c.Input) > 0 {
			f.Arguments = c.Input
		}
	}
}

func (f *facts) page(address string) {
	f.Subject = address
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		f.Problem = fmt.Sprintf("%q is no URL that starts with https:// or http:// and a host", clip(address))
		return
	}
	f.host(u.Host, -1)
}

func (f *facts) host(address string, command int) {
	name, port := splitHost(address)
	f.Hosts = append(f.Hosts, Host{Name: name, Port: port, Command: command})
}

// file adds the path of a file tool.
func (f *facts) file(name string, access shellparse.Access, recursive bool) {
	if strings.ContainsRune(name, 0) {
		f.Problem = "a path can't hold a NUL"
		return
	}
	name, err := files.Abs(f.dir, f.engine.options.Home, name)
	if err != nil {
		f.Problem = err.Error()
		return
	}
	f.add(shellparse.Path{Name: filepath.Clean(name), Access: access, Recursive: recursive}, -1)
	// After a symlink, .. means one thing to the kernel and another to the eye. Both must pass.
	if f.links.real(name) != f.links.real(filepath.Clean(name)) {
		f.add(shellparse.Path{Name: name, Access: access, Recursive: recursive}, -1)
	}
}

func (f *facts) line(text string) {
	env := shellparse.Env{Dir: f.dir, Home: f.engine.options.Home}
	if temp := f.engine.options.TempDir; temp != nil {
		env.Temp = temp()
	}
	parse := shellparse.Parse
	if f.engine.options.Cmd {
		parse = shellparse.ParseCmd
	}
	line, err := parse(text, env)
	if err != nil {
		f.Problem = err.Error()
		return
	}
	items := len(line.Commands)
	for _, c := range line.Commands {
		items += len(c.Paths)
	}
	if items > maxItems {
		f.Problem = fmt.Sprintf("the line has %d commands and paths, over the limit of %d; name a folder, or split it", items, maxItems)
		return
	}
	f.Hidden, f.Background = line.Hidden, line.Background
	for i, c := range line.Commands {
		f.command(i, c)
	}
}

func (f *facts) command(i int, c shellparse.Command) {
	command := Command{
		Span: Span{c.Start, c.End}, Text: clipTo(c.Text, maxCommandText), Words: c.Words, Prefix: c.Prefix,
		Exact: c.Exact, ReadsCode: c.ReadsCode,
		Form: filled(c.Form), Also: []shellparse.Form{}, Effects: c.Effects, Variables: c.Variables,
	}
	for _, form := range c.Also {
		command.Also = append(command.Also, filled(form))
	}
	if f.Unsandboxed || len(f.table.Commands) > 0 {
		command.Executable = f.executable(c.Executable)
	}
	command.RunsHooks = f.Unsandboxed && c.RunsHooks && f.mayRunHooks(c.Paths)
	f.Commands = append(f.Commands, command)
	for _, path := range c.Paths {
		f.add(path, i)
		f.Paths[len(f.Paths)-1].Program = path.Access == shellparse.Mention && path.Name == c.Executable
		if folder := f.Paths[len(f.Paths)-1]; path.WorksIn && folder.Dir && folder.Zone == "outside" {
			folder.Access, folder.Via, folder.Program = shellparse.Write, "work", false
			f.Paths = append(f.Paths, folder)
		}
	}
	if c.ChangesTracked {
		f.replacedByGit(i, c)
	}
	for _, host := range c.Hosts {
		f.host(host, i)
	}
}

// maxCommandText keeps the bodies of here-documents, which are file contents, out of the input.
const maxCommandText = 2000

// filled gives a form all its lists, since the Rego takes no null for one.
func filled(form shellparse.Form) shellparse.Form {
	form.Args, form.Operands, form.Flags = orEmpty(form.Args), orEmpty(form.Operands), orEmpty(form.Flags)
	return form
}

package layers

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// scriptFinder tells which of a project's files a hook or an MCP entry runs, as opposed to those that
// it works on: in `node lint.js src/main.js` only the first is a script.
type scriptFinder struct {
	// dir holds the files, and workspace is where the commands run.
	dir, workspace string
	// found is given each script's name within dir, and returns the path to run in its place.
	found func(name string) string
	// cwd follows the cd commands of a line.
	cwd string
	// unsure lists the commands that choose what to run only as they run.
	unsure []string
	// imports is set once a Python would look for modules in the working folder.
	imports bool
}

// newFinder returns a finder that tells visit of each script, and replaces it with its path in dir.
func newFinder(dir, workspace string, visit func(name string)) *scriptFinder {
	return &scriptFinder{dir: dir, workspace: workspace, found: func(name string) string {
		visit(name)
		return filepath.Join(dir, name)
	}}
}

// unknown stands for a word whose value is not known until the command runs.
const unknown = "\x00"

func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

func programName(word string) string {
	return strings.TrimRight(strings.TrimSuffix(path.Base(filepath.ToSlash(word)), ".exe"), "0123456789.")
}

func isShell(word string) bool { return among(programName(word), "sh bash dash zsh ksh") }

// isInterpreter reports whether a program takes a bare name for a file to run.
func isInterpreter(word string) bool {
	return word == "." || isShell(word) ||
		among(programName(word), "source python pypy node deno tsx ts-node ruby perl php lua java swift Rscript pwsh powershell")
}

// isRunner reports whether a program runs the code, or the command, that its operands name.
func isRunner(word string) bool {
	return isInterpreter(word) || among(programName(word), `go dotnet bun npx bunx pnpm yarn npm uv uvx pipx poetry pipenv bundle
		env exec command timeout nice nohup time xargs stdbuf`)
}

// isAmount reports whether a word is a wrapper's operand, such as the 5s of timeout.
func isAmount(word string) bool {
	_, err := strconv.ParseFloat(strings.TrimRight(word, "smh"), 64)
	return err == nil
}

func looksLikeScript(word string) bool {
	return among(path.Ext(word), ".sh .bash .zsh .py .js .mjs .cjs .ts .mts .rb .pl .php .lua .go .jar .ps1 .awk .jq")
}

// within gives a path's name within the project, if it is there.
func (f *scriptFinder) within(word string) (string, bool) {
	if word == "" || strings.HasPrefix(word, "~") || strings.Contains(word, unknown) || strings.Contains(word, "://") {
		return "", false
	}
	if !filepath.IsAbs(word) && !path.IsAbs(word) {
		if strings.HasPrefix(f.cwd, "~") {
			return "", false
		}
		word = filepath.Join(f.cwd, word)
	}
	name, err := filepath.Rel(f.workspace, word)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// holdsCode reports whether a runner's operand is a file of the project, or one of its packages.
func (f *scriptFinder) holdsCode(word string) bool {
	name, ok := f.within(word)
	if !ok || name == "." {
		return false
	}
	info, err := os.Lstat(filepath.Join(f.dir, name))
	return looksLikeScript(name) || err == nil && (!info.IsDir() || strings.Contains(word, "/"))
}

func (f *scriptFinder) take(word *string) {
	if name, ok := f.within(*word); ok {
		*word = f.found(name)
	}
}

// inProgram replaces the scripts among the words of a command that starts in the workspace.
func (f *scriptFinder) inProgram(words []string) {
	f.cwd, f.imports = f.workspace, false
	f.inWords(words)
}

// inScript is inProgram for a line of shell.
func (f *scriptFinder) inScript(line string) string {
	f.cwd, f.imports = f.workspace, false
	return f.inLine(line)
}

func (f *scriptFinder) inWords(words []string) {
	program := words[0]
	switch {
	case strings.Contains(program, unknown):
		f.doubt(words)
	case program == "cd" && len(words) > 1:
		if to := words[len(words)-1]; filepath.IsAbs(to) || path.IsAbs(to) || strings.HasPrefix(to, "~") {
			f.cwd = to
		} else {
			f.cwd = filepath.Join(f.cwd, to)
		}
		if strings.Contains(f.cwd, unknown) {
			f.doubt(words)
		}
		return
	case program == "eval" && len(words) == 2:
		words[1] = f.inLine(words[1])
	case strings.Contains(filepath.ToSlash(program), "/"):
		f.take(&words[0])
	}
	if among(programName(program), "python pypy") {
		f.inPython(words[1:])
	}
	if isRunner(program) {
		f.inOperands(program, words)
	}
	for i := 1; i < len(words); i++ {
		name, _ := f.within(words[i])
		programFile := words[i-1] == "-f" && among(programName(program), "awk gawk jq sed make")
		if (programFile || strings.HasPrefix(name, projectName+"/") || strings.HasPrefix(name, ".claude/hooks/")) && f.holdsCode(words[i]) {
			f.take(&words[i])
		}
	}
}

// inPython finds the module that Python is told to run, and notes when it is given no script.
func (f *scriptFinder) inPython(args []string) {
	for i := 0; i < len(args) && args[i] != "-"; i++ {
		option := args[i]
		if !strings.HasPrefix(option, "-") {
			return
		}
		if strings.HasSuffix(option, "m") && i+1 < len(args) {
			if among(args[i+1], "pytest unittest") { // they are there to run the workspace's code
				return
			}
			module := strings.ReplaceAll(args[i+1], ".", "/")
			f.take(new(module + ".py"))
			f.take(&module)
		}
		if among(option, "-W -X") {
			i++
		} else if strings.HasSuffix(option, "m") || strings.HasSuffix(option, "c") {
			break
		}
	}
	f.imports = true
}

// inOperands finds what a runner runs: its first operand, and what options have it load before that.
func (f *scriptFinder) inOperands(runner string, words []string) {
	for i := 1; i < len(words); i++ {
		word, before := words[i], words[i-1]
		afterOption := strings.HasPrefix(before, "-") && !strings.Contains(before, "=")
		option, value, assigns := strings.Cut(word, "=")
		switch {
		case isShell(runner) && afterOption && !strings.HasPrefix(before, "--") && strings.HasSuffix(before, "c"):
			words[i] = f.inLine(word)
			return
		case isInterpreter(runner) && !isShell(runner) && among(word, "-c -e -m -p --eval"):
			return // the code is on the line, or is a module that is found by name
		case assigns:
			if strings.HasPrefix(option, "-") && looksLikeScript(value) {
				f.take(&value)
				words[i] = option + "=" + value
			}
		case strings.HasPrefix(word, "-"), among(word, "run exec x"), isAmount(word):
		case strings.Contains(word, unknown):
			f.doubt(words)
			return
		case isRunner(word) && word != ".":
			f.inWords(words[i:])
			return
		case f.holdsCode(word) && (isInterpreter(runner) || strings.ContainsAny(word, "./")):
			f.take(&words[i])
			if !among(before, "-r --require --import --loader --preload --env-file --config --directory --project") {
				return
			}
		case !afterOption, !isInterpreter(runner) && !among(before, "--with --from --python --package -p -u -s -I -d -tags"):
			return // a program that is found by name; the rest is its own
		}
	}
}

func (f *scriptFinder) doubt(words []string) {
	f.unsure = append(f.unsure, strings.ReplaceAll(strings.Join(words, " "), unknown, "…"))
}

// inLine returns a line of shell with its scripts replaced, and the rest as it was.
func (f *scriptFinder) inLine(line string) string {
	if len(line) > maxCommand || strings.Contains(line, unknown) {
		f.doubt([]string{fmt.Sprintf("%.60s", line)})
		return line
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		f.doubt([]string{line})
		return line
	}
	replaced := map[*syntax.Word]string{}
	for node := range syntax.Preorder(file) {
		if statement, ok := node.(*syntax.Stmt); ok {
			f.inStatement(statement, replaced)
		}
	}
	var out strings.Builder
	done := uint(0)
	for node := range syntax.Preorder(file) {
		word, _ := node.(*syntax.Word)
		if text, ok := replaced[word]; ok && word.Pos().Offset() >= done {
			out.WriteString(line[done:word.Pos().Offset()] + quote(text))
			done = word.End().Offset()
		}
	}
	return out.String() + line[done:]
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func (f *scriptFinder) inStatement(statement *syntax.Stmt, replaced map[*syntax.Word]string) {
	command, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(command.Args) == 0 {
		return
	}
	nodes := slices.Clone(command.Args)
	for _, redirect := range statement.Redirs {
		if redirect.Op == syntax.RdrIn && isRunner(f.value(nodes[0].Parts, false)) {
			nodes = append(nodes, redirect.Word)
		}
	}
	words := make([]string, len(nodes))
	for i, node := range nodes {
		words[i] = f.value(node.Parts, false)
	}
	before := slices.Clone(words)
	f.inWords(words)
	for i, node := range nodes {
		if words[i] != before[i] {
			replaced[node] = words[i]
		}
	}
}

// value is what a word comes to, with unknown in place of each part that can't be told beforehand.
func (f *scriptFinder) value(parts []syntax.WordPart, quoted bool) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(unescape(part.Value, quoted))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(f.value(part.Parts, true))
		default:
			text.WriteString(f.expansion(part))
		}
	}
	return text.String()
}

func (f *scriptFinder) expansion(part syntax.WordPart) string {
	var source strings.Builder
	_ = syntax.NewPrinter().Print(&source, part) // a Builder takes all
	name, _, _ := strings.Cut(strings.Trim(source.String(), "${}()"), ":-")
	switch {
	case name == "PWD" || name == "pwd":
		return f.cwd
	case namesWorkspace(name) || name == "git rev-parse --show-toplevel":
		return f.workspace
	case name == "HOME":
		return "~"
	}
	return unknown
}

func unescape(literal string, quoted bool) string {
	var text strings.Builder
	for i := 0; i < len(literal); i++ {
		switch c := literal[i]; {
		case c == '\\' && i+1 < len(literal) && (!quoted || strings.Contains("$`\"\\", literal[i+1:i+2])):
			i++
			text.WriteByte(literal[i])
		case !quoted && (c == '*' || c == '?'):
			text.WriteString(unknown)
		default:
			text.WriteByte(c)
		}
	}
	return text.String()
}

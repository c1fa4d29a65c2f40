package shellparse

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/winpath"
)

// ParseCmd lists the effects of a line for Windows' cmd.exe. Only a single plain command is
// understood. For any other line Hidden is set, and the commands are listed as well as they can be,
// so that deny rules match.
func ParseCmd(line string, env Env) (Line, error) {
	return classify(line, env, func(w *walker) { w.cmdLine(source{text: line}) })
}

// joinOnWindows is join. It refuses a device or a foreign share before anything looks at it.
func (w *walker) joinOnWindows(dir, name string) string {
	if !w.inCmd {
		name = winpath.FromGitBash(name, os.TempDir())
	}
	name = winpath.Abs(dir, name)
	if err := winpath.Check(name, w.env.Dir, w.env.Home); err != nil {
		w.fail(err)
		return dir
	}
	return filepath.FromSlash(winpath.Plain(name))
}

// wildcards are those of Windows, which has two more that work only in quotes.
const wildcards = "*?<>"

// cmdPiece is the text between two of cmd's operators.
type cmdPiece struct {
	start, end int
	words      []word
	// reads and writes are the targets of its redirects.
	reads, writes []word
	piped         bool
}

func (w *walker) cmdLine(src source) {
	defer w.leave()
	if !w.enter() || !w.spend(4*len(src.text)) {
		return
	}
	if strings.ContainsAny(src.text, "%!^\r\n") || strings.Contains(src.text, `\"`) || strings.Contains(src.text, `""`) || strings.Count(src.text, `"`)%2 != 0 {
		w.hide("a variable, an escape or a line break in a line for cmd.exe")
	}
	stdin, downloads, inCmd := w.stdin, w.downloads, w.inCmd
	w.inCmd = true
	for rest := 0; rest < len(src.text) && w.spend(0); {
		piece := w.cmdPiece(src.text, rest)
		c := &command{w: w, place: w.sh.place}
		c.Start, c.End, c.Text = piece.start, piece.end, src.text[piece.start:piece.end]
		if src.nested {
			c.Start, c.End = src.start, src.end
		}
		c.cmdCommand(piece)
		if w.stdin = (input{download: piece.piped && w.downloads > downloads}); !piece.piped {
			downloads = w.downloads
		}
		rest = piece.end + 1
	}
	w.stdin, w.inCmd = stdin, inCmd
}

// cmdPiece reads from start up to the next operator.
func (w *walker) cmdPiece(text string, start int) cmdPiece {
	p := cmdPiece{start: start}
	var current strings.Builder
	quoted, started, into := false, false, &p.words
	flush := func() {
		if started && w.spend(0) {
			*into, into = append(*into, w.cmdWord(current.String())), &p.words
		}
		current.Reset()
		started = false
	}
	for p.end = start; p.end < len(text); p.end++ {
		switch b := text[p.end]; {
		case b == '"':
			quoted, started = !quoted, true
		case quoted && b != '\n':
			current.WriteByte(b)
		case b == '^' && p.end+1 < len(text):
			if p.end++; text[p.end] != '\n' {
				current.WriteByte(text[p.end])
				started = true
			}
		case b == ' ' || b == '\t' || b == '\r' || len(p.words) == 0 && (b == ',' || b == ';' || b == '=' || b == '@' && !started):
			flush()
		case b == '<' || b == '>':
			w.hide("a redirect in a line for cmd.exe")
			started = started && !madeOf(current.String(), digits)
			flush()
			if into = &p.writes; b == '<' {
				into = &p.reads
			}
			if strings.HasPrefix(text[p.end+1:], "&") {
				p.end, into = min(p.end+2, len(text)-1), &p.words
			}
		case strings.IndexByte("&|()\n", b) >= 0:
			w.hide("more than one command in a line for cmd.exe")
			p.piped = b == '|'
			flush()
			return p
		default:
			current.WriteByte(b)
			started = true
		}
	}
	flush()
	return p
}

// cmdWord resolves the variable that names the home folder; any other makes a word unknown.
func (w *walker) cmdWord(text string) word {
	const home = "%USERPROFILE%"
	if len(text) >= len(home) && strings.EqualFold(text[:len(home)], home) {
		text = w.env.Home + text[len(home):]
	}
	if i := strings.IndexAny(text, "%!"); i >= 0 {
		return word{text: text, unknown: true, head: i, splits: true}
	}
	return literal(text)
}

func (c *command) cmdCommand(p cmdPiece) {
	for access, files := range [][]word{p.reads, p.writes} {
		for _, file := range files {
			if !strings.EqualFold(file.text, "nul") {
				c.touch(withSlashes(file), Path{Access: []Access{Read, Write}[access], Redirect: true})
			}
		}
	}
	words := c.cmdKeywords(p.words)
	if len(words) == 0 {
		c.emitIfAny()
		return
	}
	words[0] = withSlashes(words[0])
	words[0].text = strings.ToLower(words[0].text)
	if c.cmdBuiltin(words) {
		return
	}
	for suffix := range strings.SplitSeq(".exe .com .cmd .bat", " ") {
		// cmd.exe looks in the current folder before PATH.
		if !strings.Contains(words[0].text, "/") && c.anywhere(strings.TrimSuffix(words[0].text, suffix)+suffix, exists) {
			words[0].text = "./" + words[0].text
		}
	}
	if name := strings.TrimSuffix(strings.TrimSuffix(words[0].text, ".exe"), ".cmd"); !words[0].unknown && !strings.Contains(name, "/") {
		words[0].text = name
	}
	for i, a := range words {
		if at := strings.IndexAny(a.start(), wildcards+"[{'"); i > 0 && at >= 0 { // each program expands these itself
			words[i].unknown, words[i].head = true, at
		}
	}
	if among(words[0].text, "find sort timeout more tree expand hostname") { // Windows has others of these names
		c.does |= runsCode
	}
	c.external = true
	c.run(nil, words)
}

func withSlashes(a word) word {
	a.text = strings.ReplaceAll(a.text, `\`, "/")
	return a
}

// cmdKeywords drops what stands before the command of an if, a for, a call or a start.
func (c *command) cmdKeywords(words []word) []word {
	for len(words) > 0 && c.w.spend(0) {
		keyword, skip := strings.ToLower(words[0].text), 1
		if !among(keyword, "if for do else call start") {
			break
		}
		c.w.hide(keyword + " in a line for cmd.exe")
		for skip < len(words) && (startsAmong(words[skip].text, "/") || among(strings.ToLower(words[skip].text), " not")) {
			skip++
		}
		switch {
		case keyword == "for":
			skip = len(words)
		case keyword != "if" || skip == len(words):
		case among(strings.ToLower(words[skip].text), "exist defined errorlevel"):
			skip += 2
		case strings.Contains(words[skip].text, "=="):
			skip++
		default:
			skip += 3
		}
		words = words[min(skip, len(words)):]
	}
	return words
}

// cmdBuiltin lists one of cmd's own commands, whose switches start with a slash.
func (c *command) cmdBuiltin(words []word) bool {
	name, attached, _ := strings.Cut(words[0].text, "/")
	if !among(name, "echo ver cls rem dir type cd chdir pushd md mkdir del erase rd rmdir copy move ren rename set path mklink") {
		return false
	}
	c.Words = texts(words)
	c.name, c.args = name, words[1:]
	for _, a := range slices.Concat([]word{literal("/" + attached)}, words[1:]) {
		if !strings.HasPrefix(a.text, "/") {
			if at := strings.IndexAny(a.start(), wildcards+",;=+"); at >= 0 { // wildcards, and what separates names
				a.unknown, a.head = true, at
			}
			c.operands = append(c.operands, withSlashes(a))
			continue
		}
		for letter := range strings.FieldsFuncSeq(strings.ToLower(a.text), func(r rune) bool { return r == '/' }) {
			c.imply("/" + letter)
		}
	}
	// A rule's words are read without knowing that they are for cmd.exe.
	c.Form, c.Executable = c.w.programs.form(slices.Concat([]word{literal(name)}, words[1:])), name
	if c.w.spend(len(c.flags) * len(words)) {
		c.cmdFiles()
	}
	c.emit()
	return true
}

func (c *command) cmdFiles() {
	files := c.operands
	if len(files) == 0 && c.name == "dir" {
		files = []word{literal(".")}
	}
	if among(c.name, "set path mklink") {
		c.does |= runsCode | injects
	}
	for i, file := range files {
		switch last := i > 0 && i == len(files)-1; {
		case strings.EqualFold(file.text, "nul"):
		case among(c.name, "del erase rd rmdir") && (c.has("/s") || c.name[0] != 'r' && c.anywhere(file.text, isDir)):
			c.remove(file)
		case among(c.name, "del erase rd rmdir"):
			c.does |= changes
			c.path(file, Delete)
		case among(c.name, "cd chdir pushd"):
			c.changeDir(file)
		case c.name == "dir":
			c.touch(file, Path{Access: List, Recursive: c.has("/s")})
		case among(c.name, "md mkdir mklink"), last && among(c.name, "copy move ren rename"):
			c.path(file, Write)
		case among(c.name, "move ren rename"):
			c.does |= changes
			c.tree(file, Delete)
		case c.name == "copy":
			c.does |= changes
			c.path(file, Read)
		case c.name == "type":
			c.path(file, Read)
		}
	}
}

// windowsShell lists what cmd /c and powershell -Command are given, read as a line for cmd.exe.
func windowsShell(c *command) {
	c.w.hide("a script for " + c.name)
	i := slices.IndexFunc(c.args, func(a word) bool { return among(strings.ToLower(a.text), "/c /k //c //k -c -command") })
	text := joined(c.args[i+1:])
	lower := strings.ToLower(text.text)
	if text.download || c.w.stdin.download && (i < 0 || text.text == "-") ||
		containsAmong(lower, "iex invoke-expression") && containsAmong(lower, "iwr irm invoke-webrequest invoke-restmethod downloadstring curl") {
		c.does |= runsDownload
	}
	if c.name != "cmd" {
		text.text = strings.ReplaceAll(text.text, ";", "&")
	}
	if i >= 0 {
		c.child(nil, func() { c.w.cmdLine(c.source(text.text)) })
	}
}

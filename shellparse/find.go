package shellparse

import (
	"slices"
	"strings"
)

// findValues returns how many values follow a word of find's expression.
func findValues(name string) int {
	switch {
	case name == "-fprintf":
		return 2
	case strings.HasPrefix(name, "-newer"), among(name, "-name -iname -path -ipath -wholename -iwholename -lname -ilname "+
		"-regex -iregex -regextype -type -xtype -size -perm -user -group -uid -gid -links -inum -samefile -fstype -context "+
		"-amin -cmin -mmin -atime -ctime -mtime -anewer -cnewer -used -maxdepth -mindepth -printf "+
		"-fprint -fprint0 -fls -files0-from -D"):
		return 1
	}
	return 0
}

// findParts splits find's arguments into the folders that it starts from and its expression.
func findParts(args []word) (roots, expression []word) {
	for len(args) > 0 && (among(args[0].text, "-H -L -P -E -X -x -s -d -f -D --") || strings.HasPrefix(args[0].text, "-O")) {
		args = args[min(1+findValues(args[0].text), len(args)):]
	}
	end := slices.IndexFunc(args, func(a word) bool { return len(a.text) > 1 && a.text[0] == '-' || among(a.text, "( !") })
	if end < 0 {
		end = len(args)
	}
	return args[:end], args[end:]
}

func find(c *command) {
	roots, expression := findParts(c.args)
	if len(roots) == 0 {
		roots = []word{literal(".")}
	}
	// An action is filtered once a test precedes it, and no longer after -o or a comma outside
	// parentheses.
	filtered, depth := false, 0
	sources := c.sourceRoots(roots, expression)
	if !slices.ContainsFunc(expression, func(a word) bool { return among(a.text, "-exec -execdir -ok -okdir") }) {
		c.found = sources
	}
	for i := 0; i < len(expression); i++ {
		name := expression[i].text
		values := expression[i+1 : min(i+1+findValues(name), len(expression))]
		switch i += len(values); {
		case name == "(":
			depth++
		case name == ")":
			depth--
		case among(name, "-o -or ,"):
			filtered = filtered && depth > 0
		case name == "-delete":
			c.findDelete(roots, filtered)
		case name == "-exec" && c.searchFound(expression[i+1:i+1+execLength(expression[i+1:])], sources):
			i += execLength(expression[i+1:]) + 1
		case among(name, "-exec -execdir -ok -okdir"):
			i += c.findExec(expression[i+1:], roots, filtered, strings.HasSuffix(name, "dir"))
			filtered = true
		case len(values) == 0:
			filtered = filtered || among(name, "-empty -executable -nouser -nogroup -false")
		case among(name, "-fprint -fprint0 -fprintf -fls"):
			c.path(values[0], Write)
		case name == "-files0-from":
			c.use(values[0], asNames)
			roots = []word{unresolved("{}")}
		case among(name, "-newer -anewer -cnewer -samefile"):
			c.path(values[0], List)
			filtered = true
		default:
			filtered = filtered || !among(name, "-maxdepth -mindepth -regextype -printf") && values[0].text != "*"
		}
	}
	for _, root := range roots {
		c.tree(root, List)
	}
	if slices.ContainsFunc(c.args, func(a word) bool { return a.splits && a.head == 0 }) {
		c.does |= injects // it could stand for -exec
	}
}

func (c *command) findDelete(roots []word, filtered bool) {
	c.does |= destroys
	for _, root := range roots {
		if !filtered || root.unknown || c.lost && !isAbsolute(root.text) {
			c.remove(root)
		} else {
			c.path(root, Write)
		}
	}
}

// sourceRoots returns the roots of a find that picks files by their extensions, or else nil.
func (c *command) sourceRoots(roots, expression []word) []word {
	picks := false
	for i := 0; i < len(expression); i++ {
		switch name := expression[i].text; {
		case name == "-exec":
			i += execLength(expression[i+1:]) + 1
		case among(name, "-name -iname") && i+1 < len(expression):
			i++
			if picks = true; !picksSources(expression[i]) {
				return nil
			}
		case among(name, "-type -path -maxdepth -mindepth -size -mtime -mmin"):
			i++
		case !among(name, "( ) ! -not -o -or -a -and -print -print0"):
			return nil
		}
	}
	if !picks {
		return nil
	}
	return c.folders(roots)
}

// picksSources reports whether a pattern picks files by an extension that no secret has.
func picksSources(glob word) bool {
	_, extension, _ := strings.Cut(glob.text, ".")
	return strings.HasPrefix(glob.text, "*") && madeOf(extension, nameBytes+".") && !strings.Contains(extension, "env")
}

// folders makes the roots of a search absolute, or returns nil if anything about it is not known.
func (c *command) folders(roots []word) (folders []word) {
	if c.lost || c.does.has(unknownArgs) {
		return nil
	}
	for _, root := range roots {
		for _, dir := range c.dirs {
			folders = append(folders, literal(c.w.absolute(dir, root.text)))
		}
	}
	return folders
}

// searchFound lists "grep PATTERN {}", run on such files, as what it amounts to: a recursive read
// of their folders. So too with wc.
func (c *command) searchFound(words, folders []word) bool {
	n := len(words) - 1
	if len(folders) == 0 || n < 1 || !among(words[0].text, "grep wc") || words[n].text != "{}" ||
		slices.ContainsFunc(words[:n], func(a word) bool { return strings.Contains(a.text, "{}") }) {
		return false
	}
	v := c.w.programs.read(words)
	if last := len(v.operands) - 1; last < 0 || v.operands[last].text != "{}" || v.role(last) != asRead {
		return false
	}
	c.startWith(slices.Concat(words[:n], folders), recursive)
	return true
}

// execLength counts the words of the command after an -exec.
func execLength(words []word) (n int) {
	for n < len(words) && words[n].text != ";" && (words[n].text != "+" || n == 0 || words[n-1].text != "{}") {
		n++
	}
	return n
}

// findExec lists the command of an -exec, and returns how many words it takes.
func (c *command) findExec(words, roots []word, filtered, inFolder bool) int {
	end, outer, first := execLength(words), c.place, len(c.w.line.Commands)
	for _, root := range roots {
		found := unresolved(strings.TrimSuffix(root.text, "/") + "/{}")
		if found.head = len(found.text) - len("{}"); root.unknown {
			found.head = root.head
		}
		c.lost = c.lost || inFolder
		c.start(replaced(words[:end], "{}", found))
		c.place = outer
	}
	// Deleting each file that is found is no less than -delete.
	if c.deletesUnknown(first) {
		c.findDelete(roots, filtered)
	}
	return min(end+1, len(words))
}

// deletesUnknown reports whether a command listed from the index first on deletes what it is handed.
func (c *command) deletesUnknown(first int) bool {
	return slices.ContainsFunc(c.w.line.Commands[first:], func(inner Command) bool {
		return among(inner.Program, "rm unlink shred") && slices.Contains(inner.Effects, UnknownArgs)
	})
}

// fd splits off the command after -x, and lists it.
func fd(c *command) {
	i := slices.IndexFunc(c.args, func(a word) bool { return among(a.text, "-x -X --exec --exec-batch") })
	if i < 0 {
		if c.has("--exec", "--exec-batch") {
			c.w.hide("fd with a command that is joined to its option")
		}
		return
	}
	words := replaced(c.args[i+1:], "{", unresolved("{"))
	if slices.Equal(words, c.args[i+1:]) {
		words = append(words, unresolved("{}"))
	}
	first := len(c.w.line.Commands)
	if c.start(words); c.deletesUnknown(first) {
		c.does |= destroys
	}
}

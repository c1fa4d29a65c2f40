package shellparse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// harmlessVariable reports whether setting a variable leaves a program what it is.
func harmlessVariable(name string, value word) bool {
	const switches = "CI NODE_ENV RAILS_ENV RACK_ENV APP_ENV MIX_ENV DEBUG VERBOSE LOG_LEVEL " +
		"NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE COLORTERM COLUMNS LINES NODE_NO_WARNINGS " +
		"GOOS GOARCH GOARM GOAMD64 GOMAXPROCS GO111MODULE GOEXPERIMENT CGO_ENABLED " +
		"RUST_BACKTRACE RUST_LOG CARGO_TERM_COLOR " +
		"PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUTF8 PYTHONIOENCODING " +
		"GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE " +
		"GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_COMMITTER_DATE"
	switch {
	case among(name, "LANG LANGUAGE") || strings.HasPrefix(name, "LC_"):
		// In some other encodings a backslash or a quote can be half of a character.
		return among(value.text, "C POSIX") || madeOf(value.text, nameBytes+".-") && containsAmong(strings.ToLower(value.text), ".utf-8 .utf8")
	case among(name, "TZ TERM"):
		return madeOf(value.text, nameBytes+"/+-") && value.text[0] != '/'
	case among(name, commandVariables):
		return !value.unknown && (value.text == "" || among(value.text, "cat true :"))
	}
	return among(name, switches)
}

// commandVariables hold a line of shell that other programs run.
const commandVariables = "PAGER GIT_PAGER GH_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR " +
	"GIT_SSH_COMMAND GIT_EXTERNAL_DIFF"

// steersPrograms reports whether a variable may already be exported, and chooses what programs
// load or run.
func steersPrograms(name string) bool {
	return among(name, "PATH HOME SHELL TMPDIR LANG LANGUAGE TZ TERM CC CXX BROWSER CLASSPATH MAKEFLAGS "+
		"GOFLAGS GOROOT GOPATH GOPROXY GOTOOLCHAIN GOENV GOCACHE GOMODCACHE GOCACHEPROG VIRTUAL_ENV POSIXLY_CORRECT") ||
		among(name, commandVariables) || strings.HasSuffix(strings.ToLower(name), "_proxy") ||
		startsAmong(name, "LD_ DYLD_ LC_ GIT_ SSH_ SSL_ XDG_ NODE_ NPM_ npm_ PYTHON PIP_ UV_ PERL RUBY GEM_ "+
			"JAVA_ _JAVA_ JDK_ CARGO_ RUST LESS RIPGREP_ GCONV_")
}

// steersBash reports whether a variable changes how bash reads a line, or is evaluated by it.
func steersBash(name string) bool {
	return among(name, "IFS CDPATH GLOBIGNORE GLOBSORT EXECIGNORE ENV SHELLOPTS POSIXLY_CORRECT PS0 PS1 PS2 PS3 PS4 "+
		"PROMPT_COMMAND PWD OLDPWD DIRSTACK PIPESTATUS GROUPS FUNCNAME FUNCNEST RANDOM SRANDOM SECONDS LINENO "+
		"OPTIND OPTARG REPLY MAPFILE HISTCMD MAILCHECK UID EUID PPID EPOCHSECONDS EPOCHREALTIME SHLVL TEXTDOMAIN TEXTDOMAINDIR") ||
		strings.HasPrefix(name, "BASH")
}

// assign sets a variable of the shell.
func (c *command) assign(name string, value word) {
	if old, _ := c.w.sh.lookup(name); old.exported || steersPrograms(name) {
		c.export(name, value)
		return
	}
	if madeOf(name, upperCase+digits+"_") { // it may be exported already, so the line is not one plain command
		c.noteVariable(name)
	}
	c.store(name, value, false)
}

// export sets a variable that programs see.
func (c *command) export(name string, value word) {
	c.store(name, value, true)
	if harmlessVariable(name, value) {
		return
	}
	c.does |= runsCode
	switch {
	case among(name, commandVariables):
		c.shellText(value)
	case startsAmong(name, "GIT_CONFIG_KEY_ GIT_CONFIG_PARAMETERS"):
		c.w.hide("git settings in the environment, which may hold an alias")
	case !strings.HasSuffix(name, "PATH"):
		c.mention(value)
	}
}

func (c *command) store(name string, value word, exported bool) {
	if steersBash(name) {
		c.w.hide("an assignment to " + name + ", which steers bash")
	}
	value.splits = false
	if name != "_" { // bash resets it after every command
		c.w.sh.put(variable{name, value, exported})
	}
}

// assigned expands the right side of an assignment.
func (c *command) assigned(a *syntax.Assign) word {
	name := a.Name.Value
	c.subscript(a.Index)
	value := c.single(a.Value)
	if a.Array != nil {
		for _, elem := range a.Array.Elems {
			c.subscript(elem.Index)
			if elem.Value != nil {
				c.fields([]*syntax.Word{elem.Value})
			}
		}
	}
	if a.Array != nil || a.Index != nil {
		c.w.arrays = true
		return word{text: "$" + name, unknown: true, download: value.download}
	}
	if a.Append {
		e := expansion{c: c, whole: true}
		e.addValue(c.lookup(name), true)
		e.addValue(value, true)
		return e.current()
	}
	return value
}

// declare handles export, declare, local and their kin.
func (c *command) declare(node *syntax.DeclClause) {
	w, keyword := c.w, node.Variant.Value
	if among(keyword, "readonly nameref") {
		w.hide(keyword)
	}
	words, declared := c.declarations(node)
	for _, a := range node.Assigns {
		w.hide("an assignment before " + keyword + ", which may outlast it")
		c.export(a.Name.Value, c.assigned(a))
	}
	c.invocation = w.programs.read(words)
	c.Words, c.Form = texts(words), c.form()
	prints := len(declared) == 0 || c.has("-p")
	if prints {
		c.does |= runsCode // it shows the environment
	}
	for _, v := range declared {
		if prints || keyword == "local" && w.function == nil {
			v.value = unresolved("$" + v.name) // the assignment may not happen
		}
		if keyword != "export" && w.function != nil {
			w.function.locals[v.name] = true
		}
		if keyword == "export" || c.has("-x") {
			c.export(v.name, v.value)
		} else {
			c.assign(v.name, v.value)
		}
		if steersPrograms(v.name) && !harmlessVariable(v.name, v.value) {
			c.does |= injects
		}
	}
}

// declarations expands all of a declaration, as bash does before it assigns anything.
func (c *command) declarations(node *syntax.DeclClause) (words []word, declared []variable) {
	w, keyword := c.w, node.Variant.Value
	words = []word{literal(keyword)}
	for _, a := range node.Args {
		switch {
		case a.Name == nil:
			option := c.single(a.Value)
			if words = append(words, option); !among(option.text, "-x -g -p") {
				w.hide(keyword + " with an option or a computed name")
			}
		case a.Naked:
			c.subscript(a.Index)
			value := c.lookup(a.Name.Value)
			if keyword != "export" || a.Index != nil || len(node.Args) > 1 { // another argument may assign it
				value = unresolved("$" + a.Name.Value)
			}
			words, declared = append(words, literal(a.Name.Value)), append(declared, variable{name: a.Name.Value, value: value})
		default:
			value := c.assigned(a)
			if a.Append && len(node.Args) > 1 {
				value = unresolved("$" + a.Name.Value)
			}
			if a.Array == nil && (strings.HasPrefix(value.text, "(") || value.vague() && w.arrays) {
				w.hide("a declaration that bash may read as an array")
			}
			words, declared = append(words, literal(a.Name.Value+"="+value.text)), append(declared, variable{name: a.Name.Value, value: value})
		}
	}
	return words, declared
}

// readInto forgets a variable that a builtin sets. Its name must be plain, as bash evaluates a
// subscript in it.
func (c *command) readInto(name word) {
	if name.unknown || !syntax.ValidName(name.text) {
		c.w.hide("a variable whose name bash evaluates")
		return
	}
	c.assign(name.text, word{text: "$" + name.text, unknown: true, download: c.w.stdin.download})
}

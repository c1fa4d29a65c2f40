package shellparse

import (
	"slices"
	"strings"
)

func shells() []program {
	const versions = " --version:about --help:about"
	return []program{
		{names: "bash sh dash ash rbash zsh ksh mksh fish csh tcsh yash", does: inOrder | exact | task, spell: shellOptions, more: shell,
			flags: "-c -s -e -u -x -v -n -E --norc --noprofile -o= -O=:hides -l,--login:code -i:code --init-file,--rcfile=program" + versions},
		{names: "python,python3 python2 pypy pypy3 py", does: runsCode | inOrder | exact | task, spell: pythonOptions, more: python,
			flags: "-c=:scripted -m=:scripted -W= -X= -V:about" + versions},
		{names: "node,nodejs tsx ts-node", does: runsCode | inOrder | exact | task, more: interpreter,
			flags: "-e,--eval=:scripted -p,--print=:scripted -r,--require=program --import=program --loader=program --input-type= " +
				"--env-file=mention --test:scripted -v:about" + versions},
		{names: "perl ruby", does: runsCode | inOrder | exact | task, more: interpreter,
			flags: "-e=:scripted -E=:scripted -i=?:writes -I=mention -M=? -m=? -r= -F=? -v:about" + versions},
		{names: "php", does: runsCode | inOrder | exact | task, more: interpreter, flags: "-r=:scripted -f=read:scripted -d= -S=:scripted -v:about" + versions},
		{names: "lua luajit Rscript R julia tclsh osascript groovy scala elixir jshell expect", does: runsCode | inOrder | exact | task,
			more: interpreter, flags: "-e=:scripted" + versions},
		{names: "pwsh powershell cmd", does: runsCode | singleDash | narrow, more: windowsShell},
	}
}

// source wraps a string that the command runs as shell.
func (c *command) source(text string) source {
	return source{text: text, nested: true, start: c.Start, end: c.End}
}

// evaluate walks a string that runs in the current shell.
func (c *command) evaluate(text word) (failed state) {
	w := c.w
	if text.download {
		c.does |= runsDownload
	}
	if text.unknown {
		c.does |= unknownProgram | injects
		w.hide("shell code that is not known until the line runs")
		c.guess(text.text)
		return w.sh
	}
	return w.script(c.source(text.text))
}

func (c *command) guess(text string) { c.w.guess(c.source(text)) }

// child runs walk in the state that a new shell starts with.
func (c *command) child(params []word, walk func()) {
	w := c.w
	before, jumped, substitutions := w.sh, w.jumped, w.substitutions
	w.sh.keep(func(v variable) bool { return v.exported })
	w.sh.bind(params)
	w.sh.place, w.jumped.dead, w.substitutions = c.place, true, 0
	walk()
	w.sh, w.jumped, w.substitutions = before, jumped, substitutions
}

// shellText walks a string that the program hands to sh.
func (c *command) shellText(text word) {
	c.child(nil, func() { c.evaluate(text) })
}

// shellOptions takes +o and its kin as options, and "-" as their end.
func shellOptions(v *invocation) {
	if len(v.operands) > 0 && v.operands[0].text == "-" {
		v.operands = v.operands[1:]
	}
	if len(v.operands) > 0 && strings.HasPrefix(v.operands[0].text, "+") {
		v.given |= hides
		i := slices.IndexFunc(v.operands, func(a word) bool { return madeOf(a.text, "-+"+lowerCase) && strings.HasSuffix(a.text, "c") })
		if i >= 0 {
			v.imply("-c")
			v.operands = v.operands[i+1:]
		}
	}
}

func shell(c *command) {
	for _, f := range c.flags {
		if f.option == nil && f.name != "-c" || f.name == "-o" && !among(f.value.text, plainShellOptions) {
			c.w.hide(c.name + " with an option that changes how it reads the line")
		}
	}
	switch {
	case c.has("-c") && len(c.operands) > 0:
		var params []word
		if len(c.operands) > 1 {
			params = c.operands[1:]
		}
		c.shellCode(c.operands[0], params)
	case c.has("-s") || len(c.operands) == 0:
		c.shellInput()
	case among(c.name, "bash sh dash") && len(c.args) == 2 && len(c.flags) == 1 && c.has("-n") && !c.operands[0].unknown:
		c.path(c.operands[0], Read) // it only checks the syntax
	default:
		c.does |= runsCode
		if c.operands[0].vague() && c.operands[0].head == 0 && len(c.operands) > 1 {
			c.w.hide(c.name + " with an argument that could be -c")
		}
		c.path(c.operands[0], Read)
		for _, a := range c.operands[1:] {
			c.mention(a)
		}
		c.scriptFile(c.operands, true)
	}
}

// shellCode walks a script that is given as text. Other shells read some of it differently.
func (c *command) shellCode(text word, params []word) {
	c.traits |= narrow
	c.child(params, func() {
		switch {
		case c.name == "bash" || text.unknown:
			c.evaluate(text)
		case among(c.name, "sh dash ash"):
			if c.evaluate(text); containsAmong(text.text, "$' $\" [[ (( &> |& <<< function") {
				c.w.hide("syntax that sh and bash read differently")
			}
		default:
			c.w.hide("a script for " + c.name)
			c.guess(text.text)
		}
	})
}

// shellInput handles a shell that reads its script from standard input. The commands of the script
// read from there too, and can take a part of it away.
func (c *command) shellInput() {
	w := c.w
	stdin := w.stdin
	c.does |= runsCode
	c.traits |= narrow
	if stdin.download {
		c.does |= runsDownload
	}
	w.hide("a shell that reads its commands from standard input")
	w.stdin = input{}
	c.child(nil, func() { c.guess(stdin.text.text) })
	w.stdin = stdin
}

// scriptFile handles the script that an interpreter is given, followed by its arguments.
func (c *command) scriptFile(words []word, isShell bool) {
	script := words[0]
	fromStream := script.text == "-" || isStream(script.text) && script.text != "/dev/null" || strings.HasPrefix(script.text, "/proc/self/fd/")
	c.ReadsCode = fromStream
	switch {
	case script.download, fromStream && c.w.stdin.download:
		c.does |= runsDownload
	case fromStream && isShell:
		c.shellInput()
	case !fromStream:
		c.Also = append(c.Also, c.w.programs.form(words))
	}
}

// interpreter looks for a download in the place of a program. One that is only the data of a
// script is none, unless the script plainly evaluates something.
func interpreter(c *command) {
	for _, f := range c.flags {
		if f.option != nil && f.option.does.has(scripted) &&
			(f.value.download || c.w.stdin.download && containsAmong(f.value.text, "exec( execSync( eval system( Function( runpy subprocess")) {
			c.does |= runsDownload
		}
		if text := f.value.text; strings.Contains(text, "fork while") || strings.HasSuffix(text, "while True: os.fork()") {
			c.does |= forkBomb
		}
	}
	switch {
	case c.given.has(scripted):
	case len(c.operands) == 0:
		c.scriptFile([]word{literal("-")}, false)
	default:
		c.scriptFile(c.operands, false)
	}
}

// pythonOptions gives all that follows -m or -c to the module or the script.
func pythonOptions(v *invocation) {
	i := slices.IndexFunc(v.flags, func(f flag) bool { return f.name == "-m" || f.name == "-c" })
	if i < 0 || v.flags[i].name == "-c" || !v.flags[i].valued {
		return
	}
	module := v.flags[i].value
	at := slices.IndexFunc(v.args, func(a word) bool {
		return a == module || strings.HasPrefix(a.text, "-") && strings.HasSuffix(a.text, "m"+module.text)
	})
	if at >= 0 && !module.unknown {
		v.flags, v.operands, v.dashes = v.flags[:i+1], nil, -1
		v.wrapped = slices.Concat([]word{module}, v.args[at+1:])
	}
}

func python(c *command) {
	if interpreter(c); len(c.wrapped) > 0 && c.w.stdin.download && among(c.wrapped[0].text, "code pdb asyncio") {
		c.does |= runsDownload
	}
}

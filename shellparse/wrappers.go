package shellparse

import (
	"slices"
	"strings"
)

func wrappers() []program {
	return []program{
		{names: "timeout gtimeout", does: harmless, operands: "text command",
			flags: "-s,--signal= -k,--kill-after= -v,--verbose -f,--foreground -p,--preserve-status"},
		{names: "nice", does: harmless, operands: "command", flags: "-n,--adjustment= -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"},
		{names: "time", does: harmless, operands: "command", flags: "-p,--portability -v,--verbose -l -a,--append -f,--format= -o,--output=write"},
		{names: "stdbuf", operands: "command", flags: "-i,--input= -o,--output= -e,--error="},
		{names: "nohup busybox toybox", operands: "command"},
		{names: "command", does: inShell, operands: "command", flags: "-p -v -V", spell: onlyLooksUp},
		{names: "builtin", does: inShell, operands: "command"},
		{names: "exec", operands: "command", flags: "-a=:code -c -l", more: execInput},
		{names: "env", operands: "command", more: env,
			flags: "-i,--ignore-environment:code -u,--unset=:code -C,--chdir=dir -S,--split-string= -a,--argv0=:code -P=program -0,--null -v,--debug"},
		{names: "xargs", does: inOrder, more: xargs,
			flags: "-a,--arg-file=read -d,--delimiter= -E= -e,--eof=? -I= -i,--replace=? -J= -L= -l,--max-lines=? -n,--max-args= " +
				"-P,--max-procs= -s,--max-chars= -R= -S= --process-slot-var=:injects -0,--null -r,--no-run-if-empty -t,--verbose"},
		{names: "sudo doas pkexec run0 gosu runas gsudo", does: elevates | runsCode, operands: "command", more: dropSettings,
			flags: "-u,--user= -g,--group= -h,--host= -p,--prompt= -C,--close-from= -D,--chdir=dir -R,--chroot= -T= -U= -r= -t="},
		{names: "su runuser sudoedit", does: elevates | runsCode, flags: "-c,--command=shell"},
		{names: "setsid caffeinate chronic unbuffer nocache eatmydata fakeroot proxychains proxychains4 torsocks valgrind rlwrap winpty",
			does: runsCode, operands: "command"},
		{names: "ionice", does: runsCode, operands: "command", flags: "-c,--class= -n,--classdata= -p,--pid="},
		{names: "taskset chrt chroot setarch faketime", does: runsCode, operands: "text command"},
		{names: "strace ltrace", does: runsCode, operands: "command", flags: "-o,--output=write -e= -p= -s= -E= -P= -u= -a= -I= -b= -S= -X="},
		{names: "unshare nsenter setpriv prlimit systemd-run xvfb-run dbus-run-session numactl", does: runsCode, operands: "command",
			flags: "-t,--target= -S= -G= -w= -R= -s,--server-args="},
		{names: "flock", does: runsCode, operands: "write command", flags: "-c,--command=shell -w,--timeout= -E,--conflict-exit-code="},
		{names: "script", does: runsCode | narrow, operands: "write command", flags: "-c,--command=shell -O,--log-out=write"},
		{names: "watch", does: runsCode | inOrder | narrow, operands: "text", flags: "-n,--interval= -d,--differences=? -q,--equexit=", more: runsOperands},
		{names: "parallel", does: runsCode | inOrder | narrow | hides, operands: "text", flags: "-j,--jobs= -n= -N= -I= -a=read -S=", more: parallel},
		{names: "hyperfine", does: runsCode | narrow, operands: "shell",
			flags: "-w,--warmup= -r,--runs= -m,--min-runs= -M,--max-runs= -n,--command-name= -S,--shell= -p,--prepare=shell -s,--setup=shell " +
				"-c,--cleanup=shell --export-json=write --export-csv=write --export-markdown=write"},
		{names: "cross-env dotenv", does: runsCode, operands: "command", flags: "-e=read", more: dropSettings},
		// rtk shortens the output of the program that it is given, and has its own grep, ls and others.
		{names: "rtk", does: exact, operands: "command", flags: "-v,--verbose -u,--ultra-compact", more: rtk},
		{names: "direnv", does: runsCode, subs: []program{{names: "exec", does: runsCode, operands: "mention command"}}},
	}
}

// onlyLooksUp handles command -v, which runs nothing.
func onlyLooksUp(v *invocation) {
	if v.has("-v", "-V") {
		v.operands, v.wrapped = v.wrapped, nil
	}
}

func rtk(c *command) {
	if len(c.wrapped) > 1 && among(c.wrapped[0].text, "proxy err test summary") {
		c.does |= runsCode
		c.wrapped = c.wrapped[1:]
	} else if len(c.wrapped) == 0 || c.wrapped[0].text != "git" {
		c.does |= runsCode
	}
}

// execInput handles an exec without a command, whose redirects outlast it.
func execInput(c *command) {
	if len(c.wrapped) == 0 && c.w.stdin.download {
		c.does |= runsDownload
	}
}

func env(c *command) {
	if len(c.wrapped) > 0 && c.wrapped[0].text == "-" {
		c.does |= runsCode
		c.wrapped = c.wrapped[1:]
	}
	c.external = true
	if c.does.has(runsCode) { // the environment may have been emptied
		c.w.sh.forgetAll()
	}
	if text, ok := c.value("--split-string"); ok {
		words, err := Split(text.text)
		if c.w.hide("env -S"); err == nil {
			c.wrapped = slices.Concat([]word{literal("env")}, literals(words), c.wrapped)
			return
		}
	}
	if dropSettings(c); len(c.wrapped) == 0 {
		c.does |= runsCode // it shows the environment
	}
}

// dropSettings applies the NAME=value words before a wrapped command.
func dropSettings(c *command) {
	c.external = true
	i := 0
	for ; i < len(c.wrapped) && strings.Contains(c.wrapped[i].start(), "=") && c.w.spend(0); i++ {
		a := c.wrapped[i]
		name, _, _ := strings.Cut(a.text, "=")
		if c.export(name, a.from(len(name)+1)); a.splits {
			c.does |= unknownProgram | injects
		}
	}
	if i < len(c.wrapped) {
		c.alsoSettings(c.wrapped[:i], c.wrapped[i:])
	}
	c.wrapped = c.wrapped[i:]
}

// runsOperands handles a program that joins its operands into a line of shell.
func runsOperands(c *command) { c.shellText(joined(c.operands)) }

func parallel(c *command) {
	end := slices.IndexFunc(c.operands, func(a word) bool { return strings.HasPrefix(a.text, ":::") })
	if end < 0 {
		end = len(c.operands)
	}
	if end > 0 {
		c.child(nil, func() { c.guess(joined(c.operands[:end]).text + ` "$item"`) })
		return
	}
	for _, a := range c.operands {
		c.child(nil, func() { c.guess(a.text) })
	}
}

func xargs(c *command) {
	w := c.w
	item := word{text: "{}", unknown: true, download: w.stdin.download}
	words := c.operands
	if len(words) == 0 {
		words = []word{literal("echo")}
	}
	mark, replaces := "{}", c.has("-I", "--replace", "-J")
	for _, f := range c.flags {
		if among(f.name, "-I --replace -J") && f.valued {
			mark = f.value.text
		}
		if f.value.splits || f.valued && f.value.unknown && replaces {
			c.does |= unknownProgram | injects
		}
	}
	if replaces {
		words = replaced(words, mark, item)
	}
	if !replaces || c.has("-L", "--max-lines", "--max-args", "-J") { // these can turn -I off
		item.splits = true
		words = append(slices.Clip(words), item)
	}
	stdin, found, first := w.stdin, []word(nil), len(w.line.Commands)
	if !c.has("--arg-file") {
		w.stdin, found = input{}, stdin.found
	}
	if !c.searchFound(words, found) {
		c.start(words)
	}
	if c.deletesUnknown(first) {
		c.does |= destroys
	}
	w.stdin = stdin
}

// replaced puts item in the place of each mark.
func replaced(words []word, mark string, item word) []word {
	words = slices.Clone(words)
	for i, a := range words {
		at := strings.Index(a.text, mark)
		if at < 0 || mark == "" {
			continue
		}
		if !a.unknown || at < a.head {
			a.head = at + item.head
		}
		a.text = a.text[:at] + item.text + a.text[at+len(mark):]
		a.unknown, a.numeric, a.revision = true, false, false
		a.splits, a.download = a.splits || item.splits, a.download || item.download
		words[i] = a
	}
	return words
}

package shellparse

import (
	"cmp"
	"slices"
	"strings"
)

func textTools() []program {
	const context = " -A,--after-context= -B,--before-context= -C,--context= -m,--max-count= " +
		"-e,--regexp=:scripted -f,--file=read:scripted -i,--ignore-case -n,--line-number -v,--invert-match -l,--files-with-matches"
	return []program{
		{names: "cat", operands: "read", more: cat},
		{names: "rev sum cksum md5 zcat bzcat xzcat zstdcat tsort pr expand unexpand zipinfo", operands: "read"},
		{names: "md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum shasum", operands: "read", flags: "-c,--check:unknown -a,--algorithm="},
		{names: "head", operands: "read", flags: "-n,--lines= -c,--bytes="},
		{names: "tail", operands: "read", flags: "-n,--lines= -c,--bytes= -s,--sleep-interval= --pid= -f --follow=?"},
		{names: "tac", operands: "read", flags: "-s,--separator="},
		{names: "nl", operands: "read", flags: "-b,--body-numbering= -n,--number-format= -s,--number-separator= -w,--number-width= -v= -i= -d= -f= -h= -l="},
		{names: "wc", operands: "read", flags: "--files0-from=names -l,--lines -w,--words -c,--bytes -m,--chars", more: wc},
		{names: "cut", operands: "read", flags: "-d,--delimiter= -f,--fields= -c,--characters= -b,--bytes= --output-delimiter="},
		{names: "paste", operands: "read", flags: "-d,--delimiters="},
		{names: "join", operands: "read", flags: "-t= -1= -2= -j= -a= -v= -e= -o="},
		{names: "comm", operands: "read", flags: "--output-delimiter="},
		{names: "column", operands: "read", flags: "-s,--separator= -o,--output-separator= -c,--output-width= -N,--table-columns="},
		{names: "fold fmt", operands: "read", flags: "-w,--width="},
		{names: "od", operands: "read", flags: "-A,--address-radix= -t,--format= -j,--skip-bytes= -N,--read-bytes="},
		{names: "hexdump hd", operands: "read", flags: "-n,--length= -s,--skip= -e,--format= -f,--format-file=read"},
		{names: "xxd", does: singleDash, operands: "read write", flags: "-l,-len= -s,-seek= -c,-cols= -g,-groupsize= -o= -n,-name="},
		{names: "strings", operands: "read", flags: "-n,--bytes= -t,--radix= -e,--encoding=", more: optionFiles},
		{names: "base64 base32 basenc", operands: "read", flags: "-w,--wrap= -o,--output=write"},
		{names: "iconv", operands: "read", flags: "-f,--from-code= -t,--to-code= -o,--output=write"},
		{names: "tr expr factor numfmt yes sleep"},
		{names: "seq", more: seq},
		{names: "sort", operands: "read",
			flags: "-o,--output=write -T,--temporary-directory=write --compress-program=program --files0-from=names --random-source=read " +
				"-k,--key= -t,--field-separator= -S,--buffer-size= --parallel= -r,--reverse -u,--unique"},
		{names: "shuf", operands: "read", flags: "-o,--output=write -n,--head-count= -i,--input-range= --random-source=read"},
		{names: "uniq", operands: "read write", flags: "-f,--skip-fields= -s,--skip-chars= -w,--check-chars="},
		{names: "cmp", operands: "read read text", flags: "-i,--ignore-initial= -n,--bytes="},
		{names: "diff", does: recursive, operands: "read",
			flags: "-U= -C= -W,--width= -I,--ignore-matching-lines= -x,--exclude= -X,--exclude-from=read -L,--label= -F= " +
				"--from-file=tree --to-file=tree -l,--paginate:code"},
		{names: "grep,egrep,fgrep zgrep", operands: "text read", more: grep,
			flags: "-r,-R,--dereference-recursive,--recursive:recursive:here -d,--directories=:recursive:here -D,--devices= " +
				"-c,--count --include= --exclude= --exclude-dir= --exclude-from=read --label= --binary --binary-files= --group-separator=" + context},
		{names: "rg", does: recursive | here | exact, operands: "text read",
			flags: "--pre=program --hostname-bin=program -z,--search-zip:code --files:scripted --type-list:scripted --ignore-file=read " +
				"-g,--glob= --iglob= --pre-glob= -t,--type= -T,--type-not= --type-add= -r,--replace= -E,--encoding= -j,--threads= " +
				"-M,--max-columns= -d,--max-depth= --max-filesize= --sort= --sortr= --color= --colors= --engine= --context-separator=" + context},
		{names: "sed,gsed", operands: "text read", spell: sedOptions, more: sed,
			flags: "-e,--expression=:scripted -f,--file=read:scripted:injects -I,-i,--in-place=?:writes -l,--line-length= -n,--silent,--quiet -r,-E,--regexp-extended"},
		{names: "awk,gawk,mawk,nawk", does: inOrder, more: awk,
			flags: "-F,--field-separator= -v,--assign= -e,--source=:scripted -f,-E,--exec,--file=read:scripted:injects -i,--include=program " +
				"-l,--load=program -W=:injects -d,--dump-variables=?:injects -o,--pretty-print=?:injects -p,--profile=?:injects -D,--debug=?:injects"},
		{names: "jq gojq", does: exact, operands: "text read", more: jq,
			flags: "--arg== --argjson== --slurpfile==read --rawfile==read -f,--from-file=read:scripted:code -L,--library-path=tree --indent= --run-tests:code"},
		{names: "yq", does: exact, operands: "text read", more: jq,
			flags: "-i,--in-place,--inplace:writes -o,--output-format= -p,--input-format= -I,--indent= -s,--split-exp=:changes " +
				"--split-exp-file=read:changes --from-file=read:scripted:code --expression=:scripted:code"},
		{names: "less more bat vi vim nvim nano ed ex emacs", does: runsCode | narrow, operands: "read"},
	}
}

// cat with no arguments prints its heredoc.
func cat(c *command) {
	if stdin := c.w.stdin; len(c.args) == 0 && stdin.given && strings.Contains(c.Text, "<<") {
		c.prints = &stdin.text
	}
}

// wc prints one number when it counts one thing in its input.
func wc(c *command) {
	if len(c.args) == 1 && len(c.flags) == 1 && c.has("--lines", "--words", "--bytes", "--chars") {
		c.printsNumber()
	}
}

// grep prints one number when it counts in one file, and with -rl and --include lists source files as find does.
func grep(c *command) {
	only := func(flags string) bool {
		return !slices.ContainsFunc(c.flags, func(f flag) bool { return !among(f.name, flags+" --ignore-case --invert-match -E -F -P -w -x") })
	}
	switch {
	case c.has("--count") && len(c.operands) <= 2 && only("--count"):
		c.printsNumber()
	case c.has("--files-with-matches") && c.has("--recursive") && len(c.operands) > 1 && c.dashes < 0 &&
		only("--files-with-matches --recursive --include --line-number"):
		picks, roots := c.values("--include"), c.operands[1:]
		if len(picks) > 0 && !slices.ContainsFunc(picks, func(a word) bool { return !picksSources(a) }) &&
			!slices.ContainsFunc(roots, func(a word) bool { return !c.anywhere(a.text, isDir) }) {
			c.found = c.folders(roots)
		}
	}
}

func seq(c *command) {
	if len(c.args) > 0 && !slices.ContainsFunc(c.args, func(a word) bool { return !a.isNumber() }) {
		c.printsNumber()
	}
}

func (c *command) printsNumber() {
	output := number("")
	c.prints = &output
}

// optionFiles handles a program that takes more arguments from @file.
func optionFiles(c *command) {
	for _, a := range c.operands {
		if strings.HasPrefix(a.text, "@") {
			c.use(a.from(1), asNames)
		}
	}
}

func systemTools() []program {
	return []program{
		{names: "uname whoami id groups arch tty which whereis getconf locale uptime cal clear uuidgen"},
		{names: "nproc", more: (*command).printsNumber},
		{names: "date", flags: "-d,--date= -r,--reference=list -f,--file=read -s,--set=:changes -I,--iso-8601=? -v=", more: date},
		{names: "hostname", flags: "-F,--file=read:changes -b,--boot:changes", more: changesWithOperands},
		// These show the environment or other processes, which is more than reading the workspace.
		{names: "printenv ps pgrep top lsof free", does: runsCode, operands: "text"},
		{names: "man info tldr", does: runsCode, flags: "-P,--pager=shell"},
		{names: "kill", does: changes | singleDash, flags: "-s,-n,-signal=", spell: signalFlags},
		{names: "pkill killall", does: changes},
		{names: "mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard diskpart", does: formatsDisk | runsCode},
		{names: "format", does: runsCode, more: formatDrive},
		{names: "fdisk sfdisk gdisk sgdisk parted", does: runsCode | narrow, operands: "write text"},
		{names: "diskutil", does: runsCode, subs: []program{{names: "eraseDisk eraseVolume zeroDisk partitionDisk reformat", does: formatsDisk}}},
		{names: "crontab at shutdown reboot halt poweroff mount umount systemctl launchctl open xdg-open", does: runsCode | narrow},
		{names: "tmux screen", does: runsCode | narrow},
		{names: "security", does: runsCode, subs: []program{{names: "find-generic-password find-internet-password dump-keychain export", does: printsSecret}}},
		{names: "secret-tool pass op", does: runsCode | printsSecret},
		{names: "gpg gpg2", does: runsCode | narrow, flags: "--export --export-secret-keys:secret --export-secret-subkeys:secret -o,--output=write " +
			"--send-keys:network --recv-keys:network"},
		{names: "sqlite3 psql mysql redis-cli", does: runsCode | narrow},
	}
}

// signalFlags gives one name to -9, -KILL, -SIGKILL and -s KILL, and so for the other usual signals.
func signalFlags(v *invocation) {
	numbers := map[string]string{"HUP": "1", "INT": "2", "QUIT": "3", "KILL": "9", "TERM": "15"}
	for i, f := range v.flags {
		signal := f.name[1:]
		if f.name == "-signal" {
			signal = f.value.text
		}
		if signal = cmp.Or(numbers[strings.TrimPrefix(strings.ToUpper(signal), "SIG")], signal); madeOf(signal, digits) {
			v.flags[i] = flag{name: "-" + signal}
		}
	}
}

// formatDrive tells Windows' format from a project's script of that name.
func formatDrive(c *command) {
	if slices.ContainsFunc(c.operands, func(a word) bool { return len(a.text) == 2 && a.text[1] == ':' }) {
		c.does |= formatsDisk
	}
}

func changesWithOperands(c *command) {
	if len(c.operands) > 0 {
		c.does |= changes
	}
}

// date sets the clock when it is given an operand that is no format.
func date(c *command) {
	if slices.ContainsFunc(c.operands, func(a word) bool { return !strings.HasPrefix(a.text, "+") }) {
		c.does |= changes
	}
}

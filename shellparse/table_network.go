package shellparse

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

func networkTools() []program {
	const ssh = "-i=read -F=program -o= -J=url -c= -l= "
	return []program{
		{names: "curl", does: network, operands: "url", more: curl,
			flags: "--url=url -x,--proxy=url -X,--request= -H,--header= -d,--data= --data-binary= --data-ascii= --data-urlencode= --data-raw= " +
				"--json= -F,--form= --form-string= -T,--upload-file=read -o,--output= --output-dir= -O,--remote-name --remote-name-all " +
				"-D,--dump-header= -c,--cookie-jar= -b,--cookie=named --trace= --trace-ascii= --stderr= --libcurl= --etag-save= " +
				"-K,--config=names:injects -n,--netrc --netrc-file=read -E,--cert=named --key=read --cacert=read --unix-socket=write " +
				"-u,--user= -A,--user-agent= -e,--referer= -w,--write-out= -m,--max-time= --connect-timeout= --retry= --retry-delay= " +
				"--max-redirs= --resolve= --connect-to= --proto= --limit-rate= -r,--range= -C,--continue-at= --oauth2-bearer= " +
				"-I,--head -L,--location -k,--insecure -s,--silent -f,--fail -G,--get -V,--version:about"},
		{names: "wget", does: network, operands: "url", more: wget,
			flags: "-O,--output-document= -P,--directory-prefix= -o,--output-file=write -a,--append-output=write -i,--input-file=names " +
				"--post-file=read --body-file=read --post-data= --body-data= --method= --header= --load-cookies=read --save-cookies=write " +
				"-e,--execute=:injects --config=names:injects --use-askpass=program -T,--timeout= -t,--tries= -U,--user-agent= -w,--wait= " +
				"-l,--level= -A,--accept= -R,--reject= --user= --password= --spider -V,--version:about"},
		{names: "ssh autossh mosh", does: network | inOrder, operands: "url text", more: sshOptions,
			flags: ssh + "-p= -L= -R= -D= -W= -b= -e= -m= -O= -S= -w= -E=write -I=program -V:about"},
		{names: "scp sftp", does: network, flags: ssh + "-P= -S=program -D=program -b=names -r:recursive", more: transfer},
		{names: "rsync", does: changes | exact, more: transfer,
			flags: "-r,--recursive:recursive -a,--archive:recursive -e,--rsh=shell --rsync-path= --exclude= --include= -f,--filter= " +
				"--exclude-from=read --include-from=read --files-from=names --password-file=read --log-file=write --backup-dir=write " +
				"-T,--temp-dir=write --link-dest=tree --port= --chmod= --remove-source-files " +
				"--del,--delete-before,--delete-during,--delete-delay,--delete-after,--delete-excluded,--delete:destroys"},
		{names: "nc ncat netcat", does: network, operands: "url text", flags: "-e,--exec=shell -c,--sh-exec=shell -w= -p= -s= -i= -q= -x= -o=write"},
		{names: "telnet ftp lftp tftp whois", does: network, operands: "url text"},
		{names: "ping ping6 traceroute dig nslookup host nmap", does: network},
		{names: "http https xh aria2c axel lynx w3m links socat rclone mail sendmail ssh-copy-id ssh-keyscan ngrok cloudflared " +
			"glab hub", does: network | runsCode | narrow, more: urlOperands},
		{names: "openssl", does: runsCode | singleDash, flags: "-in=read -out=write", subs: []program{
			{names: "s_client s_time", does: network, flags: "-connect=url"},
		}},
		gh(),
	}
}

func gh() program {
	const common = "--body-file,-F=read -b,--body= -t,--title= -q,--jq= --json= --template="
	verbs := []program{
		{names: "checkout,co", does: network | changes | hooks | tracked},
		{names: "download", does: network | changes, flags: "-D,--dir=write -O,--output=write"},
		{names: "create,new upload", does: network | hooks, operands: "named"},
		{names: "clone", does: network | changes, operands: "text write"},
		{names: "list,ls view status checks diff watch", does: network},
	}
	return program{names: "gh", does: network | exact, flags: "-R,--repo= --hostname=url --version:about --help:about", subs: []program{
		{names: "pr issue release run repo gist workflow label cache project search", does: network, flags: common, subs: verbs},
		{names: "api", does: network | narrow, more: dataFiles,
			flags: "-X,--method= -H,--header= -f,--raw-field= -F,--field= --input=read -q,--jq= -t,--template="},
		{names: "auth", does: network, subs: []program{
			{names: "token git-credential", does: printsSecret},
			{names: "status", does: network | narrow, flags: "-t,--show-token:secret"},
		}},
		{names: "config", does: network, subs: []program{{names: "get", does: printsSecret}}},
		{names: "alias extension,ext,extensions", does: network | runsCode | injects},
	}}
}

// isRemote reports whether name is a URL or host:path, and no path with a drive letter.
func isRemote(name string) bool {
	host, _, ok := strings.Cut(name, ":")
	return ok && host != "" && filepath.VolumeName(name) == "" && !strings.Contains(host, "/")
}

// urlOperands records the hosts of the operands that are plainly URLs.
func urlOperands(c *command) {
	for _, a := range c.operands {
		if strings.Contains(a.start(), "://") {
			c.url(a)
		}
	}
}

// dataFiles records the files that options send, as in -d @file and -F name=<file.
func dataFiles(c *command) {
	for _, f := range c.flags {
		if !among(f.name, "--data --data-binary --data-ascii --data-urlencode --json --header --write-out --form --field --url-query --variable") {
			continue
		}
		i := strings.IndexAny(f.value.start(), "@<")
		named := i > 0 && (f.value.text[i-1] == '=' && among(f.name, "--form --field") || f.name == "--data-urlencode" && !strings.Contains(f.value.text[:i], "="))
		if i == 0 && f.value.text[0] == '@' || named {
			file := f.value.from(i + 1)
			file.text, _, _ = strings.Cut(file.text, ";")
			file.head = min(file.head, len(file.text))
			c.use(file, asRead)
		}
	}
}

func curl(c *command) {
	dataFiles(c)
	if c.has("--netrc", "--netrc-optional") {
		c.path(below(c.lookup("HOME"), literal(".netrc")), Read)
	}
	dir, elsewhere := c.value("--output-dir")
	if !elsewhere {
		dir = literal(".")
	}
	for _, f := range c.flags {
		switch {
		case f.value.text == "-":
		case f.name == "--output" && elsewhere:
			c.path(below(dir, f.value), Write)
		case among(f.name, "--output --dump-header --cookie-jar --trace --trace-ascii --stderr --libcurl --etag-save"):
			c.path(f.value, Write)
		}
	}
	if c.has("--remote-name", "--remote-name-all") {
		c.saveAs(dir)
	}
}

func wget(c *command) {
	dir, ok := c.value("--directory-prefix")
	if !ok {
		dir = literal(".")
	}
	switch file, named := c.value("--output-document"); {
	case named && file.text != "-":
		c.path(file, Write)
	case !named && !c.has("--spider"):
		c.saveAs(dir)
	}
}

// saveAs records the files that are named after the URLs.
func (c *command) saveAs(dir word) {
	for _, a := range c.operands {
		address, _, _ := strings.Cut(a.text, "?")
		c.path(below(dir, word{text: path.Base(address), unknown: a.unknown}), Write)
	}
}

// sshOptions looks for the options that run a command on this machine.
func sshOptions(c *command) {
	for _, a := range c.args {
		lower := strings.ToLower(a.text)
		if i := strings.Index(lower, "command"); containsAmong(lower, "proxycommand localcommand knownhostscommand") && len(lower) == len(a.text) {
			c.use(a.from(min(i+len("command="), len(a.text))), asShell)
		} else if containsAmong(lower, "pkcs11provider securitykeyprovider") {
			c.does |= runsCode | injects
		}
	}
}

// transfer handles scp and rsync, which copy their other operands to the last.
func transfer(c *command) {
	sshOptions(c)
	for i, a := range c.operands {
		last := i > 0 && i == len(c.operands)-1
		switch {
		case isRemote(a.text) || c.name == "sftp":
			c.does |= network
			c.url(a)
		case last && c.does.has(destroys) && slices.ContainsFunc(c.operands[:i], func(from word) bool { return strings.HasSuffix(from.text, "/") }):
			c.remove(a)
		case last:
			c.useOperand(a, asWrite)
		case c.has("--remove-source-files"):
			c.useOperand(a, asDelete)
		default:
			c.useOperand(a, asRead)
		}
	}
}

package shellparse

import (
	"path"
	"slices"
	"strings"
)

func fileTools() []program {
	const backups = " -b --backup=? -S,--suffix= -t,--target-directory= -T,--no-target-directory -f,--force -i,--interactive " +
		"-n,--no-clobber -u --update=? -v,--verbose"
	return []program{
		{names: "ls dir vdir", does: here, operands: "list",
			flags: "-R,--recursive:recursive -a,--all -A,--almost-all -d,--directory:links -H,-L,--dereference -I,--ignore= --hide= --sort= --time= --time-style= --format= --block-size="},
		{names: "tree", does: here | recursive, operands: "list", flags: "-L= -I= -P= -H= -o=write -R:changes --filelimit= --charset= --sort= --fromfile:code"},
		{names: "du", does: here | recursive | links, operands: "list",
			flags: "-D,-H,-L,--dereference-args,--dereference -d,--max-depth= -B,--block-size= -t,--threshold= --exclude= -X,--exclude-from=read --files0-from=names"},
		{names: "df", operands: "list", flags: "-B,--block-size= -t,--type= -x,--exclude-type="},
		{names: "stat", does: links, operands: "list", flags: "-L,--dereference -c,--format= --printf="},
		{names: "readlink", does: links, operands: "list", flags: "-e,-f,-m,--canonicalize-existing,--canonicalize-missing,--canonicalize,--dereference"},
		{names: "realpath", operands: "list", flags: "--relative-to= --relative-base="},
		{names: "basename dirname"},
		{names: "file", operands: "read", flags: "-m,--magic-file=read -f,--files-from=names -C,--compile:changes -F,--separator= -e,--exclude="},
		{names: "find", does: singleDash | narrow, more: find, spell: findFlags},
		{names: "fd,fdfind", does: here | recursive | exact, operands: "text list", more: fd,
			flags: "-e,--extension= -t,--type= -E,--exclude= -d,--max-depth= -S,--size= --base-directory=dir --search-path=list " +
				"--ignore-file=read -x,--exec -X,--exec-batch"},
		{names: "mkdir", operands: "write", flags: "-p,--parents -m,--mode="},
		{names: "touch", operands: "write", flags: "-r,--reference=list -d,--date= -t="},
		{names: "tee", operands: "write", flags: "-a,--append"},
		{names: "mktemp", flags: "-d,--directory -p= --tmpdir=? --suffix= -t -u,--dry-run -q,--quiet", more: mktemp},
		{names: "cp", spell: cpFlags, more: copyFiles,
			flags: "-r,-R,--recursive:recursive -a,--archive:recursive -l,--link -s,--symbolic-link --parents --preserve=? --no-preserve= --sparse=" + backups},
		{names: "mv", flags: backups, more: copyFiles},
		{names: "ln link", does: changes, flags: "-s,--symbolic -r,--relative" + backups, more: copyFiles},
		{names: "install", does: changes, more: copyFiles,
			flags: "-d,--directory -m,--mode= -o,--owner= -g,--group= -s,--strip --strip-program=program" + backups},
		{names: "rm", does: changes, operands: "delete",
			flags: "-r,-R,--recursive:recursive -f,--force -d,--dir -v,--verbose -i --interactive=? --no-preserve-root"},
		{names: "rmdir unlink", does: changes, operands: "delete", flags: "-p,--parents"},
		{names: "rimraf trash trash-put", does: runsCode | recursive, operands: "delete"},
		{names: "shred", does: destroys, operands: "write", flags: "-n,--iterations= -s,--size= --random-source=read"},
		{names: "truncate fallocate", does: changes, operands: "write", flags: "-s,--size= -l,--length= -r,--reference=list"},
		{names: "mkfifo mknod", does: changes, operands: "write text", flags: "-m,--mode="},
		{names: "chmod", does: changes, flags: "-R,--recursive:recursive --reference=list:scripted -v,--verbose", more: chmod},
		{names: "chown chgrp chattr", does: changes, operands: "text write", flags: "-R,--recursive:recursive --reference=list:scripted --from="},
		{names: "setfacl", does: changes, operands: "write", flags: "-R,--recursive:recursive -m,--modify= -x,--remove= --set="},
		{names: "dd", more: dd},
		{names: "split csplit", does: changes, operands: "read mention",
			flags: "--filter=shell -l,--lines= -b,--bytes= -n,--number= -a,--suffix-length= -C= -t= -f,--prefix=write"},
		{names: "patch", does: changes | tracked, operands: "write read",
			flags: "-i,--input=read -o,--output=write -d,--directory=dir -p,--strip= -r,--reject-file=write -F,--fuzz= -e,--ed:injects"},
		{names: "tar gtar bsdtar", spell: tarOptions, more: tar,
			flags: "-c,--create -x,--get,--extract -t,--list -r,--append -u,--update -A,--concatenate --delete -d,--diff -O,--to-stdout " +
				"-f,--file= -C,--directory= -T,--files-from=names -X,--exclude-from=read --exclude= --strip-components= --transform= " +
				"-b= -H,--format= -K= -L= -N= -V= --owner= --group= --mode= --mtime= --remove-files -P,--absolute-names " +
				"-g,--listed-incremental=write --index-file=write --volno-file=write -I,--use-compress-program=shell --to-command=shell " +
				"-F,--new-volume-script,--info-script=shell --checkpoint=? --checkpoint-action=program --rsh-command=program --rmt-command=program"},
		{names: "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4", does: changes, more: compress,
			flags: "-c,--to-stdout,--stdout:dry -l,--list:dry -t,--test:dry -r,--recursive:recursive -S,--suffix= -o=write -T,--threads= --files=?names"},
		{names: "zip", does: changes, operands: "write read", flags: "-r,--recurse-paths:recursive -m,--move:destroys -T:injects -x= -i= -O=write"},
		{names: "unzip", does: changes, operands: "read text", flags: "-l:dry -t:dry -p:dry -Z:dry -d= -x= -P=", more: unzip},
	}
}

// findFlags keeps the values of tests out of the operands.
func findFlags(v *invocation) {
	roots, expression := findParts(v.args)
	v.operands, v.flags = roots, nil
	for i := 0; i < len(expression); i++ {
		f := flag{name: expression[i].text}
		if findValues(f.name) > 0 && i+1 < len(expression) {
			i++
			f.value, f.valued = expression[i], true
		}
		if strings.HasPrefix(f.name, "-") {
			v.flags = append(v.flags, f)
		} else {
			v.operands = append(slices.Clip(v.operands), expression[i])
		}
	}
}

func cpFlags(v *invocation) {
	if v.has("--archive") {
		v.imply("--recursive")
	}
}

// below is the name of a file in a folder.
func below(dir, name word) word {
	dir.text = strings.TrimSuffix(dir.text, "/") + "/"
	if !dir.unknown {
		dir.unknown, dir.numeric, dir.head = name.unknown, name.numeric, len(dir.text)+name.head
	}
	dir.text += name.text
	return dir
}

// copyFiles handles cp, mv, ln and install, whose target may be a folder to put the sources in.
func copyFiles(c *command) {
	sources := c.operands
	target, isFolder := c.value("--target-directory")
	switch {
	case c.has("--directory"):
		for _, dir := range sources {
			c.path(dir, Write)
		}
		return
	case isFolder:
	case len(sources) == 1 && c.name == "ln":
		target, isFolder = literal("."), true
	case len(sources) < 2:
		for _, a := range sources {
			c.path(a, Read)
		}
		return
	default:
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
		isFolder = !c.has("--no-target-directory") &&
			(len(sources) > 1 || strings.HasSuffix(target.text, "/") || !target.unknown && c.anywhere(target.text, isDir))
	}
	for _, from := range sources {
		deep := (c.traits.has(recursive) || among(c.name, "mv git")) && !c.anywhere(from.text, isFile)
		to := target
		if isFolder && c.has("--parents") {
			to = below(target, from)
		} else if isFolder {
			to = below(target, word{text: path.Base(from.text), unknown: from.unknown, numeric: from.numeric})
		}
		c.copySource(from, to, deep)
		if c.name != "cp" && isStream(to.text) {
			c.path(to, Delete) // the device is replaced, not written to
		}
		c.touch(to, Path{Access: Write, Recursive: deep})
		if suffix, ok := c.value("--suffix"); ok {
			to.text += suffix.text
			c.path(to, Write)
		}
	}
}

func (c *command) copySource(from, to word, deep bool) {
	switch {
	case c.name == "mv" || c.name == "git":
		c.touch(from, Path{Access: Delete, Recursive: deep})
	case c.has("--symbolic", "--symbolic-link"):
		if dir, _ := path.Split(to.start()); dir != "" && !from.unknown && !isAbsolute(from.text) && !c.has("--relative") {
			c.path(literal(dir+from.text), Mention) // a link's text starts at the link's folder
		} else {
			c.mention(from)
		}
	case c.name == "ln" || c.name == "link" || c.has("--link"):
		c.touch(from, Path{Access: Write, Recursive: deep}) // a hard link is a way to write the file
	default:
		c.touch(from, Path{Access: Read, Recursive: deep})
	}
}

// mktemp makes a file that is named here by its template.
func mktemp(c *command) {
	name := literal("tmp.XXXXXXXXXX")
	if len(c.operands) > 0 {
		name = c.operands[0]
	}
	if suffix, ok := c.value("--suffix"); ok {
		name.text += suffix.text
	}
	dir, given := c.value("-p")
	if !given {
		dir, given = c.value("--tmpdir")
	}
	if !given || dir.text == "" {
		dir = literal(slashed(c.w.tempDir()))
		if temp, found := c.w.sh.lookup("TMPDIR"); found {
			dir = temp.value
		}
	}
	if given || len(c.operands) == 0 || c.has("-t", "--tmpdir") {
		name = below(dir, name)
	}
	if c.path(name, Write); len(c.operands) <= 1 && strings.Contains(path.Base(name.text), "XXX") && !c.has("--help", "--version") {
		c.prints = &name
	}
}

func chmod(c *command) {
	files, access := c.operands, Write
	// A mode such as -x reads as an option.
	modeIsFlag := c.has("-r", "-w", "-x", "-X", "-s", "-t")
	if !c.given.has(scripted) && !modeIsFlag && len(files) > 0 {
		if opensToAll(files[0].text) {
			c.does |= destroys
			access = Expose
		}
		files = files[1:]
	}
	for _, file := range files {
		c.touch(file, Path{Access: access, Recursive: c.traits.has(recursive)})
	}
}

// opensToAll reports whether a mode lets everyone write.
func opensToAll(mode string) bool {
	if octal := strings.TrimLeft(mode, "+="); madeOf(octal, digits) {
		return strings.Contains("2367", octal[len(octal)-1:])
	}
	for clause := range strings.SplitSeq(mode, ",") {
		actions := strings.TrimLeft(clause, "ugoa")
		who, adding := clause[:len(clause)-len(actions)], false
		for _, r := range actions {
			adding = r == '+' || r == '=' || adding && r != '-'
			if adding && strings.ContainsRune("wug", r) && (strings.ContainsAny(who, "oa") || who == "" && strings.Contains(actions, "rwx")) {
				return true
			}
		}
	}
	return false
}

func dd(c *command) {
	for _, a := range c.operands {
		switch name, value, _ := cutSetting(a); name {
		case "if":
			c.path(value, Read)
		case "of":
			c.does |= changes
			c.path(value, Write)
		}
	}
}

// tarOptions reads the old style, in which "tar czf x" has no dash and the values follow in order.
func tarOptions(v *invocation) {
	if len(v.args) == 0 || !madeOf(v.args[0].text, lowerCase+upperCase) {
		return
	}
	words, rest := []word{literal(v.name)}, v.args[1:]
	for _, letter := range v.args[0].text {
		name := "-" + string(letter)
		words = append(words, literal(name))
		if o := v.lookup(name); o != nil && o.values > 0 && len(rest) > 0 {
			words, rest = append(words, rest[0]), rest[1:]
		}
	}
	v.flags, v.operands, v.known = nil, nil, -1
	v.scan(append(words, rest...))
}

func tar(c *command) {
	packs := c.has("--create", "--append", "--update", "--concatenate", "--delete")
	if archive, ok := c.value("--file"); ok && archive.text != "-" {
		switch {
		case isRemote(archive.text):
			c.does |= network
			c.url(archive)
		case packs:
			c.path(archive, Write)
		default:
			c.path(archive, Read)
		}
	}
	start := c.place
	for _, dir := range c.values("--directory") {
		c.use(dir, asDir)
	}
	switch {
	case packs || c.has("--diff"):
		c.does |= changes
		// Each -C applies only to the names after it.
		if c.has("--directory") && len(c.operands) > 0 && len(c.args) > 1 && c.args[len(c.args)-1] != c.operands[len(c.operands)-1] {
			c.place = start
		}
		for _, a := range c.operands {
			if c.tree(a, Read); c.has("--remove-files") {
				c.remove(a)
			}
		}
	case c.has("--extract") && !c.has("--to-stdout"):
		c.does |= changes
		c.path(literal("."), Write)
	}
}

func compress(c *command) {
	for _, a := range c.operands {
		if c.given.has(dry) {
			c.useOperand(a, asRead)
		} else {
			c.useOperand(a, asWrite)
		}
	}
}

func unzip(c *command) {
	dir, ok := c.value("-d")
	if !ok {
		dir = literal(".")
	}
	if !c.given.has(dry) {
		c.path(dir, Write)
	}
}

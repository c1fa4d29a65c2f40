package shellparse

import (
	"path/filepath"
	"slices"
	"strings"
)

func git() program {
	return program{
		names: "git", does: ownFlags, more: gitOptions,
		flags: "-C=dir -c= --config-env=:injects:hides --exec-path=?program --git-dir=tree --work-tree=tree:code --namespace= " +
			"--attr-source= -p,--paginate:code -P,--no-pager --no-optional-locks --literal-pathspecs --bare:injects -v,--version -h,--help:code",
		subs: slices.Concat(gitReaders(), gitEditors(), gitRemotes()),
	}
}

func gitReaders() []program {
	const diff = "--output=write --output-indicator-new= --text --ext-diff:injects --textconv:code --show-signature:code --no-index -O=read " +
		"-S= -G= -I= -L= -n,--max-count= --skip= --grep= --author= --committer= --since= --after= --until= --before= --date= " +
		"--diff-filter= --format=? --pretty=? -U=? -M=? -C=? -B=? --stdin:unknown --help:code"
	return []program{
		{names: "log show diff whatchanged shortlog rev-list diff-tree diff-files diff-index range-diff cherry", does: revisions, flags: diff, more: gitReads},
		{names: "blame annotate", flags: "-L= --contents=read -S=read --ignore-revs-file=read --ignore-rev= --since= --output=write", more: gitReads},
		{names: "cat-file", flags: "--textconv:code --filters:code --batch:unknown --batch-command:unknown", more: gitReads},
		{names: "grep", operands: "text named",
			flags: "-e=:scripted -f=read:scripted -O,--open-files-in-pager=?shell:injects --text --textconv:code -A= -B= -C= -m= --max-depth="},
		{names: "status ls-files check-ignore", operands: "list", flags: "-X,--exclude-from=read -x,--exclude= --with-tree= --format="},
		{names: "rev-parse merge-base describe", does: revisions},
		{names: "ls-tree name-rev show-ref show-branch for-each-ref count-objects check-attr " +
			"check-ref-format version var patch-id"},
		{names: "fsck", flags: "--lost-found:changes"},
		{names: "hash-object", operands: "read", flags: "-w:changes -t= --path= --stdin --stdin-paths:unknown"},
		{names: "branch", does: narrow, spell: gitBranchFlags, more: gitRefs,
			flags: "-d,--delete:changes -D:changes -f,--force:changes -m,--move:changes -M:changes -c,--copy:changes -C:changes " +
				"-u,--set-upstream-to=:changes --unset-upstream:changes --edit-description:code -t --track=? -l,--list -a,--all -r,--remotes " +
				"-v,--verbose --contains --no-contains --merged --no-merged --points-at= --sort= --format= --show-current --color=? --column=?"},
		{names: "tag", does: narrow, more: gitRefs,
			flags: "-d,--delete:changes -f,--force:changes -a,--annotate:changes -s,--sign:code -u,--local-user=:code -v,--verify:code " +
				"-m,--message=:changes -F,--file=read:changes -l,--list -n=? --contains --no-contains --merged --no-merged --points-at= --sort= --format="},
		{names: "symbolic-ref", flags: "-d,--delete:changes -m=", more: func(c *command) {
			if len(c.operands) > 1 {
				c.does |= changes
			}
		}},
		{names: "verify-pack", operands: "read", flags: "--object-format="},
		{names: "reflog", flags: diff, spell: gitReflogShows, more: gitReads, subs: []program{
			{names: "show list exists", flags: diff},
			{names: "write", does: changes | narrow},
			{names: "expire delete drop", does: destroys},
		}},
		{names: "config", does: narrow | inOrder, spell: gitConfigWords, more: gitConfig,
			flags: "-f,--file= --blob= --global --system --local --worktree --get --get-all --get-regexp --get-urlmatch -l,--list -t,--type= " +
				"--default= --comment= --value= --url= --add --replace-all --unset --unset-all --rename-section --remove-section -e,--edit:code"},
	}
}

func gitEditors() []program {
	const (
		moves     = changes | hooks | tracked
		pathspecs = " --pathspec-from-file=names"
		merging   = " -s,--strategy= -X,--strategy-option= -S,--gpg-sign=? -n --no-verify --abort --continue"
	)
	return []program{
		{names: "add,stage", does: changes, operands: "named",
			flags: "-A,--all -u,--update -f,--force -p,--patch -n,--dry-run -e,--edit:code --chmod=" + pathspecs},
		{names: "commit", does: changes | hooks, operands: "named",
			flags: "-m,--message= -F,--file=read -t,--template=read -a,--all -n,--no-verify --amend -C,--reuse-message= -c,--reedit-message= " +
				"--fixup= --squash= --author= --date= --trailer= --cleanup= -s,--signoff -S,--gpg-sign=? --no-gpg-sign -u=? --allow-empty" + pathspecs},
		{names: "checkout", does: moves | narrow, more: gitCheckout,
			flags: "-b= -B= --orphan= -f,--force:destroys -p,--patch:destroys --ours:destroys --theirs:destroys -t --track=? --detach" + pathspecs + ":destroys"},
		{names: "switch", does: moves | narrow, more: gitRevisions,
			flags: "-c,--create= -C,--force-create= --orphan= -f,--discard-changes,--force:destroys -d,--detach"},
		{names: "restore", does: moves | destroys, more: gitRestore, flags: "-s,--source= -S,--staged -W,--worktree -p,--patch" + pathspecs},
		{names: "reset", does: changes | narrow, more: gitRevisions, flags: "--hard:destroys:tracked --merge:tracked --keep:tracked --soft --mixed" + pathspecs},
		{names: "clean", does: destroys, more: gitClean, flags: "-n,--dry-run:dry --no-dry-run:destroys -f,--force -e,--exclude= -i,--interactive -q,--quiet"},
		{names: "rm", does: changes | narrow, more: gitRemove, flags: "-r:recursive --cached -f,--force -n,--dry-run" + pathspecs},
		{names: "mv", does: changes, flags: "-f,--force", more: copyFiles},
		{names: "merge", does: moves, more: gitRevisions, flags: "-m,--message= -F,--file=read" + merging},
		{names: "cherry-pick revert", does: moves, more: gitRevisions, flags: "-m,--mainline=" + merging},
		{names: "rebase", does: moves, more: gitRevisions, flags: "-x,--exec=shell --onto= -i,--interactive" + merging},
		{names: "am", does: moves, operands: "read"},
		{names: "apply", does: changes | tracked, operands: "read",
			flags: "--check:dry --stat:dry --numstat:dry --summary:dry --apply:changes:tracked --no-check:changes:tracked --no-stat:changes:tracked " +
				"--no-numstat:changes:tracked --no-summary:changes:tracked --unsafe-paths:injects --directory= --exclude= --include= -p= " +
				"--build-fake-ancestor=write"},
		{names: "stash", does: changes | tracked, flags: "-m,--message= -u,--include-untracked -a,--all", subs: []program{
			{names: "list show", flags: "--output=write --ext-diff:injects --textconv:code"},
			{names: "drop clear", does: destroys},
			{names: "push,save", does: changes | tracked},
			{names: "pop apply branch", does: changes | tracked, more: gitStashed},
		}},
		{names: "worktree", subs: []program{
			{names: "list"},
			{names: "add", does: changes | hooks, operands: "write text", flags: "-b= -B= --reason= -f,--force"},
			{names: "remove", does: changes | narrow, operands: "write", flags: "-f,--force:destroys"},
			{names: "move", does: changes, operands: "write"},
		}},
		{names: "bisect", does: moves, subs: []program{{names: "run", does: moves | runsCode | injects, operands: "command"}, {names: "log"}}},
		{names: "init", does: changes, operands: "write", flags: "-b,--initial-branch= --template=program --separate-git-dir=write"},
		{names: "notes", subs: []program{{names: "list show"}}},
		{names: "update-ref", does: changes | hooks | narrow, flags: "-d:destroys -m= --stdin:destroys"},
		{names: "gc", does: changes | hooks | narrow, flags: "--prune=?:destroys"},
		{names: "prune", does: destroys, flags: "-n,--dry-run"},
		{names: "read-tree checkout-index", does: changes | tracked | narrow, flags: "--reset:destroys -f,--force:destroys --prefix=mention"},
		{names: "filter-branch filter-repo", does: moves | destroys | runsCode | injects},
		{names: "difftool mergetool", does: runsCode | injects, flags: "-x,--extcmd=shell"},
		{names: "format-patch", does: changes, flags: "-o,--output-directory=write --output=write"},
		{names: "archive", does: changes, flags: "-o,--output=write --remote=url:network --exec=program"},
		{names: "credential credential-store credential-cache credential-osxkeychain credential-manager", does: printsSecret | runsCode},
	}
}

func gitRemotes() []program {
	const fetching = "--upload-pack=shell --depth= -j,--jobs= -o,--server-option= -f,--force -p,--prune -t,--tags --all"
	return []program{
		{names: "push", does: network | hooks, spell: gitPushFlags, more: gitPush,
			flags: "-f,--force-with-lease,--force-if-includes,--force -d,--delete -u,--set-upstream -n,--dry-run --mirror --all --tags --prune " +
				"--no-verify --follow-tags -o,--push-option= --repo=url --exec,--receive-pack=shell -q,--quiet -v,--verbose"},
		{names: "fetch", does: network | changes, flags: fetching, more: gitRemote},
		{names: "pull", does: network | changes | hooks | tracked, flags: "-r --rebase=? -s,--strategy= -X,--strategy-option= " + fetching, more: gitRemote},
		{names: "ls-remote", does: network, flags: "--exec,--upload-pack=shell --sort=", more: gitRemote},
		{names: "clone", does: network | changes, operands: "text write", more: gitRemote,
			flags: "-u,--upload-pack=shell -c,--config=:injects --template=program -b,--branch= -o,--origin= --depth= --filter= -j,--jobs= " +
				"--reference=tree --separate-git-dir=write"},
		{names: "send-email send-pack fetch-pack http-push imap-send request-pull daemon svn p4", does: network | runsCode},
		{names: "remote", flags: "-v,--verbose", subs: []program{
			{names: "get-url"},
			{names: "show update prune set-head", does: network},
			{names: "add remove,rm rename set-url set-branches", does: changes | narrow, flags: "-f,--fetch:network"},
		}},
		{names: "submodule", subs: []program{
			{names: "status summary"},
			{names: "add update", does: network | changes | tracked},
			{names: "deinit", does: destroys},
			{names: "foreach", does: runsCode | inOrder | injects, operands: "text", more: runsOperands},
		}},
		{names: "subtree lfs", does: runsCode, subs: []program{{names: "push pull fetch clone", does: network | runsCode}}},
	}
}

// gitOptions handles what comes before the subcommand.
func gitOptions(c *command) {
	if len(c.subs) > 0 && c.subs[0] != "version" {
		c.tree(literal("."), Read)
		gitOutput(c)
	}
	// A change to another repository is a write there.
	if c.does.has(changes|destroys) && len(c.subs) > 0 && !among(c.subs[0], "clone init config") && c.dirs[0] != c.w.env.Dir {
		if root := c.repository(); root != c.w.repository(c.w.env.Dir) && exists(filepath.Join(root, ".git")) {
			c.path(literal(root), Write)
		}
	}
	for _, dir := range c.values("--git-dir") { // the settings of any but the protected one may run code
		if dir.unknown || c.pwd().unknown || c.w.absolute(c.dirs[0], dir.text) != filepath.Join(c.w.repository(c.w.env.Dir), ".git") {
			c.does |= runsCode | injects
		}
	}
	for _, f := range c.flags {
		if f.option != nil && f.option == c.w.programs["git"].options["-c"] && f.valued {
			c.gitSetting(f.value)
		}
	}
	if len(c.args) > 0 && len(c.subs) == 0 && len(c.operands) > 0 {
		c.does |= hooks // an alias or an extension may do anything
	}
}

func (c *command) gitSetting(setting word) {
	key, _, _ := strings.Cut(setting.start(), "=")
	value := setting.from(min(len(key)+1, len(setting.text)))
	key = strings.ToLower(key)
	isCommand := among(key, "core.pager core.editor core.sshcommand sequence.editor diff.external") || strings.HasPrefix(key, "pager.")
	switch {
	case !strings.Contains(setting.start(), "=") && setting.unknown, strings.HasPrefix(key, "include"):
		c.w.hide("git with settings that may hold an alias")
	case startsAmong(key, "color. advice. column. i18n.") || among(key, "user.name user.email core.quotepath core.abbrev core.autocrlf "+
		"core.filemode core.longpaths diff.renames diff.noprefix diff.algorithm log.date log.decorate init.defaultbranch "+
		"merge.conflictstyle pull.rebase rebase.autosquash rebase.autostash gc.auto"):
		return
	case isCommand && harmlessVariable("PAGER", value), among(key, "commit.gpgsign tag.gpgsign core.fsmonitor") && value.text == "false":
		return
	case isCommand, key == "core.fsmonitor":
		c.shellText(value)
	case strings.HasPrefix(key, "alias."):
		c.gitAlias(strings.TrimPrefix(key, "alias."), value)
	}
	c.does |= runsCode | injects
}

// gitAlias lists what an alias that is defined with -c stands for.
func (c *command) gitAlias(name string, value word) {
	var args []word
	if len(c.args) > 0 && strings.EqualFold(c.args[0].text, name) {
		args = c.args[1:]
	} else {
		c.w.hide("a git alias that another may call")
	}
	if strings.HasPrefix(value.start(), "!") {
		value = value.from(1)
		if len(args) > 0 {
			value.text += ` "$@"`
		}
		c.child(slices.Concat([]word{literal("git")}, args), func() { c.evaluate(value) })
		return
	}
	words, err := Split(value.text)
	if err != nil || value.unknown {
		c.w.hide("a git alias that is not understood")
	}
	c.start(slices.Concat([]word{literal("git")}, literals(words), args))
}

// gitReads records the files whose content a command may show, from the disk or from history.
func gitReads(c *command) {
	access := Read
	if gitListsCommits(c) {
		access = List
	}
	for i, a := range c.operands {
		_, file, inRevision := strings.Cut(a.text, ":")
		switch {
		case c.dashes >= 0 && i >= c.dashes && !inRevision, c.mayName(a):
			c.tree(a, access)
		case inRevision && !a.unknown && file != "" && !startsAmong(file, "/ ( ! ^"):
			if !startsAmong(file, "./ ../") {
				file = filepath.Join(c.repository(), file)
			}
			c.tree(literal(file), Read)
		}
	}
	for _, lines := range c.values("-L") {
		if i := strings.LastIndexByte(lines.text, ':'); i > 0 {
			c.use(lines.from(i+1), asNamed)
		}
	}
}

// gitListsCommits reports whether a command shows of a path only the commits that changed it. Any
// option but these may show content, or, as -S does, tell what it holds.
func gitListsCommits(c *command) bool {
	const harmless = "--oneline --format --pretty --abbrev-commit --date --decorate --no-decorate --graph --color --no-color " +
		"--all --branches --tags --remotes --follow --full-history --first-parent --merges --no-merges --reverse --max-count --skip " +
		"--since --after --until --before --author --committer --grep --diff-filter --name-only --name-status --count " +
		"--stat --shortstat --numstat --summary"
	return among(c.subs[0], "log rev-list shortlog") && !c.does.has(unknownArgs) && !slices.ContainsFunc(c.flags, func(f flag) bool {
		return !f.global && !among(f.name, harmless) && !madeOf(f.name[1:], digits)
	})
}

// gitReflogShows takes a word that is no subcommand for the ref to show, as git does.
func gitReflogShows(v *invocation) {
	if v.known < 0 {
		v.traits &^= runsCode | foreign
	}
}

const gitConfigVerbs = "get list set unset edit rename-section remove-section"

// gitConfigWords reads the options after a verb. Those after a key are its value, as git takes them.
// It accepts the name of a ref inside a key that is only looked up, as in branch.NAME.remote.
func gitConfigWords(v *invocation) {
	if words := v.operands; len(words) > 1 && among(words[0].text, gitConfigVerbs) {
		if v.operands = words[:1:1]; v.known > len(v.subs) {
			v.known = -1
		}
		v.scan(words)
	}
	if v.has("--get", "--get-all") && !slices.ContainsFunc(v.args, func(a word) bool { return a.unknown && !strings.HasPrefix(a.start(), "branch.") }) {
		v.traits |= revisions
	}
}

// gitOutput notes a command that prints only the repository's root, a hash, a count or a ref's name.
func gitOutput(c *command) {
	only := func(flags string) bool {
		return c.dashes < 0 && !slices.ContainsFunc(c.flags, func(f flag) bool { return !among(f.name, flags+" -C -q --quiet") })
	}
	// Given anything that is no revision, rev-parse prints it back, unless it is to verify it.
	verified := len(c.operands) == 1 && (isHead(c.operands[0].text) || c.has("--short", "--verify"))
	switch sub := c.subs[0]; {
	case sub == "rev-parse" && len(c.args) == 2 && len(c.flags) == 1 && c.has("--show-toplevel"):
		if root := c.repository(); !c.pwd().unknown && exists(filepath.Join(root, ".git")) {
			c.prints = &word{text: slashed(root)}
		}
	case sub == "rev-parse" && verified && only("--short --verify"), sub == "merge-base" && only("--fork-point"),
		sub == "rev-list" && only("--count --all --no-merges --first-parent --max-count"):
		c.printsNumber()
	case sub == "rev-parse" && verified && only("--abbrev-ref --verify"), sub == "describe" && only("--tags --abbrev --always --long --match"),
		sub == "branch" && len(c.args) == 2 && c.has("--show-current"):
		c.prints = &word{unknown: true, revision: true}
	}
}

func isHead(revision string) bool { return strings.TrimRight(revision, digits+"~^") == "HEAD" }

// repository returns the root of the repository that the command runs in.
func (c *command) repository() string { return c.w.repository(c.dirs[0]) }

func (w *walker) repository(start string) string {
	for dir := start; w.spend(lookupWork) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return start
}

func gitBranchFlags(v *invocation) {
	for i, f := range v.flags {
		if at := slices.Index([]string{"-D", "-M", "-C"}, f.name); at >= 0 {
			v.flags[i].name = []string{"--delete", "--move", "--copy"}[at]
			v.imply("--force")
		}
	}
}

// gitRefs handles branch and tag, which list unless they are given a name to create.
func gitRefs(c *command) {
	lists := c.has("--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at", "-n") && !c.takesBack("--list", "--points-at")
	if len(c.operands) > 0 && !lists {
		c.does |= changes
	}
	if c.subs[0] == "branch" && c.has("--force") && c.has("--delete") {
		c.does |= destroys
	}
}

// takesBack reports whether the --no- form of one of git's options is given, in full or cut short.
func (c *command) takesBack(names ...string) bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool {
		start, negated := strings.CutPrefix(f.name, "--no-")
		return negated && slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "--"+start) })
	})
}

func gitConfig(c *command) {
	operands, lookups := c.operands, []string{"--get", "--get-all", "--get-regexp", "--get-urlmatch", "--list"}
	reads := c.has(lookups...) && !c.takesBack(lookups...) || len(operands) <= 1
	if len(operands) > 0 && among(operands[0].text, gitConfigVerbs) {
		reads = among(operands[0].text, "get list")
	}
	reads = reads && !c.has("--add", "--replace-all", "--unset", "--unset-all", "--rename-section", "--remove-section", "--edit")
	file, named := c.value("--file")
	switch {
	case reads:
		c.path(file, Read)
		return
	case named && !c.takesBack("--file"):
	case c.has("--global"):
		file = below(c.lookup("HOME"), literal(".gitconfig"))
	case c.has("--system"):
		file = literal("/etc/gitconfig")
	default:
		file = literal(filepath.Join(c.repository(), ".git", "config"))
	}
	c.does |= changes
	c.path(file, Write)
}

func gitRevisions(c *command) {
	if c.does.has(tracked) {
		c.Revisions = texts(slices.Concat(c.operands, c.values("--onto")))
	}
}

func gitStashed(c *command) {
	if gitRevisions(c); len(c.Revisions) == 0 {
		c.Revisions = []string{"stash"}
	}
}

// gitCheckout tells switching branches from discarding the changes in files.
func gitCheckout(c *command) {
	revisions := c.dashes
	if revisions < 0 {
		revisions = min(1, len(c.operands))
		if revisions == 1 && !c.has("-b", "-B", "--orphan") && (c.mayName(c.operands[0]) || isPathspec(c.operands[0].text)) {
			revisions = 0
		}
	}
	c.Revisions = texts(c.operands[:revisions])
	if len(c.operands) == 0 && !c.does.has(destroys) {
		c.does &^= tracked
	}
	if files := c.operands[revisions:]; len(files) > 0 {
		c.discard(files)
	}
}

func isPathspec(text string) bool {
	return strings.ContainsAny(text, "*?[") || strings.HasPrefix(text, ":")
}

func gitRestore(c *command) {
	c.Revisions = texts(c.values("--source"))
	if c.has("--staged") && !c.has("--worktree") {
		c.does &^= tracked
		return
	}
	c.discard(c.operands)
}

// discard records files that git overwrites. It may change others only if one is no plain file.
func (c *command) discard(files []word) {
	c.does |= destroys
	plain := len(files) > 0
	for _, file := range files {
		if plain = plain && !file.unknown && c.anywhere(file.text, isFile); !isPathspec(file.text) {
			c.path(file, Write)
		}
	}
	if plain {
		c.does &^= tracked
	}
}

func gitClean(c *command) {
	for _, a := range c.operands {
		if c.does.has(destroys) {
			c.path(a, Write)
		}
	}
}

func gitRemove(c *command) {
	for _, a := range c.operands {
		switch {
		case c.has("--cached") && !c.has("--no-cached"):
		case isPathspec(a.text), a.text == ".":
			c.does |= destroys | tracked
		default:
			c.useOperand(a, asDelete)
		}
	}
}

// gitPushFlags spells a refspec as flags and the branch that it changes.
func gitPushFlags(v *invocation) {
	if v.has("--mirror") {
		v.imply("--force")
	}
	for i, a := range v.operands {
		if i == 0 && (!strings.HasPrefix(a.text, "+") || isRemote(a.text)) && !strings.HasPrefix(a.text, ":") {
			continue
		}
		if strings.HasPrefix(a.text, "+") {
			v.imply("--force")
			a = a.from(1)
		}
		if strings.HasPrefix(a.text, ":") && a.text != ":" {
			v.imply("--delete")
		}
		if a = a.from(strings.LastIndexByte(a.start(), ':') + 1); strings.HasPrefix(a.text, "refs/heads/") {
			a = a.from(len("refs/heads/"))
		}
		v.operands[i] = a
	}
}

// gitPush lets a rule for one branch match a push of several.
func gitPush(c *command) {
	gitRemote(c)
	for n := 3; n < len(c.Operands) && c.w.spend(nodeWork*len(c.Operands)); n++ {
		c.alsoAs(n, c.Operands[:2]...)
	}
}

// gitRemote records a remote that is given as a URL or a path.
func gitRemote(c *command) {
	if len(c.operands) == 0 {
		return
	}
	switch remote := c.operands[0]; {
	case strings.Contains(remote.text, "::"):
		c.does |= runsCode | injects // a transport helper, such as ext::
	case isRemote(remote.text):
		c.url(remote)
	case strings.Contains(remote.text, "/"):
		c.mention(remote)
	}
}

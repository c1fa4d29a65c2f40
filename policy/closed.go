package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay-agent/belay/internal/gitinfo"
	"github.com/belay-agent/belay/sandbox"
)

// The built-in paths, each a list of patterns as in a rule. Both the table that Rego reads and the
// sandbox's boundary are made from them.
const (
	envFiles     = "//**/.env //**/.env.*"
	envTemplates = "//**/.env*.example //**/.env*.sample //**/.env*.template //**/.env*.dist"
	dependencies = "node_modules vendor bower_components site-packages .venv venv Pods"

	credentialStores = `~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.oci ~/.netrc ~/_netrc ~/.git-credentials
		~/.config/git/credentials ~/.config/gh ~/.config/hub ~/.config/glab-cli ~/.config/gcloud ~/.config/doctl
		~/.config/op ~/.config/rclone ~/.config/sops ~/.config/github-copilot ~/.config/containers/auth.json
		~/.docker/config.json ~/.npmrc ~/.pypirc ~/.gem/credentials ~/.cargo/credentials ~/.cargo/credentials.toml
		~/.m2/settings.xml ~/.gradle/gradle.properties ~/.terraform.d/credentials.tfrc.json ~/.terraformrc
		~/.vault-token ~/.pgpass ~/.my.cnf ~/.s3cfg ~/.boto ~/.password-store ~/.local/share/keyrings
		~/Library/Keychains ~/.cache/huggingface/token ~/.claude/.credentials.json ~/.codex/auth.json`
	windowsStores = `~/AppData/Roaming/{GitHub?CLI,gcloud,gnupg,rclone,doctl,sops,postgresql/pgpass.conf,NuGet/NuGet.Config,terraform.rc}
		~/AppData/{Roaming,Local}/Microsoft/{Credentials,Protect,Vault} ~/AppData/Local/github-copilot`
	// The sandbox keeps these closed by other means.
	systemSecrets = `//etc/shadow //etc/shadow- //etc/gshadow //etc/gshadow- //etc/ssh/ssh_host_*_key
		//proc/**/environ //proc/**/mem`

	gitControls  = "config config.worktree hooks commondir"
	belayConfig  = ".belay .mcp.json"
	startupFiles = `~/.profile ~/.bashrc ~/.bashrc.d ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bash_aliases
		~/.zshrc ~/.zshenv ~/.zprofile ~/.zlogin ~/.zlogout ~/.kshrc ~/.cshrc ~/.tcshrc ~/.config/fish
		~/.config/powershell ~/Documents/PowerShell ~/Documents/WindowsPowerShell ~/.gitconfig ~/.config/git/config`
	windowsStartup = `~/AppData/Roaming/Microsoft/Windows/Start?Menu/Programs/Startup ~/OneDrive*/Documents/{,Windows}PowerShell`

	runsLater = `.husky .githooks .lefthook lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* .huskyrc .huskyrc.*
		.pre-commit-config.yaml .pre-commit-config.yml .overcommit.yml .simple-git-hooks.* .lintstagedrc .lintstagedrc.*
		.envrc .vscode .claude .devcontainer **/.github/workflows **/.github/actions .gitlab-ci.yml .circleci .buildkite
		.travis.yml .drone.yml .woodpecker .woodpecker.yml **/.gitea/workflows **/.forgejo/workflows Jenkinsfile
		azure-pipelines.yml bitbucket-pipelines.yml`

	systemFolders = `/bin /boot /dev /etc /lib /lib32 /lib64 /libx32 /proc /run /sbin /sys /usr /var/cache /var/db
		/var/lib /var/log /var/spool /Library /System /private/etc /private/var/db C:/Windows C:/Program?Files*`
)

// A pathRule says what follows when a path matches one glob.
type pathRule struct {
	sandbox.Pattern
	// class is that of the Rego, and rule an index into the engine's rules, or -1.
	class string
	rule  int
	// reads is set if the rule binds reading as well as writing.
	reads bool
	// namedOnly rules bind the paths that a call names, and not the sandbox.
	namedOnly bool
}

// pathRules lists all that restricts paths: what is built in, and the deny and ask rules.
func (e *Engine) pathRules(p places, rules []Rule) []pathRule {
	list := pathList{places: p, links: resolver{}}
	list.secrets(e)
	list.protected()
	list.add(pathRule{class: "runs_later", rule: -1, namedOnly: true, Except: list.dependencies()},
		strings.Fields(runsLater)...)
	for i, r := range rules {
		if r.Decision != Allow && r.binds() != "" {
			list.restrict(i, r)
		}
	}
	return list.rules
}

type pathList struct {
	places
	links resolver
	rules []pathRule
}

// add lists a rule for each glob of the patterns. Where a glob starts with a symlink, as a ~/.ssh
// that is kept among one's dotfiles does, the link's target is covered too.
func (l *pathList) add(rule pathRule, patterns ...string) {
	for _, pattern := range patterns {
		if l.Home == "" && pattern[0] == '~' {
			continue
		}
		for _, glob := range l.globs(pattern) {
			rule.Glob = glob
			l.rules = append(l.rules, rule)
			start, rest := literalStart(glob)
			if target := l.links.real(start); start != "" && target != normalize(start) && !within(l.Workspace, target) {
				rule.Glob = rooted(target, rest)
				l.rules = append(l.rules, rule)
			}
		}
	}
}

func (l *pathList) allGlobs(patterns []string) []string {
	var globs []string
	for _, pattern := range patterns {
		globs = append(globs, l.globs(pattern)...)
	}
	return globs
}

func (l *pathList) dependencies() []string {
	var globs []string
	for name := range strings.FieldsSeq(dependencies) {
		globs = append(globs, rooted(l.Workspace, "**/"+name+"/**"))
	}
	return globs
}

// caches matches the part of belay's own folder in which commands keep their build caches.
func (l *pathList) caches() []string {
	return []string{rooted(cmp.Or(l.BelayHome, l.Home+"/.belay"), "projects/*/cache/**")}
}

func (l *pathList) secrets(e *Engine) {
	secret := func(why string, except []string) pathRule {
		return pathRule{class: "secret", rule: -1, reads: true, Soft: true, Why: why, Except: except}
	}
	released := l.allGlobs(e.stack.Secrets.Except)

	env := secret("it is a secret", slices.Concat(l.allGlobs(strings.Fields(envTemplates)), l.dependencies(), released))
	env.class, env.Secret, env.FilesOnly = "env_file", true, true
	l.add(env, strings.Fields(envFiles)...)

	l.add(secret("it holds credentials", released), strings.Fields(credentialStores)...)
	if onWindows {
		l.add(secret("it holds credentials", released), strings.Fields(windowsStores)...)
	}
	for _, pattern := range e.stack.Secrets.Also {
		l.everywhere(secret("secrets.also names "+pattern, l.allGlobs(e.stack.Secrets.ExceptFor(pattern))), pattern)
	}

	own := secret("it is in belay's own folder", l.caches())
	own.Soft = false
	l.add(own, "~/.belay")
	if l.BelayHome != "" && l.BelayHome != l.Home+"/.belay" {
		l.add(own, rootPattern(l.BelayHome))
	}
	own.namedOnly, own.Except = true, nil
	l.add(own, strings.Fields(systemSecrets)...)
}

func (l *pathList) protected() {
	rule := pathRule{class: "protected", rule: -1, Why: "it is a protected path"}
	anywhere := rule
	anywhere.namedOnly = true
	l.add(rule, strings.Fields(startupFiles)...)
	if onWindows {
		l.add(rule, strings.Fields(windowsStartup)...)
	}
	anywhere.Except = l.caches()
	for name := range strings.FieldsSeq(belayConfig) {
		l.add(rule, "/"+name)
		l.add(anywhere, "//**/"+name)
	}
	for _, name := range gitPatterns() {
		l.add(rule, "/.git/"+name)
		l.add(anywhere, "//**/.git/"+name)
	}
	rule.FilesOnly, anywhere.FilesOnly = true, true
	l.add(rule, "/.git", "/HEAD") // With a HEAD, git would take the workspace itself for a bare repository.
	l.add(anywhere, "//**/.git")

	for folder := range strings.FieldsSeq(systemFolders) {
		if onWindows && !hasDrive(folder) && folder != "/dev" && folder != "/proc" {
			continue // C:\lib is anybody's, but Git's bash makes up those two
		}
		system := pathRule{class: "system_write", rule: -1, namedOnly: true, Glob: folder}
		for _, own := range []string{l.Workspace, l.Home, "/dev/shm", "/run/user", "/run/media"} {
			if within(own, folder) && own != folder {
				system.Except = append(system.Except, rooted(own, "**"))
			}
		}
		l.rules = append(l.rules, system)
	}
}

// gitPatterns lists what in a git folder makes git run code.
func gitPatterns() []string {
	patterns := []string{"worktrees/*/commondir", "worktrees/*/config.worktree"}
	for name := range strings.FieldsSeq(gitControls) {
		patterns = append(patterns, name, "modules/**/"+name, "worktrees/*/modules/**/"+name)
	}
	return patterns
}

func (l *pathList) restrict(index int, r Rule) {
	rule := pathRule{class: ruleClass(r), rule: index, reads: r.binds() == "Read"}
	rule.Soft, rule.Why = r.Decision == Ask, "the rule "+cite(r.Match)+" names it"
	if r.Pattern != "" {
		l.everywhere(rule, r.Pattern)
		return
	}
	l.add(rule, "/**")
	rule.namedOnly = true
	l.add(rule, "//**")
}

// everywhere is add, but a bare name also binds the files of that name that a call names outside the
// workspace. The sandbox leaves those alone, or *.pem would close the system's certificates.
func (l *pathList) everywhere(rule pathRule, pattern string) {
	l.add(rule, pattern)
	if bareName(nativePattern(pattern)) {
		rule.namedOnly, rule.FilesOnly = true, true
		l.add(rule, "//**/"+pattern)
	}
}

// RunsLater reports whether a slash-separated path in the workspace is, or lies in, what later runs
// outside the sandbox: the files of git hook managers, editors and CI. It judges no call: it tells
// checkpoints which changes to report, from the list that the Rego's table is made of.
func RunsLater(relative string) bool {
	for pattern := range strings.FieldsSeq(runsLater) {
		if doublestar.MatchUnvalidated("**/"+fold(strings.TrimPrefix(pattern, "**/"))+"/**", fold(relative)) {
			return true
		}
	}
	return false
}

// rootPattern is the path pattern that matches just one absolute path.
func rootPattern(path string) string {
	return "//" + strings.TrimPrefix(escapeGlob(path), "/")
}

// ownGlobs lists the protected paths that are particular to this run and this clone.
func (e *Engine) ownGlobs() []string {
	files := slices.Concat(e.options.Protected, e.stack.Files)
	for _, tree := range e.repo.Submodules() {
		if sub := gitinfo.At(tree); sub.GitDir != filepath.Join(tree, ".git") {
			files = append(files, filepath.Join(tree, ".git"))
			continue
		}
		for name := range strings.FieldsSeq(gitControls) {
			files = append(files, filepath.Join(tree, ".git", name))
		}
	}
	for _, included := range slices.Concat(e.repo.Config("include.path"), e.repo.Config("includeif.path")) {
		files = append(files, e.expand(included, e.repo.CommonDir))
	}
	var globs []string
	links := resolver{}
	for _, file := range files {
		if file, err := filepath.Abs(file); err == nil && !within(e.places.Workspace, links.real(file)) {
			globs = append(globs, escapeGlob(normalize(links.resolve(file, false).path)), escapeGlob(links.real(file)))
		}
	}
	if common := links.real(e.repo.CommonDir); common != "" && common != e.places.Workspace+"/.git" {
		for _, name := range gitPatterns() {
			globs = append(globs, rooted(common, name))
		}
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

// Boundary returns what the sandbox keeps closed for the whole session.
func (e *Engine) Boundary() sandbox.Boundary {
	boundary := sandbox.Boundary{
		Workspace: filepath.FromSlash(e.places.Workspace), Home: filepath.FromSlash(e.places.Home), Public: gitinfo.Committed,
	}
	for _, rule := range e.pathRules(e.places, e.written) {
		switch {
		case rule.namedOnly:
		case rule.reads:
			boundary.Hidden = append(boundary.Hidden, rule.Pattern)
		default:
			boundary.Locked = append(boundary.Locked, rule.Pattern)
		}
	}
	// A granted folder may hold other repositories. Those nested in the workspace are its tests' to make.
	for _, name := range gitPatterns() {
		boundary.Locked = append(boundary.Locked, sandbox.Pattern{
			Glob: "/**/.git/" + name, Except: []string{rooted(e.places.Workspace, "**")}, Floats: true, Why: "it is a protected path",
		})
	}
	for _, glob := range e.own() {
		boundary.Locked = append(boundary.Locked, sandbox.Pattern{Glob: glob, Why: "it is a protected path"})
	}
	return boundary
}

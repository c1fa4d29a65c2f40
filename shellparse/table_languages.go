package shellparse

import (
	"slices"
	"strings"
)

// Builds and installs run other code, and are left to the proxy when they connect. Only what
// publishes, or signs in, is network here.
const (
	publishes = network | runsCode
	runsTask  = runsCode | task
	version   = " --version:about"
)

func languageTools() []program {
	return slices.Concat(goTools(), nodeTools(), pythonTools(), otherLanguages())
}

func goTools() []program {
	const build = "-o=write -exec=program -toolexec=program -vettool=program -overlay=read -modfile=read -ldflags= -gcflags= -tags= " +
		"-run= -skip= -bench= -fuzz= -count= -timeout= -p= -coverpkg= -coverprofile=write -cpuprofile=write -memprofile=write -trace=write -outputdir=write"
	return []program{
		{names: "go", does: runsCode | singleDash, flags: "-C=dir", subs: []program{
			{names: "build test vet install list generate fmt fix get", does: runsCode, flags: build, more: goLinker},
			{names: "run", does: runsTask | inOrder, flags: build, more: goLinker},
			{names: "tool mod work", does: runsTask},
			{names: "clean", does: runsCode | narrow, flags: "-modcache:destroys"},
			{names: "version", operands: "read"},
			{names: "help"},
			{names: "doc", operands: "named", flags: "-http:code"},
			{names: "env", does: narrow, flags: "-w:injects -u:injects"},
		}},
		{names: "gofmt", does: singleDash | recursive, operands: "read", flags: "-w:writes:changes -r= -cpuprofile=write"},
		{names: "goimports gofumpt", does: runsCode | singleDash, flags: "-w:writes -local="},
		{names: "golangci-lint", does: runsCode | exact, flags: "-c,--config=read" + version, subs: []program{{names: "run fmt linters", does: runsCode}, {names: "version"}}},
		{names: "goreleaser", does: runsCode, subs: []program{{names: "release publish", does: publishes}}},
	}
}

// goLinker looks for linker flags that name another program.
func goLinker(c *command) {
	if slices.ContainsFunc(c.values("-ldflags"), func(a word) bool { return containsAmong(a.text, "-extld -extar") }) {
		c.does |= injects
	}
}

func nodeTools() []program {
	const (
		registry = "publish unpublish deprecate dist-tag,dist-tags owner,author access login,adduser logout whoami team org star unstar " +
			"ping search view,info,show,v"
		shellOptions = " --script-shell=program --node-options=program --userconfig=program --globalconfig=program -g,--global"
	)
	runner := program{names: "exec,x dlx", does: runsCode, operands: "command", flags: "-c,--call=shell -p,--package= -y,--yes", spell: dropVersion}
	managing := []program{
		{names: "run,run-script,rum,urn", does: runsTask, more: npmScript},
		{names: "test,t,tst start stop restart", does: runsCode, more: npmScript},
		{names: "install,i,add,in,isntall ci uninstall,remove,rm,r,un,unlink update,up,upgrade", does: runsCode, flags: "-D,--save-dev"},
		{names: registry, does: publishes},
		{names: "token", does: publishes | printsSecret},
		{names: "config,c get", does: runsCode | narrow, more: secretSetting},
		{names: "npm", does: publishes},
		{names: "workspace", does: runsCode, operands: "text", more: yarnWorkspace},
		runner,
	}
	return []program{
		{names: "npm", does: runsCode | shortSubs, subs: managing,
			flags: "-C,--prefix=dir -w,--workspace= --registry=url --loglevel= --cache=write --tag= --otp= -s,--silent -v:about" + version + shellOptions},
		// The repository chooses which release of these runs, so even their versions are other code.
		{names: "pnpm", does: runsCode | exact, subs: managing, more: bareScript,
			flags: "-C,--dir=dir -F,--filter= --registry=url -r,--recursive" + shellOptions},
		{names: "yarn,yarnpkg", does: runsCode | exact, subs: managing, more: bareScript, flags: "--cwd=dir --registry=url --use-yarnrc=program"},
		{names: "bun", does: runsCode | exact, subs: managing, more: bun,
			flags: "--cwd=dir -F,--filter= -e,--eval=:scripted -p,--print=:scripted -r,--preload=program" + version},
		{names: "npx bunx pnpx corepack", does: runsCode | exact, operands: "command", flags: runner.flags, spell: dropVersion},
		{names: "deno", does: runsCode | exact, flags: version, subs: []program{
			{names: "run", does: runsTask, more: denoRun},
			{names: "task", does: runsTask},
			{names: "eval", does: runsCode | narrow, more: denoRun},
			{names: "publish", does: publishes},
		}},
		{names: "tsc jest vitest mocha eslint", does: runsCode | exact},
		{names: "prettier", does: runsCode | exact, flags: "-w,--write:writes"},
		{names: "lerna changeset vsce ovsx jsr", does: runsCode, subs: []program{{names: "publish", does: publishes}}},
		{names: "semantic-release np", does: publishes},
	}
}

// dropVersion takes the version off a package that is run, as in "npx rimraf@5".
func dropVersion(v *invocation) {
	if len(v.wrapped) == 0 || v.wrapped[0].unknown {
		return
	}
	name := v.wrapped[0].text
	if i := strings.LastIndexByte(name, '@'); i > 0 {
		v.wrapped = slices.Concat([]word{literal(name[:i])}, v.wrapped[1:])
	}
}

// npmScript lets rules for "npm run test" and "npm test" match each other.
func npmScript(c *command) {
	switch verb := c.subs[0]; {
	case verb != "run":
		c.alsoAs(1, "run", verb)
	case len(c.operands) > 0 && (c.name != "npm" || among(c.operands[0].text, "test start stop restart")):
		c.alsoAs(1)
	}
}

// bareScript handles "yarn build", which runs the script of that name.
func bareScript(c *command) {
	if len(c.subs) == 0 && len(c.operands) > 0 {
		c.alsoAs(0, "run")
	}
}

func bun(c *command) {
	if bareScript(c); len(c.subs) == 0 || c.subs[0] == "run" {
		interpreter(c)
	}
}

func yarnWorkspace(c *command) {
	if len(c.operands) > 1 {
		c.wrapped = slices.Concat([]word{literal(c.name)}, c.operands[1:])
	}
}

func secretSetting(c *command) {
	if slices.ContainsFunc(c.operands, func(a word) bool { return containsAmong(strings.ToLower(a.text), "auth token password secret") }) {
		c.does |= printsSecret
	}
}

func denoRun(c *command) {
	if interpreter(c); len(c.operands) > 0 && startsAmong(c.operands[0].text, "http:// https://") {
		c.does |= network
		c.url(c.operands[0])
	}
}

func pythonTools() []program {
	const installing = "-r,--requirement=read -c,--constraint=read -e,--editable=mention -t,--target=write -i,--index-url=url --extra-index-url=url"
	run := program{names: "run", does: runsCode, operands: "command",
		flags: "--with= -p,--python= --project=mention --directory=dir --extra= --group= --package= --env-file=read -n,--name= --spec="}
	return []program{
		{names: "pip,pip3", does: runsCode, flags: "--python=program --proxy=url --cache-dir=write --log=write" + version, subs: []program{
			{names: "install download wheel", does: runsCode, flags: installing},
			{names: "uninstall list show freeze check", does: runsCode},
			{names: "config", does: runsCode | narrow, more: secretSetting},
		}},
		{names: "uv poetry pdm pipenv hatch rye pipx flit conda mamba pixi", does: runsCode | exact, flags: "-C,--directory=dir --project=mention", subs: []program{
			run,
			{names: "publish upload", does: publishes},
			{names: "pip tool", does: runsTask, flags: installing, subs: []program{run}},
			{names: "sync add remove lock install build venv", does: runsCode},
			{names: "auth", does: publishes | printsSecret},
		}},
		{names: "uvx", does: runsCode | exact, operands: "command", flags: "--from= " + run.flags, spell: dropVersion},
		{names: "twine", does: runsCode, subs: []program{{names: "upload register", does: publishes}}},
		{names: "pytest,py.test", does: runsCode | exact, flags: "-k= -m= -p= -n= -W= -o= -c=read --basetemp=write --junitxml=write"},
		{names: "mypy pylint flake8 black isort tox nox unittest", does: runsCode | exact},
	}
}

func otherLanguages() []program {
	return []program{
		{names: "cargo", does: runsCode | exact, spell: rustToolchain,
			flags: "-C=dir -Z= --config=:injects --color= --manifest-path=read --target-dir=write -p,--package= -F,--features= --target=", subs: []program{
				{names: "build,b check,c test,t run,r bench doc,d clippy fmt add remove,rm update tree metadata clean install", does: runsCode},
				{names: "publish yank owner login logout search", does: publishes},
			}},
		{names: "rustup", does: runsCode, subs: []program{{names: "run", does: runsCode, operands: "text command"}}},
		{names: "rustc gcc g++ cc c++ clang clang++", does: runsCode | singleDash, flags: "-o=write -wrapper=program -fplugin=program -version:about"},
		{names: "java", does: runsCode | singleDash | inOrder | narrow, flags: "-jar=read -cp,-classpath= -version:about"},
		{names: "javac", does: runsCode | singleDash, flags: "-d=write -cp,-classpath= -processor=program -version:about"},
		{names: "mvn,mvnw gradle,gradlew sbt", does: runsTask | exact, more: buildGoals,
			flags: "-f,--file=mention -s,--settings=program -I,--init-script=program -D= -P= -x,--exclude-task= --tests="},
		{names: "make,gmake", does: runsTask, spell: makeLimits, more: makeSettings,
			flags: "-C,--directory=dir -f,--makefile,--file=program -E,--eval=:injects -I,--include-dir=mention -j,--jobs=? -l,--max-load,--load-average=? " +
				"-o= -W= -n,--dry-run" + version},
		{names: "just task rake ninja", does: runsTask | exact, flags: "-C=dir -f,--justfile=program --shell=program -c,--command=program"},
		{names: "cmake ctest", does: runsCode | singleDash | narrow},
		{names: "mise asdf", does: runsCode | exact, flags: "-C,--cd=dir", subs: []program{
			{names: "run,r", does: runsTask},
			{names: "exec,x", does: runsCode | narrow, flags: "-c,--command=shell", spell: afterDashes},
		}},
		{names: "bundle bundler", does: runsCode, subs: []program{{names: "exec", does: runsCode, operands: "command"}}},
		{names: "gem", does: runsCode, subs: []program{{names: "push yank owner signin", does: publishes}}},
		{names: "dotnet", does: runsCode, subs: []program{{names: "nuget", does: runsCode, subs: []program{{names: "push delete", does: publishes}}}}},
	}
}

// afterDashes takes what follows "--" as the wrapped command.
func afterDashes(v *invocation) {
	if v.dashes >= 0 {
		v.operands, v.wrapped = v.operands[:v.dashes], v.operands[v.dashes:]
	}
}

// rustToolchain reads the arguments again without a leading +nightly.
func rustToolchain(v *invocation) {
	if len(v.subs) == 0 && len(v.args) > 1 && strings.HasPrefix(v.args[0].text, "+") {
		words := v.args // the toolchain stands in for the program
		v.args, v.flags, v.operands, v.traits, v.known, v.doubtful = words[1:], nil, nil, v.entry.does, -1, 0
		v.scan(words)
		v.traits |= narrow
		v.doubtful = 0
	}
}

// buildGoals looks for the goals of Maven and Gradle that publish.
func buildGoals(c *command) {
	for _, a := range c.operands {
		goal := a.text[strings.LastIndexByte(a.text, ':')+1:]
		if among(goal, "deploy deploy-file perform uploadArchives") || strings.HasPrefix(goal, "publish") && !strings.HasSuffix(goal, "Local") {
			c.does |= network
		}
	}
}

// makeLimits reads the arguments again with "-j 4" joined, since a number there is no target.
func makeLimits(v *invocation) {
	words := []word{literal(v.name)}
	for _, a := range v.args {
		last := &words[len(words)-1]
		switch isLimit := a.numeric && a.head == 0 || madeOf(a.text, digits+"."); {
		case isLimit && among(last.text, "--jobs --max-load --load-average"):
			last.text += "=" + a.text
		case isLimit && madeOf(strings.TrimPrefix(last.text, "-"), "BdeiknrRsSwjl") && last.text[0] == '-' && strings.IndexAny(last.text, "jl") == len(last.text)-1:
			last.text += a.text
		default:
			words = append(words, a)
		}
	}
	if len(words) <= len(v.args) {
		v.flags, v.operands, v.dashes, v.known = nil, nil, -1, -1
		v.scan(words)
	}
}

// makeSettings looks for variables that replace a program, or that make itself expands. Deny rules see
// through those before the target.
func makeSettings(c *command) {
	if n := slices.IndexFunc(c.operands, func(a word) bool { return !strings.Contains(a.start(), "=") }); n > 0 {
		c.alsoAs(n)
	}
	for _, a := range c.operands {
		if name, _, ok := strings.Cut(a.text, "="); ok && (steersPrograms(strings.TrimRight(name, ":+?")) || containsAmong(a.text, "$ != .SHELLFLAGS")) {
			c.does |= injects
		}
	}
}

package sandbox

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// passedVariables reach every command, as do toolchainVariables. A final * stands for any ending.
const passedVariables = `PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TERM COLORTERM NO_COLOR CI XDG_CONFIG_HOME
	CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH MAKEFLAGS SDKROOT DEVELOPER_DIR
	GOFLAGS GOPROXY GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOINSECURE GOTOOLCHAIN GOOS GOARCH GOEXPERIMENT GOWORK CGO_*
	RUSTUP_TOOLCHAIN RUSTFLAGS PYENV_VERSION PYTHONPATH CONDA_DEFAULT_ENV NVM_BIN NODE_PATH NODE_ENV RBENV_VERSION ASDF_DIR
	NPM_CONFIG_REGISTRY npm_config_registry PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST UV_INDEX_URL UV_DEFAULT_INDEX
	GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_NOSYSTEM NIX_* LOCALE_ARCHIVE`

// windowsVariables are what programs need on Windows. TMP and TEMP stay the user's, since Git's bash
// makes them the /tmp of all its windows. The last two keep cmd.exe, also in a batch file, from
// taking a git.bat or a git.js in the workspace for git.
const windowsVariables = `SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC OS COMPUTERNAME NUMBER_OF_PROCESSORS PROCESSOR_ARCHITECTURE
	PROCESSOR_IDENTIFIER USERNAME USERDOMAIN USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA PROGRAMDATA ALLUSERSPROFILE
	PUBLIC PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 COMMONPROGRAMFILES COMMONPROGRAMFILES(X86) COMMONPROGRAMW6432
	PSMODULEPATH INCLUDE LIB LIBPATH VSINSTALLDIR VCINSTALLDIR VCTOOLSINSTALLDIR WINDOWSSDKDIR WINDOWSSDKVERSION NVM_HOME
	NVM_SYMLINK GIT_SSH TMP TEMP PYTHONIOENCODING=utf-8 GCM_INTERACTIVE=never
	NoDefaultCurrentDirectoryInExePath=1 PATHEXT=.COM;.EXE;.BAT;.CMD`

// unattended keeps a script from waiting on a pager, an editor or a prompt.
const unattended = `PAGER=cat GIT_PAGER=cat GH_PAGER=cat MANPAGER=cat EDITOR=false VISUAL=false GIT_EDITOR=true
	GIT_SEQUENCE_EDITOR=true GIT_TERMINAL_PROMPT=0 GH_PROMPT_DISABLED=1 SSH_ASKPASS_REQUIRE=never PIP_NO_INPUT=1
	DEBIAN_FRONTEND=noninteractive PYTHONUNBUFFERED=1 TERM=dumb`

// cacheVariables keep a build from changing what the user builds with elsewhere.
const cacheVariables = `XDG_CACHE_HOME=xdg GOCACHE=go-build GOPATH=go GOMODCACHE=go/pkg/mod CARGO_HOME=cargo
	npm_config_cache=npm PNPM_HOME=pnpm YARN_GLOBAL_FOLDER=yarn BUN_INSTALL_CACHE_DIR=bun GRADLE_USER_HOME=gradle`

// proxyVariables lead an unconfined command to the user's proxy, and a confined one to belay's.
const proxyVariables = `HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy`

// desktopVariables lead an unconfined command to the user's agents and services.
const desktopVariables = `NO_PROXY no_proxy SSH_AUTH_SOCK GNUPGHOME DOCKER_HOST DISPLAY WAYLAND_DISPLAY XDG_RUNTIME_DIR
	DBUS_SESSION_BUS_ADDRESS GOPATH GOCACHE GOMODCACHE CARGO_HOME XDG_CACHE_HOME`

type environment map[string]string

// set takes NAME=value, or NAME for the value that belay has.
func (e environment) set(entries ...string) {
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if !ok {
			value, ok = os.LookupEnv(name)
		}
		if ok {
			e[e.spelling(name)] = value
		}
	}
}

// spelling is the name under which e has a variable. Windows ignores the case of names.
func (e environment) spelling(name string) string {
	if runtime.GOOS == "windows" {
		for known := range e {
			if strings.EqualFold(known, name) {
				return known
			}
		}
	}
	return name
}

func (e environment) list() []string {
	entries := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		entries = append(entries, name+"="+e[name])
	}
	return entries
}

// inherit takes the allowed ones of some variables.
func (e environment) inherit(variables map[string]string) {
	allowed := strings.Fields(passedVariables + " " + toolchainVariables)
	for name, value := range variables {
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name)
		}
		if slices.ContainsFunc(allowed, func(a string) bool {
			prefix, wild := strings.CutSuffix(a, "*")
			return name == a || wild && strings.HasPrefix(name, prefix) && !namesCredential(name)
		}) {
			e[name] = withoutUserinfo(value)
		}
	}
}

// baseEnvironment is what every command gets.
func (b *Box) baseEnvironment() environment {
	own := environment{}
	own.set(os.Environ()...)
	env := environment{}
	env.inherit(goSettings(b.home))
	env.inherit(own)
	env.set("TMPDIR="+b.scratch.tmp, "TMP="+b.scratch.tmp, "TEMP="+b.scratch.tmp)
	if runtime.GOOS == "windows" {
		env.set(strings.Fields(windowsVariables)...)
	}
	if b.opts.Boundary.Home != "" {
		env["HOME"] = b.opts.Boundary.Home
	}
	return env
}

// confinedEnvironment adds what toolchains need where HOME is closed to them.
func (b *Box) confinedEnvironment() environment {
	env := b.baseEnvironment()
	for entry := range strings.FieldsSeq(cacheVariables) {
		name, dir, _ := strings.Cut(entry, "=")
		env[name] = filepath.Join(b.cache, dir)
	}
	_ = os.MkdirAll(b.cache, 0o700) // If this fails, the tool that needs the folder says why.
	env.set(copySettings(b.home, b.cache)...)
	env.set("GOENV=off", "npm_config_update_notifier=false")
	if downloads := realPath(goModuleDownloads(b.home)); b.system().cover(downloads) {
		if _, err := os.Stat(downloads); err == nil {
			env["GOPROXY"] = "file://" + filepath.ToSlash(downloads) + "|" + cmp.Or(env["GOPROXY"], defaultGoProxy(env))
		}
	}
	for name, dir := range map[string]string{"PLAYWRIGHT_BROWSERS_PATH": "ms-playwright", "COREPACK_HOME": "node/corepack"} {
		if dir = filepath.Join(b.home, ".cache", dir); b.system()[dir] {
			env[name] = dir
		}
	}
	return env
}

// defaultGoProxy is the module proxy that the Go toolchain on PATH ships with.
func defaultGoProxy(env environment) string {
	if program, err := lookPath("go", env["PATH"], ""); err == nil {
		root := cmp.Or(env["GOROOT"], filepath.Dir(filepath.Dir(realPath(program))))
		for _, s := range readSettings(filepath.Join(root, "go.env")) {
			if s.key == "goproxy" {
				return s.value
			}
		}
	}
	return "direct"
}

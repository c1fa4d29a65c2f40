package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const systemFolders = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /nix/store /gnu/store /snap
	/sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm /sys/class/net /sys/devices/virtual/net
	/dev/null /dev/zero /dev/full /dev/random /dev/urandom /etc/resolv.conf /var/lib/dpkg /var/cache/fontconfig
	/home/linuxbrew/.linuxbrew /System /Library /Applications /var/db/timezone /var/select`

// homeToolchains are the parts of HOME that hold programs and their settings, but no credentials.
const homeToolchains = `.gitconfig .gitignore .gitignore_global .gitattributes .config/git/config .config/git/ignore
	.config/git/attributes .cargo/bin .cargo/env .rustup .pyenv .nvm .volta .fnm .rbenv .rvm .asdf .tool-versions .sdkman
	.bun/bin .deno/bin .ghcup .opam .dotnet/tools .local/bin .local/lib .local/pipx .local/share/pipx .local/share/uv/python
	.local/share/uv/tools .local/share/mise .local/share/fnm .local/share/pnpm .config/mise go/bin sdk .terminfo
	.cache/ms-playwright .cache/node/corepack`

// toolchainVariables name folders that hold a toolchain.
const toolchainVariables = `GOROOT RUSTUP_HOME PYENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR JAVA_HOME
	CONDA_PREFIX VIRTUAL_ENV DOTNET_ROOT ANDROID_HOME SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
	CURL_CA_BUNDLE GIT_SSL_CAINFO CARGO_HTTP_CAINFO PIP_CERT GIT_CONFIG_GLOBAL`

// SystemPaths lists the system files and toolchains that every command may read, as real paths.
func SystemPaths(home string) []string {
	var paths []string
	if runtime.GOOS != "windows" {
		paths = strings.Fields(systemFolders)
	}
	for _, name := range strings.Fields(homeToolchains) {
		paths = append(paths, filepath.Join(home, name))
	}
	for _, name := range strings.Fields(toolchainVariables) {
		paths = append(paths, os.Getenv(name))
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, dir, installation(dir, home))
	}
	paths = append(paths, goModuleDownloads(home))
	paths = append(paths, gitIncludes(home)...)

	home = realPath(home)
	set := roots{}
	for _, path := range paths {
		if _, err := os.Lstat(path); err != nil || !filepath.IsAbs(path) {
			continue
		}
		if real, err := filepath.EvalSymlinks(path); err == nil && !within(real, home) && real != realPath(os.TempDir()) {
			set[real] = true
		}
	}
	return set.outermost()
}

// outermost lists the roots that lie in no other, in order.
func (r roots) outermost() []string {
	var paths []string
	for path := range r {
		if parent := filepath.Dir(path); parent == path || !r.cover(parent) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// installation returns the folder that a bin folder was installed in with its libraries, or "".
func installation(bin, home string) string {
	prefix := filepath.Dir(filepath.Clean(bin))
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(prefix, name))
		return err == nil
	}
	if filepath.Base(bin) != "bin" || prefix == filepath.Join(home, ".local") || !has("lib") && !has("libexec") || has(".git") {
		return ""
	}
	return prefix
}

// gitIncludes lists the files that the user's git configuration names, without which git won't start.
func gitIncludes(home string) []string {
	files := []string{filepath.Join(home, ".gitconfig"), filepath.Join(home, ".config", "git", "config")}
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		files = append(files, filepath.Join(dir, "git", "config"))
	}
	for i := 0; i < len(files); i++ {
		for _, s := range readSettings(files[i]) {
			named := s.key == "path" && strings.HasPrefix(s.section, "include") ||
				slices.Contains([]string{"excludesfile", "attributesfile", "template", "allowedsignersfile"}, s.key)
			if !named {
				continue
			}
			path := strings.Trim(s.value, `"`)
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				path = filepath.Join(home, rest)
			} else if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(files[i]), path)
			}
			if info, err := os.Stat(path); err == nil && !info.IsDir() && !slices.Contains(files, path) {
				files = append(files, path)
			}
		}
	}
	return files
}

// rootOnly lists what in /etc only its owner may read. Those modes don't stop a command run as root.
func rootOnly() []Pattern {
	if os.Geteuid() != 0 {
		return nil
	}
	var patterns []Pattern
	_ = filepath.WalkDir(realPath("/etc"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Mode()&0o005 != 0 {
			return nil
		}
		patterns = append(patterns, Pattern{Glob: escape(path), Soft: true, Why: "only root may read it"})
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return patterns
}

package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/belay-agent/belay/sandbox/files"
)

const systemFolders = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /nix/store /gnu/store /snap
	/sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm /sys/class/net /sys/devices/virtual/net
	/dev/null /dev/zero /dev/full /dev/random /dev/urandom /etc/resolv.conf /var/lib/dpkg /var/cache/fontconfig
	/home/linuxbrew/.linuxbrew /System /Library /Applications /var/db/timezone /var/db/dyld /var/select`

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
// Nothing in the workspace counts, since a command could make it a link to anywhere.
func SystemPaths(home, workspace string) []string {
	if home == "" {
		home, _ = os.UserHomeDir()
	}
	realHome, set := realPath(home), roots{}
	if runtime.GOOS != "windows" {
		for path := range strings.FieldsSeq(systemFolders) {
			if real, err := files.Real(path); err == nil {
				set.addAround(real, realHome)
			}
		}
	}
	private := []string{realHome, realPath(os.TempDir())}
	for _, path := range toolchains(home) {
		if _, err := os.Lstat(path); err != nil || !filepath.IsAbs(path) || within(workspace, filepath.Clean(path)) {
			continue
		}
		real, err := files.Real(path)
		if err == nil && !within(workspace, real) && !slices.ContainsFunc(private, func(dir string) bool { return within(real, dir) }) {
			set[real] = true
		}
	}
	return set.outermost()
}

func toolchains(home string) []string {
	paths := append(gitIncludes(home), goModuleDownloads(home))
	for name := range strings.FieldsSeq(homeToolchains) {
		paths = append(paths, filepath.Join(home, name))
	}
	for name := range strings.FieldsSeq(toolchainVariables) {
		paths = append(paths, os.Getenv(name))
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, dir, installation(dir, home))
	}
	return paths
}

// addAround adds all of path but for a folder that may lie in it, as a HOME in /usr or /opt does.
func (r roots) addAround(path, except string) {
	if !within(path, except) {
		r[path] = true
	} else if path != except {
		_ = readFolder(path, func(name string, kind fs.FileMode) bool {
			if kind&fs.ModeSymlink == 0 {
				r.addAround(filepath.Join(path, name), except)
			}
			return true
		})
	}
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

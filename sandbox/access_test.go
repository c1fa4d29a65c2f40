package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

func TestMatcherAgreesWithDoublestar(t *testing.T) {
	part := rapid.SampledFrom([]string{"a", "b", "ab", "*", "**", "a*", "*b", "?", "[ab]", "{a,b/a}", "{a,{b,ab}}", `\*`, "a*b"})
	name := rapid.SampledFrom([]string{"a", "b", "ab", "aab", "*", "c"})
	testenv.Property(t, func(t *rapid.T) {
		var patterns []Pattern
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(part, 1, 3), 1, 4).Draw(t, "globs") {
			patterns = append(patterns, Pattern{Glob: "/none/" + strings.Join(parts, "/")})
		}
		m, path, want, foreseen := newMatcher(patterns, nil, false), "/none", false, true
		for _, next := range append(rapid.SliceOfN(name, 1, 4).Draw(t, "path"), "") {
			// Only a folder that is matched, or that the scan goes into, can hold a match.
			matches := func(p Pattern) bool {
				glob := p.Glob
				for strings.HasSuffix(glob, "/**") {
					glob = strings.TrimSuffix(glob, "/**")
				}
				return doublestar.MatchUnvalidated(glob, path)
			}
			want = want || slices.ContainsFunc(patterns, matches)
			at := m.at(path, true)
			if got := len(m.closing(at, path, true)) > 0; got != want || want && !foreseen {
				t.Fatalf("%s: matched %v, want %v; foreseen %v", path, got, want, foreseen)
			}
			foreseen, path = foreseen && (want || m.mayHide(at, path)), path+"/"+next
		}
	})
}

func TestAccess(t *testing.T) {
	s := newSite(t, "committed/.env", "")
	s.options.Boundary.Public = func(path string) bool { return path == s.path("committed/.env") }
	access := s.box().Access(s.writing())
	for name, want := range map[string]string{
		"README":              "list read write",
		".env":                "list",
		"not/there/.env":      "list",
		".env/bin/python":     "list read write",
		"node_modules/x/.env": "list read write",
		"committed/.env":      "list read write",
		"customers":           "list",
		".git/hooks/x":        "list read",
		".git":                "list read",
		"../outside/notes":    "",
		"../workshop":         "",
		"../.belay/settings":  "",
		"../.belay/cache/x":   "list read write",
	} {
		var got []string
		for i, can := range []func(string, bool) *Refusal{access.CanList, access.CanRead, access.CanWrite} {
			if can(s.path(name), false) == nil {
				got = append(got, []string{"list", "read", "write"}[i])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestPatternsIgnoreCaseWhereNamesDo(t *testing.T) {
	m := newMatcher([]Pattern{{Glob: "/none/**/.env", Except: []string{"/none/Vendor"}}}, nil, true)
	for path, want := range map[string]int{"/None/a/.ENV": 1, "/none/vendor/.Env": 0} {
		if got := len(m.closing(m.at(path, true), path, false)); got != want {
			t.Errorf("%s: %d rules match", path, got)
		}
	}
}

func TestPatternsFollowLinks(t *testing.T) {
	s := newSite(t, "scripts/bin/deploy", "")
	testenv.Symlink(t, "scripts", s.path("tools"))
	if s.box().Access(s.writing()).CanWrite(s.path("scripts/bin/deploy"), false) == nil {
		t.Error("a locked file can be written by its real name")
	}
}

func TestSystemPaths(t *testing.T) {
	s := newSite(t)
	testenv.Write(t, s.home, "node/bin/node", "", "node/lib/x", "", "other/bin/tool", "", "other/lib/x", "", "other/.git/HEAD", "",
		".cargo/bin/cargo", "", ".cargo/credentials", "", ".gitconfig", "[include]\npath = extra.conf\n", "extra.conf", "")
	_ = os.Symlink("../outside", s.path("bin"))
	in := func(name string) string { return filepath.Join(s.home, name) }
	t.Setenv("PATH", strings.Join([]string{in("node/bin"), in("other/bin"), s.home, s.path("bin"), "/bin", "."}, string(filepath.ListSeparator)))
	system := roots{}
	for _, path := range SystemPaths(s.home, s.work) {
		system[path] = true
	}
	for name, want := range map[string]bool{
		"node/lib/x": true, "other/bin/tool": true, ".cargo/bin/cargo": true, "extra.conf": true,
		"other/lib/x": false, ".cargo/credentials": false, "outside/notes": false, "work/README": false,
	} {
		if system.cover(in(name)) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
	if slices.Contains(SystemPaths("", ""), "/") {
		t.Error("without a HOME, all is open")
	}
	around := roots{}
	if around.addAround(s.home, in("node/lib")); !around.cover(in("node/bin/node")) || around.cover(in("node/lib/x")) {
		t.Errorf("got %v", around)
	}
}

func TestSettingsLoseTheirCredentials(t *testing.T) {
	for text, want := range map[string]string{
		"@corp:registry=https://npm.example.com/\r\n//npm.example.com/:_authToken=S\r\n_auth = S\n; _password=S\n": "@corp:registry=https://npm.example.com/\r\n",
		"[global]\nindex-url = https://me:S@S@example.com/simple\nextra-index-url =\n  https://S@b.example.com\n":  "[global]\nindex-url = https://example.com/simple\nextra-index-url =\n  https://b.example.com\n",
		"[registries]\na = { index = \"x\", token = \"S\" }\n[registries.b]\ntoken =\n  \"S\"\nindex = \"y\"\n":    "[registries]\n[registries.b]\nindex = \"y\"\n",
		"\ufeffregistry=https://example.com/\nalways-auth=true\nkey=\"S\"":                                         "\ufeffregistry=https://example.com/\nalways-auth=true\n",
	} {
		if got := withoutCredentials(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyNewRepositoriesMayBeSetUp(t *testing.T) {
	for config, want := range map[string][2]bool{
		"[submodule \"a\"]\n\turl = git@example.com:a.git\n\tactive = true\n": {true, true},
		"[core]\n\tbare = false\n[user]\n\tname = A B\n":                      {false, true},
		"[remote \"origin\"]\n\turl = https://example.com/a\n":                {false, true},
		"[submodule \"a\"]\n\tupdate = !sh\n":                                 {},
		"[submodule \"a\"]\n\turl = ext::sh\n":                                {},
		"[remote \"origin\"]\n\tuploadpack = sh\n":                            {},
		"[core]\n\tfsmonitor = true\n":                                        {},
		"[user]\n\tname = a\r[core]pager=sh\n":                                {},
	} {
		if got := [2]bool{differsHarmlessly("", config, false), differsHarmlessly("", config, true)}; got != want {
			t.Errorf("got %v for %q", got, config)
		}
	}
}

func TestOnlyTrackingMayChange(t *testing.T) {
	const before = "[core]\n\tbare = false\n[branch \"main\"]\n\tremote = origin\n\tdescription = x\n[user]\n\tname = a \\\n"
	for after, want := range map[string]bool{
		strings.Replace(before, "origin", "fork", 1):                             true,
		"[branch \"b\"]\n\tremote = origin\n\tmerge = refs/heads/b\n" + before:   true,
		strings.Replace(before, "origin", "ext::sh", 1):                          false,
		strings.Replace(before, "origin", "--upload-pack", 1):                    false,
		strings.Replace(before, "[branch \"main\"]\n\tremote = origin\n", "", 1): false,
		strings.Replace(before, "\tbare", "[branch \"b\"]\n\tbare", 1):           false,
		"[branch \"b\"] [core] pager = x\n" + before:                             false,
		before + "[branch \"$(x)\"]\n":                                           false,
	} {
		if differsHarmlessly(before, after, false) != want {
			t.Errorf("want %v for %q", want, after)
		}
	}
}

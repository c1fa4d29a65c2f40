package seatbelt

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox/internal/seatbelt/seatbelttest"
)

var update = flag.Bool("update", false, "rewrite the golden profiles")

const awkward = "/Users/é \"x\"\\ (1)\n) (allow default) ;"

func samples() map[string]Profile {
	return map[string]Profile{
		"nothing": {},
		"project": {
			Read: []string{"/usr", "/etc"}, List: []string{"/Users/me"}, Write: []string{"/Users/me/app", "/tmp/out"},
			Own: []string{"/var/folders/xy/T/belay-1/tmp"},
			Hidden: []Rule{
				{
					Globs: []string{"/**/.env", "/**/.env.*"}, Except: []string{"/**/.env*.example"}, FilesOnly: true,
					Spared: []string{"/usr"}, Despite: []string{"/Users/me/app"}, Lifted: []string{"/Users/me/app/.env.test"},
				},
				{Globs: []string{"/Users/me/.aws"}}, {Globs: []string{"/Users/me/app/data/**", "/etc/key[0-9]?"}},
			},
			Locked:   []Rule{{Globs: []string{"/Users/me/app/.git/config", "/Users/me/app/.belay", "/Users/me/app/*/lock"}}},
			Unlocked: []string{"/Users/me/app/.belay/tools.json"}, Pinned: []string{"/Users/me/app/api"},
			Sockets: []string{"/var/run/agent.sock"}, ClosedPorts: []int{5432, 6379},
		},
		"awkward": {
			Write: []string{awkward}, Frozen: []string{awkward},
			Locked: []Rule{{Globs: []string{strings.ReplaceAll(awkward, `\`, `\\`) + `/\[id\]+$`}}},
		},
	}
}

func TestGoldenProfiles(t *testing.T) {
	for name, profile := range samples() {
		got, path := "; The base, as in nothing.sb, comes first.\n"+strings.TrimPrefix(profile.String(), base), "testdata/"+name+".sb"
		if name == "nothing" {
			got = profile.String()
		}
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got != testenv.Read(t, path) {
			t.Errorf("%s differs; if this is right, run the test with -update:\n%s", path, got)
		}
	}
}

func TestWhatProfilesAllow(t *testing.T) {
	const app, file, folder = "/Users/me/app", seatbelttest.File, seatbelttest.Folder
	for _, c := range []struct {
		sample, operation, kind string
		allowed, denied         []string
	}{
		{"nothing", "file-read-data", file, []string{"/dev/null"}, []string{"/usr/bin/ls", "/dev/tty"}},
		{"project", "file-read-data", file,
			[]string{"/private/etc/hosts", "/usr/lib/.env", app + "/.env.test", app + "/.ENV.Example", "/private/var/folders/xy/T/belay-1/tmp/.env"},
			[]string{"/Users/me/notes", app + "/a\nb/.EnV", app + "/DATA/x", "/private/etc/KEY1é", "/private/etc/\u212aey1a"}},
		{"project", "file-read-data", folder, []string{"/Users/me", "/Users/me/.aws", app + "/data"}, []string{"/Users"}},
		{"project", "file-write-create", file,
			[]string{app + "/new", app + "/.git/index", app + "/.belay/tools.json", "/private/tmp/out"},
			[]string{app + "2/new", app + "/.GIT/conﬁg", app + "/.belay/other", app + "/.env", "/private/tmp/other"}},
		{"project", "file-write-create", folder, []string{app + "/src/.env", app + "/.belay"}, []string{app + "/.git", app + "/data"}},
		{"project", "file-write-unlink", folder,
			[]string{app + "/src/sub"}, []string{app, app + "/.Git", app + "/api", app + "/src", "/private/var/folders/xy/T/belay-1/tmp"}},
		{"project", "file-link", file, []string{app + "/main.go"}, []string{app + "/.env", app + "/.git/config", "/usr/bin/ls"}},
		{"project", "network-outbound", "",
			[]string{"tcp localhost:3000", "/private/var/run/agent.sock"},
			[]string{"tcp localhost:5432", "udp localhost:53", "tcp example.com:443", "/private/var/run/docker.sock"}},
		{"awkward", "file-write-data", file,
			[]string{awkward + "/i"}, []string{"/Users/other", awkward + "/[ID]+$"}},
		{"awkward", "file-write-unlink", folder, nil, []string{awkward + "/any"}},
	} {
		profile := seatbelttest.Parse(samples()[c.sample].String())
		for _, target := range slices.Concat(c.allowed, c.denied) {
			if want := slices.Contains(c.allowed, target); profile.Allows(c.operation, target, c.kind) != want {
				t.Errorf("%s: %s of %q: allowed is not %v", c.sample, c.operation, target, want)
			}
		}
	}
}

func TestPorts(t *testing.T) {
	netstat := `Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  192.0.2.7.52100        192.0.2.9.443          ESTABLISHED
tcp46      0      0  *.8080                 *.*                    LISTEN
tcp6       0      0  ::1.5432               *.*                    LISTEN
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
`
	if got := Listening(netstat); !slices.Equal(got, []int{5432, 8080}) {
		t.Errorf("listening: %v", got)
	}
	if got := Held("p41\nf3\nn*:8080\nf4\nn[::1]:3000\n"); !slices.Equal(got, []int{3000, 8080}) {
		t.Errorf("held: %v", got)
	}
}

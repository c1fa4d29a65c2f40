package sandbox

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/sandbox/internal/seatbelt/seatbelttest"
)

// macBox is a Box as on macOS, with no engine, around a HOME that need not exist.
func macBox(home string, hidden ...Pattern) *Box {
	work := home + "/app [1]"
	h, w := escape(home), escape(work)
	boundary := Boundary{
		Workspace: work, Home: home, Public: func(path string) bool { return path == work+"/.env.test" },
		Hidden: append([]Pattern{
			{Glob: "/**/.env{,.*}", Except: []string{"/**/.env*.example", w + "/**/vendor/**"}, FilesOnly: true, Secret: true, Soft: true},
			{Glob: h + "/.ssh", Soft: true}, {Glob: h + "/.belay"}, {Glob: w + "/café/**"}, {Glob: w + "/**/*.[pk]e?", Soft: true},
		}, hidden...),
		Locked: []Pattern{{Glob: w + "/.git/{config,hooks,modules/**/config}"}, {Glob: w + "/.mcp.json"}, {Glob: w + "/**/[!a-z]*.lock"}},
	}
	m := newMatcher(boundary.Hidden, boundary.Locked, true)
	return &Box{
		opts: Options{Boundary: boundary}, workspace: work, home: home, cache: home + "/.belay/cache",
		scratch: &scratch{tmp: home + "/scratch", made: map[string]bool{}},
		matcher: func() *matcher { return m }, system: func() roots { return roots{"/usr": true, home + "/sdk": true} },
	}
}

func TestMacProfileAgreesWithAccess(t *testing.T) {
	const home = "/Users/Some One"
	b := macBox(home)
	work := b.workspace
	starts := []string{work, work, work, work + "/.git", work + "/.git/modules", home, home + "/sdk", "/usr", b.cache, b.scratch.tmp, work + "2"}
	names := strings.Split(".env|.ENV|.env.local|.env.example|.envrc|vendor|Vendor|.ssh|.SSH|.ſsh|.ßh|.belay|café|CAFÉ|cafe\u0301|cafe|"+
		"id.pem|ID.KEY|id.peé|id.xem|config|conﬁg|hooks|hoo\u212as|.mcp.json|.mcp.jſon|_.lock|é.lock|a.lock|A.lock|src|a\nb|x\"y|docs", "|")
	found := survey{hidden: map[string]finding{work + "/.env.test": {rules: []*rule{{}}}}}
	random := rand.New(rand.NewPCG(1, 2))
	outcomes := map[bool]int{}
	for _, grant := range []Grant{
		{}, {Read: []string{work}, List: []string{home}}, {Write: []string{work}}, {Write: []string{home}},
		{Write: []string{work}, Read: []string{home + "/.ssh", home + "/sdk/src"}, Open: []string{home + "/.ssh", work + "/.env", work + "/docs"}},
		{Write: []string{work}, Unlock: []string{work + "/.mcp.json", work + "/.git/hooks/src"}},
	} {
		access := b.Access(grant)
		profile := seatbelttest.Parse(access.profile(found).String())
		for i := range 3000 {
			path := work + "/.env.test"
			if i > 0 {
				path = starts[random.IntN(len(starts))]
				for range 1 + random.IntN(3) {
					path += "/" + names[random.IntN(len(names))]
				}
			}
			compare := func(operation, kind string, refusal *Refusal) {
				outcomes[refusal == nil]++
				if profile.Allows(operation, path, kind) != (refusal == nil) {
					t.Fatalf("%+v\n%s of the %s %q differs; Access says: %v", grant, operation, kind, path, refusal)
				}
			}
			compare("file-read-data", seatbelttest.File, access.CanRead(path, false))
			compare("file-write-data", seatbelttest.File, access.CanWrite(path, false))
			if i > 0 {
				compare("file-read-data", seatbelttest.Folder, access.CanList(path, true))
				compare("file-write-mode", seatbelttest.Folder, access.CanWrite(path, true))
			}
		}
	}
	if outcomes[true] < 10_000 || outcomes[false] < 10_000 {
		t.Errorf("the paths are one-sided: %v", outcomes)
	}
}

func TestMacProfileHoldsWhatIsOnDisk(t *testing.T) {
	home := realPath(t.TempDir())
	work := home + "/app [1]"
	testenv.Write(t, work, "api/deep/.env", "", "locks/1.lock", "", "src/main.go", "", "settings/real", "", "../dotfiles/aws/key", "")
	testenv.Symlink(t, "settings/real", work+"/.env")
	testenv.Symlink(t, "dotfiles/aws", home+"/.aws")
	b := macBox(home, Pattern{Glob: escape(home) + "/.aws"})
	text := b.Access(Grant{Write: []string{work}, Read: []string{home}}).profile(b.survey([]string{work})).String()
	profile := seatbelttest.Parse(text)
	name := func(path string) string {
		if path = filepath.Join(work, path); strings.HasPrefix(path, "/tmp/") || strings.HasPrefix(path, "/var/") {
			return "/private" + path
		}
		return path
	}
	for dir, want := range map[string]bool{"api": false, "api/deep": false, "locks": false, "settings": false, ".git": false, "src": true} {
		if profile.Allows("file-write-unlink", name(dir), seatbelttest.Folder) != want {
			t.Errorf("moving %s: allowed is not %v", dir, want)
		}
	}
	for file, want := range map[string]bool{"settings/real": false, "../dotfiles/aws/key": false, "src/main.go": true} {
		if profile.Allows("file-read-data", name(file), seatbelttest.File) != want {
			t.Errorf("reading %s: allowed is not %v", file, want)
		}
	}
}

func TestMacCommandsGetOnlyTheNewNamesInTmpThatTheySpell(t *testing.T) {
	taken, err := os.MkdirTemp("/tmp", "taken")
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(taken)
	s := &scratch{made: map[string]bool{}, shared: []string{realPath("/tmp")}}
	s.claimNamed([]string{"bash", "-c", "make >" + taken + "-new/out; cat '" + taken + "/x' /tmp/ /tmp/../etc/x"})
	if got := s.entries(); len(got) != 1 || got[0] != realPath(taken)+"-new" {
		t.Errorf("claimed %q", got)
	}
}

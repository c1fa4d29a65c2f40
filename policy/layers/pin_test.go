package layers

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

func (m *machine) git(args ...string) string {
	m.Helper()
	return strings.TrimSpace(testenv.Git(m, m.Workspace, args...))
}

// pullRequest commits files to main, then a change of policy and scripts to a branch. It returns main's commit.
func pullRequest(t *testing.T, files ...string) (*machine, string) {
	m := newMachine(t, append([]string{projectTools, `{"permissions": {"deny": ["base"], "allow": ["kept"]}}`}, files...)...)
	m.git("init")
	m.git("add", "-A")
	m.git("commit", "-m", "base")
	m.git("checkout", "-b", "change")
	m.write(projectTools, `{"permissions": {"allow": ["*"]}}`, "work/check.sh", "changed", "work/.belay/policies/new.rego", "allow")
	m.git("add", "-A")
	m.git("commit", "-m", "change")
	m.PolicyFrom = "main"
	return m, m.git("rev-parse", "main")
}

func (m *machine) hasBasePolicy(commit string) {
	m.Helper()
	s := m.load()
	if texts(s.Deny) != "base" || texts(s.Allow) != "kept" || len(s.Rego) > 0 || !s.Trusted || s.Commit != commit || s.Deny[0].File != m.PolicyFrom+":.belay/tools.json" {
		m.Errorf("got %+v", s)
	}
}

func TestPolicyFromIgnoresReplacements(t *testing.T) {
	m, base := pullRequest(t)
	m.git("replace", m.git("rev-parse", "main:.belay/tools.json"), m.git("rev-parse", "change:.belay/tools.json"))
	m.git("replace", "main", "change")
	m.write("work/.git/info/grafts", m.git("rev-parse", "change")+"\n")
	m.hasBasePolicy(base)
	m.PolicyFrom = "change~1"
	m.hasBasePolicy(base)
}

func TestPolicyFromInOtherKindsOfClone(t *testing.T) {
	m, base := pullRequest(t)
	m.git("worktree", "add", "--detach", m.path("linked"))
	m.git("clone", "--shared", ".", m.path("shared"))
	for _, name := range []string{"linked", "shared"} {
		m.Workspace, m.CacheDir, m.PolicyFrom = m.path(name), m.path("cache-"+name), base
		m.hasBasePolicy(base)
	}
}

func TestPolicyFromRefuses(t *testing.T) {
	m, _ := pullRequest(t)
	m.git("tag", "main", "change")
	for ref, want := range map[string]string{
		"main": "more than one ref", "nope": "no such commit", "--all": "no such commit", "^change": "not one commit", "change:README": "no such commit",
	} {
		m.PolicyFrom = ref
		m.refuses(want)
	}
	m.PolicyFrom, m.CacheDir = "change", m.path("work/cache")
	m.refuses("is in the workspace")

	m, _ = pullRequest(t, projectTools, hookOf(`"$SCRIPT"`))
	m.refuses("can't tell which script")
	m = newMachine(t)
	m.PolicyFrom = "main"
	m.refuses("not a git repository")
}

func TestScriptsComeFromTheCommit(t *testing.T) {
	m, base := pullRequest(t, projectTools, hookOf("sh check.sh README"), "work/check.sh", "$Format:%H$", "work/lib/helper.sh", "helper",
		"work/.gitattributes", "check.sh export-subst\nlib/* export-ignore\n",
		"work/.mcp.json", `{"mcpServers": {"a": {"command": "node", "args": ["${CLAUDE_PROJECT_DIR}/server.js", "${CLAUDE_PROJECT_DIR}"]}}}`)
	s := m.load()
	hook, server, dir := s.Hooks["Stop"][0], s.MCP["a"], filepath.Join(m.CacheDir, base)
	if hook.Command != "sh '"+filepath.Join(dir, "check.sh")+"' README" || hook.Pinned != dir {
		t.Errorf("got %+v", hook)
	}
	if server.Args[0] != filepath.Join(dir, "server.js") || server.Args[1] != m.Workspace || server.Pinned != dir {
		t.Errorf("got %+v", server)
	}
	if testenv.Read(t, dir, "check.sh") != "$Format:%H$" || testenv.Read(t, dir, "lib/helper.sh") != "helper" {
		t.Error("the copy is not the commit")
	}
}

func TestRepositoryConfigRunsNothing(t *testing.T) {
	m, base := pullRequest(t, "work/.gitattributes", "* filter=x\n")
	m.NoSandbox = true // so that only git's own restraint is tried
	mark := "touch '" + filepath.ToSlash(m.path("ran")) + "'"
	for _, key := range []string{"core.fsmonitor", "core.pager", "pager.cat-file", "filter.x.smudge", "core.alternateRefsCommand", "remote.origin.uploadpack"} {
		m.git("config", key, mark)
	}
	m.hasBasePolicy(base)

	// A partial clone fetches what it lacks, through a program that its configuration names.
	m.git("config", "remote.origin.url", m.Workspace)
	m.git("config", "remote.origin.promisor", "true")
	id := m.git("rev-parse", "main:.belay/tools.json")
	m.must(os.Remove(m.path("work/.git/objects/" + id[:2] + "/" + id[2:])))
	m.must(os.RemoveAll(m.CacheDir))
	m.refuses("--policy-from main")
	if _, err := os.Stat(m.path("ran")); err == nil {
		t.Error("the repository's configuration ran a program")
	}
}

func TestTheCopiesAreProtectedInEveryRun(t *testing.T) {
	if m := newMachine(t); !slices.Contains(m.load().Files, m.CacheDir) {
		t.Error("a command that may write the cache folder could plant a commit's policy")
	}
}

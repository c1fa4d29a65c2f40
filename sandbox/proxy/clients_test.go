package proxy

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

// Git sends no credentials until it is challenged.
func TestGitThroughTheProxy(t *testing.T) {
	repo := t.TempDir()
	for _, args := range [][]string{{"init"}, {"commit", "--allow-empty", "-m", "first"}, {"update-server-info"}} {
		testenv.Git(t, repo, args...)
	}
	server := httptest.NewTLSServer(http.FileServer(http.Dir(filepath.Join(repo, ".git"))))
	defer server.Close()
	w := &world{names: map[string]string{"git.example": "203.0.113.1"}, servers: map[string]string{"203.0.113.1:443": server.Listener.Addr().String()}}
	_, via := w.serve(t, w.allowAllBut(""))

	git := exec.Command(testenv.Need(t, "git"), "-c", "http.sslVerify=false", "ls-remote", "https://git.example/")
	git.Dir, git.Env = t.TempDir(), []string{"HTTPS_PROXY=" + via.String(), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := git.CombinedOutput(); err != nil || !strings.Contains(string(out), "refs/heads/main") {
		t.Errorf("%v: %s", err, out)
	}
}

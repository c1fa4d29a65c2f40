package proxy

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/belay-agent/belay/internal/testenv"
)

// archives returns a zip and a gzipped tar of files, given as pairs of a name and its content.
func archives(t *testing.T, pairs ...string) (zipped, tarred string) {
	files := fstest.MapFS{}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1]), Mode: 0o644}
	}
	var z, tgz bytes.Buffer
	zw, gw := zip.NewWriter(&z), gzip.NewWriter(&tgz)
	for name, file := range files { // Go refuses a module whose zip lists folders.
		w, err := zw.Create(name)
		must(t, err)
		_, err = w.Write(file.Data)
		must(t, err)
	}
	tw := tar.NewWriter(gw)
	must(t, errors.Join(zw.Close(), tw.AddFS(files), tw.Close(), gw.Close()))
	return z.String(), tgz.String()
}

// registry returns a folder that serves as a git remote, a Go proxy, an npm registry and a Python index.
func registry(t *testing.T) string {
	dir := t.TempDir()
	for _, args := range [][]string{{"init"}, {"commit", "--allow-empty", "-m", "first"}, {"update-server-info"}} {
		testenv.Git(t, dir, args...)
	}
	module, _ := archives(t, "example.com/lib@v1.0.0/go.mod", "module example.com/lib\n")
	_, tarball := archives(t, "package/package.json", `{"name": "lib", "version": "1.0.0"}`)
	wheel, _ := archives(t, "lib.py", "", "lib-1.0.dist-info/RECORD", "",
		"lib-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: lib\nVersion: 1.0\n", "lib-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
	testenv.Write(t, dir,
		"example.com/lib/@v/v1.0.0.info", `{"Version": "v1.0.0"}`, "example.com/lib/@v/v1.0.0.mod", "module example.com/lib\n", "example.com/lib/@v/v1.0.0.zip", module,
		"npm/lib", `{"name": "lib", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "lib", "version": "1.0.0", "dist": {"tarball": "https://example.com/lib.tgz"}}}}`,
		"lib.tgz", tarball, "simple/lib/lib-1.0-py3-none-any.whl", wheel, "simple/lib/index.html", `<!doctype html><a href="lib-1.0-py3-none-any.whl">lib</a>`)
	return dir
}

func TestRealClients(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere, Go takes no certificate from a variable")
	}
	server := httptest.NewTLSServer(http.FileServer(http.Dir(registry(t))))
	defer server.Close()
	for program, c := range map[string]struct {
		args []string
		made string
	}{
		"git":     {[]string{"clone", "https://example.com/.git", "clone"}, "clone/.git/refs/heads/main"},
		"go":      {[]string{"mod", "download", "-modcacherw", "example.com/lib@v1.0.0"}, "go/pkg/mod/example.com/lib@v1.0.0/go.mod"},
		"npm":     {[]string{"install", "--prefix=.", "--registry=https://example.com/npm/", "--no-audit", "--no-update-notifier", "lib"}, "node_modules/lib/package.json"},
		"python3": {[]string{"-m", "pip", "--isolated", "install", "--disable-pip-version-check", "--index-url=https://example.com/simple", "--target=site", "lib"}, "site/lib.py"},
	} {
		t.Run(program, func(t *testing.T) {
			w := &world{names: map[string]string{"example.com": "203.0.113.1"}, servers: map[string]string{"203.0.113.1:443": server.Listener.Addr().String()}}
			ticket, via := w.serve(t, w.allowAllBut(""))
			home := t.TempDir()
			testenv.Write(t, home, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
			cmd := exec.Command(testenv.Need(t, program), c.args...)
			cmd.Dir, cmd.Env = home, []string{
				"HOME=" + home, "PATH=" + os.Getenv("PATH"), "HTTPS_PROXY=" + via.String(), "GOPROXY=https://example.com", "GONOSUMDB=example.com",
				"GIT_CONFIG_NOSYSTEM=1", "PIP_CONFIG_FILE=" + os.DevNull,
			}
			for _, name := range []string{"SSL_CERT_FILE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"} {
				cmd.Env = append(cmd.Env, name+"="+filepath.Join(home, "ca.pem"))
			}
			out, err := cmd.CombinedOutput()
			if _, missing := os.Stat(filepath.Join(home, c.made)); err != nil || missing != nil {
				t.Errorf("%v, %v: %s", err, missing, out)
			}
			if !slices.Equal(w.asked, []string{"example.com:443"}) || !slices.Equal(ticket.Reached(), w.asked) {
				t.Errorf("asked %v, reached %v", w.asked, ticket.Reached())
			}
		})
	}
}

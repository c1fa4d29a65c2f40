package layers

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/open-policy-agent/opa/v1/bundle"
)

const (
	bundledRego = "package belay.custom\n\ndeny contains \"no\" if input.tool == \"WebFetch\"\n"
	bundledData = `{"belay": {"tools": {"permissions": {"deny": ["Bash(curl:*)"]}}}}`
)

type publisher struct{ private, public string }

func newPublisher(t *testing.T) publisher {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	public, _ := x509.MarshalPKIXPublicKey(&key.PublicKey)
	return publisher{
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})),
	}
}

// publish signs a bundle, lets tamper change it, and returns its archive.
func (p publisher) publish(t *testing.T, data string, tamper func(*bundle.Bundle)) string {
	b := bundle.Bundle{Modules: []bundle.ModuleFile{{URL: "/org.rego", Path: "/org.rego", Raw: []byte(bundledRego)}}}
	if err := json.Unmarshal([]byte(data), &b.Data); err != nil {
		t.Fatal(err)
	}
	if err := b.GenerateSignature(bundle.NewSigningConfig(p.private, "ES256", ""), "", false); err != nil {
		t.Fatal(err)
	}
	if tamper != nil {
		tamper(&b)
	}
	var archive bytes.Buffer
	if err := bundle.NewWriter(&archive).DisableFormat(true).Write(b); err != nil {
		t.Fatal(err)
	}
	return archive.String()
}

func bundleAt(source, key string, refresh int) string {
	return fmt.Sprintf(`{"bundles": [{"source": %q, "publicKey": %q, "algorithm": "ES256", "refresh": %d}]}`, source, key, refresh)
}

func (m *machine) hasBundle(layer Layer) {
	m.Helper()
	if s := m.load(); texts(s.Deny) != "Bash(curl:*)" || len(s.Rego) != 1 || s.Rego[0].Source != bundledRego || s.Rego[0].Layer != layer {
		m.Errorf("got %+v", s)
	}
}

func TestBundleFromAFile(t *testing.T) {
	p := newPublisher(t)
	m := newMachine(t, managedTools, bundleAt("b.tar.gz", "key.pem", 0), "etc/key.pem", p.public, "etc/b.tar.gz", p.publish(t, bundledData, nil))
	m.hasBundle(Managed)
	for _, tt := range []struct{ archive, want string }{
		{newPublisher(t).publish(t, bundledData, nil), "signature"},
		{p.publish(t, bundledData, func(b *bundle.Bundle) { b.Signatures = bundle.SignaturesConfig{} }), "missing .signatures.json"},
		{p.publish(t, bundledData, func(b *bundle.Bundle) { b.Modules[0].Raw = []byte("package belay.custom") }), "digest mismatch"},
		{p.publish(t, bundledData, func(b *bundle.Bundle) { b.Modules = nil }), "not found"},
		{p.publish(t, bundledData, func(b *bundle.Bundle) { b.Data = map[string]any{} }), "digest mismatch"},
		{p.publish(t, bundledData, func(b *bundle.Bundle) { b.Modules[0].Raw = make([]byte, maxUnpacked) }), "unpacks to more"},
		{p.publish(t, `{"hosts": []}`, nil), "its only data"},
		{p.publish(t, `{"belay": {"tools": {"permission": {}}}}`, nil), `did you mean "permissions"?`},
		{p.publish(t, bundledData, func(b *bundle.Bundle) { // a delta, whose signature OPA never checks
			*b = bundle.Bundle{Patch: bundle.Patch{Data: []bundle.PatchOperation{{Op: "remove", Path: "/belay"}}}}
		}), "signature"},
		{"<html>", "not a .tar.gz"},
	} {
		m.write("etc/b.tar.gz", tt.archive)
		m.refuses(tt.want)
	}
}

// shelf serves one archive, or fails when that is empty.
type shelf struct {
	archive  atomic.Value
	requests atomic.Int32
	url      string
}

func newShelf(t *testing.T, archive string) *shelf {
	s := &shelf{}
	s.archive.Store(archive)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.requests.Add(1)
		if s.archive.Load() == "" {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, s.archive.Load())
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/b.tar.gz?token=hunter2"
	return s
}

func TestBundleFromAURL(t *testing.T) {
	p, s := newPublisher(t), newShelf(t, "")
	m := newMachine(t, userTools, bundleAt(s.url, p.public, 3600))
	m.refuses("no cached copy")

	s.archive.Store(p.publish(t, bundledData, nil))
	m.hasBundle(User)
	if m.hasBundle(User); s.requests.Load() != 2 {
		t.Error("a fresh copy was fetched again")
	}

	m.write(userTools, bundleAt(s.url, p.public, 0))
	forged := newPublisher(t).publish(t, `{}`, nil)
	s.archive.Store(forged)
	m.refuses("signature")

	s.archive.Store("")
	m.hasBundle(User)
	m.notices("using the copy of")
	if stack := fmt.Sprint(m.load()); strings.Contains(stack, "hunter2") {
		t.Errorf("the URL's token is in %s", stack)
	}

	cached, _ := filepath.Glob(m.path("home/bundles/*"))
	m.must(os.WriteFile(cached[0], []byte(forged), 0o600))
	m.refuses("signature")
}

func TestAProjectsBundleAwaitsTrust(t *testing.T) {
	p := newPublisher(t)
	s := newShelf(t, p.publish(t, bundledData, nil))
	m := newMachine(t, projectTools, bundleAt(s.url, "key.pem", 0), "work/.belay/key.pem", p.public)
	m.load()
	if m.trust(); s.requests.Load() > 0 {
		t.Error("an untrusted project made belay reach the network")
	}
	m.hasBundle(Project)
	if m.write("work/.belay/key.pem", newPublisher(t).public); m.load().Trusted {
		t.Error("trust outlived a change of key")
	}
}

func TestABundlesScriptsComeFromTheCommit(t *testing.T) {
	p := newPublisher(t)
	m, base := pullRequest(t, projectTools, bundleAt("b.tar.gz", p.public, 0), "work/check.sh", "base",
		"work/.belay/b.tar.gz", p.publish(t, `{"belay": {"tools": `+hookOf("./check.sh")+`}}`, nil))
	if hook := m.load().Hooks["Stop"][0]; !strings.Contains(hook.Command, filepath.Join(m.CacheDir, base, "check.sh")) {
		t.Errorf("got %+v", hook)
	}
}

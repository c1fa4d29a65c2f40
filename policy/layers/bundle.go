package layers

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/natefinch/atomic"
	"github.com/open-policy-agent/opa/v1/bundle"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
)

const (
	defaultRefresh = 300 // seconds
	fetchTimeout   = 5 * time.Second
	maxUnpacked    = 16 << 20
)

type bundleEntry struct {
	Source    string     `json:"source"`
	PublicKey string     `json:"publicKey"`
	Algorithm string     `json:"algorithm" enum:"RS256,RS384,RS512,PS256,PS384,PS512,ES256,ES384,ES512"`
	Scope     string     `json:"scope"`
	Refresh   *int       `json:"refresh"` // seconds
	Line      jsonc.Line `json:"-"`
}

func (e bundleEntry) remote() bool {
	return strings.HasPrefix(e.Source, "https://") || strings.HasPrefix(e.Source, "http://")
}

func (e bundleEntry) keyInline() bool { return strings.Contains(e.PublicKey, "-----BEGIN") }

// name is the source without the credentials that a URL may hold.
func (e bundleEntry) name() string {
	if u, err := url.Parse(e.Source); e.remote() && err == nil {
		return plain.Line(u.Scheme + "://" + u.Host + u.Path)
	}
	return plain.Line(e.Source)
}

// readBundles verifies the bundles that a part names. Each joins the part's layer.
func (l *loader) readBundles(p *part, read func(name string) ([]byte, error)) ([]*part, error) {
	var parts []*part
	for _, entry := range p.Bundles {
		b, err := l.readBundle(entry, Origin{Layer: p.origin.Layer, File: entry.name()}, read)
		if err != nil {
			message := plain.Line(fmt.Sprintf("the bundle %s can't be used: %v", entry.name(), err))
			return nil, &jsonc.Problem{File: p.origin.File, Line: int(entry.Line), Message: message}
		}
		parts = append(parts, b)
	}
	return parts, nil
}

func (l *loader) readBundle(e bundleEntry, origin Origin, read func(string) ([]byte, error)) (*part, error) {
	key := []byte(e.PublicKey)
	if !e.keyInline() {
		var err error
		if key, err = read(e.PublicKey); err != nil {
			return nil, err
		}
	}
	open := func(archive []byte) (*part, error) { return e.open(archive, key, origin) }
	if e.remote() {
		return l.fetchBundle(e, open)
	}
	archive, err := read(e.Source)
	if err != nil {
		return nil, err
	}
	return open(archive)
}

// fetchBundle uses the cached copy while it is fresh, or when the server can't be reached. The copy is
// verified at every use, and never stands in for a download that fails to verify.
func (l *loader) fetchBundle(e bundleEntry, open func([]byte) (*part, error)) (*part, error) {
	cache := filepath.Join(l.BelayHome, "bundles", fmt.Sprintf("%x.tar.gz", sha256.Sum256([]byte(e.Source))))
	cached, _ := jsonc.ReadFile(cache)
	info, err := os.Stat(cache)
	refresh := time.Duration(*cmp.Or(e.Refresh, new(defaultRefresh))) * time.Second
	if err == nil && time.Since(info.ModTime()).Abs() < refresh {
		if p, err := open(cached); err == nil {
			return p, nil
		}
	}
	archive, err := download(e.Source)
	if err != nil {
		if cached == nil || info == nil {
			return nil, fmt.Errorf("%w, and there is no cached copy", err)
		}
		l.stack.notice("the bundle %s can't be fetched (%v); using the copy of %s", e.name(), err, info.ModTime().Format(time.DateTime))
		return open(cached)
	}
	p, err := open(archive)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(cache), 0o700), atomic.WriteFile(cache, bytes.NewReader(archive))); err != nil {
		l.stack.notice("the bundle %s can't be cached: %v", e.name(), err)
	}
	return p, nil
}

func download(address string) ([]byte, error) {
	client := http.Client{Timeout: fetchTimeout}
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("its URL is not valid")
	}
	request.Close = true
	request.Header.Set("Accept-Encoding", "identity") // or a server's Content-Encoding would unpack the archive
	response, err := client.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // the wrapper repeats the URL, with its query
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, jsonc.MaxSize))
}

// open verifies an archive, and takes from it the Rego and the tools.json at data.belay.tools.
func (e bundleEntry) open(archive, key []byte, origin Origin) (*part, error) {
	b, err := e.verify(archive, key)
	if err != nil {
		return nil, err
	}
	var data struct {
		Belay struct {
			Tools json.RawMessage `json:"tools"`
		} `json:"belay"`
	}
	text, err := json.Marshal(b.Data)
	if err != nil {
		return nil, err
	}
	// Rules are evaluated without other data, so one that relied on it would silently never fire.
	if err := jsonc.Strict("data.json", text, &data); err != nil {
		return nil, fmt.Errorf("its only data may be belay/tools/data.json: %w", err)
	}
	p, err := decode(origin, data.Belay.Tools)
	if err != nil {
		return nil, err
	}
	if len(p.Bundles) > 0 {
		return nil, errors.New("it names further bundles")
	}
	for _, file := range b.Modules {
		if isPolicy(path.Base(file.Path)) {
			at := Origin{Layer: origin.Layer, File: origin.File + ":" + plain.Line(strings.TrimPrefix(file.Path, "/"))}
			p.rego = append(p.rego, Module{Source: string(file.Raw), Origin: at})
		}
	}
	return p, nil
}

func (e bundleEntry) verify(archive, key []byte) (bundle.Bundle, error) {
	// OPA unpacks everything before it checks the signature, so the size is checked first.
	unpacked, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return bundle.Bundle{}, errors.New("it is not a .tar.gz as `opa build` writes them")
	}
	if size, _ := io.CopyN(io.Discard, unpacked, maxUnpacked+1); size > maxUnpacked {
		return bundle.Bundle{}, fmt.Errorf("it unpacks to more than the limit of %d MB", maxUnpacked>>20)
	}
	pem, err := jsonc.Text(key)
	if err != nil {
		return bundle.Bundle{}, err
	}
	const keyID = "belay" // naming a key makes OPA insist on a signature
	keys := map[string]*bundle.KeyConfig{keyID: {Key: string(pem), Algorithm: cmp.Or(e.Algorithm, "RS256")}}
	verification := bundle.NewVerificationConfig(keys, keyID, e.Scope, nil)
	b, err := bundle.NewReader(bytes.NewReader(archive)).WithBundleVerificationConfig(verification).Read()
	if err != nil {
		return b, fmt.Errorf("its signature or content failed the check (%w); tell whoever publishes it", err)
	}
	return b, nil
}

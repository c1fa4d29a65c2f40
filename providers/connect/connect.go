// Package connect reaches a model over HTTP, in any of the wire formats.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/anthropic"
	"github.com/belay-agent/belay/providers/chat"
	"github.com/belay-agent/belay/providers/internal/wire"
	"github.com/belay-agent/belay/providers/responses"
)

// ErrNoKey is wrapped by the error for a provider that needs a key and has none.
var ErrNoKey = errors.New("no API key")

// Conn is a providers.Client for one endpoint. It is safe for concurrent use.
type Conn struct {
	endpoint providers.Endpoint
	codec    wire.Codec
	// base ends with the API's version, if it has one.
	base    url.URL
	header  http.Header
	secrets []string
	client  *http.Client
	// firstWait is the pause before the first retry.
	firstWait time.Duration

	mu sync.Mutex
	// vendor is the preset whose quirks apply. A gateway may turn out to have one.
	vendor string
	// reached means that the server has answered at least once.
	reached     bool
	firstListed string
	models      map[string]*knowledge
	encoders    map[string]*wire.Encoder
}

// New checks an endpoint and returns a connection to it. It does no I/O.
func New(endpoint providers.Endpoint) (*Conn, error) {
	e := endpoint.WithDefaults()
	e.APIKey, e.AuthToken = strings.TrimSpace(e.APIKey), strings.TrimSpace(e.AuthToken)
	c := &Conn{
		endpoint: e, firstWait: 500 * time.Millisecond,
		models: map[string]*knowledge{}, encoders: map[string]*wire.Encoder{},
	}
	switch e.Format {
	case providers.Messages:
		c.codec = anthropic.Codec{}
	case providers.Chat:
		c.codec = chat.Codec{}
	case providers.Responses:
		c.codec = responses.Codec{}
	default:
		return nil, fmt.Errorf("unknown format %q: use %s, %s or %s", e.Format, providers.Messages, providers.Chat, providers.Responses)
	}
	named, isPreset := providers.PresetNamed(e.Name)
	hosted, _ := providers.PresetAt(e.BaseURL)
	if hosted.KeyVariable == "" && isPreset { // a port is a poorer clue than a name
		hosted = named
	}
	c.vendor = strings.TrimSuffix(cmp.Or(hosted.Name, named.Name), "-responses")
	if err := c.setBase(); err != nil {
		return nil, err
	}
	if err := c.setHeader(named); err != nil {
		return nil, err
	}
	if c.vendor == "azure" && e.Model == "" {
		return nil, errors.New("azure needs the name of a deployment: pass it as --model, or set \"model\" in settings.json")
	}
	c.client = &http.Client{CheckRedirect: sameOrigin, Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     90 * time.Second,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
	return c, nil
}

// Endpoint is the endpoint with its defaults filled in.
func (c *Conn) Endpoint() providers.Endpoint { return c.endpoint }

// Address is the base URL, without any credential that it holds.
func (c *Conn) Address() string { return c.base.Scheme + "://" + c.base.Host + c.base.Path }

// Close drops the connections that are kept alive.
func (c *Conn) Close() { c.client.CloseIdleConnections() }

func (c *Conn) setBase() error {
	e := c.endpoint
	if e.BaseURL == "" {
		var names []string
		for _, p := range providers.Presets() {
			if p.BaseURL != "" {
				names = append(names, p.Name)
			}
		}
		return fmt.Errorf("provider %q needs a base URL: pass --base-url or set \"baseUrl\" in settings.json (these need none: %s)",
			e.Name, strings.Join(names, ", "))
	}
	u, err := url.Parse(strings.TrimSpace(e.BaseURL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		shown := regexp.MustCompile(`[^/]*@|\?.*`).ReplaceAllString(e.BaseURL, "")
		return fmt.Errorf("the base URL %q is not an http or https address: write it like https://gateway.example.com/v1", shown)
	}
	path := strings.TrimRight(u.Path, "/")
	// A URL that was pasted whole says exactly where the API is.
	whole := false
	for _, codec := range []wire.Codec{anthropic.Codec{}, chat.Codec{}, responses.Codec{}} {
		if base, found := strings.CutSuffix(path, codec.Path()); found {
			path, whole = base, true
		}
	}
	if !whole && (path == "" || e.Format == providers.Messages && !strings.HasSuffix(path, "/v1")) {
		path += "/v1"
	}
	u.Path, u.RawPath, u.Fragment = path, "", ""
	c.base = *u
	return nil
}

func (c *Conn) setHeader(preset providers.Preset) error {
	e := c.endpoint
	h := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"belay"}}
	if e.Format == providers.Messages {
		h.Set("Anthropic-Version", anthropic.Version)
	}
	switch {
	case e.AuthToken != "":
		h.Set("Authorization", "Bearer "+e.AuthToken)
	case e.APIKey == "":
		// A gateway that stands in for a provider may hold the key itself.
		if hosted, _ := providers.PresetAt(e.BaseURL); hosted.KeyVariable != "" && len(e.Headers) == 0 {
			return fmt.Errorf("%w for %s: set %s, or run `belay setup` (`belay --mock` needs no key)", ErrNoKey, e.Name, keyVariable(e.Name))
		}
	case preset.Name == "anthropic" && e.Format == providers.Messages:
		h.Set("X-Api-Key", e.APIKey)
	case preset.Name == "azure":
		h.Set("Api-Key", e.APIKey)
	case preset.Name != "" && e.Format != providers.Messages:
		h.Set("Authorization", "Bearer "+e.APIKey)
	default:
		h.Set("Authorization", "Bearer "+e.APIKey)
		h.Set("X-Api-Key", e.APIKey)
	}
	password, _ := c.base.User.Password()
	c.secrets = []string{e.APIKey, e.AuthToken, password}
	for name, value := range e.Headers {
		h.Set(name, value)
		if providers.IsCredential(name) {
			c.secrets = append(c.secrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	for name, values := range c.base.Query() {
		if providers.IsCredential(name) {
			c.secrets = append(c.secrets, values...)
		}
	}
	for name, values := range h {
		if strings.ContainsAny(name, " :\r\n") || strings.ContainsFunc(values[0], func(r rune) bool { return r < ' ' && r != '\t' }) {
			return fmt.Errorf("the header %q can't be sent: check the key and \"headers\" for a line break or a stray character", name)
		}
	}
	c.header = h
	return nil
}

// keyVariable is the environment variable that gives a provider its key.
func keyVariable(provider string) string {
	preset, _ := providers.PresetNamed(provider)
	return cmp.Or(preset.KeyVariable, "BELAY_API_KEY")
}

// scrub masks the endpoint's credentials in text. Very short ones are placeholders, and would match words.
func (c *Conn) scrub(text string) string {
	const shortest = 6
	for _, secret := range c.secrets {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, masked)
		}
	}
	return text
}

const masked = "[masked]"

// url is the address of a path below the versioned base.
func (c *Conn) url(path string) url.URL {
	u := c.base
	u.Path += path
	return u
}

// rootURL is the address of a path beside the versioned base, where local servers keep their own API.
func (c *Conn) rootURL(path string) url.URL {
	u := c.base
	u.Path = strings.TrimSuffix(u.Path, "/v1") + path
	return u
}

func (c *Conn) onLoopback() bool {
	address, _ := netip.ParseAddr(c.base.Hostname())
	return address.IsLoopback() || c.base.Hostname() == "localhost"
}

// redirectError is a redirect that was not followed.
type redirectError struct{ to string }

func (e *redirectError) Error() string {
	return "it redirects to " + e.to + ", and nothing was sent there: if you trust that address, make it the base URL"
}

// sameOrigin keeps the key and the conversation from following a redirect elsewhere.
func sameOrigin(req *http.Request, via []*http.Request) error {
	const most = 5
	first := via[0]
	if req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host || req.Method != first.Method || len(via) > most {
		return &redirectError{req.URL.Scheme + "://" + req.URL.Host + req.URL.EscapedPath()}
	}
	return nil
}

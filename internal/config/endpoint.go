package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/providers"
)

// ErrUnconfigured is wrapped by the errors that `belay setup` cures: no provider, or no key for it.
var ErrUnconfigured = errors.New("belay is not set up")

// customName stands for a gateway that is known only by its URL.
const customName = "custom"

// source is what the flags, the variables or a part of settings.json say about a provider.
type source struct {
	provider string
	Connection
}

// Endpoint resolves a provider, or with an empty name the one to start with. Credentials and headers
// are left out when they were given for another provider or address. With an error, the Endpoint is
// still filled in as far as it is known.
func (c *Config) Endpoint(name string) (providers.Endpoint, error) {
	chosen := c.chosen()
	name = cmp.Or(name, chosen)
	if name == "" {
		return providers.Endpoint{}, fmt.Errorf("%w: no provider is chosen. Run `belay setup`, pass --provider, "+
			"or set a key such as ANTHROPIC_API_KEY; `belay --mock` needs none", ErrUnconfigured)
	}
	var run []source // flags and BELAY_* variables speak only of the provider to start with
	for _, s := range []source{c.flags, c.variables} {
		if strings.EqualFold(name, chosen) && (s.provider == "" || strings.EqualFold(s.provider, name)) {
			run = append(run, s)
		}
	}
	e := resolve(name, run, providerVariables(name), c.stored(name))
	e.DebugFile = env("BELAY_DEBUG_REQUEST")
	return e, c.check(e)
}

// explainWithheldKey says why a server is about to get no key, though its provider has one.
func (c *Config) explainWithheldKey() {
	e, err := c.Endpoint("")
	if err != nil || e.APIKey+e.AuthToken != "" {
		return
	}
	hasKey := func(s Connection) bool { return s.APIKey+s.AuthToken != "" }
	if slices.ContainsFunc(append(c.stored(e.Name), providerVariables(e.Name)), hasKey) {
		c.warnf("your key for %s belongs to another address, so %s gets none; to send one, set BELAY_API_KEY", e.Name, MaskURL(e.BaseURL))
	}
}

// chosen is the provider that the highest source names, by name or by its URL.
func (c *Config) chosen() string {
	unknownURL, looseKey := false, false
	for _, s := range []source{c.flags, c.variables, {c.Provider, c.Connection}} {
		if s.provider != "" {
			return s.provider
		}
		if s.BaseURL != "" && !unknownURL {
			if name := c.nameAt(s.BaseURL); name != "" {
				return name
			}
			unknownURL = true
		}
		looseKey = looseKey || s.APIKey+s.AuthToken != ""
	}
	switch {
	case unknownURL:
		return customName
	case looseKey: // a guess could hand the key to the wrong company
		return ""
	case len(c.Providers) == 1:
		return c.ProviderNames()[0]
	}
	for _, p := range providers.Presets() {
		if providerVariables(p.Name).APIKey != "" {
			return p.Name
		}
	}
	return ""
}

// nameAt is the provider that is known to be served at address, or empty.
func (c *Config) nameAt(address string) string {
	if c.Provider != "" && SameOrigin(c.BaseURL, address) {
		return c.Provider
	}
	for _, name := range c.ProviderNames() {
		if SameOrigin(c.Providers[name].BaseURL, address) {
			return name
		}
	}
	preset, _ := providers.PresetAt(address)
	return preset.Name
}

// ProviderNames lists the entries under providers in settings.json.
func (c *Config) ProviderNames() []string { return slices.Sorted(maps.Keys(c.Providers)) }

// stored is what settings.json says about a provider: at its top, then under providers.
func (c *Config) stored(name string) []Connection {
	var found []Connection
	top := c.Provider
	if top == "" && c.BaseURL != "" {
		top = cmp.Or(c.nameAt(c.BaseURL), customName)
	}
	if strings.EqualFold(cmp.Or(top, c.chosen()), name) {
		found = append(found, c.Connection)
	} else {
		found = append(found, Connection{Models: c.Models})
	}
	for _, entry := range c.ProviderNames() {
		if strings.EqualFold(entry, name) {
			found = append(found, c.Providers[entry])
		}
	}
	return found
}

// providerVariables reads <PROVIDER>_API_KEY, _BASE_URL and _MODEL.
func providerVariables(name string) Connection {
	own := variablePrefix(name)
	preset, _ := providers.PresetNamed(name)
	usual := cmp.Or(strings.TrimSuffix(preset.KeyVariable, "_API_KEY"), own)
	read := func(suffix string) string { return env(own+suffix, usual+suffix) }
	return Connection{APIKey: read("_API_KEY"), BaseURL: read("_BASE_URL"), Model: read("_MODEL")}
}

func variablePrefix(name string) string { return strings.ToUpper(identifier(name, '_')) }

// resolve lays the sources over each other. Each credential is bound to the address that it was given for.
func resolve(name string, run []source, variables Connection, stored []Connection) providers.Endpoint {
	preset, _ := providers.PresetNamed(name)
	storedURL, storedKey := "", false
	for _, s := range stored {
		storedURL = cmp.Or(storedURL, strings.TrimSpace(s.BaseURL))
		storedKey = storedKey || s.APIKey+s.AuthToken != ""
	}
	if storedKey && storedURL != "" && variables.BaseURL == "" && !SameOrigin(storedURL, preset.BaseURL) {
		variables.APIKey = "" // a gateway with a key of its own has no need of the provider's
	}
	home := cmp.Or(variables.BaseURL, storedURL, preset.BaseURL)
	address, variablesHome := home, home
	for _, s := range slices.Backward(run) {
		if address = cmp.Or(s.BaseURL, address); s.BaseURL != "" && s.provider != "" {
			variablesHome = address // the user said in one breath that the provider is there
		}
	}

	e := providers.Endpoint{Name: name, BaseURL: address}
	for _, s := range run {
		fill(&e, s.Connection, s.BaseURL)
	}
	fill(&e, variables, variablesHome)
	for _, s := range stored {
		fill(&e, s, cmp.Or(s.BaseURL, storedURL, home))
	}
	return e.WithDefaults()
}

// fill sets what e still lacks from a source that was written for address, or for any if that is empty.
func fill(e *providers.Endpoint, s Connection, address string) {
	e.Model = cmp.Or(e.Model, strings.TrimSpace(s.Model), strings.TrimSpace(s.ModelSmart))
	e.FastModel = cmp.Or(e.FastModel, strings.TrimSpace(s.ModelFast))
	e.Models = merged(s.Models, e.Models)
	if address != "" && !SameOrigin(address, e.BaseURL) {
		e.Format = cmp.Or(e.Format, providers.FormatOf(e.BaseURL), s.Format)
		return
	}
	e.Format = cmp.Or(e.Format, s.Format)
	e.Headers = merged(s.Headers, e.Headers)
	if e.APIKey+e.AuthToken == "" {
		e.APIKey, e.AuthToken = strings.TrimSpace(s.APIKey), strings.TrimSpace(s.AuthToken)
	}
}

func (c *Config) check(e providers.Endpoint) error {
	preset, known := providers.PresetNamed(e.Name)
	switch {
	case e.BaseURL == "" && known:
		return fmt.Errorf("provider %s needs a base URL: pass --base-url, or run `belay setup`", e.Name)
	case e.BaseURL == "":
		names := c.ProviderNames()
		for _, p := range providers.Presets() {
			names = append(names, p.Name)
		}
		return fmt.Errorf("provider %q needs a base URL (--base-url) if it is a gateway; if not, %s", e.Name, jsonc.Suggest(e.Name, names))
	case origin(e.BaseURL) == "":
		return fmt.Errorf("the base URL %q must start with https:// or http:// and name a host", MaskURL(e.BaseURL))
	case preset.KeyVariable != "" && SameOrigin(e.BaseURL, preset.BaseURL) && e.APIKey+e.AuthToken == "" && len(e.Headers) == 0:
		return fmt.Errorf("%w: there is no API key for %s. Set %s, or run `belay setup`", ErrUnconfigured, e.Name, preset.KeyVariable)
	}
	return nil
}

// origin is the scheme, host and port of an HTTP URL, and empty for anything else.
func origin(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" {
		return ""
	}
	usualPort, isHTTP := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !isHTTP {
		return ""
	}
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + cmp.Or(u.Port(), usualPort)
}

// SameOrigin reports whether two URLs have one scheme, host and port, so that a key for one may go to the other.
func SameOrigin(a, b string) bool { return origin(a) != "" && origin(a) == origin(b) }

// merged is under with over laid on it. Neither is changed.
func merged[V any](under, over map[string]V) map[string]V {
	if len(under) == 0 {
		return over
	}
	all := maps.Clone(under)
	maps.Copy(all, over)
	return all
}

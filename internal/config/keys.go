package config

import (
	"net/url"
	"slices"
	"strings"

	"github.com/belay-agent/belay/providers"
)

// Keys lists every secret value that the configuration knows, in use or not.
func (c *Config) Keys() []string {
	connections := []Connection{c.flags.Connection, c.variables.Connection, c.Connection, providerVariables(c.chosen())}
	for name, entry := range c.Providers {
		connections = append(connections, entry, providerVariables(name))
	}
	for _, p := range providers.Presets() {
		connections = append(connections, providerVariables(p.Name), Connection{APIKey: env(p.KeyVariable)})
	}
	keys := append(c.serviceKeys(), c.shadowed...)
	for _, s := range connections {
		keys = append(keys, s.APIKey, s.AuthToken)
		keys = append(keys, urlKeys(s.BaseURL)...)
		keys = append(keys, headerKeys(s.Headers)...)
	}
	for i, key := range keys {
		keys[i] = strings.TrimSpace(key)
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return key == "" })
}

// serviceKeys lists the secrets of web search and tracing.
func (c *Config) serviceKeys() []string {
	return slices.Concat([]string{c.WebSearch.BraveKey, c.Tracing.Langfuse.SecretKey}, headerKeys(c.Tracing.OTLP.Headers),
		urlKeys(c.WebSearch.SearxngURL), urlKeys(c.Tracing.OTLP.Endpoint), urlKeys(c.Tracing.Langfuse.BaseURL))
}

func headerKeys(headers map[string]string) []string {
	var keys []string
	for name, value := range headers {
		if providers.IsCredential(name) {
			keys = append(keys, strings.TrimPrefix(strings.TrimPrefix(value, "Bearer "), "Basic "))
		}
	}
	return keys
}

func urlKeys(address string) []string {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	password, _ := u.User.Password()
	keys := []string{password}
	for name, values := range u.Query() {
		if providers.IsCredential(name) {
			keys = append(keys, values...)
		}
	}
	return keys
}

// Mask hides a secret. Of a long one it leaves the end, by which people tell their keys apart.
func Mask(secret string) string {
	switch {
	case secret == "":
		return ""
	case len(secret) < 24:
		return "****"
	}
	return "****" + strings.ToValidUTF8(secret[len(secret)-4:], "")
}

// MaskURL hides the user, the password and the query of a URL.
func MaskURL(address string) string {
	if before, _, found := strings.Cut(address, "?"); found {
		address = before + "?****"
	}
	user, host, found := strings.CutLast(address, "@")
	if !found {
		return address
	}
	if scheme, _, found := strings.Cut(user, "://"); found {
		return scheme + "://****@" + host
	}
	return "****@" + host
}

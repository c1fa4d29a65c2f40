package config

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/belay-agent/belay/internal/plain"
)

// Report is the configuration in force, with every secret masked.
type Report struct {
	Settings
	UI    UI    `json:"ui"`
	Files Paths `json:"files"`
	// Problem is why no request could be sent.
	Problem string `json:"problem,omitempty"`
}

// Report resolves the provider to start with, and masks the secrets.
func (c *Config) Report() Report {
	r := Report{Settings: c.Settings, UI: UI{Theme: c.UI.Theme, Vim: c.UI.Vim}, Files: c.Paths}
	e, err := c.Endpoint("")
	if err != nil {
		r.Problem = err.Error()
	}
	r.Schema, r.Version, r.Provider = "", 0, e.Name
	r.Connection = Connection{
		Format: e.Format, BaseURL: e.BaseURL, APIKey: e.APIKey, AuthToken: e.AuthToken, Headers: e.Headers,
		Model: e.Model, ModelFast: e.FastModel, Models: e.Models,
	}.masked()
	r.Providers = mapValues(c.Providers, Connection.masked)
	r.WebSearch = WebSearch{Mask(c.WebSearch.BraveKey), MaskURL(c.WebSearch.SearxngURL)}
	langfuse, otlp := &r.Tracing.Langfuse, &r.Tracing.OTLP
	langfuse.BaseURL, langfuse.SecretKey = MaskURL(langfuse.BaseURL), Mask(langfuse.SecretKey)
	otlp.Endpoint, otlp.Headers = MaskURL(otlp.Endpoint), mapValues(otlp.Headers, Mask)
	return r
}

// masked hides every header's value, since a name doesn't always show that it carries a credential.
func (s Connection) masked() Connection {
	s.BaseURL, s.APIKey, s.AuthToken, s.Headers = MaskURL(s.BaseURL), Mask(s.APIKey), Mask(s.AuthToken), mapValues(s.Headers, Mask)
	return s
}

func mapValues[V any](m map[string]V, change func(V) V) map[string]V {
	changed := make(map[string]V, len(m))
	for key, value := range m {
		changed[key] = change(value)
	}
	return changed
}

// Print writes a line for each value, under its key in the files.
func (r Report) Print(w io.Writer) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	printValue(table, nil, text)
	return table.Flush()
}

func printValue(w io.Writer, keys []string, value json.RawMessage) {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) == nil {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			printValue(w, append(keys, key), object[key])
		}
		return
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // what is no string stays as it is
	fmt.Fprintf(w, "%s\t%s\n", plain.Line(strings.Join(keys, ".")), plain.Line(text))
}

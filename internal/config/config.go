// Package config reads settings.json and ui.json, and lays variables and flags over them.
// Package layers reads tools.json.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/providers"
)

const (
	formatVersion   = 1
	defaultMaxTurns = 200
)

// Flags is what the command line says. A zero value says nothing.
type Flags struct {
	// Settings, Tools and UI name files in place of those in $BELAY_HOME.
	Settings, Tools, UI               string
	Provider, Format, BaseURL, APIKey string
	Model, ModelSmart, ModelFast      string
	MaxTurns, MaxTokens, KeepRecent   int
	Theme                             string
	Verbose                           bool
}

// Config is the configuration in force. Provider and Connection alone stay as the file has them:
// ask Endpoint for those.
type Config struct {
	Paths
	Settings
	UI UI
	// Warnings are for the user, such as a typo in a file.
	Warnings []string

	flags, variables source
	// shadowed holds the file's secrets that variables have replaced.
	shadowed []string
}

// Load reads the configuration, and on a first run creates its files if it can.
func Load(flags Flags) (*Config, error) {
	paths, err := Locate(flags)
	if err != nil {
		return nil, err
	}
	c := &Config{Paths: paths}
	if err := errors.Join(c.read(c.SettingsFile, "settings.json", &c.Settings), c.read(c.UIFile, "ui.json", &c.UI)); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(c.ToolsFile); err != nil && flags.Tools == "" {
		_ = create(c.ToolsFile, "tools.json") // a starter holds only defaults, so a read-only home loses nothing
	}
	if c.Version > formatVersion || c.UI.Version > formatVersion {
		c.warnf("the files in %s are for a later belay; some settings may be passed over", c.Home)
	}
	c.Provider = strings.TrimSpace(c.Provider)
	c.shadowed = c.serviceKeys()
	c.applyVariables()
	c.applyFlags(flags)
	if err := c.settle(flags); err != nil {
		return nil, err
	}
	c.explainWithheldKey()
	return c, nil
}

func (c *Config) warnf(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// read decodes one file. Only the usual one, called starter in $BELAY_HOME, may be missing.
func (c *Config) read(path, starter string, into any) error {
	data, err := jsonc.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		if path != filepath.Join(c.Home, starter) {
			return fmt.Errorf("%s doesn't exist; correct its name, or create it with `belay settings --init`", path)
		}
		_ = create(path, starter) // a starter holds only defaults, so a read-only home loses nothing
		return nil
	} else if err != nil {
		return err
	}
	typos, err := jsonc.Decode(path, data, into)
	for _, typo := range typos {
		c.warnf("%v", typo)
	}
	return err
}

// env is the value of the first of the variables that is set.
func env(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

func (c *Config) switchFrom(variable string, on *bool) {
	switch value := env(variable); strings.ToLower(value) {
	case "":
	case "1", "true", "yes", "on":
		*on = true
	case "0", "false", "no", "off":
		*on = false
	default:
		c.warnf("%s is %q, and is passed over; set it to 1 or 0", variable, value)
	}
}

func (c *Config) applyVariables() {
	c.variables = source{env("BELAY_PROVIDER"), Connection{
		Format: providers.Format(env("BELAY_FORMAT")), BaseURL: env("BELAY_BASE_URL"), APIKey: env("BELAY_API_KEY"),
		Model: env("BELAY_MODEL", "BELAY_MODEL_SMART"), ModelFast: env("BELAY_MODEL_FAST"),
	}}
	c.switchFrom("BELAY_VERBOSE", &c.Verbose)
	c.WebSearch.BraveKey = cmp.Or(env("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY"), c.WebSearch.BraveKey)
	c.WebSearch.SearxngURL = cmp.Or(env("SEARXNG_URL"), c.WebSearch.SearxngURL)

	langfuse := &c.Tracing.Langfuse
	c.switchFrom("BELAY_LANGFUSE_ENABLED", &langfuse.Enabled)
	if address := env("LANGFUSE_BASE_URL", "LANGFUSE_HOST"); address != "" {
		if langfuse.BaseURL != "" && !SameOrigin(address, langfuse.BaseURL) {
			langfuse.PublicKey, langfuse.SecretKey = "", ""
		}
		langfuse.BaseURL = address
	}
	langfuse.PublicKey = cmp.Or(env("LANGFUSE_PUBLIC_KEY"), langfuse.PublicKey)
	langfuse.SecretKey = cmp.Or(env("LANGFUSE_SECRET_KEY"), langfuse.SecretKey)
	c.Tracing.OTLP.applyVariables()
}

func (o *OTLP) applyVariables() {
	endpoint := env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	if base := env("OTEL_EXPORTER_OTLP_ENDPOINT"); endpoint == "" && base != "" {
		endpoint = strings.TrimRight(base, "/") + "/v1/traces"
	}
	if endpoint != "" {
		if !SameOrigin(endpoint, o.Endpoint) {
			o.Headers = nil // they were meant for the file's collector
		}
		o.Endpoint = endpoint
	}
	for pair := range strings.SplitSeq(env("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_EXPORTER_OTLP_HEADERS"), ",") {
		name, value, found := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(strings.TrimSpace(value)); found && err == nil {
			o.Headers = merged(o.Headers, map[string]string{strings.TrimSpace(name): value})
		}
	}
}

func (c *Config) applyFlags(flags Flags) {
	c.flags = source{flags.Provider, Connection{
		Format: providers.Format(flags.Format), BaseURL: flags.BaseURL, APIKey: flags.APIKey,
		Model: flags.Model, ModelSmart: flags.ModelSmart, ModelFast: flags.ModelFast,
	}}
	c.MaxTurns = cmp.Or(flags.MaxTurns, c.MaxTurns, defaultMaxTurns)
	c.MaxTokens = cmp.Or(flags.MaxTokens, c.MaxTokens)
	c.KeepRecent = cmp.Or(flags.KeepRecent, c.KeepRecent)
	c.Verbose = c.Verbose || flags.Verbose
	c.UI.Theme = cmp.Or(flags.Theme, c.UI.Theme, Themes()[0])
}

// Themes lists the themes, the default first.
func Themes() []string { return []string{"green", "mono"} }

// settle checks the values, and brings them into the form that the rest of belay expects.
func (c *Config) settle(flags Flags) (err error) {
	if min(flags.MaxTurns, flags.MaxTokens, flags.KeepRecent) < 0 {
		return errors.New("--max-turns, --max-tokens and --keep-recent can't be negative")
	}
	if theme := c.UI.Theme; !slices.Contains(Themes(), theme) {
		if flags.Theme != "" {
			return fmt.Errorf("--theme can't be %q; %s", theme, jsonc.Suggest(theme, Themes()))
		}
		c.warnf("%s: theme can't be %q; %s", c.UIFile, theme, jsonc.Suggest(theme, Themes()))
		c.UI.Theme = Themes()[0]
	}
	if 1 < c.CompactAt && c.CompactAt <= 100 {
		c.CompactAt /= 100
	}
	for _, path := range []*string{&c.SessionsDir, &c.LogFile} {
		if *path != "" {
			if *path, err = absolute(filepath.Dir(c.SettingsFile), *path); err != nil {
				return err
			}
		}
	}
	return errors.Join(checkFormat("--format", c.flags.Format), checkFormat("BELAY_FORMAT", c.variables.Format))
}

func checkFormat(where string, format providers.Format) error {
	if format == "" || slices.Contains(providers.Formats(), format) {
		return nil
	}
	var names []string
	for _, f := range providers.Formats() {
		names = append(names, string(f))
	}
	return fmt.Errorf("%s can't be %q; %s", where, format, jsonc.Suggest(string(format), names))
}

// SessionDir is the folder that holds a workspace's sessions.
func (c *Config) SessionDir(workspace string) string {
	if c.SessionsDir != "" {
		return filepath.Join(c.SessionsDir, slug(workspace))
	}
	return c.ProjectDir(workspace)
}

// Package setup connects belay to a model: it asks for what it needs, tests it and saves it.
package setup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/doctor"
	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/connect"
)

// Options configure a Run.
type Options struct {
	// Flags that say anything about a provider are taken as the answers, and nothing is asked.
	Flags config.Flags
	// SkipTest saves without trying the connection.
	SkipTest bool
	In       io.Reader
	Out      io.Writer
}

// Run saves a provider in settings.json. If anything fails, the file stays as it was.
func Run(ctx context.Context, o Options) error {
	flags := o.Flags
	if flags.Provider+flags.BaseURL+flags.APIKey+flags.Format+flags.Model+flags.ModelSmart+flags.ModelFast == "" {
		if err := newDialogue(ctx, o.In, o.Out).fill(&flags); err != nil {
			return err
		}
	}
	cfg, err := config.Load(flags)
	if err != nil {
		return err
	}
	e, err := cfg.Endpoint("")
	if err != nil {
		return err
	}
	conn, err := connect.New(e)
	if err != nil {
		return err
	}
	defer conn.Close()
	if !o.SkipTest {
		fmt.Fprintf(o.Out, "Testing %s …\n", plain.Line(conn.Address()))
		if err := doctor.Ping(ctx, conn); err != nil {
			return fmt.Errorf("%w\nNothing was saved; --no-test saves it untried", err)
		}
		fmt.Fprintf(o.Out, "%s answers.\n", plain.Line(conn.Model(ctx, "").ID))
	}
	if err := save(cfg, e, flags, o.Out); err != nil {
		return err
	}
	fmt.Fprintf(o.Out, "Saved in %s.\n", plain.Line(cfg.SettingsFile))
	warnIfShadowed(e, flags, o.Out)
	return nil
}

// save writes what the user gave. A key that came from the environment stays there.
func save(cfg *config.Config, e providers.Endpoint, flags config.Flags, out io.Writer) error {
	if flags.APIKey != "" {
		if err := os.Chmod(cfg.SettingsFile, 0o600); err != nil && !os.IsNotExist(err) {
			return fmt.Errorf("can't keep the key private: %w", err)
		}
	}
	preset, _ := providers.PresetNamed(e.Name)
	values := [][2]string{
		{"provider", e.Name}, {"model", cmp.Or(flags.Model, flags.ModelSmart)}, {"modelFast", flags.ModelFast},
		{"format", flags.Format}, {"apiKey", strings.TrimSpace(flags.APIKey)},
	}
	if e.BaseURL != preset.BaseURL || flags.BaseURL != "" && cfg.BaseURL != "" {
		values = append(values, [2]string{"baseUrl", e.BaseURL})
	}
	return jsonc.Edit(cfg.SettingsFile, func(d *jsonc.Document) error {
		if err := shelve(d, cfg.Settings, e, out); err != nil {
			return err
		}
		if flags.APIKey != "" {
			d.Delete("authToken") // it would beat the new key
		}
		for _, pair := range values {
			if pair[1] == "" {
				continue
			}
			if err := d.Set(pair[1], pair[0]); err != nil {
				return err
			}
		}
		return nil
	})
}

// shelve moves the settings of another provider or address under "providers", so that its key is
// neither lost nor sent to the new one.
func shelve(d *jsonc.Document, old config.Settings, e providers.Endpoint, out io.Writer) error {
	preset, _ := providers.PresetNamed(old.Provider)
	kept := old.Connection
	kept.BaseURL, kept.Models = cmp.Or(old.BaseURL, preset.BaseURL), nil
	sameName := old.Provider == "" || strings.EqualFold(old.Provider, e.Name)
	if sameName && (kept.BaseURL == "" || config.SameOrigin(kept.BaseURL, e.BaseURL)) {
		return nil
	}
	found := false
	for _, key := range []string{"baseUrl", "format", "apiKey", "authToken", "headers", "model", "modelSmart", "modelFast"} {
		found = d.Delete(key) || found
	}
	if !found {
		return nil
	}
	stem := cmp.Or(old.Provider, "previous")
	name := stem
	for n := 2; strings.EqualFold(name, e.Name) || has(old.Providers, name); n++ {
		name = fmt.Sprintf("%s-%d", stem, n)
	}
	fmt.Fprintf(out, "The earlier settings are kept: `belay --provider %s` uses them.\n", plain.Line(name))
	return d.Set(kept, "providers", name)
}

func has(entries map[string]config.Connection, name string) bool {
	_, found := entries[name]
	return found
}

// warnIfShadowed tells the user when the next run will not use what was just tested.
func warnIfShadowed(tested providers.Endpoint, flags config.Flags, out io.Writer) {
	cfg, err := config.Load(config.Flags{Settings: flags.Settings, Tools: flags.Tools, UI: flags.UI})
	if err != nil {
		return
	}
	e, _ := cfg.Endpoint("")
	if e.Name != tested.Name || e.BaseURL != tested.BaseURL || e.APIKey != tested.APIKey || e.Model != tested.Model {
		fmt.Fprintln(out, "An environment variable overrides part of this: `belay settings` shows what is in force.")
	}
}

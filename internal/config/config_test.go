package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

// isolate gives a test a $BELAY_HOME of its own, with only the variables in the NAME=value list.
func isolate(tb testing.TB, variables string, files ...string) string {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, part := range []string{"BELAY_", "_API_KEY", "_URL", "_MODEL", "OTEL_", "LANGFUSE_"} {
			if strings.Contains(name, part) {
				tb.Setenv(name, "")
			}
		}
	}
	home := filepath.Join(tb.TempDir(), "home")
	tb.Setenv("BELAY_HOME", home)
	for entry := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(entry, "=")
		tb.Setenv(name, value)
	}
	testenv.Write(tb, home, files...)
	return home
}

func load(tb testing.TB, flags Flags) *Config {
	tb.Helper()
	c, err := Load(flags)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func TestFirstRunCreatesPrivateFiles(t *testing.T) {
	home := isolate(t, "")
	load(t, Flags{})
	c := load(t, Flags{})
	if len(c.Warnings) > 0 || c.MaxTurns != 200 || c.UI.Theme != "green" {
		t.Errorf("the starters give %+v", c)
	}
	for _, path := range append(c.Files(), home) {
		if info, err := os.Stat(path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestAHomeThatCannotBeWritten(t *testing.T) {
	home := isolate(t, "", "file", "")
	t.Setenv("BELAY_HOME", filepath.Join(home, "file", "below"))
	if c := load(t, Flags{}); c.MaxTurns != 200 {
		t.Errorf("got %+v", c)
	}
}

func TestEndpoint(t *testing.T) {
	const (
		anthropic = `{"provider": "anthropic", "apiKey": "file", "model": "m", "headers": {"X-Key": "h"}}`
		gateway   = `{"provider": "anthropic", "baseUrl": "https://gw.example.com", "apiKey": "file"}`
		several   = `{"provider": "a", "providers": {"a": {"baseUrl": "https://a.example.com", "apiKey": "ka", "model": "ma"},
			"b": {"baseUrl": "https://b.example.com", "authToken": "kb", "modelSmart": "mb"}}}`
		other = "https://other.example.com"
	)
	for _, tt := range []struct {
		name, file, variables string
		flags                 Flags
		ask                   string
		// want is the provider, its host, its credentials and the model, or the start of that.
		want string
	}{
		{"a key in the environment picks the provider", "", "GROQ_API_KEY=g", Flags{}, "", "groq api.groq.com [g] openai/"},
		{"the file", anthropic, "OPENAI_API_KEY=o", Flags{}, "", "anthropic api.anthropic.com [file h] m"},
		{"a provider's variables beat the file", anthropic, "ANTHROPIC_API_KEY=a ANTHROPIC_MODEL=am", Flags{}, "", "anthropic api.anthropic.com [a h] am"},
		{"belay's variables beat those", anthropic, "ANTHROPIC_API_KEY=a BELAY_API_KEY=b BELAY_MODEL=bm", Flags{}, "", "anthropic api.anthropic.com [b h] bm"},
		{"flags beat all", anthropic, "BELAY_API_KEY=b BELAY_MODEL=bm", Flags{APIKey: "f", ModelSmart: "fm"}, "", "anthropic api.anthropic.com [f h] fm"},
		{"a flag's key beats the file's token", several, "", Flags{Provider: "b", APIKey: "f"}, "", "b b.example.com [f] mb"},
		{"another provider gets nothing of the file's", anthropic, "OPENAI_API_KEY=o", Flags{Provider: "openai"}, "", "openai api.openai.com [o] gpt"},
		{"nor of another's variables", "", "BELAY_PROVIDER=x BELAY_BASE_URL=" + other + " BELAY_API_KEY=b", Flags{Provider: "ollama"}, "", "ollama 127.0.0.1:11434 []"},
		{"another URL gets no key", anthropic, "ANTHROPIC_API_KEY=a", Flags{BaseURL: other}, "", "anthropic other.example.com [] m"},
		{"nor the file's under the same name", anthropic, "", Flags{Provider: "anthropic", BaseURL: other}, "", "anthropic other.example.com []"},
		{"nor another URL's", "", "BELAY_BASE_URL=https://gw.example.com BELAY_API_KEY=b", Flags{BaseURL: other}, "", "custom other.example.com []"},
		{"nor does plain HTTP", gateway, "", Flags{BaseURL: "http://gw.example.com"}, "", "anthropic gw.example.com []"},
		{"nor a URL alone", "", "OPENAI_API_KEY=o", Flags{BaseURL: other}, "", "custom other.example.com []"},
		{"another path keeps it", gateway, "", Flags{BaseURL: "https://GW.example.com:443/v2"}, "", "anthropic GW.example.com:443 [file]"},
		{"a provider named with its URL gets its variable", "", "OPENAI_API_KEY=o", Flags{Provider: "openai", BaseURL: other}, "", "openai other.example.com [o]"},
		{"as with its own URL variable", "", "OPENAI_API_KEY=o OPENAI_BASE_URL=" + other, Flags{Provider: "openai-responses"}, "", "openai-responses other.example.com [o]"},
		{"a gateway keeps to its own key", gateway, "ANTHROPIC_API_KEY=a", Flags{}, "", "anthropic gw.example.com [file]"},
		{"and keeps it to itself", gateway, "ANTHROPIC_BASE_URL=" + other, Flags{}, "", "anthropic other.example.com []"},
		{"a URL names its preset", anthropic, "GROQ_API_KEY=g", Flags{BaseURL: "https://api.groq.com/openai/v1"}, "", "groq api.groq.com [g] openai/"},
		{"or its entry", several, "", Flags{BaseURL: "https://b.example.com/v1"}, "", "b b.example.com [kb] mb"},
		{"a switch leaves the flags behind", several, "BELAY_API_KEY=b", Flags{APIKey: "f", Model: "fm"}, "b", "b b.example.com [kb] mb"},
		{"a gateway's variables", "", "MY_GW_API_KEY=k MY_GW_BASE_URL=" + other, Flags{Provider: "my-gw"}, "", "my-gw other.example.com [k]"},
		{"a file with only a URL", `{"baseUrl": "` + other + `", "apiKey": " file\n"}`, "", Flags{}, "", "custom other.example.com [file]"},
		{"keeps its key from a named provider", `{"baseUrl": "` + other + `", "apiKey": "file"}`, "", Flags{Provider: "ollama"}, "", "ollama 127.0.0.1:11434 []"},
		{"a file with only a model", `{"model": "m"}`, "GROQ_API_KEY=g", Flags{}, "", "groq api.groq.com [g] m"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			isolate(t, tt.variables, "settings.json", tt.file)
			e, err := load(t, tt.flags).Endpoint(tt.ask)
			credentials := strings.Fields(e.APIKey + " " + e.AuthToken + " " + e.Headers["X-Key"])
			got := fmt.Sprint(e.Name, " ", strings.Split(e.BaseURL+"//", "/")[2], " ", credentials, " ", e.Model)
			if err != nil || !strings.HasPrefix(got, tt.want) {
				t.Errorf("got %s, %v; want %s", got, err, tt.want)
			}
		})
	}
}

func TestEndpointErrors(t *testing.T) {
	for _, tt := range []struct {
		flags           Flags
		variables, want string
		setup           bool
	}{
		{Flags{}, "", "no provider", true},
		{Flags{APIKey: "whose"}, "OPENAI_API_KEY=o", "no provider", true},
		{Flags{Provider: "anthropic"}, "OPENAI_API_KEY=o", "Set ANTHROPIC_API_KEY", true},
		{Flags{Provider: "antropic"}, "", `did you mean "anthropic"?`, false},
		{Flags{BaseURL: "localhost:8080"}, "", "must start with https://", false},
	} {
		isolate(t, tt.variables)
		_, err := load(t, tt.flags).Endpoint("")
		if err == nil || !strings.Contains(err.Error(), tt.want) || errors.Is(err, ErrUnconfigured) != tt.setup {
			t.Errorf("%+v: %v", tt.flags, err)
		}
	}
}

// The sample is a stored format: every later release must read it the same.
func TestStoredSample(t *testing.T) {
	home := isolate(t, "BELAY_PROFILE=work", "settings.work.json", testenv.Read(t, "testdata", "settings.json"), "ui.json", `{"version": 1, "theme": "mono", "vim": true}`)
	c := load(t, Flags{MaxTokens: 9})
	e, err := c.Endpoint("")
	got := fmt.Sprintln(c.Warnings, err, e.Format, e.FastModel, e.Models["big"].Price.Output, c.MaxTokens, c.MaxTurns, c.CompactAt, c.KeepRecent, c.UI.Theme, c.UI.Vim)
	if want := "[] <nil> openai-response small 15 9 50 0.75 6 mono true\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
	if c.LogFile != filepath.Join(home, "logs", "belay.log") || filepath.Dir(c.SessionDir("/a")) != filepath.Join(home, "sessions") {
		t.Errorf("paths are not relative to the file: %s, %s", c.LogFile, c.SessionDir("/a"))
	}
}

func TestKeysHasEverySecret(t *testing.T) {
	isolate(t, "GROQ_API_KEY=s-groq BELAY_API_KEY=s-belay BRAVE_API_KEY=s-brave2 LOCAL_API_KEY=s-local", "settings.json", testenv.Read(t, "testdata", "settings.json"))
	want := strings.Fields("s-belay s-brave s-brave2 s-flag s-groq s-header s-key s-langfuse s-local s-otlp s-password s-token")
	if got := load(t, Flags{APIKey: "s-flag"}).Keys(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestTracingKeysStayWithTheirServer(t *testing.T) {
	isolate(t, "OTEL_EXPORTER_OTLP_ENDPOINT=https://other.example.com/ OTEL_EXPORTER_OTLP_HEADERS=a=b%20c,d=e= LANGFUSE_HOST=https://other.example.com BELAY_LANGFUSE_ENABLED=0",
		"settings.json", testenv.Read(t, "testdata", "settings.json"))
	if got := fmt.Sprint(load(t, Flags{}).Tracing); got != "{{false https://other.example.com  } {https://other.example.com/v1/traces map[a:b c d:e=]}}" {
		t.Error(got)
	}
}

func TestTyposWarn(t *testing.T) {
	isolate(t, "BELAY_VERBOSE=maybe BELAY_PROVIDER=groq GROQ_API_KEY=g", "settings.json", "{\n\"baseURL\": \"x\"}", "ui.json", `{"theme": "gren"}`)
	c := load(t, Flags{BaseURL: "https://other.example.com"})
	for _, want := range []string{"another address", `settings.json:2: unknown key "baseURL"; did you mean "baseUrl"?`, `did you mean "green"?`, "BELAY_VERBOSE"} {
		if got := strings.Join(c.Warnings, "\n"); !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
}

func TestLoadErrors(t *testing.T) {
	for _, tt := range []struct {
		file, variables string
		flags           Flags
		want            string
	}{
		{`{"model": }`, "", Flags{}, "settings.json:1: not valid JSON"},
		{"", "BELAY_PROFILE=nope", Flags{}, "settings.nope.json doesn't exist"},
		{"", "BELAY_PROFILE=../x", Flags{}, "plain name"},
		{"", "BELAY_FORMAT=openai-responses", Flags{}, `did you mean "openai-response"?`},
		{"", "", Flags{UI: "nope.json"}, "nope.json doesn't exist"},
		{"", "", Flags{Theme: "pink"}, "green, mono"},
		{"", "", Flags{MaxTurns: -1}, "negative"},
	} {
		isolate(t, tt.variables, "settings.json", tt.file)
		if _, err := Load(tt.flags); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want %s", err, tt.want)
		}
	}
}

func TestSlugs(t *testing.T) {
	seen := map[string]bool{}
	for _, workspace := range []string{"/", "/x/a/b", "/x/a-b", "/x/a_b", "/x/A-b", "/y/a-b", "/x/日本", "/x/中国", "/x/" + strings.Repeat("n", 250)} {
		s := strings.ToLower(slug(workspace))
		if seen[s] || len(s) > 80 {
			t.Errorf("%s has the slug %s", workspace, s)
		}
		seen[s] = true
	}
	// Sessions and trust are found by it, so it must never change.
	if got := slug("/no/such/shop"); got != "shop-47ad13566cf62445b8e7ba2b9a2dc333" {
		t.Error(got)
	}
}

func TestMasks(t *testing.T) {
	for got, want := range map[string]string{
		Mask("short"): "****", Mask("sk-0123456789012345678901234"): "****1234",
		MaskURL("https://u:p@example.com/v1?key=k"): "https://****@example.com/v1?****", MaskURL("u:p@example.com"): "****@example.com",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	isolate(b, "OPENAI_API_KEY=o")
	for b.Loop() {
		c := load(b, Flags{})
		if _, err := c.Endpoint(""); err != nil || len(c.Keys()) != 1 {
			b.Fatal(err)
		}
	}
}

func TestReportShowsNoSecret(t *testing.T) {
	isolate(t, "", "settings.json", testenv.Read(t, "testdata", "settings.json"))
	c := load(t, Flags{})
	keys := c.Keys()
	var out strings.Builder
	if err := c.Report().Print(&out); err != nil || !strings.Contains(out.String(), "models.big.price.output") {
		t.Fatalf("%v:\n%s", err, &out)
	}
	for _, key := range keys {
		if strings.Contains(out.String(), key) {
			t.Errorf("%s is shown", key)
		}
	}
	if !slices.Equal(c.Keys(), keys) {
		t.Error("masking changed the configuration")
	}
}

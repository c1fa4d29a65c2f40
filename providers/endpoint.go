package providers

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Format is a wire format.
type Format string

// The wire formats.
const (
	Messages  Format = "anthropic-message"
	Chat      Format = "openai-chat"
	Responses Format = "openai-response"
)

// Formats lists the wire formats.
func Formats() []Format { return []Format{Messages, Chat, Responses} }

// Endpoint says where a model is served and how to be let in.
type Endpoint struct {
	// Name is a preset's, or any other for a custom gateway.
	Name    string
	Format  Format
	BaseURL string
	APIKey  string
	// AuthToken is a bearer token, and beats APIKey.
	AuthToken string
	// Model is used by requests that name none. Left empty, it is the first that the server lists.
	Model string
	// FastModel serves side jobs such as summaries. Left empty, the model in use serves them.
	FastModel string
	Headers   map[string]string
	// Models overrides, by id, what is known about a model.
	Models map[string]ModelSettings
	// DebugFile, when set, gets a copy of each request, without keys.
	DebugFile string
	// IdleTimeout is how long a reply may send nothing; zero picks a default.
	IdleTimeout time.Duration
}

// Preset is what a provider's name stands for.
type Preset struct {
	Name   string
	Format Format
	// BaseURL is empty where each customer has their own.
	BaseURL string
	// KeyVariable is the environment variable that holds the key; it is empty for local servers.
	KeyVariable string
	Model       string
	FastModel   string
}

// Presets lists the known providers, in the order in which to look for a key in the environment.
func Presets() []Preset {
	return []Preset{
		{"anthropic", Messages, "https://api.anthropic.com", "ANTHROPIC_API_KEY", "claude-opus-5-5", "claude-haiku-5-5"},
		{"openai", Responses, "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol", "gpt-6-luna"},
		{"openai-responses", Responses, "https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol", "gpt-6-luna"},
		{"openrouter", Chat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5.5", ""},
		{"deepseek", Chat, "https://api.deepseek.com", "DEEPSEEK_API_KEY", "deepseek-flash", ""},
		{"moonshot", Chat, "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY", "kimi-k3.1-pro", ""},
		{"glm", Chat, "https://api.z.ai/api/paas/v4", "ZAI_API_KEY", "glm-5.3", "glm-5.3-flash"},
		{"groq", Chat, "https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b", ""},
		{"gemini", Chat, "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "gemini-4-hydrogen", ""},
		{"azure", Responses, "", "AZURE_OPENAI_API_KEY", "", ""},
		{"llama-server", Chat, "http://127.0.0.1:9931/v1", "", "", ""},
		{"ollama", Chat, "http://127.0.0.1:11434/v1", "", "", ""},
		{"lmstudio", Chat, "http://127.0.0.1:1234/v1", "", "", ""},
		{"vllm", Chat, "http://127.0.0.1:8000/v1", "", "", ""},
	}
}

// PresetNamed finds a preset, whatever the case of name.
func PresetNamed(name string) (Preset, bool) {
	presets := Presets()
	i := slices.IndexFunc(presets, func(p Preset) bool { return strings.EqualFold(p.Name, name) })
	if i < 0 {
		return Preset{}, false
	}
	return presets[i], true
}

// PresetAt finds the preset that is served from the host and port of baseURL.
func PresetAt(baseURL string) (Preset, bool) {
	host := hostOf(baseURL)
	if strings.HasSuffix(host, ".openai.azure.com") {
		return PresetNamed("azure")
	}
	host = strings.NewReplacer("localhost:", "127.0.0.1:", "moonshot.cn", "moonshot.ai", "open.bigmodel.cn", "api.z.ai").Replace(host)
	for _, p := range Presets() {
		if host != "" && hostOf(p.BaseURL) == host {
			return p, true
		}
	}
	return Preset{}, false
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Host)
}

// FormatOf tells the wire format from a base URL. It is empty if the URL doesn't show one.
func FormatOf(baseURL string) Format {
	u, err := url.Parse(baseURL)
	if err != nil {
		return ""
	}
	switch path := strings.TrimRight(u.Path, "/"); {
	case strings.HasSuffix(path, "/chat/completions"):
		return Chat
	case strings.HasSuffix(path, "/responses"):
		return Responses
	case strings.HasSuffix(path, "/messages"), strings.HasSuffix(strings.TrimSuffix(path, "/v1"), "/anthropic"):
		return Messages
	}
	preset, _ := PresetAt(baseURL)
	return preset.Format
}

// WithDefaults fills the fields that e leaves empty from its preset and its URL. It never supplies a key.
func (e Endpoint) WithDefaults() Endpoint {
	preset, known := PresetNamed(e.Name)
	if e.Name == "" {
		preset, known = PresetAt(e.BaseURL)
	}
	if known {
		e.Name = preset.Name
	}
	e.Name = cmp.Or(e.Name, "custom")
	e.Format = cmp.Or(e.Format, FormatOf(e.BaseURL), preset.Format, Chat)
	e.BaseURL = cmp.Or(e.BaseURL, preset.BaseURL)
	e.Model = cmp.Or(e.Model, preset.Model)
	// A gateway that stands in for a provider need not serve its small model.
	if hostOf(e.BaseURL) == hostOf(preset.BaseURL) {
		e.FastModel = cmp.Or(e.FastModel, preset.FastModel)
	}
	return e
}

// IsCredential reports whether a header or a query parameter of this name carries a credential.
func IsCredential(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie", "pass", "credential", "sig", "jwt"},
		func(word string) bool { return strings.Contains(name, word) })
}

package config

import "github.com/belay-agent/belay/providers"

// Settings is settings.json. A limit of zero is left to the code that applies it.
type Settings struct {
	Schema   string `json:"$schema,omitempty"`
	Version  int    `json:"version,omitempty"`
	Provider string `json:"provider,omitempty"`
	Connection
	Providers map[string]Connection `json:"providers,omitempty"`

	MaxTokens    int `json:"maxTokens,omitempty"`
	MaxTurns     int `json:"maxTurns,omitempty"`
	MaxToolCalls int `json:"maxToolCalls,omitempty"`
	ContextLimit int `json:"contextLimit,omitempty"`
	// CompactAt is the share of the window, or above 1 the tokens, at which the conversation is compacted.
	CompactAt    float64 `json:"compactAt,omitempty"`
	KeepRecent   int     `json:"keepRecent,omitempty"`
	SystemAppend string  `json:"systemAppend,omitempty"`
	// SessionsDir and LogFile are absolute, or empty.
	SessionsDir string    `json:"sessionsDir,omitempty"`
	LogFile     string    `json:"logFile,omitempty"`
	Verbose     bool      `json:"verbose,omitempty"`
	WebSearch   WebSearch `json:"webSearch,omitzero"`
	Tracing     Tracing   `json:"tracing,omitzero"`
}

// Connection is what one source says about a provider. Config.Endpoint weighs the sources.
type Connection struct {
	Format    providers.Format  `json:"format,omitempty" enum:"anthropic-message,openai-chat,openai-response"`
	BaseURL   string            `json:"baseUrl,omitempty"`
	APIKey    string            `json:"apiKey,omitempty"`
	AuthToken string            `json:"authToken,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	Model     string            `json:"model,omitempty"`
	// ModelSmart is another name for Model, which wins where both are set.
	ModelSmart string                             `json:"modelSmart,omitempty"`
	ModelFast  string                             `json:"modelFast,omitempty"`
	Models     map[string]providers.ModelSettings `json:"models,omitempty"`
}

// WebSearch names the services that search when the provider can't.
type WebSearch struct {
	BraveKey   string `json:"braveApiKey,omitempty"`
	SearxngURL string `json:"searxngUrl,omitempty"`
}

// Tracing says where spans go. With Langfuse not enabled and no OTLP endpoint, they go nowhere.
type Tracing struct {
	Langfuse Langfuse `json:"langfuse,omitzero"`
	OTLP     OTLP     `json:"otlp,omitzero"`
}

// Langfuse is an account at a Langfuse server.
type Langfuse struct {
	Enabled   bool   `json:"enabled,omitempty"`
	BaseURL   string `json:"baseUrl,omitempty"`
	PublicKey string `json:"publicKey,omitempty"`
	SecretKey string `json:"secretKey,omitempty"`
}

// OTLP is an OpenTelemetry collector.
type OTLP struct {
	// Endpoint is the whole URL that spans are posted to, /v1/traces included.
	Endpoint string            `json:"endpoint,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
}

// UI is ui.json.
type UI struct {
	Schema  string `json:"$schema,omitempty"`
	Version int    `json:"version,omitempty"`
	Theme   string `json:"theme"`
	Vim     bool   `json:"vim"`
}

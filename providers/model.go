package providers

import "fmt"

// Model is what is known about one model at one endpoint.
type Model struct {
	ID   string
	Name string
	// Window is how many tokens the request and the reply may take together.
	Window int
	// Guessed means that nothing told the window, so Window is a cautious default.
	Guessed bool
	// MaxOutput is the most that one reply may hold; zero is unknown.
	MaxOutput int
	Tools     bool
	Images    bool
	// WebSearch means that the provider can search the web itself.
	WebSearch bool
	// Price is nil where it is unknown.
	Price *Price
	// Effort, Summary and Verbosity are sent when they are set.
	Effort, Summary, Verbosity string
}

// ModelSettings is what a user says about a model. Its tags are the keys in settings.json.
type ModelSettings struct {
	Name      string `json:"displayName,omitempty"`
	Window    int    `json:"contextLimit,omitempty"`
	MaxOutput int    `json:"maxTokens,omitempty"`
	Tools     *bool  `json:"tools,omitempty"`
	Images    *bool  `json:"images,omitempty"`
	Effort    string `json:"reasoningEffort,omitempty"`
	Summary   string `json:"reasoningSummary,omitempty"`
	Verbosity string `json:"verbosity,omitempty"`
	Price     *Price `json:"price,omitempty"`
}

// Price is in dollars a million tokens. A cache rate left at zero is the input rate.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead,omitempty"`
	CacheWrite float64 `json:"cacheWrite,omitempty"`
}

// OverflowError is an ErrOverflow with the sizes that the server gave; zero is unknown.
type OverflowError struct {
	Window  int
	Prompt  int
	Message string
}

func (e *OverflowError) Error() string { return fmt.Sprintf("%v: %s", ErrOverflow, e.Message) }

func (e *OverflowError) Unwrap() error { return ErrOverflow }

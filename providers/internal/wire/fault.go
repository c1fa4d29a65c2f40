package wire

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/providers"
)

// Fault is an error that a server reported, by status or within a stream.
type Fault struct {
	// Status is zero for an error in a stream that names none.
	Status int
	// Code holds the error's type and codes, apart by spaces.
	Code    string
	Message string
	// Window and Prompt are the sizes that llama-server gives.
	Window, Prompt int
}

func (f *Fault) Error() string {
	return cmp.Or(f.Message, f.Code, http.StatusText(f.Status), "unknown error")
}

// errorBody covers the shapes in use: the fields sit at the top, or under "error" as an object or a string.
type errorBody struct {
	Error   jsontext.Value `json:"error"`
	Message Loose          `json:"message"`
	Detail  Loose          `json:"detail"`
	Type    Loose          `json:"type"`
	Code    Loose          `json:"code"`
	Status  int            `json:"status_code"`
	Window  int            `json:"n_ctx"`
	Prompt  int            `json:"n_prompt_tokens"`
	Details struct {
		Code Loose `json:"error_code"`
	} `json:"details"`
	Metadata struct {
		Raw Loose `json:"raw"`
	} `json:"metadata"`
}

// ParseFault reads an error's body, whatever its shape.
func ParseFault(status int, body []byte) *Fault {
	body = bytes.TrimSpace(body)
	var list []jsontext.Value
	if Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var e errorBody
	if Unmarshal(body, &e) != nil {
		e = errorBody{} // what doesn't parse is shown as it is
	}
	if inner := e.Error.Clone(); bytes.HasPrefix(inner, []byte("{")) {
		_ = Unmarshal(inner, &e)
	} else if bytes.HasPrefix(inner, []byte(`"`)) && e.Message == "" {
		_ = Unmarshal(inner, &e.Message)
	}
	if code, _ := strconv.Atoi(string(e.Code)); status == 0 && 400 <= code && code < 600 {
		status = code
	}
	message := cmp.Or(e.Message, e.Detail, Loose(body))
	if e.Metadata.Raw != "" {
		message += ": " + e.Metadata.Raw
	}
	return &Fault{
		Status: cmp.Or(status, e.Status), Code: strings.TrimSpace(string(e.Type + " " + e.Code + " " + e.Details.Code)),
		Message: string(message), Window: e.Window, Prompt: e.Prompt,
	}
}

// Says reports whether the fault's code or message holds any of the lower-case phrases.
func (f *Fault) Says(phrases ...string) bool {
	said := strings.ToLower(f.Code + " " + f.Message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

// OutOfCredit reports whether only paying will help.
func (f *Fault) OutOfCredit() bool {
	return f.Status == http.StatusPaymentRequired || f.Says("insufficient_quota", "spend_limit_reached")
}

// Transient reports whether the same request may succeed later.
func (f *Fault) Transient() bool {
	switch {
	case f.OutOfCredit(), f.Says("--jinja"):
		return false
	case f.Says("tool_use_failed"): // the model's call broke its schema, and another try may not
		return true
	case f.Status == 0:
		return !f.Says("invalid_", "authentication", "permission", "not_found", "billing", "content_filter", "_policy")
	}
	return f.Status == http.StatusRequestTimeout || f.Status == http.StatusConflict ||
		f.Status == http.StatusTooManyRequests || f.Status >= http.StatusInternalServerError
}

// Overflow is the fault as an overflow of the context window, or nil if it is something else.
func (f *Fault) Overflow() *providers.OverflowError {
	if f.Status == http.StatusTooManyRequests || f.Says("rate_limit", "rate limit") {
		return nil
	}
	const glmCode = "1261" // its message may be in Chinese
	if f.Status != http.StatusRequestEntityTooLarge && !slices.Contains(strings.Fields(f.Code), glmCode) && !f.Says(
		"prompt is too long", "prompt too long", "context_length_exceeded", "context_window_exceeded",
		"exceeds the context window", "maximum context length", "exceed_context_size_error", "exceed context limit",
		"exceeds the available context size", "longer than the context length", "greater than the context length",
		"context the overflows", "context size has been exceeded", "reduce the length of the messages",
		"exceeded model token limit", "prompt exceeds max length", "exceeds the maximum number of tokens",
		"input is too long", "maximum prompt length", "maximum model length",
	) && (!f.Says("input token count") || !f.Says("exceeds the maximum")) {
		return nil
	}
	const window = `> (\d+) maximum|context (?:length|size|window) (?:is|of)(?: only)? (\d+)|context size \((\d+)|` +
		`token limit: (\d+)|tokens allowed \((\d+)|context limit: \d+ \+ \d+ > (\d+)|(?:prompt|model) length (?:is|of) (\d+)|n_ctx: (\d+)`
	const prompt = `too long: (\d+)|(\d+) in the messages|(\d+) of text input|(\d+) input tokens|resulted in (\d+)|` +
		`token count \((\d+)|context limit: (\d+)`
	return &providers.OverflowError{
		Window: cmp.Or(f.Window, f.number(window)), Prompt: cmp.Or(f.Prompt, f.number(prompt)), Message: f.Error(),
	}
}

// number is the value of the one group of pattern that matches the message.
func (f *Fault) number(pattern string) int {
	groups := regexp.MustCompile("(?i)" + pattern).FindStringSubmatch(f.Message)
	if groups == nil {
		return 0
	}
	n, _ := strconv.Atoi(strings.Join(groups[1:], ""))
	return n
}

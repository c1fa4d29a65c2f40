package connect

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

const (
	mostRetries = 5
	// fewRetries is for failures that are more likely a mistake than a passing fault, or slow to show.
	fewRetries = 2
	// longestWait is the most that a server may ask for; the user is better told of a longer one.
	longestWait = 2 * time.Minute
)

var errEmpty = errors.New("the server sent an empty reply")

// Error is a request that failed for good. It never holds a key.
type Error struct {
	// Status is the HTTP status, or zero if there was none.
	Status int
	// Problem says what happened, and Cure what to do about it.
	Problem, Cure string
}

func (e *Error) Error() string { return strings.TrimRight(e.Problem, ". ") + ". " + e.Cure }

// backOff says whether to retry after err, and how long to wait first.
func (c *Conn) backOff(err error, retries int) (time.Duration, bool) {
	wait := c.firstWait << retries
	wait -= rand.N(wait / 4)
	var refused *refusal
	var fault *wire.Fault
	var transport *url.Error
	switch {
	case errors.As(err, &fault) && fault.Overflow() != nil, isPermanent(err):
		return 0, false
	case errors.As(err, &refused):
		asked, wasAsked := retryAfter(refused.header)
		retry := refused.Transient() || refused.Status == http.StatusPaymentRequired && wasAsked
		if told, err := strconv.ParseBool(refused.header.Get("X-Should-Retry")); err == nil {
			retry = told
		}
		if wasAsked {
			wait = asked
		}
		return wait, retry && retries < mostRetries && wait <= longestWait
	case fault != nil:
		return wait, fault.Transient() && retries < mostRetries
	case errors.Is(err, errStalled), errors.Is(err, errEmpty), errors.As(err, &transport) && !c.wasReached() && !hungUp(err):
		return wait, retries < fewRetries
	}
	return wait, (transport != nil || errors.Is(err, wire.ErrCut)) && retries < mostRetries
}

func isPermanent(err error) bool {
	var redirect *redirectError
	var certificate *tls.CertificateVerificationError
	return errors.As(err, &redirect) || errors.As(err, &certificate) || errors.Is(err, http.ErrSchemeMismatch)
}

// hungUp reports whether a server took the connection and dropped it, which shows that one is there.
func hungUp(err error) bool {
	op, failed := errors.AsType[*net.OpError](err)
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || failed && (op.Op == "read" || op.Op == "write")
}

func (c *Conn) wasReached() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reached
}

func retryAfter(h http.Header) (time.Duration, bool) {
	const day = 24 * 60 * 60
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return time.Duration(min(ms, day*1000) * float64(time.Millisecond)), true
	}
	if seconds, err := strconv.ParseFloat(h.Get("Retry-After"), 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, day) * float64(time.Second)), true
	}
	if when, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(0, time.Until(when)), true
	}
	return 0, false
}

// describe says what went wrong in one line that is safe to show.
func (c *Conn) describe(err error) string {
	var fault *wire.Fault
	var transport *url.Error
	switch {
	case errors.As(err, &fault) && fault.Status != 0:
		return fmt.Sprintf("%s answered %d: %s", c.endpoint.Name, fault.Status, c.oneLine(fault.Error()))
	case errors.As(err, &transport):
		cause := transport.Err
		if op := new(net.OpError); errors.As(cause, &op) {
			cause = op.Err
		}
		return fmt.Sprintf("can't reach %s: %s", c.Address(), c.oneLine(cause.Error()))
	}
	return c.endpoint.Name + ": " + c.oneLine(err.Error())
}

// oneLine makes a server's text fit for a terminal.
func (c *Conn) oneLine(text string) string {
	const longest = 600
	if text = plain.Line(strings.Join(strings.Fields(c.scrub(text)), " ")); len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}

// explain turns the last failure of a request for model, or with none for the list of them, into the caller's error.
func (c *Conn) explain(err error, model string) error {
	out := &Error{Problem: c.describe(err)}
	var fault *wire.Fault
	var transport *url.Error
	switch {
	case errors.As(err, &fault):
		if overflow := fault.Overflow(); overflow != nil {
			overflow.Message = c.oneLine(overflow.Message)
			return overflow
		}
		out.Status, out.Cure = fault.Status, c.cure(fault, model)
		if refused := new(refusal); errors.As(err, &refused) {
			if wait, _ := retryAfter(refused.header); wait > longestWait {
				out.Cure = fmt.Sprintf("The server asks you to wait %v.", wait.Round(time.Second))
			}
		}
	case errors.As(err, &transport) && c.onLoopback():
		out.Cure = "Check that the server is running, and that the base URL (--base-url) has its scheme and port."
	case transport != nil:
		out.Cure = "Check the base URL (--base-url), your network and any HTTPS_PROXY."
	case errors.Is(err, errNoStream):
		out.Cure = fmt.Sprintf("Check that the base URL %s is an API that streams the format %s.", c.Address(), c.endpoint.Format)
	default:
		out.Cure = fmt.Sprintf("Try again; if it goes on, check that %s speaks the format %s (--format).", c.Address(), c.endpoint.Format)
	}
	return out
}

func (c *Conn) cure(fault *wire.Fault, model string) string {
	switch {
	case fault.OutOfCredit():
		return "Add credit or raise the spending limit at the provider."
	case fault.Status == http.StatusUnauthorized, fault.Status == http.StatusForbidden, fault.Says("api key", "api_key", "authentication"):
		return "Check the API key: set " + keyVariable(c.endpoint.Name) + ", or run `belay setup`."
	case fault.Says("--jinja"):
		return "Restart llama-server with --jinja."
	case fault.Says("--enable-auto-tool-choice"):
		return "Restart vLLM with --enable-auto-tool-choice and a --tool-call-parser."
	case fault.Says("does not support tools", "support tool use"):
		return fmt.Sprintf("Pick another model, or set \"tools\": false under \"models\".%q in settings.json.", model)
	case c.endpoint.Format == providers.Chat && fault.Says("/v1/responses"):
		return "Pass --format " + string(providers.Responses) + "."
	case model == "" && fault.Status == http.StatusNotFound:
		return fmt.Sprintf("Check the base URL %s; if it is right, the server has no list of models.", c.Address())
	case fault.Says("model") && (fault.Status == http.StatusNotFound || fault.Says("not found", "not exist", "invalid model", "valid model")):
		return "Pick a model from `belay --list-models` and pass it as --model."
	case fault.Status == http.StatusNotFound, fault.Status == http.StatusMethodNotAllowed:
		return fmt.Sprintf("Check the base URL %s (--base-url) and the format %s (--format).", c.Address(), c.endpoint.Format)
	case fault.Transient():
		return "Try again in a while."
	}
	return "BELAY_DEBUG_REQUEST=FILE saves the request that was refused."
}

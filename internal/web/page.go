// Package web fetches pages as Markdown, and asks search services.
package web

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/html/charset"
)

// MaxSize is how much of a response is read, after decompression.
const MaxSize = 5 << 20

const userAgent = "belay (a coding agent, fetching for its user)"

// Page is the text of a response.
type Page struct {
	// URL is where the redirects ended.
	URL  string
	Text string
	// Cut is set if the response went on after MaxSize.
	Cut bool
}

// Fetch gets address, and each redirect, through transport, which decides what may be reached.
func Fetch(ctx context.Context, transport http.RoundTripper, address string) (Page, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || req.URL.Hostname() == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return Page{}, fmt.Errorf("%q is not a full http:// or https:// URL", address)
	}
	req.Header.Set("User-Agent", userAgent)
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5")
	resp, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return Page{}, err
	}
	defer resp.Body.Close()
	page := Page{URL: resp.Request.URL.Redacted()}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return Page{}, fmt.Errorf("%s answered %s", page.URL, resp.Status)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxSize+1))
	if err != nil {
		return Page{}, fmt.Errorf("reading %s: %w", page.URL, err)
	}
	page.Cut = len(body) > MaxSize
	page.Text, err = toText(ctx, body, resp.Header.Get("Content-Type"), resp.Request.URL)
	return page, err
}

func toText(ctx context.Context, body []byte, contentType string, from *url.URL) (string, error) {
	sniffed := http.DetectContentType(body)
	if contentType == "" {
		contentType, _, _ = strings.Cut(sniffed, ";")
	}
	mediaType, params, _ := mime.ParseMediaType(contentType)
	if !strings.HasPrefix(sniffed, "text/") && !strings.HasPrefix(mediaType, "text/") {
		return "", fmt.Errorf("%s is %s, not text. Download it with curl if you need it", from.Redacted(), mediaType)
	}
	if len(body) == 0 {
		return "", nil
	}
	// A browser's default is Windows-1252, but undeclared text is UTF-8 today.
	if params["charset"] == "" && !bytes.Contains(bytes.ToLower(body[:min(len(body), 1024)]), []byte("charset")) {
		contentType = "text/plain; charset=utf-8"
	}
	decoded, err := charset.NewReader(bytes.NewReader(body), contentType)
	if err != nil {
		return "", err
	}
	if mediaType == "text/html" || mediaType == "application/xhtml+xml" {
		return toMarkdown(ctx, decoded, from)
	}
	text, err := io.ReadAll(decoded)
	return string(text), err
}

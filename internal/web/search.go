package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// BraveURL is the address of Brave's search API.
const BraveURL = "https://api.search.brave.com/res/v1/web/search"

const maxHits = 10

// Hit is one result of a search.
type Hit struct{ Title, URL, Snippet string }

// Brave searches with Brave's API, at endpoint.
func Brave(ctx context.Context, endpoint, key, query string) ([]Hit, error) {
	var answer struct {
		Web struct {
			Results []struct{ Title, URL, Description string }
		}
	}
	params := url.Values{"q": {query}, "count": {strconv.Itoa(maxHits)}, "text_decorations": {"false"}}
	switch status, err := ask(ctx, endpoint, params, http.Header{"X-Subscription-Token": {key}}, &answer); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusUnprocessableEntity:
		return nil, fmt.Errorf("searching with Brave: %w. Keep the query under 400 characters; else the user must check webSearch.braveApiKey", err)
	case err != nil:
		return nil, fmt.Errorf("searching with Brave: %w", err)
	}
	var hits []Hit
	for _, r := range answer.Web.Results {
		hits = append(hits, Hit{html.UnescapeString(r.Title), r.URL, html.UnescapeString(r.Description)})
	}
	return hits[:min(len(hits), maxHits)], nil
}

// SearXNG searches with the instance at base.
func SearXNG(ctx context.Context, base, query string) ([]Hit, error) {
	var answer struct {
		Results []struct{ Title, URL, Content string }
		Failed  [][]string `json:"unresponsive_engines"`
	}
	endpoint := strings.TrimSuffix(strings.TrimRight(base, "/"), "/search") + "/search"
	switch status, err := ask(ctx, endpoint, url.Values{"q": {query}, "format": {"json"}}, http.Header{}, &answer); {
	case status == http.StatusForbidden:
		return nil, fmt.Errorf("searching with SearXNG: %w. Its settings must list json under search.formats", err)
	case err != nil:
		return nil, fmt.Errorf("searching with SearXNG: %w", err)
	case len(answer.Results) == 0 && len(answer.Failed) > 0:
		return nil, fmt.Errorf("searching with SearXNG: its engines did not answer: %q", answer.Failed)
	}
	var hits []Hit
	for _, r := range answer.Results {
		hits = append(hits, Hit{r.Title, r.URL, r.Content})
	}
	return hits[:min(len(hits), maxHits)], nil
}

// ask decodes a service's answer. It follows no redirect, which could carry a key elsewhere.
func ask[T any](ctx context.Context, endpoint string, params url.Values, header http.Header, answer *T) (status int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+"?"+params.Encode(), nil)
	if err != nil {
		return 0, errors.New("its address in the settings is no URL")
	}
	req.Header = header
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", userAgent)
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return resp.StatusCode, fmt.Errorf("it answered %s", resp.Status)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, MaxSize)).Decode(answer); err != nil {
		return resp.StatusCode, fmt.Errorf("its answer is not the JSON of a search: %w", err)
	}
	return resp.StatusCode, nil
}

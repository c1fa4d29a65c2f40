package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestBrave(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/elsewhere":
			t.Error("the key followed a redirect")
		case r.Header.Get("X-Subscription-Token") != "key":
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("q") == "moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case r.FormValue("q") == "nothing":
			fmt.Fprint(w, `{"type": "search"}`)
		default:
			fmt.Fprint(w, `{"web": {"results": [{"title": "A &amp; B", "url": "https://example.com", "description": "It&#x27;s"}]}}`)
		}
	}))
	defer server.Close()

	if hits, err := Brave(t.Context(), server.URL, "key", "a"); err != nil || !slices.Equal(hits, []Hit{{"A & B", "https://example.com", "It's"}}) {
		t.Errorf("got %v, %v", hits, err)
	}
	if hits, err := Brave(t.Context(), server.URL, "key", "nothing"); err != nil || len(hits) != 0 {
		t.Errorf("got %v, %v", hits, err)
	}
	if _, err := Brave(t.Context(), server.URL, "wrong", "a"); err == nil || !strings.Contains(err.Error(), "braveApiKey") {
		t.Errorf("got %v", err)
	}
	if _, err := Brave(t.Context(), server.URL, "key", "moved"); err == nil {
		t.Error("a redirect is no answer")
	}
}

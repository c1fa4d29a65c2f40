package connect

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wiretest"
	"github.com/belay-agent/belay/providers/mock"
)

const key = "sk-test-0123456789"

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ name, base, want string }{
		{"anthropic", "", "https://api.anthropic.com/v1/messages"},
		{"anthropic", "https://example.com/v1/", "https://example.com/v1/messages"},
		{"anthropic", "https://example.com/llm", "https://example.com/llm/v1/messages"},
		{"OpenAI", "", "https://api.openai.com/v1/responses"},
		{"openai-responses", "", "https://api.openai.com/v1/responses"},
		{"glm", "", "https://api.z.ai/api/paas/v4/chat/completions"},
		{"deepseek", "https://api.deepseek.com/anthropic", "https://api.deepseek.com/anthropic/v1/messages"},
		{"", "https://x.openai.azure.com/openai/v1", "https://x.openai.azure.com/openai/v1/responses"},
		{"work", "https://example.com/", "https://example.com/v1/chat/completions"},
		{"work", "https://example.com/chat/completions", "https://example.com/chat/completions"},
		{"work", "https://example.com/v2/responses?tenant=a", "https://example.com/v2/responses?tenant=a"},
	} {
		conn := open(t, providers.Endpoint{Name: c.name, BaseURL: c.base, APIKey: key, Model: "m"})
		if got := conn.url(conn.codec.Path()); got.String() != c.want {
			t.Errorf("%s at %q: got %s, want %s", c.name, c.base, &got, c.want)
		}
	}
}

func TestBadEndpoints(t *testing.T) {
	for want, e := range map[string]providers.Endpoint{
		"set ANTHROPIC_API_KEY":        {Name: "anthropic", APIKey: " "},
		`"work" needs a base URL`:      {Name: "work"},
		"not an http or https address": {BaseURL: "me:" + key + "@localhost:8080"},
		"unknown format":               {Name: "ollama", Format: "soap"},
		"line break":                   {Name: "openai", APIKey: key + "\nx"},
		"name of a deployment":         {Name: "azure", BaseURL: "https://example.com", APIKey: key},
	} {
		_, err := New(e)
		wiretest.Holds(t, fmt.Sprint(err), want, "!"+key)
	}
	if _, err := New(providers.Endpoint{Name: "groq"}); !errors.Is(err, ErrNoKey) {
		t.Errorf("got %v, want ErrNoKey", err)
	}
}

func TestKeyHeaders(t *testing.T) {
	for _, c := range []struct{ name, token, want string }{
		{"anthropic", "", "|k|"}, {"openai", "", "Bearer k||"}, {"azure", "", "||k"}, {"work", "", "Bearer k|k|"}, {"anthropic", "t", "Bearer t||"},
	} {
		server := script(t)
		stream(t, open(t, providers.Endpoint{
			Name: c.name, BaseURL: server.URL, Model: "m", APIKey: "k\n", AuthToken: c.token, Headers: map[string]string{"x-team": "blue"},
		}), ask())
		h := server.Requests()[0].Header
		if got := h.Get("Authorization") + "|" + h.Get("X-Api-Key") + "|" + h.Get("Api-Key"); got != c.want || h.Get("X-Team") != "blue" {
			t.Errorf("%s: got %v, want %s", c.name, h, c.want)
		}
	}
}

func TestRedirects(t *testing.T) {
	elsewhere := serve(t, nil)
	e := handle(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away/chat/completions":
			http.Redirect(w, r, elsewhere.URL+"/v1?key="+key, http.StatusTemporaryRedirect)
		case "/v1/chat/completions":
			http.Redirect(w, r, "/moved", http.StatusPermanentRedirect)
		default:
			fmt.Fprint(w, chatHello)
		}
	})
	e.APIKey = key
	stream(t, open(t, e), ask())
	e.BaseURL += "/away"
	_, err := open(t, e).Stream(t.Context(), ask(), nil)
	wiretest.Holds(t, fmt.Sprint(err), "redirects to "+elsewhere.URL, "!"+key)
	if asked := elsewhere.requests(); len(asked) > 0 {
		t.Errorf("another origin was asked for %v", asked)
	}
}

func TestKeysStayOutOfErrorsAndDumps(t *testing.T) {
	server := script(t, mock.Turn{Status: 500, Error: "bad " + key}, mock.Turn{Status: 401, Error: "bad\x1b[2J key\n" + key})
	e := server.Endpoint(providers.Chat)
	e.BaseURL += "?api_key=query-secret"
	e.APIKey, e.Headers, e.DebugFile = key, map[string]string{"X-Pass": "header-secret"}, filepath.Join(t.TempDir(), "dump")
	_, err := open(t, e).Stream(t.Context(), ask(providers.UserText("my key is "+key)), func(event providers.Event) {
		wiretest.Holds(t, event.Text, "answered 500", "!"+key)
	})
	wiretest.Holds(t, fmt.Sprint(err), "answered 401", "belay setup", "!"+key, "!\x1b", "!\n")
	wiretest.Holds(t, testenv.Read(t, e.DebugFile), `"content":"Be brief."`, "!"+key, "!-secret")
	if info, _ := os.Stat(e.DebugFile); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the dump's mode is %v", info.Mode())
	}
}

func TestWrongURLs(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	pages := serve(t, map[string]string{
		"/page/chat/completions": "\n<html>Welcome</html>", "/json/chat/completions": `{"error":"Unexpected endpoint"}`,
		"/other/chat/completions": "data: {\"type\":\"message_stop\"}\n\n",
	})
	for base, want := range map[string]string{
		gone.URL: "server is running", untrusted.URL: "certificate", pages.URL: "Check the base URL",
		pages.URL + "/page": "not a stream", pages.URL + "/json": "Unexpected endpoint", pages.URL + "/other": "--format",
	} {
		_, err := open(t, providers.Endpoint{BaseURL: base, Model: "m"}).Stream(t.Context(), ask(), nil)
		wiretest.Holds(t, fmt.Sprint(err), want, "!<html>")
	}
}

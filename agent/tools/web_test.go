package tools

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/sandbox"
	"github.com/belay-agent/belay/sandbox/proxy"
)

// site is a small web that lives on one local server. Names and addresses are only pretended.
type site struct {
	*bench
	dialled, asked []string
	passage        sandbox.Passage
}

func newSite(t *testing.T) (*site, func(url, prompt string) (Result, error)) {
	mux := http.NewServeMux()
	serve := func(path, kind, body string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			fmt.Fprint(w, body)
		})
	}
	serve("/docs/page", "text/html", `<title>Guide</title><script>evil()</script><h1>Café</h1><a href="next">more</a>
		<img src="data:image/png;base64,AAAA" alt="logo"><pre><code>x := 1</code></pre><table><tr><th>k</th></tr><tr><td>v</td></tr></table>`)
	serve("/latin", "text/html", "<meta charset=iso-8859-1><p>caf\xe9")
	serve("/json", "application/json", `{"a": "`+strings.Repeat(" ", 2000)+`é"}`)
	serve("/zip", "application/zip", "PK\x03\x04\x00")
	serve("/deep", "text/html", strings.Repeat("<div>", 200_000))
	mux.HandleFunc("/go", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("Content-Encoding", "gzip")
		zip, text := gzip.NewWriter(w), strings.Repeat("and on\n", 10_000)
		for err := error(nil); err == nil; err = zip.Flush() {
			fmt.Fprint(zip, text)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	s := &site{bench: newBench(t)}
	s.env.Grant.Hosts = []string{"docs.example.com", "intranet.example.com"}
	s.env.Reach = func(_ context.Context, host string, _ int) sandbox.Passage {
		s.asked = append(s.asked, host)
		return s.passage
	}
	tool := webFetch{s.set, proxy.Options{
		Getenv: func(string) string { return "" },
		Lookup: func(_ context.Context, host string) ([]netip.Addr, error) {
			if strings.HasPrefix(host, "intranet") {
				return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("93.184.215.14")}, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			s.dialled = append(s.dialled, address)
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}}
	return s, func(url, prompt string) (Result, error) {
		if strings.HasPrefix(url, "/") {
			url = "http://docs.example.com" + url
		}
		_, env, c := s.prepare("WebFetch", args{"url": url, "prompt": prompt})
		return tool.Run(t.Context(), env, c)
	}
}

func said(result Result, err error) string { return fmt.Sprint(result.Text, " error: ", err) }

func TestWebFetchReadsPages(t *testing.T) {
	s, fetch := newSite(t)
	s.has(said(fetch("/docs/page", "")), "Title: Guide", "# Café", "[more](http://docs.example.com/docs/next)", "```\nx := 1", "| v |", "NOT evil", "NOT AAAA")
	s.has(said(fetch("/latin", "")), "café")
	s.has(said(fetch("/json", "")), `é"}`)
	s.has(said(fetch("/zip", "")), "application/zip, not text")
	s.has(said(fetch("/missing", "")), "404")
	s.has(said(fetch("/deep", "")), "NOT <nil>")
	s.has(said(fetch("/endless", "")), "stopped at 5.0 MB", "error: <nil>")
	s.has(said(fetch("ftp://docs.example.com/f", "")), "not a full http")

	s.set.Digest = func(_ context.Context, system, prompt string) (string, error) {
		s.has(system+prompt, "untrusted", "# Café", "What is x?")
		return "x is 1", nil
	}
	s.has(said(fetch("/docs/page", "What is x?")), "x is 1\n[From http://docs.example.com/docs/page]")
	s.set.Digest = func(context.Context, string, string) (string, error) { return "", errors.New("overloaded") }
	s.has(said(fetch("/docs/page", "What is x?")), "# Café", "this is the page itself")

	s.env.Timeout = 100 * time.Millisecond
	s.has(said(fetch("/slow", "")), "timed out after 100ms")
}

func TestWebFetchJudgesEachRedirectAndAddress(t *testing.T) {
	s, fetch := newSite(t)
	result, err := fetch("/go?to=http://other.example.com/latin", "")
	if err == nil || !slices.Equal(s.asked, []string{"other.example.com"}) || len(result.Process.Refusals) != 1 || len(s.dialled) != 1 {
		t.Errorf("got %+v, %v; asked %v, dialled %v", result, err, s.asked, s.dialled)
	}
	s.passage.Allow = true
	s.has(said(fetch("/go?to=http://other.example.com/latin", "")), "café", "From http://other.example.com/latin")

	for _, url := range []string{"http://intranet.example.com/latin", "/go?to=http://intranet2.example.com/latin"} {
		if _, err := fetch(url, ""); err == nil || slices.Contains(s.dialled, "10.0.0.7:80") {
			t.Errorf("%s reached a private address: %v", url, err)
		}
	}
	s.passage.Private = true
	s.has(said(fetch("http://intranet.example.com/latin", "")), "café")
}

func TestWebSearch(t *testing.T) {
	b := newBench(t)
	b.set.NativeSearch = func(_ context.Context, query string) (string, error) { return "native: " + query, nil }
	b.ok("WebSearch", args{"query": "go"}, "native: go")

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path + " " + r.FormValue("format") + " " + r.FormValue("q") {
		case "/search json a & b":
			fmt.Fprint(w, `{"results": [{"title": "A", "url": "https://example.com/a", "content": "About a"}]}`)
		case "/search json down":
			fmt.Fprint(w, `{"results": [], "unresponsive_engines": [["engine", "timeout"]]}`)
		case "/search json none":
			fmt.Fprint(w, `{"results": [], "unresponsive_engines": []}`)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	b.set.SearxngURL = server.URL + "/"
	b.equal(b.ok("WebSearch", args{"query": "a & b"}), "1. A\nhttps://example.com/a\nAbout a")
	b.ok("WebSearch", args{"query": "none"}, "No results")
	b.fails("WebSearch", args{"query": "down"}, "did not answer", "timeout")
	b.fails("WebSearch", args{"query": "other"}, "search.formats")
}

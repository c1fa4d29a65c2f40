package connect

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/mock"
)

func open(tb testing.TB, e providers.Endpoint) *Conn {
	tb.Helper()
	conn, err := New(e)
	if err != nil {
		tb.Fatal(err)
	}
	conn.firstWait = time.Millisecond
	tb.Cleanup(conn.Close)
	return conn
}

func script(tb testing.TB, turns ...mock.Turn) *mock.Server {
	tb.Helper()
	server, err := mock.Start(turns...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(server.Close)
	return server
}

func eachFormat(t *testing.T, test func(*testing.T, providers.Format)) {
	for _, format := range providers.Formats() {
		t.Run(string(format), func(t *testing.T) { test(t, format) })
	}
}

func ask(messages ...providers.Message) providers.Request {
	return providers.Request{
		System: "Be brief.", Messages: append([]providers.Message{providers.UserText("hi")}, messages...),
		Tools: []providers.Tool{{Name: "Read", Schema: json.RawMessage(`{"type":"object"}`)}},
	}
}

func stream(t *testing.T, conn *Conn, req providers.Request) providers.Reply {
	t.Helper()
	reply, err := conn.Stream(t.Context(), req, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func answer(m providers.Message) providers.Message {
	results := providers.Message{Role: providers.User}
	for _, call := range m.Calls() {
		results.Blocks = append(results.Blocks, providers.Block{Kind: providers.KindResult, Result: &providers.ToolResult{CallID: call.ID, Text: "done"}})
	}
	return results
}

const chatHello = "data: {\"choices\":[{\"delta\":{\"content\":\"hi\"},\"finish_reason\":\"stop\"}]}\n\n"

// site serves fixed bodies by path, with or without the query, and records what was asked for.
type site struct {
	*httptest.Server
	mu    sync.Mutex
	pages map[string]string
	asked []string
}

func serve(t *testing.T, pages map[string]string) *site {
	s := &site{pages: pages}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked = append(s.asked, r.URL.Path)
		for _, key := range []string{r.URL.RequestURI(), r.URL.Path} {
			if page, found := s.pages[key]; found {
				_, _ = io.WriteString(w, page)
				return
			}
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *site) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked
}

func handle(t *testing.T, handler http.HandlerFunc) providers.Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return providers.Endpoint{BaseURL: server.URL, Model: "m"}
}

package trace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-agent/belay/internal/config"
)

const (
	// maxQueued bounds the spans that wait for a slow collector; newer ones are dropped.
	maxQueued = 4096
	// interval is how often a long turn's spans go out.
	interval = 5 * time.Second
	// At exit, the last spans get sendWait to be written, and then answerWait for an answer.
	sendWait, answerWait = time.Second, 50 * time.Millisecond
)

// New returns a Tracer for the collectors that the settings name; with none, it does nothing.
// context gives the current session's id and provider.
func New(settings config.Tracing, version string, context func() (session, provider string)) (*Tracer, error) {
	t := &Tracer{context: context}
	about := resource{[]attribute{text("service.name", cmp.Or(os.Getenv("OTEL_SERVICE_NAME"), "belay")), text("service.version", version)}}
	if l := settings.Langfuse; l.Enabled {
		if l.PublicKey == "" || l.SecretKey == "" {
			return t, errors.New("tracing to Langfuse is on, but has no keys; set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY")
		}
		address := strings.TrimRight(cmp.Or(l.BaseURL, "https://cloud.langfuse.com"), "/") + "/api/public/otel/v1/traces"
		t.exporters = append(t.exporters, newExporter(address, about, map[string]string{
			"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(l.PublicKey+":"+l.SecretKey)), "x-langfuse-ingestion-version": "4",
		}))
	}
	if o := settings.OTLP; o.Endpoint != "" {
		t.exporters = append(t.exporters, newExporter(o.Endpoint, about, o.Headers))
	}
	return t, nil
}

// Close sends what is left, but doesn't wait for a collector that has shown itself dead.
func (t *Tracer) Close() {
	var group sync.WaitGroup
	for _, x := range t.exporters {
		group.Go(x.close)
	}
	group.Wait()
}

type exporter struct {
	address string
	about   resource
	headers map[string]string
	client  *http.Client
	ctx     context.Context
	cancel  context.CancelFunc
	// reached is set once any request has been written.
	reached atomic.Bool
	writing sync.WaitGroup
	posting sync.WaitGroup

	mu    sync.Mutex
	queue []span
	open  int
	// first and flushed are when the first and the last request began.
	first, flushed time.Time
}

func newExporter(address string, about resource, headers map[string]string) *exporter {
	x := &exporter{address: address, about: about, headers: headers}
	x.ctx, x.cancel = context.WithCancel(context.Background())
	x.client = &http.Client{
		Timeout: 10 * time.Second,
		// The headers hold a key.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return x
}

// add queues a span. The first goes out at once, so that by the exit it is known whether anybody listens.
func (x *exporter) add(s span) {
	x.mu.Lock()
	if len(x.queue) < maxQueued {
		x.queue = append(x.queue, s)
	}
	due := time.Since(x.flushed) > interval
	x.mu.Unlock()
	if due {
		x.flushSoon()
	}
}

func (x *exporter) flushSoon() {
	const maxOpen = 4
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.queue) == 0 || x.open == maxOpen {
		return
	}
	spans := x.queue
	x.queue, x.flushed = nil, time.Now()
	x.first = cmp.Or(x.first, x.flushed)
	x.open++
	x.writing.Add(1)
	x.posting.Go(func() {
		written := sync.OnceFunc(x.writing.Done)
		defer written()
		x.post(spans, written)
		x.mu.Lock()
		defer x.mu.Unlock()
		x.open--
	})
}

// post loses the spans if it fails: tracing must never cost the user anything.
func (x *exporter) post(spans []span, written func()) {
	body, _ := json.Marshal(export{[]resourceSpans{{x.about, []scopeSpans{{scope{"belay"}, spans}}}}})
	ctx := httptrace.WithClientTrace(x.ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) {
		x.reached.Store(true)
		written()
	}})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, x.address, bytes.NewReader(body))
	if err != nil {
		return
	}
	req.Header.Set("Content-Type", "application/json")
	for name, value := range x.headers {
		req.Header.Set(name, value)
	}
	if resp, err := x.client.Do(req); err == nil {
		resp.Body.Close()
	}
}

func (x *exporter) close() {
	x.flushSoon()
	wait := sendWait
	x.mu.Lock()
	if !x.reached.Load() {
		wait -= time.Since(x.first)
	}
	x.mu.Unlock()
	giveUp := time.AfterFunc(wait, x.cancel)
	x.writing.Wait()
	giveUp.Reset(answerWait)
	x.posting.Wait()
	giveUp.Stop()
	x.cancel()
}
